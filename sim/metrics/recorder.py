"""The SimPy process that samples a run, and keeps its totals at the bounds of its batches."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from time import process_time

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.jit import Rows
from tupleflow.models.ticks import NEVER, SECOND, nanoseconds
from tupleflow.sim.clock import Clock, Process
from tupleflow.sim.load.traffic import Traffic
from tupleflow.sim.metrics.counters import ALIVE, SAMPLE
from tupleflow.sim.metrics.measurement import Cuts, Floats, Measurement, Totals
from tupleflow.sim.metrics.station_index import StationIndex
from tupleflow.sim.metrics.warmup import best_cut

_FIRST_ROWS = 128


class Recorder(ABC):
    """Each engine says how its counters are read."""

    def __init__(self, env: Clock, traffic: Traffic) -> None:
        self._env, self._traffic = env, traffic
        self.index = StationIndex(traffic.network)
        self._samples = np.zeros(_FIRST_ROWS, SAMPLE)
        self._queues = np.zeros((_FIRST_ROWS, len(self.index.operators) + 1))  # 0 is no operator
        self._taken = 0
        self._bounds: list[Totals] = []
        self._first_bound = 0.0
        self._planned = self._peaks = np.zeros(0)  # `_planned` is up to the last rescale

    @abstractmethod
    def sample(self) -> None: ...

    @abstractmethod
    def _totals(self, time: float, now: int) -> Totals:
        """They are said to be of `time` (s). The engine stands at `now` (ns)."""

    def _run_ahead(self, times: Rows) -> int:
        """Take samples at these times (ns) without SimPy, if it can. Return how many it took."""
        return 0

    def pairs(self) -> Mapping[int, Floats]:
        """By the row of each edge into an exchange: its tuples so far to each receiver."""
        return {}

    def totals(self) -> Totals:
        return self._totals(self._env.now, self._env.ticks)

    def run(
        self, expected: float, rows: int, bounds: Sequence[float], done: Callable[[], bool]
    ) -> Process:
        """Sample `rows` times in the `expected` seconds, then ever more rarely, until `done`. Keep
        the totals at the `bounds` (s) of the batches, the first of which ends the fixed warm-up."""
        env, row = self._env, 1
        times = np.round(np.arange(rows + 1) * expected / rows * SECOND).astype(np.int64)
        times[-1] = nanoseconds(expected)
        self._first_bound = bounds[0]
        to_keep = [(NEVER, math.inf), *((nanoseconds(at), at) for at in reversed(bounds) if at)]
        while row <= rows:
            yield env.at((now := min(times[row], to_keep[-1][0])) / SECOND)
            if now == to_keep[-1][0]:
                self._keep(to_keep.pop()[1], now)
            if now < times[row]:
                continue
            if done():
                return
            self.sample()
            row += 1
            free = min(rows, int(times.searchsorted(nanoseconds(env.peek()))))
            while (end := min(free, int(times.searchsorted(to_keep[-1][0], "right")))) > row:
                row += self._run_ahead(times[row:end])
                if times[row - 1] != to_keep[-1][0]:
                    break
                self._keep(to_keep[-1][1], to_keep.pop()[0])
        interval = max(expected / rows, 1e-9)
        while True:
            interval *= 1.03
            yield env.timeout(interval)
            if done():
                return
            self.sample()

    def finish(
        self, end: float, cuts: Cuts, exhausted: NDArray[np.bool_], started: float
    ) -> Measurement:
        """`end` (s) may lie before now, if nothing has happened since. `started` is a CPU time."""
        self.sample()
        last = self._totals(end, self._env.ticks)
        last.readings[self.index.rows, ALIVE] -= self._env.ticks - end * SECOND
        samples, queues = self._samples[: self._taken], self._queues[: self._taken, 1:]
        samples["time"] = np.minimum(samples["time"], round(end * SECOND))
        bounds = self._bounds
        times = [totals.time for totals in bounds]
        warmup = bounds[times.index(best_cut(samples, cuts(times)))]
        cpu_s, peaks = process_time() - started, self._peaks
        return Measurement(
            self.index, warmup, last, samples, queues, peaks, bounds, exhausted, cpu_s,
            self.pairs(),
        )  # fmt: skip

    def _reserve(self, more: int) -> None:
        """Make room for so many more samples."""
        if (rows := self._taken + more) > len(self._samples):
            self._samples = np.concatenate([self._samples, np.zeros(rows, SAMPLE)])
            self._queues = np.pad(self._queues, ((0, rows), (0, 0)))

    def _keep(self, time: float, now: int) -> None:
        if time == self._first_bound:
            self._bounds.clear()
        self._bounds.append(self._totals(time, now))
