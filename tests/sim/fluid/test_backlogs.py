"""Amounts over time, against answers that can be worked out by hand."""

import numpy as np
import pytest

from tests.sim.small import line
from tupleflow import (
    Cluster,
    Edge,
    Flow,
    InputError,
    Job,
    Network,
    Node,
    Simulation,
    Sources,
    simulate,
)
from tupleflow.models.arrivals import trace

M = 1e6


def fluid(graph, workload=None, router="local", **options):
    return simulate(graph, workload, router, engine="fluid", **options)


def consumer(rate=M, **log):
    job = Job().source("in", rate=rate).log("topic", partitions=4, keys={"shares": [1] * 4}, **log)
    return job.sink("work", parallelism=4, capacity=0.375 * rate)


def waiting(result):
    return result.timeline.set_index("time").eval("backlog + in_flight")


@pytest.mark.parametrize("rate", [1e4, 1e9])
def test_a_peak_builds_a_backlog_and_its_tuples_wait_in_turn(rate):
    """300 s at twice the capacity leave 300 s of work, which half the capacity clears in 600 s."""
    arrivals = trace([100, 300, 1600], np.array([0.5, 2, 0.5]) * rate)
    result = fluid(line(rate), Sources(arrivals=arrivals))
    assert waiting(result)[[100, 400, 700, 1000]].tolist() == pytest.approx(
        np.array([0, 300, 150, 0]) * rate, rel=1e-6, abs=1
    )
    summary, tuples = result.summary, (0.5 * 1700 + 600) * rate
    assert summary["delivered"] == pytest.approx(tuples)
    assert summary["latency_mean"] == pytest.approx(300 * rate * 900 / 2 / tuples, rel=0.005)
    # The 900 s of tuples that wait have waits that are even from 0 to 300 s.
    assert summary["latency_p99"] == pytest.approx(
        300 * (1 - 0.01 * tuples / (900 * rate)), rel=0.01
    )
    assert summary["outcome"] == "keeps_up"


def test_an_outage_is_caught_up_at_the_spare_rate():
    failures = [{"target": "work", "at": 1000, "down": 600}]
    result = fluid(consumer(), failures=failures, duration=4000)
    assert result.summary["catch_up"] == pytest.approx(600 / 0.5, rel=0.01)
    assert result.timeline["queue_topic_to_work"].max() == pytest.approx(600 * M)
    assert result.summary["backlog"] == 0
    early = fluid(consumer(), failures=failures, duration=2000).summary
    assert (early["outcome"], early["catch_up"]) == ("not_recovered", None)


def test_one_stuck_partition_delays_only_its_own_tuples():
    failures = [{"target": "work_0", "at": 0, "down": 100}]
    result = fluid(consumer(), failures=failures, duration=400, warmup=0)
    # A quarter of the tuples of the first 300 s wait, evenly from 100 s down to 0.
    late = result.latency.query("latency > 1")["count"].sum() / result.summary["delivered"]
    assert late == pytest.approx(0.25 * 0.75 * 0.99, rel=0.02)
    assert result.summary["latency_p50"] < 1e-3
    assert result.summary["latency_mean"] == pytest.approx(0.25 * 0.75 * 50, rel=0.02)


@pytest.mark.parametrize("kept", [{"retention": 200}, {"retention_tuples": 50_000_000}])
def test_a_log_loses_what_it_does_not_retain(kept):
    failures = [{"target": "work", "at": 100, "down": 600}]
    summary = fluid(consumer(**kept), failures=failures, duration=2000, warmup=0).summary
    assert summary["dropped"] == pytest.approx(400 * M, rel=1e-3)
    assert summary["latency_p99"] == pytest.approx(200 * (1 - 16 / 600), rel=0.015)
    assert summary["outcome"] == "loses_tuples"


