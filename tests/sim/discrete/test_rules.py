"""Station rules, on inputs whose answers can be worked out by hand."""

import subprocess
import sys

import numpy as np
import pytest

from tests.sim.small import CONSTANT, assert_same, conserved, fan, line, single_station
from tupleflow import (
    Edge,
    Flow,
    InputError,
    Job,
    Network,
    Node,
    Route,
    Simulation,
    Sources,
    simulate,
)
from tupleflow.models.network.keys import Keys

approx = pytest.approx


def test_backpressure_delivers_each_tuple_once():
    summary = simulate(line(10, 1), Sources(100, tuples=100), buffer=1, **CONSTANT).summary
    assert (summary["offered"], summary["delivered"], summary["dropped"]) == (100, 100, 0)
    assert summary["makespan"] == summary["duration"] == approx(100.1, abs=0.1)


def test_stalled_time_is_not_busy_time():
    # Of each second's two tuples, the second waits 0.25 s for the next node to finish the first.
    network = Network(
        [Node("a", capacity=1 / 0.7, ratio=2), Node("b", capacity=4)], [Edge("a", "b")]
    )
    result = simulate(network, Sources(1, "constant"), buffer=0, duration=1000, **CONSTANT)
    assert result.nodes.ror[0] == approx(0.70)
    assert result.nodes.stalled[0] == approx(0.25)


@pytest.mark.parametrize("engine", ["compiled", "simpy"])
def test_a_run_in_many_steps_is_the_same_run(engine):
    options = {"duration": 5, "buffer": 2, "engine": engine, "N": 1.5}
    stepped = Simulation(line(500, 400, 500), Sources(300), **options)
    for step in range(1, 1000):
        stepped.env.run(until=step * 0.005)
    assert_same(stepped.run(), simulate(line(500, 400, 500), Sources(300), **options))


def test_five_at_once_into_one_place():
    flows = [Flow(1, arrivals="constant", tuples=1) for _ in range(5)]
    summary = simulate(line(10), flows, buffer=1, overflow="drop").summary
    assert (summary["delivered"], summary["dropped"]) == (2, 3)


def test_overload_with_drop_says_so():
    options = {"overflow": "drop", "buffer": 10, "duration": 600}
    summary = single_station(150, 100, "constant", **options, **CONSTANT).summary
    assert summary["throughput"] == approx(100, rel=1e-3)
    assert summary["dropped"] / summary["offered"] == approx(1 / 3, rel=1e-3)
    assert summary["saturated"]
    assert "Overloaded" in summary["verdict"]
    assert "no steady state" in summary["verdict"]


def test_a_drop_weighs_by_where_it_happens():
    network = Network(
        [Node("a", capacity=100, ratio=10), Node("b", capacity=500)], [Edge("a", "b")]
    )
    options = {"overflow": "drop", "buffer": 20, "duration": 600}
    summary = simulate(network, Sources(200, "constant"), **options, **CONSTANT).summary
    assert summary["dropped_share"] == approx(1 - 0.5 * 0.5, rel=1e-3)


def test_backlog_counts_in_latency():
    summary = single_station(150, 100, "constant", buffer=0, duration=300, **CONSTANT).summary
    assert summary["backlog"] == approx(50 * 300, abs=2)
    assert summary["latency_mean"] == approx(50, rel=0.01)  # A tuple served at t was due at 2t/3.


@pytest.mark.parametrize(("places", "rate"), [(0, 1000), (1000, 1000), (10, 500_000)])
def test_latency_costs_no_throughput(places, rate):
    network = line(None, 2 * rate, edge={"latency": 0.01})
    summary = simulate(
        network, Sources(rate, "constant"), buffer=places, service="constant", duration=2, warmup=1
    ).summary
    assert summary["throughput"] == approx(rate, abs=1)
    assert summary["latency_mean"] == approx(0.01 + 0.5 / rate)


def test_a_backlog_does_not_pour_into_a_lane():
    summary = simulate(line(None, 100, edge={"latency": 0.01}), Sources(5000), duration=200).summary
    assert summary["in_flight"] < 4000 < 900_000 < summary["backlog"]


def test_a_flush_costs_half_its_period():
    network = line(None, None, 1e6)
    summary = simulate(network, Sources(100, "constant"), flush=0.1, duration=600).summary
    assert summary["latency_mean"] == approx(2 * 0.05, rel=0.03)


