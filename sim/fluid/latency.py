"""The latencies of the tuples that leave in a step.

Each is a draw from a probe's latencies, plus what it meets when it is traced back through the
queues: backlogs, windows, and the long queues of stations that are nearly saturated.
"""

import math

import numpy as np

from tupleflow.models.hashing import mix
from tupleflow.models.jit import Rows, inlined, outlined
from tupleflow.models.ticks import SECOND
from tupleflow.sim.fluid.state import QUANTILES, FluidState
from tupleflow.sim.fluid.windows import last_record, load_of, spread
from tupleflow.sim.metrics.sampling import bucket_of

_DRAWS, _FEWEST, _MOST = 400_000, 24, 512  # in a run, and in a step
# Multiples of these, less their whole part, fill the unit cube evenly (Roberts's R3 sequence).
_STRIDES = tuple(np.uint64(2**64 / 1.2207440846057595**power) for power in (1, 2, 3))
_LONGEST = 4e9  # s, in the last bucket


@inlined
def neighbours(probes: Rows, ror: float) -> tuple[int, int, float]:
    """The probes on both sides of an ROR, and the weight of the upper one."""
    upper = 0
    while upper < len(probes) - 1 and probes[upper].ror < ror:
        upper += 1
    lower = max(upper - 1, 0)
    gap = probes[upper].ror - probes[lower].ror
    return lower, upper, min(max((ror - probes[lower].ror) / gap, 0.0), 1.0) if gap > 0 else 1.0


@inlined
def record(state: FluidState, span: float, calm: float, ror: float, traced: bool) -> None:
    """Count what is delivered. `calm` is the formula's mean latency, and `ror` the highest."""
    control, exits = state.control[0], state.exits[: _list_exits(state)]
    if len(exits) == 0:
        return
    rate = exits[len(exits) - 1].below
    lower, upper, weight = neighbours(state.probes, ror)
    draws = int(min(max(_DRAWS * span / control.span, _FEWEST), _MOST))
    each, met = rate * span / draws, 0.0
    for _ in range(draws):
        control.draws += np.uint64(1)
        probe = state.probes[upper if _even(control.draws, 0) < weight else lower]
        latency = calm * probe.quantiles[int(_even(control.draws, 1) * QUANTILES)]
        if traced:
            more = _trace(state, _pick(exits, _chance(control.draws, 0)))
            latency, met = latency + more, met + more
        state.histogram[bucket_of(min(latency, _LONGEST) * SECOND)] += each
    control.calm = calm * _between(state.probes[lower].mean, state.probes[upper].mean, weight)
    control.delivered += rate * span
    control.latency += (rate * span * control.calm + each * met) * SECOND


@inlined
def mean_trace(state: FluidState) -> float:
    """What windows and backlogs add to the latency now, roughly."""
    control, exits, total = state.control[0], state.exits[: _list_exits(state)], 0.0
    for _ in range(_MOST if len(exits) else 0):
        control.draws += np.uint64(1)
        total += _trace(state, _pick(exits, _chance(control.draws, 0)))
    return total / _MOST


@inlined
def _list_exits(state: FluidState) -> int:
    count, rate = 0, 0.0
    for at in range(len(state.flows), len(state.queues)):
        if state.queues[at].delivers and state.queues[at].emitted > 0:
            rate += state.queues[at].emitted
            state.exits[count].below, state.exits[count].tail = rate, at
            count += 1
    return count


@outlined
def _trace(state: FluidState, at: int) -> float:
    """Follow a tuple that leaves this queue back to its flow, and add up its waits."""
    draw = state.control[0].draws
    when, total, busiest, hop = _even(draw, 2), 0.0, 0.0, 1
    scale = 1.0  # The waits upstream are those of now, but it met those of an earlier time.
    while True:
        queue = state.queues[at]
        if queue.excess > 0:
            total -= queue.excess * math.log(_chance(draw, hop + 1))
        total += scale * _between(queue.wait_first, queue.wait_last, when)
        entry = _between(queue.entry_first, queue.entry_last, when)
        present = _between(queue.in_first, queue.in_last, when)
        if entry >= present:
            total += scale * (entry - present)
        else:
            scale *= entry / present
        if len(state.windows) > 1:
            busiest = max(busiest, spread(queue))
        if queue.window != 0:
            # Its results wait for the slowest input, and then come all at once.
            window = state.windows[queue.window]
            total += scale * max(queue.slowest - queue.wait_last, 0.0)
            total += window.delay + max(queue.lateness, 0.0)
            chances = _chance(draw, hop + 2), _chance(draw, hop + 3)
            idle, place = last_record(window, load_of(state, queue), *chances)
            total += idle + place * window.every * busiest
            scale = busiest = 0.0
        if at < len(state.flows) or queue.offered == 0:
            return total
        at, hop = _pick(state.arcs[queue.first_in : queue.end_in], _chance(draw, hop)), hop + 4


@inlined
def _pick(arcs: Rows, chance: float) -> int:
    """The tail of one of these arcs, by their rates."""
    low, high, wanted = 0, len(arcs) - 1, chance * arcs[len(arcs) - 1].below
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if arcs[middle].below < wanted else (low, middle)
    return int(arcs[low].tail)


@inlined
def _even(draw: np.uint64, axis: int) -> float:
    return float((draw * _STRIDES[axis]) >> np.uint64(11)) * 2.0**-53


@inlined
def _chance(draw: np.uint64, purpose: int) -> float:
    """Above 0, and at most 1."""
    bits = mix((draw << np.uint64(20)) + np.uint64(purpose)) >> np.uint64(11)
    return (float(bits) + 1) * 2.0**-53


@inlined
def _between(first: float, last: float, share: float) -> float:
    return first + share * (last - first)
