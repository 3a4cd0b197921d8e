"""Each flow's part of the totals. Fluids mix, so a station's figures go to the flows that were
routed through it, in proportion."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from tupleflow.models.network.network import Network
from tupleflow.models.network.route import Route
from tupleflow.models.routing.network_cache import cache_of
from tupleflow.models.ticks import SECOND
from tupleflow.sim.fluid.arrays import Arrays
from tupleflow.sim.metrics.counters import AREA, DROPPED, ENTERED, FLOW_TOTALS, HELD
from tupleflow.sim.metrics.measurement import Floats, Totals
from tupleflow.sim.metrics.station_index import StationIndex

FLOW_FIGURES = np.dtype([(name, "f8") for name in FLOW_TOTALS])


def by_flow(totals: Totals, arrays: Arrays, index: StationIndex) -> Totals:
    """`totals` has one row for all flows."""
    network, cursors, whole = index.network, arrays.state.flows, totals.flows[0]
    readings = index.widen(totals.readings)[index.rows]
    sent, nodes = totals.sent, len(network.nodes)
    figures = np.zeros((len(readings), 5))
    figures[:, :3] = readings[:, [HELD, DROPPED, AREA]]
    delays = [edge.latency * SECOND for edge in network.edges]
    figures[nodes : network.first_host, 2] += readings[nodes : network.first_host, ENTERED] * delays
    served, exits = readings[:nodes, ENTERED] - readings[:nodes, HELD], network.destinations
    figures[exits, 3] = (served * network.ratio)[exits]
    figures[:nodes, 4] = served * np.maximum(1 - network.ratio, 0)
    held, dropped, time, delivered, absorbed = _along(network, arrays.routes, sent, figures).T

    unfinished = cursors["finished"] > totals.time + float(arrays.control["calm"])
    held = _divided(readings[:, HELD].sum(), held * sent * unfinished, sent)
    passed, flows = np.maximum(sent - held, 1e-9 * sent), np.zeros(len(sent), FLOW_FIGURES)
    for name, each in (("delivered", delivered), ("absorbed", absorbed), ("dropped", dropped)):
        flows[name] = _divided(whole[name], each * passed, sent)
    time += cursors["waited"] * SECOND / np.maximum(cursors["arrived"], 1e-300)
    flows["latency"] = _divided(whole["latency"], time * flows["delivered"], flows["delivered"])
    gained = flows["delivered"] + flows["absorbed"] + flows["dropped"] + held - sent
    gained *= abs(gained) > 1e-10 * sent
    flows["created"], flows["absorbed"] = (
        np.maximum(gained, 0),
        flows["absorbed"] - gained.clip(max=0),
    )
    flows["last_exit"] = np.where(cursors["finished"] < math.inf, cursors["finished"], 0) * SECOND
    return replace(totals, flows=flows)


def _divided(total: float, weights: Floats, otherwise: Floats) -> Floats:
    weights = weights if weights.any() else otherwise
    return np.asarray(total * (weights / max(weights.sum(), 1e-300)))


def _along(network: Network, routes: dict[int, Route], sent: Floats, figures: Floats) -> Floats:
    """How much of the stations' `figures` falls to each tuple of each flow."""
    found, amounts = np.ones((len(sent), figures.shape[1])), dict.fromkeys(routes.values(), 0.0)
    if len(amounts) < 2 or not sent.any():
        return found
    # The flows that only follow the groupings are taken together, as each may reach every station.
    cache, entering = cache_of(network), defaultdict[int, float](float)
    for at, route in routes.items():
        amounts[route] += sent[at]
    planned = np.zeros(len(figures))
    for route, amount in amounts.items():
        if route.shares:
            stations, gains = cache.footprint(route)
            planned[stations] += amount * gains
        else:
            for node, share in route.entry.items():
                entering[node] += amount * share
    planned[: network.first_host] += network.rates(entering)
    each = figures / np.where(planned > 0, planned, np.inf)[:, None]
    onward = _onward(network, each) if entering else each
    sums = {
        route: cache.footprint(route)[1] @ each[cache.footprint(route)[0]]
        if route.shares
        else np.array([*route.entry.values()]) @ onward[[*route.entry]]
        for route in amounts
    }
    found[[*routes]] = [sums[route] for route in routes.values()]
    return found


def _onward(network: Network, each: Floats) -> Floats:
    """For each node: the sum of `each` over all that its tuples reach, by the groupings."""
    sums, nodes = each[: len(network.nodes)].copy(), len(network.nodes)
    heads = np.array(network.heads, int)
    for node in reversed(network.order):
        for output in network.outputs[node]:
            edges = np.array(output.edges)
            sums[node] += network.ratio[node] * (
                output.shares @ (each[nodes + edges] + sums[heads[edges]])
            )
    return sums