@pytest.mark.parametrize("rate", [100, 3, 7000 / 9])
def test_even_arrivals_at_capacity_are_never_dropped(rate):
    options = {"buffer": 0, "overflow": "drop", "duration": 1e6 / rate}
    summary = simulate(line(rate, rate), Sources(rate, "constant"), **options, **CONSTANT).summary
    assert summary["dropped"] == 0
    assert summary["offered"] == approx(1e6, abs=1)


def test_service_times_are_not_rounded():
    assert single_station(1, 200, "constant", **CONSTANT).summary["latency_mean"] == approx(0.005)


def test_nine_equal_shares():
    network = fan(9, 100, "shuffle")
    route = Route({0: 1.0}, dict.fromkeys(range(9), 1 / 9))
    result = simulate(network, Sources(450), lambda ledger, flow: route, duration=400)
    assert result.nodes.input_rate[1:].tolist() == approx([50] * 9, rel=0.03)


def test_a_seed_gives_one_result_in_every_process():
    script = (
        "import tupleflow as t; n = t.Network([t.Node('a', capacity=500)]);"
        "print(t.simulate(n, t.Sources(400), seed=1, duration=5).summary['latency_mean'])"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    network = Network([Node("a", capacity=500)])
    here = [simulate(network, Sources(400), seed=s, duration=5).summary for s in (1, 2)]
    assert float(printed) == here[0]["latency_mean"] != here[1]["latency_mean"]


def test_every_router_sees_the_same_arrivals():
    flows = [Flow(50) for _ in range(3)]
    runs = [
        simulate(fan(3, 100, "shuffle"), flows, router, duration=60)
        for router in ("local", "random", "lbr")
    ]
    assert len({tuple(run.flows.offered) for run in runs}) == 1


def test_a_full_buffer_shrinks():
    held = []

    def shrink(simulation):
        yield simulation.env.timeout(0.5)
        simulation.set_buffer("v0", 5)
        while True:
            held.append(simulation.read("v0").held)
            yield simulation.env.timeout(1)

    workload = Sources(1000, "constant", tuples=30)
    summary = simulate(line(1), workload, buffer=10, processes=[shrink], **CONSTANT).summary
    assert held[:9] == [11, 10, 9, 8, 7, 6, 6, 6, 6]
    assert summary["delivered"] == 30


def test_a_process_changes_a_capacity():
    def upgrade(simulation):
        yield simulation.env.timeout(10)
        simulation.set_capacity("v0", 300)

    result = simulate(
        line(100), Sources(200, "constant"), service="constant", processes=[upgrade], duration=40
    )
    throughput = result.timeline.set_index("time").throughput
    assert [throughput[time] for time in (8, 16, 30)] == approx([100, 300, 200], abs=3)
    assert (result.summary["warmup"], result.summary["saturated"]) == (0, False)


def test_a_watcher_changes_nothing():
    def watch(simulation):
        while True:
            simulation.waiting(), simulation.read("v1")
            yield simulation.env.timeout(0.37)

    options = {"buffer": 3, "duration": 20}
    watched = simulate(line(500, 400), Sources(450), processes=[watch], **options)
    assert_same(watched, simulate(line(500, 400), Sources(450), **options))


def test_hooks_see_each_tuple():
    events = []
    simulation = Simulation(line(10, 10), Sources(1, "constant", 2), engine="simpy", **CONSTANT)
    simulation.on_tuple(events.append)
    simulation.run()
    seen = [(event.time, event.station, event.born) for event in events]
    assert seen[3:] == [(1, None, 1), (1.1, "v0", 1), (1.2, "v1", 1)]


@pytest.mark.parametrize(("limit", "delivered", "retries"), [(0, 1, 0), (1, 2, 3), (3, 4, 6)])
def test_retransmission_is_limited(limit, delivered, retries):
    flows = [Flow(1, arrivals="constant", tuples=1) for _ in range(4)]
    options = {"overflow": "retransmit", "retry_limit": limit, "retry_timeout": 0.5, "buffer": 0}
    summary = simulate(line(10), flows, **options, **CONSTANT).summary
    assert (summary["delivered"], summary["retransmitted"]) == (delivered, retries)
    assert summary["makespan"] == approx(0.5 * (delivered - 1) + 0.1, abs=0.11)
    assert conserved(summary)


@pytest.mark.parametrize("ratio", [0, 0.3, 2, 2.5])
@pytest.mark.parametrize("load", ["input", "output"])
def test_ratio_and_node_load(ratio, load):
    result = simulate(line(None, 1000, 1000), Sources(200), N=ratio, node_load=load, duration=1000)
    busy = 0.2 * (ratio if load == "output" else 1)
    assert result.summary["throughput"] == approx(200 * ratio, rel=0.02)
    assert result.nodes.ror[1] == approx(busy, rel=0.02)


def test_a_node_without_a_limit_never_drops():
    nodes = [Node("a", capacity=100, ratio=5), Node("b"), Node("c")]
    network = Network(nodes, [Edge("a", "b"), Edge("b", "c")])
    summary = simulate(
        network, Sources(1, "constant"), buffer=0, overflow="drop", duration=60
    ).summary
    assert (summary["delivered"], summary["dropped"]) == (300, 0)


@pytest.mark.parametrize(
    "grouping",
    ["shuffle", "round_robin", "hash", "partial_key", "direct", "broadcast", "global"],
)
def test_groupings_give_their_planned_shares(grouping):
    result = simulate(fan(5, 1000, grouping, Keys.zipf(50, 1.2)), Sources(500), duration=2000)
    assert result.nodes.ror[1:].tolist() == approx(result.nodes.planned_ror[1:].tolist(), abs=0.006)
    assert result.edges.input_rate.tolist() == approx(result.nodes.input_rate[1:].tolist())
    assert conserved(result.summary)


def test_shortest_queue_beats_two_choices_beats_shuffle():
    groupings = ("shortest_queue", "two_choices", "shuffle")
    runs = [simulate(fan(8, 100, grouping), Sources(700)) for grouping in groupings]
    assert np.all(np.diff([run.summary["latency_mean"] for run in runs]) > 0.003)


@pytest.mark.parametrize("quorum", [1, 2, 3])
def test_gather_passes_the_kth_arrival(quorum):
    nodes = [Node("in"), *(Node(f"r{at}", capacity=1000) for at in range(3))]
    edges = [Edge("in", f"r{at}", grouping="broadcast") for at in range(3)]
    edges += [Edge(f"r{at}", "ack") for at in range(3)]
    network = Network([*nodes, Node("ack", gather=quorum)], edges)
    summary = simulate(network, Sources(1, "constant", 200_000)).summary
    assert summary["delivered"] == 200_000
    order_statistic = sum(1 / (3 - done) for done in range(quorum)) / 1000
    assert summary["latency_mean"] == approx(order_statistic, rel=0.01)


@pytest.mark.parametrize("retention", [{"retention": 2.0}, {"retention_tuples": 400}])
def test_a_log_loses_what_it_no_longer_retains(retention):
    network = Network(
        [Node("log", **retention), Node("reader", capacity=100)], [Edge("log", "reader")]
    )
    options = {"buffer": 0, "service": "constant", "warmup": 20}
    summary = simulate(network, Sources(200, "constant"), **options).summary
    assert summary["latency_mean"] == approx(2, abs=0.05)
    assert summary["in_flight"] == approx(400, abs=4)
    assert summary["backlog"] == 0
    assert conserved(summary)


def test_a_rescale_does_not_make_a_log_keep_its_tuples_longer():
    def rescale_often(sim):
        for width in [2, 1] * 20:
            yield sim.env.timeout(1)
            sim.rescale({"reader": width})

    job = Job().source("in", rate=200).log("log", retention=2).map("reader", capacity=10, buffer=0)
    summary = simulate(job, processes=[rescale_often], duration=30).summary
    assert summary["in_flight"] == approx(400, abs=80)


def test_growth_without_end_is_refused_or_bounded():
    deep = line(*[500] * 30)
    assert simulate(deep, Sources(100), N=10, duration=5).summary["in_flight"] <= 30 * 1001
    with pytest.raises(InputError, match="past the limit"):
        simulate(deep, Sources(100, tuples=10), N=10)
    with pytest.raises(InputError, match="past the limit"):
        simulate(line(500, *[None] * 29), Sources(100), N=10)
