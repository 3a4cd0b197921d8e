"""Stepping through time. Rates hold until the load changes, or a queue fills or empties."""

import math

from tupleflow.models.jit import Record, compiled_bare, inlined
from tupleflow.models.ticks import SECOND
from tupleflow.sim.fluid.arrivals import adapt, mix, offer
from tupleflow.sim.fluid.backlogs import head_age, pass_through
from tupleflow.sim.fluid.latency import mean_trace, neighbours, record
from tupleflow.sim.fluid.queueing import queueing, top_ror
from tupleflow.sim.fluid.rates import room, solve
from tupleflow.sim.fluid.state import (
    ARRIVED,
    CALM,
    TIRED,
    WANTS_EFFICIENCY,
    WANTS_PROBE,
    FluidState,
)
from tupleflow.sim.fluid.windows import follow_bursts, set_ratios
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

_INSTANT = 1e-6  # s
_GROWTH = 0.25  # Events that are closer than this share of the time since a change share a step.
_SOLUTIONS = 3  # at most, where drops and the ratios of windows depend on each other
_WORK = 3_000_000  # queues times steps. Then Python shows progress and sees Ctrl-C.
_PROBES_APART = 1.55  # The idle share of the busiest station shrinks by this from one to the next.


@compiled_bare
def advance(state: FluidState, until: float) -> int:
    """Run up to a time, and tell why it stopped. Up to now, it only works out the rates."""
    control = state.control[0]
    changed = control.now
    for _ in range(1 + _WORK // len(state.order)):
        now, change = control.now, offer(state)
        if now < control.paused_until:
            change = min(change, control.paused_until)
        _split(state)
        end = min(change, until) if until > now else change
        least = min(max(_GROWTH * (now - changed), _INSTANT), end - now)
        for _ in range(_SOLUTIONS):
            set_ratios(state)
            solve(state, least)
            top = top_ror(state)
            if len(state.windows) == 1 or not follow_bursts(state):
                break
        event = _next_event(state)
        control.top = min(top, CALM)
        control.steady_until = change if event == math.inf and _is_calm(state) else now
        if not _has_probe(state, control.top):
            return WANTS_PROBE
        if top > control.doubt_from:
            return WANTS_EFFICIENCY
        if now >= until:
            return ARRIVED
        span = min(max(event, least), end - now)
        calm = queueing(state, top, span if control.held > 0 else control.holds)
        traced = control.held > 0 or top > CALM or len(state.windows) > 1
        _move(state, span)
        record(state, span, calm, control.top, traced or control.held > 0)
        control.now = end if span == end - now else now + span
        changed = control.now if control.now >= change else changed
        _finish_flows(state)
        if control.now >= until:
            return ARRIVED
    return TIRED


@inlined
def _split(state: FluidState) -> None:
    if state.control[0].adapts:
        adapt(state)
    if state.control[0].mixes:
        mix(state)


@inlined
def _next_event(state: FluidState) -> float:
    """Seconds until a queue is empty or full."""
    event = math.inf
    for at in state.order:
        queue = state.queues[at]
        growth = queue.admitted - queue.served
        if abs(growth) > 1e-6 * queue.served:
            free = room(queue)
            if growth * free > 0:
                event = min(event, free / growth)
            elif growth < 0:
                event = min(event, -queue.held / growth)
    return event


@inlined
def _is_calm(state: FluidState) -> bool:
    for at in state.order:
        queue = state.queues[at]
        if queue.held > 0 or queue.admitted > queue.served:
            return False
    return True


@inlined
def _has_probe(state: FluidState, ror: float) -> bool:
    for probe in state.probes:
        if max((1 - ror) / (1 - probe.ror), (1 - probe.ror) / (1 - ror)) < _PROBES_APART:
            return True
    return False


@inlined
def _move(state: FluidState, span: float) -> None:
    control, queues, ticks = state.control[0], state.queues, span * SECOND
    lower, upper, weight = neighbours(state.probes, control.top)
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


@inlined
def _finish_flows(state: FluidState) -> None:
    """A flow is over when nothing on its way is as old as its last tuple."""
    control, queues, waiting = state.control[0], state.queues, False
    offer(state)
    for at in state.order:
        if at >= len(state.flows):
            break
        waiting |= state.flows[at].ended < math.inf == state.flows[at].finished
    if not waiting:
        return
    for at in state.order:
        own = head_age(queues[at], state.parcels[at], control.now)
        queues[at].oldest = own if queues[at].parcels else -1.0
    for at in state.order[::-1]:
        queue = queues[at]
        for arc in state.arcs[queue.first_in : queue.end_in]:
            if arc.share > 0:
                queues[arc.tail].oldest = max(queues[arc.tail].oldest, queue.oldest)
        if at < len(state.flows):
            flow = state.flows[at]
            if flow.finished == math.inf and queue.oldest < control.now - flow.ended:
                flow.finished = control.now + control.calm


@compiled_bare
def oldest(state: FluidState) -> float:
    """When the oldest tuple of any backlog arrived; infinite if there is none."""
    now, age = state.control[0].now, -math.inf
    for at in state.order:
        if state.queues[at].parcels:
            age = max(age, head_age(state.queues[at], state.parcels[at], now))
    return float(now - age)


@compiled_bare
def settle(state: FluidState, load: float) -> tuple[float, float, float]:
    """Give an empty state the rates of its flows, times `load`. Return its top ROR, the
    formula's mean latency, and what windows add to that."""
    for at in state.order:
        if at < len(state.flows):
            state.queues[at].offered = load * state.flows[at].weight
    _split(state)
    solve(state, 1.0)
    top = top_ror(state)
    mean = queueing(state, min(top, CALM), math.inf)
    follow_bursts(state)
    return top, mean, mean_trace(state)
