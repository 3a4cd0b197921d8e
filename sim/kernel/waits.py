"""The wait off the CPU after a service. A node's tuples spend it in its wait room.

A room that may reorder them is a skew heap by `ready`, linked by `next` and `onward`. Its head has
no `onward`, so that it leaves as the head of any queue does.
"""

import numpy as np

from tupleflow.models.jit import Int, Record, Rows, inlined, outlined
from tupleflow.sim.kernel.calendar import schedule
from tupleflow.sim.kernel.pool import append, count_in
from tupleflow.sim.kernel.state import KernelState


@inlined
def begin_wait(state: KernelState, slot: Int, item: int, ready: Int, now: int) -> None:
    """The tuple that fills the room also takes the place of the one in service."""
    room = state.stations[slot]
    node = state.stations[room.behind]
    count_in(room, now)
    room.pending += 1
    room.finish -= now
    if room.held >= room.window and not node.exhausted:
        node.exhausted = True
        node.room -= 1
    enter_room(state, slot, item, ready)


@inlined
def end_wait(room: Record, item: Record) -> None:
    room.pending -= 1
    room.finish += item.ready


@inlined
def waited(room: Record, now: int) -> float:
    """The time of all waits so far, without that in which a tuple was only held up. A room sums
    it in the float `finish`, as many long waits overflow an integer."""
    return float(room.finish + room.pending * np.float64(min(now, room.latest)))


@inlined
def enter_room(state: KernelState, slot: Int, item: int, ready: Int) -> None:
    room, pool = state.stations[slot], state.pool
    pool[item].ready, pool[item].onward, pool[item].next = ready, 0, 0
    room.latest = max(room.latest, ready)
    if not room.reorders:
        first = append(state, room, item)
    elif first := room.head == 0 or ready < pool[room.head].ready:
        pool[item].next, room.head = room.head, item
    else:
        pool[room.head].next = _merged(pool, pool[room.head].next, item)
    if first:
        schedule(state, slot, ready)


@inlined
def line_up(pool: Rows, item: Int) -> None:
    """Put all that follows a new head behind its `next`."""
    pool[item].next, pool[item].onward = _merged(pool, pool[item].next, pool[item].onward), 0


@outlined
def flatten(pool: Rows, room: Record) -> None:
    """Make a room's heap a sorted list, which is a heap too."""
    item = room.head
    while item != 0 and room.reorders:
        line_up(pool, item)
        item = pool[item].next


@outlined
def _merged(pool: Rows, one: Int, other: Int) -> Int:
    root = parent = one * 0
    while one != 0 and other != 0:
        if pool[other].ready < pool[one].ready:
            one, other = other, one
        if parent == 0:
            root = one
        else:
            pool[parent].onward = one
        parent, one = one, pool[one].next
        pool[parent].next = pool[parent].onward
    if parent == 0:
        return one + other
    pool[parent].onward = one + other
    return root
