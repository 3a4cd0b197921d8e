"""Reading the tuple engine's counters, across rollbacks and rescales."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.jit import Rows
from tupleflow.models.ticks import SECOND
from tupleflow.sim.clock import Clock
from tupleflow.sim.discrete.arrays import EVENTS_AT_A_TIME, Arrays, raw
from tupleflow.sim.discrete.roles import bits_sent, roles_of
from tupleflow.sim.kernel import state as kernel
from tupleflow.sim.kernel.readings import Gauges, read_stations, scout, take_samples
from tupleflow.sim.load.traffic import Traffic
from tupleflow.sim.metrics.counters import ALIVE, BUCKETS, ENTERED, READING
from tupleflow.sim.metrics.measurement import Cuts, Floats, Measurement, Totals
from tupleflow.sim.metrics.recorder import Recorder

_ARRIVALS_AT_A_TIME = 20_000_000


class Monitor(Recorder):
    """`fed(flow, now)` counts a flow's arrivals, where content feeds the flows.

    Speed trick: with `ahead`, it runs the kernel itself up to the next SimPy event.
    """

    def __init__(
        self,
        env: Clock,
        arrays: Arrays,
        traffic: Traffic,
        fed: Callable[[int, int], int] | None,
        ahead: bool,
    ) -> None:
        super().__init__(env, traffic)
        self._arrays, self._fed, self._ahead = arrays, fed, ahead
        self._gauges = Gauges(
            scouts=kernel.zeroed(kernel.CURSOR, len(traffic.flows)),
            roles=None,
            bases=None,
            readings=np.zeros((0, READING)),
            before=None,
            counted=np.zeros(BUCKETS, np.int64),
            samples=self._samples,
            queues=self._queues,
            planned=np.zeros(2),
        )
        self._planned_base = np.zeros(0)
        self._earlier_pairs: dict[int, Floats] = {}  # from before the last rescale
        self._without_station = self._entering = np.zeros(0, np.int64)

    def start(self) -> None:
        """Call once the stations are connected."""
        self._bounds = [self.resume()]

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
        self._note_peaks()
        return super().finish(end, cuts, exhausted, started)

    def _run_ahead(self, times: Rows) -> int:
        return self._take(times, EVENTS_AT_A_TIME) if self._ahead else 0

    def _take(self, times: Rows, budget: int) -> int:
        self._reserve(len(times))
        gauges = self._gauges
        if gauges.samples is not self._samples:
            gauges = self._gauges = gauges._replace(samples=self._samples, queues=self._queues)
        gauges.planned[:] = self._traffic.ror_now, len(self._traffic.active)
        taken = take_samples(self._arrays.state, gauges, self._taken, times, budget)
        self._taken += taken
        return taken

    def _totals(self, time: float, now: int) -> Totals:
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
