"""What arithmetic and the measurements say about the highest demand of any station."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tupleflow.models.ticks import SECOND
from tupleflow.sim.metrics.circumstances import Circumstances
from tupleflow.sim.metrics.counters import ALIVE
from tupleflow.sim.metrics.demand import Demand, Indices, expected_tuples
from tupleflow.sim.metrics.measurement import Floats, Measurement
from tupleflow.sim.metrics.timescales import FEWEST_BATCHES

FULL = 1 - 1e-9
_MISJUDGED = 0.06  # the error of a short probe's efficiency, at most


@dataclass(frozen=True)
class Evidence:
    planned: float  # by arithmetic, less what the measurements refute
    measured: float
    low: float  # bounds of what was measured
    high: float
    since: float | None  # when the first batch that counts began; None if none counts

    @property
    def shows_overload(self) -> bool:
        return self.low > 1 or self.planned >= FULL


def weigh(measured: Measurement, run: Circumstances) -> Evidence:
    batches, highest = _batches(measured, run), run.highest_demand
    planned = _planned_rors(measured, batches) * (not run.follows_load)
    if not len(batches):
        return Evidence(highest(planned), 0, 0, 0 if run.offer.to_the_end else math.inf, None)
    alike, times = run.steady(measured.batch), [totals.time for totals in measured.bounds]
    demand, since = _demand(measured, run, batches, _expected(run, times)), times[batches[0]]
    outages = run.outages.excess(times)
    total = demand.total(outages, alike)
    low, high = total.low, total.high
    if (lost := 1 - measured.efficiency) > 0:
        high = max(high, highest(planned) / measured.efficiency + min(lost / 2, _MISJUDGED))
    if run.offer.finite:
        low = max(low, _demand_at_the_end(measured, run, batches, outages))

    closing = np.maximum(planned, run.closing_rors)
    if highest(closing) >= FULL:  # It takes twice the usual margin to refute that.
        service = demand.of_service(alike)
        borne_out = (service.value + 2 * service.margin) / np.maximum(planned, 1e-300)
        planned = closing * np.minimum(borne_out, 1)
    if any(since < time < measured.end.time for time in run.offer.changes):
        # The batches have not all seen the flows that the run ends with.
        planned = np.maximum(planned, run.traffic.planner.load / run.traffic.network.capacity)
    return Evidence(highest(planned), float(total.value.max()), low, high, since)


def _batches(measured: Measurement, run: Circumstances) -> Indices:
    """Those that show the model as it stands at the end: under way, and with no single failure."""
    times = np.array([totals.time for totals in measured.bounds])
    starts, ends = times[:-1], times[1:]
    usable = starts >= measured.warmup.time
    for begin, end in run.outages.single:
        usable &= (ends <= begin) | (starts >= end)
    filled = starts + 0.1 * (ends - starts) >= run.scales.fill
    unchanged = starts >= max((time for time in run.changes if time < times[-1]), default=0)
    choices = [usable & filled & unchanged, usable & filled]
    cycle = max(run.scales.window, run.scales.period * run.follows_load)
    for chosen in choices + [usable] * run.offer.to_the_end:
        whole = (ends - starts)[chosen].sum() > 0.999 * cycle
        if chosen.sum() >= FEWEST_BATCHES and (whole or run.offer.to_the_end):
            return np.flatnonzero(chosen)
    return np.zeros(0, np.int64)


def _planned_rors(measured: Measurement, batches: Indices) -> Floats:
    """In these batches or, if there are none, after the warm-up."""
    index = measured.index
    if not len(batches):
        return np.nan_to_num(measured.planned_ror)[index.rows] * measured.end.offered.any()
    first, last = measured.bounds[batches[0]], measured.bounds[batches[-1] + 1]
    work = index.widen(last.planned) - index.widen(first.planned)
    alive = index.widen(last.readings[:, ALIVE]) - index.widen(first.readings[:, ALIVE])
    whole = alive > 0.999 * SECOND * (last.time - first.time)
    return np.asarray(whole * work / (last.time - first.time) / index.capacity)[index.rows]


def _expected(run: Circumstances, times: Sequence[float]) -> Floats:
    flows = run.offer.flows
    if run.offer.profile and run.follows_load:
        return run.offer.profile.tuples(times)
    starts, rates = [flow.start for flow in flows], [flow.rate for flow in flows]
    return expected_tuples(starts, run.offer.ends, rates, times)


def _demand(measured: Measurement, run: Circumstances, batches: Indices, tuples: Floats) -> Demand:
    entries = {flow: route.entry for flow, route in run.traffic.routes.items()}
    return Demand(measured, batches, tuples[batches], entries)


def _demand_at_the_end(
    measured: Measurement, run: Circumstances, batches: Indices, outages: Floats | None
) -> float:
    """A lower bound for the last quarter of an input that ends, as it may end in its peak."""
    last = batches[-max(len(batches) // 4, FEWEST_BATCHES) :]
    offered = np.diff([totals.offered for totals in measured.bounds], axis=0)
    return _demand(measured, run, last, offered).total(outages, alike=True).low
