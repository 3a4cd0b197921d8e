import math

import pytest

import tupleflow
from tests.sim.autoscalers.jobs import counting, scaled, sizes, steps
from tests.sim.small import assert_same, conserved, line
from tupleflow import InputError, Job, Sources, simulate
from tupleflow.sim.autoscalers import Autoscaler

approx = pytest.approx
EVENLY = Sources(100, "constant")


def mapping(**fields):
    return Job().source("in").map("work", capacity=200, service="constant", **fields)


def all_to(size):
    return lambda metrics: dict.fromkeys(metrics.operators, size)


@pytest.mark.parametrize("settings", [{}, {"flush": 0.01}, {"overflow": "drop"}])
def test_metrics_of_an_overloaded_job(settings):
    seen = []
    scaled(counting(2, 2), seen.append, settings={"buffer": 50, "duration": 21, **settings})
    lines, split, count, _ = seen[-1].operators.values()
    assert (seen[-1].time, seen[-1].interval) == (20, 10)
    assert lines.offered_rate == approx(400, rel=0.05)
    assert (split.true_rate, count.true_rate) == approx((500, 400), rel=0.05)
    assert count.inputs == approx({"split": 3 * split.rate}, rel=0.03)
    assert seen[-1].demand()["count"] == approx(1200, rel=0.05)
    assert count.busiest >= count.utilisation > 0.9
    if "overflow" in settings:
        assert count.drop_rate == approx(400, rel=0.2)
    else:
        assert split.stalled > 0.5
        assert seen[-1].lag == approx(20 * (400 / lines.rate - 1), rel=0.3)


@pytest.mark.parametrize("sink", [False, True])
def test_a_windows_results_count_as_its_work(sink):
    job = Job().source("in", generate="zipf", rate=300)
    job, seen = job.reduce("count", key="key", window=0.5, capacity=2000), []
    result = scaled(job.sink("out") if sink else job, seen.append)
    count = seen[-1].operators["count"]
    assert count.result_rate == approx(result.summary["throughput"], rel=0.1)
    assert 300 / count.true_rate == approx(result.operators.ror[1], rel=0.1)


def test_the_account_is_exact():
    wishes = {10: 3, 24: 4}
    result = scaled(mapping(), lambda m: {"work": wishes.get(m.time, 4)}, EVENLY, pause=4)
    assert result.rescales.values.tolist() == [[10, "work", 1, 3], [24, "work", 3, 4]]
    assert result.summary["subtask_seconds"] == 60 + 10 * 1 + 14 * 3 + 36 * 4
    # From a second into each pause, until the second in which its backlog is cleared.
    assert result.over_target.values.tolist() == [[11, 15], [25, 29]]
    assert result.summary["time_over_target"] == 8


def test_the_account_leaves_out_a_fixed_warmup_and_ends_with_the_last_tuple():
    result = scaled(mapping(), "none", Sources(1000, "constant", 4100), {"warmup": 3})
    assert result.summary["subtask_seconds"] == approx(2 * 17.5)
    assert result.summary["over_target_share"] == approx(1)


def test_dropped_tuples_miss_the_target():
    summary = scaled(mapping(buffer=1, overflow="drop"), "none", Sources(300)).summary
    assert summary["latency_p99"] < 0.1
    assert summary["time_over_target"] == 60


def test_none_changes_nothing():
    plain, watched = simulate(counting(), duration=60).summary, scaled(counting(), "none").summary
    assert plain | {"cpu_s": 0} == {key: watched[key] for key in plain} | {"cpu_s": 0}
    assert (watched["subtask_seconds"], watched["time_over_target"]) == (8 * 60, 0)


def test_no_warmup_is_cut_even_without_a_rescale():
    settings = {"duration": 60, "load": 2}
    assert simulate(counting(), **settings).summary["warmup"] > 0
    assert scaled(counting(), lambda metrics: None, settings=settings).summary["warmup"] == 0


def test_the_engines_agree_and_an_autoscaler_can_be_reused():
    processes = [Autoscaler("ds2", interval=1, pause=0.1)]
    options = {"workload": steps([2, 4], [200, 10]), "processes": processes}
    compiled = simulate(counting(1, 1), **options)
    assert compiled.summary["rescales"] >= 2
    assert_same(compiled, simulate(counting(1, 1), **options, engine="simpy"))


def test_a_forward_chain_scales_together():
    job = Job().source("in", rate=500).map("light", capacity=5000)
    job = job.map("heavy", capacity=120, grouping="forward").sink("out", grouping="forward")
    assert sizes(scaled(job, "ds2")) == {"in": 1, "light": 5, "heavy": 5, "out": 5}


@pytest.mark.parametrize("partitions", [{"partitions": 2}, {"parallelism": 2}])
def test_logs_gathers_and_broadcasts_keep_their_size(partitions):
    job = (
        Job()
        .source("in", rate=50)
        .log("log", capacity=500, **partitions)
        .map("read", capacity=500)
        .map("replica", capacity=500, parallelism=3, grouping="broadcast")
        .map("quorum", capacity=500, gather=2)
    )
    result = scaled(job, all_to(4))
    assert result.rescales.operator.tolist() == ["read"]
    assert "parallelism of log, replica, quorum" in " ".join(result.summary["notes"])
    assert conserved(result.summary)


def test_bounds_and_cooldown():
    assert sizes(scaled(counting(), all_to(math.inf), most={"count": 6, "split": 3}))["count"] == 6
    assert sizes(scaled(counting(), all_to(0), least=3))["split"] == 3
    result = scaled(mapping(), lambda m: {"work": 3 if m.time < 20 else 1}, EVENLY, cooldown=25)
    assert result.rescales.time.tolist() == [10, 42]


