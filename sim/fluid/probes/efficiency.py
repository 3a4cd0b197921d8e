"""The share of their capacities that stations reach under overload. Short buffers and shared cores
keep it below 1."""

import math
from functools import lru_cache
from itertools import islice
from statistics import median

import numpy as np

from tupleflow.sim.discrete.probe import OperatingPoint, batches
from tupleflow.sim.fluid.arrays import Arrays
from tupleflow.sim.fluid.loop import settle
from tupleflow.sim.fluid.probes.point import (
    FOR_EACH_STATION,
    LARGE,
    SMALL,
    emptied,
    hop_rate,
    load_for,
    operating_point,
    pulls,
)
from tupleflow.sim.fluid.state import CALM
from tupleflow.sim.metrics.counters import (
    ALIVE,
    ALONE,
)
from tupleflow.sim.metrics.measurement import Floats
from tupleflow.sim.scenario import Scenario

_ROOMY = 200  # places, between which stations hardly block each other
_NOISY = 3  # times its loss, by which the busiest of several noisy stations may understate theirs
_NEAR = 0.9  # of the top ROR
_WHOLE = 0.995  # an efficiency that counts as 1
_SIMILAR = 1.5  # the factor between the sizes of jobs that differ
_MOST_EFFICIENCIES = 8


class Efficiency:
    def __init__(self, arrays: Arrays, scenario: Scenario) -> None:
        self._arrays, self._scenario = arrays, scenario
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

    def measure(self) -> None:
        """Offer twice what fits, and see how busy the stations are that amounts would saturate."""
        state = emptied(self._arrays)
        load = load_for(state, CALM)
        point = operating_point(self._arrays, self._scenario, state, load, 2 / CALM)
        queues = state.queues[len(state.flows) :]
        filling = 24 * np.minimum(queues["buffer"][queues["buffer"] < math.inf], 2000).sum()
        hops = max(min(max(filling, SMALL), LARGE / 3), FOR_EACH_STATION * len(queues))
        readings = _saturated(point, hops * CALM / hop_rate(state) / 2)
        queues["pull"] = pulls(queues, readings[queues["station"]])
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
            none = {"probes": state.probes[:0], "corrections": state.corrections[:0]}
            self._arrays.state = state._replace(**none)
        self.connect()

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


@lru_cache(maxsize=32)
def _saturated(point: OperatingPoint, half: float) -> Floats:
    first, last = islice(batches(point, half), 2)
    return last.readings - first.readings
