"""From any graph to a network: name its nodes, orient and merge its links, and take notes."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any

from tupleflow.models.errors import InputError, number, some, unknown
from tupleflow.models.network.network import Network, identifiers
from tupleflow.models.network.stations import CHECKS, Edge, Node, Station
from tupleflow.models.topologies import orient
from tupleflow.models.topologies.attributes import OF_NETWORK, TUPLE_BYTES, StationTranslator
from tupleflow.models.topologies.draft import Draft
from tupleflow.models.topologies.generated import limited
from tupleflow.models.topologies.naming import Named, as_name

if TYPE_CHECKING:
    import networkx as nx

Ends = Iterable[Hashable] | Hashable | None
Link = tuple[int, int, Edge]


def to_network(
    graph: "nx.Graph[Any] | Draft",
    *,
    sources: Ends = None,
    sinks: Ends = None,
    node_capacity: float | None = None,
    edge_capacity: float | None = None,
    tuple_bytes: float = TUPLE_BYTES,
    where: object = "the graph",
) -> Network:
    """Make a network of a graph, directed or not, whose attributes are the fields of stations.

    The capacities (tuple/s) are for stations without their own. Speeds in bit/s are divided by
    the size of a tuple. `Network.notes` says what was assumed, merged or left out.
    """
    tuple_bytes = number(tuple_bytes, "topology.tuple_bytes")
    for name, capacity in (("node", node_capacity), ("edge", edge_capacity)):
        if capacity is not None:
            CHECKS["capacity"](capacity, f"topology.{name}_capacity")
    try:
        plan = _Plan(graph if isinstance(graph, Draft) else Draft.of(graph), tuple_bytes)
        plan.connect(plan.find(sources, "source"), plan.find(sinks, "sink"))
        return plan.network(node_capacity, edge_capacity)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


class _Plan(Named):
    """A network in the making."""

    def __init__(self, draft: Draft, tuple_bytes: float) -> None:
        super().__init__(draft, *(StationTranslator(kind, tuple_bytes) for kind in OF_NETWORK))
        self.directed, names = draft.directed, self.names
        self.nodes = [Node(name, **fields) for name, fields in self.node_fields()]
        self.kept: Sequence[int] = range(len(names))
        self.links: list[Link] = [
            (a, b, Edge(names[a], names[b], **fields)) for a, b, fields in self.link_fields()
        ]

    def find(self, ends: Ends, role: str) -> list[int]:
        """The nodes with these names, ids or keys."""
        if ends is None:
            return []
        known = {name.casefold(): at for at, name in enumerate(self.names)} | self.ids
        for names in (identifiers(self.names), self.names):
            known |= {name: at for at, name in enumerate(names)}
        several = isinstance(ends, Iterable) and as_name(ends) not in known
        found = []
        for end in ends if several and not isinstance(ends, str) else [ends]:  # type: ignore[union-attr]
            if (at := known.get(as_name(end), known.get(as_name(end).casefold()))) is None:
                raise unknown(f"{role} in topology.{role}s:", as_name(end), self.names)
            found.append(at)
        return list(dict.fromkeys(found))

    def connect(self, sources: list[int], sinks: list[int]) -> None:
        if not self.links and not {*sources} ^ {*sinks}:
            return
        pairs = [(a, b) for a, b, _ in self.links]
        if self.directed and not sources:
            self._refuse_cycle(pairs)
        if self.directed and not sources and not sinks:
            # A node without links would be both a source and a sink: a path that costs nothing.
            linked = {node for pair in pairs for node in pair}
            alone = [at for at, node in enumerate(self.nodes) if node.rate and node.capacity]
            self._keep(linked.union(alone), "Left out {} node(s) without links")
            return
        if not self.directed:
            pairs += orient.flipped(pairs)
        sources, sinks = self._ends(pairs, sources, sinks)
        chosen = orient.orient(pairs, sources, sinks)
        on_paths = {node for pair in chosen for node in pair}
        if lost := [self.names[node] for node in sinks if node not in on_paths]:
            raise InputError(f"no source reaches the sink {some(list(map(repr, lost)))}")
        if lost := [self.names[node] for node in sources if node not in on_paths]:
            raise InputError(f"the source {some(list(map(repr, lost)))} reaches no sink")
        self._keep(on_paths, "Left out {} node(s) on no path from a source to a sink")
        links, unused = [], []
        for a, b, edge in self.links:
            if (a, b) in chosen:
                links.append((a, b, edge))
            elif not self.directed and (b, a) in chosen:
                edge.source, edge.target = edge.target, edge.source
                links.append((b, a, edge))
            else:
                unused.append(edge.name)
        self.links = links
        self.say(unused, "Left out {} link(s) that would close a cycle or are on no such path")

    def network(self, node_capacity: float | None, edge_capacity: float | None) -> Network:
        nodes = [self.nodes[at] for at in self.kept]
        self._fill(nodes, "node", node_capacity)
        if edge_capacity is not None:
            self._fill([edge for *_, edge in self.links], "edge", edge_capacity)
        parallel = defaultdict(list)
        for a, b, edge in self.links:
            parallel[a, b, edge.output].append(edge)
        edges = [group[0] if len(group) == 1 else _merged(group) for group in parallel.values()]
        self.say(
            [group[0].name for group in parallel.values() if len(group) > 1],
            "Merged parallel links into {} edge(s), adding up the capacities that they have",
        )
        if edge_capacity is None:
            self._fill(edges, "edge", None)
        return limited(Network(nodes, edges, notes=tuple(self.notes)))

    def _refuse_cycle(self, pairs: orient.Pairs) -> None:
        try:
            TopologicalSorter(orient.adjacency(orient.flipped(pairs))).prepare()
        except CycleError as error:
            cycle = [self.names[at] for at in error.args[1][:-1]]
            raise InputError(
                f"there is a cycle through {some(cycle, 8)};"
                " remove it, or set topology.sources to orient the network from"
            ) from None

    def _ends(
        self, pairs: orient.Pairs, sources: list[int], sinks: list[int]
    ) -> tuple[list[int], list[int]]:
        """Complete the sources and the sinks."""
        ahead, why = orient.adjacency(pairs), []
        if not sources and self.directed:
            leading = orient.hops(sinks, orient.adjacency(orient.flipped(pairs)))
            sources = sorted(leading.keys() - {head for _, head in pairs} - {*sinks})
        elif not sources and (
            sources := [at for at, node in enumerate(self.nodes) if node.rate or node.trace]
        ):
            why.append("the sources are the nodes with a rate")
        elif not sources and sinks:
            sources = [orient.farthest(sinks, ahead)]
            why.append("the source is the node farthest from the sinks")
        elif not sources:
            sources, sinks = ([end] for end in orient.far_apart(ahead))
            why.append("these lie far apart")
        if not sinks and self.directed:
            reached = orient.hops(sources, ahead)
            sinks = [node for node, distance in reached.items() if distance and not ahead[node]]
        if not sinks and (far := orient.farthest(sources, ahead)) not in sources:
            sinks = [far]
            why.append("the sink is the node farthest from the sources")
        if both := sorted({*sources} & {*sinks}):
            if why:
                raise InputError(f"no source reaches the sink {self.names[both[0]]!r}")
            raise InputError(f"{self.names[both[0]]!r} cannot be both a source and a sink")
        start, end = (some([self.names[node] for node in ends]) for ends in (sources, sinks))
        reason = f" ({' and '.join(why)}; set topology.sources and topology.sinks)" if why else ""
        self.notes.append(f"Oriented from {start} to {end}{reason}.")
        return sources, sinks

    def _keep(self, nodes: set[int], sentence: str) -> None:
        self.kept = sorted(nodes)
        self.say([name for at, name in enumerate(self.names) if at not in nodes], sentence)

    def _fill(self, stations: Sequence[Station], noun: str, capacity: float | None) -> None:
        bare = [station for station in stations if station.capacity is None]
        for station in bare:
            station.capacity = capacity and float(capacity)
        if bare:
            outcome = f"they get {capacity:,g} tuple/s" if capacity else "they have no limit"
            self.notes.append(
                f"{len(bare):,} of {len(stations):,} {noun}s have no capacity of their own,"
                f" so {outcome} (topology.{noun}_capacity)."
            )


def _merged(edges: Sequence[Edge]) -> Edge:
    """One edge for parallel links. Its latency is their mean, weighted by capacity."""
    total = sum(edge.capacity or 0 for edge in edges)
    weights = [(edge.capacity or 0) / total if total else 1 / len(edges) for edge in edges]
    buffers = [edge.buffer for edge in edges if edge.buffer is not None]
    return replace(
        edges[0],
        capacity=total or None,
        buffer=sum(buffers) if buffers else None,
        latency=sum(edge.latency * weight for edge, weight in zip(edges, weights, strict=True)),
    )
