"""The stations as they are now, at a steady load, as the tuple kernel is to run them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from tupleflow.models.arrivals import CONSTANT, POISSON, Arrivals
from tupleflow.models.jit import Rows
from tupleflow.models.network.route import Route
from tupleflow.models.network.stations import MOST_RATE, Node
from tupleflow.models.workload import Flow
from tupleflow.sim.discrete.probe import OperatingPoint
from tupleflow.sim.discrete.station_table import Defaults
from tupleflow.sim.fluid.arrays import Arrays
from tupleflow.sim.fluid.loop import settle
from tupleflow.sim.fluid.state import QUICKEST, FluidState
from tupleflow.sim.metrics.counters import (
    DROPPED,
    ENTERED,
)
from tupleflow.sim.metrics.measurement import Floats
from tupleflow.sim.scenario import Scenario
from tupleflow.sim.settings import Settings

# A probe takes at most as many hops as the run would on tuples, within these bounds.
SMALL, LARGE = 1e6, 1.2e7
FOR_EACH_STATION = 500  # hops, which a large network gets in any case
_FOR_DELAYS = 2e5  # hops, in which the delays must have filled
_TRICKLE = 1e-12  # of the load
_EMPTY = 0.02  # tuples in a burst
_WIDE = 16  # the least concurrency that shorter waits leave
_SETTINGS = (*Defaults.__dataclass_fields__, "retry_limit")  # all that the kernel reads
_AGES = (
    "slowest",
    *(f"{age}_{end}" for age in ("in", "entry", "wait") for end in ("first", "last")),
)


def emptied(arrays: Arrays) -> FluidState:
    """A copy of the stations, with no backlog, pause or outage."""
    live, changed = arrays.state, ("control", "queues", "arcs", "resources", "uses")
    state = live._replace(**{name: getattr(live, name).copy() for name in changed})
    state.queues[["held", "down", *_AGES]] = 0
    state.control[["held", "paused_until", "draws"]] = 0
    return state


def load_for(state: FluidState, ror: float) -> float:
    """Far below any limit, all rates are in proportion."""
    top = settle(state, _TRICKLE)[0]
    return _TRICKLE * ror / top if top else 1.0


def operating_point(
    arrays: Arrays, scenario: Scenario, state: FluidState, load: float, more: float = 1.0
) -> OperatingPoint:
    """Settle `state` at this load. The point offers `more` times that."""
    queues, network, given = state.queues, arrays.layout.network, scenario.settings
    capacities, limits = dict(arrays.capacities), dict[int, int]()
    settle(state, load)
    # Delays that are long beside the services would fill with too many tuples. They are cut
    # to what is still long, and the formula makes up the difference.
    hops = max(_FOR_DELAYS, FOR_EACH_STATION * len(queues) / 4)
    delays = min(hops / max(hop_rate(state) * longest_way(state), 1e-300), 1.0)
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
        Settings(**{name: getattr(given, name) for name in _SETTINGS}),
        arrays.layout.may_fail,
        _flows(arrays, scenario.offer.flows, queues["offered"] * more),
        tuple((at, *values) for at, values in capacities.items()),
        tuple(arrays.buffers.items()),
        tuple(limits.items()),
        delays,
    )


def _flows(arrays: Arrays, flows: Sequence[Flow], rates: Rows) -> Any:
    """Poisson flows on one route are as one."""
    merged: dict[tuple[Route, Arrivals, int], float] = defaultdict(float)
    for at, route in arrays.live.items():
        process = _process(flows[at])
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


def hop_rate(state: FluidState) -> float:
    queues = state.queues
    events = (queues["service"] > 0) | (np.arange(len(queues)) < len(state.flows))
    return max(float(queues["served"][events].sum()), 1e-300)


def longest_way(state: FluidState) -> float:
    """The highest mean latency up to any queue."""
    return float(state.queues["calm"].max())


def pulls(queues: Rows, readings: Rows) -> Floats:
    """What makes groupings that watch queues send as they did in a probe."""
    return np.asarray(
        (readings[:, ENTERED] + readings[:, DROPPED] + 1) * np.maximum(queues["service"], QUICKEST)
    )
