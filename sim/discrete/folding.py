"""When a log's lag may be folded into parcels, which forget who their tuples were."""

from functools import lru_cache

import numpy as np

from tupleflow.models.errors import InputError
from tupleflow.models.network.network import Network
from tupleflow.models.ticks import NEVER, nanoseconds
from tupleflow.sim.discrete.arrays import Arrays
from tupleflow.sim.kernel.parcels import fold
from tupleflow.sim.scenario import Scenario

MOST_UNREAD = 4_000_000_000  # A station counts its tuples in 32 bits.
_LEAST_PERIOD = 4096  # tuples between two folds of a log
_BUCKETS = 1 << 14


def fold_lag(arrays: Arrays, scenario: Scenario) -> None:
    """Attend to the log that has asked for a fold. Folds are as rare as they are long."""
    slot, network = int(arrays.control["lagging"]), arrays.layout.network
    log = arrays.state.stations[slot]
    if log["held"] > MOST_UNREAD:
        raise InputError(
            f"{network.nodes[log['index']].name!r} would hold more than {MOST_UNREAD:,} unread "
            "tuples, which is the limit; lower the retention or the load, or add partitions"
        )
    # A replay follows its root's random bits again, and duplicates are found by them.
    may_replay = arrays.control["now"] <= _last_replay(scenario)
    replayed = may_replay and log["index"] in _after_choices(network)
    known = log["content"] or replayed or log["index"] in _between_scatter_and_gather(network)
    rows = 0 if known else fold(arrays.state, slot, np.zeros(_BUCKETS, np.uint32))
    log["until_fold"] = max(rows, _LEAST_PERIOD)


def _last_replay(scenario: Scenario) -> int:
    """The latest time at which tuples can be lost and then sent again."""
    replays = scenario.settings.delivery == "at_least_once"
    stops = [each for each in scenario.failures if replays and each.slow is None]
    return max((NEVER if each.mtbf else nanoseconds(each.at or 0) for each in stops), default=-1)


@lru_cache(maxsize=1)
def _after_choices(network: Network) -> set[int]:
    """The nodes before which a tuple may have been filtered out or copied."""
    found: set[int] = set()
    for node in network.order:
        edges = network.out_edges[node]
        if node in found or network.ratio[node] != 1 or _copies(network, node, set(edges)) > 1:
            found.update(network.heads[edge] for edge in edges)
    return found


@lru_cache(maxsize=1)
def _between_scatter_and_gather(network: Network) -> set[int]:
    """The nodes whose tuples a gather must match with others of the same root."""
    gathered: set[int] = set()
    for node in reversed(network.order):
        heads = (network.heads[edge] for edge in network.out_edges[node])
        if network.nodes[node].gather or not gathered.isdisjoint(heads):
            gathered.add(node)
    found: set[int] = set()
    for node in network.order:
        edges = {edge for edge in network.out_edges[node] if network.heads[edge] in gathered}
        if node in found or network.ratio[node] > 1 or _copies(network, node, edges) > 1:
            found.update(network.heads[edge] for edge in edges)
    return found


def _copies(network: Network, node: int, edges: set[int]) -> int:
    """The most of these edges that one emitted tuple takes."""
    taken = ((output, len(edges.intersection(output.edges))) for output in network.outputs[node])
    return sum(count if out.grouping == "broadcast" else min(count, 1) for out, count in taken)
