"""The best routes for flows that wait together: one objective after another."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tupleflow.models.network.network import Network
from tupleflow.models.network.route import Route
from tupleflow.models.routing.ledger import Ledger
from tupleflow.models.routing.options import Routing
from tupleflow.models.routing.prices import Ceiling, Demand
from tupleflow.models.routing.programs.program import Commodity, FlowProgram, Terms
from tupleflow.models.routing.programs.solver import Program, Solution
from tupleflow.models.routing.records import FULL, Floats
from tupleflow.models.routing.router import STATUSES, Decision, Proof, completed, shaped
from tupleflow.models.workload import Flow

PROVEN = 1e-7  # a smaller gap is rounding
MOST_RIVAL_KINDS = 12  # With more kinds of flow, the first objective fixes which are accepted.
SEARCH_SHARE = 0.6  # of the time left, for an integer search that has other objectives to follow


@dataclass
class Kind:
    """Interchangeable flows, by their places in the list, and the variable for how many get in."""

    rate: float
    places: list[int]
    accepted: int


@dataclass
class Group:
    """Flows with the same source and destination (and rate, if each keeps to one path)."""

    example: Flow
    kinds: list[Kind]
    commodity: Commodity
    index: int  # in the commodity

    def rate(self, values: Floats) -> float:
        return sum(kind.rate * float(values[kind.accepted]) for kind in self.kinds)


class Search:
    """One decision. It charges nothing."""

    def __init__(
        self, ledger: Ledger, flows: Sequence[Flow], options: Routing, split: bool
    ) -> None:
        self.ledger, self.flows, self.options, self.split = ledger, flows, options, split
        self.program = program = FlowProgram(ledger)
        self.offered = math.fsum(flow.rate for flow in flows)
        self.unit = self.offered / min(len(flows), 100)  # tuple/s: keeps the variables near 1
        self.groups: list[Group] = []
        self._add_flows()
        self.kinds = [kind for group in self.groups for kind in group.kinds]
        self.total = program.variable()
        program.row([(self.total, -1), *((k.accepted, k.rate / self.unit) for k in self.kinds)])
        # In flows rather than by `total`, so that the solver sees when the answer must be whole.
        self._mean_rate = self.offered / len(flows)
        self._rate_costs = {kind.accepted: -kind.rate / self._mean_rate for kind in self.kinds}
        program.limit_loads()
        self.lbr: dict[int, float] = defaultdict(float)
        for station, added in program.rors.items():
            for variable, ror in added if station < ledger.network.first_host else ():
                self.lbr[variable] += ror
        self._job_objectives = self._add_job_rows() if ledger.network.operators else []
        self.status, self.gap = "optimal", 0.0
        self.values: Floats | None = None
        self.deadline = time.monotonic() + options.time_limit

    def most_rate(self) -> float:
        """The tuple/s that fit if flows may be accepted in part."""
        program = self.program
        floor, program.lower[program.top] = program.lower[program.top], self.ledger.max_ror
        solution = self._solve(self._rate_costs)
        program.lower[program.top] = floor
        return min(-solution.bound * self._mean_rate, self.offered)

    def decide(self) -> Decision:
        """Routes for the flows; all are refused if time runs out before any solution."""
        program = self.program
        if not self.split:
            program.integers = self._counting_variables
        bound = self.most_rate()
        if self.values is not None and self.split and not self.ledger.network.operators:
            self._accept_whole(self.values, bound)
        if self.values is None:
            return Decision([None] * len(self.flows), proof=Proof(self.status, self.gap, bound))
        settled = self._keep_accepted(self.values)
        objectives = self._job_objectives or [self.lbr]
        if self.options.objective == "lbr":
            program.fix(program.top, self.ledger.max_ror)
        elif not (settled and self._scale_top(self.values)):
            objectives = [{program.top: 1.0}, *objectives]
        for costs in objectives[:-1]:
            (variable,) = costs
            self._solve(costs)
            program.fix(variable, min(self.values[variable], program.upper[variable]))
        self._solve(objectives[-1], last=True)
        decision = self._routes(self.values)
        decision.proof = Proof(self.status, self.gap, bound)
        return decision

    def _add_flows(self) -> None:
        program = self.program
        alike: dict[tuple[str | None, float], dict[str | None, dict[float, list[int]]]]
        alike = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
        for place, flow in enumerate(self.flows):
            unit = self.unit if self.split else flow.rate
            alike[flow.destination, unit][flow.source][flow.rate].append(place)
        for (_, unit), by_source in alike.items():
            kinds = [
                [Kind(rate, at, program.variable(len(at))) for rate, at in by_rate.items()]
                for by_rate in by_source.values()
            ]
            supplies: list[tuple[Flow, Terms]] = [
                (self.flows[own[0].places[0]], [(kind.accepted, kind.rate) for kind in own])
                for own in kinds
            ]
            commodity = program.add_commodity(supplies, unit, whole=not self.split)
            self.groups += [
                Group(supplies[index][0], own, commodity, index) for index, own in enumerate(kinds)
            ]
        self._counting_variables = list(range(program.top + 1, program.size[0]))

    def _add_job_rows(self) -> list[Mapping[int, float]]:
        """Let flows enter evenly. Return the objectives that follow the top ROR: the LBR and
        then, since that cannot tell an operator's subtasks apart, the top ROR among `_peers`."""
        program, rors = self.program, self.ledger.ror
        for group in self.groups:
            offered = sum(kind.rate * len(kind.places) for kind in group.kinds)
            share = offered / self.unit / len(self.ledger.entries(group.example))
            for variable in group.commodity.entering[group.index].values():
                program.upper[variable] = share
        lbr, tops = program.variable(), {}
        program.row([*self.lbr.items(), (lbr, -1)], 0)
        for stations, weight in _peers(self.ledger.network):
            tops[top := program.variable()] = weight
            for at in stations:
                if at in program.rors:
                    program.row([*program.rors[at], (top, -1)], -rors[at])
        return [{lbr: 1.0}, tops]

    def _solve(self, costs: Mapping[int, float], last: bool = False) -> Solution:
        share = SEARCH_SHARE if self.program.integers and not last else 1
        seconds = share * (self.deadline - time.monotonic())
        solution = self.program.minimise(costs, seconds, self.options.gap, self.values)
        self._note(solution.gap, solution.timed_out)
        if solution.values is not None:
            self.values = solution.values
        return solution

    def _note(self, gap: float, timed_out: bool) -> None:
        if gap > PROVEN:
            self.gap = self.gap or gap
            close = "within_gap" if gap <= self.options.gap + PROVEN else "unproven"
            self.status = max(self.status, "time_limit" if timed_out else close, key=STATUSES.index)

    def _scale_top(self, values: Floats) -> bool:
        """On an idle network the lowest top ROR is the accepted rate over the highest possible,
        which is a far easier program. Say whether that settled it."""
        ledger = self.ledger
        if not self.split or ledger.network.operators or ledger.changed or ledger.load.any():
            return False
        rates = {(g.example.source, g.example.destination): g.rate(values) for g in self.groups}
        demand: Demand = {ends: rate for ends, rate in rates.items() if rate}
        if not demand:
            return False
        highest = Ceiling(ledger.network, demand, 1.0, self.deadline - time.monotonic()).solve()
        if highest > 0:
            self.program.fix(self.program.top, min(sum(demand.values()) / highest, ledger.max_ror))
        return highest > 0

    def _accept_whole(self, values: Floats, bound: float) -> None:
        """Turn a fractional solution into one that takes each flow whole or not at all."""
        for group in self.groups:
            left = group.rate(values) * FULL
            for kind in sorted(group.kinds, key=lambda kind: -kind.rate):
                values[kind.accepted] = min(left // kind.rate, len(kind.places))
                left -= values[kind.accepted] * kind.rate
        if len(rates := {kind.rate for kind in self.kinds}) == 1:
            bound = bound * FULL // min(rates) * min(rates)
        gap = 1 - self._accepted(values) / bound if bound else 0.0
        if gap <= max(self.options.gap, PROVEN):
            self._note(gap, timed_out=False)
        elif len(self.groups) == 1:
            self._pack(values, bound)
        else:
            self.program.integers = [kind.accepted for kind in self.kinds]
            self._solve(self._rate_costs)
            self._keep_better(values)

    def _pack(self, values: Floats, bound: float) -> None:
        """With one source and destination, the network is only a knapsack of `bound` tuple/s."""
        knapsack = Program()
        knapsack.integers = [knapsack.variable(len(kind.places)) for kind in self.kinds]
        sizes = {at: kind.rate / bound for at, kind in enumerate(self.kinds)}
        knapsack.row(sizes.items(), 1)
        seconds = SEARCH_SHARE * (self.deadline - time.monotonic())
        packed = knapsack.minimise({at: -s for at, s in sizes.items()}, seconds, self.options.gap)
        self._note(packed.gap, packed.timed_out)
        if packed.values is not None:
            self.values = values.copy()
            self.values[[kind.accepted for kind in self.kinds]] = packed.values
            self._keep_better(values)

    def _keep_better(self, rounded: Floats) -> None:
        if self.values is None or self._accepted(self.values) < self._accepted(rounded):
            self.values = rounded

    def _accepted(self, values: Floats) -> float:
        return sum(group.rate(values) for group in self.groups)

    def _keep_accepted(self, values: Floats) -> bool:
        """Fix the accepted rate, and return whether the choice of flows is fixed too.

        In a small search, later objectives may still change that choice.
        """
        program, accepted = self.program, self._accepted(values)
        few = len(self.kinds) <= MOST_RIVAL_KINDS
        if len(self.groups) > 1 and accepted * FULL < self.offered and few:
            program.lower[self.total] = accepted / self.unit
            if self.split and not self.ledger.network.operators:
                program.integers = [kind.accepted for kind in self.kinds]
            return False
        for kind in self.kinds:
            program.fix(kind.accepted, values[kind.accepted])
        if self.split:
            program.integers = []
        return True

    def _routes(self, values: Floats) -> Decision:
        ledger, decision = self.ledger, Decision([None] * len(self.flows))
        stations, left = len(ledger.accounts), values.copy()
        rates, commodity = np.zeros(0), None
        for group in self.groups:
            places = [
                at for kind in group.kinds for at in kind.places[: int(values[kind.accepted])]
            ]
            if not self.split:
                for at in places:
                    path = group.commodity.take_path(left, group.index, group.example.rate)
                    decision.routes[at] = path
                continue
            if group.commodity is not commodity:
                commodity, rates = group.commodity, group.commodity.rates(values, stations)
            entering = group.commodity.entering[group.index]
            entry = {node: float(values[at]) for node, at in entering.items() if values[at]}
            route: Route | None = None
            if ledger.network.operators:
                places = [at for kind in group.kinds for at in kind.places]
                offered = sum(self.flows[at].rate for at in places)
                entry = {node: rate * self.unit / offered for node, rate in entry.items()}
                part = ledger.cache.footprint(shaped(ledger, group.example, entry, rates))
                fitted = np.bincount(*part, stations).astype(float)
                route, unfit = completed(ledger, group.example, fitted)
                decision.unfit = max(decision.unfit, unfit)
            elif places and (total := sum(entry.values())):
                entry = {node: rate / total for node, rate in entry.items()}
                route = shaped(ledger, group.example, entry, rates)
            for at in places:
                decision.routes[at] = route
        return decision


def _peers(network: Network) -> Iterator[tuple[Sequence[int], float]]:
    """Stations to be loaded evenly, and the weight of their top ROR: each operator's subtasks
    and, on a cluster, those on one host, the hosts and the links."""
    for subtasks in network.operators.values():
        yield subtasks, 1.0
    if network.cluster:
        for subtasks in network.operators.values():
            on_host = defaultdict(list)
            for node in subtasks:
                on_host[network.nodes[node].host].append(node)
            yield from ((own, len(own) / len(subtasks)) for own in on_host.values())
        yield range(network.first_host, network.first_link), 1.0
        yield range(network.first_link, len(network.stations)), 1.0
