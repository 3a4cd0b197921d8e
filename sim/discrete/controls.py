"""Watching and steering the tuple engine, as `sim.engine.Controls` describes."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from tupleflow.models.errors import InputError
from tupleflow.models.ticks import SECOND, nanoseconds
from tupleflow.sim.clock import Clock
from tupleflow.sim.discrete import interventions
from tupleflow.sim.discrete.arrays import Arrays, serving
from tupleflow.sim.discrete.drivers import SteppingClock
from tupleflow.sim.discrete.monitor import Monitor
from tupleflow.sim.discrete.replay import Replay
from tupleflow.sim.engine import Controls, Reading, TupleEvent
from tupleflow.sim.kernel.readings import restart_times
from tupleflow.sim.load.offered_load import OfferedLoad
from tupleflow.sim.metrics.counters import BUSY, DROPPED, ENTERED, SERVED, STALLED
from tupleflow.sim.metrics.measurement import Floats, Totals
from tupleflow.sim.metrics.station_index import StationIndex


class TupleControls(Controls):
    def __init__(
        self,
        env: Clock,
        arrays: Arrays,
        monitor: Monitor,
        replay: Replay | None,
        offer: OfferedLoad,
    ) -> None:
        self._env, self._arrays, self._monitor = env, arrays, monitor
        self._replay, self._offer = replay, offer

    @property
    def index(self) -> StationIndex:
        return self._monitor.index

    @property
    def end(self) -> float:
        last_exit = float(self._arrays.state.flows["last_exit"].max(initial=0)) / SECOND
        return self._offer.ended(last_exit, self._env.now)

    def read(self, name: str) -> Reading:
        layout = self._arrays.layout
        if name not in layout.network and (pair := layout.network.find_pair(name)):
            if not layout.network.counts_pairs:
                raise InputError(f"the job has too many pairs of subtasks to count {name!r} alone")
            row = int(self.index.rows[len(layout.network.nodes) + pair[0]])
            return Reading(0, int(self._monitor.pairs()[row][pair[1]]), 0, 0, 0.0, 0.0)
        indices = layout.network.find(name)
        totals = self._monitor.read(self._env.ticks)[self.index.rows[indices]].sum(axis=0)
        slots = [slot for at in indices for slot in (layout.slot[at], layout.wait_rooms.get(at, 0))]
        return Reading(
            int(self._arrays.state.stations["held"][slots].sum()),
            *(int(totals[column]) for column in (ENTERED, SERVED, DROPPED)),
            *(float(totals[column]) / SECOND for column in (BUSY, STALLED)),
        )

    def totals(self) -> Totals:
        return self._monitor.totals()

    def flow_totals(self) -> tuple[int, int, Floats]:
        state = self._arrays.state
        return (
            int(state.flows["delivered"].sum()),
            int(state.flows["dropped"].sum()),
            state.histogram,
        )

    def offered(self) -> Floats:
        return np.asarray(self._monitor.offered(self._env.ticks))

    def sent(self) -> Floats:
        return np.asarray(self._arrays.state.cursors["count"])

    def held(self) -> int:
        stations = self._arrays.state.stations[: self._arrays.first_flow]
        to_replay = 0 if self._replay is None else len(self._replay.waiting)
        return int(stations["held"].sum() + stations["outbox"].sum()) + to_replay

    def oldest(self) -> float:
        state = self._arrays.state
        times = [state.cursors["due"][state.flows["table"] != 0]]
        times.append(state.pool["born"][self._arrays.tuples()[0]])
        if self._replay is not None:
            times.append(self._replay.waiting["born"])
        return float(np.concatenate(times, dtype=float).min(initial=np.inf)) / SECOND

    def has_server(self, station: int) -> bool:
        return self._arrays.layout.slot[station] != 0

    def set_capacity(self, station: int, capacity: float, wait: float) -> None:
        arrays, now = self._arrays, self._env.ticks
        if not wait:
            interventions.set_capacity(arrays, station, capacity, wait, now)
            return
        self._monitor.suspend()
        interventions.set_capacity(arrays, station, capacity, wait, now)
        restart_times(arrays.state, arrays.layout.slot[station], now)
        self._monitor.resume()

    def set_buffer(self, station: int, places: int | None) -> None:
        layout = self._arrays.layout
        slot = layout.slot[station]
        own = int(layout.stations["room"][slot]) or layout.room(station)
        room = own if places is None else places + 1
        interventions.set_room(self._arrays, slot, room, self._env.ticks)

    def take_down(self, stations: Sequence[int]) -> None:
        interventions.stop(self._arrays, stations, self._replay is not None, self._env.ticks)

    def empty(self, stations: Sequence[int]) -> int:
        arrays, replay, now = self._arrays, self._replay, self._env.ticks
        lost, holders, counts = interventions.empty(arrays, stations, now)
        flows = arrays.state.flows
        flows["last_exit"][lost["flow"]] = now
        if replay is None:
            np.add.at(flows["dropped"], lost["flow"], counts)
            np.add.at(arrays.state.stations["dropped"], holders, counts)
        else:
            np.add.at(flows["absorbed"], lost["flow"], 1)
            replay.add(lost, holders)
        return int(counts.sum())

    def bring_up(self, station: int) -> None:
        interventions.bring_up(self._arrays, station, self._env.ticks)

    def avoid(self, down: Collection[int]) -> None:
        interventions.reroute(self._arrays, down, self._env.ticks)

    def pause(self, seconds: float) -> None:
        self._arrays.pause(now := self._env.ticks, now + nanoseconds(seconds))

    def pause_left(self) -> float:
        return (self._arrays.unpaused(now := self._env.ticks) - now) / SECOND

    def idle_for(self) -> float:
        stations = self._arrays.state.stations
        if serving(stations).any():
            return 0.0
        return min(int(stations["due"].min()) / SECOND, self._env.peek()) - self._env.now

    def on_tuple(self, hook: Callable[[TupleEvent], None]) -> None:
        if not isinstance(self._env, SteppingClock):
            raise InputError("a hook for each tuple needs engine=simpy")
        self._env.hooks.append(hook)
