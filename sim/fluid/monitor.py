"""Reading the fluid engine's counters."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.jit import Rows, compiled_bare
from tupleflow.models.ticks import SECOND
from tupleflow.sim.clock import Clock
from tupleflow.sim.fluid.arrays import Arrays
from tupleflow.sim.fluid.by_flow import FLOW_FIGURES, by_flow
from tupleflow.sim.load.traffic import Traffic
from tupleflow.sim.metrics.counters import BUCKETS, HELD
from tupleflow.sim.metrics.measurement import Cuts, Floats, Measurement, Totals
from tupleflow.sim.metrics.recorder import Recorder
from tupleflow.sim.metrics.sampling import add_quantiles, add_readings

_ROLE = np.dtype(
    [("row", "u4"), ("group", "u4"), *((n, "?") for n in ("limited", "shared", "source"))]
)


class Monitor(Recorder):
    """`catch_up` brings the engine to the present. Until the end, all flows count as one."""

    def __init__(
        self, env: Clock, arrays: Arrays, traffic: Traffic, catch_up: Callable[[], None]
    ) -> None:
        super().__init__(env, traffic)
        self._arrays, self._catch_up, self._counted = arrays, catch_up, np.zeros(BUCKETS)

    def start(self) -> None:
        self.resume()
        self._bounds = [self.totals()]

    def retire(self) -> None:
        """Call before a rescale, and `resume` after."""
        self._planned = self.totals().planned
        self.sample()

    def resume(self) -> None:
        self._roles, self._planned = self.index.roles(_ROLE), self.index.widen(self._planned)
        self._before = self._arrays.state.readings.copy()
        self.sample()

    def offered(self) -> Floats:
        self._catch_up()
        return np.array(self._arrays.state.flows["arrived"])

    def backlogs(self) -> Floats:
        self._catch_up()
        state = self._arrays.state
        return np.asarray(state.queues["held"][: len(state.flows)])

    def sample(self) -> None:
        self._reserve(1)
        offered, backlog = self.offered().sum(), self.backlogs().sum()
        state, control, traffic, row = (
            self._arrays.state,
            self._arrays.control,
            self._traffic,
            self._taken,
        )
        held = state.queues["held"][len(state.flows) :].sum()
        left = [control[name] for name in ("delivered", "absorbed", "dropped")]
        created = max(sum(left) + held - (offered - backlog), 0)
        taken = self._samples["input"][row - 1] if row else 0.0
        planned = traffic.ror_now, len(traffic.active)
        totals = self._env.ticks, offered, offered - backlog, taken, created, *left
        self._samples[row] = *totals, control["latency"], held, *planned, *[0] * 5
        measures = self._roles, state.readings, self._before, state.histogram, self._counted
        _fill(self._samples[row:], self._queues[row], *measures)
        self._taken += 1

    def finish(
        self, end: float, cuts: Cuts, exhausted: NDArray[np.bool_], started: float
    ) -> Measurement:
        self._catch_up()
        self._peaks = self._arrays.state.peaks[:-1]
        measured = super().finish(end, cuts, exhausted, started)
        warmup, last = (
            by_flow(t, self._arrays, self.index) for t in (measured.warmup, measured.end)
        )
        efficiency = float(self._arrays.control["efficiency"])
        return replace(measured, warmup=warmup, end=last, fluid=True, efficiency=efficiency)

    def _totals(self, time: float, now: int) -> Totals:
        offered, state, control = self.offered(), self._arrays.state, self._arrays.control
        planned, flows = self._planned.copy(), np.zeros(1, FLOW_FIGURES)
        planned[self.index.rows] += self._traffic.planned_work(now / SECOND)
        for name in ("delivered", "absorbed", "dropped", "latency"):
            flows[name] = control[name]
        sent = offered - state.queues["held"][: len(offered)]
        readings, histogram = state.readings[:-1].copy(), state.histogram.copy()
        return Totals(time, readings, planned, flows, histogram, offered, sent)


@compiled_bare
def _fill(
    samples: Rows,
    queues: Rows,
    roles: Rows,
    readings: Rows,
    before: Rows,
    histogram: Rows,
    counted: Rows,
) -> None:
    for role in roles:
        queues[role.group] += readings[role.row, HELD]
    add_readings(samples[0], roles, readings, before)
    add_quantiles(samples[0], histogram, counted)
