"""The expected rate of flows that follow a day or a trace, and the peaks that it causes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tupleflow.models.arrivals import CONSTANT, POISSON, Arrivals
from tupleflow.models.network.route import Route
from tupleflow.models.routing.planner import Planner
from tupleflow.models.workload import Flow
from tupleflow.sim.metrics.measurement import Floats

MOST_SHAPES = 1000
_MOST_CELLS = 4_000_000  # of an array; past it, steps are merged
_MOST_PERIODS = 100  # of a load that repeats, whose steps are told apart
_PEAK, _PEAK_SHARE = 60.0, 0.01  # A peak lasts a minute, or that share of a shorter load.
_NEAR = 0.995  # of a station's peak, which is as good as that peak

Shape = tuple[Arrivals | None, float, float]  # a process that varies, a start and an end


class Profile:
    """Flows of one shape rise and fall together. `levels` are multiples of their mean rates, with
    a column for each shape, and `loads` have a row for each shape. Times are seconds."""

    def __init__(
        self, flows: Sequence[Flow], shapes: Mapping[Shape, list[int]], end: float
    ) -> None:
        self._flows, self._shapes = flows, shapes
        varying = [(process, start) for process, start, _ in shapes if process]
        periods = [start + process.lengths.sum() for process, start in varying if process.repeats]
        self._is_traced = not periods
        end = min(max([end, *periods]), max(stop for _, _, stop in shapes))
        bounds = [np.array([0, end, *(time for shape in shapes for time in shape[1:])])]
        for process, start in varying:
            span = process.lengths.sum()
            rounds = np.arange(min((end - start) / span, _MOST_PERIODS) if process.repeats else 1)
            bounds.append((start + span * rounds[:, None] + np.cumsum(process.lengths)).ravel())
        times = np.unique(np.minimum(np.concatenate(bounds), end))
        self._times = np.append(times[: -1 : 1 + len(times) * len(shapes) // _MOST_CELLS], end)
        longest = max(process.lengths.sum() for process, _ in varying)
        self._stretch = min(_PEAK, _PEAK_SHARE * min(longest, end))

    def tuples(self, times: Sequence[float]) -> Floats:
        """Each flow's expected tuples between each two `times`."""
        tuples = np.zeros((len(times) - 1, len(self._flows)))
        seconds = np.diff(self._played(np.array(times)), axis=0)
        for own, members in zip(seconds.T, self._shapes.values(), strict=True):
            tuples[:, members] = np.outer(own, [self._flows[at].rate for at in members])
        return tuples

    def loads(self, routes: Mapping[int, Route], planner: Planner) -> Floats:
        """What the flows of each shape put on each station at their mean rates."""
        loads = np.zeros((len(self._shapes), len(planner.network.stations)))
        for row, members in zip(loads, self._shapes.values(), strict=True):
            rates: dict[Route, float] = defaultdict(float)
            for at in filter(routes.__contains__, members):
                rates[routes[at]] += self._flows[at].rate
            for route, rate in rates.items():
                stations, gains = planner.ledger.cache.footprint(route)
                np.add.at(row, stations, rate * gains)
        return loads

    def peak(self, loads: Floats, since: float = 0.0) -> Floats:
        """Each station's load in its own busiest stretch."""
        return _highest(self._levels(since), loads)[0]

    def closing(self, loads: Floats) -> Floats:
        """Each station's highest mean load over a time that ends with the traces. It has cleared
        its backlog by then only if it can carry that."""
        played, left = self._played(self._times), self._times[-1] - self._times[:-1, None]
        long = left[:, 0] >= self._stretch
        return _highest(((played[-1] - played[:-1]) / left)[long] * self._is_traced, loads)[0]

    def at_peaks(self, loads: Floats) -> list[list[Flow]]:
        """Steady workloads, few of them, of which one or another brings each station its peak."""
        peaks, levels = _highest(self._levels(0.0), loads)
        workloads, left = [], peaks > 0
        while left.any():
            choices = np.unique(levels[left], axis=0)
            reached = choices @ loads >= _NEAR * peaks
            best = int(reached[:, left].sum(axis=1).argmax())
            workloads.append(self._steady(choices[best]))
            left &= ~reached[best]
        return workloads

    def _steady(self, levels: Floats) -> list[Flow]:
        flows: dict[int, Flow | None] = dict(enumerate(self._flows))
        for level, members in zip(levels.tolist(), self._shapes.values(), strict=True):
            for at in members:
                flows[at] = _steady(self._flows[at], level) if level > 1e-9 else None
        return [flow for flow in flows.values() if flow]

    def _levels(self, since: float) -> Floats:
        """Their means in each stretch that begins or ends with a step."""
        begins = np.concatenate([self._times, self._times - self._stretch])
        last = self._times[-1] - self._stretch
        begins = np.clip(begins, min(since, last), last)
        return (self._played(begins + self._stretch) - self._played(begins)) / self._stretch

    def _played(self, times: Floats) -> Floats:
        """The integrals of the levels up to each time."""
        columns = []
        for process, start, end in self._shapes:
            seconds = np.clip(times, start, max(start, end)) - start
            if process is not None:
                bounds = np.append(0, np.cumsum(process.lengths))
                sums = np.append(0, np.cumsum(process.lengths * process.factors))
                rounds = seconds // bounds[-1] * process.repeats
                seconds = rounds * sums[-1] + np.interp(seconds - rounds * bounds[-1], bounds, sums)
            columns.append(seconds)
        return np.column_stack(columns)


def _steady(flow: Flow, level: float) -> Flow:
    process = flow.process
    if process.varies:
        process = POISSON if process.poisson else CONSTANT
    return replace(flow, rate=flow.rate * level, arrivals=process, tuples=None, start=0, stop=None)


def _highest(levels: Floats, loads: Floats) -> tuple[Floats, Floats]:
    """Each station's highest load, and the levels at which it has that."""
    top = levels[levels.sum(axis=1).argmax()]
    levels = np.vstack([top, levels[(levels > top).any(axis=1)]])  # Speed trick: few are left.
    parts = np.array_split(loads, 1 + len(levels) * loads.shape[1] // _MOST_CELLS, axis=1)
    levels = levels[np.concatenate([(levels @ part).argmax(axis=0) for part in parts])]
    return (levels * loads.T).sum(axis=1), levels
