"""What control processes do to the stations from Python."""

import numpy as np

from tupleflow.models.hashing import mix
from tupleflow.models.jit import Int, Record, Rows, compiled_bare, inlined
from tupleflow.models.ticks import NEVER
from tupleflow.sim.kernel.calendar import schedule
from tupleflow.sim.kernel.groupings import key_of, owner
from tupleflow.sim.kernel.hosts import leave_core, take_core, work_left
from tupleflow.sim.kernel.links import count_credits
from tupleflow.sim.kernel.markers import send_marker
from tupleflow.sim.kernel.parcels import tuples_in
from tupleflow.sim.kernel.pool import allocate, append, release
from tupleflow.sim.kernel.service import draw_service, start, unserved
from tupleflow.sim.kernel.state import LINK, MARKER, SERVER, SINGLE, WAIT_ROOM, KernelState
from tupleflow.sim.kernel.waits import begin_wait, flatten, waited


@compiled_bare
def set_due(state: KernelState, slot: int, due: int) -> None:
    schedule(state, slot, due)


@compiled_bare
def draw_first_services(stations: Rows) -> None:
    for station in stations:
        draw_service(station)


@compiled_bare
def restart(state: KernelState, slot: int, now: int) -> None:
    """Begin on the head of a station that has no event pending."""
    if state.stations[slot].head != 0:
        start(state, slot, now)


@compiled_bare
def mark(state: KernelState, slot: int, watermark: int, now: int) -> None:
    send_marker(state, slot, watermark, now)


@compiled_bare
def make_results(
    tuples: Rows, born: Rows, first: int, flow: int, table: int, seed: np.uint64
) -> None:
    """Fill in a tuple for each of a stateful operator's records from `first`."""
    for at, item in enumerate(tuples):
        item.born, item.flow, item.table, item.result = born[at], flow, table, True
        item.record = item.origin = first + at
        item.ident = item.root = mix(seed + np.uint64(at))
        item.ready, item.amount, item.form = 0, 0, SINGLE


@compiled_bare
def fill_outbox(state: KernelState, slot: int, tuples: Rows, now: int) -> None:
    """Put tuples behind the one in service and the rest of the outbox, ahead of all input."""
    station, pool = state.stations[slot], state.pool
    idle = station.head == 0 or pool[station.head].table == MARKER
    before = 0 if idle else station.head
    while before != 0 and pool[before].next != 0 and pool[pool[before].next].outboxed:
        before = pool[before].next
    for new in tuples:
        item = allocate(state)
        pool[item] = new
        pool[item].outboxed = True
        if before == 0:
            pool[item].next, station.head = station.head, item
        else:
            pool[item].next, pool[before].next = pool[before].next, item
        if pool[item].next == 0:
            station.tail = item
        before = item
        state.flows[new.flow].created += 1
    station.outbox += len(tuples)
    if idle:
        start(state, slot, now)


@compiled_bare
def list_tuples(state: KernelState, items: Rows, slots: Rows) -> int:
    """List every tuple or parcel and its station, queue by queue, and return how many there are.

    One that is on a link counts as at the inbox that holds its place.
    """
    count = 0
    for slot, station in enumerate(state.stations):
        flatten(state.pool, station)
        item = station.head
        while item != 0:
            if state.pool[item].table != MARKER:
                items[count] = item
                slots[count] = state.pool[item].onward if station.kind == LINK else slot
                count += 1
            item = state.pool[item].next
    return count


@compiled_bare
def stretch(state: KernelState, slot: int, factor: float, now: int) -> None:
    """Make what is left of a station's services, waits or transmissions so many times as long."""
    station, pool = state.stations[slot], state.pool
    if station.computing:
        left = _interrupt(state, slot, now)
        take_core(state, slot, _scaled(left, factor), now)
    elif station.kind == SERVER and station.due != NEVER:
        due = now + _scaled(station.due - now, factor)
        station.busy += due - station.due
        schedule(state, slot, due)
    elif station.kind != SERVER and station.latest > now:
        flatten(pool, station)
        item, since = station.head, now + station.delay
        while item != 0:
            if pool[item].ready > since:
                pool[item].ready = since + _scaled(pool[item].ready - since, factor)
            item = pool[item].next
        latest = now + _scaled(station.latest - now, factor)
        station.busy += (latest - station.latest) * (station.kind == LINK)
        station.latest = latest
        if station.head != 0 and not station.stalled:
            schedule(state, slot, max(pool[station.head].ready, now))


@inlined
def _scaled(length: Int, factor: float) -> Int:
    return np.int64(min(length * factor, 1e18))


@inlined
def _interrupt(state: KernelState, slot: int, now: int) -> Int:
    """Take a subtask off its host's cores, and return the work that it had left."""
    left = work_left(state, state.stations[slot], now)
    state.stations[slot].cpu -= left
    leave_core(state, slot, now)
    return left


@compiled_bare
def halt(state: KernelState, slot: int, now: int) -> None:
    """Stop a station's service."""
    station = state.stations[slot]
    if station.computing:
        _interrupt(state, slot, max(now, state.control[0].paused_until))
    station.busy -= unserved(state, station, now)
    schedule(state, slot, NEVER)


@compiled_bare
def evacuate(state: KernelState, slot: int, now: int) -> None:
    """Discard the tuples of a station that was halted, uncounted. Its markers and its outbox stay.

    The lists of waiters must be made anew afterwards.
    """
    station, pool = state.stations[slot], state.pool
    if station.kind == WAIT_ROOM:
        station.finish, station.busy, station.pending = waited(station, now), 0, 0
        station.latest = now
    station.stalled_time += now * station.stalled
    station.stalled = False
    item, station.head, station.stood = station.head, 0, 0
    while item != 0:
        following = pool[item].next
        if pool[item].table == MARKER or pool[item].outboxed:
            append(state, station, item)
            if station.kind == WAIT_ROOM:
                pool[item].ready = now
        else:
            _count(station, -tuples_in(pool[item]), now)
            release(state, item)
        item = following
    schedule(state, slot, NEVER)


@compiled_bare
def refill(state: KernelState, tuples: Rows, now: int) -> None:
    """Queue tuples at the stations in their `next`, however full those are."""
    for new in tuples:
        station, item = state.stations[new.next], allocate(state)
        state.pool[item] = new
        if station.kind == WAIT_ROOM:
            begin_wait(state, new.next, item, max(new.ready, now), now)
            continue
        if new.outboxed:
            station.outbox += 1
        else:
            _count(station, tuples_in(new), now)
        if append(state, station, item):
            start(state, new.next, now)


@inlined
def _count(station: Record, change: Int, now: int) -> None:
    station.held += change
    station.area -= change * np.float64(now)


@compiled_bare
def renew_credits(state: KernelState, slot: int) -> None:
    count_credits(state.stations[slot], state.stations[state.stations[slot].behind])


@compiled_bare
def find_owners(state: KernelState, slot: int, tuples: Rows, subtasks: int, owners: Rows) -> None:
    """Which subtask owns the key that each tuple has at this station's operator."""
    for at, item in enumerate(tuples):
        key = key_of(state, state.stations[slot], item.ident, item.record)
        owners[at] = owner(key, subtasks)
