"""How the kernel's stations count in the readings of a network's stations."""

import numpy as np

from tupleflow.models.jit import Rows
from tupleflow.models.network.concurrency import highest_rate, rate_bound
from tupleflow.models.network.stations import SERVICES
from tupleflow.models.network.usage import usage_of
from tupleflow.models.ticks import SECOND
from tupleflow.sim.discrete.arrays import Arrays
from tupleflow.sim.kernel.readings import ROLE
from tupleflow.sim.metrics.counters import ENTERED
from tupleflow.sim.metrics.measurement import Floats
from tupleflow.sim.metrics.station_index import StationIndex


def roles_of(arrays: Arrays, index: StationIndex) -> Rows:
    layout, network, stations = arrays.layout, arrays.layout.network, arrays.state.stations
    roles = index.roles(ROLE)
    roles["slot"] = layout.slot
    if network.cluster is not None:
        hosted = np.flatnonzero(network.hosted >= 0)
        sites, cores = network.hosted[hosted], [host.free_cores for host in network.cluster.hosts]
        roles["host_row"][hosted] = index.rows[network.first_host + sites]
        roles["per_core"][hosted] = 1 / np.array(cores)[sites]
    for node, room in layout.wait_rooms.items():
        own, means = network.nodes[node], stations["mean"][[layout.slot[node], room]] / SECOND
        limits = (*means.tolist(), own.concurrency or 1)
        law = SERVICES[stations["law"][room]], float(np.expm1(stations["sigma"][room] ** 2) ** 0.5)
        roles["crowding"][node] = rate_bound(*limits) / highest_rate(
            *limits, bool(own.ordered), *law
        )
    roles = np.roll(roles, len(network.resources))
    return roles[roles["slot"] != 0]


def bits_sent(arrays: Arrays, readings: Floats) -> Floats:
    """Over each link, and in all. They follow from the edges, since a link with no limit and no
    latency sees no tuple. A tuple that found no place at its receiver was never sent."""
    network, stations = arrays.layout.network, arrays.state.stations
    nodes, heads = len(network.nodes), np.array(network.heads, np.int64)
    tuples = readings[: network.first_host, ENTERED].copy()
    refused = stations["dropped"][stations["inbox"][arrays.layout.slot[:nodes]]]
    tuples[nodes:] *= (
        1 - (refused / np.maximum(np.bincount(heads, tuples[nodes:], nodes), 1))[heads]
    )
    return usage_of(network).loads(tuples)[network.first_link - network.first_host :]
