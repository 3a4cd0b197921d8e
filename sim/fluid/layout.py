"""A network laid out as the fluid engine's queues and arcs. Nothing here depends on the flows."""

import math
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from tupleflow.models.jit import Rows
from tupleflow.models.network.network import Network
from tupleflow.models.network.stations import Node, Station
from tupleflow.models.network.usage import usage_of
from tupleflow.sim.fluid.state import (
    ARC,
    CURVE_MIDDLE,
    CURVE_POINTS,
    CURVE_STEPS,
    QUEUE,
    RESOURCE,
    USE,
    WINDOW,
)
from tupleflow.sim.metrics.measurement import Floats
from tupleflow.sim.settings import Settings

if TYPE_CHECKING:
    from tupleflow.models.job.window_rates import Firing

_ADAPTIVE = ("two_choices", "shortest_queue")
_FIELDS = (
    *("service", "cpu", "wait", "servers", "buffer"),
    *("retention", "keep", "retries", "drops", "variability"),
)


class Layout:
    """The first `first` queues are left for the flows. The first arcs are those that lead to the
    edges' heads, in the edges' order. The engine's state takes `queues` and `resources` over."""

    def __init__(
        self,
        network: Network,
        given: Settings,
        firings: Mapping[str, "Firing"],
        may_fail: Collection[int],
        first: int,
    ) -> None:
        self.network, self.may_fail, self._given = network, frozenset(may_fail), given
        nodes, ranks = len(network.nodes), np.argsort(network.order)
        self._tails, self._heads = network.ends
        served = np.isfinite(network.capacity[nodes : network.first_host])
        served[[at - nodes for at in may_fail]] = True
        self._served = np.flatnonzero(served)  # the edges that are queues too
        places = np.concatenate([2 * ranks, 2 * ranks[self._tails[served]] + 1])
        stations = np.append(np.arange(nodes), nodes + self._served)[places.argsort(kind="stable")]
        self.queue_of = np.full(len(network.stations), -1)
        self.queue_of[stations] = first + np.arange(len(stations))
        self.queues = np.zeros(first + len(stations), QUEUE)
        self.queues["station"][first:] = stations
        for field in ("ratio", "planned_ratio", "services", "servers", "pull"):
            self.queues[field] = 1
        self.queues["buffer"] = self.queues["retention"] = self.queues["keep"] = math.inf
        self._fill()
        self.arcs, self.heads = self._arcs()
        self.windows = self._windows(firings)
        self.resources = self._resources()

    def timing(self, at: int, capacity: float, wait: float) -> tuple[float, float, float, float]:
        """A queue's `service`, `cpu`, `wait` and `servers`, at a capacity on a core of speed 1."""
        network, work = self.network, self.network.service_work.item(at)
        if not isinstance(node := network.stations[at], Node):
            return 1 / capacity, 1 / capacity, 0.0, 1.0
        cpu = work / network.capacity_with(at, capacity, 0)
        if not wait:
            return cpu, cpu, 0.0, 1.0
        limit = node.concurrency or 1
        service = (work or 1) / network.capacity_with(at, capacity, wait)
        return service, cpu, wait, limit if cpu * limit <= cpu + wait else 1.0

    def places(self, at: int, buffer: int | None = None) -> float:
        """The most tuples that a station holds, with its own buffer or with this one."""
        station = self.network.stations[at]
        own = self._given.buffer if station.buffer is None else station.buffer
        return (own if buffer is None else buffer) + 1.0

    def drops(self, at: int) -> bool:
        station = self.network.stations[at]
        if isinstance(station, Node) and station.exchange:
            return False
        return (station.overflow or self._given.overflow) != "backpressure"

    def uses(self, rates: Floats) -> tuple[Rows, Rows]:
        """What is taken of the hosts and links, and the resource of each. The tuple/s on the
        edges tell where the tuples of an exchange come from and go to."""
        network = self.network
        if network.cluster is None:
            return np.zeros(0, USE), np.zeros(0, int)
        hosted = np.flatnonzero(network.hosted >= 0)
        edges, links, bits, crossing = usage_of(network).crossings(rates)
        uses = np.zeros(len(hosted) + len(edges), USE)
        uses["weight"] = 1
        uses["queue"] = np.append(self.queue_of[hosted], self.arcs["tail"][edges])
        own = uses[len(hosted) :]
        own["arc"], own["amount"], own["crossing"] = edges, bits * crossing, crossing
        # Each receiver may have as many tuples on their way, so links are shared by receivers.
        heads, nodes = self._heads[edges], len(network.nodes)
        receivers = np.ones(nodes)
        receivers[network.exchanges] = np.bincount(self._tails, minlength=nodes)[network.exchanges]
        _, pairs, senders = np.unique(links * nodes + heads, False, True, True)
        own["weight"] = bits * receivers[heads] / senders[pairs] + 1e-300
        resources = 1 + np.append(network.hosted[hosted], links - network.first_host)
        order = resources.argsort(kind="stable")
        return uses.take(order), resources[order]

    def _fill(self) -> None:
        network, queues, nodes = self.network, self.queues, len(self.network.nodes)
        of_nodes, edges = self.queue_of[:nodes], nodes + self._served
        rows = np.empty((len(queues), len(_FIELDS)))
        rows[of_nodes] = network.by_timing(self._row)
        rows[self.queue_of[edges]] = np.reshape(
            [*map(self._row, edges.tolist())], (-1, len(_FIELDS))
        )
        own = queues[(first := of_nodes.min()) :]
        for field, values in zip(_FIELDS, rows[first:].T, strict=True):
            own[field] = values
        own["places"] = own["buffer"] / own["variability"]
        self.queues["ratio"][of_nodes] = self.queues["planned_ratio"][of_nodes] = network.ratio
        self.queues["services"][of_nodes] += network.ratio * [n.stateful for n in network.nodes]
        self.queues["delivers"][of_nodes[network.destinations]] = True
        self.queues["host"][of_nodes] = network.hosted + 1

    def _row(self, at: int) -> tuple[float, ...]:
        """A station's `_FIELDS`."""
        station, given = self.network.stations[at], self._given
        node = station if isinstance(station, Node) else None
        timing = self.timing(at, station.capacity or math.inf, (node and node.wait) or 0.0)
        is_log = node is not None and bool(node.retention or node.retention_tuples)
        places = 0.0 if node and node.exchange else math.inf if is_log else self.places(at)
        retries = given.retry_limit * ((station.overflow or given.overflow) == "retransmit")
        kept = (node and node.retention) or math.inf, (node and node.retention_tuples) or math.inf
        return *timing, places, *kept, retries, self.drops(at), self._spread(station)

    def _spread(self, station: Station) -> float:
        """The mean of the squared coefficients of variation of Poisson gaps and its services."""
        cv = self._given.service_cv if station.service_cv is None else station.service_cv
        law = station.service or self._given.service
        return (1 + {"exponential": 1, "constant": 0}.get(law, cv**2)) / 2

    def _arcs(self) -> tuple[Rows, Rows]:
        network, served, nodes = self.network, self._served, len(self.network.nodes)
        count, tails, heads = len(network.edges), self._tails, self._heads
        arcs = np.zeros(count + len(served), ARC)
        arcs["station"] = nodes + np.append(np.arange(count), served)
        arcs["tail"] = self.queue_of[np.append(tails, tails[served])]
        arcs["tail"][served] = self.queue_of[nodes + served]
        leaving = np.arange(count)  # the arc by which each edge leaves its tail
        leaving[served] = count + np.arange(len(served))
        arcs["share"] = arcs["weight"] = 1
        arcs["share"][leaving] = network.shares
        for edges in (list(each.edges) for each in network.forks if each.grouping in _ADAPTIVE):
            arcs["rivals"][leaving[edges]] = nodes + edges[0]
            arcs["receiver"][leaving[edges]] = self.queue_of[heads[edges]]

        usual = self._given.flush
        flushes = np.fromiter([usual if e.flush is None else e.flush for e in network.edges], float)
        arcs["delay"][:count] = np.fromiter([e.latency for e in network.edges], float) + flushes / 2
        is_exchange = np.bincount(np.array(network.exchanges, int), minlength=nodes)[tails] > 0
        arcs["weight"][:count][is_exchange] = np.bincount(heads, minlength=nodes)[
            tails[is_exchange]
        ]
        flushed = np.bincount(heads, flushes, nodes)
        flushed = np.bincount(heads, np.where(is_exchange, flushed[tails], flushes), nodes)
        senders = np.maximum(np.bincount(heads, arcs["weight"][:count], nodes), 1)
        self.queues["burst"][self.queue_of[:nodes]] = flushed / senders**2 / 2
        return arcs, self.queue_of[np.append(heads, nodes + served)]

    def _windows(self, firings: Mapping[str, "Firing"]) -> Rows:
        windows = np.zeros(len(firings) + 1, WINDOW)
        for at, (name, firing) in enumerate(firings.items(), start=1):
            self.queues["window"][self.queue_of[self.network.operators[name]]] = at
            windows[at] = firing.every, firing.length, firing.delay, _curve(firing)
        return windows

    def _resources(self) -> Rows:
        network, cluster = self.network, self.network.cluster
        resources = np.zeros(1 + len(network.resources), RESOURCE)
        resources["capacity"] = [math.inf, *network.capacity[network.first_host :]]
        if cluster is not None:
            hosts = resources[1 : 1 + len(cluster.hosts)]
            hosts["is_host"] = True
            hosts["capacity"] = [host.free_cores or math.inf for host in cluster.hosts]
            hosts["subtasks"] = np.bincount(network.hosted + 1, minlength=len(hosts) + 1)[1:]
            latencies = [link.latency for link in cluster.links]
            resources["latency"][1 + len(hosts) : -1] = np.repeat(latencies, 2)
        return resources


@lru_cache(maxsize=64)  # A rescale seldom changes how a window fires.
def _curve(firing: "Firing") -> Floats:
    loads = tuple(2.0 ** ((np.arange(CURVE_POINTS) - CURVE_MIDDLE) / CURVE_STEPS))
    return np.asarray(np.log(firing.keys_at(loads)))
