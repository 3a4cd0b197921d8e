"""What the tuples at a network's nodes and edges take of its cluster's cores and links."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.network.network import Network

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


class Terms(NamedTuple):
    """A sparse matrix: one tuple/s into station s loads `resources[i]` by `amounts[i]`, for each
    i from `starts[s]` up to `starts[s + 1]`."""

    starts: NDArray[np.uint32]
    resources: NDArray[np.uint32]
    amounts: Floats

    def of(self, station: int) -> list[tuple[int, float]]:
        terms = range(self.starts.item(station), self.starts.item(station + 1))
        return [(self.resources.item(at), self.amounts.item(at)) for at in terms]

    def users(self, resources: list[int]) -> list[int]:
        """The stations that load any of these."""
        terms = np.flatnonzero(np.isin(self.resources, resources))
        stations: list[int] = (np.searchsorted(self.starts, terms, "right") - 1).tolist()
        return stations


class Usage:
    """A host's load is in cores of speed 1, and a link's in bit/s. `capacities` replace those of
    some nodes."""

    def __init__(self, network: Network, capacities: Mapping[int, float] | None = None) -> None:
        assert network.cluster is not None
        self._network, self._paths = network, network.cluster.paths
        nodes, self._sites = len(network.nodes), network.sites
        self._tails, self._heads = np.array([network.tails, network.heads], np.int64).reshape(2, -1)
        self._bits = 8.0 * network.sizes[self._tails]
        per_service = np.array([1 / (node.capacity or np.inf) for node in network.nodes])
        for at, capacity in (capacities or {}).items():
            per_service[at] = 1 / capacity
        self._cores = per_service * network.work[:nodes] * (network.hosted >= 0)
        # An exchange whose senders are on several hosts has no site.
        self._mixed = self._sites < 0
        self._direct = ~(self._mixed[self._tails] | self._mixed[self._heads])

    def loads(self, rates: Floats) -> Floats:
        """The load of each of `network.resources`, from the tuple/s into each node and edge."""
        stations = np.arange(self._network.first_host, dtype=np.uint32)
        return self.loads_of(stations, rates[stations])

    def loads_of(self, stations: NDArray[np.uint32], rates: Floats) -> Floats:
        """Like `loads`, from these nodes and edges alone."""
        network, nodes, sites = self._network, len(self._network.nodes), self._sites
        hosts, paths = network.first_link - network.first_host, self._paths
        is_node = stations < nodes
        working, edges, carried = stations[is_node], stations[~is_node] - nodes, rates[~is_node]
        used, bits = edges[self._direct[edges]], (carried * self._bits[edges])[self._direct[edges]]
        starts, ends = sites[self._tails[used]], sites[self._heads[used]]
        links, remote = np.zeros(len(paths.heads)), float(bits[starts != ends].sum())
        self._add(links, starts, ends, bits)
        every = np.bincount(edges, carried, len(self._bits)) if self._mixed_edges else carried
        for into, out_of in self._mixed_edges:
            sent = np.bincount(sites[self._tails[into]], every[into] * self._bits[into], hosts)
            taken = np.bincount(sites[self._heads[out_of]], every[out_of], hosts)
            if sent.any():
                remote += self._add_all_to_all(links, sent.astype(float), taken / every[into].sum())
        work = rates[is_node] * self._cores[working]
        cores = np.bincount(np.maximum(network.hosted[working], 0), work, hosts)
        return np.concatenate([cores, links, [remote]])

    @property
    def latencies(self) -> Floats:
        """Seconds on links, of each edge. An exchange with no site counts as at the gateway."""
        cluster = self._network.cluster
        assert cluster is not None
        sites = np.where(self._mixed, cluster.gateway, self._sites)
        each = np.repeat([link.latency for link in cluster.links], 2)
        return self._paths.lengths(sites[self._tails], sites[self._heads], each)

    @property
    def hides_limits(self) -> bool:
        """Whether `terms` lacks links with a bandwidth, as they lie behind an exchange."""
        network = self._network
        return bool(self._mixed.any() and np.isfinite(network.capacity[network.first_link :]).any())

    @cached_property
    def terms(self) -> Terms:
        """`loads` as a matrix, without the traffic of exchanges that have no site."""
        network, nodes = self._network, len(self._network.nodes)
        computing = np.flatnonzero(self._cores)
        edges = np.flatnonzero(self._direct & (self._bits > 0))
        starts, ends = self._sites[self._tails[edges]], self._sites[self._heads[edges]]
        remote = edges[starts != ends]
        parts = [
            (computing, network.first_host + network.hosted[computing], self._cores[computing]),
            (nodes + remote, np.full(len(remote), len(network.stations) - 1), self._bits[remote]),
        ]
        parts += [
            (nodes + edges[pairs], network.first_link + links, self._bits[edges[pairs]])
            for pairs, links in self._paths.steps(starts, ends)
        ]
        stations, resources, amounts = (np.concatenate(part) for part in zip(*parts, strict=True))
        order = np.argsort(stations, kind="stable")
        firsts = np.searchsorted(stations[order], np.arange(network.first_host + 1))
        return Terms(firsts.astype(np.uint32), resources[order].astype(np.uint32), amounts[order])

    def crossings(self, rates: Floats) -> tuple[Indices, Indices, Floats, Floats]:
        """Edges, the links and the traffic that they load, the bits of a tuple, and the share of
        their tuples that do so. Around an exchange with no site, that follows from the `rates`,
        the tuple/s into each station."""
        network, paths, terms, nodes = self._network, self._paths, self.terms, len(self._sites)
        users = np.repeat(np.arange(network.first_host), np.diff(terms.starts))
        direct = users >= nodes
        parts: list[tuple[Any, Any, Any]]
        parts = [(users[direct] - nodes, terms.resources[direct], np.ones(direct.sum()))]
        junctions = np.flatnonzero(paths.uplinks < 0)
        for into, out_of in self._mixed_edges:
            starts, ends = self._sites[self._tails[into]], self._sites[self._heads[out_of]]
            sent, taken = (
                np.bincount(
                    sites, (each := rates[nodes + edges] + 1e-200) / each.sum(), len(paths.uplinks)
                )
                for sites, edges in ((starts, into), (ends, out_of))
            )
            parts.append((into, np.full(len(into), len(network.stations) - 1), 1 - taken[starts]))
            for edges, links, shares in (
                (into, paths.uplinks[starts], 1 - taken[starts]),
                (out_of, paths.uplinks[ends] ^ 1, 1 - sent[ends]),
            ):
                leaf = links >= 0
                parts.append((edges[leaf], network.first_link + links[leaf], shares[leaf]))
            by_junction = np.bincount(paths.junctions, sent)
            origins, places = np.indices(
                (len(used := by_junction.nonzero()[0]), len(ends))
            ).reshape(2, -1)
            ways = paths.steps(junctions[used[origins]], junctions[paths.junctions[ends[places]]])
            parts += [
                (
                    out_of[places[pairs]],
                    network.first_link + links,
                    by_junction[used[origins[pairs]]],
                )
                for pairs, links in ways
            ]
        edges, resources, shares = (np.concatenate(part) for part in zip(*parts, strict=True))
        return edges, resources.astype(np.int64), self._bits[edges].astype(float), shares.clip(0)

    @cached_property
    def _mixed_edges(self) -> list[tuple[Indices, Indices]]:
        return [
            (np.flatnonzero(self._heads == node), np.flatnonzero(self._tails == node))
            for node in np.flatnonzero(self._mixed)
        ]

    def _add(self, links: Floats, starts: Indices, ends: Indices, amounts: Floats) -> None:
        for pairs, crossed in self._paths.steps(starts, ends):
            links += np.bincount(crossed, amounts[pairs], len(links))

    def _add_all_to_all(self, links: Floats, sent: Floats, shares: Floats) -> float:
        """Every site sends by the same shares. Return how much of it leaves its site."""
        paths, leaving = self._paths, sent * (shares.sum() - shares)
        leaves = np.flatnonzero(paths.uplinks >= 0)
        links[paths.uplinks[leaves]] += leaving[leaves]
        links[paths.uplinks[leaves] ^ 1] += ((sent.sum() - sent) * shares)[leaves]
        between = np.outer(np.bincount(paths.junctions, sent), np.bincount(paths.junctions, shares))
        junctions, (starts, ends) = np.flatnonzero(paths.uplinks < 0), between.nonzero()
        self._add(links, junctions[starts], junctions[ends], between[starts, ends].astype(float))
        return float(leaving.sum())


@lru_cache(maxsize=4)
def usage_of(network: Network) -> Usage:
    return Usage(network)
