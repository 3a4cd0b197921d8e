"""Both tasks under loads that vary, and at rates that only the fluid engine can afford."""

import math

import pytest
import yaml
from pytest import approx  # noqa: PT013

import tupleflow
from tupleflow.experiments.tasks import trials
from tupleflow.models.arrivals import week

WEEK = "workload.arrivals=week"
PEAK = float(week().factors.max())
ENGINES = pytest.mark.parametrize("engine", ["auto", "fluid", "compiled"])


def workers(rate, capacity, **more):
    work = {"kind": "map", "input": "feed", "capacity": capacity, **more}
    return {"feed": {"kind": "source", "rate": rate}, "work": work}


@pytest.fixture
def task(desk):
    def perform(name, operators, *keys):
        (desk / "own.yaml").write_text(yaml.safe_dump({"operators": operators}, sort_keys=False))
        return tupleflow.run("topology.path=own.yaml", f"task={name}", *keys).summary

    return perform


@ENGINES
def test_the_highest_load_is_that_whose_peak_fits(task, engine):
    summary = task("capacity", workers(50, 100), "workload.arrivals=diurnal", f"engine={engine}")
    assert summary["max_load"] == approx(2 / 1.5, rel=0.015)
    assert (summary["max_load_high"] is None) == (engine == "fluid")
    assert ("95%" in summary["verdict"]) == (engine != "fluid")


@ENGINES
def test_the_p99_holds_at_the_peak_of_a_week(task, engine):
    summary = task("size", workers(1000, 1000), WEEK, "task.p99=0.012", f"engine={engine}")
    least = math.ceil(1000 * PEAK / (1000 - math.log(100) / 0.012))
    assert summary["parallelism"]["work"] == least
    assert summary["cores_needed"] == approx(PEAK, rel=0.01)
    assert (summary["duration"] >= 7 * 86_400) == (engine != "compiled")


def test_each_branch_is_sized_for_its_own_peak(task, desk):
    (desk / "a.csv").write_text("time,rate\n0,2500\n100,1000\n200,1000\n")
    (desk / "b.csv").write_text("time,rate\n0,50\n100,750\n200,50\n")
    job = {name: {"kind": "source", "trace": f"{name}.csv"} for name in "ab"} | {
        "of_a": {"kind": "map", "input": "a", "capacity": 1000},
        "of_b": {"kind": "map", "input": "b", "capacity": 100},
        "both": {"kind": "map", "input": ["of_a", "of_b"], "capacity": 1000},
    }
    sizes = task("size", job, "engine=fluid")["parallelism"]
    assert (sizes["of_a"], sizes["of_b"], sizes["both"]) == (3, 8, 3)
    assert task("capacity", job, "engine=fluid")["max_load"] == approx(100 / 750, rel=0.002)


def test_a_spike_of_a_second_counts_by_its_minute(task, desk):
    steps = "".join(f"{at},{6100 if at == 4000 else 100}\n" for at in range(7200))
    (desk / "spike.csv").write_text(f"time,rate\n{steps}")
    job = workers(None, 60) | {"feed": {"kind": "source", "trace": "spike.csv"}}
    assert task("size", job, "engine=fluid")["parallelism"]["work"] == math.ceil(200 / 60)


def test_an_outage_that_only_the_whole_load_has_asks_for_more(task):
    """Tuples are late for 10 s / (1 - ROR), which must be under a hundredth of the run."""
    outage = ("failures=[{target:work,at:100,down:10}]", "delivery=at_least_once", "duration=1800")
    day = ("workload.arrivals=diurnal", "workload.swing=0.01", "engine=fluid", "task.p99=0.05")
    calm = task("size", workers(1000, 1000), *day)["parallelism"]["work"]
    assert (calm, task("size", workers(1000, 1000), *day, *outage)["parallelism"]["work"]) == (2, 3)
    summary = task("capacity", workers(1000, 1000), *day, *outage)
    assert summary["max_load"] == approx(1 - 10 / 18, rel=0.03)


def test_tuples_confirm_what_the_fluid_engine_found(task):
    summary = task("size", workers(7e6, 2e6), "task.p99=1")
    assert summary["parallelism"]["work"] == 4
    assert (summary["searched_on"], summary["confirmed_on"]) == ("fluid", "compiled")


def test_tuples_overrule_the_fluid_engine(task, monkeypatch):
    simulate = trials.Trial.simulate

    def hopeful(trial, *arguments):
        result = simulate(trial, *arguments)
        if result.summary["engine"] == "fluid":
            result.summary["latency_p99"] /= 100
        return result

    monkeypatch.setattr(trials.Trial, "simulate", hopeful)
    summary = task("size", workers(7e6, 2e6), "task.p99=1e-5")
    assert summary["parallelism"]["work"] == math.ceil(7e6 / (2e6 - math.log(100) / 1e-5))


def test_an_answer_that_no_tuples_bear_out_claims_no_interval(task):
    summary = task("capacity", workers(1e8, 1e8, parallelism=4), WEEK)
    assert summary["max_load"] == approx(4 / PEAK, rel=0.002)
    assert summary["max_load_low"] is summary["confirmed_on"] is None
    assert "estimate" in summary["verdict"]
