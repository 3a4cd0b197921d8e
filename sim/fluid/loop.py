"""Stepping through time. Rates hold until the load changes, or a queue fills or empties."""

import math

from tupleflow.models.jit import compiled_bare, inlined
from tupleflow.sim.fluid.arrivals import adapt, mix, offer
from tupleflow.sim.fluid.backlogs import head_age
from tupleflow.sim.fluid.latency import mean_trace, record
from tupleflow.sim.fluid.moving import move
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

_INSTANT = 1e-6  # s
_GROWTH = 0.25  # Events that are closer than this share of the time since a change share a step.
_SOLUTIONS = 3  # at most, where drops and the ratios of windows depend on each other
_WORK = 3_000_000  # queues times steps. Then Python shows progress and sees Ctrl-C.
_PROBED = 0.1  # A probe holds for top RORs within this, and within half of its way to 1.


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
        move(state, span)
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
    if state.order[0] >= len(state.flows) and state.control[0].held == 0:  # Nothing is under way.
        return True
    for probe in state.probes:
        if abs(ror - probe.ror) < min(_PROBED, (1 - max(ror, probe.ror)) / 2):
            return True
    return False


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
