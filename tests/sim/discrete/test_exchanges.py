"""A job runs through its exchanges as it would with an edge for each sender and receiver."""

import pytest
from pytest import approx  # noqa: PT013

from tests.sim.small import assert_same, conserved
from tupleflow import InputError, Job, Simulation, simulate

SHARED = ["shuffle", "round_robin", "hash", "partial_key", "local_or_shuffle"]


def job(width=4, hosts=(), host_latency=0.0, **fields):
    keys = {"count": 50, "zipf": 0.5}
    return (
        Job(hosts=hosts, host_latency=host_latency)
        .source("in", rate=150 * width)
        .map("a", parallelism=width, capacity=400)
        .map("b", parallelism=width + 1, capacity=300, keys=keys, **fields)
    )


def both(made, **options):
    return [simulate(each, duration=100, **options) for each in (made, made.pairwise_network)]


@pytest.mark.parametrize("grouping", ["shuffle", "hash", "partial_key", "global", "direct"])
def test_without_a_delay_nothing_differs(grouping):
    shared, pairwise = both(job(grouping=grouping), warmup=0)
    assert shared.latency.equals(pairwise.latency)
    assert shared.edges.name.tolist() == pairwise.edges.name.tolist()
    assert shared.edges.key.tolist() == pairwise.edges.key.tolist()
    assert shared.edges.input_rate.tolist() == approx(pairwise.edges.input_rate.tolist())
    assert shared.nodes.name.tolist() == pairwise.nodes.name.tolist()


@pytest.mark.parametrize("grouping", SHARED)
@pytest.mark.parametrize("delays", [{}, {"latency": 0.02}, {"host_latency": 0.03, "hosts": 2}])
def test_latencies_and_rates_agree(grouping, delays):
    shared, pairwise = both(job(8, grouping=grouping, **delays))
    for key in ("latency_mean", "latency_p99", "throughput", "max_ror"):
        assert shared.summary[key] == approx(pairwise.summary[key], rel=0.05)
    assert shared.edges.latency.tolist() == approx(pairwise.edges.latency.tolist())
    assert shared.edges.input_rate.tolist() == approx(pairwise.edges.input_rate.tolist(), abs=3)


def test_a_flush_costs_half_its_period_either_way():
    shared, pairwise = both(job(8, flush=0.05))
    unflushed = simulate(job(8), duration=100).summary["latency_mean"]
    assert shared.summary["latency_mean"] == approx(pairwise.summary["latency_mean"], rel=0.03)
    assert shared.summary["latency_mean"] == approx(unflushed + 0.025, rel=0.1)


@pytest.mark.parametrize("overflow", ["backpressure", "drop", "retransmit"])
def test_overload_behind_a_flush(overflow):
    shared, pairwise = both(job(flush=0.05, buffer=50), load=4, overflow=overflow)
    assert conserved(shared.summary)
    assert shared.summary["throughput"] == approx(pairwise.summary["throughput"], rel=0.03)


@pytest.mark.parametrize("delays", [{"flush": 0.1}, {"latency": 0.1}, {}])
def test_its_size_follows_the_subtasks(delays):
    assert len(job(1000, **delays).network.stations) < 6000


def test_the_drivers_agree():
    options = {"duration": 1, "failures": [{"target": "b_1", "at": 0.3, "down": 0.2}]}
    made = job(flush=0.05, buffer=2)
    assert_same(*(simulate(made, engine=engine, **options) for engine in ("compiled", "simpy")))


@pytest.mark.parametrize("name", ["a_1 -> b_2", "a_1__b_2"])
def test_one_edge_can_be_set_read_and_failed(name):
    edges = simulate(job().with_changes({name: {"capacity": 100}}), duration=50).edges
    assert edges.dropna(subset="ror").name.tolist() == ["a_1 -> b_2"]
    assert (len(edges), edges.ror.max()) == (4 + 4 * 5, approx(0.3, rel=0.1))

    simulation = Simulation(job(), duration=50, warmup=0)
    rate = simulation.run().edges.set_index("name").input_rate["a_1 -> b_2"]
    assert simulation.read(name).entered == approx(50 * rate)
    with pytest.raises(InputError, match="plain hand-over"):
        simulation.set_capacity(name, 5)

    failed = simulate(job(), duration=20, failures=[{"target": name, "at": 0, "down": 20}])
    rates = failed.edges.set_index("name").input_rate
    assert rates["a_1 -> b_2"] == 0 < rates["a_0 -> b_2"]


def test_a_rescale_gives_the_tuples_in_a_flush_their_receivers():
    def rescale(simulation):
        for sizes in ({"b": 2}, {"a": 1}, {"a": 3, "b": 7}):
            yield simulation.env.timeout(1.03)
            simulation.rescale(sizes)

    made = job(flush=0.5, grouping="hash").with_changes({"in": {"tuples": 3000}})
    result = simulate(made, processes=[rescale])
    assert result.summary["delivered"] == 3000
    assert result.edges.name.is_unique
    sent = result.edges[result.edges.source != "in_0"].input_rate.sum()
    assert sent * result.summary["duration"] == approx(3000, abs=200)


def test_a_router_of_ones_own_sees_every_edge():
    seen = set()

    def first(view, flow):
        seen.update(view.next_nodes("a_0", flow))
        return ["in_0", "a_0", "b_0"]

    simulate(job(), router=first, duration=1, load=0.1)
    assert seen == {f"b_{at}" for at in range(5)}


def test_a_full_receiver_holds_up_no_tuples_in_flight_to_others():
    assert_same(*both(job(flush=0.2), buffer=2, load=2))


@pytest.mark.parametrize("name", ["a to b", "a_1 -> a to b", "a_to_b__b_0"])
def test_an_exchange_itself_cannot_fail(name):
    assert name in {*job().network.station_index, *job().network.keys}
    with pytest.raises(InputError, match="unknown node"):
        simulate(job(), failures=[{"target": name, "at": 1, "down": 1}])


@pytest.mark.parametrize("grouping", ["round_robin", "partial_key"])
def test_too_many_pairs_stay_in_their_exchange(grouping, monkeypatch):
    def run():
        return simulate(job(8, grouping=grouping).map("c", parallelism=3), duration=20)

    counted = run()
    monkeypatch.setattr("tupleflow.models.network.network.MOST_COUNTED_PAIRS", 50)
    result = run()
    assert (len(counted.edges), len(result.edges)) == (8 + 8 * 9 + 9 * 3, 8 + (8 + 9) + (9 + 3))
    assert result.nodes.input_rate.tolist() == approx(counted.nodes.input_rate.tolist(), abs=0.5)


def test_partial_key_has_a_limit_on_its_pairs():
    with pytest.raises(InputError, match=r"past the limit of 50,000,000.*'b'"):
        simulate(job(8000, grouping="partial_key"))
