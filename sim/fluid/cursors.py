"""Flows as the fluid engine reads them: a rate, and the steps by which it varies."""

import math

import numpy as np

from tupleflow.models.arrivals import Arrivals
from tupleflow.models.jit import Rows
from tupleflow.sim.fluid.state import FLOW, STEP
from tupleflow.sim.load.offered_load import OfferedLoad

_MOST_CYCLES = 1 << 17  # of bursts, after which they repeat


def make_cursors(offer: OfferedLoad, rng: np.random.Generator) -> tuple[Rows, Rows]:
    """A cursor for each flow, and their steps."""
    flows, cursors = offer.flows, np.zeros(len(offer.flows), FLOW)
    cursors["rate"], cursors["start"] = [f.rate for f in flows], [f.start for f in flows]
    cursors["limit"] = [math.inf if flow.tuples is None else flow.tuples for flow in flows]
    # A source's records may run out before its flow does.
    cursors["stop"] = [
        end if end < flow.end else math.inf if flow.stop is None else flow.stop
        for flow, end in zip(flows, offer.ends, strict=True)
    ]
    cursors["step_end"] = cursors["ended"] = cursors["finished"] = math.inf
    cursors["end_step"] = 1

    steps = [np.array([(math.inf, 1.0)], STEP)]
    users: dict[Arrivals, list[int]] = {}
    for at, flow in enumerate(flows):
        if len(flow.process.lengths) and not flow.flickers:  # Those are left to the probes.
            users.setdefault(flow.process, []).append(at)
    first = 1
    for arrivals, own in users.items():
        steps.append(added := _steps(arrivals, offer.expected, len(own), rng))
        ends = np.cumsum(added["length"])
        begun = rng.uniform(0, ends[-1], len(own)) * arrivals.random_lengths
        step = ends.searchsorted(begun, "right")
        cursors["step"][own], cursors["first_step"][own] = first + step, first
        cursors["step_end"][own] = cursors["start"][own] + ends[step] - begun
        cursors["end_step"][own] = first = first + len(added)
        cursors["repeats"][own], cursors["random"][own] = arrivals.repeats, arrivals.random_lengths
    return cursors, np.concatenate(steps, dtype=STEP)


def _steps(arrivals: Arrivals, span: float, flows: int, rng: np.random.Generator) -> Rows:
    """Random lengths are drawn for the whole run, and scaled so that its mean rate is exact. Each
    flow begins somewhere else among them, so several flows need more of them."""
    lengths, factors = arrivals.lengths, arrivals.factors
    if arrivals.random_lengths:
        cycles = span / lengths.sum() * (1 if flows == 1 else 100 * flows)
        draws = rng.exponential(1, (min(max(round(cycles), 1), _MOST_CYCLES), len(lengths)))
        fitted = cycles / len(draws) if 1 <= cycles <= _MOST_CYCLES else 1
        lengths = (draws / draws.mean(axis=0) * lengths * fitted).ravel()
        factors = np.tile(factors, len(draws))
    steps = np.zeros(len(lengths), STEP)
    steps["length"], steps["factor"] = lengths, factors
    return steps