def test_a_rollback_does_again_what_came_since_the_checkpoint():
    options = {"checkpoint_interval": 60, "checkpoint_pause": 0, "duration": 1000}
    failures = [{"target": "work", "at": 100, "down": 50}]
    result = fluid(consumer(), failures=failures, delivery="exactly_once", **options)
    summary = result.summary
    assert summary["replayed"] == pytest.approx(40 * M)
    assert summary["catch_up"] == pytest.approx((40 + 50) / 0.5, rel=0.01)
    assert summary["delivered"] == pytest.approx(1000 * M)
    served = result.operators.set_index("name").loc["work", "ror"] * 1.5 * M * 1000
    assert served == pytest.approx(1040 * M)


def test_the_pauses_of_checkpoints_delay_what_comes_in_and_after_them():
    options = {"checkpoint_interval": 60, "checkpoint_pause": 6, "duration": 6030, "warmup": 30}
    summary = fluid(consumer(), delivery="exactly_once", **options).summary
    # The backlog of 6 s takes 12 s to clear, and the tuples of those 18 s wait 3 s on average.
    assert summary["latency_mean"] == pytest.approx(3 * 18 / 60, rel=0.03)


def test_backpressure_holds_all_senders_to_the_hottest_subtask():
    keys = {"shares": [4, 2, 1, 1], "hot_key": True}
    job = Job().source("in", rate=M, parallelism=3)
    job = job.reduce("work", parallelism=4, capacity=0.3 * M, keys=keys, ratio=1)
    result = fluid(job, duration=100)
    assert result.summary["throughput"] == pytest.approx(0.6 * M)
    assert result.nodes.query("operator == 'work'")["ror"].tolist() == pytest.approx(
        [1, 0.5, 0.25, 0.25]
    )
    assert (result.summary["outcome"], result.summary["bottleneck"]) == ("overloaded", "work")
    assert result.summary["planned_max_ror"] == pytest.approx(0.5 / 0.3)
    dropping = fluid(job, duration=100, overflow="drop").summary
    assert dropping["throughput"] == pytest.approx(0.8 * M)
    assert dropping["dropped_share"] == pytest.approx(0.2, rel=1e-3)


def test_subtasks_share_a_core_equally_unless_they_want_less():
    job = Job()
    for name, share in (("light", 0.1), ("heavy", 0.6), ("heavier", 0.9)):
        job = job.source(name, rate=share * M, capacity=M)
    result = fluid(job, cluster=Cluster.uniform(1, 1), duration=100, warmup=50)
    assert result.nodes["cpu"].tolist() == pytest.approx([0.1, 0.45, 0.45], rel=1e-4)
    assert result.summary["binds"] == "cores"


@pytest.mark.parametrize("overflow", ["backpressure", "drop"])
def test_a_job_that_crosses_a_link_twice_gets_half_of_it(overflow):
    job = Job().source("in", rate=M, hosts=["host_0"]).map("there", hosts=["host_1"])
    job = job.map("back", hosts=["host_0"]).sink("out", hosts=["host_1"])
    cluster = Cluster.uniform(2, 4, bandwidth=8000 * M)
    summary = fluid(job, cluster=cluster, overflow=overflow, duration=100).summary
    assert (summary["throughput"], summary["binds"]) == (pytest.approx(M / 2, rel=1e-4), "link")
    assert summary["dropped_share"] == pytest.approx(0.5 * (overflow == "drop"), abs=1e-3)


def test_bounded_flows_end_when_their_last_tuple_has_left():
    flows = [Flow(2 * M, tuples=100 * M), Flow(M / 2, tuples=10 * M, start=200)]
    result = fluid(line(M, None, edge={"latency": 3}), flows)
    assert result.flows["finished"].tolist() == pytest.approx([103, 223], rel=1e-3)
    assert result.flows["delivered"].tolist() == pytest.approx([100 * M, 10 * M])
    assert result.summary["duration"] == result.summary["makespan"]


