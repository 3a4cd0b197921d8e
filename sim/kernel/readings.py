"""Reading the stations' and the flows' counters at an instant."""

from typing import NamedTuple

import numpy as np

from tupleflow.models.jit import Int, Record, Rows, compiled_bare, inlined
from tupleflow.sim.kernel.arrivals import pass_arrival
from tupleflow.sim.kernel.loop import run_events
from tupleflow.sim.kernel.service import unserved
from tupleflow.sim.kernel.state import FLOW, KernelState
from tupleflow.sim.metrics.counters import (
    ALIVE,
    ALONE,
    AREA,
    BUCKET_BITS,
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

# How a station counts in a sample.
ROLE = np.dtype([("slot", "u4"), ("row", "u4"), ("group", "u4"), ("limited", "?"), ("source", "?")])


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
def _read(state: KernelState, station: Record, now: int, reading: Rows, base: Rows) -> None:
    reading[ALIVE] = base[ALIVE] + now
    reading[BUSY] = base[BUSY] + (station.busy - unserved(state, station, now))
    reading[ALONE] = reading[CPU] = reading[SERVING] = reading[BUSY]
    reading[STALLED] = base[STALLED] + (station.stalled_time + now * station.stalled)
    pause_left = max(state.control[0].paused_until - now, 0) * (not station.stalled)
    reading[PAUSED] = base[PAUSED] + (station.paused - pause_left)
    reading[AREA] = base[AREA] + (station.area + station.held * np.float64(now))
    reading[SERVED] = base[SERVED] + station.served
    unfinished = np.int64(station.held) - station.stalled + station.outbox
    reading[ENTERED] = base[ENTERED] + (station.served + unfinished)
    reading[DROPPED] = base[DROPPED] + station.dropped
    reading[RETRANSMITTED] = base[RETRANSMITTED] + station.retransmitted
    reading[HELD] = unfinished


@compiled_bare
def read_stations(state: KernelState, now: int, roles: Rows, bases: Rows, readings: Rows) -> None:
    for role in roles:
        _read(state, state.stations[role.slot], now, readings[role.row], bases[role.row])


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
    for station in state.stations:
        if station.kind != FLOW:
            sample.in_flight += station.held + station.outbox
    limited = 0
    for role in roles:
        reading, earlier = readings[role.row], before[role.row]
        queues[row, role.group] += state.stations[role.slot].held
        sample.area += reading[AREA] - earlier[AREA]
        sample.input += (reading[SERVED] - earlier[SERVED]) * role.source
        if role.limited:
            ror = (reading[BUSY] - earlier[BUSY]) / max(reading[ALIVE] - earlier[ALIVE], 1.0)
            sample.max_ror = max(sample.max_ror, ror)
            sample.lbr += ror
            limited += 1
        for column in range(READING):
            earlier[column] = reading[column]
    sample.lbr /= limited
    _quantiles(state.histogram, counted, sample)


@inlined
def _quantiles(histogram: Rows, counted: Rows, sample: Record) -> None:
    """The median and the 99th percentile of what was delivered since `counted`, as buckets."""
    total, first, end = 0, len(histogram), 0
    for octave in range(0, len(histogram), 1 << BUCKET_BITS):
        added = 0
        for step in range(1 << BUCKET_BITS):
            bucket = np.uint64(octave + step)
            added += abs(histogram[bucket] - counted[bucket])
        if added:
            total, first, end = total + added, min(first, octave), octave + (1 << BUCKET_BITS)
    sample.latency_p50 = sample.latency_p99 = np.nan
    seen = 0
    for at in range(first, end):
        sample.latency_p50 = at if 2 * seen < total else sample.latency_p50
        sample.latency_p99 = at if 100 * seen < 99 * total else sample.latency_p99
        seen += abs(histogram[at] - counted[at])
        counted[at] = histogram[at]
