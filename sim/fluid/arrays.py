"""The fluid engine's state from Python: building it, and keeping its arcs up with the routes."""

import math
from collections.abc import Collection

import numpy as np

from tupleflow.models.jit import Rows
from tupleflow.models.network.route import Route
from tupleflow.models.routing.network_cache import cache_of
from tupleflow.sim.fluid.cursors import make_cursors
from tupleflow.sim.fluid.layout import Layout
from tupleflow.sim.fluid.state import (
    ARC,
    CONTROL,
    CORRECTION,
    GAIN,
    PARCEL,
    PARCELS,
    PROBE,
    FluidState,
)
from tupleflow.sim.metrics.counters import BUCKETS, READING
from tupleflow.sim.metrics.station_index import StationIndex
from tupleflow.sim.scenario import Scenario


class Arrays:
    """`state` is replaced whenever one of its arrays is."""

    def __init__(self, scenario: Scenario) -> None:
        flows, steps = make_cursors(scenario.offer, scenario.seeds.generator("arrivals"))
        self.routes: dict[int, Route] = {}  # of each flow that was admitted
        self.live: dict[int, Route] = {}  # as they are now taken, by those that are under way
        self.capacities: dict[int, tuple[float, float]] = {}  # and waits, where they were set
        self.buffers: dict[int, int] = {}
        self.stale = True  # whether `wire` must be called before the next step
        self._dead: set[int] = set()
        self.state = FluidState(**dict.fromkeys(FluidState._fields))._replace(
            control=np.zeros(1, CONTROL),
            flows=flows,
            steps=steps,
            probes=np.zeros(0, PROBE),
            readings=np.zeros((1, READING)),
            peaks=np.zeros(1),
            histogram=np.zeros(BUCKETS),
        )
        self.control = self.state.control[0]
        self.control["span"] = scenario.offer.expected
        self.control["load"] = self.control["efficiency"] = 1

    def lay_out(self, layout: Layout, index: StationIndex) -> None:
        """Put empty queues in place. What has been counted stays."""
        self.layout, state, flows = layout, self.state, len(self.state.flows)
        self._rows, self._unused = index.rows, len(index.stations)
        queues, resources = layout.queues, layout.resources
        queues["row"][flows:] = index.rows[queues["station"][flows:]]
        resources["row"] = [self._unused, *index.rows[layout.network.first_host :]]
        corrections = np.ones((len(state.probes), len(queues)), CORRECTION)
        self.state = state._replace(
            queues=queues,
            resources=resources,
            mixed=np.zeros(len(layout.network.stations)),
            exits=np.zeros(len(layout.network.destinations), ARC),
            parcels=np.zeros((len(queues), PARCELS), PARCEL),
            windows=layout.windows,
            corrections=corrections,
            readings=np.vstack([index.widen(state.readings[:-1]), np.zeros(READING)]),
            peaks=np.append(index.widen(state.peaks[:-1]), 0),
        )
        self.capacities, self.buffers, self._dead, self.live = {}, {}, set(), {}
        self.stale = True

    def route(self, flow: int, route: Route) -> None:
        self.routes[flow], self.live[flow], self.stale = route, self._avoiding(route), True

    def avoid(self, down: Collection[int]) -> None:
        """From now on, flows keep off the entries that lead only to `down`."""
        self._dead = self.layout.network.dead_ends(down)
        self.revive()

    def revive(self) -> None:
        """Take up again each flow that has not finished."""
        unfinished = np.flatnonzero(self.state.flows["finished"] == math.inf).tolist()
        self.live = {at: self._avoiding(self.routes[at]) for at in unfinished if at in self.routes}
        self.stale = True

    def set_capacity(self, station: int, capacity: float, wait: float) -> None:
        layout, self.capacities[station], self.stale = self.layout, (capacity, wait), True
        if station >= layout.network.first_host:
            self.state.resources["capacity"][1 + station - layout.network.first_host] = capacity
        else:
            timings = self.state.queues[["service", "cpu", "wait", "servers"]]
            timings[layout.queue_of[station]] = layout.timing(station, capacity, wait)

    def set_buffer(self, station: int, places: int | None) -> None:
        queue = self.state.queues[self.layout.queue_of[station]]
        self.stale = True
        self.buffers.pop(station, None)
        self.buffers |= {} if places is None else {station: places}
        if queue["buffer"] < math.inf:
            old, queue["buffer"] = queue["buffer"], self.layout.places(station, places)
            queue["places"] *= queue["buffer"] / old

    def wire(self) -> None:
        """Join the flows that are under way to the queues, by their routes."""
        state, layout, self.stale = self.state, self.layout, False
        finished = state.flows["finished"]
        self.live = live = {at: way for at, way in self.live.items() if finished[at] == math.inf}
        entries = [(at, *each) for at, route in live.items() for each in route.entry.items()]
        flows, nodes, shares = np.array(entries).reshape(-1, 3).T
        arcs = np.concatenate([layout.arcs, np.zeros(len(entries), ARC)], dtype=ARC)
        own, entering = arcs[: len(layout.arcs)], arcs[len(layout.arcs) :]
        arcs["row"], self.control["adapts"] = self._unused, own["rivals"].any()
        plain = layout.queue_of[own["station"]] < 0
        own["row"][plain] = self._rows[own["station"][plain]]
        entering["tail"], entering["share"], entering["weight"] = flows, shares, 1
        arcs["head"] = heads = np.append(layout.heads, layout.queue_of[nodes.astype(int)])
        order = heads.argsort(kind="stable")
        _set_ranges(state.queues, "first_in", "end_in", heads[order], len(state.flows))

        self.control["mixes"] = mixes = any(route.shares for route in live.values())
        spreads = layout.network.cluster is not None and bool(layout.network.exchanges)
        gains, rates = self._gains(live if mixes or spreads else {})
        uses, resources = layout.uses(rates)
        uses["arc"] = order.argsort()[uses["arc"]] if len(order) else 0
        _set_ranges(state.resources, "first_use", "end_use", resources, 0)
        queues = np.append(np.fromiter(live, int), np.arange(len(state.flows), len(state.queues)))
        self.state = state._replace(order=queues, arcs=arcs.take(order), uses=uses, gains=gains)

    def _gains(self, routes: dict[int, Route]) -> tuple[Rows, Rows]:
        """The GAINs of these flows, and the tuple/s that they bring to each station."""
        network, flows, first = self.layout.network, self.state.flows, 0
        cache, spans, totals = cache_of(network), {}, dict.fromkeys(routes.values(), 0.0)
        prints = [cache.footprint(route) for route in totals]
        for route, (stations, _) in zip(totals, prints, strict=True):
            spans[route] = first, (first := first + len(stations))
        for at, route in routes.items():
            flow = flows[at]
            (flow["first_gain"], flow["end_gain"]) = spans[route]
            totals[route] += flow["rate"]
        gains = np.zeros(first, GAIN)
        if prints:
            gains["station"], gains["gain"] = map(np.concatenate, zip(*prints, strict=True))
        weights = np.repeat([*totals.values()], [len(each) for each, _ in prints]) if prints else 0
        return gains, np.bincount(gains["station"], gains["gain"] * weights, len(network.stations))

    def _avoiding(self, route: Route) -> Route:
        alive = {node: x for node, x in route.entry.items() if x and node not in self._dead}
        if not self._dead or not alive:
            return route
        return Route({node: x / sum(alive.values()) for node, x in alive.items()}, route.shares)


def _set_ranges(owners: Rows, first: str, end: str, owned: Rows, start: int) -> None:
    """Note in `owners`, from `start` on, where their part of the sorted `owned` lies."""
    bounds = owned.searchsorted(np.arange(start, len(owners) + 1))
    owners[first][start:], owners[end][start:] = bounds[:-1], bounds[1:]
