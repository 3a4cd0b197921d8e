"""What chance adds, against queueing theory and the tuple engine."""

import math

import pandas as pd
import pytest

from tests.sim.small import line
from tupleflow import Cluster, Flow, Job, Sources, simulate
from tupleflow.experiments.fluid_study.__main__ import TOLERANCES, errors
from tupleflow.experiments.fluid_study.phoebe import predictions
from tupleflow.experiments.fluid_study.random_jobs import compare
from tupleflow.models.arrivals import trace


def fluid(graph, workload=None, **options):
    return simulate(graph, workload, "local", engine="fluid", **options)


@pytest.mark.parametrize("capacity", [0.01, 1e8])
@pytest.mark.parametrize("ror", [0.3, 0.9, 0.99])
def test_latencies_are_those_of_mm1(capacity, ror):
    summary = fluid(line(capacity), Sources(ror * capacity), duration=1e7 / capacity).summary
    mean = 1 / (capacity * (1 - ror))
    assert summary["latency_mean"] == pytest.approx(mean, rel=0.05)
    assert summary["latency_p99"] == pytest.approx(mean * math.log(100), rel=0.12)
    assert summary["latency_mean_low"] is None


def test_a_changing_load_has_the_latency_of_each_of_its_levels():
    rors = [0.2, 0.85, 0.5, 0.8, 0.55]
    result = fluid(line(1e6), Sources(arrivals=trace(600, [1e6 * x for x in rors])), samples=5)
    assert result.timeline["latency_mean"][:5].tolist() == pytest.approx(
        [1e-6 / (1 - x) for x in rors], rel=0.06
    )


def test_a_flow_that_starts_late_is_probed_too():
    late = Flow(1e4, start=30)
    summary = fluid(line(1e6, None, edge={"latency": 1}), late, duration=100).summary
    assert summary["latency_p99"] == pytest.approx(1, rel=0.01)


def test_delays_that_hold_millions_of_tuples_need_no_more_work():
    job = Job().source("in", rate=1e8).map("call", capacity=1e9, latency=2, flush=1)
    job = job.with_changes({"call": {"parallelism": 4}})
    summary = fluid(job.sink("out", wait=1e-3, concurrency=100_000, parallelism=4)).summary
    # A flush's tuples reach four subtasks at once, each of which serves its part in 25 ms.
    assert summary["latency_mean"] == pytest.approx(2.5, rel=0.06)


@pytest.mark.parametrize("ror", [0.7, 1, 1.3])
def test_a_short_buffer_loses_as_mm1k(ror):
    summary = fluid(line(1e6), Sources(ror * 1e6), buffer=4, overflow="drop").summary
    assert summary["dropped_share"] == pytest.approx(
        ror**5 / sum(ror**n for n in range(6)), rel=0.05
    )


def test_stations_with_no_buffer_between_them_saturate_at_two_thirds():
    summary = fluid(line(1e6, 1e6, buffer=0), Sources(0.8e6)).summary
    assert (summary["outcome"], summary["throughput"]) == (
        "overloaded",
        pytest.approx(2e6 / 3, rel=0.01),
    )


def test_a_load_within_the_error_of_that_share_is_undecided():
    near, below = (fluid(line(1e6, 1e6, buffer=0), Sources(x * 1e6)).summary for x in (0.65, 0.6))
    assert (near["outcome"], below["outcome"]) == ("undecided", "keeps_up")
    assert "engine=compiled" in near["verdict"]
    assert near["duration"] == 60


def test_a_subtasks_ror_includes_its_wait_for_a_core():
    job = Job().source("in", rate=2e5).map("a", capacity=1e6, parallelism=2).sink("b", capacity=4e5)
    ours, theirs = (
        simulate(job, None, "local", cluster=Cluster.uniform(1, 1), engine=engine, duration=5).nodes
        for engine in ("fluid", "compiled")
    )
    assert ours["ror"][1:].tolist() == pytest.approx(theirs["ror"][1:].tolist(), rel=0.03)
    assert ours["ror"].iloc[-1] > 1.1 * ours["cpu"].iloc[-1]


def test_a_grouping_that_watches_queues_goes_round_a_crowded_host():
    job = Job().source("in", rate=3e5).sink("hog", capacity=6e5, hosts=["host_0"])
    hosts = {"hosts": ["host_0", "host_1"], "grouping": "shortest_queue"}
    job = job.sink("work", input="in", parallelism=2, capacity=2e5, **hosts)
    summary = fluid(job, cluster=Cluster.uniform(2, 1), load=1.5).summary
    # At x tuple/s the two take x / 600,000 and x / 200,000 of the two cores.
    assert summary["throughput"] == pytest.approx(2 * 3e5, rel=0.03)


def test_producers_that_crowd_out_readers_under_overload_cost_no_capacity_below_it():
    job = Job().source("in", rate=5000).log("topic", partitions=24)
    job = job.sink("work", parallelism=3, capacity=2700)
    summary = fluid(job, cluster=Cluster.uniform(3, 1, bandwidth=8e7)).summary
    assert (summary["outcome"], summary["backlog"] + summary["in_flight"]) == ("keeps_up", 0)


def test_a_probe_may_pile_up_millions_of_tuples_in_a_log():
    job = Job().source("in", rate=1e6).log("topic").map("a", capacity=1e6, ratio=1e-3, buffer=50)
    job = job.sink("out", parallelism=200, capacity=1e6)
    assert fluid(job, load=1.2).summary["outcome"] == "overloaded"


def test_a_windows_results_are_as_old_as_on_tuples_and_overflow_as_they_do():
    job = Job().source("in", rate=20_000).reduce("sums", window=1, keys={"count": 2000})
    job = job.sink("out", capacity=5000)
    for options in ({}, {"overflow": "drop", "buffer": 1500}):
        ours, theirs = (
            simulate(
                job, None, "local", engine=engine, duration=30.5, warmup=10.5, **options
            ).summary
            for engine in ("fluid", "compiled")
        )
        assert ours["throughput"] == pytest.approx(theirs["throughput"], rel=0.02)
        assert ours["latency_mean"] == pytest.approx(theirs["latency_mean"], rel=0.1)
        assert ours["latency_p99"] == pytest.approx(theirs["latency_p99"], rel=0.25)


def test_random_jobs_agree_with_the_tuple_engine():
    found = errors(pd.DataFrame(compare(seed, 2e6) for seed in range(6))).abs()
    assert (found.median() < pd.Series(TOLERANCES) / 2).all(), found


def test_a_real_job_that_scales_in_step_is_predicted(shared_data):
    rows = pd.DataFrame(predictions(shared_data / "clusters/phoebe")).set_index(
        ["job", "parallelism"]
    )
    cars = rows.loc["cars", 12]
    assert cars["behind_measured"] == pytest.approx(0.22, abs=0.005)
    assert cars["behind_fluid"] == pytest.approx(cars["behind_measured"], abs=0.06)
