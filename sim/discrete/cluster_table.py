"""A cluster as the kernel reads it: which hosts share cores, and the ways between the nodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.cluster import Cluster
from tupleflow.models.jit import Rows
from tupleflow.models.network.network import Network
from tupleflow.sim.kernel import state as kernel

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Approach:
    """How tuples reach a node from other hosts."""

    farthest: int  # the site from which that takes longest...
    seconds: float  # ...on idle links
    rate: float  # a bound on the tuple/s that its links can bring


def shared_cores(network: Network, stations: Rows, slots: Sequence[int]) -> tuple[Rows, Rows]:
    """The kernel's `hosts` and `trees`, with each subtask's place in them noted in `stations`.

    A host with a free core for each of its subtasks needs neither.
    """
    rows, size, cluster = [(0.0, 0, 0.0, 0.0, 0, 0, 0)], 0, network.cluster
    for site, host in enumerate(cluster.hosts if cluster else ()):
        own = [slots[node] for node in network.hosts.get(host.name, ())]
        if len(own) > host.free_cores:
            leaves, slot = 1 << (len(own) - 1).bit_length(), slots[network.first_host + site]
            stations["host"][[slot, *own]] = len(rows)
            stations["leaf"][own] = leaves + np.arange(len(own))
            rows.append((0.0, 0, 0.0, 1 / host.free_cores, 0, size, slot))
            size += 2 * leaves
    return np.array(rows, kernel.HOST), np.full(size, kernel.IDLE)


def ways(network: Network, slots: Sequence[int]) -> tuple[Rows, Rows]:
    """The kernel's `sites` and `toward`. Its sites count from 1."""
    if network.cluster is None:
        return np.zeros(1, kernel.SITE), np.zeros(0, np.uint32)
    paths = network.cluster.paths
    links = np.array([*slots[network.first_link : -1], 0, 0], np.uint32)  # No link is -1 or -2.
    sites = np.zeros(len(paths.uplinks) + 1, kernel.SITE)
    sites["uplink"][1:], sites["downlink"][1:] = links[paths.uplinks], links[paths.uplinks ^ 1]
    sites["junction"][1:] = paths.junctions
    sites["first_way"] = sites["junction"] * len(paths.toward)
    return sites, links[paths.toward].ravel()


def approaches(network: Network) -> dict[int, Approach]:
    """For each node that some tuples take time to reach."""
    cluster = network.cluster
    if cluster is None or not any(link.delays for link in cluster.links):
        return {}
    latency = np.repeat([link.latency for link in cluster.links], 2)
    per_byte = np.repeat([8 / (link.bandwidth or math.inf) for link in cluster.links], 2)
    starts, nodes, sizes, senders = _pairs(network, cluster, latency + 1000 * per_byte)
    paths, ends = cluster.paths, network.sites[nodes]
    sending = sizes * paths.lengths(starts, ends, per_byte)
    seconds = paths.lengths(starts, ends, latency) + sending
    hops = paths.lengths(starts, ends, np.ones(len(latency)))
    with np.errstate(divide="ignore", invalid="ignore"):
        by_paths = np.bincount(nodes, np.where(hops > 0, senders * hops / sending, 0))
        entering = np.bincount(paths.heads, 1 / per_byte)  # bytes/s into each site
        smallest = np.full(len(by_paths), np.inf)
        np.minimum.at(smallest, nodes, sizes)
        rates = np.minimum(by_paths, entering[network.sites[: len(by_paths)]] / smallest)
    slowest = {int(nodes[pair]): pair for pair in np.argsort(seconds, kind="stable").tolist()}
    return {
        node: Approach(int(starts[pair]), float(seconds[pair]), float(rates[node]))
        for node, pair in slowest.items()
        if starts[pair] != ends[pair] and seconds[pair] > 0
    }


def _pairs(network: Network, cluster: Cluster, lengths: NDArray[np.float64]) -> list[Indices]:
    """Sites, the nodes that they send to, the bytes of a tuple, and for how many sites each stands.

    Of an exchange's senders, the two farthest sites at each junction stand for all.
    """
    sites, paths = network.sites, cluster.paths
    tails, heads = np.array([network.tails, network.heads], np.int64).reshape(2, -1)
    direct = (sites[tails] >= 0) & (sites[heads] >= 0)
    ends = tails[direct], heads[direct]
    parts = [(sites[ends[0]], ends[1], network.sizes[ends[0]], np.ones(len(ends[0]), np.int64))]
    for exchange in np.flatnonzero(sites < 0):
        own, receivers = np.unique(sites[tails[heads == exchange]]), heads[tails == exchange]
        uplinks = np.append(lengths, 0)[paths.uplinks[own]]
        own = own[np.lexsort((-uplinks, paths.junctions[own]))]
        junctions = paths.junctions[own]
        chosen = np.append([True, True], junctions[2:] != junctions[:-2])[: len(own)]
        counts = np.bincount(junctions)[junctions[chosen]]
        starts, nodes = np.repeat(own[chosen], len(receivers)), np.tile(receivers, chosen.sum())
        size = np.full(len(nodes), network.sizes[exchange])
        parts.append((starts, nodes, size, np.repeat(counts, len(receivers))))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]
