"""Watermarks. They keep their place among the tuples, but take no service and no room."""

from tupleflow.models.jit import Int, inlined, outlined
from tupleflow.models.ticks import END
from tupleflow.sim.kernel.links import transmit
from tupleflow.sim.kernel.pool import allocate, append, release
from tupleflow.sim.kernel.service import stamp, start
from tupleflow.sim.kernel.state import (
    INBOX,
    MARKER,
    SINK,
    WAIT_ROOM,
    WATERMARK,
    KernelState,
    on_cluster,
)
from tupleflow.sim.kernel.waits import enter_room


@outlined
def pass_marker(state: KernelState, slot: int, now: int) -> bool:
    """Forward the marker at the head, unless Python must see it first. Return whether it went."""
    station = state.stations[slot]
    item = station.head
    marker = state.pool[item]
    if marker.born >= station.wake_at and marker.amount == 0:
        marker.amount = 1
        state.control[0].woken = slot
        state.control[0].status |= WATERMARK
        return False
    station.watermark = marker.born
    station.head = marker.next
    release(state, item)
    send_marker(state, slot, station.watermark, now)
    return True


@outlined
def send_marker(state: KernelState, slot: int, watermark: int, now: int) -> None:
    sender = state.stations[slot]
    for at in range(sender.first_channel, sender.first_channel + sender.channel_count):
        channel = state.channels[at]
        receiver = state.stations[channel.target]
        before = channel.watermark
        if watermark <= before or receiver.kind == SINK:
            continue
        channel.watermark = watermark
        if before == receiver.low:
            receiver.channels_at_low -= 1
            if receiver.channels_at_low == 0:
                _find_low(state, channel.target)
                queue_marker(state, channel.target, now)


@inlined
def _find_low(state: KernelState, slot: int) -> None:
    station = state.stations[slot]
    station.low, at = END, station.in_channel
    while at != 0:
        channel = state.channels[at]
        if channel.watermark < station.low:
            station.low, station.channels_at_low = channel.watermark, 0
        station.channels_at_low += channel.watermark == station.low
        at = channel.next_in


@outlined
def queue_marker(state: KernelState, slot: int, now: int) -> None:
    """Queue the least watermark of the station's inputs."""
    station = state.stations[slot]
    if station.low == END and state.stations[station.retry_line].held != 0:
        return  # Tuples still wait for a retry. The last of them calls this again.
    if on_cluster(state) and station.kind == INBOX:
        if station.ahead == 0:
            _begin_round(state, slot, now)
    elif on_cluster(state) and station.kind == WAIT_ROOM:
        # It follows all the tuples that wait now, though later ones may pass it.
        ready = max(now, station.latest + station.reorders) if station.head != 0 else now
        enter_room(state, slot, _marker(state, station.low), ready)
    else:
        _queue(state, slot, station.low, now)


@outlined
def end_round(state: KernelState, slot: int, now: int) -> None:
    """All that was sent to an inbox ahead of its next watermark has landed."""
    inbox = state.stations[slot]
    _queue(state, slot, inbox.latest, now)
    if inbox.low > inbox.latest:
        _begin_round(state, slot, now)


@inlined
def _begin_round(state: KernelState, slot: int, now: int) -> None:
    """Tuples reach an inbox by many paths. A watermark takes the longest, and then waits for those
    that were in flight when it left."""
    inbox = state.stations[slot]
    transmit(state, inbox.farthest, slot, 0, _marker(state, inbox.low), now)
    inbox.latest, inbox.ahead, inbox.round = inbox.low, inbox.pending, not inbox.round


@inlined
def _queue(state: KernelState, slot: int, watermark: Int, now: int) -> None:
    station = state.stations[slot]
    last = state.pool[station.tail]
    if station.head != 0 and last.table == MARKER and last.amount == 0 and station.delay == 0:
        last.born = watermark  # Merge with the marker before it, so that they never pile up.
        return
    item = _marker(state, watermark)
    stamp(state, station, item, now)
    if append(state, station, item):
        start(state, slot, now)


@inlined
def _marker(state: KernelState, watermark: Int) -> int:
    item = allocate(state)
    marker = state.pool[item]
    marker.born, marker.table, marker.amount, marker.outboxed = watermark, MARKER, 0, False
    return item
