import math
from pathlib import Path

import pytest
from pytest import approx  # noqa: PT013
from scipy.optimize import brentq

import tupleflow

FAULTS = Path(__file__).parents[2] / "faults"


def capacity(*changes):
    return tupleflow.run("experiment=job", "topology.path=mm1.json", "task=capacity", *changes)


@pytest.mark.parametrize(("p99", "more"), [(0.1, "seed=1"), (0.2, "duration=5"), (0.5, "load=9")])
def test_mm1_under_a_p99_limit(desk, p99, more):
    summary = capacity(f"task.p99={p99}", more).summary
    rate = 100 - math.log(100) / p99
    assert summary["max_rate"] == approx(rate, rel=0.03)
    assert summary["max_load"] == approx(rate / 50, rel=0.03)
    assert summary["max_load_low"] < summary["max_load"] < summary["max_load_high"]
    assert (summary["limit"], summary["bottleneck"], summary["saturated"]) == ("p99", "a", False)


def test_mm1k_under_a_loss_limit(desk):
    summary = capacity("overflow=drop", "buffer=4", "task.loss=0.05").summary
    ror = brentq(lambda r: (1 - r) * r**5 / (1 - r**6) - 0.05, 0.1, 0.99)
    assert (summary["max_load"], summary["limit"]) == (approx(2 * ror, rel=0.02), "loss")


def test_backpressure_lowers_it_below_the_arithmetic(desk):
    """Two stations with no buffer between them pass two thirds of their capacity."""
    summary = tupleflow.run(
        *("topology=own.line", "+topology.length=2", "buffer=0", "task=capacity"),
        *("workload=sources", "workload.rate=1000", "routing=local"),
    ).summary
    assert (summary["max_load"], summary["limit"]) == (approx(2 / 3, rel=0.03), "saturated")


def test_a_refused_flow_is_the_limit():
    """LBR sends three of five flows of 100 tuple/s through one node of 500, filled to 95%."""
    summary = tupleflow.run("task=capacity", "engine=fluid").summary
    assert (summary["max_load"], summary["limit"]) == (approx(475 / 300, rel=0.002), "refused")


def test_a_limit_below_the_service_time(desk):
    summary = capacity("task.p99=0.01").summary
    assert summary["max_load"] == 0
    assert summary["verdict"].startswith("No load is sustained")


def test_a_failure_never_raises_it(desk):
    job = ("topology.path=job.yaml", "task=capacity")
    calm = tupleflow.run(*job, "engine=fluid").summary["max_load"]
    failing = tupleflow.run(*job, "failures=[{target:count_0,at:10,down:5}]", "task.precision=0.05")
    assert 0.8 * calm < failing.summary["max_load"] <= calm * (1 + 1e-9)
    assert (failing.summary["limit"], failing.summary["bottleneck"]) == ("saturated", "count")


def of_fault(name, *keys):
    return tupleflow.run(f"topology.path='{FAULTS / name}.yaml'", *keys).summary


def test_behind_a_long_window():
    summary = of_fault("long_window", "task=capacity")
    truth = -1e6 * math.log(1 - 6000 / 1e6) / 60 / 700  # 6,000 distinct keys a minute
    assert summary["max_load"] == approx(truth, rel=0.02)
    assert summary["max_load_low"] <= truth <= summary["max_load_high"]
    assert summary["delivered"] > 0


def test_a_size_behind_a_long_window_holds_for_longer():
    sizes = of_fault("long_window", "task=size", "load=0.3")["parallelism"]
    changes = [f"+set.{name}.parallelism={count}" for name, count in sizes.items()]
    assert sizes["w"] == 3
    assert of_fault("long_window", "load=0.3", "duration=600", *changes)["outcome"] == "keeps_up"


def test_failures_that_recur_take_their_share_of_the_time():
    failing = ("failures=[{target:m,mtbf:20,down:5}]", "delivery=at_least_once")
    summary = of_fault("one_map", "task=capacity", *failing)
    assert 1.55 < summary["max_load"] <= 1.6 <= summary["max_load_high"] * (1 + 1e-9)


@pytest.mark.parametrize(("task", "answer"), [("capacity", "max_load"), ("size", "parallelism")])
def test_a_run_that_has_not_recovered_is_never_accepted(task, answer):
    down = ("failures=[{target:m,at:30,down:99}]", "overflow=drop", "task.loss=1", "duration=60")
    summary = of_fault("one_map", f"task={task}", *down)
    assert not summary[answer]
    assert "recovered" in summary["verdict"]


def test_a_run_that_delivers_nothing_is_never_accepted():
    summary = of_fault("one_map", "task=capacity", "+set.m.ratio=0", "task.precision=0.2")
    assert (summary["max_load"], summary["limit"]) == (0, "undecided")


def test_replications_keep_the_truth_in_the_interval():
    summary = of_fault("one_map", "task=capacity", "replications=3")
    assert summary["max_load"] < 2 <= summary["max_load_high"] * (1 + 1e-9)


@pytest.mark.parametrize(
    "keys",
    [
        "topology=paper25",
        "topology=wordcount topology.window=1",
        "topology=smart_meters",
        "topology=synopses",
        "topology=flink_example",
        "topology=clickstream topology.clicks=20000 topology.analytics=[totals]",
    ],
)
def test_every_shipped_job_has_an_answer(keys):
    summary = tupleflow.run(*keys.split(), "task=capacity", "task.precision=0.1").summary
    assert 0 < summary["max_load"] <= summary["max_load_high"] < 1.3 * summary["max_load"]
    assert summary["outcome"] == "keeps_up"


def test_an_autoscaler_raises_it_to_that_of_its_largest_size():
    scaling = ("autoscaler=threshold", "autoscaler.most=8", "task.precision=0.05")
    assert of_fault("four_workers", "task=capacity", *scaling)["max_load"] == approx(8, rel=0.1)


def test_a_size_keeps_the_subtask_that_is_to_fail():
    failing = ("failures=[{target:work_2,at:5,down:1}]", "delivery=at_least_once", "load=0.5")
    assert of_fault("four_workers", "task=size", *failing)["parallelism"]["work"] == 3


def test_a_sweep_says_which_configurations_are_undecided(cli):
    keys = ("topology.path=mm1.json", "workload=sources", "routing=local", "duration=10")
    rows = cli("-m", *keys, "load=1,1.99")[1].splitlines()
    assert [row.split()[-1] for row in rows[:3]] == ["outcome", "keeps_up", "undecided"]
