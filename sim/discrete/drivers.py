"""SimPy owns the clock. Two thin drivers put the stations' events between its own."""

from collections.abc import Callable
from itertools import count

import numpy as np
import simpy
from simpy.events import NORMAL

from tupleflow.models.ticks import NEVER, SECOND, nanoseconds
from tupleflow.sim.clock import Clock, Process
from tupleflow.sim.discrete.arrays import Arrays
from tupleflow.sim.engine import TupleEvent
from tupleflow.sim.kernel import state as kernel

_STEPS_A_TICK = 10_000


class CompiledClock(Clock):
    """Runs all tuple events up to the next SimPy event in one compiled loop."""

    def __init__(self, arrays: Arrays, tick: Callable[[], None]) -> None:
        super().__init__()
        self._arrays, self._tick = arrays, tick

    def step(self) -> None:
        arrays = self._arrays
        arrays.attend()
        while (next_event := self.peek()) > self.now and not arrays.advance(
            nanoseconds(next_event)
        ):
            self._now = max(self.now, int(arrays.control["now"]) / SECOND)
            arrays.attend()
            self._tick()
        super().step()


class SteppingClock(Clock):
    """Makes each station a SimPy process, and lets SimPy alone put their events in order."""

    def __init__(self, arrays: Arrays, tick: Callable[[], None]) -> None:
        super().__init__()
        self.hooks: list[Callable[[TupleEvent], None]] = []
        self._arrays, self._tick, self._steps = arrays, tick, count(1)
        self._processes: list[simpy.Process] = []
        self._awaited = np.zeros(0, np.int64)

    def step(self) -> None:
        self._arrays.attend()
        if not next(self._steps) % _STEPS_A_TICK:
            self._tick()
        due = self._arrays.state.stations["due"]
        if (more := len(due) - len(self._awaited)) > 0:
            self._awaited = np.append(self._awaited, [NEVER] * more)
            slots = range(len(self._processes), len(due))
            self._processes += [self.process(self._station(slot)) for slot in slots]
        elif more < 0:
            due = np.append(due, [NEVER] * -more)
        for slot in (due != self._awaited).nonzero()[0].tolist():
            self._awaited[slot] = due[slot]
            self._processes[slot].interrupt()
        super().step()

    def _station(self, slot: int) -> Process:
        while True:
            due, alarm = int(self._awaited[slot]), self.event()
            if due != NEVER:
                alarm._ok, alarm._value = True, None
                self.schedule_at(alarm, NORMAL + slot, due)  # after control events, in slot order
            try:
                yield alarm
            except simpy.Interrupt:
                continue
            if self.hooks:
                self._call_hooks(slot)
            self._arrays.fire(slot, due)
            self._awaited[slot] = self._arrays.state.stations["due"][slot]

    def _call_hooks(self, slot: int) -> None:
        state = self._arrays.state
        station = state.stations[slot]
        if station["kind"] == kernel.CORES:
            entry = state.trees[state.hosts["tree"][station["host"]] + 1]
            station = state.stations[entry % 2 ** self._arrays.control["slot_bits"]]
        head = state.pool[station["head"]]
        if station["kind"] == kernel.FLOW:
            flow = slot - self._arrays.first_flow
            event = TupleEvent(self.now, "arrive", None, flow, state.cursors["due"][flow] / SECOND)
        elif station["kind"] == kernel.SERVER and head["table"] != kernel.MARKER:
            name = self._arrays.layout.network.stations[station["index"]].name
            event = TupleEvent(self.now, "finish", name, int(head["flow"]), head["born"] / SECOND)
        else:
            return
        for hook in self.hooks:
            hook(event)
