"""Routers, the highest rate and shadow prices, where stations share cores and links."""

from dataclasses import replace

import numpy as np
import pytest

import tupleflow
from tests.models.routing.networks import (
    CHECKING,
    EVERY,
    accepted,
    build,
    equal,
    label,
    load_of,
    plan,
    with_ratios,
)
from tupleflow.models.cluster import Cluster, Host, Link
from tupleflow.models.errors import InputError
from tupleflow.models.job import Job
from tupleflow.models.placement.deployment import Deployment
from tupleflow.models.routing import Routing, walker
from tupleflow.models.routing.network_cache import NetworkCache
from tupleflow.models.routing.planner import Planner
from tupleflow.models.routing.prices import highest_rate, shadow_prices
from tupleflow.models.routing.routers.custom import View
from tupleflow.models.workload import Flow

BITS = 8000  # in a tuple
WEIGHING = ["lbr", "balanced", "lp"]
checking = pytest.mark.parametrize("router", [*CHECKING, Routing("lp", split=False)], ids=label)


def star(links=None, **cores):
    """Hosts around a switch. `links` has the tuple/s that some of their links carry."""
    bandwidths = {name: rate * BITS for name, rate in (links or {}).items()}
    return Cluster(
        [*(Host(name, count) for name, count in cores.items()), Host("switch")],
        [Link(name, "switch", bandwidths.get(name)) for name in cores],
    )


def placed(network, cluster, hosts):
    """`hosts` has a letter for each node."""
    nodes = [replace(node, host=host) for node, host in zip(network.nodes, hosts, strict=True)]
    return replace(network, nodes=nodes, cluster=cluster)


def fan(cluster, **work):
    """A source on S, and four subtasks of 100 tuple/s on A and B in turn."""
    job = Job().source("in", rate=100, hosts=["S"])
    return job.sink("work", capacity=100, parallelism=4, hosts=["A", "B"], **work).on(cluster)


def there_and_back(grouping="shuffle"):
    """Half of a shuffle crosses links of 50 tuple/s, though each host could keep its own."""
    job = Job().source("in", rate=100, parallelism=4)
    job = job.sink("work", capacity=100, parallelism=4, grouping=grouping)
    return job.on(Cluster.uniform(2, cores=4, bandwidth=50 * BITS))


@checking
def test_stations_of_one_route_add_up_on_their_host(router):
    network = placed(build("ab bc", a=300, b=300, c=300), star(A=1, B=1), "AAA")
    flows = [Flow(101), *equal(12, 10)]
    assert accepted(flows, plan(network, router, flows)[1]) == 100


@checking
def test_edges_of_one_route_add_up_on_their_link(router):
    network = placed(build("ab bc cd"), star({"A": 200}, A=1, B=1), "ABAB")
    flows = [Flow(101), *equal(12, 10)]
    assert accepted(flows, plan(network, router, flows)[1]) == 100


@pytest.mark.parametrize("router", ["lbr", "balanced"])
def test_a_flow_turns_away_from_the_host_that_it_has_filled_itself(router):
    network = placed(build("ab ac", a=100, b=100, c=80), star(A=1, B=1), "AAB")
    assert load_of(plan(network, router, [Flow(60)])[0], "c") == 60


@pytest.mark.parametrize("router", EVERY, ids=label)
@pytest.mark.parametrize("seed", range(3))
def test_the_ledger_is_the_sum_of_the_routes_and_empties_exactly(router, seed):
    ring = [
        Link(a, b, rate and rate * BITS)
        for a, b, rate in zip("ABCD", "BCDA", (150, None) * 2, strict=True)
    ]
    cluster = Cluster([Host(name, 0.7, core_speed=1.5) for name in "ABCD"], ring)
    network = Deployment(cluster).of_network(with_ratios(seed))
    flows = [Flow(rate) for rate in np.random.default_rng(seed).uniform(1, 20, 12)]
    planner, routes = plan(network, router, flows, gap=0.2)
    load = np.zeros(len(network.stations))
    for flow, route in zip(flows, routes, strict=True):
        if route:
            stations, gains = NetworkCache(network).footprint(route)
            load[stations] += flow.rate * gains * network.work[stations]
    assert load[network.first_host :].any()
    assert planner.load == pytest.approx(load)
    assert router not in CHECKING or planner.ledger.ror.max() <= 1 + 1e-6
    for flow in flows:
        planner.release(flow)
    assert not planner.load.any()


@pytest.mark.parametrize("router", WEIGHING)
@pytest.mark.parametrize(
    "cluster",
    [star(S=1, A=0.5, B=1.5), star({"A": 50, "B": 150}, S=1, A=2, B=2)],
    ids=["cores", "links"],
)
def test_a_job_is_shared_out_by_what_hosts_and_links_can_take(router, cluster):
    network, flows = fan(cluster).network_with(links=True), [Flow(160, "in")]
    assert plan(network, "local", flows)[0].ledger.ror.max() == pytest.approx(1.6)
    planner, _ = plan(network, router, flows)
    assert load_of(planner, "work") == pytest.approx([20, 60, 20, 60], rel=0.06)


@pytest.mark.parametrize("router", CHECKING, ids=label)
def test_what_no_host_can_take_is_reported(router):
    planner, _ = plan(fan(star(S=1, A=0.5, B=1.5)).network, router, [Flow(1000, "in")], slices=1000)
    assert planner.unfit == pytest.approx(0.8)


