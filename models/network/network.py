"""The network: a DAG of stations, and the facts about it that routers and the kernel read."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.cluster import Cluster
from tupleflow.models.cluster.hardware import DURABLE
from tupleflow.models.errors import InputError, one_of, some, unknown
from tupleflow.models.names import identifiers as identifiers
from tupleflow.models.network.concurrency import highest_rate
from tupleflow.models.network.groupings import GROUPINGS, Receivers
from tupleflow.models.network.stations import (
    CHECKS,
    MOST_STATIONS,
    SOURCE_BYTES,
    Edge,
    Node,
    Resource,
    S,
    Station,
    copied,
    keys_of,
    settable,
)
from tupleflow.models.network.timings import distinct_timings
from tupleflow.models.network.trace_field import with_trace_updated

if TYPE_CHECKING:
    import networkx as nx

MOST_COUNTED_PAIRS = 4_000_000
_AMOUNTS = ("capacity", "buffer", "rate", "trace", "tuples", "retention_tuples")
_SHAPE = ("index", "tails", "heads", "ends", "sources", "order", "operators")


@dataclass(frozen=True, slots=True)
class Output:
    """Out-edges of one node among which each emitted tuple takes one (or all, if broadcast)."""

    edges: tuple[int, ...]
    grouping: str
    shares: tuple[float, ...]  # of each edge, under the grouping

    @property
    def routable(self) -> bool:
        return GROUPINGS[self.grouping].routable


@dataclass(frozen=True, eq=False)
class Network:
    """Nodes and edges, known by their index. As stations, edge j has index `len(nodes) + j`.
    On a cluster its `resources` follow, so that they are planned and measured as stations are.

    A network never changes: `dataclasses.replace` and `with_changes` make another.
    """

    nodes: Sequence[Node]
    edges: Sequence[Edge] = ()
    N: float = 1.0  # the ratio of transform nodes without their own
    node_load: str = "input"  # which rate a node's capacity limits
    notes: tuple[str, ...] = ()  # what was assumed or left out in building it
    cluster: Cluster | None = None  # on whose hosts the nodes have been placed
    service: tuple[str, float] = ("exponential", 1.0)  # the law and cv of nodes without their own

    def __post_init__(self) -> None:
        object.__setattr__(self, "N", CHECKS["ratio"](self.N, "N"))
        load = one_of(self.node_load, ("input", "output"), "node_load")
        object.__setattr__(self, "node_load", load)
        if not self.nodes:
            raise InputError("the network has no nodes")
        if (size := len(self.nodes) + len(self.edges)) > MOST_STATIONS:
            raise InputError(f"{size:,} nodes and edges are past the limit of {MOST_STATIONS:,}")
        if len(self.index) < len(self.nodes):
            twice = Counter(node.name for node in self.nodes).most_common(1)[0][0]
            raise InputError(f"two nodes are named {twice!r}")
        if len(self.order) < len(self.nodes):
            raise InputError(f"the network has a cycle: {self._cycle()}")

    @classmethod
    def from_graph(cls, graph: "nx.DiGraph[Any]", **settings: Any) -> "Network":
        """Take a NetworkX DAG, with the fields of `Node` and `Edge` as attributes."""
        nodes = [Node(str(name), **_given(Node, data)) for name, data in graph.nodes(data=True)]
        edges = [
            Edge(str(source), str(target), **_given(Edge, data))
            for source, target, data in graph.edges(data=True)
        ]
        return cls(nodes, edges, **settings)

    def to_graph(self) -> "nx.DiGraph[str]":
        import networkx as nx

        def given(station: Station) -> dict[str, Any]:
            values = ((field, getattr(station, field)) for field in settable(type(station)))
            return {field: value for field, value in values if value not in (None, "")}

        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from((node.name, given(node)) for node in self.nodes)
        graph.add_edges_from((edge.source, edge.target, given(edge)) for edge in self.edges)
        return graph

    def with_changes(self, changes: Mapping[str, Mapping[str, Any]]) -> "Network":
        """Set fields of the stations that `find` gives for each name."""
        stations: list[Any] = [*self.nodes, *self.edges]
        for name, values in changes.items():
            for field in values:
                self.check_change(name, field)
            for at in self.find(name):
                trace = getattr(stations[at], "trace", None)
                stations[at] = replace(stations[at], **with_trace_updated(trace, values))
        return replace(self, nodes=stations[: len(self.nodes)], edges=stations[len(self.nodes) :])

    def with_ratios(self, ratios: Mapping[str, float]) -> "Network":
        """Give the subtasks of these operators other ratios, which must be sound."""
        nodes = list(self.nodes)
        for name, ratio in ratios.items():
            for at in self.operators[name]:
                nodes[at] = copied(nodes[at], ["ratio"], [ratio])
        network = object.__new__(Network)  # Speed trick: its shape is not worked out again.
        kept = {name: getattr(self, name) for name in (*self.__dataclass_fields__, *_SHAPE)}
        vars(network).update(kept, nodes=nodes)
        return network

    def check_change(self, name: str, field: str) -> None:
        """Refuse a field that the stations with this name lack, or that would not do as it says."""
        pair = None if name in self else self.find_pair(name)
        found = [len(self.nodes) + pair[0]] if pair else self.find(name)
        if not found:
            raise InputError(f"nothing runs on {name!r}, so there is no {field} to set")
        first = self.stations[found[0]]
        if isinstance(first, Resource):
            raise InputError(f"{first} belongs to the cluster, and has no {field}")
        if field not in (allowed := settable(type(first))):
            raise unknown(f"field of {first}:", field, allowed)
        if field in _AMOUNTS and self.is_host(name):
            raise InputError(
                f"{name!r} is a host, and the nodes on a host share no {field}: "
                "set it for a node or an operator"
            )
        if field in ("rate", "trace", "tuples") and isinstance(first, Node):
            if not set(found) <= set(self.sources):
                raise InputError(f"{name!r} is no source, so it takes no {field}")
            if first.operator is not None and found != self.operators[first.operator]:
                raise InputError(f"{field} is of all subtasks: set it for {first.operator!r}")

    def find(self, name: str) -> list[int]:
        """The stations with this name or key, or the nodes of this operator or host, or a link."""
        if name in self.operators:
            return self.operators[name]
        if name not in self._by_name:
            raise unknown("node, edge, operator or host", name, self._by_name)
        return self._by_name[name]

    def is_host(self, name: str) -> bool:
        """Whether `find` takes this name for that of a host."""
        found = self._by_name.get(name)
        return found is not None and (not found or found is self.hosts.get(name))

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def find_pair(self, name: str) -> tuple[int, int] | None:
        """For the name or key of an edge that an exchange stands for: the edge from its sender into
        that exchange, and its receiver's place there."""
        for edge, hub in enumerate(self.heads if self.exchanges else ()):
            tail = self.tails[edge]
            starts = f"{self.nodes[tail].name} -> ", f"{self.keys[tail]}__"
            for start in filter(name.startswith, starts if self.nodes[hub].exchange else ()):
                receivers = [self.heads[at] for at in self.out_edges[hub]]
                if (end := (self._by_name.get(name.removeprefix(start)) or [-1])[0]) in receivers:
                    return edge, receivers.index(end)
        return None

    def dead_ends(self, down: Collection[int]) -> set[int]:
        """The stations that are `down`, and those from which some output leads only to such."""
        dead, nodes = set(down), len(self.nodes)
        for node in reversed(self.order) if down else ():
            for output in self.outputs[node]:
                dead |= {nodes + edge for edge in output.edges if self.heads[edge] in dead}
                if all(nodes + edge in dead for edge in output.edges):
                    dead.add(node)
        return dead

    @cached_property
    def exchanges(self) -> list[int]:
        """The nodes that stand for exchanges. They come after all others."""
        return [at for at, node in enumerate(self.nodes) if node.exchange is not None]

    @cached_property
    def counts_pairs(self) -> bool:
        """Whether its exchanges join few enough senders and receivers to tell each pair apart."""
        senders = Counter(self.heads if self.exchanges else ())
        pairs = sum(senders[node] * len(self.out_edges[node]) for node in self.exchanges)
        return pairs <= MOST_COUNTED_PAIRS

    @cached_property
    def stations(self) -> list[Node | Edge | Resource]:
        return [*self.nodes, *self.edges, *self.resources]

    @cached_property
    def resources(self) -> list[Resource]:
        """The cores of each site, each direction of each link, and the traffic between hosts."""
        return [] if self.cluster is None else _resources(self.cluster)

    @property
    def first_host(self) -> int:
        """Where the `resources` begin among the stations."""
        return len(self.nodes) + len(self.edges)

    @property
    def first_link(self) -> int:
        return self.first_host + (len(self.cluster.hosts) if self.cluster else 0)

    @cached_property
    def hosted(self) -> NDArray[np.int64]:
        """The site whose cores each node uses, or -1."""
        cluster, sites = self.cluster, dict[str | None, int]()
        for name, nodes in self.hosts.items():
            if cluster is not None and name != DURABLE:
                cluster.machine(name, str(self.nodes[nodes[0]]))
                sites[name] = cluster.sites[name]
        return np.fromiter([sites.get(node.host, -1) for node in self.nodes], np.int64)

    @cached_property
    def sites(self) -> NDArray[np.int64]:
        """Where each node sends and receives; -1 for an exchange with senders at several sites."""
        if (cluster := self.cluster) is None:
            return self.hosted
        sites = np.where(self.hosted < 0, cluster.gateway, self.hosted)
        for at in self.exchanges:
            if (exchange := self.nodes[at].exchange) is not None:
                host = exchange.host
                sites[at] = -1 if host is None else cluster.sites.get(host, cluster.gateway)
        return sites

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """Bytes of what each node emits. Several inputs give their mean size, by rate."""
        from tupleflow.models.network.sweeps import add_volumes

        rates = np.zeros(len(self.nodes))
        for at in self.sources:
            node = self.nodes[at]
            rates[at] = (node.rate or 1) / len(self.operators.get(node.operator or "", [at]))
        own = np.fromiter(
            [-1.0 if node.bytes is None else node.bytes for node in self.nodes], float
        )
        add_volumes(*self._sweep, own, rates, volumes := rates * SOURCE_BYTES)
        return np.rint(np.where(own < 0, volumes / rates, own)).astype(np.int64)

    def rates(self, entering: Mapping[int, float]) -> NDArray[np.float64]:
        """Tuple/s into each node and edge by the groupings, if so many enter at some nodes."""
        from tupleflow.models.network.sweeps import add_rates

        rates = np.zeros(self.first_host)
        rates[list(entering)] = list(entering.values())
        add_rates(*self._sweep, rates)
        return rates

    @cached_property
    def _sweep(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The edges, each after all that feed it; and their tails, heads and gains."""
        tails, heads = self.ends
        order = np.argsort(self.order)[tails].argsort(kind="stable")
        return order, tails, heads, self.ratio[tails] * self.shares

    @cached_property
    def index(self) -> dict[str, int]:
        return {node.name: at for at, node in enumerate(self.nodes)}

    @cached_property
    def station_index(self) -> dict[str, int]:
        return {station.name: at for at, station in enumerate(self.stations)}

    @cached_property
    def tails(self) -> list[int]:
        """The node that each edge leaves."""
        return self._indices([edge.source for edge in self.edges])

    @cached_property
    def heads(self) -> list[int]:
        """The node that each edge enters."""
        return self._indices([edge.target for edge in self.edges])

    @cached_property
    def ends(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """`tails` and `heads` as arrays."""
        return np.fromiter(self.tails, np.int64), np.fromiter(self.heads, np.int64)

    @cached_property
    def out_edges(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in self.nodes]
        for edge, tail in enumerate(self.tails):
            found[tail].append(edge)
        return found

    @cached_property
    def sources(self) -> list[int]:
        return self._none_of(self.ends[1])

    @cached_property
    def destinations(self) -> list[int]:
        return self._none_of(self.ends[0])

    @cached_property
    def order(self) -> list[int]:
        """The nodes, each after all that feed it."""
        (tails, heads), count, order = self.ends, len(self.nodes), list(self.sources)
        waiting = np.bincount(heads, minlength=count).tolist()
        onward = heads[tails.argsort(kind="stable")].tolist()
        firsts = [0, *np.bincount(tails, minlength=count).cumsum().tolist()]
        for node in order:
            for head in onward[firsts[node] : firsts[node + 1]]:
                waiting[head] -= 1
                if not waiting[head]:
                    order.append(head)
        return order

    @cached_property
    def rank(self) -> list[int]:
        """Each node's place in `order`."""
        return list(np.argsort(self.order).tolist())

    @cached_property
    def operators(self) -> dict[str, list[int]]:
        """The subtasks of each operator; empty unless the network is a job's."""
        return _positions([node.operator for node in self.nodes])

    @cached_property
    def capacity(self) -> NDArray[np.float64]:
        """Tuple/s of each station, or infinite. That of a node is with a core to itself."""
        capacity = np.fromiter([station.capacity or math.inf for station in self.stations], float)
        if self.cluster or any(node.wait for node in self.nodes):
            capacity[: len(self.nodes)] = self.by_timing(
                lambda at: self.capacity_with(at, capacity.item(at), self.nodes[at].wait or 0.0)
            )
        return capacity

    def by_timing(self, value: Callable[[int], Any]) -> NDArray[np.float64]:
        """A `value` for each node. Of those that queue and serve alike, only one is asked."""
        firsts, kinds = self._timings
        return np.array([value(at) for at in firsts], float)[kinds]

    @cached_property
    def _timings(self) -> tuple[list[int], NDArray[np.int64]]:
        speeds = [*(host.core_speed for host in (self.cluster.hosts if self.cluster else ())), 1.0]
        works = self.service_work[: len(self.nodes)].tolist()
        return distinct_timings(self.nodes, np.take(speeds, self.hosted).tolist(), works)

    def capacity_with(self, at: int, capacity: float, wait: float) -> float:
        """A node's tuple/s, if it had this capacity on a core of speed 1, and this wait (s)."""
        node = self.nodes[at]
        if self.cluster and (site := self.hosted.item(at)) >= 0:
            capacity *= self.cluster.hosts[site].core_speed
        if not wait:
            return capacity
        work, (law, cv) = self.service_work.item(at) or 1.0, self.service
        law, cv = node.service or law, cv if node.service_cv is None else node.service_cv
        limit = node.concurrency or 1, bool(node.ordered)
        return work * highest_rate(work / capacity, wait, *limit, law, cv)

    @cached_property
    def takes_n(self) -> list[int]:
        """The nodes whose ratio is the run's N."""
        ends = {*self.sources, *self.destinations}
        return [
            at
            for at, node in enumerate(self.nodes)
            if node.ratio is None and (at not in ends if node.transform is None else node.transform)
        ]

    @cached_property
    def ratio(self) -> NDArray[np.float64]:
        """Outputs for each input, at each node."""
        ratio = np.array([1.0 if node.ratio is None else node.ratio for node in self.nodes], float)
        ratio[self.takes_n] = self.N
        return ratio

    @cached_property
    def service_work(self) -> NDArray[np.float64]:
        """How much of each station's capacity one service a second takes."""
        work = np.ones(len(self.stations))
        if self.node_load == "output":
            work[: len(self.nodes)] = self.ratio
        return work

    @cached_property
    def work(self) -> NDArray[np.float64]:
        """How much of each station's capacity one incoming tuple/s takes, with its results."""
        work = self.service_work.copy()
        work[: len(self.nodes)] *= 1 + self.ratio * [node.stateful for node in self.nodes]
        return work

    @cached_property
    def outputs(self) -> list[list[Output]]:
        """Each node's outputs, in the order of their first edges."""
        found: list[list[Output]] = [[] for _ in self.nodes]
        for output in self.forks:
            found[self.tails[output.edges[0]]].append(output)
        for at, (edge, tail) in enumerate(zip(self.edges, self.tails, strict=True)):
            if not found[tail]:
                found[tail].append(Output((at,), edge.grouping or "shuffle", (1.0,)))
        return found

    @cached_property
    def forks(self) -> list[Output]:
        """The outputs of the nodes that have several out-edges."""
        known: dict[object, tuple[float, ...]] = {}  # Subtasks repeat one costly key sum.

        def output(sender: Node, edges: list[int]) -> Output:
            named = {self.edges[edge].grouping for edge in edges} - {None}
            if len(named) > 1:
                raise InputError(f"{sender}: the edges of one output have different groupings")
            grouping = (named.pop() if named else None) or "shuffle"
            if GROUPINGS[grouping].even:
                return Output(tuple(edges), grouping, (1 / len(edges),) * len(edges))
            targets = tuple([self.heads[edge] for edge in edges])
            host = sender.exchange.host if sender.exchange else sender.host
            if (case := (grouping, targets, host)) not in known:
                behind = [self.nodes[target] for target in targets]
                receivers = Receivers(
                    self.capacity.take(targets).tolist(),
                    [node.host is not None and node.host == host for node in behind],
                    behind[0].keys,
                )
                known[case] = tuple(GROUPINGS[grouping].shares(receivers).tolist())
            return Output(tuple(edges), grouping, known[case])

        tails, labelled = self.ends[0], defaultdict(list)
        for edge in np.flatnonzero(np.bincount(tails)[tails] > 1).tolist():
            labelled[self.tails[edge], self.edges[edge].output].append(edge)
        return [output(self.nodes[tail], edges) for (tail, _), edges in labelled.items()]

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """Of each edge in its output, under the grouping."""
        shares, edges = np.ones(len(self.edges)), [e for out in self.forks for e in out.edges]
        shares[edges] = [share for output in self.forks for share in output.shares]
        return shares

    @cached_property
    def keys(self) -> list[str]:
        """A unique plain identifier for each station, as Hydra needs one."""
        return keys_of(self.stations)

    @cached_property
    def hosts(self) -> dict[str, list[int]]:
        """The nodes on each host."""
        return _positions([node.host for node in self.nodes])

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        """An exchange and its edges only stand for others, so users cannot name them."""
        hidden, count = set(self.exchanges), len(self.nodes)
        ends = enumerate(zip(self.tails, self.heads, strict=True), count) if hidden else ()
        hidden |= {at for at, pair in ends if not hidden.isdisjoint(pair)}
        hidden |= set(range(self.first_host, len(self.stations)))
        links = list(enumerate(self.cluster.directions if self.cluster else (), self.first_link))
        return {
            **{" -> ".join(pair): [at] for at, pair in links},
            **{"__".join(pair): [at, links[(at - self.first_link) ^ 1][0]] for at, pair in links},
            **{host.name: [] for host in (self.cluster.machines if self.cluster else ())},
            **self.hosts,
            **dict(zip(identifiers(self.operators), self.operators.values(), strict=True)),
            **{key: [at] for at, key in enumerate(self.keys) if at not in hidden},
            **{name: [at] for name, at in self.station_index.items() if at not in hidden},
            **self.operators,
        }

    def _indices(self, names: Iterable[str]) -> list[int]:
        try:
            return list(map(self.index.__getitem__, names))
        except KeyError as error:
            raise unknown("node at the end of an edge:", error.args[0], self.index) from None

    def _none_of(self, nodes: NDArray[np.int64]) -> list[int]:
        return list(np.flatnonzero(np.bincount(nodes, minlength=len(self.nodes)) == 0).tolist())

    def _cycle(self) -> str:
        import networkx as nx

        return some([tail for tail, *_ in nx.find_cycle(self.to_graph())], 8)


@lru_cache(maxsize=4)  # Each rescale and each trial size asks again.
def _resources(cluster: Cluster) -> list[Resource]:
    cores = [
        Resource("cores", host.name, capacity=host.free_cores * host.core_speed or None)
        for host in cluster.hosts
    ]
    links = [
        Resource("link", " -> ".join(ends), capacity=cluster.links[at // 2].bandwidth)
        for at, ends in enumerate(cluster.directions)
    ]
    return [*cores, *links, Resource("traffic", "the cluster")]


def _given(kind: type[S], data: Mapping[str, Any]) -> dict[str, Any]:
    return {field: data[field] for field in settable(kind) if data.get(field) is not None}


def _positions(names: Iterable[str | None]) -> dict[str, list[int]]:
    """Where each name stands among `names`."""
    found = defaultdict(list)
    for at, name in enumerate(names):
        if name is not None:
            found[name].append(at)
    return dict(found)
