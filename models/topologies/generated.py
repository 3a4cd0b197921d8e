"""Seeded random networks."""

import random
from collections.abc import Callable
from itertools import pairwise

from tupleflow.models.errors import InputError, number, whole
from tupleflow.models.network.network import Network
from tupleflow.models.network.stations import Edge, Node
from tupleflow.models.topologies.draft import check_size

NODE_CAPACITY = 500.0  # tuple/s, as in the paper
EDGE_CAPACITY = 1000.0
_MIXED = (0.25, 0.5, 1, 2, 4)


def layered(
    width: int = 5,
    depth: int = 5,
    fan_out: int = 2,
    seed: int = 0,
    mixed: bool = False,
    node_capacity: float | None = NODE_CAPACITY,
    edge_capacity: float | None = EDGE_CAPACITY,
) -> Network:
    """Link each node to the one below it and to `fan_out - 1` others in the next layer.

    With `mixed`, capacities vary from a quarter to four times the given ones.
    """
    width, depth = whole(width, "topology.width"), whole(depth, "topology.depth")
    fan_out = whole(fan_out, "topology.fan_out", zero=depth == 1)
    if depth > 1 and fan_out > width:
        raise InputError(f"topology.fan_out ({fan_out}) is above topology.width ({width})")
    check_size(width * depth + width * (depth - 1) * fan_out)
    rng = random.Random(whole(seed, "topology.seed", zero=True))
    capacity = capacities(rng, mixed)
    names = [[f"n{layer}_{slot}" for slot in range(width)] for layer in range(depth)]
    nodes = [Node(name, capacity=capacity(node_capacity)) for layer in names for name in layer]
    edges = []
    for layer, below in pairwise(names):
        for slot, name in enumerate(layer):
            others = [x + (x >= slot) for x in rng.sample(range(width - 1), fan_out - 1)]
            edges += [
                Edge(name, below[x], capacity=capacity(edge_capacity)) for x in (slot, *others)
            ]
    return limited(Network(nodes, edges))


def random_dag(
    nodes: int = 30,
    fan_out: int = 2,
    seed: int = 0,
    mixed: bool = False,
    node_capacity: float | None = NODE_CAPACITY,
    edge_capacity: float | None = EDGE_CAPACITY,
) -> Network:
    """A DAG without layers, whose paths differ in length.

    The first sixth of the nodes are its sources and the last sixth its destinations. Each other
    node links to `fan_out` later ones at most a third of the network ahead. A node that this
    leaves without an in-edge gets one.
    """
    count, fan_out = whole(nodes, "topology.nodes"), whole(fan_out, "topology.fan_out")
    if count < 2:
        raise InputError("topology.nodes must be 2 or more")
    ends, reach = max(count // 6, 1), max(count // 3, fan_out)
    check_size(count + (count - ends) * min(fan_out, count))
    rng = random.Random(whole(seed, "topology.seed", zero=True))
    pairs = []
    for tail in range(count - ends):
        first = max(tail + 1, ends)
        ahead = range(first, min(first + reach, count))
        pairs += [(tail, head) for head in rng.sample(ahead, min(fan_out, len(ahead)))]
    for head in sorted(set(range(ends, count)) - {head for _, head in pairs}):
        last = min(head, count - ends)
        pairs.append((rng.randrange(max(last - reach, 0), last), head))
    capacity = capacities(rng, mixed)
    return limited(
        Network(
            [Node(f"n{at}", capacity=capacity(node_capacity)) for at in range(count)],
            [Edge(f"n{a}", f"n{b}", capacity=capacity(edge_capacity)) for a, b in sorted(pairs)],
        )
    )


def capacities(rng: random.Random, mixed: bool) -> Callable[[float | None], float | None]:
    def capacity(usual: float | None) -> float | None:
        if usual is None or not mixed:
            return usual
        return number(usual, "a capacity") * rng.choice(_MIXED)

    return capacity


def limited(network: Network) -> Network:
    """Refuse a network in which nothing could ever queue."""
    if all(station.capacity is None for station in network.stations):
        unused = "".join(f" {note}" for note in network.notes if " are not used: " in note)
        raise InputError(
            "no node or edge has a capacity; give them one,"
            f" or set topology.node_capacity or topology.edge_capacity.{unused}"
        )
    return network