@pytest.mark.parametrize("router", WEIGHING)
@pytest.mark.parametrize(("name", "full"), [("cores of A", 2), ("link of switch -> A", 200 * BITS)])
@pytest.mark.parametrize(("left", "on_a"), [(0.25, 20), (0, 0)])
def test_a_slowed_or_failed_host_or_link_gets_less(router, name, full, left, on_a):
    network = fan(star({"A": 200, "B": 200}, S=1, A=2, B=2)).network_with(links=True)
    planner, flow = Planner(network, router), Flow(100, "in")
    for capacity, expected in ((left * full, on_a), (full, 50)):
        planner.set_capacity(network.station_index[name], capacity)
        planner.admit([flow])
        assert load_of(planner, "A").sum() == pytest.approx(expected, rel=0.08)
        planner.release(flow)


def test_balanced_sees_a_small_host_ahead_between_its_full_pricings(monkeypatch):
    monkeypatch.setattr(walker, "MOST_FRESH_ARCS", 10)
    job = Job().source("in", rate=1, hosts=["S"]).map("parse", parallelism=2, hosts=["S"])
    job = job.sink("store", capacity=100, parallelism=2, grouping="forward", hosts=["A", "B"])
    planner, _ = plan(job.on(star(S=1, A=0.2, B=0.8)).network, "balanced", [Flow(80, "in")])
    assert load_of(planner, "store") == pytest.approx([16, 64], rel=0.06)


def test_the_lbr_objective_counts_no_host_or_link():
    network = placed(build("ab ac", b=100, c=101), star({"C": 20}, A=1, B=8, C=0.2), "ABC")
    assert load_of(plan(network, "lp", [Flow(10)], objective="lbr")[0], "c") == pytest.approx(10)


def test_a_users_router_sees_hosts_and_links():
    network = placed(build("ab bc", b=100, c=100), star({"A": 200, "B": 80}, A=1, B=1), "ABB")
    planner, _ = plan(network, "lbr", [Flow(20)])
    view = View(planner.ledger, np.random.default_rng(0))
    assert [view.host_ror(name) for name in "abc"] == pytest.approx([0, 0.4, 0.4])
    assert [view.link_ror(*ends) for ends in ("ab", "bc")] == pytest.approx([0.25, 0])
    assert [view.fits(list("abc"), Flow(rate)) for rate in (30, 31)] == [True, False]


def rows(table):
    columns = ["name", "kind", "capacity", "shadow_price", "gain_if_doubled", "highest_rate"]
    return [pytest.approx(tuple(row)) for row in table[columns].to_numpy()]


def test_hosts_are_priced_by_the_core():
    hosts = [Host("S", 1), Host("A", 1, background=0.5, core_speed=2), Host("B", 1.5)]
    job = fan(Cluster(hosts, [Link("S", "A"), Link("S", "B")]))
    # B's two subtasks can use only two of three cores.
    assert rows(shadow_prices(job)) == [
        ("A", "host", 0.5, 200, 100, 250),
        ("B", "host", 1.5, 100, 50, 250),
    ]


def test_a_thin_link_is_priced_by_the_bit_in_a_run_too():
    job = fan(star({"A": 30}, S=1, A=4, B=4))
    link = ("switch -> A", "link", 30 * BITS, 1 / BITS, 30, 230)
    run = tupleflow.simulate(job, router=Routing("lp", max_ror=1), engine="fluid")
    for table in (shadow_prices(job), run.shadow_prices):
        assert rows(table[table["kind"] != "node"]) == [link]


def test_a_link_is_doubled_in_both_directions():
    network = placed(
        build("ab bc"), Cluster([Host("A", 1), Host("B", 1)], [Link("A", "B", 1e10)]), "ABA"
    )
    assert shadow_prices(network)["gain_if_doubled"][0] == pytest.approx(1e10 / BITS)


def test_keeping_traffic_local_raises_the_highest_rate():
    assert highest_rate(there_and_back("hash")) == pytest.approx(200)
    assert highest_rate(there_and_back()) == pytest.approx(400)
    assert highest_rate(there_and_back("hash").deployed(None)) == pytest.approx(400)


@pytest.mark.parametrize("router", WEIGHING)
def test_routers_keep_traffic_off_thin_links(router):
    planner, _ = plan(there_and_back().network_with(links=True), router, [Flow(320, "in")])
    assert planner.ledger.ror.max() == pytest.approx(0.8, rel=0.05)


def test_the_lp_sends_over_a_link_only_what_a_host_cannot_keep():
    planner = Planner(there_and_back().network_with(links=True), "lp")
    planner.set_capacity(planner.network.index["work_0"], 0)
    planner.admit([Flow(240, "in")])
    assert load_of(planner, "work") == pytest.approx([0, 80, 80, 80])
    assert load_of(planner, "host_0 -> switch") == pytest.approx(40 * BITS)


def test_slices_that_would_take_too_long_are_refused(monkeypatch):
    monkeypatch.setattr(walker, "MOST_WALKED_ARCS", 1000)
    with pytest.raises(InputError, match="would look at 1,200 edges"):  # 240 slices, 1 + 4 edges
        plan(there_and_back().network_with(links=True), "lbr", [Flow(1, "in")])
    with pytest.raises(InputError, match="the LP found no routes"):
        plan(there_and_back().network_with(links=True), "lp", [Flow(1, "in")], time_limit=1e-9)


def test_a_job_too_wide_to_route_by_host_is_refused_with_the_cause():
    job = Job().source("in", rate=1, parallelism=1500).sink("out", parallelism=3000)
    with pytest.raises(InputError, match="a router needs an edge from each host"):
        highest_rate(job.on(Cluster.uniform(700, bandwidth=1e9)))


def test_a_network_that_hides_its_links_is_refused():
    with pytest.raises(InputError, match="hide which links"):
        highest_rate(there_and_back().network)
