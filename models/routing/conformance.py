"""The rules that every router must keep, as a check that its author can run."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tupleflow.models.cluster import Cluster
from tupleflow.models.errors import InputError
from tupleflow.models.job import Job
from tupleflow.models.network.network import Network
from tupleflow.models.network.route import Route
from tupleflow.models.network.stations import Node
from tupleflow.models.placement.deployment import Deployment
from tupleflow.models.routing.network_cache import NetworkCache
from tupleflow.models.routing.options import RouterLike, Routing
from tupleflow.models.routing.planner import Planner
from tupleflow.models.routing.prices import highest_rate
from tupleflow.models.routing.records import OPEN
from tupleflow.models.routing.routers.custom import check_route
from tupleflow.models.topologies import layered, paper12, random_dag
from tupleflow.models.workload import Flow, Flows

SLACK = 1 + 1e-6
JOB = {
    "lines": {"kind": "source", "parallelism": 2},
    "split": {"kind": "flatmap", "input": "lines", "parallelism": 3, "capacity": 500, "ratio": 3},
    "count": {
        "kind": "reduce",
        "input": "split",
        "parallelism": 4,
        "capacity": 400,
        "grouping": "hash",
    },
    "audit": {"kind": "map", "input": "lines", "parallelism": 2, "capacity": 300},
    "out": {"kind": "sink", "input": ["count", "audit"]},
}


class ConformanceError(AssertionError):
    """A router broke a rule. The message names the rule and the case."""


def check_router(router: RouterLike, *, refuses: bool | None = None) -> list[str]:
    """Try a router on small networks and a job, and return the names of the cases that it passed.

    A router that `refuses` flows must never overfill a capacity, nor carry more than the LP's
    highest rate. That is expected of all but `local`, and `random` without admission.
    """
    options = Routing.of(router)
    if refuses is None:
        blind = options.name == "local" or (options.name == "random" and not options.admission)
        refuses = options.router is not None or not blind
    refuses = refuses and options.assume_ratio is None
    passed = []
    for name, network, flows in _cases():
        try:
            _check_light_load(options, network, flows[0])
            _check_heavy_load(options, network, flows, refuses)
            _check_failure(options, network, flows[0])
        except (ConformanceError, InputError) as error:
            raise ConformanceError(f"{options.name} fails on {name}: {error}") from None
        passed.append(name)
    return passed


def _cases() -> Iterator[tuple[str, Network, list[Flow]]]:
    def drawn(workload: Flows, network: Network) -> list[Flow]:
        return workload.flows(network, 1.0, np.random.default_rng(0))

    uneven, skipping = layered(4, 4, 2, mixed=True), random_dag(18, mixed=True)
    job = Job.from_dict({"operators": JOB})
    few_cores, thin_links = Cluster.uniform(3, cores=1), Cluster.uniform(3, bandwidth=4e6)
    for name, network, workload in [
        ("a single node", Network([Node("only", capacity=500)]), Flows(8)),
        ("the paper's network at N = 2", replace(paper12(), N=2), Flows(10)),
        ("uneven capacities", uneven, Flows(150, 25)),
        ("unequal rates at N = 0.5", replace(skipping, N=0.5), Flows(10, 300, rate_cv=1)),
        ("paths of unequal length at N = 2", replace(skipping, N=2), Flows(100, 10)),
        ("flows with their own ends", uneven, Flows(60, 50, pairs=True)),
        ("edges with no limit", layered(3, 3, 2, edge_capacity=None), Flows(20)),
        ("a job", job.network, Flows(3, 250, source="lines")),
        ("hosts with few cores", Deployment(few_cores).of_network(uneven), Flows(40, 25)),
        ("thin links", Deployment(thin_links).of_network(uneven), Flows(40, 25)),
        ("a job on a cluster", job.on(thin_links).pairwise_network, Flows(1, 250, source="lines")),
    ]:
        yield name, network, drawn(workload, network)


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise ConformanceError(rule)


def _admit(planner: Planner, flows: list[Flow]) -> list[Route | None]:
    routes = planner.admit(flows)
    for flow, route in zip(flows, routes, strict=True):
        if route is not None:
            check_route(planner.ledger, flow, route)
    return routes


def _check_light_load(options: Routing, network: Network, flow: Flow) -> None:
    planner = Planner(network, options)
    (route,) = _admit(planner, [replace(flow, rate=0.01)])
    _require(route and not planner.unfit, "it refused a tiny flow on an idle network")


def _check_heavy_load(options: Routing, network: Network, flows: list[Flow], refuses: bool) -> None:
    # A copy of the network, so that the second decision does not come from the cache.
    planner, again = Planner(network, options), Planner(replace(network), options)
    routes = _admit(planner, flows)
    again.admit(flows)
    _require(
        np.array_equal(planner.load, again.load),
        "the same seed gave other routes: draw from view.rng, and keep state in a class",
    )
    load, afresh = np.zeros(len(network.stations)), NetworkCache(network)
    for flow, route in zip(flows, routes, strict=True):
        if route:
            stations, gains = afresh.footprint(route)
            load[stations] += flow.rate * gains * network.work[stations]
    _require(np.allclose(load, planner.load), "the ledger is not the sum of the routes")
    accepted = [flow for flow, route in zip(flows, routes, strict=True) if route]
    if network.operators:
        _require(len(accepted) == len(flows), "a job refused input")
    elif refuses:
        worst = int(np.argmax(rors := planner.ledger.ror))
        _require(
            rors[worst] <= options.max_ror * SLACK,
            f"it filled {network.stations[worst]} to ROR {rors[worst]:.3g}, past max_ror: return "
            "None unless view.fits(path, flow), or pass refuses=False if it is meant not to check",
        )
        most = highest_rate(network, accepted, options.max_ror) if accepted else math.inf
        _require(sum(flow.rate for flow in accepted) <= most * SLACK, "it beat the optimum")
    for flow in flows:
        planner.release(flow)
    _require(not planner.load.any(), "load was left after every flow had gone")


def _check_failure(options: Routing, network: Network, flow: Flow) -> None:
    """Fail each station, host and link of a flow's route in turn: the flow must go round it, if
    it can."""
    flow = replace(flow, rate=0.01)
    (usual,) = Planner(network, options).admit([flow])
    if not usual or network.operators:
        return
    for station in NetworkCache(network).footprint(usual)[0].tolist():
        planner = Planner(network, options)
        planner.set_capacity(station, 0)
        if (planner.ledger.access(flow)[planner.ledger.entries(flow)] == OPEN).any():
            _require(
                _admit(planner, [flow])[0], f"it gave up when {network.stations[station]} failed"
            )
            _require(
                not planner.load[station],
                f"it used {network.stations[station]}, which was down: step by view.next_nodes",
            )
