"""A short run of the kernel at fixed rates and routes, which the fluid engine learns from."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from tupleflow.models.arrivals import Arrivals
from tupleflow.models.network.network import Network
from tupleflow.models.network.route import Route
from tupleflow.models.ticks import SECOND, nanoseconds
from tupleflow.models.workload import Flow
from tupleflow.sim.discrete import interventions
from tupleflow.sim.discrete.arrays import MOST_TUPLES, Arrays
from tupleflow.sim.discrete.roles import roles_of
from tupleflow.sim.kernel.readings import read_stations
from tupleflow.sim.metrics.counters import READING
from tupleflow.sim.metrics.measurement import Floats
from tupleflow.sim.metrics.station_index import StationIndex
from tupleflow.sim.seeds import Seeds
from tupleflow.sim.settings import Settings

Shares = tuple[tuple[int, float], ...]


@dataclass(frozen=True)
class OperatingPoint:
    """Equal points give equal runs, so what they show can be kept."""

    network: Network
    settings: Settings
    may_fail: frozenset[int]
    flows: tuple[tuple[float, Arrivals, Shares, Shares], ...]  # the last two are a route
    capacities: tuple[tuple[int, float, float], ...]  # a station, its capacity and its wait
    buffers: tuple[tuple[int, int], ...]
    concurrencies: tuple[tuple[int, int], ...]
    delays: float  # multiplies every latency and flush


class Counted(NamedTuple):
    """Totals since the start."""

    readings: Floats
    histogram: Floats
    delivered: float
    latency: float  # s


def batches(point: OperatingPoint, seconds: float) -> Iterator[Counted]:
    """Run for so long, again and again."""
    flows = [Flow(rate, arrivals=process) for rate, process, *_ in point.flows]
    arrays = Arrays(flows, np.inf, point.settings, Seeds(0, 0))
    arrays.control["fold_above"] = MOST_TUPLES * 2  # It is over before its lag is long.
    arrays.lay_out(point.network, point.may_fail, 0)
    stations, layout = arrays.state.stations, arrays.layout
    for field in ("delay", "flush"):
        stations[field] = np.ceil(stations[field] * point.delays)
    for station, capacity, wait in point.capacities:
        interventions.set_capacity(arrays, station, capacity, wait, 0)
    for station, places in point.buffers:
        interventions.set_room(arrays, layout.slot[station], places + 1, 0)
    for node, limit in point.concurrencies:
        stations["window"][layout.wait_rooms[node]] = limit
    routes = {way[2:]: Route(dict(way[2]), dict(way[3])) for way in point.flows}
    for flow, way in enumerate(point.flows):
        arrays.route(flow, routes[way[2:]])
        arrays.await_arrival(flow, 0)
    roles, blank = (
        roles_of(arrays, StationIndex(point.network)),
        np.zeros((len(layout.slot), READING)),
    )
    for batch in count(1):
        while not arrays.advance(now := nanoseconds(batch * seconds)):
            arrays.attend()
        read_stations(state := arrays.state, now, roles, blank, readings := blank.copy())
        delivered, latency = (float(state.flows[name].sum()) for name in ("delivered", "latency"))
        yield Counted(readings, state.histogram.astype(float), delivered, latency / SECOND)
