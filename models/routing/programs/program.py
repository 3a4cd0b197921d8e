"""A network's conservation and capacity rules, as a linear program."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush

import numpy as np

from tupleflow.models.network.route import Route
from tupleflow.models.routing.ledger import Ledger
from tupleflow.models.routing.programs.solver import Program
from tupleflow.models.routing.records import FULL, OPEN, Floats
from tupleflow.models.workload import Flow

Terms = list[tuple[int, float]]  # variables, and the tuple/s that one of each stands for
NodeAtRate = tuple[int, float]  # a node, and the rate of one whole flow there (0 if flows split)


@dataclass
class Pool:
    """Speed trick: an exchange's edges to the receivers on one host cross the same links. So its
    first stands for them all, and the receivers share out what comes from every exchange."""

    taken: list[int]  # each receiver's variable
    given: list[int] = field(default_factory=list)  # each exchange's variable...
    edges: list[list[int]] = field(default_factory=list)  # ...and its edges, as stations


@dataclass
class Commodity:
    """Flows that are alike once they are inside the network, and share their variables."""

    entering: list[dict[int, int]] = field(default_factory=list)  # of each group: node -> variable
    carried: list[tuple[int, int, float]] = field(
        default_factory=list
    )  # station, variable, tuple/s
    onward: dict[NodeAtRate, list[tuple[int, int, NodeAtRate]]] = field(default_factory=dict)

    pools: dict[tuple[int, ...], Pool] = field(default_factory=dict)  # by their receivers

    def rates(self, values: Floats, stations: int) -> Floats:
        """The tuple/s into each station."""
        at, variables, factors = np.array(self.carried).reshape(-1, 3).T
        rates = values[variables.astype(int)] * factors
        total = np.bincount(at.astype(int), rates, stations).astype(float)
        for pool in self.pools.values():
            if (taken := values[pool.taken]).any():
                edges = np.array(pool.edges)
                total[edges] = np.outer(total[edges[:, 0]], taken / taken.sum())
        return total

    def take_path(self, values: Floats, group: int, rate: float) -> Route:
        """Take one whole flow's path out of an integer solution."""
        source, variable = next(item for item in self.entering[group].items() if values[item[1]])
        values[variable] -= 1
        state, edges = (source, _rounded(rate)), []
        while steps := self.onward.get(state):
            variable, edge, state = next(step for step in steps if values[step[0]])
            values[variable] -= 1
            edges.append(edge)
        return Route.path(source, edges)


