"""The rates that the flows offer, and the shares in which they split on their ways."""

import math

import numpy as np

from tupleflow.models.jit import Record, Rows, inlined
from tupleflow.sim.fluid.state import QUICKEST, FluidState

_IDLE = 1e-9  # the weight of a silent flow, as a share of its rate


@inlined
def offer(state: FluidState) -> float:
    """Set what each flow offers now. Return when that next changes."""
    control, change = state.control[0], math.inf
    now, usual, present, holds = control.now, 0.0, 0.0, 0.0
    for at in state.order:
        if at >= len(state.flows):
            break
        flow, rate = state.flows[at], 0.0
        while flow.step_end <= now:
            _next_step(flow, state.steps)
        left = flow.limit - flow.arrived
        if now < flow.start:
            change = min(change, flow.start)
        elif now >= flow.stop or flow.step == flow.end_step or left <= 1e-9 * flow.arrived:
            flow.ended = min(flow.ended, now)
        else:
            step = state.steps[flow.step]
            rate, holds = (
                flow.rate * step.factor,
                holds + flow.rate * min(step.length, control.span),
            )
            change = min(change, flow.step_end, flow.stop, now + left / rate)
            usual, present = usual + flow.rate, present + (flow.rate if flow.random else rate)
        state.queues[at].offered = rate
        # Tuples that a silent flow has left in the queues still go its way.
        flow.weight = rate if rate > 0 else flow.rate * (1.0 if control.held > 0 else _IDLE)
    control.holds = holds / usual if usual > 0 else control.span
    if present > 0:
        control.load = present / usual
    return max(change, np.nextafter(now, math.inf))


@inlined
def _next_step(flow: Record, steps: Rows) -> None:
    flow.step += 1
    if flow.step == flow.end_step and flow.repeats:
        flow.step = flow.first_step
    flow.step_end += math.inf if flow.step == flow.end_step else steps[flow.step].length


@inlined
def adapt(state: FluidState) -> None:
    """Groupings that watch the queues follow their receivers' speeds, as the probes have seen."""
    state.mixed[:] = 0
    for arc in state.arcs:
        if arc.rivals != 0:
            queue = state.queues[arc.receiver]
            full = state.control[0].held > 0 and queue.full_pull > 0
            arc.share = (queue.full_pull if full else queue.pull) / max(queue.service, QUICKEST)
            state.mixed[arc.rivals] += arc.share
    for arc in state.arcs:
        if arc.rivals != 0:
            arc.share /= state.mixed[arc.rivals]


@inlined
def mix(state: FluidState) -> None:
    """Split each queue's output as the flows that reach it do, each by its present rate."""
    mixed = state.mixed
    mixed[:] = 0
    for at in state.order:
        if at >= len(state.flows):
            break
        flow = state.flows[at]
        for term in state.gains[flow.first_gain : flow.end_gain]:
            mixed[term.station] += flow.weight * term.gain
    for arc in state.arcs:
        tail = state.queues[arc.tail]
        if arc.tail >= len(state.flows) and mixed[tail.station] * tail.planned_ratio > 0:
            arc.share = mixed[arc.station] / (mixed[tail.station] * tail.planned_ratio)