def test_a_subtask_with_its_own_settings_is_kept():
    job = counting().with_changes({"count_2": {"capacity": 900}})
    assert sizes(scaled(job, all_to(1)))["count"] == 3


def test_a_process_of_ones_own_is_accounted_for():
    def twice(simulation):
        yield simulation.env.timeout(20)
        simulation.rescale({"work": 2})

    assert scaled(mapping(), twice, EVENLY).summary["subtask_seconds"] == 60 + 20 + 80


@pytest.mark.parametrize(
    ("job", "policy", "options", "message"),
    [
        (line(100), "ds2", {}, "needs a job"),
        (Job().source("in").sink("out"), "ds2", {}, "an operator with a capacity"),
        (mapping(), "ds3", {}, "did you mean 'ds2'"),
        (mapping(), "ds2", {"interval": 0}, "autoscaler.interval must be"),
        (mapping(), "ds2", {"interval": 1e-6}, "1,000,000 decisions"),
        (mapping(), "ds2", {"utilisation": 70}, "at most 1"),
        (mapping(), "ds2", {"least": 5, "most": 4}, "raise autoscaler.most"),
        (mapping(), "ds2", {"most": {"wrok": 4}}, "did you mean 'work'"),
        (mapping(), "threshold", {"high": 0.5}, "low < utilisation < high"),
        (mapping(), lambda metrics: 4, {}, "must return"),
        (mapping(), lambda metrics: {"wrok": 4}, {}, "did you mean 'work'"),
        (mapping(), all_to(None), {}, "a parallelism of None"),
    ],
)
def test_mistakes_are_named(job, policy, options, message):
    with pytest.raises(InputError, match=message):
        scaled(job, policy, EVENLY, **options)


OWN = """
class Doubler:
    def __init__(self, times=1):
        self.left = times

    def __call__(self, metrics):
        self.left -= 1
        if self.left >= 0:
            return {"count": 2 * metrics.operators["count"].parallelism}
"""


def test_a_sweep_mixes_ours_and_ones_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(OWN)
    counting().save("job.yaml")
    keys = ["topology.path=job.yaml", "load=2", "seed=0,1", "autoscaler.most={count:12}"]
    runs = tupleflow.sweep(
        "autoscaler=none,threshold,ds2,own.Doubler", "+autoscaler.times=2", *keys
    ).set_index("autoscaler")
    assert (runs.duration == 60).all()
    assert runs.rescales["own.Doubler"].tolist() == [2, 2]
    assert runs.subtask_seconds["none"].tolist() == [480, 480]
    assert runs.subtask_seconds["ds2"].max() < runs.subtask_seconds["threshold"].min()


def test_a_flink_twin_is_scaled_and_reported(tmp_path):
    keys = ["topology=flink_example", "load=4", "autoscaler=ds2", "autoscaler.utilisation=0.7"]
    summary = tupleflow.run(*keys, "duration=200", f"hydra.run.dir={tmp_path}").summary
    assert not summary["saturated"]
    assert summary["rescales"] > 0 < summary["hot_key_subtask_seconds"]
    assert "Parallelism" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "count" in set(tupleflow.load(tmp_path).rescales.operator)


def widen_for_a_while(simulation):
    for size in (8, 1):
        yield simulation.env.timeout(10)
        simulation.rescale({"work": size})


def test_a_process_that_rescales_is_accounted_for():
    result = simulate(mapping(), EVENLY, processes=[widen_for_a_while], duration=40)
    assert result.summary["rescales"] == 2
    assert result.summary["subtask_seconds"] == approx(40 + 30 + 8 * 10)
    assert list(result.rescales["after"]) == [8, 1]


@pytest.mark.parametrize("fields", [{}, {"latency": 0.01}, {"edge_capacity": 1000}])
@pytest.mark.parametrize("delivery", ["at_most_once", "exactly_once"])
def test_the_rates_of_edges_and_subtasks_add_up_after_rescales(fields, delivery):
    job = mapping(**fields).sink("out")
    result = simulate(job, EVENLY, processes=[widen_for_a_while], duration=40, delivery=delivery)
    nodes, edges = result.nodes, result.edges
    assert list(nodes.groupby("operator")["input_rate"].sum()) == approx([100] * 3, rel=0.01)
    assert edges["input_rate"].sum() == approx(200, rel=0.01)
    added = nodes.set_index("name").loc["work_7"]
    assert (added["input_rate"], added["ror"]) == approx((100 / 8 / 4, 100 / 8 / 200), rel=0.3)


def test_a_host_has_no_capacity_to_set():
    def limit(simulation):
        yield simulation.env.timeout(1)
        simulation.set_capacity("box", 1500)

    with pytest.raises(InputError, match="is a host"):
        simulate(mapping(hosts="box"), EVENLY, processes=[limit])


def test_what_a_retired_subtask_dropped_still_counts():
    def shrink(simulation):
        simulation.set_capacity("work_1", 10)
        yield simulation.env.timeout(50)
        simulation.rescale({"work": 1})

    options = {"overflow": "drop", "buffer": 10, "duration": 100}
    summary = simulate(mapping(parallelism=2), EVENLY, processes=[shrink], **options).summary
    assert summary["dropped_share"] == approx(0.5 * 0.5 * 0.8, abs=0.01)
    assert summary["outcome"] == "loses_tuples"
