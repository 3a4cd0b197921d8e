"""Reading the stations' and the flows' counters at an instant."""

from typing import NamedTuple

import numpy as np

from tupleflow.models.jit import Int, Record, Rows, compiled_bare, inlined
from tupleflow.sim.kernel.arrivals import pass_arrival
from tupleflow.sim.kernel.hosts import work_left
from tupleflow.sim.kernel.loop import run_events
from tupleflow.sim.kernel.service import unserved
from tupleflow.sim.kernel.state import KernelState, on_cluster
from tupleflow.sim.kernel.waits import waited
from tupleflow.sim.metrics.counters import (
    ALIVE,
    ALONE,
    AREA,
    BUSY,
    CPU,
    DROPPED,
    ENTERED,
    HELD,
    PAUSED,
    READING,
    RETRANSMITTED,
    SERVED,
    SERVING,
    STALLED,
)
from tupleflow.sim.metrics.sampling import add_quantiles, add_readings

# How a station counts in a sample. Hosts come before the nodes that add to their readings.
ROLE = np.dtype(
    [
        *((name, "u4") for name in ("slot", "row", "group", "host_row")),
        ("per_core", "f8"),  # 1 / the free cores of its host
        ("crowding", "f8"),  # its rate if its CPU and its waits never met, over its true highest
        *((name, "?") for name in ("limited", "shared", "source")),
    ]
)


class Gauges(NamedTuple):
    scouts: Rows  # a CURSOR for each flow, which runs ahead of its backlog
    roles: Rows
    bases: Rows  # what to add to the kernel's counters, which a rollback or a rescale resets
    readings: Rows
    before: Rows  # the readings at the last sample...
    counted: Rows  # ...and the histogram
    samples: Rows
    queues: Rows
    planned: Rows  # the planned top ROR and the number of flows, as they stand


@inlined
def _read(state: KernelState, role: Record, now: int, reading: Rows) -> None:
    station = state.stations[role.slot]
    busy, cpu = _service_times(state, station, now)
    reading[ALIVE] = now
    reading[BUSY] = reading[SERVING] = busy
    reading[ALONE] = reading[CPU] = cpu
    reading[STALLED] = _stalled(station, now)
    pause_left = max(state.control[0].paused_until - now, 0) * (not station.stalled)
    reading[PAUSED] = station.paused - pause_left
    reading[AREA] = _area(station, now)
    reading[SERVED] = station.served
    reading[HELD] = np.int64(station.held) - station.stalled + station.outbox
    reading[ENTERED] = station.served + reading[HELD]
    reading[DROPPED] = station.dropped + state.stations[station.inbox].dropped
    reading[RETRANSMITTED] = station.retransmitted
    if on_cluster(state) and station.wait_room != 0:
        # It is as busy as the fuller of its CPU and its places for concurrent tuples.
        room = state.stations[station.wait_room]
        waits, area = waited(room, now), _area(room, now)
        reading[BUSY] = max(busy, (busy + waits) / room.window) * role.crowding
        reading[ALONE] = max(cpu, (cpu + waits) / room.window) * role.crowding
        held_up = max((busy + area) / room.window - reading[BUSY], 0.0)
        reading[STALLED] = min(held_up, _stalled(room, now))
        reading[SERVING] += area - reading[STALLED]
        reading[AREA] += area
        reading[PAUSED] = room.paused - max(state.control[0].paused_until - now, 0) * (
            not room.stalled
        )


@inlined
def _service_times(state: KernelState, station: Record, now: int) -> tuple[Int, Int]:
    """The time in service so far, and the part of it on a core."""
    if on_cluster(state) and station.computing:
        now = max(now, state.control[0].paused_until)
        return station.busy + now, station.cpu - work_left(state, station, now)
    busy = station.busy - unserved(state, station, now)
    return busy, station.cpu if station.host != 0 else busy


@inlined
def _stalled(station: Record, now: int) -> Int:
    return station.stalled_time + now * station.stalled


@inlined
def _area(station: Record, now: int) -> float:
    return float(station.area + station.held * np.float64(now))


@compiled_bare
def restart_times(state: KernelState, slot: int, now: int) -> None:
    """Count the times of a node that waits from 0, as its fuller part may now be the other."""
    station = state.stations[slot]
    room, (busy, cpu) = state.stations[station.wait_room], _service_times(state, station, now)
    station.busy, station.cpu = station.busy - busy, station.cpu - cpu
    room.finish, room.area = room.finish - waited(room, now), room.area - _area(room, now)
    room.stalled_time -= _stalled(room, now)


@compiled_bare
def read_stations(state: KernelState, now: int, roles: Rows, bases: Rows, readings: Rows) -> None:
    for role in roles:
        reading = readings[role.row]
        _read(state, role, now, reading)
        if on_cluster(state) and role.host_row != 0:
            host = readings[role.host_row]
            host[BUSY] += reading[CPU] * role.per_core
            host[ALONE] += reading[CPU] * role.per_core
            host[SERVED] += reading[SERVED]
        held, base = reading[HELD], bases[role.row]
        for column in range(READING):
            reading[column] += base[column]
        reading[HELD] = held


@compiled_bare
def scout(state: KernelState, scouts: Rows, now: int, budget: int) -> bool:
    """Run a copy of each flow's cursor up to `now`, to count its backlog. Return whether done."""
    for at, cursor in enumerate(state.cursors):
        if state.flows[at].table == 0:
            continue
        if scouts[at].count <= cursor.count:
            scouts[at] = cursor
        while scouts[at].due < now:
            pass_arrival(scouts[at], state.steps)
            budget -= 1
            if budget == 0:
                return False
    return True


@compiled_bare
def take_samples(state: KernelState, gauges: Gauges, row: int, times: Rows, budget: int) -> int:
    """Run up to each of `times`, and fill the next of `gauges.samples` from `row` on.

    Return how many were filled: it stops short when Python is needed or the `budget` is spent.
    """
    control = state.control[0]
    for taken, now in enumerate(times):
        if budget > 0:
            if now - control.epoch > control.horizon:
                return taken
            only: Int = np.int64(0)  # A literal 0 would compile the loop once more.
            budget = run_events(state, now, budget, only)
            if budget == 0 or control.status != 0 or not scout(state, gauges.scouts, now, budget):
                return taken
        _take_sample(state, gauges, row + taken, now)
    return len(times)


@inlined
def _take_sample(state: KernelState, gauges: Gauges, row: int, now: int) -> None:
    scouts, roles, bases, readings, before, counted, samples, queues, planned = gauges
    read_stations(state, now, roles, bases, readings)
    sample = samples[row]
    sample.planned_max_ror, sample.flows = planned[0], planned[1]
    sample.time, sample.input = now, samples[row - 1].input if row else 0.0
    for at, flow in enumerate(state.flows):
        sample.offered += max(scouts[at].count, state.cursors[at].count)
        sample.sent += state.cursors[at].count
        sample.created += flow.created
        sample.delivered += flow.delivered
        sample.absorbed += flow.absorbed
        sample.dropped += flow.dropped
        sample.latency += flow.latency
    in_flight = 0  # Speed trick: a sum in a register does not wait for its last store.
    for station in state.stations[: len(state.stations) - len(state.flows)]:
        in_flight += station.held + station.outbox
    sample.in_flight = in_flight
    for role in roles:
        if role.group != 0:
            queues[row, role.group] += state.stations[role.slot].held
    add_readings(sample, roles, readings, before)
    add_quantiles(sample, state.histogram, counted)
