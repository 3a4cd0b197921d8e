"""The search for the least parallelism on one cluster."""

import math
from bisect import bisect_left
from collections.abc import Iterator

from tupleflow.experiments.tasks.size.fitting import Fit, Fitter
from tupleflow.experiments.tasks.size.needs import Needs, Sizes, changed
from tupleflow.experiments.tasks.size.sizer import Sizer
from tupleflow.experiments.tasks.size.tester import Tester
from tupleflow.models.errors import some
from tupleflow.models.job import Job
from tupleflow.models.network.stations import Resource
from tupleflow.models.placement.placement import NoRoomError
from tupleflow.sim.output.numbers import digits
from tupleflow.sim.output.verdict import named

GAIN = 0.98  # Twice the hosts or subtasks help if they leave at most this share of a shortfall.
_LATE, _LOSSY, _BEHIND, _UNFIT = range(4)  # the kinds of shortfall, the worst last
_LIGHT = 0.5  # an ROR below which no other placement saves much waiting
_GROWTH = (1, 1.3, 2, 4)  # of the least number of subtasks, to leave headroom...
_FOR_LATENCY = (10, 50)  # ...and to shorten queues
_ENOUGH = 3e8  # plain hops, for finding sizes that meet the target and again for lowering them


class ClusterSizer(Sizer):
    """Only sizes that fit by arithmetic are simulated. They can still fall behind, as a subtask
    slows down while it shares cores, and more subtasks can be better or worse."""

    def __init__(self, job: Job, needs: Needs, tester: Tester) -> None:
        super().__init__(job, needs, tester)
        self.fitter, self._budget = Fitter(job, needs), math.inf

    def first(self) -> Sizes:
        """Short runs try several sizes, and only the likeliest undecided one gets long runs."""
        self._most_effort, self._budget = 0, math.inf
        if self.needs.overloaded() is None:
            for fit in self._candidates():
                if self.meets(fit.sizes):
                    return fit.sizes
        if unsure := [sizes for sizes, (found, _) in self._findings.items() if not found.final]:
            self._most_effort = math.inf if self.tester.spent < _ENOUGH else 1
            if self.meets(sizes := min(unsure, key=self._demand)):
                return sizes
        return min(self._findings, key=self.shortfall, default=None) or self._placeable()

    def least(self, sizes: Sizes) -> Sizes:
        """The runs may be four times as long as those that confirmed these sizes."""
        self._most_effort = self.finding(sizes).effort + 1
        self._budget, steps = self.tester.spent + _ENOUGH, self.fitter.steps_to(sizes)
        if self.tester.engine != "fluid":  # Runs on tuples take long near the limit.
            sizes = steps[bisect_left(steps, True, 0, len(steps) - 1, key=self.meets)]
        self.fitter.shrink(subtasks := self.needs.subtasks(sizes))
        front = (fit for fit in self.fitter.front() if self._fits(fit))
        smaller = [fit.sizes for fit in front if fit.subtasks < subtasks]
        sizes = super().least(self._first_to_meet([*smaller, sizes]))
        if self.tester.spent > self._budget:
            self.notes.append("The search ran out of its budget of hops: fewer subtasks may do.")
        return sizes

    def shortfall(self, sizes: Sizes) -> tuple[int, float]:
        """How far these sizes are from the target: the kind of miss, and its figure."""
        if not self._is_possible(sizes):
            return _UNFIT, self.fitter.best().peak
        found = self.finding(sizes)
        kinds = {"p99": (_LATE, "latency_p99"), "loss": (_LOSSY, "dropped_share")}
        kind, figure = kinds.get(str(found.missed), (_BEHIND, "demand"))
        return kind, found.result.summary[figure]

    def obstacle(self, sizes: Sizes) -> str:
        needs, fit = self.needs, self.fitter.fit(sizes)
        if cause := needs.overloaded():
            return cause
        if error := self.fitter.fit(needs.least).error:
            return f"Keeping up takes {needs.listed(needs.least)}, which does not fit: {error}."
        if fit.peak < _LIGHT and self.shortfall(sizes)[0] == _LATE:
            return f"No ROR is above {fit.peak:.0%}, so it takes faster subtasks or shorter delays."
        station, more = fit.busiest, ""
        assert station is not None
        where = named(station)
        if isinstance(station, Resource):
            if station.kind == "cores" and needs.cores >= (cores := self._cores()):
                more = f" The load takes {digits(needs.cores)} cores, of {digits(cores)} in all."
            elif kept := self._kept_at(sizes, station):
                more = f" It serves {some(kept)}, whose parallelism task=size does not change."
        else:
            errors = (
                x.error for x in self.fitter.fits.values() if isinstance(x.error, NoRoomError)
            )
            if where not in needs.fixed and (error := next(errors, None)):
                more = f" More subtasks do not fit: {error}."
        return f"What binds is {where}, at a planned ROR of {fit.peak:.0%}.{more}"

    def _is_possible(self, sizes: Sizes) -> bool:
        affordable = sizes in self._findings or self.tester.spent <= self._budget
        return affordable and self._fits(self.fitter.fit(sizes))

    def _fits(self, fit: Fit) -> bool:
        return not fit.excess and fit.peak <= 1 - self.tester.headroom

    def _fewer(self, sizes: Sizes, at: int) -> list[Sizes]:
        below = sizes[at] * (1 - self.tester.headroom)
        fewer = (changed(sizes, at, n) for n in self.fitter.near(sizes, at) if n < below)
        return list(filter(self._is_possible, fewer))

    def _candidates(self) -> Iterator[Fit]:
        """Ever larger ones while that lowers the p99, and then what a search finds."""
        last, p99 = 0, math.inf
        for factor in _GROWTH + _FOR_LATENCY * (self.tester.target.p99 is not None):
            yield (fit := self.fitter.evened(self.needs.grown(factor)))
            if fit.subtasks >= 2 * last and (miss := self.shortfall(fit.sizes))[0] == _LATE:
                if miss[1] > GAIN * p99:
                    break
                last, p99 = fit.subtasks, miss[1]
        if self.fitter.best().peak >= _LIGHT:
            self.fitter.improve()
        yield self.fitter.best()
        yield from self.fitter.front()[:1]

    def _cores(self) -> float:
        """Of the whole cluster, at the speed of its fastest."""
        hosts = self.job.cluster.machines if self.job.cluster else []
        return sum(x.free_cores * x.core_speed for x in hosts) / max(x.core_speed for x in hosts)

    def _demand(self, sizes: Sizes) -> float:
        return self._findings[sizes][0].result.summary["demand_high"] or math.inf

    def _placeable(self) -> Sizes:
        """Small sizes that come near to fitting, cut down if slots or memory take none."""
        self.fitter.fit(sizes := self.needs.least)
        while self.fitter.best().error and max(sizes, default=1) > 1:
            self.fitter.fit(sizes := tuple(min(n, max(sizes) * 19 // 20) for n in sizes))
        best = self.fitter.best()
        alike = (x for x in self.fitter.fits.values() if x.busiest == best.busiest)
        return min((x.subtasks, x.sizes) for x in alike if x.peak <= 1.1 * best.peak)[1]

    def _kept_at(self, sizes: Sizes, resource: Resource) -> list[str]:
        """The operators of fixed parallelism that load a host or one end of a link."""
        network, is_link = self.sized(sizes).network, resource.kind == "link"
        tail, _, head = resource.label.partition(" -> ")
        found = [at for at in network.hosts.get(tail, ()) if network.out_edges[at] or not is_link]
        found += [at for at in network.hosts.get(head, ()) if at not in network.sources]
        nodes = [network.nodes[at] for at in found]
        names = {node.operator for node in nodes if is_link or node.capacity}
        return [name for name in self.needs.fixed if name in names]
