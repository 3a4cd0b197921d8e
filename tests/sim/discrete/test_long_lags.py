"""A lag that is folded into parcels, against the same run with every tuple kept as it is."""

import numpy as np
import pytest

from tests.sim.small import assert_same, conserved
from tupleflow import Cluster, Edge, Flow, InputError, Job, Network, Node, Sources, simulate
from tupleflow.sim.discrete import arrays, folding

approx = pytest.approx
RATE, ROOM = 5000, 50_000  # An outage leaves a lag of 200,000 tuples.


@pytest.fixture
def folded(monkeypatch):
    """Simulate with folds from the start, and with room for only so many rows."""

    def run(*arguments, room=ROOM, **settings):
        with monkeypatch.context() as patch:
            patch.setattr(arrays, "FOLD_ABOVE", 0)
            patch.setattr(arrays, "MOST_TUPLES", room)
            return simulate(*arguments, **settings)

    return run


def topic(job=None, log=None, **reader):
    job = job or Job().source("in", rate=RATE)
    reader = {"parallelism": 2, "capacity": RATE, "buffer": 100, **reader}
    return job.log("topic", **{"partitions": 2, **(log or {})}).map("work", **reader)


def two_groups(**reader):
    return topic(**reader).map("other", input="topic", parallelism=2, capacity=RATE)


def down(target="work", at=5, seconds=40):
    return [{"target": target, "at": at, "down": seconds}]


def rescaling(sim):
    for width in (1, 4, 3):
        yield sim.env.timeout(20)
        sim.rescale({"work": width}, pause=1)


def case(job, **settings):
    return job, {"failures": down(), "duration": 120, "warmup": 0, **settings}


def quantiles(result):
    shares = result.latency["count"].cumsum() / result.latency["count"].sum()
    return result.latency["latency"].iloc[shares.searchsorted(np.arange(1, 100) / 100)].tolist()


def figures(result, *keys):
    return {key: result.summary.get(key) or 0 for key in keys}


