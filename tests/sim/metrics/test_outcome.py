"""A run's outcome is right, or else it is `undecided`."""

import re
from pathlib import Path

import pytest
from pytest import approx  # noqa: PT013

from tupleflow import Autoscaler, Flow, Flows, Job, Sources, run, simulate
from tupleflow.experiments.outcome_study import outcome_cases
from tupleflow.models.arrivals import trace
from tupleflow.models.job.shipped import wordcount

FAULTS = Path(__file__).parents[2] / "faults"
CASES = outcome_cases()


def job(rate, **fields):
    return Job().source("in", rate=rate).map("work", capacity=500, **fields).sink("out")


def outage(at, down):
    return [{"target": "work", "at": at, "down": down}]


@pytest.mark.parametrize("overflow", ["backpressure", "drop", "retransmit"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"workload": Sources(arrivals="bursty")},
        {"workload": Sources(arrivals="diurnal")},
        {"workload": Sources(tuples=20_000)},
        {"failures": outage(15, 10)},
        {"failures": outage(15, 10), "delivery": "at_least_once"},
        {"failures": outage(15, 10), "delivery": "exactly_once"},
    ],
)
def test_a_run_is_saturated_only_past_its_capacity(options, overflow):
    assert not simulate(job(250), overflow=overflow, **options).summary["saturated"]
    assert simulate(job(650), overflow=overflow, **options).summary["saturated"]


@pytest.mark.parametrize(("rate", "saturated"), [(400, False), (550, True)])
def test_a_run_that_is_catching_up_is_not_saturated(rate, saturated):
    summary = simulate(job(rate), failures=outage(30, 20), duration=60).summary
    assert summary["catch_up"] is None
    assert summary["saturated"] == saturated


def test_windows_do_not_hide_a_slight_overload():
    assert simulate(wordcount(), load=2.6, duration=31).summary["saturated"]
    assert not simulate(wordcount(), load=2, duration=31).summary["saturated"]


@pytest.mark.parametrize("seed", range(4))
def test_filling_a_long_delay_is_no_overload(seed):
    assert not simulate(job(250, latency=20), seed=seed).summary["saturated"]


@pytest.mark.parametrize(
    ("options", "words"),
    [({"buffer": 2}, "Loses tuples"), ({"failures": outage(30, 99)}, "Has not recovered")],
)
def test_a_run_that_loses_its_input_is_not_said_to_keep_up(options, words):
    assert simulate(job(400), overflow="drop", **options).summary["verdict"].startswith(words)


def fault(name, *keys):
    return run(f"topology.path='{FAULTS / name}.yaml'", *keys).summary


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("duration", ["null", "60"])
def test_a_slow_job_with_records_is_overloaded_on_every_seed(seed, duration):
    summary = fault("slow_records", "load=2.2", f"seed={seed}", f"duration={duration}")
    assert (summary["outcome"], summary["planned_max_ror"]) == ("overloaded", approx(1.1))


@pytest.mark.parametrize(("load", "outcome"), [(1.76, "overloaded"), (1.44, "keeps_up")])
def test_paused_time_is_not_idle_time(load, outcome):
    summary = fault("one_map", f"load={load}", "delivery=exactly_once", "checkpoint.pause=2")
    assert summary["outcome"] == outcome
    assert summary["demand"] == approx(load / 2 + 0.2, abs=0.03)


def test_a_day_is_not_judged_by_its_first_minute():
    day = ("workload.arrivals=diurnal", "workload.period=86400")
    whole = fault("one_map", "load=3", *day)
    assert (whole["outcome"], whole["duration"]) == ("overloaded", 86400)
    assert fault("one_map", "load=3", *day, "duration=60")["outcome"] == "overloaded"
    assert fault("one_map", *day, "duration=60")["outcome"] == "undecided"


def test_a_peak_that_passes_the_capacity_is_told():
    verdict = fault("one_map", "load=1.6", "workload.arrivals=diurnal")["verdict"]
    assert verdict.startswith("Keeps up")
    assert "falls behind at the peak of its load, which needs 120%" in verdict


def test_a_trace_that_ends_in_overload_is_overloaded_whatever_its_mean():
    rising, falling = ([100] * 7 + [900] * 3, [900] * 3 + [100] * 7)
    assert simulate(job(1), Sources(arrivals=trace(10, rising))).summary["saturated"]
    assert simulate(job(1), Sources(arrivals=trace(10, falling))).summary["outcome"] == "keeps_up"


