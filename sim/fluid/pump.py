"""Keeping the amounts up with the clock. They move only when something looks at them."""

from collections.abc import Callable
from functools import partial

from tupleflow.sim.clock import Clock
from tupleflow.sim.fluid.arrays import Arrays
from tupleflow.sim.fluid.loop import advance
from tupleflow.sim.fluid.probes.efficiency import Efficiency
from tupleflow.sim.fluid.probes.latency import measure_latency
from tupleflow.sim.fluid.state import TIRED, WANTS_EFFICIENCY, WANTS_PROBE
from tupleflow.sim.scenario import Scenario


class Pump:
    """`tick` is called now and then in a long stretch."""

    def __init__(self, env: Clock, scenario: Scenario, tick: Callable[[], None]) -> None:
        self._env, self.arrays, self.now = env, Arrays(scenario), 0.0
        self._efficiency = Efficiency(self.arrays, scenario)
        self._handlers: dict[int, Callable[[], None]] = {
            TIRED: tick,
            WANTS_PROBE: partial(measure_latency, self.arrays, scenario),
            WANTS_EFFICIENCY: self._efficiency.measure,
        }

    def catch_up(self) -> None:
        if self.now < self._env.now:
            self._advance()

    def look_ahead(self) -> None:
        """Also work out the rates from now on."""
        self.catch_up()
        self._advance()

    def _advance(self) -> None:
        arrays, self.now = self.arrays, self._env.now
        if arrays.stale:
            arrays.wire()
            self._efficiency.connect()
        while status := advance(arrays.state, self.now):
            self._handlers[status]()