TWO_SOURCES = Job().source("a", rate=0.8 * RATE).source("b", rate=0.2 * RATE, capacity=0.201 * RATE)
CASES = {
    "an outage": case(topic()),
    "bursts": case(topic(capacity=None), workload=Sources(RATE, "bursty")),
    "retention by time": case(topic(log={"retention": 25})),
    "retention by tuples": case(topic(log={"retention_tuples": 60_000})),
    "two groups": case(two_groups()),
    "two flows, one late": case(topic(TWO_SOURCES, log={"input": ["a", "b"]})),
    "two logs": case(
        topic().log("next").map("last", capacity=2 * RATE), failures=down() + down("last", 30)
    ),
    "the log fails": case(topic(), failures=down() + down("topic_to_work_0", 40, 1)),
    "replays": case(
        topic().map("many", ratio=2).map("last", capacity=4 * RATE, buffer=100),
        failures=down("last") + down("last", 60, 5),
        delivery="at_least_once",
    ),
    "replays to two groups": case(
        two_groups(capacity=0.35 * RATE),
        failures=[{"target": "other", "at": 4, "down": 1, "slow": 10}, *down("other", 5, 1)],
        delivery="at_least_once",
    ),
    "rollbacks": case(
        topic(capacity=0.3 * RATE), failures=down(at=60, seconds=5), delivery="exactly_once"
    ),
    "backlogs that pour in together": case(
        topic(
            Job().source("a", rate=0.8 * RATE).source("b", rate=0.2 * RATE),
            log={"input": ["a", "b"], "latency": 0.001},
        ),
        delivery="exactly_once",
    ),
    "rescales": case(topic(), processes=[rescaling]),
    "a cluster": case(
        topic(wait=0.001, concurrency=20), cluster=Cluster.uniform(2, 1, latency=0.001)
    ),
    "a failover": case(
        topic(
            Job(hosts=["a", "b", "c"]).source("in", rate=RATE, hosts="c"),
            log={"hosts": "c"},
            hosts=["a", "b"],
            failover=2,
            capacity=0.3 * RATE,
        ),
        failures=down("a", at=60),
    ),
    "a gather behind": case(
        two_groups()
        .union("copies", input="work", parallelism=3, grouping="broadcast")
        .union("quorum", gather=2)
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_folded_lag_gives_the_same_results_in_little_room(name, folded):
    job, settings = CASES[name]
    plain, result = simulate(job, **settings), folded(job, **settings)
    assert plain.timeline["in_flight"].max() > 2 * ROOM
    assert conserved(result.summary)
    counts = ("offered", "delivered", "absorbed", "dropped", "in_flight", "lost", "replayed")
    assert figures(result, *counts) == approx(figures(plain, *counts), rel=0.002, abs=30)
    assert figures(result, "duplicates") == approx(figures(plain, "duplicates"), abs=3)
    assert result.summary["latency_mean"] == approx(plain.summary["latency_mean"], rel=0.002)
    assert figures(result, "catch_up") == approx(figures(plain, "catch_up"), rel=0.01)
    assert quantiles(result) == approx(quantiles(plain), rel=0.016, abs=0.01)  # one bucket
    assert result.nodes.ror.tolist() == approx(plain.nodes.ror.tolist(), abs=0.002, nan_ok=True)
    lags = (each.timeline["queue_topic_to_work"].tolist() for each in (result, plain))
    assert next(lags) == approx(next(lags), rel=0.005, abs=200)


def test_no_latency_moves_by_more_than_the_histograms_error(folded):
    def ages(run):
        found = []

        def watch(sim):
            sim.on_tuple(found.append)
            yield sim.env.timeout(0)

        run(
            Network([Node("log", retention=1e6), Node("out", capacity=1e4)], [Edge("log", "out")]),
            Sources(200, "bursty", tuples=8000),
            failures=down("out", 0, 100),
            processes=[watch],
            engine="simpy",
        )
        return np.array([each.time - each.born for each in found if each.station == "out"])

    exact, rough = ages(simulate), ages(folded)
    assert len(exact) == 8000
    assert 0 < abs(rough / exact - 1).max() < 0.008


def test_flows_on_their_own_paths_stay_mixed(folded):
    # If a parcel left in one piece, the log would wait for one reader while the other was idle.
    readers = [Node(name, capacity=RATE, buffer=20) for name in "ab"]
    network = Network([Node("log", retention=1e6), *readers], [Edge("log", "a"), Edge("log", "b")])
    flows = [Flow(RATE / 2, destination=name) for name in "ab"]
    settings = {"failures": down("a"), "duration": 120}
    plain, result = (run(network, flows, "lbr", **settings) for run in (simulate, folded))
    assert result.summary["catch_up"] == approx(plain.summary["catch_up"], rel=0.02)
    assert result.flows.delivered.tolist() == approx(plain.flows.delivered.tolist(), abs=10)


@pytest.mark.parametrize("delivery", ["at_most_once", "at_least_once", "exactly_once"])
def test_both_drivers_fold_alike(delivery, folded):
    job = topic(Job().source("in", rate=1000), {"partitions": 1, "retention": 5.5}, capacity=300)
    settings = {"failures": down(at=5, seconds=1), "duration": 9, "delivery": delivery}
    settings |= {"checkpoint_interval": 4}
    compiled = folded(job, engine="compiled", **settings)
    assert_same(compiled, folded(job, engine="simpy", **settings))
    assert compiled.summary["latency_mean"] != simulate(job, **settings).summary["latency_mean"]


def test_a_log_that_fails_has_each_tuple_replayed(folded):
    job = topic(Job().source("in", rate=RATE, tuples=40_000), capacity=500)
    settings = {"failures": down("topic_to_work_0", 7, 1), "delivery": "at_least_once"}
    summary = folded(job, **settings).summary
    assert summary["replayed"] == approx(7 * (RATE / 2 - 500), rel=0.03)
    assert (summary["delivered"], summary["duplicates"]) == (40_000, 0)


KNOWN = {
    "a gather needs them": case(
        two_groups().union("both", input=["work", "other"], gather=2),
        failures=down(seconds=5),
        duration=20,
    ),
    "a replay will need them": case(
        two_groups(), failures=down(at=1, seconds=5) + down(at=10), delivery="at_least_once"
    ),
    "they carry records": case(
        topic(Job().source("in", rate=RATE, generate="zipf")).reduce("sums", key="value", window=1),
        failures=down(seconds=5),
        duration=20,
    ),
}


@pytest.mark.parametrize("reason", KNOWN)
def test_tuples_stay_as_they_are_while(reason, folded):
    job, settings = KNOWN[reason]
    plain, result = simulate(job, **settings), folded(job, room=10**6, **settings)
    counts = ("delivered", "absorbed", "replayed", "duplicates")
    assert figures(result, *counts) == approx(figures(plain, *counts), abs=10)


def test_a_lag_too_long_to_count_is_refused(folded, monkeypatch):
    monkeypatch.setattr(folding, "MOST_UNREAD", 10_000)
    with pytest.raises(InputError, match=r"'topic_to_work_\d' would hold more than 10,000 unread"):
        folded(topic(), failures=down(), duration=50)
