"""The latencies that chance adds, the wait for a core, and the losses at short buffers."""

import math
from functools import lru_cache
from itertools import islice

import numpy as np

from tupleflow.models.jit import Rows
from tupleflow.models.ticks import SECOND
from tupleflow.sim.discrete.probe import Counted, OperatingPoint, batches
from tupleflow.sim.fluid.arrays import Arrays
from tupleflow.sim.fluid.loop import settle
from tupleflow.sim.fluid.probes.point import (
    FOR_EACH_STATION,
    LARGE,
    SMALL,
    emptied,
    hop_rate,
    load_for,
    longest_way,
    operating_point,
    pulls,
)
from tupleflow.sim.fluid.state import CALM, CORRECTION, PROBE, QUANTILES
from tupleflow.sim.metrics.counters import (
    ALIVE,
    ALONE,
    AREA,
    BUSY,
    DROPPED,
    ENTERED,
    SERVED,
    SERVING,
    STALLED,
    bucket_seconds,
)
from tupleflow.sim.scenario import Scenario

_BATCH = 2e4  # the fewest hops in a batch
_BATCHES, _FILLS = 8, 3  # the fewest that count, and the most that it takes for the delays to fill
_PRECISION = 0.015  # the standard error of the mean latency at which a probe ends
_LIGHTEST = 0.01  # ROR
_FEW = 30  # tuples, which say little


def measure_latency(arrays: Arrays, scenario: Scenario) -> None:
    """Add a probe at the present top ROR."""
    ror = float(arrays.control["top"])
    state, calm = emptied(arrays), arrays.control["steady_until"] > arrays.control["now"]
    as_it_is = calm and _LIGHTEST <= ror < CALM
    load = 1.0 if as_it_is else load_for(state, max(ror, _LIGHTEST))
    point = operating_point(arrays, scenario, state, load)
    queues, rate = state.queues[len(state.flows) :], hop_rate(state)
    budget = min(max(rate * scenario.offer.expected, SMALL), LARGE)
    budget = max(budget, FOR_EACH_STATION * len(queues))
    # A queue forgets its past in about this time.
    spans = queues["waiting"] + queues["service"] + queues["stretch"]
    memory = 4 * (spans**2 / np.maximum(queues["service"], 1e-300))[queues["served"] > 0]
    batch = max(2 * memory.max(initial=0), longest_way(state) / _FILLS, _BATCH / rate)
    batch = max([batch, *(_FEW * flow[1].lengths.sum() for flow in point.flows)])
    batch = min(batch, budget / rate / (_BATCHES + 1), 1e7)
    unseen = min(math.ceil(longest_way(state) / batch) + 1, _FILLS + 1)
    most, windows = min(round(budget / rate / batch), 400), settle(state, load)[2]
    counted = _steady(point, batch, unseen, most, windows)

    readings = counted.readings[queues["station"]]
    _fit_places(queues, readings)
    queues["pull"] = pulls(queues, readings)
    arrays.state.queues[["places", "pull"]] = state.queues[["places", "pull"]]
    top, formula, _ = settle(state, load)
    ror = min(top, CALM) if as_it_is else ror  # Its losses and shares may have changed that.

    probe, corrections = np.zeros(1, PROBE), np.ones(len(state.queues), CORRECTION)
    shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
    probe["ror"], probe["mean"], probe["quantiles"] = ror, 1, -np.log1p(-shares)
    if counted.delivered > _FEW and formula > 0:
        below = np.cumsum(counted.histogram)
        probe["quantiles"] = bucket_seconds(below.searchsorted(shares * below[-1])) / formula
        probe["mean"] = counted.latency / counted.delivered / formula
    _correct(corrections[len(state.flows) :], queues, readings)
    state, at = arrays.state, arrays.state.probes["ror"].searchsorted(ror)
    arrays.state = state._replace(
        probes=np.insert(state.probes, at, probe),
        corrections=np.insert(state.corrections, at, corrections, axis=0),
    )


@lru_cache(maxsize=32)
def _steady(point: OperatingPoint, batch: float, unseen: int, most: int, added: float) -> Counted:
    """What is counted after the `unseen` batches, until the mean latency is known well enough
    beside the seconds that will be `added` to it."""
    run, sums, counts = batches(point, batch), list[float](), list[float]()
    first = last = next(islice(run, unseen - 1, None))
    for counted in islice(run, max(most, _BATCHES)):
        sums.append(counted.latency - last.latency)
        counts.append(counted.delivered - last.delivered)
        last = counted
        if len(sums) >= _BATCHES and any(counts):
            errors = np.array(sums) - np.array(counts) * sum(sums) / sum(counts)
            if errors.std(ddof=1) * math.sqrt(len(sums)) <= _PRECISION * (
                sum(sums) + added * sum(counts)
            ):
                break
    return Counted(*(now - before for now, before in zip(last, first, strict=True)))  # type: ignore[operator]


def _correct(corrections: Rows, queues: Rows, readings: Rows) -> None:
    served = np.maximum(readings[:, SERVED], 1) * SECOND
    waiting = (readings[:, AREA] - readings[:, SERVING] - readings[:, STALLED]) / served
    stretch = (readings[:, BUSY] / np.maximum(readings[:, ALONE], 1) - 1) * queues["service"]
    for name, measured in (("waiting", waiting), ("stretch", stretch * queues["servers"])):
        known = (readings[:, SERVED] > _FEW) & (queues[name] > 0)
        corrections[name][known] = np.clip(measured[known] / queues[name][known], 0, 100)


def _fit_places(queues: Rows, readings: Rows) -> None:
    """Give each buffer that drops the size at which M/M/1/K loses what the kernel did."""
    came = readings[:, ENTERED] + readings[:, DROPPED]
    expected = came * (1 - queues["admitted"] / np.maximum(queues["offered"], 1e-300))
    ror = came * SECOND / np.maximum(readings[:, ALIVE], 1) * queues["services"] * queues["service"]
    known = queues["drops"] & (np.maximum(expected, readings[:, DROPPED]) > _FEW / 3)
    known &= (queues["period"] == 0) & (ror > 0) & (ror < 1)
    loss, ror = (readings[known, DROPPED] + 0.5) / (came[known] + 1), ror[known]
    queues["places"][known] = np.log(loss / (1 - ror + loss * ror)) / np.log(ror)
