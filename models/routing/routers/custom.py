"""A user's router: what it may see, and the checks on what it answers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from inspect import signature
from itertools import pairwise
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from tupleflow.models.errors import InputError, unknown
from tupleflow.models.network.route import Route
from tupleflow.models.routing.ledger import Ledger
from tupleflow.models.routing.options import Routing
from tupleflow.models.routing.records import CUT_OFF, OPEN, Floats
from tupleflow.models.routing.router import SlicingRouter
from tupleflow.models.workload import Flow

if TYPE_CHECKING:
    import networkx as nx

Answer = Sequence[str] | Route | None


class View:
    """The ledger, by names and for reading. One name is a node; two are the edge between them."""

    def __init__(self, ledger: Ledger, rng: np.random.Generator) -> None:
        self._ledger = ledger
        self.network = ledger.network
        self.rng = rng  # seeded by the run

    @property
    def graph(self) -> "nx.DiGraph[str]":
        """The network for NetworkX's algorithms. It cannot be changed."""
        return self._ledger.cache.graph

    def sources(self, flow: Flow) -> list[str]:
        """The nodes at which the flow may enter and get through, failures considered."""
        entries = self._ledger.entries(flow)
        return self._names(entries[self._ledger.access(flow)[entries] == OPEN].tolist())

    def destinations(self, flow: Flow) -> list[str]:
        """The nodes at which the flow may leave."""
        return self._names(flow.exits(self.network))

    def next_nodes(self, node: str, flow: Flow) -> list[str]:
        """The nodes that follow `node` on a way to the flow's destination that has no failure."""
        access, network = self._ledger.access(flow), self.network
        edges, count = network.out_edges[self._station(node)], len(network.nodes)
        return self._names([network.heads[edge] for edge in edges if access[count + edge] == OPEN])

    def ror(self, node: str, target: str | None = None) -> float:
        """Planned load over capacity: 0 where there is no limit, infinite while it is down."""
        return self._ror(self._station(node, target))

    def spare(self, node: str, target: str | None = None) -> float:
        """The tuple/s of load that it can still take, up to `max_ror`."""
        load, capacity = self._account(self._station(node, target))
        return max(capacity * self._ledger.max_ror - load, 0.0)

    def host_ror(self, node: str) -> float:
        """The planned ROR of the cores of a node's host; 0 without a cluster."""
        host = self.network.hosted.item(self._station(node))
        return 0.0 if host < 0 else self._ror(self.network.first_host + host)

    def link_ror(self, node: str, target: str) -> float:
        """The highest planned ROR of the links under an edge; 0 if it loads none."""
        edge, terms = self._station(node, target), self._ledger.cache.terms
        return max((self._ror(link) for link, _ in terms.of(edge)), default=0.0) if terms else 0.0

    def fits(self, answer: Sequence[str] | Route, flow: Flow) -> bool:
        """Whether the flow fits on a path or route, at the rate that it has at each station.
        On a cluster, all that it takes of each host and link must fit too."""
        return self._ledger.fits(self.route(answer), flow.rate)

    def route(self, answer: Sequence[str] | Route) -> Route:
        """The Route for a path of node names. Outputs that must keep their grouping keep it."""
        if isinstance(answer, Route):
            return answer
        listed = isinstance(answer, list | tuple | np.ndarray) and len(answer)
        if not listed or not all(isinstance(name, str) for name in answer):
            raise InputError(f"expected a list of node names, a Route or None, not {answer!r:.80}")
        cache = self._ledger.cache
        last = self._station(answer[-1])
        edges = [cache.routable.item(self._station(*step)) for step in pairwise(answer)]
        if self.network.out_edges[last]:
            raise InputError(f"the path ends at {answer[-1]!r}, which is not a destination")
        return cache.path(self._station(answer[0]), tuple(e for e in edges if e >= 0))

    def _ror(self, station: int) -> float:
        load, capacity = self._account(station)
        return load / capacity if capacity else math.inf

    def _account(self, station: int) -> tuple[float, float]:
        load, _, capacity, *_ = self._ledger.accounts.item(station)
        return load, capacity

    def _station(self, node: str, target: str | None = None) -> int:
        index, edges = self.network.index, self._ledger.cache.edge_between
        for name in (node, target):
            if name is not None and name not in index:
                raise unknown("node", name, index)
        if target is None:
            return index[node]
        if (node, target) not in edges:
            raise InputError(f"there is no edge from {node!r} to {target!r}")
        return len(index) + edges[node, target]

    def _names(self, nodes: Sequence[int]) -> list[str]:
        return [self.network.nodes[node].name for node in nodes]


