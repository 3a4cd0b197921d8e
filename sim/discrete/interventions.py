"""Changing the stations while tuples flow: capacities, buffers and outages."""

from collections.abc import Collection, Iterable

import numpy as np

from tupleflow.models.jit import Rows
from tupleflow.models.ticks import SECOND
from tupleflow.sim.discrete.arrays import Arrays
from tupleflow.sim.discrete.station_table import mean_service
from tupleflow.sim.kernel import control
from tupleflow.sim.kernel.parcels import unfold_all
from tupleflow.sim.kernel.state import (
    BACKPRESSURE,
    DELAY_LINE,
    ENDLESS,
    FLOW,
    INBOX,
    PARCEL,
    RETRY_LINE,
    SERVER,
)


def set_capacity(arrays: Arrays, index: int, capacity: float, wait: float, now: int) -> None:
    """What is left of the service and the waits under way goes at the new speed."""
    layout, stations = arrays.layout, arrays.state.stations
    arrays.make_special([slot := layout.slot[index]])
    means = {slot: mean_service(layout.network, index, capacity)}
    if wait:
        means[layout.wait_rooms[index]] = SECOND * wait
    for slot, mean in means.items():
        station = stations[slot]
        old, station["mean"] = station["mean"], mean
        station["upcoming"] = min(station["upcoming"] * mean / old if old else mean, 1e18)
        if old:
            control.stretch(arrays.state, slot, mean / old, arrays.unpaused(now))
        if mean < old:  # More can now be on the way than the lines were sized for.
            lines = np.isin(stations["kind"], [DELAY_LINE, INBOX])
            wanted = layout.stations["window"][lines.nonzero()[0]] * (
                layout.stations["mean"][slot] / mean
            )
            stations["window"][lines] = np.clip(wanted, stations["window"][lines], ENDLESS)


def set_room(arrays: Arrays, slot: int, room: int, now: int) -> None:
    """Less room loses nothing. With more, stalled senders resume in order."""
    arrays.make_special([slot])
    stations = arrays.state.stations
    stations["room"][slot] = min(room, ENDLESS) - int(stations["exhausted"][slot])
    _resume_waiters(arrays, slot, now)
    if inbox := int(stations["inbox"][slot]):
        control.renew_credits(arrays.state, inbox)
        _resume_waiters(arrays, inbox, now)


def _resume_waiters(arrays: Arrays, slot: int, now: int) -> None:
    station = arrays.state.stations[slot]
    while station["waiter"] and station["held"] < station["room"]:
        arrays.fire(int(station["waiter"]), arrays.unpaused(now))
        arrays.attend()


def stop(arrays: Arrays, indices: Iterable[int], hold_senders: bool, now: int) -> None:
    """Nodes and edges serve and admit nothing more. Call `reroute` next."""
    stations = arrays.state.stations
    for slot in (arrays.layout.slot[at] for at in indices):
        arrays.make_special([slot])
        stations["down"][slot], stations["room"][slot] = True, 0
        stations["exhausted"][slot] = False
        if hold_senders:
            stations["overflow"][[slot, stations["inbox"][slot]]] = BACKPRESSURE
        if hold_senders and stations["retention"][slot]:  # Each of its tuples will be replayed.
            arrays.reserve(int(stations["held"][slot]))
            unfold_all(arrays.state, slot)
        control.halt(arrays.state, slot, now)
        if inbox := int(stations["inbox"][slot]):
            control.renew_credits(arrays.state, inbox)


def empty(arrays: Arrays, indices: Iterable[int], now: int) -> tuple[Rows, Rows, Rows]:
    """Take the tuples out of stations that were stopped. Return their rows, where each was,
    and how many tuples it stands for."""
    layout, state = arrays.layout, arrays.state
    nodes, stations = len(layout.network.nodes), state.stations
    server_of = np.zeros(len(stations), np.int64)
    for at in indices:
        behind = layout.chains[at - nodes] if at >= nodes else [layout.wait_rooms.get(at, 0)]
        server_of[[layout.slot[at], *filter(None, behind)]] = layout.slot[at]
    items, holders = arrays.tuples()
    gone = (server_of[holders] != 0) & ~state.pool["outboxed"][items]
    lost = state.pool[items[gone]]
    for slot in server_of.nonzero()[0].tolist():
        control.evacuate(state, slot, now)
        if stations["kind"][slot] != SERVER:
            stations["room"][slot] = stations["window"][slot]
            control.restart(state, slot, now)
    return lost, server_of[holders[gone]], np.where(lost["form"] == PARCEL, lost["amount"], 1)


def bring_up(arrays: Arrays, index: int, now: int) -> None:
    """Start a station again. Call `set_room` next."""
    slot, stations = arrays.layout.slot[index], arrays.state.stations
    own = [slot, stations["inbox"][slot]]
    stations["down"][slot], stations["overflow"][own] = (
        False,
        arrays.layout.stations["overflow"][own],
    )
    control.restart(arrays.state, slot, arrays.unpaused(now))


def reroute(arrays: Arrays, down: Collection[int], now: int) -> None:
    """Put the tuples under way on their flows' present routes, which keep off `down`.

    Otherwise one tuple bound for a dead station would block all that queue behind it.
    """
    arrays.routing.avoid(down)
    for flow, route in list(arrays.routes.items()):
        arrays.route(flow, route)
    stations, pool = arrays.state.stations, arrays.state.pool
    stalled = stations["stalled"].nonzero()[0].tolist()
    old_tables = pool["table"][stations["head"][stalled]].tolist()

    items, slots = arrays.tuples()
    at_flow = stations["kind"][slots] == FLOW
    pool["table"][items[at_flow]] = arrays.state.flows["table"][pool["flow"][items[at_flow]]]
    routed = ~at_flow & (stations["kind"][slots] != RETRY_LINE)
    items, slots = items[routed], slots[routed]
    pool["table"][items] = arrays.tables_at(pool["flow"][items], slots)

    branches = arrays.state.branches
    for slot, old in zip(stalled, old_tables, strict=True):
        station = stations[slot]
        if station["kind"] != RETRY_LINE:
            new = int(pool["table"][station["head"]])
            while old != station["output"]:  # Both tables list the outputs in the same order.
                old, new = (at + max(int(branches["count"][at]), 1) for at in (old, new))
            station["output"], station["branch"] = new, 0
    offer_again(arrays, stalled, now)


def offer_again(arrays: Arrays, stalled: Iterable[int], now: int) -> None:
    """Let every stalled sender try again, from downstream up."""
    stations = arrays.state.stations
    stations["waiter"] = stations["next_waiter"] = stations["stalled_on"] = 0
    for slot in stalled:
        arrays.fire(slot, arrays.unpaused(now))
