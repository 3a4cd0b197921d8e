"""Tuples on their way between hosts.

A link serves all that crosses it in order, and never stalls. A tuple takes its place in the
receiver's inbox when it is sent, and a sender that finds no place there waits on its own host.
So a full receiver holds up no one else's tuples.
"""

import numpy as np

from tupleflow.models.jit import Int, Record, inlined
from tupleflow.sim.kernel.calendar import schedule
from tupleflow.sim.kernel.pool import append
from tupleflow.sim.kernel.state import ENDLESS, SINK, KernelState

_LATEST = 2 * 10**18


@inlined
def transmit(state: KernelState, site: Int, slot: Int, size: Int, item: int, now: int) -> None:
    """Send a tuple or a marker of `size` bytes from a site to the inbox at `slot`."""
    inbox, sent = state.stations[slot], state.pool[item]
    inbox.pending += 1
    sent.onward, sent.amount, sent.round = slot, size, inbox.round
    forward(state, site, inbox.site, item, now)


@inlined
def forward(state: KernelState, at: Int, to: Int, item: int, now: int) -> None:
    """Put a tuple on the first link of the path between two sites."""
    here, there = state.sites[at], state.sites[to]
    slot = here.uplink
    if slot == 0:
        arrived = here.junction == there.junction
        slot = there.downlink if arrived else state.toward[here.first_way + there.junction]
    link, sent = state.stations[slot], state.pool[item]
    # Service is in order and of a known length, so its end is known now, and needs no event.
    exact = min(link.mean * sent.amount, _LATEST) + link.carry
    length = np.int64(exact)
    link.carry = exact - length
    link.busy += length
    link.served += 1
    link.latest = min(max(link.latest, now) + length, _LATEST)
    sent.ready = link.latest + link.delay
    if append(state, link, item):
        schedule(state, slot, sent.ready)


@inlined
def count_credits(inbox: Record, receiver: Record) -> None:
    """An inbox has the receiver's free places, and a window for the tuples that are in flight."""
    free = ENDLESS if receiver.kind == SINK else np.int64(receiver.room) - np.int64(receiver.held)
    inbox.room = min(inbox.window + min(max(free, 0), np.int64(inbox.keep)), ENDLESS)
