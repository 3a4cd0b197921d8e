"""The rate of every queue during one step, under backpressure and on shared cores and links.

A full buffer, a host and a link are all shared in one way: each of their users may have up to
a `level`, which is as high as the supply allows. Rates flow downstream and limits upstream, in
turns, until neither changes.
"""

import math

from tupleflow.models.jit import Record, Rows, inlined, outlined
from tupleflow.sim.fluid.state import FluidState

_TURNS = 40
_SETTLED = 1e-7
_UNSEEN = 20.0  # A loss below e to the minus this counts as none.


@outlined
def solve(state: FluidState, span: float) -> None:
    """Rates at which no queue would run dry or overflow within `span` seconds."""
    for at in state.order:
        queue = state.queues[at]
        queue.limit, queue.level = highest(state, queue), math.inf
    for resource in state.resources:
        resource.level = math.inf
    for arc in state.arcs:
        arc.most = math.inf
    _send(state, span)
    for turn in range(_TURNS):
        if turn == 0 and not _overfull(state, span):
            return
        _limit(state, span)
        if _send(state, span) < _SETTLED and not _overfull(state, span):
            return


@inlined
def highest(state: FluidState, queue: Record) -> float:
    """The rate that a queue could serve if nothing else were in its way."""
    control = state.control[0]
    if queue.down or control.now < control.paused_until:
        return 0.0
    return float(control.efficiency / (queue.service * queue.services + queue.blocked))


@inlined
def _supply(state: FluidState, resource: Record) -> float:
    return float(resource.capacity * state.control[0].efficiency / (1 + resource.blocked))


@inlined
def room(queue: Record) -> float:
    """Its free places, without the rounding errors of a buffer that is full."""
    free = (0.0 if queue.down else queue.buffer) - queue.held
    return float(free if abs(free) > 1e-6 * (1 + queue.held) else 0.0)


@outlined
def _send(state: FluidState, span: float) -> float:
    """Pass the rates downstream, within the limits. Return the largest relative change."""
    queues, change = state.queues, 0.0
    for at in state.order:
        queue = queues[at]
        if at >= len(state.flows):
            offered = spilled = 0.0
            for arc in state.arcs[queue.first_in : queue.end_in]:
                sent = queues[arc.tail].emitted * arc.share
                arc.rate = min(sent, arc.most)
                offered, spilled = offered + arc.rate, spilled + sent - arc.rate
                arc.below = offered
            queue.offered, queue.spilled = offered, spilled
        admitted = queue.offered
        served = min(queue.limit, admitted + queue.held / span)
        if queue.drops:
            kept = 1 - _chance_of_loss(admitted * queue.service * queue.services, queue.places)
            most = min(queue.limit, highest(state, queue) * kept)
            admitted *= kept
            if queue.period > 0:  # Of each burst, it takes what it can serve meanwhile or hold.
                admitted = min(admitted, most * queue.duty + queue.buffer / queue.period)
            served = min(most, admitted + queue.held / span)
            admitted = min(admitted, max(served + room(queue) / span, 0.0))
        if served != queue.served:
            change = max(change, abs(served - queue.served) / (served + queue.served))
        queue.admitted, queue.served, queue.emitted = admitted, served, served * queue.ratio
    for resource in state.resources:
        load = 0.0
        for use in state.uses[resource.first_use : resource.end_use]:
            if resource.is_host:
                queue = queues[use.queue]
                use.rate = queue.served * queue.cpu * queue.services
            else:
                use.rate = state.arcs[use.arc].rate * use.amount
            load += use.rate
        resource.load = load
    return change


@inlined
def _chance_of_loss(ror: float, places: float) -> float:
    """The share of what would fit that a short buffer loses by chance, as in M/M/1/K."""
    ror = min(ror, 1 / ror, 1 - 1e-9)
    if ror == 0 or (1 - ror) * places > _UNSEEN:
        return 0.0
    full = ror**places
    return float((1 - ror) * full / (1 - ror * full))


@inlined
def _overfull(state: FluidState, span: float) -> bool:
    for at in state.order:
        queue = state.queues[at]
        supply = max(queue.served + room(queue) / span, 0.0)
        if queue.admitted * (1 - _SETTLED) > supply:
            return True
    for resource in state.resources:
        if resource.load * (1 - _SETTLED) > _supply(state, resource):
            return True
    return False


@inlined
def _limit(state: FluidState, span: float) -> None:
    """Pass the limits upstream."""
    queues = state.queues
    for at in state.order:
        queues[at].limit = highest(state, queues[at])
    for arc in state.arcs:
        arc.most = math.inf
    for resource in state.resources:
        uses = state.uses[resource.first_use : resource.end_use]
        _share(resource, uses, resource.load, _supply(state, resource))
        if resource.level < math.inf:
            for use in uses:
                _ration(state, resource, use)
    for at in state.order[::-1]:
        queue = queues[at]
        if at < len(state.flows):
            break
        if not queue.drops:
            arcs = state.arcs[queue.first_in : queue.end_in]
            _share(queue, arcs, queue.offered, max(queue.limit + room(queue) / span, 0.0))
            if queue.level < math.inf:
                for arc in arcs:
                    tail = queues[arc.tail]
                    _hold_to(tail, queue.level * arc.weight, tail.ratio * arc.share)


@inlined
def _ration(state: FluidState, resource: Record, use: Record) -> None:
    """A full link holds its sender up, unless the receiver would rather drop tuples."""
    queue = state.queues[use.queue]
    if resource.is_host:
        _hold_to(queue, resource.level, queue.cpu * queue.services)
        return
    arc = state.arcs[use.arc]
    if state.queues[arc.head].drops and not state.queues[arc.head].retries and use.amount > 0:
        arc.most = min(arc.most, resource.level * use.weight / use.amount)
    else:
        _hold_to(queue, resource.level * use.weight, queue.ratio * arc.share * use.amount)


@inlined
def _hold_to(queue: Record, allowed: float, each: float) -> None:
    if each > 0 and allowed < queue.limit * each:
        queue.limit = allowed / each


@inlined
def _share(shared: Record, users: Rows, total: float, supply: float) -> None:
    """Set the level at which the `users`, who now take `total`, would take the `supply`."""
    if supply == 0 or total == 0 or supply == math.inf:
        shared.level, shared.boost = 0.0 if supply == 0 else math.inf, 0.0
    elif shared.level == math.inf:
        if total * (1 - _SETTLED) > supply:
            shared.level, shared.boost = _fair_level(users, supply), 0.0
    else:
        # Users often hold each other up, so all follow the level. Where some do not, it must
        # move further, so it speeds up for as long as it keeps its direction.
        gap, top = supply / total - 1, 0.0
        for user in users:
            top = max(top, user.rate / user.weight)
        speed = abs(shared.boost) * (1.4 if gap * shared.boost > 0 else 0.4)
        speed = min(max(speed, 1.0), 20.0)
        shared.level = top * max(1 + speed * gap, min(1 + gap, 0.5))
        shared.boost = math.copysign(speed, gap)


@inlined
def _fair_level(users: Rows, supply: float) -> float:
    """Those who want less get what they want, and the others share the rest equally."""
    level = 0.0
    while True:
        left, wanting = supply, 0.0
        for user in users:
            if user.rate > level * user.weight:
                wanting += user.weight
            else:
                left -= user.rate
        if wanting == 0 or left / wanting <= level * (1 + 1e-12):
            return level
        level = left / wanting
