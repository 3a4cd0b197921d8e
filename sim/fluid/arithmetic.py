"""The routes' rates by arithmetic, with no tuples and no queues."""

import math
from time import process_time

import numpy as np

from tupleflow.models.network.network import Network
from tupleflow.models.network.route import Route
from tupleflow.models.ticks import SECOND
from tupleflow.sim.clock import Clock
from tupleflow.sim.load.traffic import Traffic
from tupleflow.sim.metrics.counters import (
    ALIVE,
    ALONE,
    BUCKETS,
    BUSY,
    CPU,
    ENTERED,
    FLOW_TOTALS,
    READING,
    SAMPLE,
    SERVED,
)
from tupleflow.sim.metrics.measurement import Cuts, Floats, Measurement, Totals
from tupleflow.sim.metrics.station_index import StationIndex
from tupleflow.sim.parts import Part
from tupleflow.sim.scenario import Scenario

_FLOW_TOTALS = np.dtype([(name, "f8") for name in FLOW_TOTALS])


class Arithmetic(Part):
    """Only the starts and ends of flows are events."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self.env = scenario, Clock()
        self.traffic = Traffic(self.env, scenario, lambda flow, route, first: None)

    def run(self, cuts: Cuts) -> Measurement:
        offer, rows = self._scenario.offer, self._scenario.settings.samples
        return _measure(self.env, self.traffic, offer.expected, offer.fixed_warmup, rows)


def _measure(env: Clock, traffic: Traffic, end: float, warmup: float, rows: int) -> Measurement:
    started = process_time()
    network = traffic.network
    limited = np.isfinite(network.capacity)
    changing = not traffic.all_at_once or min(traffic.ends, default=end) < end
    times = np.linspace(0, end, rows + 1 if changing else 2).tolist()
    samples = np.zeros(len(times), SAMPLE)
    samples["latency_p50"] = samples["latency_p99"] = samples["latency"] = np.nan
    totals, before = {}, np.zeros(len(limited))
    for time in sorted({*times, warmup}):
        if time > env.now:
            env.run(env.at(time))
        if time in (warmup, end):
            totals[time] = _totals(traffic, time)
        if time in times[1:]:
            sample, work = samples[times.index(time)], traffic.planned_work(time)
            ror = (work - before) / network.capacity / times[1]
            own = ror[: network.first_host][limited[: network.first_host]]
            sample["max_ror"], sample["lbr"] = ror.max(), own.mean() if len(own) else 0
            sample["planned_max_ror"], sample["flows"] = traffic.ror_now, len(traffic.active)
            tuples, before = _entered(traffic, work), work
            emitted = tuples[: len(network.nodes)] * network.ratio
            sample["time"] = round(time * SECOND)
            sample["offered"] = sample["sent"] = sample["input"] = tuples[network.sources].sum()
            sample["delivered"] = emitted[network.destinations].sum()
    queues, peaks = np.zeros((len(times), len(network.operators))), np.zeros(len(limited))
    exhausted, cpu_s = np.array(traffic.ends) <= end, process_time() - started
    index = StationIndex(network)
    return Measurement(
        index, totals[warmup], totals[end], samples, queues, peaks, (), exhausted, cpu_s, False
    )


def _entered(traffic: Traffic, work: Floats) -> Floats:
    """Tuples into each station. A node that emits nothing may do no work, so ask its edges too."""
    network, nodes = traffic.network, len(traffic.network.nodes)
    tuples = work / np.where(network.work > 0, network.work, np.inf)
    by_edges = np.bincount(np.array(network.heads, int), tuples[nodes : network.first_host], nodes)
    tuples[:nodes] = np.maximum(tuples[:nodes], by_edges)
    return tuples


def _sent(traffic: Traffic, time: float) -> Floats:
    sent = np.zeros(len(traffic.flows))
    for at in traffic.routes:
        flow = traffic.flows[at]
        sent[at] = flow.rate * max(min(traffic.ends[at], time) - flow.start, 0)
    return sent


def _totals(traffic: Traffic, time: float) -> Totals:
    network, work = traffic.network, traffic.planned_work(time)
    readings = np.zeros((len(work), READING))
    readings[:, ALIVE], readings[:, BUSY] = time * SECOND, work / network.capacity * SECOND
    readings[:, ALONE], nodes = readings[:, BUSY], range(len(network.nodes))
    on_cpu = [network.capacity_with(at, network.nodes[at].capacity or math.inf, 0) for at in nodes]
    readings[: len(nodes), CPU] = work[: len(nodes)] / on_cpu * SECOND
    readings[:, SERVED] = readings[:, ENTERED] = _entered(traffic, work)

    flows, sent = np.zeros(len(traffic.flows), _FLOW_TOTALS), _sent(traffic, time)
    routes = set(traffic.routes.values()) if time else set()
    planned = {
        route: _fates(network, route, [*route.reach(network)]) for route in routes if route.shares
    }
    grouped = _fates(network, Route({}), network.order) if len(planned) < len(routes) else {}
    fates = {
        route: sum(share * planned.get(route, grouped)[node] for node, share in route.entry.items())
        for route in routes
    }
    for at, route in traffic.routes.items() if time else ():
        flows["delivered"][at], flows["absorbed"][at] = sent[at] * fates[route]
    flows["created"] = np.maximum(flows["delivered"] + flows["absorbed"] - sent, 0)
    flows["last_exit"] = np.minimum(traffic.ends, time) * SECOND
    return Totals(time, readings, work, flows, np.zeros(BUCKETS, np.int64), sent, sent)


def _fates(network: Network, route: Route, nodes: list[int]) -> dict[int, Floats]:
    """The tuples delivered and absorbed for each one that enters a node. `nodes` are in order."""
    fates: dict[int, Floats] = {}
    for node in reversed(nodes):
        ratio = network.ratio[node]
        fates[node] = np.array([ratio * (not network.out_edges[node]), max(1 - ratio, 0)])
        for output in network.outputs[node]:
            for edge, share in route.taken(output):
                fates[node] += ratio * share * fates[network.heads[edge]]
    return fates
