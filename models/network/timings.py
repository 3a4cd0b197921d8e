"""Which nodes queue and serve alike, as an operator's subtasks do on equal hosts."""

from collections.abc import Sequence
from itertools import compress
from operator import ne

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.network.stations import Node


def distinct_timings(
    nodes: Sequence[Node], speeds: Sequence[float], works: Sequence[float]
) -> tuple[list[int], NDArray[np.int64]]:
    """The first node with each timing, and which of those each node has. `speeds` are those of
    their cores, and `works` their `Network.service_work`."""
    timings = [
        (
            speed, work, n.capacity, n.service, n.service_cv, n.wait, n.concurrency, n.ordered,
            n.buffer, n.overflow, n.retention, n.retention_tuples, n.exchange is None,
        )
        for n, speed, work in zip(nodes, speeds, works, strict=True)
    ]  # fmt: skip
    # Speed trick: most are like the one before, and to compare is quicker than to hash.
    starts = [0, *compress(range(1, len(nodes)), map(ne, timings, timings[1:]))]
    firsts: dict[object, int] = {}
    alike = [firsts.setdefault(timings[at], at) for at in starts]
    kinds = np.searchsorted(list(firsts.values()), alike)
    return list(firsts.values()), kinds.repeat(np.diff([*starts, len(nodes)]))
