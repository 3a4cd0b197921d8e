"""Starting on whatever is first in a queue."""

import numpy as np

from tupleflow.models.jit import Int, Record, inlined, rarely
from tupleflow.models.ticks import NEVER
from tupleflow.sim.kernel.calendar import schedule
from tupleflow.sim.kernel.draws import exponential, lognormal, next_bits
from tupleflow.sim.kernel.hosts import take_core
from tupleflow.sim.kernel.parcels import unfold_first
from tupleflow.sim.kernel.state import (
    CONSTANT,
    DELAY_LINE,
    EXPONENTIAL,
    LINK,
    LOGNORMAL,
    MARKER,
    PARCEL,
    SERVER,
    KernelState,
    is_special,
    on_cluster,
)
from tupleflow.sim.kernel.waits import line_up

_LONGEST_SERVICE = 1e18


@inlined
def start(state: KernelState, slot: int, now: int) -> None:
    """Begin at a station that was idle."""
    station = state.stations[slot]
    if station.law == CONSTANT:
        # Forget the fraction left from the last busy period. It could make this service end a
        # nanosecond after the next arrival, which would then find the station busy.
        station.carry = 0.0
        draw_service(station)
    due = head_due(state, slot, now)
    if not (
        on_cluster(state) and due == station.due
    ):  # On a shared host it has no event of its own.
        schedule(state, slot, due)


@inlined
def head_due(state: KernelState, slot: Int, now: int) -> Int:
    """Begin the service of the head, or its wait in a line, and return the station's next event."""
    station = state.stations[slot]
    length = station.upcoming
    if is_special(state, station):
        head = state.pool[station.head]
        if station.kind != SERVER:
            if on_cluster(state) and rarely(station.reorders):
                line_up(state.pool, station.head)
            return max(now, head.ready + station.stood)
        if rarely(head.form == PARCEL):
            unfold_first(state, station, station.head)
        if rarely(station.down):
            return NEVER
        if rarely(head.table == MARKER):
            return now
        if on_cluster(state) and station.exhausted:
            return NEVER
        if station.content:
            length = np.int64(min(length * state.records[head.record].cost, _LONGEST_SERVICE))
        if on_cluster(state) and station.host != 0 and station.mean != 0:
            take_core(state, slot, length, now)
            draw_service(station)
            return NEVER
    station.busy += length
    draw_service(station)
    return now + length


@inlined
def draw_service(station: Record) -> None:
    """Speed trick: drawn one service ahead, a time is ready when the calendar needs it."""
    length = station.mean
    if station.law == EXPONENTIAL:
        length *= exponential(next_bits(station))
    elif rarely(station.law == LOGNORMAL):
        length *= lognormal(next_bits(station), station.sigma)
    exact = min(length, _LONGEST_SERVICE) + station.carry
    station.upcoming = np.int64(exact)
    station.carry = exact - station.upcoming


@inlined
def stamp(state: KernelState, station: Record, item: int, now: int) -> None:
    """Note when a tuple or marker may leave a delay line. Its clock stops while it is stalled."""
    wait = station.delay
    if station.flush != 0:
        wait += station.flush - 1 - (now + np.int64(station.salt >> np.uint64(3))) % station.flush
    # A stalled delay line has subtracted the stall's start from `stood`, but not yet added its end.
    standing = station.stalled and station.kind == DELAY_LINE and station.flush == 0
    state.pool[item].ready = now * (not standing) + wait - station.stood


@inlined
def unserved(state: KernelState, station: Record, now: int) -> Int:
    """How much of the present service, which `busy` holds already, is still to come."""
    if station.kind == LINK:
        return max(station.latest - now, 0)
    if station.due == NEVER or station.mean == 0 or station.kind != SERVER:
        return 0
    return max(station.due - max(now, state.control[0].paused_until), 0)
