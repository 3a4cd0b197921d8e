"""What the tuples at a network's nodes and edges take of its cluster's cores and links."""

from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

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
        self._tails, self._heads = network.ends
        self._bits = 8.0 * network.sizes[self._tails]
        per_service = 1 / np.fromiter([node.capacity or np.inf for node in network.nodes], float)
        for at, capacity in (capacities or {}).items():
            per_service[at] = 1 / capacity
        self._cores = per_service * network.work[:nodes] * (network.hosted >= 0)
        # An exchange whose senders are on several hosts has no site.
        self._mixed = self._sites < 0
        self._direct = ~(self._mixed[self._tails] | self._mixed[self._heads])
        self._into, self._out_of = (
            np.flatnonzero(self._mixed[e]) for e in (self._heads, self._tails)
        )
        self._hubs = self._mixed.cumsum() - 1  # the number of each such exchange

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
        if len(into := self._into):
            every = np.asarray(np.bincount(edges, carried, len(self._bits)), float)
            sent, taken = self._by_site(every * self._bits, every)
            tuples = np.bincount(self._hubs[self._heads[into]], every[into])
            remote += self._add_all_to_all(links, sent, taken / np.maximum(tuples, 1e-300)[:, None])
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
        edges, crossed = self._direct_crossings()
        stations = np.append(computing, nodes + edges)
        resources = np.append(network.first_host + network.hosted[computing], crossed)
        amounts = np.append(self._cores[computing], self._bits[edges])
        order = np.argsort(stations, kind="stable")
        firsts = np.searchsorted(stations[order], np.arange(network.first_host + 1))
        return Terms(firsts.astype(np.uint32), resources[order].astype(np.uint32), amounts[order])

    def crossings(self, rates: Floats) -> tuple[Indices, Indices, Floats, Floats]:
        """Edges, the links and the traffic that they load, the bits of a tuple, and the share of
        their tuples that do so. Around an exchange with no site, that follows from the `rates`,
        the tuple/s into each station."""
        edges, resources = self._direct_crossings()
        parts = [(edges, resources, np.ones(len(edges)))]
        if len(self._into):
            parts += self._mixed_crossings(
                rates[len(self._sites) : self._network.first_host] + 1e-200
            )
        edges, resources, shares = (np.concatenate(part) for part in zip(*parts, strict=True))
        return edges, resources, self._bits[edges].astype(float), shares.clip(0)

    def _direct_crossings(self) -> tuple[Indices, Indices]:
        """Edges between two sites, each with the traffic and with every link on its way."""
        network, edges = self._network, np.flatnonzero(self._direct & (self._bits > 0))
        starts, ends = self._sites[self._tails[edges]], self._sites[self._heads[edges]]
        remote, steps = edges[starts != ends], list(self._paths.steps(starts, ends))
        traffic = np.full(len(remote), len(network.stations) - 1)
        return (
            np.concatenate([remote, *(edges[pairs] for pairs, _ in steps)]),
            np.concatenate([traffic, *(network.first_link + links for _, links in steps)]),
        )

    def _mixed_crossings(self, carried: Floats) -> Iterator[tuple[Indices, Indices, Floats]]:
        """Edges, resources and shares around the exchanges with no site."""
        network, paths, into, out_of = self._network, self._paths, self._into, self._out_of
        sent, taken = (
            each / each.sum(1, keepdims=True) for each in self._by_site(carried, carried)
        )
        starts, ends = self._sites[self._tails[into]], self._sites[self._heads[out_of]]
        leaving = 1 - taken[self._hubs[self._heads[into]], starts]
        hubs = self._hubs[self._tails[out_of]]
        yield into, np.full(len(into), len(network.stations) - 1), leaving
        for edges, links, shares in (
            (into, paths.uplinks[starts], leaving),
            (out_of, paths.uplinks[ends] ^ 1, 1 - sent[hubs, ends]),
        ):
            leaf = links >= 0
            yield edges[leaf], network.first_link + links[leaf], shares[leaf]
        junctions, by_junction = np.flatnonzero(paths.uplinks < 0), self._by_junction(sent)
        places, origins = (by_junction > 0)[hubs].nonzero()
        for pairs, links in paths.steps(
            junctions[origins], junctions[paths.junctions[ends[places]]]
        ):
            shares = by_junction[hubs[places[pairs]], origins[pairs]]
            yield out_of[places[pairs]], network.first_link + links, shares

    def _by_site(self, coming: Floats, going: Floats) -> tuple[Floats, Floats]:
        """Amounts on the edges into and out of each exchange with no site, summed by the site at
        their other end."""
        shape = self._hubs[-1] + 1, len(self._paths.uplinks)
        tails, heads, into, out_of = self._tails, self._heads, self._into, self._out_of
        return (
            _sums(shape, self._hubs[heads[into]], self._sites[tails[into]], coming[into]),
            _sums(shape, self._hubs[tails[out_of]], self._sites[heads[out_of]], going[out_of]),
        )

    def _by_junction(self, by_site: Floats) -> Floats:
        paths, hubs = self._paths, np.arange(len(by_site))
        return _sums((len(hubs), len(paths.toward)), hubs[:, None], paths.junctions, by_site)

    def _add(self, links: Floats, starts: Indices, ends: Indices, amounts: Floats) -> None:
        for pairs, crossed in self._paths.steps(starts, ends):
            links += np.bincount(crossed, amounts[pairs], len(links))

    def _add_all_to_all(self, links: Floats, sent: Floats, shares: Floats) -> float:
        """At each exchange, every site sends by the same shares. Return what leaves its site."""
        paths, leaving = self._paths, (sent * (shares.sum(1, keepdims=True) - shares)).sum(0)
        coming = ((sent.sum(1, keepdims=True) - sent) * shares).sum(0)
        leaves = np.flatnonzero(paths.uplinks >= 0)
        links[paths.uplinks[leaves]] += leaving[leaves]
        links[paths.uplinks[leaves] ^ 1] += coming[leaves]
        between = self._by_junction(sent).T @ self._by_junction(shares)
        junctions, (starts, ends) = np.flatnonzero(paths.uplinks < 0), between.nonzero()
        self._add(links, junctions[starts], junctions[ends], between[starts, ends])
        return float(leaving.sum())


def _sums(shape: tuple[int, int], rows: Indices, columns: Indices, values: Floats) -> Floats:
    cells = (rows * shape[1] + columns).ravel()
    return np.asarray(np.bincount(cells, values.ravel(), shape[0] * shape[1]), float).reshape(shape)


@lru_cache(maxsize=4)
def usage_of(network: Network) -> Usage:
    return Usage(network)
