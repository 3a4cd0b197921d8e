"""What amounts cannot tell, from short runs of the tuple kernel: the latencies that chance adds,
the wait for a core, the losses at short buffers, and the rate at which stations saturate."""

import math
from collections import defaultdict
from functools import lru_cache
from itertools import islice
from statistics import median
from typing import Any

import numpy as np

from tupleflow.models.arrivals import CONSTANT, POISSON, Arrivals
from tupleflow.models.jit import Rows
from tupleflow.models.network.route import Route
from tupleflow.models.network.stations import MOST_RATE, Node
from tupleflow.models.ticks import SECOND
from tupleflow.models.workload import Flow
from tupleflow.sim.discrete.probe import Counted, OperatingPoint, batches
from tupleflow.sim.fluid.arrays import Arrays
from tupleflow.sim.fluid.loop import settle
from tupleflow.sim.fluid.state import CALM, CORRECTION, PROBE, QUANTILES, QUICKEST, FluidState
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
from tupleflow.sim.metrics.measurement import Floats
from tupleflow.sim.scenario import Scenario
from tupleflow.sim.settings import Settings

# A probe takes at most as many hops as the run would on tuples, within these bounds.
_SMALL, _LARGE = 1e6, 1.2e7
_FOR_EACH_STATION = 500  # hops, which a large network gets in any case
_BATCH = 2e4  # the fewest hops in one
_FOR_DELAYS = 2e5  # hops, in which the delays must have filled
_BATCHES, _FILLS = 8, 3  # the fewest that count, and the most that it takes for the delays to fill
_PRECISION = 0.015  # the standard error of the mean latency at which a probe ends
_LIGHTEST = 0.01  # ROR
_TRICKLE = 1e-12  # of the load
_EMPTY = 0.02  # tuples in a burst
_FEW = 30  # tuples, which say little
_WIDE = 16  # the least concurrency that shorter waits leave
_ROOMY = 200  # places, between which stations hardly block each other
_NOISY = 3  # times its loss, by which the busiest of several noisy stations may understate theirs
_NEAR = 0.9  # of the top ROR
_WHOLE = 0.995  # an efficiency that counts as 1
_SIMILAR = 1.5  # the factor between the sizes of jobs that differ
_MOST_EFFICIENCIES = 8
_AGES = (
    "slowest",
    *(f"{age}_{end}" for age in ("in", "entry", "wait") for end in ("first", "last")),
)


