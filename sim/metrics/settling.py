"""How exact the figures of a run are, and whether a longer run would make them more so."""

import math

import numpy as np

from tupleflow.sim.metrics.circumstances import Circumstances
from tupleflow.sim.metrics.counters import HELD, SERVED
from tupleflow.sim.metrics.intervals import Interval, mean_interval, quantile_interval
from tupleflow.sim.metrics.judgement import PRECISION
from tupleflow.sim.metrics.measurement import Measurement
from tupleflow.sim.metrics.summary import latency_counts, rates_and_latency
from tupleflow.sim.metrics.timescales import FEWEST_BATCHES

_ENOUGH = 20_000  # services at an overloaded station, which show its rate to about 1%
_FILLED = 0.01  # A buffer has filled once it grows by less than this share of what is served.
_ONE_STEP = 1.75  # times too wide, for a run that should be about four times as long


def precision(
    measured: Measurement, run: Circumstances, outcome: str
) -> tuple[dict[str, Interval], float]:
    """The latencies' intervals, and how many times too wide they are."""
    batch = measured.batch
    if outcome == "overloaded":
        served = measured.readings[np.nan_to_num(measured.ror).argmax(), SERVED]
        noise = math.sqrt(_ENOUGH / max(served, 1))
        unsettled = max(_ONE_STEP * _still_filling(measured), 0 if measured.fluid else noise)
        return {}, unsettled * run.steady(batch)
    if measured.fluid and not run.by_chance:
        return {}, 0.0
    bounds = [totals for totals in measured.bounds if totals.time >= measured.warmup.time]
    figures = rates_and_latency(measured)
    if not run.steady(batch) or len(bounds) <= FEWEST_BATCHES or figures["latency_mean"] is None:
        return {}, _ONE_STEP * run.steady(math.inf)
    intervals = {
        "latency_mean": mean_interval(bounds, figures["latency_mean"]),
        "latency_p99": quantile_interval(bounds, latency_counts(measured), 0.99),
    }
    widths = [(high - low) / 2 / (figures[key] or 1) for key, (low, high) in intervals.items()]
    # A fluid's intervals would leave out the error of its model.
    return {} if measured.fluid else intervals, max(widths) / PRECISION


def _still_filling(measured: Measurement) -> bool:
    """Until its buffers are full, an overloaded network seems to take in more than it can."""
    network = measured.index.network
    readings = measured.readings[measured.index.rows]
    filling = readings[:, HELD] > _FILLED * readings[:, SERVED] + 10
    logs = [n.retention is not None or n.retention_tuples is not None for n in network.nodes]
    filling[: len(logs)] &= ~np.array(logs)
    return bool(filling.any())
