"""Real networks from TopoHub: the Internet Topology Zoo, SNDlib and others."""

from collections.abc import Sequence
from dataclasses import replace

from tupleflow.models.network.network import Network
from tupleflow.models.topologies.fibre import FIBRE_KM_PER_S, backbone
from tupleflow.models.topologies.generated import EDGE_CAPACITY
from tupleflow.models.topologies.prepare import to_network

_ROUTER_CAPACITY = 5000.0  # Above a node's links together, so that routing decides what fits.


def topohub(
    name: str = "sndlib/germany50",
    sources: Sequence[str] | None = None,
    sinks: Sequence[str] | None = None,
    node_capacity: float | None = None,
    edge_capacity: float | None = None,
) -> Network:
    """The network of this name, such as `topozoo/Abilene` or `polska`.

    TopoHub has no speeds, so capacities are 5,000 tuple/s a node and 1,000 an edge unless they
    are given. An edge's latency is the time that light takes over its length in fibre.
    """
    key, draft = backbone(name)
    network = to_network(
        draft,
        sources=sources,
        sinks=sinks,
        node_capacity=_ROUTER_CAPACITY if node_capacity is None else node_capacity,
        edge_capacity=EDGE_CAPACITY if edge_capacity is None else edge_capacity,
        where=key,
    )
    latency = f"An edge's latency is its length at {FIBRE_KM_PER_S:,} km/s."
    return replace(network, notes=(*network.notes, latency))
