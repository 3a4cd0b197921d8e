"""The queueing that chance adds at given rates, by Kingman's formula.

It need only be roughly right. Probes by the tuple kernel give the true latencies at a few loads,
and this tells how they change in between, and with the capacities and the parallelisms.
"""

import math

from tupleflow.models.jit import Record, inlined, outlined
from tupleflow.sim.fluid.state import CALM, FluidState


@inlined
def top_ror(state: FluidState) -> float:
    """Set each `ror`. Return the highest, as a share of what a saturated station reaches."""
    top = 0.0
    for queue in state.queues[len(state.flows) :]:
        queue.ror = queue.served * queue.services * queue.service
        top = max(top, queue.ror)
    for resource in state.resources:
        resource.ror = resource.load / resource.capacity
        top = max(top, resource.ror)
    return float(top / state.control[0].efficiency)


@inlined
def queueing(state: FluidState, top: float, holds: float) -> float:
    """Return the mean latency, with the load cut so that the `top` ROR is at most CALM.

    Each queue's `excess` is what its wait gains above that, in the `holds` seconds that it has.
    Its `waiting` and its `stretch`, the time that a service waits for a core, are at the full load.
    """
    queues = state.queues[len(state.flows) :]
    mean = _at_load(state, min(CALM / top, 1.0), math.inf)
    for queue in queues:
        queue.excess = queue.waiting
    if top > CALM:
        _at_load(state, 1.0, holds)
    for queue in queues:
        backed_up = queue.held > 0 or queue.admitted > queue.served
        queue.excess = 0.0 if backed_up else max(queue.waiting - queue.excess, 0.0)
        queue.waiting *= not backed_up
    return mean


@outlined
def _at_load(state: FluidState, load: float, holds: float) -> float:
    queues, scale = state.queues, load / state.control[0].efficiency
    for arc in state.arcs:
        arc.transit = arc.delay
    for resource in state.resources:
        ror = min(resource.ror * scale, 1.0)
        if resource.is_host:  # The chance that all cores are taken, over their ROR (Sakasegawa).
            crowded = resource.subtasks > resource.capacity
            resource.crowding = ror ** (_exponent(resource.capacity) - 1) if crowded else 0.0
        elif resource.latency > 0 or ror > 0:
            slowdown = (1 + ror / (2 * max(1 - ror, 1 - CALM))) / resource.capacity
            for use in state.uses[resource.first_use : resource.end_use]:
                seconds = use.crossing * resource.latency + use.amount * slowdown
                state.arcs[use.arc].transit += seconds
    delivered = total = 0.0
    for queue in queues[len(state.flows) :]:
        before = 0.0
        for arc in state.arcs[queue.first_in : queue.end_in]:
            before += arc.rate * (queues[arc.tail].calm + arc.transit)
        _wait(queue, state.resources[queue.host], scale, holds)
        own = queue.cpu + queue.stretch + queue.wait + queue.waiting
        queue.calm = own + (before / queue.offered if queue.offered > 0 else 0.0)
        if queue.delivers:
            delivered, total = delivered + queue.emitted, total + queue.emitted * queue.calm
    return total / delivered if delivered > 0 else 0.0


@inlined
def _wait(queue: Record, host: Record, scale: float, holds: float) -> None:
    queue.stretch = queue.waiting = 0.0
    if queue.service == 0:
        return
    ror, rate = min(queue.ror * scale, 1.0), queue.served * queue.services * scale
    idle, service = 1 - ror, queue.service
    if host.crowding > 0:
        cores, shared = max(host.capacity, 1.0), min(host.ror * scale, 1.0)
        others = min(max(shared - rate * queue.cpu / host.capacity, 0.0), 1 - 1e-9)
        slowdown = (1 + host.crowding * others / (cores * (1 - others))) * cores / host.capacity
        queue.stretch = queue.cpu * (min(slowdown, host.subtasks / host.capacity) - 1)
        service += queue.stretch / queue.servers
        ror = min(rate * service, 1.0)
        idle = max(1 - ror, min(idle, 1 - shared) / 2)
    # Near saturation a queue grows only as the root of the time, and no further than its buffer.
    least = 1.33 * math.sqrt(service / holds)
    idle = (idle + math.sqrt(idle * idle + 4 * least * least)) / 2
    busy = ror if queue.servers == 1 else ror ** _exponent(queue.servers)
    waiting = queue.variability * busy * service / max(idle, 1e-12)
    if queue.drops:
        waiting /= 1 + waiting / (service * (queue.buffer - 0.5))
    queue.waiting = waiting + ror * queue.burst


@inlined
def _exponent(servers: float) -> float:
    return math.sqrt(2 * (max(servers, 1.0) + 1)) - 1
