"""What the tuples at a network's nodes and edges take of its cluster's cores and links."""

from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.errors import InputError
from tupleflow.models.network.network import Network

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


class Usage:
    """A host's load is in cores of speed 1, and a link's in bit/s."""

    def __init__(self, network: Network) -> None:
        assert network.cluster is not None
        self._network, self._paths = network, network.cluster.paths
        nodes, self._sites = len(network.nodes), network.sites
        self._tails, self._heads = np.array([network.tails, network.heads], np.int64).reshape(2, -1)
        self._bits = 8.0 * network.sizes[self._tails]
        per_service = np.array([1 / (node.capacity or np.inf) for node in network.nodes])
        self._cores = per_service * network.work[:nodes] * (network.hosted >= 0)
        # An exchange whose senders are on several hosts has no site.
        self._mixed = self._sites < 0
        self._direct = ~(self._mixed[self._tails] | self._mixed[self._heads])

    def loads(self, rates: Floats) -> Floats:
        """The load of each of `network.resources`, from the tuple/s into each node and edge."""
        network, nodes, sites = self._network, len(self._network.nodes), self._sites
        hosts, paths = network.first_link - network.first_host, self._paths
        bits = rates[nodes : network.first_host] * self._bits
        used = np.flatnonzero(self._direct & (bits > 0))
        starts, ends, amounts = sites[self._tails[used]], sites[self._heads[used]], bits[used]
        links, remote = np.zeros(len(paths.heads)), float(amounts[starts != ends].sum())
        self._add(links, starts, ends, amounts)
        for into, out_of in self._mixed_edges:
            sent = np.bincount(sites[self._tails[into]], bits[into], hosts).astype(float)
            taken = np.bincount(sites[self._heads[out_of]], rates[nodes + out_of], hosts)
            if sent.any():
                remote += self._add_all_to_all(links, sent, taken / rates[nodes + into].sum())
        cores = np.bincount(np.maximum(network.hosted, 0), rates[:nodes] * self._cores, hosts)
        return np.concatenate([cores, links, [remote]])

    @cached_property
    def terms(self) -> tuple[Indices, Indices, Floats]:
        """`loads` as a sparse matrix, sorted by its first array: one tuple/s into that station
        loads the second, a resource that has a limit, by the third."""
        network, nodes = self._network, len(self._network.nodes)
        limited = np.isfinite(network.capacity)
        if self._mixed.any() and limited[network.first_link :].any():
            raise InputError("an exchange hides the links that it takes: give the job itself")
        computing, edges = np.flatnonzero(self._cores), np.flatnonzero(self._direct)
        parts = [
            (computing, network.first_host + network.hosted[computing], self._cores[computing])
        ]
        ends = self._sites[self._tails[edges]], self._sites[self._heads[edges]]
        for pairs, links in self._paths.steps(*ends):
            parts.append(
                (nodes + edges[pairs], network.first_link + links, self._bits[edges[pairs]])
            )
        stations, resources, amounts = (np.concatenate(part) for part in zip(*parts, strict=True))
        order = np.argsort(stations, kind="stable")
        order = order[limited[resources[order]] & (amounts[order] > 0)]
        return stations[order], resources[order], amounts[order]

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
