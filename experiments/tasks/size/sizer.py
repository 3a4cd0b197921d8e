"""The search for the least parallelism, where each subtask has a core to itself."""

import math
from bisect import bisect_left
from collections.abc import Sequence

from tupleflow.experiments.tasks.size.groups import IDLE
from tupleflow.experiments.tasks.size.needs import Needs, Sizes, changed
from tupleflow.experiments.tasks.size.tester import Finding, Tester
from tupleflow.models.errors import InputError
from tupleflow.models.job import Job
from tupleflow.sim.autoscalers.groups import resized

_LARGER = 1.02  # the least factor between two sizes that are worth telling apart on dear runs


class Sizer:
    """Start where arithmetic says that each operator keeps up. Add subtasks where they save the
    most waiting until simulation meets the target, then take away each that it can do without."""

    def __init__(self, job: Job, needs: Needs, tester: Tester) -> None:
        self.job, self.needs, self.tester = job, needs, tester
        self.notes: list[str] = []
        self._most_effort = math.inf
        self._findings: dict[Sizes, tuple[Finding, float]] = {}  # with the effort that was allowed

    def first(self) -> Sizes:
        """Sizes that meet the target, or else those that come nearest."""
        return self._first_to_meet(self.needs.ladder)

    def least(self, sizes: Sizes) -> Sizes:
        """From sizes that meet the target."""
        while (smaller := self._trimmed(sizes)) != sizes:
            sizes = smaller
        return sizes

    def confirmed(self, sizes: Sizes) -> Sizes | None:
        """The sizes that a search ended with, once the later stages have checked them. If one
        refutes them, the search must be made anew, unless larger ones that it met will do."""
        while not (found := self.finding(sizes)).missed:
            found = self.tester.confirm(self.sized(sizes), found)
            self._findings[sizes] = found, math.inf
            if not found.missed:
                break
            # A search on the tuples that confirm the fluid engine would take too long.
            trail = self._trail(sizes) if found.stage.confirms else []
            if (larger := next(filter(self.meets, trail), None)) is None:
                return None
            sizes = larger
            self.notes.append(
                "Tuples refuted the fluid engine's least size: fewer subtasks may do."
            )
        return sizes

    def meets(self, sizes: Sizes) -> bool:
        return self._is_possible(sizes) and self.finding(sizes).missed is None

    def finding(self, sizes: Sizes) -> Finding:
        found, allowed = self._findings.get(sizes, (None, 0))
        if (
            found is None
            or (not found.final and allowed < self._most_effort)
            or self.tester.has_more_for(found)
        ):
            found = self.tester.test(self.sized(sizes), self._most_effort, found)
            self._findings[sizes] = found, self._most_effort
        return found

    def sized(self, sizes: Sizes) -> Job:
        return resized(self.job, self.needs.by_name(sizes))

    def obstacle(self, sizes: Sizes) -> str:
        """Why nothing does better than these sizes, which miss the target."""
        needs = self.needs
        rors = {name: needs.demand[name] for name in needs.fixed} | {
            ", ".join(group.demand): group.ror(size)
            for group, size in zip(needs.groups, sizes, strict=True)
        }
        name = max(rors, key=lambda each: rors[each])
        if rors[name] <= 2 * IDLE:
            return "Its subtasks are nearly idle, so only faster ones or shorter delays would help."
        return needs.overloaded() or f"The ROR of {name} cannot be brought below {rors[name]:.0%}."

    def _is_possible(self, sizes: Sizes) -> bool:
        """A small job can lack a host that is to fail, as its hosts are mere labels."""
        try:
            self.tester.run.scenario(self.sized(sizes))
        except InputError:
            return False
        return True

    def _trail(self, sizes: Sizes) -> list[Sizes]:
        """Ever larger sizes that have not missed the target."""
        trail, subtasks = [sizes], self.needs.subtasks
        for other in sorted(self._findings, key=subtasks):
            if not self._findings[other][0].missed and subtasks(other) > _LARGER * subtasks(
                trail[-1]
            ):
                trail.append(other)
        return trail[1:]

    def _first_to_meet(self, ladder: Sequence[Sizes]) -> Sizes:
        """The first that meets the target, or else the last. Small jobs are tried first."""
        low, high, last = 0, 0, len(ladder) - 1
        while not self.meets(ladder[high]):
            if high == last:
                return ladder[last]
            low, high = high + 1, min(3 * high + 1, last)
        return ladder[bisect_left(ladder, True, low, high, key=self.meets)]

    def _trimmed(self, sizes: Sizes) -> Sizes:
        for at in range(len(sizes)):
            trials = self._fewer(sizes, at)
            if any(map(self.meets, trials[-2:])):
                found = trials[bisect_left(trials, True, 0, len(trials) - 1, key=self.meets)]
                sizes = found if self.meets(found) else trials[-2]
        return sizes

    def _fewer(self, sizes: Sizes, at: int) -> list[Sizes]:
        """With fewer subtasks in one group, in rising order."""
        fewer = sorted({sizes[at] - 1, *(n for n in self.needs.options[at] if n < sizes[at])})
        return [changed(sizes, at, n) for n in fewer if self.needs.groups[at].keeps_up(n)]
