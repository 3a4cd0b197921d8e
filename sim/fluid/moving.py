"""Moving the amounts of one step through the queues, and counting them."""

from tupleflow.models.jit import Record, inlined
from tupleflow.models.ticks import SECOND
from tupleflow.sim.fluid.backlogs import pass_through
from tupleflow.sim.fluid.latency import neighbours
from tupleflow.sim.fluid.state import (
    FluidState,
)
from tupleflow.sim.metrics.counters import (
    ALIVE,
    ALONE,
    AREA,
    BUSY,
    CPU,
    DROPPED,
    ENTERED,
    HELD,
    PAUSED,
    RETRANSMITTED,
    SERVED,
    SERVING,
    STALLED,
)


@inlined
def move(state: FluidState, span: float) -> None:
    control, queues, ticks = state.control[0], state.queues, span * SECOND
    lower, upper, weight = (
        neighbours(state.probes, control.top) if len(state.probes) else (0, 0, 0.0)
    )
    backed_up, control.held = control.held > 0, 0.0
    for at in state.order:
        queue = queues[at]
        first = last = slowest = 0.0
        for arc in state.arcs[queue.first_in : queue.end_in]:
            state.readings[arc.row, ALIVE] += ticks
            state.readings[arc.row, ENTERED] += queues[arc.tail].emitted * arc.share * span
            if backed_up or control.held > 0:
                tail = queues[arc.tail]
                first += arc.rate * (tail.entry_first + tail.wait_first)
                last += arc.rate * (tail.entry_last + tail.wait_last)
                slowest = max(slowest, tail.slowest * (arc.share > 0))
        queue.in_first = first / queue.offered if first > 0 else 0.0
        queue.in_last = last / queue.offered if last > 0 else 0.0
        before = queue.held
        expired = pass_through(queue, state.parcels[at], control.now, span)
        queue.slowest = slowest + queue.wait_last
        control.held += queue.held
        if at < len(state.flows):
            state.flows[at].arrived += queue.offered * span
            state.flows[at].waited += (before + queue.held) / 2 * span
            continue
        if len(state.probes):
            one, other = state.corrections[lower, at], state.corrections[upper, at]
            correction = one.waiting + weight * (other.waiting - one.waiting)
            queue.waiting, queue.excess = queue.waiting * correction, queue.excess * correction
            queue.stretch *= one.stretch + weight * (other.stretch - one.stretch)
        _count(state, queue, span, before, expired)
    for resource in state.resources:
        reading = state.readings[resource.row]
        reading[ALIVE] += ticks
        reading[BUSY] += resource.ror * ticks
        reading[ALONE] += resource.ror * ticks
        reading[ENTERED] += resource.load * span * (not resource.is_host)


@inlined
def _count(state: FluidState, queue: Record, span: float, before: float, expired: float) -> None:
    control, reading, ticks = state.control[0], state.readings[queue.row], span * SECOND
    services, refused = (
        queue.served * queue.services,
        (queue.offered - queue.admitted + queue.spilled) * span,
    )
    busy, stalled = (
        min(queue.ror + services * queue.stretch / queue.servers, 1.0),
        queue.blocked * queue.served,
    )
    busy = min(busy, max(1 - stalled, queue.ror))
    stalled = min(stalled, 1 - busy)
    if control.now < control.paused_until:
        reading[PAUSED] += ticks
    elif queue.served >= queue.limit and (before > 0 or queue.offered > queue.served):
        cores = queue.served * queue.cpu * queue.services
        if cores >= state.resources[queue.host].level * (1 - 1e-6):
            busy = 1 - stalled
        stalled = (1 - busy) * (not queue.down)
    serving = services * (queue.cpu + queue.stretch + queue.wait)
    # A backlog includes the tuple that its station has at hand.
    waiting = services * queue.waiting + max((before + queue.held) / 2 - busy - stalled, 0.0)
    reading[ALIVE] += ticks
    reading[BUSY] += busy * ticks
    reading[ALONE] += queue.ror * ticks
    reading[CPU] += services * queue.cpu * ticks
    reading[STALLED] += stalled * ticks
    reading[SERVING] += serving * ticks
    reading[AREA] += (serving + stalled + waiting) * ticks
    reading[SERVED] += services * span
    reading[ENTERED] += services * span + queue.held - before
    reading[HELD] = queue.held
    reading[DROPPED] += refused + expired
    reading[RETRANSMITTED] += refused * queue.retries
    state.peaks[queue.row] = max(state.peaks[queue.row], queue.held, 1 + waiting)
    control.dropped += refused + expired
    control.absorbed += queue.served * span * max(1 - queue.ratio, 0.0)
