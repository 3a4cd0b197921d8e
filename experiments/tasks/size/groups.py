"""How busy an operator is at each parallelism, if each subtask has a core to itself."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tupleflow.models.job import Job
from tupleflow.models.network.groupings import GROUPINGS, Receivers
from tupleflow.models.network.stations import Node

FULL = 1 - 1e-9
IDLE = 0.02  # the ROR below which more subtasks no longer shorten any wait


def queue_length(ror: float, servers: float) -> float:
    """The mean number that wait at an M/M/c station, by Sakasegawa's approximation."""
    return float(ror ** math.sqrt(2 * servers + 2) / (1 - ror))


def servers(node: Node) -> int:
    """Its concurrency if that limits it, and otherwise its one CPU."""
    limit = node.concurrency or 1
    return limit if node.wait and limit < 1 + node.wait * (node.capacity or math.inf) else 1


@dataclass(eq=False)
class Group:
    """Operators that must have the same parallelism."""

    job: Job
    demand: Mapping[str, float]  # each one's ROR if it had one subtask
    fewest: int
    most: int
    _rors: dict[int, dict[str, float]] = field(default_factory=dict)

    def ror(self, size: int) -> float:
        """The ROR of its busiest subtask, if each input keeps its grouping."""
        return max(self._each(size).values())

    def keeps_up(self, size: int) -> bool:
        return self.fewest <= size <= self.most and self.ror(size) < FULL

    def delay(self, size: int) -> float:
        """Seconds that a tuple queues at the busiest subtasks."""
        network = self.job.network
        return sum(
            queue_length(ror, servers(self._node(name)))
            / (ror * network.capacity.item(network.operators[name][0]))
            for name, ror in self._each(size).items()
            if ror
        )

    def sizes(self) -> Iterator[int]:
        """The sizes that keep up, each with a less busy subtask than any smaller one.

        Under a hash, one more subtask can happen to divide the keys worse.
        """
        best, first = FULL, min(math.floor(max(self.demand.values()) / FULL) + 1, self.most)
        for size in range(max(first, self.fewest), self.most + 1):
            if (ror := self.ror(size)) < best:
                best = ror * FULL
                yield size
            if best <= IDLE or self._hottest_key() >= best:
                return

    def _each(self, size: int) -> dict[str, float]:
        if size not in self._rors:
            self._rors[size] = {n: ror * self._share(n, size) for n, ror in self.demand.items()}
        return self._rors[size]

    def _share(self, name: str, size: int) -> float:
        """The largest share of the operator's input that one subtask gets."""
        receivers = Receivers([1.0] * size, [False] * size, self._node(name).keys)
        rules = (GROUPINGS[grouping].shares for grouping in self._groupings(name))
        return min((float(rule(receivers).max()) for rule in rules), default=1 / size)

    def _hottest_key(self) -> float:
        """The ROR that a single key causes, which no parallelism lowers."""
        return max(
            ror * keys.hottest
            if (keys := self._node(name).keys) is not None and self._groupings(name) == {"hash"}
            else 0.0
            for name, ror in self.demand.items()
        )

    def _groupings(self, name: str) -> set[str]:
        operator = self.job.dag[name]
        return {operator.grouping_from(upstream) for upstream in operator.inputs}

    def _node(self, name: str) -> Node:
        return self.job.network.nodes[self.job.network.operators[name][0]]
