"""The highest rate that a network can carry, and the capacities that set it."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from tupleflow.models.errors import number
from tupleflow.models.network.network import Network
from tupleflow.models.network.stations import Resource
from tupleflow.models.routing.ledger import Ledger
from tupleflow.models.routing.programs.program import FlowProgram, Terms
from tupleflow.models.workload import Flow

if TYPE_CHECKING:
    import pandas as pd

    from tupleflow.models.job import Job

Demand = dict[tuple[str | None, str | None], float]  # tuple/s from a source to a destination
MOST_TRIED_UPGRADES = 20
COLUMNS = ("name", "key", "kind", "capacity", "shadow_price", "gain_if_doubled", "highest_rate")


def highest_rate(
    network: "Network | Job", flows: Iterable[Flow] | None = None, max_ror: float = 1.0
) -> float:
    """The most tuple/s that can enter, under the best split routes; infinite if nothing limits it.

    `flows` give the proportions between pairs of source and destination. Without them, tuples go
    from any source to any destination, and a job's sources keep the proportions of their rates.
    """
    network = _network_of(network)
    return Ceiling(network, _demand(network, flows), max_ror).solve()


def shadow_prices(
    network: "Network | Job", flows: Iterable[Flow] | None = None, max_ror: float = 1.0
) -> "pd.DataFrame":
    """The nodes, edges, hosts and links that set `highest_rate`, the best upgrade first.

    `shadow_price` is the LP's dual: the most that one more tuple/s of capacity can add to that
    rate. Where another limit binds as well it adds less, so the first rows are also solved again:
    `gain_if_doubled` is the tuple/s that twice this one capacity really adds.

    A host's capacity is in free cores, and a link's in bit/s. A link is doubled in both directions.
    """
    network = _network_of(network)
    return prices_for(network, _demand(network, flows), max_ror, math.inf)


def prices_for(network: Network, demand: Demand, max_ror: float, seconds: float) -> "pd.DataFrame":
    return _prices(network, tuple(demand.items()), max_ror, seconds).copy()


@lru_cache(maxsize=2)
def _prices(
    network: Network,
    demand: tuple[tuple[tuple[str | None, str | None], float], ...],
    max_ror: float,
    seconds: float,
) -> "pd.DataFrame":
    import pandas as pd

    ceiling = Ceiling(network, dict(demand), max_ror, seconds)
    rate, rows = ceiling.solve(), []
    if math.isfinite(rate):
        program, duals = ceiling.program, ceiling.program.duals()
        # What each capacity accounts for, in tuple/s. Together these make up the whole rate.
        parts = {at: -duals[row] * max_ror * ceiling.unit for at, row in program.limits.items()}
        binding = sorted((at for at in parts if parts[at] > rate * 1e-9), key=lambda at: -parts[at])
        for place, at in enumerate(binding):
            gain = math.nan
            if place < MOST_TRIED_UPGRADES:
                limits = [program.limits[i] for i in _upgraded(network, at) if i in program.limits]
                for limit in limits:
                    program.move_limit(limit, max_ror)
                gain = ceiling.solve(nearby=True) - rate
                gain = 0.0 if gain < rate * 1e-9 else gain
                for limit in limits:
                    program.move_limit(limit, 0)
            name, key, kind, capacity = _described(network, at)
            rows.append((name, key, kind, capacity, parts[at] / capacity, gain, rate))
    table = pd.DataFrame(rows, columns=list(COLUMNS))
    return table.sort_values(
        ["gain_if_doubled", "shadow_price"], ascending=False, ignore_index=True
    )


def _upgraded(network: Network, at: int) -> list[int]:
    """The stations that grow with this one: a link has one bandwidth for both directions."""
    first = network.first_link
    return [at] if at < first else [at, first + ((at - first) ^ 1)]


def _described(network: Network, at: int) -> tuple[str, str, str, float]:
    """A station's name, key, kind and capacity, as users know them."""
    station, capacity = network.stations[at], network.capacity.item(at)
    if not isinstance(station, Resource):
        return (
            station.name,
            network.keys[at],
            "node" if at < len(network.nodes) else "edge",
            capacity,
        )
    if network.cluster and station.kind == "cores":
        cores = network.cluster.hosts[at - network.first_host].free_cores
        return station.label, station.label, "host", cores
    return station.label, station.label, "link", capacity


def _network_of(given: "Network | Job") -> Network:
    return given if isinstance(given, Network) else given.network_with(links=True)


def _typical_rate(ledger: Ledger) -> float:
    """Tuple/s of the size that the limits allow, to keep a program's variables near 1."""
    network, terms = ledger.network, ledger.cache.terms
    limits = [network.capacity[: network.first_host]]
    if terms is not None:
        limits.append(network.capacity[terms.resources] / terms.amounts)
    finite = [rates[np.isfinite(rates)] for rates in limits]
    return min((float(np.median(rates)) for rates in finite if len(rates)), default=1.0)


def _demand(network: Network, flows: Iterable[Flow] | None) -> Demand:
    demand: Demand = defaultdict(float)
    for flow in flows or ():
        demand[flow.source, flow.destination] += flow.rate
    if not demand and network.operators:
        sources = (network.nodes[at] for at in network.sources)
        return {(node.operator or node.name, None): node.rate or 1.0 for node in sources}
    return demand or {(None, None): 1.0}


class Ceiling:
    """The program that scales a demand up as far as it goes."""

    def __init__(
        self, network: Network, demand: Demand, max_ror: float, seconds: float = math.inf
    ) -> None:
        ledger = Ledger(network, number(max_ror, "max_ror", most=1))
        self.program = program = FlowProgram(ledger)
        self.unit = _typical_rate(ledger)
        self.rate, total = program.variable(), sum(demand.values())
        groups: dict[str | None, list[tuple[Flow, Terms]]] = defaultdict(list)
        for (source, destination), rate in demand.items():
            supply = [(self.rate, self.unit * rate / total)]
            groups[destination].append((Flow(1.0, source, destination), supply))
        for alike in groups.values():
            commodity = program.add_commodity(alike, self.unit)
            for entering in commodity.entering if network.operators else ():
                first, *others = entering.values()
                for other in others:
                    program.row([(first, 1), (other, -1)])
        program.limit_loads()
        program.fix(program.top, max_ror)
        self.deadline = time.monotonic() + seconds

    def solve(self, nearby: bool = False) -> float:
        """Tuple/s; NaN if time runs out."""
        solution = self.program.minimise(
            {self.rate: -1}, self.deadline - time.monotonic(), nearby=nearby
        )
        return (
            abs(solution.objective) * self.unit
            if solution.objective == solution.bound
            else math.nan
        )