def test_a_flow_that_joins_late_is_counted_in_full():
    flows = [Flow(300), Flow(250, start=100)]
    assert simulate(job(1), flows, "local").summary["outcome"] == "overloaded"


@pytest.mark.parametrize(
    "options",
    [{"workload": Sources(arrivals="bursty")}, {"service": "lognormal", "service_cv": 3}],
)
def test_bursts_and_long_services_are_no_overload(options):
    runs = [simulate(job(450), seed=seed, duration=60, **options) for seed in range(40)]
    assert {run.summary["outcome"] for run in runs} <= {"keeps_up", "undecided"}


def test_a_short_run_near_its_capacity_is_not_called_overloaded():
    keys = "routing=lp workload.count=20 workload.rate=50 duration=10 replication=2"
    assert run(*keys.split()).summary["outcome"] in ("keeps_up", "undecided")


@pytest.mark.parametrize("duration", [None, 60])
def test_a_run_that_ends_with_a_station_down_has_not_recovered(duration):
    summary = simulate(
        job(250), overflow="drop", failures=outage(30, 99), duration=duration
    ).summary
    assert summary["outcome"] == "not_recovered"


def test_a_window_that_never_fired_decides_nothing():
    summary = fault("long_window", "load=0.1", "duration=60")
    assert summary["outcome"] == "undecided"
    assert "needs a duration of 240 s" in summary["verdict"]


def test_a_small_branch_is_not_hidden_by_a_large_one():
    """Blocking leaves the small one two thirds of its capacity, which arithmetic does not see."""
    both = job(400).source("few", rate=7.5).map("a", capacity=10).map("b", capacity=10, buffer=0)
    assert simulate(both).summary["outcome"] == "overloaded"


def test_the_measurements_can_refute_the_arithmetic():
    def add_capacity(simulation):
        yield simulation.env.timeout(1)
        simulation.set_capacity("work", 1000)

    summary = simulate(job(650), processes=[add_capacity]).summary
    assert (summary["outcome"], summary["planned_max_ror"]) == ("keeps_up", approx(1.3))


def test_n_is_said_to_compound():
    keys = "topology=topohub N=0.5 workload.count=20 workload.rate=25 duration=10"
    summary = run(*keys.split()).summary
    assert "compounds at every hop" in summary["verdict"]
    assert summary["latency_p99_high"] is None
    assert "compounds" not in run("N=0.5", "duration=10").summary["verdict"]


def test_arithmetic_counts_checkpoints():
    keys = "delivery=exactly_once checkpoint.interval=60 checkpoint.pause=20 engine=fluid"
    summary = fault("four_workers", "load=3.5", *keys.split())
    assert (summary["outcome"], summary["demand"]) == ("overloaded", approx(0.875 * 60 / 40))


ENGINES = pytest.mark.parametrize("engine", ["compiled", "fluid"])


@ENGINES
def test_each_station_has_its_own_peak(engine):
    """The small source's spike is little of the whole load, but all of its own branch's."""
    both = job(400).source("few", rate=1).map("side", capacity=20).sink("end")
    spiky, even = trace([100, 10, 190], [5, 30, 5]), trace([300], [1])
    flows = [Flow(400, "in", arrivals=even), Flow(spiky.rate, "few", arrivals=spiky)]
    verdict = simulate(both, flows, engine=engine).summary["verdict"]
    assert verdict.startswith("Keeps up")
    assert "falls behind at the peak of its load, which needs 150% of side" in verdict
    assert ("fluid engine" in verdict) == (engine == "fluid")


def test_sources_that_peak_apart_do_not_add_their_peaks():
    early, late = trace(50, [300, 100]), trace(50, [100, 300])
    flows = [Flow(200, arrivals=early), Flow(200, arrivals=late)]
    verdict = simulate(job(1), flows, engine="fluid").summary["verdict"]
    assert "The peak of its load needs 80% of work" in verdict


@ENGINES
def test_a_trace_that_ends_in_its_peak_beside_one_that_does_not_is_overloaded(engine):
    both = job(400).source("few", rate=1).map("side", capacity=20).sink("end")
    rising, falling = trace([290, 10], [5, 40]), trace([150, 150], [400, 100])
    flows = [Flow(250, "in", arrivals=falling), Flow(rising.rate, "few", arrivals=rising)]
    assert simulate(both, flows, engine=engine).summary["outcome"] == "overloaded"


