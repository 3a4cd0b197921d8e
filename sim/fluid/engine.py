"""The fluid engine: it moves amounts and not tuples, so its cost does not depend on the rate."""

import math
from time import process_time
from typing import Any

import numpy as np

from tupleflow.models.network.route import Route
from tupleflow.models.ticks import nanoseconds
from tupleflow.sim.clock import Clock
from tupleflow.sim.engine import Engine, Progress
from tupleflow.sim.faults.failure import edges_that_fail
from tupleflow.sim.fluid import rescale
from tupleflow.sim.fluid.controls import FluidControls
from tupleflow.sim.fluid.layout import Layout
from tupleflow.sim.fluid.monitor import Monitor
from tupleflow.sim.fluid.pump import Pump
from tupleflow.sim.load.limits import check_steps
from tupleflow.sim.load.traffic import Traffic
from tupleflow.sim.metrics.counters import HELD
from tupleflow.sim.metrics.measurement import Cuts, Measurement
from tupleflow.sim.parts import Findings
from tupleflow.sim.scenario import Scenario

_ROLLED_BACK = ["now", "delivered", "absorbed", "dropped", "latency", "held"]


class FluidEngine(Engine):
    controls: FluidControls

    def __init__(self, scenario: Scenario, progress: Progress | None) -> None:
        check_steps(scenario.length)
        self._scenario, self._progress, self.env = scenario, progress, (env := Clock())
        self._pump = pump = Pump(env, scenario, self._report_progress)
        self._arrays = pump.arrays
        self.traffic = Traffic(env, scenario, self._on_route)
        self._monitor = monitor = Monitor(env, pump.arrays, self.traffic, pump.catch_up)
        self.controls = FluidControls(env, pump, monitor, scenario)
        self._lay_out()
        monitor.start()
        offer, rows = scenario.offer, scenario.settings.samples
        bounds = scenario.length.scales.batch_bounds(offer.last_arrival)
        self._sampling = env.process(monitor.run(offer.expected, rows, bounds, self._is_over))

    def run(self, cuts: Cuts) -> Measurement:
        self.env.run(self.env.timeout(0))  # The first flows are routed.
        started = process_time()
        self.env.run(self._sampling)
        end, finished = self.controls.end, self._arrays.state.flows["finished"] < math.inf
        return self._monitor.finish(end, cuts, finished, started)

    def close(self) -> None:
        for holder in (self._arrays, self._monitor):
            vars(holder).clear()

    def connect(self) -> None:
        arrays, network = self._arrays, self._scenario.network
        self._monitor.retire()
        old, before = arrays.state, arrays.layout
        self._monitor.index.enrol(network)
        self._lay_out()
        self.traffic.plan_on(network)
        rescale.move(old, before, arrays.state, arrays.layout, self.traffic.planner.load)
        self._count_held()
        self._monitor.resume()

    def snapshot(self) -> Any:
        self._pump.catch_up()
        state = self._arrays.state
        filled = np.flatnonzero(state.queues["parcels"])
        backlogs = filled, state.queues[filled], state.parcels[filled]
        return state.control.copy(), state.flows.copy(), state.histogram.copy(), backlogs

    def restore(self, snapshot: Any) -> None:
        """Go back, and then on to now as if paused. The work that was done stays counted."""
        self._monitor.sample()
        control, flows, histogram, (filled, queues, parcels) = snapshot
        arrays, state = self._arrays, self._arrays.state
        readings = state.readings.copy()
        state.control[_ROLLED_BACK] = control[_ROLLED_BACK]
        state.flows[:], state.histogram[:], state.parcels[filled] = flows, histogram, parcels
        for field in ("held", "parcels"):
            state.queues[field] = 0
            state.queues[field][filled] = queues[field]
        arrays.revive()
        arrays.control["paused_until"] = max(arrays.control["paused_until"], self.env.now)
        self._pump.look_ahead()
        state.readings[:] = readings
        self._count_held()
        self._monitor.resume()

    def findings(self) -> Findings:
        if self._scenario.settings.delivery != "at_least_once":
            return Findings()
        return Findings({"replayed": self.controls.replayed, "duplicates": None})

    def _lay_out(self) -> None:
        scenario = self._scenario
        network, flows = scenario.network, len(scenario.offer.flows)
        may_fail = edges_that_fail(scenario.failures, network)
        layout = Layout(network, scenario.settings, scenario.firings, may_fail, flows)
        self._arrays.lay_out(layout, self._monitor.index)

    def _count_held(self) -> None:
        state = self._arrays.state
        queues, state.readings[:, HELD] = state.queues[len(state.flows) :], 0
        state.readings[queues["row"], HELD] = queues["held"]

    def _on_route(self, flow: int, route: Route, first: bool) -> None:
        self._pump.catch_up()
        self._arrays.route(flow, route)

    def _report_progress(self) -> None:
        if self._progress is not None:
            self._progress(min(self._arrays.control["now"] / self._scenario.offer.expected, 1.0))

    def _is_over(self) -> bool:
        self._pump.catch_up()
        self._report_progress()
        offer, traffic = self._scenario.offer, self.traffic
        if not offer.to_the_end:
            return self.env.ticks >= nanoseconds(offer.duration)
        last = self._arrays.state.flows["finished"][list(traffic.routes)].max(initial=0)
        return traffic.all_requested and self.env.now >= max(last, offer.last_span)
