"""Windows as rates. Their results flow evenly, and their coming in bursts is worked out apart."""

import math

from tupleflow.models.jit import Record, Rows, inlined
from tupleflow.sim.fluid.state import CURVE_MIDDLE, CURVE_POINTS, CURVE_STEPS, FluidState

_SLIGHT = 1e-3


@inlined
def set_ratios(state: FluidState) -> None:
    """A window emits a result for each key, so its ratio falls as the load rises."""
    for queue in state.queues[len(state.flows) :]:
        if queue.window != 0 and state.windows[queue.window].length > 0:
            load = load_of(state, queue)
            keys = math.exp(_keys_at(state.windows[queue.window].curve, load))
            queue.ratio = queue.planned_ratio * keys / load
            queue.services = 1 + queue.ratio


@inlined
def load_of(state: FluidState, queue: Record) -> float:
    """The records in a window over the planned ones. Those that are only delayed still count."""
    return float(state.control[0].load * max(1 - queue.thinned, 1e-6))


@inlined
def _keys_at(curve: Rows, load: float) -> float:
    """The logarithm of a window's keys at this load, over those at the planned one."""
    place = CURVE_MIDDLE + CURVE_STEPS * math.log2(load)
    below = int(min(max(place, 0), CURVE_POINTS - 2))
    return float(curve[below] + (place - below) * (curve[below + 1] - curve[below]))


@inlined
def last_record(window: Record, load: float, chance: float, other: float) -> tuple[float, float]:
    """From two chances: how long before the end of its window a key had its last record, and how
    far back in the burst its result comes, as a share."""
    if window.length == 0:
        return 0.0, other
    curve, keys = window.curve, _keys_at(window.curve, load) + math.log(chance)
    low, high = 0, len(curve) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if curve[middle] < keys else (low, middle)
    place = low + (keys - curve[low]) / max(curve[high] - curve[low], 1e-12)
    idle = min(2 ** ((place - CURVE_MIDDLE) / CURVE_STEPS) / load, 1.0)
    # Results come in the order of their keys' first records, which may be the last ones too.
    single = (_keys_at(curve, load) - _keys_at(curve, load / 2)) / math.log(2)
    return window.length * idle, 1 - chance if other < single else (other - single) / (1 - single)


@inlined
def follow_bursts(state: FluidState) -> bool:
    """Set each queue's `period`, `duty`, `thinned` and `lateness`. Return whether the rates that
    these were taken from must be solved again."""
    queues, stale = state.queues, False
    for queue in queues[len(state.flows) :]:
        period, duty, lateness, whole = math.inf, 0.0, 0.0, queue.spilled
        arcs = state.arcs[queue.first_in : queue.end_in]
        for arc in arcs:
            tail = queues[arc.tail]
            if arc.rate > 0:
                every = state.windows[tail.window].every if tail.window != 0 else tail.period
                period, duty = min(period, every), max(duty, spread(tail))
                later = tail.lateness + _slowest_of(len(arcs), tail)
                lateness += arc.rate / queue.offered * later
                whole += arc.rate / max(1 - tail.thinned, 1e-6)
        stale |= queue.drops and abs(duty - queue.duty) > _SLIGHT
        queue.period, queue.duty = period if period < math.inf else 0.0, duty
        queue.lateness = lateness
        if queue.admitted > 0:
            before, queue.thinned = queue.thinned, 1 - queue.admitted / whole
            stale |= abs(queue.thinned - before) > _SLIGHT
    return _block(state) or stale


@inlined
def _block(state: FluidState) -> bool:
    """A window takes no input until the queues behind it have taken its results. The queues
    before it stop in turn, each once the buffer that it fills is full."""
    queues, stale = state.queues, False
    for queue in queues[len(state.flows) :]:
        queue.shut = 0.0
    for queue in queues[len(state.flows) :][::-1]:
        stalled = shut = queue.shut  # So far it has that of its receivers.
        if queue.window != 0 or queue.period > 0:
            sending = spread(queue) if queue.window != 0 else min(queue.ror, 1.0)
            stalled, shut = max(shut - sending, 0.0), max(shut, sending)
            queue.cycle = state.windows[queue.window].every if queue.window != 0 else queue.period
        blocked = stalled / queue.served if queue.served > 0 and queue.service > 0 else 0.0
        stale |= abs(blocked - queue.blocked) > _SLIGHT * (queue.service + blocked)
        queue.blocked = blocked
        if shut > 0 and queue.cycle > 0 and queue.offered > 0 and not queue.drops:
            # Its buffer takes a part of a burst, or of what comes while it is shut.
            part = queue.buffer / (queue.offered * queue.cycle)
            shut -= part * (shut if queue.period > 0 and queue.window == 0 else 1.0)
            for arc in state.arcs[queue.first_in : queue.end_in]:
                if arc.rate > 0 and shut > queues[arc.tail].shut and arc.tail >= len(state.flows):
                    queues[arc.tail].shut, queues[arc.tail].cycle = shut, queue.cycle
    for host in state.resources:
        idle = others = 0.0
        for use in state.uses[host.first_use : host.end_use if host.is_host else 0]:
            queue = queues[use.queue]
            if queue.period > 0:  # It takes the results, so it has the cores meanwhile.
                others += use.rate
            else:
                idle += use.rate * queue.blocked * queue.served
        idle = idle / (host.load - others) - others / host.capacity if idle > 0 else 0.0
        host.blocked = idle / host.ror if idle > 0 else 0.0
    return stale


@inlined
def spread(queue: Record) -> float:
    """The share of their period over which a window's results leave this queue."""
    stretch = queue.served * queue.services * queue.stretch / queue.servers
    if queue.window != 0:
        return float(min((queue.ror + stretch) * queue.ratio / queue.services, 1.0))
    if queue.period == 0:
        return 0.0
    # While a burst overfills its buffer, the subtasks upstream are stalled and want no core.
    stretch *= min(queue.buffer / (queue.offered * queue.period), 1.0)
    return float(min(max(queue.ror + stretch, queue.duty), 1.0))


@inlined
def _slowest_of(count: int, queue: Record) -> float:
    """A watermark must pass all of several such queues, and the longest of n exponential times
    is about ln(1 + 1.5 n) of their mean. It takes no service itself."""
    if queue.service == 0:
        return 0.0
    queued = math.log((1 + 1.5 * count * queue.ror) / (1 + 1.5 * queue.ror)) / queue.ror
    waits = math.log(1 + 1.5 * count * queue.served * queue.wait) if queue.wait > 0 else 0.0
    return float(queued * queue.waiting + (waits - 1) * queue.wait - queue.cpu)