@ENGINES
@pytest.mark.parametrize(
    ("rates", "most", "outcome"),
    [([2000, 2000, 200, 200], 8, "keeps_up"), ([200, 2000, 2000, 2000], 3, "overloaded")],
)
def test_an_autoscaler_is_judged_by_the_load_that_it_met(engine, rates, most, outcome):
    scaler = Autoscaler("ds2", interval=10, utilisation=0.7, most=most)
    load = Sources(arrivals=trace(100, rates))
    summary = simulate(job(1, parallelism=3), load, processes=[scaler], engine=engine).summary
    assert summary["outcome"] == outcome
    assert ("peak of its load" in summary["verdict"]) == (outcome == "overloaded")


def test_an_autoscaler_that_comes_late_is_said_to_fall_behind():
    """For 100 s, 1,500 more tuples come each second than are served. The mean rate is 700."""
    scaler = Autoscaler("ds2", interval=100, utilisation=0.5)
    load = Sources(arrivals=trace([100, 900], [2000, 5000 / 9]))
    verdict = simulate(job(1), load, processes=[scaler], engine="fluid").summary["verdict"]
    behind = float(re.search(r"falls behind at times, by about (\d+) s", verdict)[1])
    assert behind == approx(150_000 / 700, rel=0.02)


@pytest.mark.parametrize(("readers", "outcome"), [(1, "overloaded"), (3, "keeps_up")])
def test_a_window_is_stalled_by_its_burst_on_either_engine(readers, outcome):
    made = Job().source("in", rate=2000)
    made = made.reduce("window", keys={"count": 2000}, window=5, parallelism=2, capacity=1300)
    made = made.sink("out", parallelism=readers, capacity=1000)
    options = {"duration": 200, "buffer": 100}
    exact, fluid = (simulate(made, engine=x, **options).summary for x in ("compiled", "fluid"))
    assert exact["outcome"] == fluid["outcome"] == outcome
    for key in ("demand", "input_rate"):
        assert fluid[key] == approx(exact[key], rel=0.03)


def test_a_run_that_a_failure_fills_names_a_duration_that_decides_it():
    options = {"failures": outage(10, 5), "delivery": "exactly_once"}
    verdict = simulate(job(250, latency=2), duration=40, **options).summary["verdict"]
    needed = float(re.search(r"needs a duration of (\d+) s", verdict)[1])
    summary = simulate(job(250, latency=2), duration=needed, **options).summary
    assert summary["outcome"] == "keeps_up"


@pytest.mark.parametrize("name", CASES)
def test_the_study_at_a_slow_rate(name):
    case = CASES[name]
    assert case.run(2, f"load={1.05 * case.limit}")["outcome"] == "overloaded"
    assert case.run(2, f"load={0.7 * case.limit}")["outcome"] in ("keeps_up", "loses_tuples")


@pytest.mark.parametrize(
    ("tuples", "outcome"), [(0, "undecided"), (1, "keeps_up"), (9, "keeps_up")]
)
def test_a_tiny_input(tuples, outcome):
    assert simulate(job(50), Sources(tuples=tuples)).summary["outcome"] == outcome


def test_requests_that_pile_up_end_in_overload():
    requests = Flows(rate=1.2, request_rate=10)
    assert simulate(job(1), requests, "local").summary["outcome"] == "overloaded"


@pytest.mark.parametrize(("last", "outcome"), [(900, "overloaded"), (450, "keeps_up")])
def test_a_trace_that_ends_in_a_short_peak(last, outcome):
    rates = trace([3600, 60], [20, last])
    assert simulate(job(1), Sources(arrivals=rates)).summary["outcome"] == outcome


def test_an_autoscaler_that_is_still_growing_the_job_is_not_given_up():
    growing = [Autoscaler("threshold")]
    assert simulate(job(30_000), processes=growing).summary["outcome"] == "undecided"


@pytest.mark.parametrize("tuples", [None, 10_000])
def test_a_job_that_has_failed_over_has_recovered(tuples):
    moving = Job(hosts=2).source("in", rate=250, hosts="edge").map("work", capacity=500, failover=2)
    gone = [{"target": "host_0", "at": 10, "down": 1e6}]
    result = simulate(moving, Sources(tuples=tuples), failures=gone, delivery="at_least_once")
    assert len(result.failovers) == 1
    assert result.summary["outcome"] == "keeps_up"
