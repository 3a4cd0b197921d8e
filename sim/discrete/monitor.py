"""The SimPy process that samples a run, and keeps its totals at the bounds of its batches."""

import math
from collections.abc import Callable, Sequence
from time import process_time

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.jit import Rows
from tupleflow.models.ticks import NEVER, SECOND, nanoseconds
from tupleflow.sim.clock import Clock, Process
from tupleflow.sim.discrete.arrays import EVENTS_AT_A_TIME, Arrays, raw
from tupleflow.sim.discrete.roles import bits_sent, roles_of
from tupleflow.sim.kernel import state as kernel
from tupleflow.sim.kernel.readings import Gauges, read_stations, scout, take_samples
from tupleflow.sim.load.traffic import Traffic
from tupleflow.sim.metrics.counters import ALIVE, BUCKETS, ENTERED, READING, SAMPLE
from tupleflow.sim.metrics.measurement import Cuts, Floats, Measurement, Totals
from tupleflow.sim.metrics.station_index import StationIndex
from tupleflow.sim.metrics.warmup import best_cut

_ARRIVALS_AT_A_TIME = 20_000_000
_FIRST_ROWS = 128


class Monitor:
    """`fed(flow, now)` counts a flow's arrivals, where content feeds the flows."""

    def __init__(
        self, env: Clock, arrays: Arrays, traffic: Traffic, fed: Callable[[int, int], int] | None
    ) -> None:
        self._env, self._arrays, self._traffic, self._fed = env, arrays, traffic, fed
        self.index = StationIndex(traffic.network)
        self._gauges = Gauges(
            scouts=kernel.zeroed(kernel.CURSOR, len(traffic.flows)),
            roles=None,
            bases=None,
            readings=np.zeros((0, READING)),
            before=None,
            counted=np.zeros(BUCKETS, np.int64),
            samples=np.zeros(_FIRST_ROWS, SAMPLE),
            queues=np.zeros((_FIRST_ROWS, len(self.index.operators) + 1)),
            planned=np.zeros(2),
        )
        self._taken = 0
        self._bounds: list[Totals] = []
        self._first_bound = 0.0
        self._planned = self._planned_base = self._peaks = np.zeros(0)
        self._earlier_pairs: dict[int, Floats] = {}  # from before the last rescale
        self._without_station = self._entering = np.zeros(0, np.int64)

    def start(self) -> None:
        """Call once the stations are connected."""
        self._bounds = [self.resume()]

    def run(
        self,
        expected: float,
        rows: int,
        bounds: Sequence[float],
        ahead: bool,
        done: Callable[[], bool],
    ) -> Process:
        """Sample `rows` times in the `expected` seconds, then ever more rarely, until `done`. Keep
        the totals at the `bounds` (s) of the batches, the first of which ends the fixed warm-up.

        Speed trick: with `ahead`, it runs the kernel itself up to the next SimPy event.
        """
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
            free = min(rows, int(times.searchsorted(nanoseconds(env.peek())))) if ahead else 0
            while (end := min(free, int(times.searchsorted(to_keep[-1][0], "right")))) > row:
                row += self._take(times[row:end], EVENTS_AT_A_TIME)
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

    def read(self, now: int) -> Floats:
        """Each station's totals so far, by its row in the index. The array is reused."""
        gauges = self._gauges
        read_stations(self._arrays.state, now, gauges.roles, gauges.bases, gauges.readings)
        readings: Floats = gauges.readings
        return readings

    def offered(self, now: int) -> Rows:
        """How many tuples of each flow have arrived."""
        self._scout(now)
        return np.maximum(self._gauges.scouts["count"], self._arrays.state.cursors["count"])

    def pairs(self) -> dict[int, Floats]:
        """By the row of each edge into an exchange: its tuples so far to each receiver."""
        layout, counts = self._arrays.layout, self._arrays.state.pairs
        first_edge, found = len(layout.network.nodes), dict(self._earlier_pairs)
        for edge, own in layout.pairs.items() if layout.network.counts_pairs else ():
            row = int(self.index.rows[first_edge + edge])
            found[row] = _added(found[row], counts[own]) if row in found else counts[own]
        return found

    def sample(self) -> None:
        self._scout(now := self._env.ticks)
        self._take(np.array([now]), 0)

    def suspend(self) -> None:
        """Call before the kernel's counters are rolled back or replaced, and `resume` after."""
        self.sample()
        totals = self.totals()
        self._gauges, self._planned = (
            self._gauges._replace(readings=totals.readings),
            totals.planned,
        )
        self._note_peaks()

    def retire(self) -> None:
        """Like `suspend`, before a rescale."""
        self.suspend()
        self._earlier_pairs = self.pairs()

    def resume(self) -> Totals:
        index, layout = self.index, self._arrays.layout
        network = layout.network
        if network is not index.network:
            index.enrol(network)
        slots = np.array(layout.slot)
        self._without_station, self._entering = (slots == 0).nonzero()[0], np.zeros(0, np.int64)

        totals = index.widen(self._gauges.readings)
        self._peaks, self._planned = index.widen(self._peaks), index.widen(self._planned)
        self._planned_base = np.zeros(len(slots))
        self._gauges = self._gauges._replace(
            roles=roles_of(self._arrays, index), bases=np.zeros_like(totals), readings=totals.copy()
        )
        first = self.totals()
        self._planned_base = (self._planned - first.planned)[index.rows]
        self._gauges = self._gauges._replace(
            bases=totals - first.readings, readings=totals, before=totals.copy()
        )
        self.sample()
        return first

    def finish(
        self, end: float, cuts: Cuts, exhausted: NDArray[np.bool_], started: float
    ) -> Measurement:
        """`end` (s) may lie before now, if nothing has happened since. `started` is a CPU time."""
        self.sample()
        self._note_peaks()
        last = self._totals(end, self._env.ticks)
        last.readings[self.index.rows, ALIVE] -= self._env.ticks - end * SECOND
        samples, queues = (
            self._gauges.samples[: self._taken],
            self._gauges.queues[: self._taken, 1:],
        )
        samples["time"] = np.minimum(samples["time"], round(end * SECOND))
        bounds = self._bounds
        times = [totals.time for totals in bounds]
        warmup = bounds[times.index(best_cut(samples, cuts(times)))]
        cpu_s = process_time() - started
        return Measurement(
            self.index,
            warmup,
            last,
            samples,
            queues,
            self._peaks,
            bounds,
            exhausted,
            cpu_s,
            True,
            self.pairs(),
        )

    def _take(self, times: Rows, budget: int) -> int:
        gauges = self._gauges
        if (rows := self._taken + len(times)) > len(gauges.samples):
            gauges = self._gauges = gauges._replace(
                samples=np.concatenate([gauges.samples, np.zeros(rows, SAMPLE)]),
                queues=np.pad(gauges.queues, ((0, rows), (0, 0))),
            )
        gauges.planned[:] = self._traffic.ror_now, len(self._traffic.active)
        taken = take_samples(self._arrays.state, gauges, self._taken, times, budget)
        self._taken += taken
        return taken

    def _keep(self, time: float, now: int) -> None:
        if time == self._first_bound:
            self._bounds.clear()
        self._bounds.append(self._totals(time, now))

    def totals(self) -> Totals:
        return self._totals(self._env.now, self._env.ticks)

    def _totals(self, time: float, now: int) -> Totals:
        """They are said to be of `time` (s). The kernel stands at `now` (ns)."""
        arrays, rows, bases = self._arrays, self.index.rows, self._gauges.bases
        readings, state = self.read(now).copy(), arrays.state
        if len(edges := self._without_station):  # For a hand-over, count the branches taken.
            if len(self._entering) != len(state.branches):
                nodes = len(arrays.layout.network.nodes)
                self._entering = np.array(arrays.routing.edges[: len(state.branches)]) + nodes
            sent, at = np.bincount(self._entering, state.branches["sent"], len(rows)), rows[edges]
            readings[at, ENTERED] = bases[at, ENTERED] + sent[edges]
            readings[at, ALIVE] = bases[at, ALIVE] + now
        if arrays.layout.network.cluster is not None:
            at = rows[arrays.layout.network.first_link :]
            readings[at, ENTERED] = bases[at, ENTERED] + bits_sent(arrays, (readings - bases)[rows])
        planned = self._planned.copy()
        planned[rows] = self._planned_base + self._traffic.planned_work(now / SECOND)
        flows = raw(state.flows).copy().view(kernel.FLOW_STATE)
        sent = state.cursors["count"].copy()
        return Totals(
            time, readings, planned, flows, state.histogram.copy(), self.offered(now), sent
        )

    def _note_peaks(self) -> None:
        roles, peaks = self._gauges.roles, self._arrays.state.stations["peak"]
        self._peaks[roles["row"]] = np.maximum(self._peaks[roles["row"]], peaks[roles["slot"]])

    def _scout(self, now: int) -> None:
        scouts = self._gauges.scouts
        if self._fed is not None:
            for flow in self._traffic.routes:
                scouts["count"][flow] = self._fed(flow, now)
            return
        while not scout(self._arrays.state, scouts, now, _ARRIVALS_AT_A_TIME):
            pass  # Back in Python, Ctrl-C is seen.


def _added(one: Floats, other: Floats) -> Floats:
    """Counts for receivers before and after a rescale, which may differ in number."""
    length = max(len(one), len(other))
    return np.asarray(np.pad(one, (0, length - len(one))) + np.pad(other, (0, length - len(other))))
