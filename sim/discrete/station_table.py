"""A network laid out as the kernel's stations. Nothing here depends on the seed or the flows."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from tupleflow.models.jit import Rows
from tupleflow.models.network.keys import Keys
from tupleflow.models.network.network import Network
from tupleflow.models.network.stations import OVERFLOWS, SERVICES, Edge, Node
from tupleflow.models.ticks import NEVER, NO_MARK, SECOND, nanoseconds
from tupleflow.sim.discrete.alias_tables import alias_table
from tupleflow.sim.discrete.cluster_table import Approach, approaches, shared_cores, ways
from tupleflow.sim.kernel import state as kernel
from tupleflow.sim.kernel.state import ENDLESS
from tupleflow.sim.seeds import name_hashes

_LEAST_WINDOW = 1024
_LEAST_IN_FLIGHT = 32
_FLUSH_DRIFT = 0.03


@dataclass(frozen=True)
class Defaults:
    """For stations without their own."""

    service: str
    service_cv: float
    buffer: int
    overflow: str
    flush: float
    retry_timeout: float


class StationTable:
    """Stations in calendar order: the exit, the hosts, the network from downstream up, the links.

    An edge is up to two stations: a server, and then a delay line. A plain hand-over has none.
    A node is a server. It has an inbox before it if links lead there, and it may have a wait room.
    """

    def __init__(self, network: Network, defaults: Defaults, may_fail: Collection[int]) -> None:
        self.network, self._defaults = network, defaults
        self.slot = [0] * len(network.stations)  # of each server; 0 for an edge without one
        self.chains: list[list[int]] = [[] for _ in network.edges]  # each edge's stations
        self._rows: list[dict[str, Any]] = [{"kind": kernel.SINK}]
        self._key_tables: dict[Keys, int] = {}
        self._keys: list[Rows] = [np.zeros(1, kernel.KEY)]
        self._drain = [math.inf] * len(network.nodes)
        self.inboxes: dict[int, int] = {}  # of nodes
        self.wait_rooms: dict[int, int] = {}
        self._approaches = approaches(network)
        for at in range(network.first_host, network.first_link):
            if network.stations[at].capacity:
                self.slot[at] = self._add(kind=kernel.CORES, index=at, special=True)
        for node in reversed(network.order):
            for edge in network.out_edges[node]:
                self._add_edge(edge, len(network.nodes) + edge in may_fail)
            self._add_node(node)
        self._add_links()
        self.stations = self._table()
        self.hosts, self.trees = shared_cores(network, self.stations, self.slot)
        self.stations["special"] |= self.stations["host"] != 0
        self.sites, self.toward = ways(network, self.slot)
        self.pairs: dict[int, slice] = {}  # the counters of each edge into an exchange
        self.pair_count = self._add_pairs()
        self.keys = np.concatenate(self._keys)
        self.node_at = np.array(
            [row.get("node", 0) for row in self._rows]
        )  # a node, or where an edge leads
        names = [network.stations[index].name for index in self.stations["index"].tolist()]
        for slot in self.wait_rooms.values():  # Its draws must not be those of its node.
            names[slot] += " wait"
        operators = [node.operator or node.name for node in network.nodes]
        self.name_hashes = name_hashes(names)
        self.receiver_hashes = name_hashes(operators)[self.node_at]
        is_node = self.stations["index"] < len(network.nodes)
        self.operator_hashes = np.where(is_node, self.receiver_hashes, self.name_hashes)
        self.most_new_tuples = self._most_new_tuples()
        del self._rows, self._keys, self._approaches

    def entrance(self, edge: int) -> int:
        """The first station that a tuple meets along an edge."""
        chain = self.chains[edge]
        return chain[0] if chain else self.door(self.network.heads[edge])

    def door(self, node: int) -> int:
        """The station to which a node's tuples are sent."""
        return self.inboxes.get(node) or self.slot[node]

    def room(self, index: int) -> int:
        own = self.network.stations[index].buffer
        return min((self._defaults.buffer if own is None else own) + 1, ENDLESS - 1)

    def _add(self, **fields: Any) -> int:
        self._rows.append(fields)
        return len(self._rows) - 1

    def _add_node(self, index: int) -> None:
        network, node = self.network, self.network.nodes[index]
        ratio = float(network.ratio[index])
        limited = node.capacity or node.wait
        fields = {"node": index, "ratio": round(ratio * 2**32), **self._key_fields(node.keys)}
        if node.gather is not None:
            fields |= {"gather": min(node.gather, ENDLESS), "special": True}
        if node.retention is not None or node.retention_tuples is not None:
            keep = min(node.retention_tuples or ENDLESS, ENDLESS)
            retention = max(nanoseconds(node.retention or math.inf), 1)
            fields |= {"retention": retention, "keep": keep, "room": ENDLESS, "special": True}
        elif not (network.out_edges[index] or limited or node.gather) and ratio == 1:
            fields |= {"kind": kernel.SINK, "room": 0}
        if (
            node.wait
        ):  # It comes first, so that at one instant a tuple leaves before the next begins.
            self.wait_rooms[index] = fields["wait_room"] = self._add()
            fields["special"] = True
        self.slot[index] = self._add_server(index, node, fields | self._sender(index))

        onward = sum(self._drain[network.heads[edge]] for edge in network.out_edges[index])
        onward = onward / ratio if onward and ratio else math.inf
        each = float(SECOND * network.service_work[index] / network.capacity[index])
        self._drain[index] = min(onward, SECOND / (each or 1e-300))
        if node.wait:
            self._fill_wait_room(index, node)
        if index in self._approaches:
            self._add_inbox(index, self._approaches[index])

    def _sender(self, node: int) -> dict[str, int]:
        """The fields of a station that sends what this node emits."""
        network = self.network
        if not self._approaches:
            return {}
        return {"site": network.sites.item(node) + 1, "size": network.sizes.item(node)}

    def _fill_wait_room(self, index: int, node: Node) -> None:
        own, concurrency = self._rows[self.slot[index]], node.concurrency or 1
        self._rows[self.wait_rooms[index]] |= {
            **{field: own[field] for field in ("node", "index", "law", "sigma", "special")},
            **self._sender(index),
            "kind": kernel.WAIT_ROOM,
            "behind": self.slot[index],
            "mean": SECOND * (node.wait or 0),
            "window": concurrency,
            "reorders": concurrency > 1 and not node.ordered and own["law"] != kernel.CONSTANT,
        }

    def _add_inbox(self, index: int, approach: Approach) -> None:
        """Its window is twice what can be in flight, so that latency costs no throughput."""
        own, buffer = self._rows[self.slot[index]], self.room(index)
        in_flight = approach.seconds * min(self._drain[index], approach.rate)
        window = int(min(_LEAST_IN_FLIGHT + 2 * in_flight, ENDLESS))
        self.inboxes[index] = own["inbox"] = self._add(
            **_delay_line(kernel.INBOX, index, 0, self.slot[index], window)
            | {"room": min(window + buffer, ENDLESS)},
            **self._key_fields(self.network.nodes[index].keys),
            node=index,
            ratio=2**32,
            keep=buffer,
            overflow=kernel.DROP if own["overflow"] == kernel.DROP else kernel.BACKPRESSURE,
            site=own["site"],
            farthest=approach.farthest + 1,
        )
        own["special"] = True

    def _add_links(self) -> None:
        network, cluster = self.network, self.network.cluster
        if cluster is None:
            return
        for direction, head in enumerate(cluster.paths.heads.tolist()):
            at, link = network.first_link + direction, cluster.links[direction // 2]
            line = _delay_line(kernel.LINK, at, link.latency, 0, 0)
            self.slot[at] = self._add(**line, site=head + 1, mean=mean_service(network, at))

    def _add_edge(self, at: int, may_fail: bool) -> None:
        network, edge = self.network, self.network.edges[at]
        index, head = len(network.nodes) + at, network.heads[at]
        flush = self._defaults.flush if edge.flush is None else edge.flush
        if not (edge.latency or flush or edge.capacity or may_fail):
            return
        shared = {"node": head, "ratio": 2**32, **self._key_fields(network.nodes[head].keys)}
        shared |= self._sender(network.tails[at])
        behind = self.door(head)
        if edge.latency or flush:
            # Room for several times what can be on the way: the delay then costs no throughput,
            # and yet a backlog stays at its source instead of pouring into the delay line.
            on_the_way = (edge.latency + flush) * self._drain[head]
            window = int(min(_LEAST_WINDOW + 4 * on_the_way, ENDLESS))
            # Real timers drift. Exact ones would stay in step with each other and with arrivals.
            period = flush * (1 + _FLUSH_DRIFT * ((at * 0.6180339887 + 0.5) % 1 - 0.5))
            behind = self._add(
                **shared,
                **_delay_line(kernel.DELAY_LINE, index, edge.latency, behind, window),
                flush=nanoseconds(period),
            )
            self.chains[at].append(behind)
        if edge.capacity or may_fail:
            self.slot[index] = self._add_server(index, edge, shared | {"behind": behind})
            self.chains[at].insert(0, self.slot[index])

    def _add_server(self, index: int, station: Node | Edge, fields: dict[str, Any]) -> int:
        defaults = self._defaults
        overflow = OVERFLOWS.index(station.overflow or defaults.overflow)
        spread = defaults.service_cv if station.service_cv is None else station.service_cv
        server = {
            "kind": kernel.SERVER,
            "index": index,
            "room": self.room(index),
            "mean": mean_service(self.network, index),
            "law": SERVICES.index(station.service or defaults.service),
            "sigma": math.sqrt(math.log1p(spread**2)),
            "overflow": overflow,
        }
        slot = self._add(**server | fields)
        if overflow == kernel.RETRANSMIT:
            line = _delay_line(kernel.RETRY_LINE, index, defaults.retry_timeout, slot, ENDLESS)
            self._rows[slot]["retry_line"] = self._add(**line, node=fields["node"])
        return slot

    def _add_pairs(self) -> int:
        """Counters that nothing reads overlap, so that they take no memory to speak of."""
        network, first, end, reserved = self.network, 0, 0, 0
        for edge, head in enumerate(network.heads if network.exchanges else ()):
            if network.nodes[head].exchange is not None:
                receivers = len(network.out_edges[head])
                read = network.counts_pairs or network.outputs[head][0].grouping == "partial_key"
                first = end if read else max(first + 1, reserved)
                self.pairs[edge], end = slice(first, first + receivers), max(end, first + receivers)
                reserved = end if read else reserved
        return end

    def _key_fields(self, keys: Keys | None) -> dict[str, Any]:
        if keys is None:
            return {}
        if keys not in self._key_tables:
            self._key_tables[keys] = sum(map(len, self._keys))
            self._keys.append(_key_table(keys))
        return {"first_key": self._key_tables[keys], "key_count": len(keys.hashes)}

    def _table(self) -> Rows:
        stations = blank_stations(len(self._rows))
        for field in set().union(*self._rows) - {"node"}:
            stations[field] = [row.get(field, 0) for row in self._rows]
        return stations

    @cached_property
    def most_receivers(self) -> int:
        """The most stations that get a copy of one emitted tuple."""
        return max(
            sum(len(output.edges) if output.grouping == "broadcast" else 1 for output in outputs)
            for outputs in self.network.outputs
        )

    def _most_new_tuples(self) -> int:
        """A bound on the copies made in one event, whose resumed senders lie on one path."""
        network, most = self.network, [0] * len(self.network.nodes)
        for node in reversed(network.order):
            edges = network.out_edges[node]
            copies = max(math.ceil(network.ratio[node]), 1) * max(len(edges), 1)
            most[node] = copies + max((most[network.heads[edge]] for edge in edges), default=0)
        return max(most)


def blank_stations(count: int) -> Rows:
    stations = kernel.zeroed(kernel.STATION, count)
    stations["due"] = stations["wake_at"] = NEVER
    stations["low"] = stations["watermark"] = NO_MARK
    return stations


def mean_service(network: Network, index: int, capacity: float | None = None) -> float:
    """Nanoseconds that a tuple takes at a server, or a byte at a link, at its own capacity or at
    this one. That of a node leaves out its wait."""
    capacity = capacity or network.stations[index].capacity or math.inf
    if index >= network.first_link:
        return 8 * SECOND / capacity
    if index < len(network.nodes):
        capacity = network.capacity_with(index, capacity, 0)
    return float(SECOND * network.service_work[index] / capacity)


@lru_cache(maxsize=8)
def _key_table(keys: Keys) -> Rows:
    entries = np.zeros(len(keys.hashes), kernel.KEY)
    thresholds, aliases = alias_table(keys.weights.tolist())
    entries["threshold"], entries["hash"] = thresholds, keys.hashes
    entries["alias"] = keys.hashes[aliases]
    return entries


def _delay_line(kind: int, index: int, delay: float, behind: int, room: int) -> dict[str, Any]:
    timing = {"delay": nanoseconds(delay), "behind": behind, "room": room, "window": room}
    return {"kind": kind, "index": index, "special": True, **timing}
