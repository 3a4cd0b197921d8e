"""A graph as its file gives it, before it is checked and oriented."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tupleflow.models.errors import InputError
from tupleflow.models.network.stations import MOST_STATIONS

if TYPE_CHECKING:
    import networkx as nx

Attributes = Mapping[str, Any]


@dataclass(frozen=True)
class Draft:
    nodes: Sequence[tuple[Hashable, Attributes]]
    links: Sequence[tuple[Hashable, Hashable, Attributes]]
    directed: bool = True
    notes: Sequence[str] = ()
    switches: Collection[str] = ()  # nodes that a cluster's file says are no hosts

    @classmethod
    def of(cls, graph: "nx.Graph[Any]") -> "Draft":
        # GraphML keeps the defaults of its attributes on the graph.
        node, edge = (graph.graph.get(f"{kind}_default", {}) for kind in ("node", "edge"))
        return cls(
            [(name, node | data) for name, data in graph.nodes(data=True)],
            [(a, b, edge | data) for a, b, data in graph.edges(data=True)],
            graph.is_directed(),
        )


def check_size(stations: int) -> None:
    if stations > MOST_STATIONS:
        raise InputError(f"{stations:,} nodes and edges are past the limit of {MOST_STATIONS:,}")
