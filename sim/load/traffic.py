"""Flows come and go. The router admits each, and the load that it plans is kept over time."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.network.network import Network
from tupleflow.models.network.route import Route
from tupleflow.models.routing.planner import Planner
from tupleflow.models.routing.router import evenly
from tupleflow.sim.clock import Clock, Process
from tupleflow.sim.parts import Findings
from tupleflow.sim.scenario import Scenario


class Traffic:
    """`on_route(flow, route, first)` hears of each admission, and of each change of route."""

    def __init__(
        self, env: Clock, scenario: Scenario, on_route: Callable[[int, Route, bool], None]
    ) -> None:
        self.flows, self.ends = scenario.offer.flows, scenario.offer.ends
        self.routes: dict[int, Route] = {}  # of each flow that was accepted
        self.refused: set[int] = set()
        self.active: dict[int, None] = {}  # charged now, in order of admission
        self.rerouted = 0
        self.top_ror = 0.0  # the highest that was ever planned
        self.all_at_once = not any(flow.start for flow in self.flows)
        self._env, self._on_route = env, on_route
        self._router, self._rng = scenario.router, scenario.seeds.generator("routing")
        self.plan_on(scenario.network)
        env.process(self._run(scenario.offer.duration))

    def plan_on(self, network: Network) -> None:
        """Start a ledger for this network, and route the active flows on it."""
        self.network, self.planner = network, Planner(network, self._router, self._rng)
        self.peak = np.zeros(len(network.stations))  # the highest planned load, tuple/s
        self._integral, self._since = np.zeros(len(network.stations)), self._env.now
        self.ror_now = 0.0
        for at in sorted(self.routes.keys() - self.active.keys()):  # They may yet have a backlog.
            self.routes[at] = Route(evenly(self.flows[at].entries(network)))
            self._on_route(at, self.routes[at], False)
        self._route(list(self.active))
        self._tables = self.planner.tables() if self.active else None

    def _run(self, until: float) -> Process:
        starting, leaving = defaultdict(list), defaultdict(list)
        for at, flow in enumerate(self.flows):
            starting[flow.start].append(at)
            if flow.start < self.ends[at] < math.inf:
                leaving[self.ends[at]].append(at)
        for time in sorted(time for time in {*starting, *leaving} if time < until):
            if time > self._env.now:
                yield self._env.at(time)
            self._integrate()
            for at in leaving.get(time, ()):
                self.planner.release(self.flows[at])
                self.active.pop(at, None)
            self._route(starting.get(time, []))
            if time == 0 and self.all_at_once:
                self._tables = self.planner.tables()

    @property
    def all_requested(self) -> bool:
        return len(self.routes) + len(self.refused) == len(self.flows)

    def planned_work(self, time: float) -> NDArray[np.float64]:
        """The integral of each station's planned load, in tuples, from `plan_on` to a `time` (s)
        before which no flow comes or goes."""
        return self._integral + self._load * (time - self._since)

    def reroute(self, crossing: Collection[int] | None = None) -> None:
        """Route anew the flows that reach these stations, or all of them."""
        self._integrate()
        moved = [at for at in self.active if crossing is None or self._may_cross(at, crossing)]
        for at in moved:
            self.planner.release(self.flows[at])
        self._route(moved)

    def findings(self) -> Findings:
        accepted, refused = len(self.routes), len(self.refused)
        summary = {
            "flows_accepted": accepted,
            "flows_refused": refused,
            "refused_share": refused / max(accepted + refused, 1),
        }
        tables = self._tables or self.planner.tables()
        read = dict.fromkeys(note for flow in self.flows for note in flow.notes)
        return Findings(summary | self.planner.summary(), tables, [*self.planner.notes, *read])

    def _may_cross(self, flow: int, stations: Collection[int]) -> bool:
        route = self.routes[flow]
        return not route.shares or self.planner.reaches(route, stations)

    def _route(self, indices: Sequence[int]) -> None:
        flows = [self.flows[at] for at in indices]
        for at, flow, route in zip(indices, flows, self.planner.admit(flows), strict=True):
            old = self.routes.get(at)
            if route is None and old is None:
                self.refused.add(at)
                continue
            if route is None:  # A flow that was accepted is never turned away later.
                assert old is not None
                self.planner.charge(flow, route := old)
            elif old is not None:
                self.rerouted += (route.entry, route.shares) != (old.entry, old.shares)
            self.routes[at], self.active[at] = route, None
            self._on_route(at, route, old is None)
        load = self._load = self.planner.load
        np.maximum(self.peak, load, out=self.peak)
        self.ror_now = float((load / self.network.capacity).max())
        self.top_ror = max(self.top_ror, self.ror_now)

    def _integrate(self) -> None:
        if (elapsed := self._env.now - self._since) > 0:
            self._integral += self._load * elapsed
            self._since = self._env.now
