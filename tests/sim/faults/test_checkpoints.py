import math

import numpy as np
import pytest

import tupleflow
from tupleflow import Cluster, Job, Simulation, simulate
from tupleflow.models.job.shipped import smart_meters, wordcount
from tupleflow.sim.autoscalers import Autoscaler
from tupleflow.sim.discrete.arrays import _NOT_COPIED

JOBS = {
    "wordcount": wordcount(window=1).with_changes({"lines": {"tuples": 2500}}),
    "smart_meters": smart_meters(meters=400, interval=1).with_changes(
        {"readings": {"tuples": 2500}, "accounts": {"rate": 300}}
    ),
}


def rows(result):
    return result.sink_out.sort_values(list(result.sink_out)).reset_index(drop=True)


def restless(seed):
    rng = np.random.default_rng(seed)
    return lambda metrics: {name: rng.integers(1, 7) for name in metrics.operators}


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("policy", ["none", "ds2", "restless"])
@pytest.mark.parametrize("seed", range(3))
def test_output_with_failures_and_rescales_equals_that_without(name, policy, seed):
    policy = restless(seed) if policy == "restless" else policy
    result = simulate(
        JOBS[name],
        seed=seed,
        failures=[{"mtbf": 1, "down": 0.3}],
        delivery="exactly_once",
        checkpoint_interval=0.7,
        processes=[Autoscaler(policy, interval=0.7, pause=0.2)],
    )
    assert result.summary["replayed"] > 0
    assert (result.summary["rescales"] > 0) == (policy != "none")
    assert len(rows(result)) > 1000
    assert rows(result).equals(rows(simulate(JOBS[name], seed=seed)))


@pytest.mark.parametrize(("pause", "mtbf"), [(0.5, 100), (2, 400)])
def test_the_best_interval_is_young_and_dalys(pause, mtbf, tmp_path):
    Job().source("in", rate=30, capacity=10, service="constant").save(tmp_path / "job.yaml")
    best, down = math.sqrt(2 * pause * mtbf), 5
    intervals = best * np.array([0.25, 0.5, 1, 2, 4])
    runs = tupleflow.sweep(
        f"topology.path={tmp_path / 'job.yaml'}",
        f"failures=[{{mtbf:{mtbf},down:{down}}}]",
        "delivery=exactly_once",
        f"checkpoint.pause={pause}",
        f"checkpoint.interval={','.join(map(str, intervals))}",
        f"duration={150 * mtbf}",
    )
    assert runs["checkpoint.interval"][runs.throughput.idxmax()] == best
    # Daly's expected time for one interval's work, with exponential failures. It restarts the timer
    # at each recovery, which ours does not, so it holds for intervals well below the MTBF.
    expected = (intervals - pause) / ((mtbf + down) * np.expm1(intervals / mtbf))
    assert runs.throughput.to_numpy() / 10 == pytest.approx(expected, abs=0.03)


class Total:
    copies = 0

    def __init__(self):
        self.total = 0

    def update(self, batch):
        self.total += len(batch["time"])

    def fire(self, time):
        return {"total": [self.total]} if time == math.inf else None

    def snapshot(self):
        Total.copies += 1
        return self.total

    def restore(self, total):
        self.total = total


def test_only_the_checkpoints_just_before_a_failure_are_copied(monkeypatch):
    monkeypatch.setattr(Total, "copies", 0)
    job = Job().source("in", rate=10, tuples=1000).process("sum", Total).sink("out")
    failures = [{"target": "sum", "at": 50.5, "down": 1}]
    result = simulate(job, failures=failures, delivery="exactly_once", checkpoint_interval=1)
    assert list(result.sink_out["total"]) == [1000]
    assert result.summary["replayed"] < 20
    assert Total.copies <= 4 < 90 < result.summary["checkpoints"]


def test_the_checkpoints_of_an_idle_job_are_counted_and_still_hold_up_a_tuple():
    days = Job().source("days", data={"time": 86_400.0 * np.arange(3000)}).sink("out")
    settings = {"checkpoint_interval": 10, "checkpoint_pause": 2, "duration": 86_400 * 3000 - 5}
    summary = simulate(days, delivery="exactly_once", **settings).summary
    assert summary["checkpoints"] == 8640 * 3000 - 1
    assert summary["latency_p50"] == pytest.approx(2, rel=0.02)


def test_a_rollback_takes_every_array_back():
    simulation = Simulation(JOBS["wordcount"], duration=10, cluster=Cluster.uniform(1, 0.5))
    simulation.env.run(until=2.5)
    arrays = simulation.engine._arrays
    names = [name for name in arrays.state._fields if name not in _NOT_COPIED]
    before = {name: getattr(arrays.state, name).copy() for name in names}
    snapshot = simulation.engine.snapshot()
    simulation.env.run(until=4.5)
    assert not any(np.array_equal(before[name], getattr(arrays.state, name)) for name in names)
    simulation.engine.restore(snapshot)
    before["hosts"]["since"] += 2 * 10**9  # Their clocks stood still meanwhile.
    for name in set(names) - {"stations"}:
        assert np.array_equal(before[name], getattr(arrays.state, name)), name
    for field in ("head", "held", "served", "watermark"):
        assert np.array_equal(before["stations"][field], arrays.state.stations[field])
