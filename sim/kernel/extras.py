"""What only some nodes do: retention, gathering, and keeping a journal of what they serve."""

import numpy as np

from tupleflow.models.hashing import mix
from tupleflow.models.jit import Record, Rows, compiled_bare, inlined, outlined
from tupleflow.sim.kernel.parcels import unfold_first, watch_lag
from tupleflow.sim.kernel.pool import count_out, drop, release
from tupleflow.sim.kernel.state import JOURNAL_FULL, MARKER, PARCEL, TALLIES_FULL, KernelState


@inlined
def expired(station: Record, item: Record, now: int) -> bool:
    return bool(station.retention != 0 and now - item.ready > station.retention)


@outlined
def expire(state: KernelState, slot: int, now: int) -> None:
    """Drop what a log no longer retains. Its head, which is being read, and its outbox stay."""
    station, pool = state.stations[slot], state.pool
    kept = station.head
    while pool[kept].next != 0:
        item = pool[kept].next
        is_marker = pool[item].table == MARKER
        if pool[item].outboxed or (is_marker and (kept == station.head or pool[kept].outboxed)):
            kept = item
            continue
        if not (is_marker or station.held > station.keep or expired(station, pool[item], now)):
            break
        if pool[item].form == PARCEL:
            unfold_first(state, station, item)
        pool[kept].next = pool[item].next
        if item == station.tail:
            station.tail = kept
        if is_marker:
            pool[kept].born = pool[item].born
            release(state, item)
        else:
            count_out(station, now)
            drop(state, station, item, now)
    watch_lag(state, slot)


@inlined
def note_served(state: KernelState, station: Record, item: Record, now: int) -> None:
    control = state.control[0]
    row = state.journal[control.journalled]
    row.node, row.record, row.born, row.time = station.index, item.record, item.born, now
    row.watermark, row.ident, row.root = station.watermark, item.ident, item.root
    station.flow = item.flow
    control.journalled += 1
    if control.journalled >= control.journal_limit:
        control.status |= JOURNAL_FULL


@inlined
def completes_quorum(state: KernelState, slot: int, root: np.uint64) -> bool:
    """Count an arrival at a gather node, and return whether it is the one that passes."""
    tally = _tally(state.tallies, slot, root)
    if tally.count == 0:
        control = state.control[0]
        control.tallied += 1
        if 2 * control.tallied >= len(state.tallies):
            control.status |= TALLIES_FULL
    tally.count += 1
    return bool(tally.count == state.stations[slot].gather)


@inlined
def _tally(tallies: Rows, slot: int, root: np.uint64) -> Record:
    mask = np.uint64(len(tallies) - 1)
    at = mix(root + np.uint64(slot)) & mask
    while tallies[at].count != 0 and (tallies[at].root != root or tallies[at].station != slot):
        at = (at + np.uint64(1)) & mask
    tallies[at].root, tallies[at].station = root, slot
    return tallies[at]


@compiled_bare
def copy_tallies(kept: Rows, tallies: Rows) -> None:
    for old in kept:
        _tally(tallies, old.station, old.root).count = old.count
