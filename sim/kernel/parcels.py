"""A long lag in little memory: a log's unread tuples fold into parcels, and unfold as they leave.

A parcel is one row of the pool, and stands in the queue where its first tuple would. It holds
`amount` tuples of one flow, which entered the log from `ready` to `root`, on average
`ready - born` after they had arrived. Neither time varies within it by more than 1/256 of their
age, nor their place in the queue by more than 1/256 of the tuples ahead. So latencies keep the
histogram's precision, and twice the lag needs only a few hundred more parcels for each flow.
A tuple that unfolds has new random bits, and is its own root.
"""

import numpy as np

from tupleflow.models.hashing import mix
from tupleflow.models.jit import Int, Record, Rows, compiled_bare, inlined, outlined, prefetch
from tupleflow.sim.kernel.draws import STRIDE, exponential, scramble
from tupleflow.sim.kernel.pool import allocate, release
from tupleflow.sim.kernel.state import LONG_LAG, PARCEL, PINNED, SINGLE, KernelState

_SHORT_LAG = 1024
_FINENESS = 8  # bits
_FRONT = 16  # The first sixteenth of a queue folds as finely as that part's end.


@inlined
def watch_lag(state: KernelState, slot: Int) -> None:
    """A tuple has entered a log. Ask for a fold if one is due."""
    station, control = state.stations[slot], state.control[0]
    if control.used > control.fold_above and station.held > _SHORT_LAG:
        prefetch(state.pool, control.free)
        station.until_fold -= 1
        if station.until_fold < 0:
            control.lagging = slot
            control.status |= LONG_LAG


@inlined
def tuples_in(item: Record) -> Int:
    return np.int64(item.amount) if item.form == PARCEL else 1


@compiled_bare
def fold(state: KernelState, slot: int, latest: Rows) -> int:
    """Merge what is alike behind a log's head, and return how many rows are left.

    `latest` is an empty hash table for the last row of each flow and delay. Its hash changes with
    the time, so rows that collide can merge at the next fold.
    """
    station, pool = state.stations[slot], state.pool
    now, kept, rows, place = pool[station.tail].ready, station.head, 0, 0
    while pool[kept].next != 0:
        at = pool[kept].next
        item = pool[at]
        item.onward = place
        place += tuples_in(item)
        if item.form != PINNED and not item.outboxed:
            age = now - _last(item)
            # Delays merge within a power of two, so that later merges cannot add to the error.
            shift = _exponent(max((age + _delay(item)) >> _FINENESS, 1))
            bits = mix(np.uint64(now + (_delay(item) >> shift << 20) + item.flow))
            bucket = bits & np.uint64(len(latest) - 1)
            other = pool[latest[bucket]]
            if (
                other.table == item.table
                and other.flow == item.flow
                and _delay(other) >> shift == _delay(item) >> shift
                and _last(item) - (age >> _FINENESS) <= other.ready <= item.ready
                and place - other.onward <= max(place, station.held // _FRONT) >> _FINENESS
            ):
                _merge(other, item)
                pool[kept].next = item.next
                release(state, at)
                continue
            latest[bucket] = at
        kept, rows = at, rows + 1
    station.tail = kept
    return rows


@inlined
def _merge(parcel: Record, item: Record) -> None:
    count = tuples_in(parcel) + tuples_in(item)
    parcel.born -= np.int64((_delay(item) - _delay(parcel)) * (tuples_in(item) / count))
    parcel.root = max(_last(parcel), _last(item))
    parcel.form, parcel.amount = PARCEL, count


@outlined
def unfold_first(state: KernelState, station: Record, at: Int) -> None:
    """Make a parcel's row its first tuple. The others move back to where the second belongs."""
    pool = state.pool
    first = pool[at]
    if first.amount > 1:
        new = allocate(state)
        pool[new] = first
        rest = pool[new]
        rest.amount -= 1
        rest.ident += STRIDE
        # They entered at random times, so flows mix as they did. The last one's time is known.
        draw = exponential(scramble(rest.ident))
        share = draw / (draw + rest.amount - 1) if rest.amount > 1 else 1.0
        gap = np.int64((_last(rest) - rest.ready) * share)
        rest.born, rest.ready = rest.born + gap, rest.ready + gap
        while pool[at].next != 0 and pool[pool[at].next].ready < rest.ready:
            at = pool[at].next
        rest.next, pool[at].next = pool[at].next, new
        if rest.next == 0:
            station.tail = new
    first.form = SINGLE
    first.ident = first.root = mix(first.ident)


@compiled_bare
def unfold_all(state: KernelState, slot: int) -> None:
    station = state.stations[slot]
    at = station.head
    while at != 0:
        if state.pool[at].form == PARCEL:
            unfold_first(state, station, at)
        at = state.pool[at].next


@inlined
def _last(item: Record) -> Int:
    return np.int64(item.root) if item.form == PARCEL else item.ready


@inlined
def _delay(item: Record) -> Int:
    return item.ready - item.born


@inlined
def _exponent(value: Int) -> Int:
    return (np.float64(value).view(np.int64) >> 52) - 1023