class FlowProgram(Program):
    """Add commodities, then call `limit_loads`. `top` is at least the ROR of every station,
    host and link."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self.ledger = ledger
        self.top = self.variable(ledger.max_ror)
        self.rors: dict[int, Terms] = {}  # what the commodities add to each station's ROR
        self.limits: dict[int, int] = {}  # each station's row
        self._carried: dict[int, Terms] = defaultdict(list)

    def add_commodity(
        self, groups: Sequence[tuple[Flow, Terms]], unit: float, whole: bool = False
    ) -> Commodity:
        """Carry groups of flows with one destination: each an example, and the group's tuple/s.

        A variable counts `unit` tuple/s; with `whole`, it counts flows that enter at that rate,
        and a node has variables for each rate at which such a flow can reach it.
        """
        ledger, network, commodity = self.ledger, self.ledger.network, Commodity()
        count, heads, ratios = len(network.nodes), network.heads, network.ratio.tolist()
        with np.errstate(divide="ignore", invalid="ignore"):
            room = np.where(network.work > 0, ledger.spare * FULL / network.work, np.inf)
        most = np.where(ledger.access(groups[0][0]) == OPEN, room if whole else np.inf, -1).tolist()
        inflows: dict[int, dict[float, Terms]] = defaultdict(lambda: defaultdict(list))

        for flow, supply in groups:
            entries = [node for node in ledger.entries(flow).tolist() if unit <= most[node]]
            entering = {node: self.variable() for node in entries}
            commodity.entering.append(entering)
            self._balance(supply, [(variable, unit) for variable in entering.values()], unit)
            for node, variable in entering.items():
                inflows[node][_rounded(unit) if whole else 0].append((variable, unit))

        def deliver(node: int, variable: int, rate: float) -> NodeAtRate:
            if node not in inflows:
                heappush(waiting, network.rank[node])
            key = _rounded(rate) if whole else 0
            inflows[node][key].append((variable, rate))
            return node, key

        def send(edge: int, variable: int, rate: float) -> NodeAtRate:
            commodity.carried.append((count + edge, variable, rate))
            return deliver(heads[edge], variable, rate)

        def send_to_pools(edges: list[int]) -> Terms:
            by_site, given = defaultdict(list), []
            for edge in edges:
                by_site[network.sites.item(heads[edge])].append(edge)
            for alike in by_site.values():
                receivers = tuple(heads[edge] for edge in alike)
                if (pool := commodity.pools.get(receivers)) is None:
                    pool = commodity.pools[receivers] = Pool([self.variable() for _ in alike])
                    for receiver, variable in zip(receivers, pool.taken, strict=True):
                        deliver(receiver, variable, unit)
                pool.given.append(variable := self.variable())
                pool.edges.append([count + edge for edge in alike])
                commodity.carried.append((count + alike[0], variable, unit))
                given.append((variable, unit))
            return given

        waiting = [network.rank[node] for node in inflows]
        heapify(waiting)
        while waiting:
            node = network.order[heappop(waiting)]
            for key, inflow in inflows.pop(node).items():
                arriving, passing = inflow[0][1] if whole else unit, self.variable()
                self._balance(inflow, [(passing, arriving)], arriving)
                commodity.carried.append((node, passing, arriving))
                emitted = arriving * ratios[node]
                sent = emitted if whole else unit
                for output in network.outputs[node] if emitted else ():
                    if not (output.routable or len(output.edges) == 1):
                        for edge, share in zip(output.edges, output.shares, strict=True):
                            if share:
                                send(edge, passing, emitted * share)
                        continue
                    edges = [
                        e for e in output.edges if sent <= min(most[count + e], most[heads[e]])
                    ]
                    if network.cluster and network.nodes[node].exchange:
                        self._balance([(passing, emitted)], send_to_pools(edges), sent)
                        continue
                    steps = commodity.onward[node, key] = []
                    for edge in edges:
                        variable = self.variable()
                        steps.append((variable, edge, send(edge, variable, sent)))
                    self._balance([(passing, emitted)], [(step[0], sent) for step in steps], sent)
        for pool in commodity.pools.values():
            self.row([*((v, 1) for v in pool.given), *((v, -1) for v in pool.taken)])
        for station, variable, rate in commodity.carried:
            self._carried[station].append((variable, rate))
        return commodity

    def limit_loads(self) -> None:
        ledger = self.ledger
        weights = (ledger.accounts["scale"] * ledger.max_ror).tolist()
        work, rors = ledger.network.work.tolist(), ledger.ror.tolist()
        self.lower[self.top] = min(max(rors), ledger.max_ror)
        if (terms := ledger.cache.terms) is not None:
            for station, carried in list(self._carried.items()):
                for resource, amount in terms.of(station):
                    if weights[resource]:
                        self._carried[resource] += [(v, rate * amount) for v, rate in carried]
        for station, carried in self._carried.items():
            if weight := weights[station] * work[station]:
                added = self.rors[station] = [(v, rate * weight) for v, rate in carried]
                # An overfull station takes no more, but leaves the program feasible.
                before = min(rors[station], ledger.max_ror)
                self.limits[station] = self.row([*added, (self.top, -1)], -before)

    def _balance(self, inflow: Terms, outflow: Terms, unit: float) -> None:
        self.row([(v, rate / unit) for v, rate in inflow] + [(v, -r / unit) for v, r in outflow])


def _rounded(rate: float) -> float:
    """Round a rate, so that the same ratios multiplied in another order give an equal one."""
    return float(f"{rate:.12e}")
