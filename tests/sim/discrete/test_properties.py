"""What must hold on any DAG, on any cluster, under any settings."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sim.small import assert_same, conserved, random_cluster, random_wait
from tupleflow import Edge, Flows, Network, Node, Routing, simulate
from tupleflow.models.network.groupings import GROUPINGS
from tupleflow.models.network.stations import OVERFLOWS, SERVICES

capacities = st.sampled_from([None, 20, 50, 100, 400])


def picker(draw):
    return lambda choices: draw(st.sampled_from(choices))


@st.composite
def networks(draw, overflows=(None,)):
    def station():
        return {
            "capacity": draw(capacities),
            "buffer": draw(st.integers(0, 3)),
            "overflow": draw(st.sampled_from(overflows)),
            "service": draw(st.sampled_from(SERVICES)),
        }

    count = draw(st.integers(2, 6))
    ratios = st.sampled_from([1, 1, 0.5, 2, 1.3])
    nodes = [
        Node(f"v{at}", ratio=draw(ratios), **station(), **random_wait(picker(draw), 0.03))
        for at in range(count)
    ]
    groupings = {label: draw(st.sampled_from(list(GROUPINGS))) for label in "ab"}
    edges = []
    for head in range(1, count):
        for tail in sorted(draw(st.sets(st.integers(0, head - 1), min_size=1, max_size=3))):
            label = draw(st.sampled_from("aab"))
            delays = {name: draw(st.sampled_from([0, 0, 0.02])) for name in ("latency", "flush")}
            ends = f"v{tail}", f"v{head}"
            edges.append(
                Edge(*ends, output=label, grouping=groupings[label], **station(), **delays)
            )
    return Network(nodes, edges)


@st.composite
def runs(draw, overflows=(None,), deliveries=None):
    network = draw(networks(overflows))
    options = {
        "graph": network,
        "workload": Flows(2, 60, draw(st.sampled_from(["poisson", "constant", "bursty"])), 25),
        "router": Routing(draw(st.sampled_from(["local", "random"]))),
        "seed": draw(st.integers(0, 9)),
        "samples": 20,
    }
    names = [station.name for station in network.stations]
    if draw(st.booleans()):
        options["cluster"] = random_cluster(picker(draw), 40)
        names += ["host_0", "host_1", "host_2"]
    if deliveries:
        targets = st.sampled_from(names)
        times = st.sampled_from([0.05, 0.1, 0.25, 0.4])
        failure = st.fixed_dictionaries({"target": targets, "at": times, "down": times})
        options["failures"] = draw(st.lists(failure, max_size=3))
        options["delivery"] = draw(st.sampled_from(deliveries))
        options |= {"checkpoint_interval": 0.15, "checkpoint_pause": 0.01, "replay_timeout": 0.1}
    return options


ANY_DELIVERY = ("at_most_once", "at_least_once", "exactly_once")


@settings(max_examples=150)
@given(runs(OVERFLOWS, ANY_DELIVERY), st.sampled_from([None, 0.3, 0.7]))
def test_tuples_are_conserved_and_no_buffer_overfills(options, duration):
    result = simulate(**options, duration=duration)
    assert conserved(result.summary)
    queues = [*result.nodes.queue_max, *result.edges.queue_max]
    for station, queue in zip(options["graph"].stations, queues, strict=True):
        assert queue <= station.buffer
    for table in (result.nodes, result.edges):
        assert (table.ror.fillna(0) + table.stalled).between(-1e-9, 1 + 1e-9).all()
    if "cluster" in options:
        hosts, used = result.hosts.set_index("name"), result.nodes.groupby("host").cpu.sum()
        free = {host.name: host.free_cores for host in options["cluster"].machines}
        assert result.nodes.cpu.between(-1e-9, 1 + 1e-9).all()
        for name, cores in used.items():
            assert cores <= free[name] + 1e-6
            assert cores == pytest.approx(hosts.ror[name] * free[name], abs=1e-6)


@settings(max_examples=100)
@given(runs(deliveries=ANY_DELIVERY[1:]))
def test_backpressure_loses_nothing_and_never_deadlocks(options):
    def fail_if_stuck(simulation):
        yield simulation.env.timeout(2000)
        raise AssertionError("deadlock")

    summary = simulate(**options, processes=[fail_if_stuck]).summary
    assert summary["offered"] == 50
    assert summary["dropped"] == summary["in_flight"] == summary["backlog"] == 0
    assert summary["makespan"] is not None


@settings(max_examples=60)
@given(runs(OVERFLOWS, ANY_DELIVERY))
def test_compiled_equals_simpy(options):
    assert_same(*(simulate(**options, duration=1, engine=e) for e in ("compiled", "simpy")))


@settings(max_examples=40)
@given(runs(OVERFLOWS, ANY_DELIVERY))
def test_amounts_are_conserved_and_always_drain(options):
    result = simulate(**options, engine="fluid")
    summary = result.summary
    left = summary["delivered"] + summary["absorbed"] + summary["dropped"]
    assert summary["offered"] + summary["created"] == pytest.approx(left)
    assert summary["in_flight"] == summary["backlog"] == 0
    assert (result.nodes.ror.fillna(0) + result.nodes.stalled).between(-1e-9, 1 + 1e-9).all()