def check_route(ledger: Ledger, flow: Flow, route: Route) -> None:
    """Raise InputError unless the route takes this flow from its source to its destination."""
    network = ledger.network
    for kind, shares, count in (
        ("node", route.entry, len(network.nodes)),
        ("edge", route.shares, len(network.edges)),
    ):
        for at, share in shares.items():
            if not isinstance(at, int | np.integer) or not 0 <= at < count:
                raise InputError(f"a Route takes {kind} indices below {count}, not {at!r}")
            if not isinstance(share, Real) or not 0 <= float(share) <= 1 + 1e-9:
                raise InputError(f"a share must be between 0 and 1, not {share!r}")
    if strangers := route.entry.keys() - set(ledger.entries(flow).tolist()):
        raise InputError(f"the flow cannot enter at {network.nodes[min(strangers)]}")
    if not math.isclose(total := sum(route.entry.values()), 1):
        raise InputError(f"the shares of the entry add up to {total:g}, not 1")
    for node in {network.tails[edge] for edge in route.shares}:
        for output in network.outputs[node]:
            total = sum(share for _, share in route.chosen(output))
            if total and not output.routable:
                raise InputError(f"{network.nodes[node]} must keep its {output.grouping} grouping")
            if total and not math.isclose(total, 1):
                raise InputError(
                    f"the shares out of {network.nodes[node]} add up to {total:g}, not 1"
                )
    stations, gains = ledger.cache.footprint(route)
    if len(astray := stations[(ledger.access(flow)[stations] == CUT_OFF) & (gains > 0)]):
        raise InputError(
            f"it leaves the way to {flow.destination!r} at {network.stations[astray[0]]}"
        )


class Custom(SlicingRouter):
    """Calls `router(view, flow)` for each flow or slice. A class is made anew for each run."""

    repeatable = False

    def __init__(self, ledger: Ledger, options: Routing, rng: np.random.Generator) -> None:
        super().__init__(ledger, options, rng)
        given: Any = options.router
        made = (
            given()
            if isinstance(given.func if isinstance(given, partial) else given, type)
            else given
        )
        if not callable(made):
            raise InputError(f"router {options.name!r} needs a method __call__(self, view, flow)")
        try:
            signature(made).bind(None, None)
        except TypeError as error:
            raise InputError(f"router {options.name!r} must take (view, flow): {error}") from None
        self._ask: Callable[[View, Flow], Answer] = made

    def place_whole(self, flows: Sequence[Flow]) -> list[Route | None]:
        view = View(self.ledger, self.rng)
        return [self._place(self.ledger, view, flow) for flow in flows]

    def place_slices(self, draft: Ledger, flow: Flow, count: int) -> Floats:
        view, total = View(draft, self.rng), np.zeros(len(draft.accounts))
        names = [draft.network.nodes[node].name for node in draft.entries(flow)]
        slices = [replace(flow, rate=flow.rate / count, source=name) for name in names]
        for turn in range(count):
            if route := self._place(draft, view, slices[turn % len(slices)]):
                stations, gains = draft.cache.footprint(route)
                total[stations] += gains
        return total

    def _place(self, ledger: Ledger, view: View, flow: Flow) -> Route | None:
        if not view.sources(flow):
            return None  # Failures have cut it off.
        try:
            if (answer := self._ask(view, flow)) is None:
                return None
            route = view.route(answer)
            if isinstance(answer, Route):  # The user's code may change it later.
                route = Route(dict(route.entry), dict(route.shares))
            check_route(ledger, flow, route)
        except InputError as error:
            what = f"flow {flow.name!r}" if flow.name else "a flow"
            raise InputError(f"router {self.options.name!r}, on {what}: {error}") from None
        if self.options.admission and not ledger.fits(route, flow.rate):
            return None
        ledger.charge(flow, route)
        return route
