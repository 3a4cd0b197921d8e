"""What routers derive from a network alone. It is kept from one replication to the next."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.errors import InputError
from tupleflow.models.network.network import Network
from tupleflow.models.network.route import Route
from tupleflow.models.network.usage import Terms, Usage, usage_of
from tupleflow.models.routing.records import ARC, NODE, Floats, Indices, Records

if TYPE_CHECKING:
    import networkx as nx

MOST_KEPT_STATIONS = 1 << 19  # on the walks that are remembered


# The stations that a route reaches, and the tuple/s into each for one tuple/s of the flow.
Footprint = tuple[Indices, Floats]
Walk = tuple[Route, Footprint] | tuple[None, None]


class NetworkCache:
    def __init__(self, network: Network, capacities: Mapping[int, float] | None = None) -> None:
        self.network = network
        self.capacities = capacities or {}  # of the nodes whose tuples now take other CPU times
        self.decisions: dict[object, Any] = {}  # those of repeatable routers on an idle network
        self._footprints: WeakKeyDictionary[Route, Footprint] = WeakKeyDictionary()
        self._walks: dict[bytes, Walk] = {b"": (None, None)}
        self._kept = 0
        self.path = lru_cache(maxsize=10_000)(Route.path)  # one Route for each path

    @cached_property
    def nodes(self) -> Records:
        network = self.network
        nodes = np.zeros(len(network.nodes), NODE)
        degrees = [len(edges) for edges in network.out_edges]
        nodes["ratio"], nodes["rank"], nodes["ranked"] = network.ratio, network.rank, network.order
        nodes["end"] = np.cumsum(degrees)
        nodes["first"] = nodes["end"] - degrees
        return nodes

    @cached_property
    def arcs(self) -> Records:
        network, heads = self.network, self.network.heads
        rows: list[tuple[float, int, int, int, bool]] = []
        for outputs in network.outputs:
            for output in outputs:
                end, free = len(rows) + len(output.edges), output.routable or len(output.edges) == 1
                rows += [
                    (share, len(network.nodes) + edge, heads[edge], end, free)
                    for edge, share in zip(output.edges, output.shares, strict=True)
                ]
        return np.array(rows, ARC)

    @cached_property
    def routable(self) -> NDArray[np.int64]:
        """For each station: its index as an edge if a router may set its share, or else -1."""
        network = self.network
        edges = [e for own in network.outputs for out in own if out.routable for e in out.edges]
        routable = np.full(len(network.stations), -1)
        routable[len(network.nodes) :][edges] = edges
        return routable

    @cached_property
    def usage(self) -> Usage:
        return Usage(self.network, self.capacities) if self.capacities else usage_of(self.network)

    @cached_property
    def terms(self) -> Terms | None:
        """What each station takes of the cores and links; None without a cluster."""
        if self.network.cluster is None:
            return None
        if self.usage.hides_limits:
            raise InputError(
                "the exchanges of this network hide which links they take: "
                "give the job itself, or job.network_with(links=True)"
            )
        return self.usage.terms

    @cached_property
    def gains(self) -> Floats | None:
        """The tuple/s at each station of a path from a source, for one tuple/s that enters; None
        if that depends on the path."""
        network = self.network
        gains, ratios = dict.fromkeys(network.sources, 1.0), network.ratio.tolist()
        for node in network.order:
            sent = gains[node] * ratios[node]
            for edge in network.out_edges[node]:
                if gains.setdefault(network.heads[edge], sent) != sent:
                    return None
        at_nodes = np.array([gains[node] for node in range(len(ratios))])
        return np.concatenate([at_nodes, (at_nodes * network.ratio)[network.tails]])

    @cached_property
    def has_paths(self) -> bool:
        """Whether a flow can keep to one path: nothing copies it or spreads it by key."""
        single = all(len(outputs) <= 1 for outputs in self.network.outputs)
        return single and bool(self.arcs["free"].all())

    @cached_property
    def edge_between(self) -> dict[tuple[str, str], int]:
        return {(edge.source, edge.target): at for at, edge in enumerate(self.network.edges)}

    @cached_property
    def graph(self) -> "nx.DiGraph[str]":
        import networkx as nx

        graph = self.network.to_graph()
        nx.freeze(graph)
        return graph

    def footprint(self, route: Route) -> Footprint:
        found = self._footprints.get(route)
        if found is None:
            if self.network.operators and not route.shares:  # It reaches most of the job.
                gains = self.network.rates(route.entry)
                found = np.flatnonzero(gains).astype(np.uint32), gains[gains > 0]
            else:
                rates = route.rates(self.network)
                found = np.fromiter(rates, np.uint32), np.fromiter(rates.values(), float)
            found = self.with_resources(*found) if self.network.cluster else found
            self._footprints[route] = found
        return found

    def with_resources(self, stations: Indices, gains: Floats) -> Footprint:
        """A footprint's nodes and edges, and the cores and links that they take."""
        first = self.network.first_host
        stations, gains = stations[stations < first], gains[stations < first]
        loads = self.usage.loads_of(stations, gains)
        used = np.flatnonzero(loads)
        return np.append(stations, (first + used).astype(np.uint32)), np.append(gains, loads[used])

    def walked(self, stations: Indices, gains: Floats, ends: list[int]) -> list[Walk]:
        """Turn a search's buffers into routes. Walks over the same stations share one Route."""
        if self._kept > MOST_KEPT_STATIONS:
            self._walks, self._kept = {b"": (None, None)}, 0
        used, known = ends[-1], self._walks
        packed, walks, start, edges = stations[:used].tobytes(), [], 0, None
        for end in ends:
            if (walk := known.get(key := packed[4 * start : 4 * end])) is None:
                if edges is None:
                    stations, gains = stations[:used].copy(), gains[:used].copy()
                    edges = self.routable[stations].tolist()
                    self._kept += used + 20
                shares = dict.fromkeys(edges[start:end], 1.0)
                del shares[-1]
                route = Route({stations.item(start): 1.0}, shares)
                self._footprints[route] = footprint = stations[start:end], gains[start:end]
                walk = known[key] = route, footprint
            walks.append(walk)
            start = end
        return walks


@lru_cache(maxsize=4)
def cache_of(network: Network) -> NetworkCache:
    return NetworkCache(network)


@lru_cache(maxsize=2)
def with_assumed_ratio(network: Network, ratio: float) -> Network:
    """The network that a router plans on: N, and each ratio other than 1, become `ratio`."""
    nodes = [n if n.ratio in (None, 1) else replace(n, ratio=ratio) for n in network.nodes]
    return replace(network, nodes=nodes, N=ratio)