def test_flows_on_planned_paths_keep_to_them_as_their_rates_change():
    ends = [Node(name, capacity=M) for name in ("x", "y")]
    network = Network([Node("in"), *ends], [Edge("in", "x"), Edge("in", "y")])
    flows = [
        Flow(M / 4, destination=end, arrivals=trace(100, levels))
        for end, levels in (("x", [2, 0]), ("y", [0, 2]))
    ]
    simulation = Simulation(network, flows, "lbr", engine="fluid")
    simulation.env.run(100)
    assert (simulation.read("x").served, simulation.read("y").served) == (50 * M, 0)
    assert simulation.run().flows["delivered"].tolist() == pytest.approx([50 * M, 50 * M])


def test_a_windows_results_follow_its_keys_and_not_the_rate():
    job = Job().source("in").reduce("sums", window=10, keys={"count": 500}).sink("out")
    timeline = fluid(job, Sources(arrivals=trace(100, [M, 5 * M, 5])), samples=3).timeline
    assert timeline["throughput"].tolist() == pytest.approx(
        [50, 50, 50 * -np.expm1(-0.1)], rel=0.01
    )


def test_a_window_fires_for_all_its_keys_though_most_records_are_dropped():
    job = Job().source("in", rate=M).map("parse", capacity=M / 10, overflow="drop")
    job = job.reduce("sums", window=10, keys={"count": 500})
    summary = fluid(job, duration=1000, warmup=0).summary
    assert summary["throughput"] == pytest.approx(50, rel=1e-3)


def test_a_process_steers_it_and_a_rescale_keeps_the_backlog():
    job = Job().source("in", rate=M).map("work", capacity=M / 2, buffer=10**9).sink("out")
    seen = []

    def steer(simulation):
        yield simulation.env.at(100)
        seen.append(simulation.read("work").held)
        simulation.rescale({"work": 3}, pause=10)
        yield simulation.env.at(160)
        seen.append(simulation.waiting())
        simulation.set_capacity("work", M)
        yield simulation.env.at(170)
        seen.append(simulation.waiting())

    summary = fluid(job, processes=[steer], duration=400).summary
    assert seen == pytest.approx([50 * M, 35 * M, 15 * M], rel=1e-6)
    assert (summary["delivered"], summary["rescales"]) == (pytest.approx(400 * M), 1)


def test_subtasks_fail_over_with_their_lag():
    job = consumer().with_changes({"work": {"failover": 30}, "topic": {"hosts": ["host_2"]}})
    job = job.with_changes({"in": {"hosts": ["host_2"]}, "work": {"allow": ["host_0", "host_1"]}})
    failures = [{"target": "host_0", "at": 100, "down": 1e6}]
    result = fluid(job, cluster=Cluster.uniform(3, 16), failures=failures, duration=1000)
    assert result.summary["catch_up"] == pytest.approx(30 / 0.5, rel=0.03)
    assert result.summary["outcome"] == "keeps_up"


def test_bursts_keep_their_mean_rate_and_have_the_backlog_of_theory():
    """An on-off source into one server: Anick, Mitra and Sondhi (1982)."""
    peak, capacity, burst = 4 * M, 2 * M, 0.25
    summary = fluid(line(capacity), Sources(M, "bursty"), duration=50_000, warmup=0).summary
    decay = 1 / burst / (peak - capacity) - 1 / (3 * burst) / capacity
    assert summary["offered"] == pytest.approx(50_000 * M)
    assert summary["latency_mean"] == pytest.approx(M / capacity / decay / M, rel=0.05)


def test_what_it_cannot_follow_is_refused():
    job = Job().source("in", rate=10).union("copies", grouping="broadcast", parallelism=3)
    failures = [{"target": "copies_0", "at": 1, "down": 1}]
    with pytest.raises(InputError, match="gather"):
        fluid(job.union("quorum", gather=2), failures=failures)
    with pytest.raises(InputError, match="changes too often"):
        fluid(line(10), Sources(1), delivery="exactly_once", checkpoint_interval=0.1, duration=1e9)
