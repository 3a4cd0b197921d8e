"""Processor sharing: the subtasks that compute on a host share its cores equally.

A host's `clock` counts the work that each of them has been given, so a service ends when the clock
reaches its `finish`, whoever comes and goes. A tournament tree finds the least `finish`, and the
host has one calendar entry for it.
"""

import numpy as np

from tupleflow.models.jit import Int, Record, inlined
from tupleflow.models.ticks import NEVER
from tupleflow.sim.kernel.calendar import schedule
from tupleflow.sim.kernel.state import IDLE, KernelState

_LONGEST_WAIT = 2e18


@inlined
def take_core(state: KernelState, slot: Int, work: Int, now: int) -> None:
    """Begin a service that would take `work` with a core to itself."""
    station = state.stations[slot]
    host = state.hosts[station.host]
    _advance(host, now)
    host.computing += 1
    station.computing, station.finish = True, host.clock + work
    station.busy -= now
    station.cpu += work
    # Speed trick: positive floats sort as their bits do, and the last few bits can name the slot.
    bits = state.control[0].slot_bits
    _enter(
        state,
        host,
        station,
        (np.float64(station.finish).view(np.int64) >> bits << bits) | slot,
        now,
    )


@inlined
def leave_core(state: KernelState, slot: Int, now: int) -> None:
    station = state.stations[slot]
    host = state.hosts[station.host]
    _advance(host, now)
    host.computing -= 1
    station.computing = False
    station.busy += now
    _enter(state, host, station, IDLE, now)


@inlined
def first_done(state: KernelState, host: Record) -> Int:
    """The slot of the subtask whose service ends next."""
    return np.uint32(
        state.trees[host.tree + np.uint32(1)] & ((1 << state.control[0].slot_bits) - 1)
    )


@inlined
def work_left(state: KernelState, station: Record, now: int) -> Int:
    host = state.hosts[station.host]
    return np.int64(max(station.finish - host.clock - (now - host.since) * host.speed, 0.0))


@inlined
def _advance(host: Record, now: int) -> None:
    # An idle host starts anew from 0, which keeps the clock precise.
    host.clock = (host.clock + (now - host.since) * host.speed) * (host.computing != 0)
    host.since = now


@inlined
def _enter(state: KernelState, host: Record, station: Record, entry: Int, now: int) -> None:
    """Change a subtask's entry in its host's tree, and find when the next service ends."""
    trees, tree, at = state.trees, np.uint64(host.tree), np.uint64(station.leaf)
    while at != 1:
        trees[tree + at] = entry
        entry = min(entry, trees[tree + (at ^ np.uint64(1))])
        at >>= np.uint64(1)
    trees[tree + np.uint64(1)] = entry
    slowdown = max(host.computing * host.per_core, 1.0)
    host.speed = 1 / slowdown
    left = max(state.stations[first_done(state, host)].finish - host.clock, 0.0)
    due: Int = now + np.int64(min(left * slowdown + 0.5, _LONGEST_WAIT))
    schedule(state, host.slot, due if host.computing else NEVER)
