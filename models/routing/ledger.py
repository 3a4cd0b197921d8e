"""The ledger of spare capacity: the paper's augment network."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np

from tupleflow.models.errors import InputError
from tupleflow.models.network.network import Network
from tupleflow.models.network.route import Route
from tupleflow.models.routing.network_cache import Footprint, NetworkCache, cache_of
from tupleflow.models.routing.records import (
    ACCOUNT,
    CUT_OFF,
    DOWN,
    FULL,
    OPEN,
    Access,
    Floats,
    Indices,
    post,
    spread_access,
)
from tupleflow.models.workload import Flow

MOST_ACCESS_BYTES = 1 << 27
FEWEST_TO_POOL = 16


class Ledger:
    """The planned load (tuple/s) of every station, and which flows make it up.

    To charge a flow is to reserve capacity for it at each station of its route.
    """

    def __init__(self, network: Network, max_ror: float = 1.0) -> None:
        self.network, self.max_ror, self.cache = network, max_ror, cache_of(network)
        self.accounts = np.zeros(len(network.capacity), ACCOUNT)
        self.accounts["capacity"], self.accounts["work"] = network.capacity, network.work
        self.accounts["scale"] = 1 / (network.capacity * max_ror)
        self.charges: dict[Flow, list[Footprint]] = defaultdict(list)
        self.changed: dict[int, float] = {}  # capacities that differ from the network's
        self._access: dict[str | None, Access] = {}
        # Speed trick: many flows that only follow groupings are charged as one route, since each
        # of their own could reach most of the network.
        self._pooled: dict[Flow, Route] = {}
        self._pool_charge: Footprint | None = None
        self._pool_changed = False
        self._entries: dict[str | None, Indices] = {}
        self._down: frozenset[int] | None = frozenset()

    @property
    def load(self) -> Floats:
        self.settle()
        load: Floats = np.maximum(self.accounts["load"], 0)
        return load

    @property
    def capacity(self) -> Floats:
        return self.accounts["capacity"].copy()

    @property
    def ror(self) -> Floats:
        """Load over capacity; 0 where there is no limit or the station is down."""
        capacity = self.capacity
        return self.load / np.where(capacity > 0, capacity, math.inf)

    @property
    def spare(self) -> Floats:
        """The load that each station can still take, up to `max_ror`."""
        return np.maximum(self.capacity * self.max_ror - self.load, 0)

    @property
    def down(self) -> frozenset[int]:
        """The stations at capacity 0, and those that need a host's cores or a link at 0."""
        if self._down is None:
            down = [station for station, capacity in self.changed.items() if capacity == 0]
            if resources := [station for station in down if station >= self.network.first_host]:
                down += self.cache.usage.terms.users(resources)
            self._down = frozenset(down)
        return self._down

    def fits(self, route: Route, rate: float) -> bool:
        stations, gains = self.cache.footprint(route)
        accounts = self.accounts[stations]
        more, room = rate * gains * accounts["work"], accounts["capacity"] * self.max_ror
        overfull = (more > 0) & (accounts["load"] + more > room * FULL)
        return not (overfull | ((gains > 0) & (room == 0))).any()

    def charge(self, flow: Flow, route: Route) -> None:
        footprint = self.cache.footprint(route)
        post(self.accounts, *footprint, float(flow.rate))
        self.charges[flow].append(footprint)

    def charge_all(self, flows: Sequence[Flow], routes: Sequence[Route | None]) -> None:
        pairs = [(flow, route) for flow, route in zip(flows, routes, strict=True) if route]
        pooling = len({route for _, route in pairs if not route.shares}) >= FEWEST_TO_POOL
        for flow, route in pairs:
            if pooling and not route.shares and flow not in self._pooled:
                self._pooled[flow], self._pool_changed = route, True
            else:
                self.charge(flow, route)
        self.settle()

    def settle(self) -> None:
        """Bring `accounts` up to date with the pooled flows that have come and gone."""
        if not self._pool_changed:
            return
        if self._pool_charge is not None:
            post(self.accounts, *self._pool_charge, -1.0)
        entering: dict[int, float] = defaultdict(float)
        for flow, route in self._pooled.items():
            for node, share in route.entry.items():
                entering[node] += share * flow.rate
        self._pool_charge, self._pool_changed = self.cache.footprint(Route(entering)), False
        post(self.accounts, *self._pool_charge, 1.0)

    def release(self, flow: Flow) -> None:
        """Free the capacity that `flow` reserved. A refused flow reserved none."""
        if self._pooled.pop(flow, None):
            self._pool_changed = True
        elif footprints := self.charges.get(flow):
            post(self.accounts, *footprints.pop(), -float(flow.rate))
            if not footprints:
                del self.charges[flow]

    def set_capacity(self, station: int, capacity: float) -> None:
        account = self.accounts[station]
        if (capacity == 0) != (account["capacity"] == 0):
            self._access, self._down = {}, None
        account["capacity"] = self.changed[station] = capacity
        account["scale"] = 1 / (capacity * self.max_ror) if capacity else math.inf
        if capacity == self.network.capacity[station]:
            del self.changed[station]

    def set_cpu(self, capacities: Mapping[int, float]) -> None:
        """Charge these nodes' hosts as if the nodes had these capacities on a core of speed 1."""
        network, given = self.network, {**self.cache.capacities, **capacities}
        other = {at: c for at, c in given.items() if c != (network.nodes[at].capacity or math.inf)}
        if network.cluster is None or other == self.cache.capacities:
            return
        self.cache = NetworkCache(network, other) if other else cache_of(network)
        for flow, footprints in self.charges.items():
            for at, footprint in enumerate(footprints):
                post(self.accounts, *footprint, -float(flow.rate))
                footprints[at] = self.cache.with_resources(*footprint)
                post(self.accounts, *footprints[at], float(flow.rate))
        self._pool_changed |= bool(self._pooled)

    def draft(self) -> "Ledger":
        """A copy with the same loads, for trying routes out."""
        draft = copy(self)
        draft.accounts, draft.charges = self.accounts.copy(), defaultdict(list)
        return draft

    def access(self, flow: Flow) -> Access:
        """For each station: OPEN, DOWN or CUT_OFF, on the best way to the flow's destinations."""
        access = self._access.get(flow.destination)
        if access is None:
            access = np.full(len(self.accounts), OPEN, np.uint8)
            if flow.destination is not None:
                access[self.network.destinations] = CUT_OFF
                access[flow.exits(self.network)] = OPEN
            for station in self.down:
                access[station] = min(access[station], DOWN)
            if access.min() < OPEN:
                spread_access(self.cache.nodes, self.cache.arcs, access)
            if len(self._access) * len(access) > MOST_ACCESS_BYTES:
                self._access.clear()
            self._access[flow.destination] = access
        return access

    def entries(self, flow: Flow) -> Indices:
        """The nodes at which a flow may enter and reach its destination."""
        entries = self._entries.get(flow.source)
        if entries is None:
            entries = self._entries[flow.source] = np.array(flow.entries(self.network), np.uint32)
        if flow.destination is not None:
            entries = entries[self.access(flow)[entries] != CUT_OFF]
            if not len(entries):
                start = "any source" if flow.source is None else repr(flow.source)
                raise InputError(f"no route leads from {start} to {flow.destination!r} alone")
        return entries
