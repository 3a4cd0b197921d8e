"""With no `duration`, a run lasts as long as its model needs, and until it has settled."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

from tests.sim.small import assert_same, line, single_station
from tupleflow import Flows, Job, Simulation, Sources, simulate
from tupleflow.models.arrivals import diurnal
from tupleflow.sim.metrics.intervals import student


def covers(summary, key, truth):
    return summary[f"{key}_low"] <= truth <= (summary[f"{key}_high"] or math.inf)


@pytest.mark.parametrize(("capacity", "ror"), [(10, 0.9), (100, 0.95), (0.01, 0.5)])
def test_the_p99_of_a_slow_queue(capacity, ror):
    summaries = [single_station(ror * capacity, capacity, seed=seed).summary for seed in range(2)]
    truth = math.log(100) / (capacity * (1 - ror))
    assert np.mean([summary["latency_p99"] for summary in summaries]) == approx(truth, rel=0.05)


@pytest.mark.parametrize(("ror", "duration"), [(0.6, None), (0.9, 60)])
def test_intervals_cover_the_truth(ror, duration):
    runs = [single_station(100 * ror, 100, seed=seed, duration=duration) for seed in range(100)]
    mean = 1 / (100 * (1 - ror))
    for key, truth in (("latency_mean", mean), ("latency_p99", mean * math.log(100))):
        assert np.mean([covers(run.summary, key, truth) for run in runs]) >= 0.9


def test_it_ends_once_the_intervals_are_within_five_percent():
    summary = single_station(7, 10).summary
    for key in ("latency_mean", "latency_p99"):
        assert summary[f"{key}_high"] - summary[f"{key}_low"] <= 0.1 * summary[key]
    assert summary["hops"] < 3e6


def test_a_short_run_says_that_it_cannot_bound_its_p99():
    summary = single_station(90, 100, duration=60).summary
    assert summary["latency_p99_high"] is None
    assert "too short to bound it" in summary["verdict"]


def test_it_is_the_run_of_the_duration_that_it_reports():
    chosen = single_station(7, 10, seed=3)
    assert chosen.summary["duration"] > 60
    assert_same(chosen, single_station(7, 10, seed=3, duration=chosen.summary["duration"]))


def test_a_process_sees_one_run():
    starts = []

    def watch(simulation):
        starts.append(simulation.env.now)
        yield simulation.env.timeout(1)

    assert single_station(7, 10, processes=[watch]).summary["duration"] == 60
    assert starts == [0]


def windowed(size, rate=100):
    job = Job().source("in", rate=rate, generate="zipf", args={"keys": 10, "zipf": 0})
    return job.reduce("count", key="key", window=size, capacity=10 * rate).sink("out")


@pytest.mark.parametrize("duration", [None, 60])
def test_the_throughput_behind_a_window(duration):
    summary = simulate(windowed(30), duration=duration).summary
    assert summary["throughput"] == approx(10 / 30, rel=0.01)


@pytest.mark.parametrize(
    ("graph", "options", "least"),
    [
        (windowed(45), {}, 900),
        (line(100), {"delivery": "exactly_once", "checkpoint_interval": 30}, 600),
        (line(100), {"failures": [{"mtbf": 90, "down": 10}]}, 2000),
        (line(100), {"failures": [{"target": "v0", "at": 500, "down": 1}]}, 501),
        (line(100, 100, edge={"latency": 100}), {}, 400),
        (line(100), {"workload": Flows(rate=1, request_rate=0.1, holding_time=50)}, 1000),
        (line(100), {"warmup": 300}, 600),
    ],
)
def test_the_model_sets_the_least_length(graph, options, least):
    simulation = Simulation(graph, **{"workload": Sources(10), **options})
    assert least <= simulation.settings.duration <= 1.25 * least


def test_periods_are_whole():
    assert simulate(line(100), Sources(10, diurnal(70))).summary["duration"] % 70 == 0


def test_it_waits_for_the_recovery_from_a_failure():
    outage = [{"target": "v0", "at": 30, "down": 100}]
    summary = simulate(line(100), Sources(80), failures=outage, delivery="at_least_once").summary
    assert summary["outcome"] == "keeps_up"
    assert summary["catch_up"] == approx(100 * 80 / 20, rel=0.15)


def test_a_model_past_the_budget_is_undecided_at_once():
    summary = simulate(line(1e5), Sources(1000, diurnal(1e8)), engine="compiled").summary
    assert (summary["outcome"], summary["duration"]) == ("undecided", 60)
    assert "needs a duration of 100,000,000 s" in summary["verdict"]


@pytest.mark.parametrize("degrees", [1, 2, 3, 9, 19])
@pytest.mark.parametrize("share", [0.975, 0.995])
def test_students_quantiles(share, degrees):
    assert student(share, degrees) == approx(stats.t.ppf(share, degrees), rel=0.01)


def test_the_backlog_behind_a_joins_table_is_warm_up():
    job = (
        Job()
        .source("accounts", generate="accounts", args={"meters": 5000}, rate=500)
        .source("readings", generate="meters", args={"meters": 5000}, rate=150)
        .join("enrich", table="accounts", key="meter", capacity=200)
        .sink("out")
    )
    assert simulate(job).summary["latency_p99"] == approx(math.log(100) / 50, rel=0.1)
