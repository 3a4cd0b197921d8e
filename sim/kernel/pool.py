"""Tuples live in one linked pool: queues, births and the three ways to leave."""

from tupleflow.models.jit import Record, inlined, rarely
from tupleflow.sim.kernel.state import POOL_FULL, KernelState
from tupleflow.sim.metrics.sampling import bucket_of


@inlined
def allocate(state: KernelState) -> int:
    """Python keeps enough spare tuples past `pool_limit` for any one event."""
    control = state.control[0]
    item: int = control.free
    if rarely(item == 0):
        control.used += 1
        if control.used >= control.pool_limit:
            control.status |= POOL_FULL
        item = control.used
    else:
        control.free = state.pool[item].next
    return item


@inlined
def release(state: KernelState, item: int) -> None:
    control = state.control[0]
    state.pool[item].next = control.free
    control.free = item


@inlined
def append(state: KernelState, station: Record, item: int) -> bool:
    """Put a tuple or a marker last in a queue, and return whether it is also first."""
    state.pool[item].next = 0
    empty: bool = station.head == 0
    if empty:
        station.head = item
    else:
        state.pool[station.tail].next = item
    station.tail = item
    return empty


@inlined
def count_in(station: Record, now: int) -> None:
    station.held += 1
    station.area -= now


@inlined
def count_out(station: Record, now: int) -> None:
    station.held -= 1
    station.area += now


@inlined
def pop(state: KernelState, station: Record, now: int) -> int:
    item: int = station.head
    station.head = state.pool[item].next
    count_out(station, now)
    return item


@inlined
def deliver(state: KernelState, item: int, now: int) -> None:
    latency = now - state.pool[item].born
    state.histogram[bucket_of(latency)] += 1
    flow = _leave(state, item, now)
    flow.delivered += 1
    flow.latency += latency


@inlined
def absorb(state: KernelState, item: int, now: int) -> None:
    _leave(state, item, now).absorbed += 1


@inlined
def drop(state: KernelState, station: Record, item: int, now: int) -> None:
    station.dropped += 1
    _leave(state, item, now).dropped += 1


@inlined
def _leave(state: KernelState, item: int, now: int) -> Record:
    flow = state.flows[state.pool[item].flow]
    flow.last_exit = now
    release(state, item)
    return flow
