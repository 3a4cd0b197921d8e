"""Watching and steering the fluid engine, as `sim.engine.Controls` describes."""

import math
from collections.abc import Callable, Collection, Sequence

import numpy as np

from tupleflow.models.errors import InputError
from tupleflow.models.ticks import SECOND
from tupleflow.sim.clock import Clock
from tupleflow.sim.engine import Controls, Reading, TupleEvent
from tupleflow.sim.fluid import loop
from tupleflow.sim.fluid.arrays import Arrays
from tupleflow.sim.fluid.monitor import Monitor
from tupleflow.sim.fluid.pump import Pump
from tupleflow.sim.metrics.counters import BUSY, DROPPED, ENTERED, HELD, SERVED, STALLED
from tupleflow.sim.metrics.measurement import Floats, Totals
from tupleflow.sim.metrics.station_index import StationIndex
from tupleflow.sim.scenario import Scenario


class FluidControls(Controls):
    def __init__(self, env: Clock, pump: Pump, monitor: Monitor, scenario: Scenario) -> None:
        self._env, self._pump, self._monitor, self._offer = env, pump, monitor, scenario.offer
        self._replays = scenario.settings.delivery == "at_least_once"
        self.replayed = 0

    @property
    def _arrays(self) -> Arrays:
        """As they stand now."""
        self._pump.catch_up()
        return self._pump.arrays

    @property
    def index(self) -> StationIndex:
        return self._monitor.index

    @property
    def end(self) -> float:
        finished = self._arrays.state.flows["finished"]
        return self._offer.ended(float(finished[finished < math.inf].max(initial=0)), self._env.now)

    def read(self, name: str) -> Reading:
        arrays, rows = self._arrays, self.index.rows
        network, readings = arrays.layout.network, arrays.state.readings
        if name not in network and (pair := network.find_pair(name)):
            edges = len(network.nodes) + np.array(network.out_edges[network.heads[pair[0]]])
            taken = readings[rows[edges], ENTERED]
            sent = readings[rows[len(network.nodes) + pair[0]], ENTERED]
            return Reading(0, round(sent * taken[pair[1]] / (taken.sum() or 1)), 0, 0, 0.0, 0.0)
        totals = readings[rows[network.find(name)]].sum(axis=0)
        return Reading(
            *(round(totals[column]) for column in (HELD, ENTERED, SERVED, DROPPED)),
            *(float(totals[column]) / SECOND for column in (BUSY, STALLED)),
        )

    def totals(self) -> Totals:
        return self._monitor.totals()

    def flow_totals(self) -> tuple[float, float, Floats]:
        arrays = self._arrays
        return arrays.control["delivered"], arrays.control["dropped"], arrays.state.histogram

    def offered(self) -> Floats:
        return self._monitor.offered()

    def sent(self) -> Floats:
        return self.offered() - self._monitor.backlogs()

    def held(self) -> int:
        state = self._arrays.state
        return round(float(state.queues["held"][len(state.flows) :].sum()))

    def oldest(self) -> float:
        return loop.oldest(self._arrays.state)

    def has_server(self, station: int) -> bool:
        layout = self._arrays.layout
        return bool(layout.queue_of[station] >= 0 or station >= layout.network.first_link)

    def set_capacity(self, station: int, capacity: float, wait: float) -> None:
        self._arrays.set_capacity(station, capacity, wait)

    def set_buffer(self, station: int, places: int | None) -> None:
        self._arrays.set_buffer(station, places)

    def take_down(self, stations: Sequence[int]) -> None:
        arrays = self._arrays
        queues, own = arrays.state.queues, arrays.layout.queue_of[list(stations)]
        queues["down"][own] = True
        queues["drops"][own] &= not self._replays

    def empty(self, stations: Sequence[int]) -> int:
        """Tuples that are to be replayed stay where they are, and go on after the outage."""
        arrays, control = self._arrays, self._arrays.control
        queues, own = arrays.state.queues, arrays.layout.queue_of[list(stations)]
        times = sum(queues[name][own] for name in ("cpu", "stretch", "wait", "waiting"))
        at_hand = np.where(queues["held"][own] > 0, 0, queues["served"][own] * times)
        lost = queues["held"][own] + at_hand
        if self._replays:
            self.replayed += round(lost.sum())
            return round(float(lost.sum()))
        # Tuples at hand are counted as delivered as soon as they come.
        control["delivered"] *= 1 - min(at_hand.sum() / max(self.sent().sum(), 1e-300), 1)
        control["dropped"] += lost.sum()
        readings, rows = arrays.state.readings, queues["row"][own]
        readings[rows, DROPPED] += lost
        queues["held"][own] = queues["parcels"][own] = readings[rows, HELD] = 0
        return round(float(lost.sum()))

    def bring_up(self, station: int) -> None:
        arrays = self._arrays
        queue = arrays.state.queues[arrays.layout.queue_of[station]]
        queue["down"], queue["drops"] = False, arrays.layout.drops(station)

    def avoid(self, down: Collection[int]) -> None:
        self._arrays.avoid(down)

    def pause(self, seconds: float) -> None:
        control = self._arrays.control
        control["paused_until"] = max(control["paused_until"], self._env.now + seconds)

    def pause_left(self) -> float:
        left = float(self._pump.arrays.control["paused_until"]) - self._env.now
        return left if left > 1e-9 else 0.0

    def idle_for(self) -> float:
        return 0.0

    def steady_for(self) -> float:
        self._pump.look_ahead()
        until = min(float(self._pump.arrays.control["steady_until"]), self._env.peek())
        return until - self._env.now

    def on_tuple(self, hook: Callable[[TupleEvent], None]) -> None:
        raise InputError("a hook for each tuple needs engine=simpy")
