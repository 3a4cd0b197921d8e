"""Closing in on the highest sustained load from both sides."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from tupleflow.experiments.tasks.target import Target
from tupleflow.sim.output.result import Result


@dataclass(frozen=True)
class Finding:
    """What the runs at one load showed."""

    load: float
    missed: str | None
    sure: bool  # or else longer runs, or more of them, could find otherwise
    result: Result
    means: Mapping[str, float] = field(default_factory=dict)  # of p99 and loss, if it kept up


@dataclass
class Bracket:
    """The highest load that is surely sustained, the lowest that surely is not, and those in
    between."""

    least: float
    most: float
    below: Finding | None = None
    above: Finding | None = None
    unsure: list[Finding] = field(default_factory=list)

    @property
    def sustained(self) -> float:
        return self.below.load if self.below else 0.0

    def narrow(self, test: Callable[[float], Finding], start: float, precision: float) -> None:
        """Step away from `start`, ever faster, until both ends are found. Then halve the gaps."""
        self.unsure, step = [], 1 + 0.99 * precision
        load = self._next(step, precision) if self.below and self.above else start
        while load is not None:
            found = test(load)
            if not found.sure:
                self.unsure.append(found)
            elif found.missed:
                self.above, self.unsure = found, [x for x in self.unsure if x.load < load]
            else:
                self.below, self.unsure = found, [x for x in self.unsure if x.load > load]
            load, step = self._next(step, precision), min(step**2, 16)

    def threshold(self, target: Target) -> float:
        """Where a figure crosses its limit or, if it is the queues that break, the highest load
        that is shown to be sustained."""
        if self.below is None or self.above is None:
            return self.sustained
        limit = {"p99": target.p99, "loss": target.loss}.get(str(self.above.missed))
        between = sorted([self.below, *self.unsure, self.above], key=lambda each: each.load)
        before, after = next(pair for pair in pairwise(between) if pair[1].missed)
        if limit is None or after.missed != self.above.missed or not after.means:
            return before.load
        low, high = before.means[str(after.missed)], after.means[str(after.missed)]
        return before.load + (after.load - before.load) * (limit - low) / (high - low)

    def is_within(self, precision: float) -> bool:
        if self.below is None or self.above is None:
            return not self.unsure
        # An answer that cannot be interpolated lies at the lower end, and not in the middle.
        return self.above.load <= self.below.load * (1 + precision * (1 + bool(self.above.means)))

    def _next(self, step: float, precision: float) -> float | None:
        loads = sorted(each.load for each in (self.below, *self.unsure, self.above) if each)
        if self.below is None and loads[0] > self.least:
            return max(loads[0] / step, self.least)
        if self.above is None and loads[-1] < self.most:
            return min(loads[-1] * step, self.most)
        if self.below is None or self.above is None or self.is_within(precision):
            return None
        low, high = max(loads[:2], loads[-2:], key=lambda gap: gap[1] / gap[0])
        # It is no use to place the ends more finely than the runs can tell loads apart.
        finest = max(precision / 2, (loads[-2] / loads[1] - 1) / 2)
        return math.sqrt(low * high) if high > low * (1 + finest) else None