class Probes:
    def __init__(self, arrays: Arrays, scenario: Scenario) -> None:
        self._arrays, self._offer, given = arrays, scenario.offer, scenario.settings
        names = ("service", "service_cv", "buffer", "overflow", "flush", "retry_timeout")
        self._settings = Settings(**{n: getattr(given, n) for n in (*names, "retry_limit")})
        self._efficiencies: dict[object, float] = {}

    def connect(self) -> None:
        """Say from what ROR on the stations as they are now might not saturate as planned."""
        state, control = self._arrays.state, self._arrays.control
        queues = state.queues[len(state.flows) :]
        blocks = ~queues["drops"] & (queues["buffer"] > 0) & (queues["buffer"] < _ROOMY)
        crowded = state.resources["subtasks"] > state.resources["capacity"]
        varies = crowded.any() or control["adapts"] or queues["burst"].any()
        doubt = 0.3 if blocks.any() else 0.6 if varies else math.inf
        known = self._efficiencies.get(self._case) if doubt < math.inf else 1.0
        if known is None and len(self._efficiencies) == _MOST_EFFICIENCIES:
            known = median(self._efficiencies.values())
        control["efficiency"], control["doubt_from"] = known or 1.0, math.inf if known else doubt

    def measure_efficiency(self) -> None:
        """Offer twice what fits, and see how busy the stations are that amounts would saturate."""
        state = self._emptied()
        load = self._load_for(state, CALM)
        point = self._point(state, load, 2 / CALM)
        queues = state.queues[len(state.flows) :]
        filling = 24 * np.minimum(queues["buffer"][queues["buffer"] < math.inf], 2000).sum()
        hops = max(min(max(filling, _SMALL), _LARGE / 3), _FOR_EACH_STATION * len(queues))
        readings = _saturated(point, hops * CALM / _hop_rate(state) / 2)
        queues["pull"] = _pulls(queues, readings[queues["station"]])
        self._arrays.state.queues["full_pull"] = state.queues["pull"]
        queues["buffer"][(queues["buffer"] < math.inf) & ~queues["drops"]] = 0
        queues["blocked"] = state.resources["blocked"] = 0
        state.control["efficiency"] = 1
        settle(state, load * 2 / CALM)
        rors = np.append(queues["ror"], state.resources["ror"][1:])
        stations = np.append(queues["station"], range(point.network.first_host, len(readings)))
        full = readings[stations[rors >= _NEAR * rors.max()].astype(int)]
        reached = (full[:, ALONE] / full[:, ALIVE]).sum() / rors[rors >= _NEAR * rors.max()].sum()
        # If some station is nearly full, the engines differ only in who gets what under overload.
        busiest = (readings[:, ALONE] / np.maximum(readings[:, ALIVE], 1)).max()
        reached = max(reached, 1 - _NOISY * (1 - busiest))
        self._efficiencies[self._case] = reached = 1.0 if reached > _WHOLE else float(reached)
        if reached != (state := self._arrays.state).control["efficiency"][0]:  # They rest on it.
            emptied = {"probes": state.probes[:0], "corrections": state.corrections[:0]}
            self._arrays.state = state._replace(**emptied)
        self.connect()

    def measure_latency(self) -> None:
        arrays, ror = self._arrays, float(self._arrays.control["top"])
        state, calm = self._emptied(), arrays.control["steady_until"] > arrays.control["now"]
        as_it_is = calm and _LIGHTEST <= ror < CALM
        load = 1.0 if as_it_is else self._load_for(state, max(ror, _LIGHTEST))
        point = self._point(state, load)
        queues, rate = state.queues[len(state.flows) :], _hop_rate(state)
        budget = min(max(rate * self._offer.expected, _SMALL), _LARGE)
        budget = max(budget, _FOR_EACH_STATION * len(queues))
        # A queue forgets its past in about this time.
        spans = queues["waiting"] + queues["service"] + queues["stretch"]
        memory = 4 * (spans**2 / np.maximum(queues["service"], 1e-300))[queues["served"] > 0]
        batch = max(2 * memory.max(initial=0), _longest(state) / _FILLS, _BATCH / rate)
        batch = max([batch, *(_FEW * flow[1].lengths.sum() for flow in point.flows)])
        batch = min(batch, budget / rate / (_BATCHES + 1), 1e7)
        unseen = min(math.ceil(_longest(state) / batch) + 1, _FILLS + 1)
        most, windows = min(round(budget / rate / batch), 400), settle(state, load)[2]
        counted = _steady(point, batch, unseen, most, windows)

        readings = counted.readings[queues["station"]]
        _fit_places(queues, readings)
        queues["pull"] = _pulls(queues, readings)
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

    @property
    def _case(self) -> object:
        """Stations that are alike in this share one efficiency."""
        arrays, stations = self._arrays, self._arrays.layout.network.stations
        changed = [
            (stations[at].name, capacity)
            for at, (capacity, _) in arrays.capacities.items()
            if capacity != (stations[at].capacity or math.inf)
        ]
        size = round(math.log(len(arrays.layout.network.nodes), _SIMILAR))
        return size, frozenset(changed), frozenset(arrays.buffers.values())

    def _emptied(self) -> FluidState:
        """A copy of the stations, with no backlog, pause or outage."""
        live, changed = self._arrays.state, ("control", "queues", "arcs", "resources", "uses")
        state = live._replace(**{name: getattr(live, name).copy() for name in changed})
        state.queues[["held", "down", *_AGES]] = 0
        state.control[["held", "paused_until", "draws"]] = 0
        return state

    @staticmethod
    def _load_for(state: FluidState, ror: float) -> float:
        """Far below any limit, all rates are in proportion."""
        top = settle(state, _TRICKLE)[0]
        return _TRICKLE * ror / top if top else 1.0

    def _point(self, state: FluidState, load: float, more: float = 1.0) -> OperatingPoint:
        """Settle `state` at this load. The point offers `more` times that."""
        arrays, queues, network = self._arrays, state.queues, self._arrays.layout.network
        capacities, limits = dict(arrays.capacities), dict[int, int]()
        settle(state, load)
        # Delays that are long beside the services would fill with too many tuples. They are cut
        # to what is still long, and the formula makes up the difference.
        hops = max(_FOR_DELAYS, _FOR_EACH_STATION * len(queues) / 4)
        delays = min(hops / max(_hop_rate(state) * _longest(state), 1e-300), 1.0)
        for queue in queues[len(state.flows) :][queues["wait"][len(state.flows) :] > 0]:
            node = network.stations[at := int(queue["station"])]
            assert isinstance(node, Node)
            limit = node.concurrency or 1
            if (fewer := max(round(limit * delays), _WIDE)) < limit:
                capacity, wait = capacities.get(at, (node.capacity or math.inf, node.wait or 0))
                capacities[at], limits[at] = (capacity, wait * fewer / limit), fewer
                own = queues[arrays.layout.queue_of[at]]
                own["wait"] *= fewer / limit
                own["servers"] = min(own["servers"], fewer)
        if delays < 1:
            state.arcs["delay"] *= delays
            state.resources["latency"] *= delays
            queues["burst"] *= delays
            settle(state, load)
        for queue in queues[(queues["services"] > 1) & (queues["cpu"] > 0)]:  # It has no records.
            station = network.stations[at := int(queue["station"])]
            capacity, wait = capacities.get(at, (station.capacity or math.inf, queue["wait"]))
            capacities[at] = capacity / float(queue["services"]), float(wait)
        return OperatingPoint(
            network,
            self._settings,
            arrays.layout.may_fail,
            self._flows(queues["offered"] * more),
            tuple((at, *values) for at, values in capacities.items()),
            tuple(arrays.buffers.items()),
            tuple(limits.items()),
            delays,
        )

    def _flows(self, rates: Rows) -> Any:
        """Poisson flows on one route are as one."""
        merged: dict[tuple[Route, Arrivals, int], float] = defaultdict(float)
        for at, route in self._arrays.live.items():
            process = _process(self._offer.flows[at])
            merged[route, process, -1 if process is POISSON else at] += rates[at]
        return tuple(
            (
                min(float(f"{rate:.9g}"), MOST_RATE),
                by,
                (*way.entry.items(),),
                (*way.shares.items(),),
            )
            for (way, by, _), rate in merged.items()
            if rate > 1e-9
        )


def _process(flow: Flow) -> Arrivals:
    """What is left of its arrivals at a fixed load. Bursts that are mostly empty leave nothing."""
    if flow.flickers and flow.rate * flow.process.lengths.sum() > _EMPTY:
        return flow.process
    return POISSON if flow.process.poisson else CONSTANT


def _hop_rate(state: FluidState) -> float:
    queues = state.queues
    events = (queues["service"] > 0) | (np.arange(len(queues)) < len(state.flows))
    return max(float(queues["served"][events].sum()), 1e-300)


def _longest(state: FluidState) -> float:
    """The highest mean latency up to any queue."""
    return float(state.queues["calm"].max())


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


@lru_cache(maxsize=32)
def _saturated(point: OperatingPoint, half: float) -> Floats:
    first, last = islice(batches(point, half), 2)
    return last.readings - first.readings


def _pulls(queues: Rows, readings: Rows) -> Floats:
    return np.asarray(
        (readings[:, ENTERED] + readings[:, DROPPED] + 1) * np.maximum(queues["service"], QUICKEST)
    )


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
