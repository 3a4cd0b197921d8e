"""The figures of `summary.json`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tupleflow.models.network.stations import Node, Resource
from tupleflow.models.ticks import SECOND
from tupleflow.sim.metrics.counters import (
    ALONE,
    CPU,
    DROPPED,
    ENTERED,
    RETRANSMITTED,
    SERVED,
    bucket_seconds,
)
from tupleflow.sim.metrics.measurement import Floats, Measurement

_CPU_BOUND = 0.9  # the share of its busy time on the CPU, past which more concurrency gains little


def occupancy(measured: Measurement) -> dict[str, Any]:
    """ROR over the stations that have a capacity, each weighted by the time that it existed.

    Only the highest ROR counts a cluster's hosts and links.
    """
    limited, is_node = measured.limited & ~measured.index.is_resource, measured.index.is_node

    def mean(among: Any) -> float | None:
        alive = measured.alive[among]
        return float(measured.ror[among] @ alive / alive.sum()) if len(alive) else None

    ror = measured.ror[limited]
    return {
        "node_ror": mean(limited & is_node),
        "edge_ror": mean(limited & ~is_node),
        "lbr": mean(limited),
        "max_ror": float(np.nanmax(measured.ror)) if measured.limited.any() else None,
        "jain": float(ror.sum() ** 2 / (len(ror) * (ror @ ror))) if ror.any() else None,
    }


def counts(measured: Measurement) -> dict[str, Any]:
    """Tuples over the whole run."""
    flows = measured.end.flows
    totals = {
        "offered": measured.end.offered.sum(),
        **{name: flows[name].sum() for name in ("created", "delivered", "absorbed", "dropped")},
        "in_flight": measured.samples["in_flight"][-1],
        "backlog": (measured.end.offered - measured.end.sent).sum(),
        "retransmitted": measured.end.readings[:, RETRANSMITTED].sum(),
        "hops": measured.hops,
    }
    return {name: (float if measured.fluid else int)(total) for name, total in totals.items()}


def dropped_share(measured: Measurement) -> float:
    """The share of the input that is lost on the way. A drop ahead of a ratio of 10 weighs as
    much as ten behind it."""
    network, readings = measured.index.network, measured.end.readings[measured.index.rows]
    if not measured.end.readings[:, DROPPED].any():
        return 0.0
    for name, present in network.operators.items():
        if len(rows := measured.index.operators[name]) > len(present):  # A rescale retired some.
            readings[present] = measured.end.readings[rows].sum(axis=0) / len(present)
    arrived = readings[:, ENTERED] + readings[:, DROPPED]
    kept = (1 - readings[:, DROPPED] / np.maximum(arrived, 1)).tolist()
    # An edge that replaced others in a rescale counts, even if the input had ended by then.
    weights = (arrived + 1e-9 * (len(readings) < len(measured.index.stations))).tolist()
    nodes = len(network.nodes)

    def mean_kept(stations: list[int]) -> float:
        total = sum(weights[at] for at in stations)
        return float(sum(kept[at] * weights[at] for at in stations) / total) if total else 1.0

    for node in reversed(network.order):
        for edge in network.out_edges[node]:
            kept[nodes + edge] *= kept[network.heads[edge]]
        kept[node] *= mean_kept([nodes + edge for edge in network.out_edges[node]])
    return 1 - mean_kept(network.sources)


def rates_and_latency(measured: Measurement) -> dict[str, Any]:
    index, first, last = measured.index, measured.warmup, measured.end
    network = index.network
    sources = {network.nodes[source].operator for source in network.sources}
    rows = [row for name in sources if name for row in index.operators[name]] or network.sources
    delivered = float((last.flows["delivered"] - first.flows["delivered"]).sum())
    latency = float((last.flows["latency"] - first.flows["latency"]).sum())
    timed = delivered > 0
    p50, p99 = quantiles(latency_counts(measured), [0.5, 0.99]) if timed else (None, None)
    return {
        "input_rate": float(measured.readings[rows, SERVED].sum()) / measured.window,
        "throughput": max(delivered, 0) / measured.window,
        "latency_mean": latency / delivered / SECOND if timed else None,
        "latency_p50": p50,
        "latency_p99": p99,
    }


def latency_counts(measured: Measurement) -> Floats:
    return np.asarray(np.maximum(measured.end.histogram - measured.warmup.histogram, 0), np.float64)


def quantiles(histogram: Floats, shares: Sequence[float]) -> list[float]:
    below = np.cumsum(histogram)
    return list(bucket_seconds(np.searchsorted(below, np.array(shares) * below[-1])).tolist())


def bottleneck(measured: Measurement) -> dict[str, Any]:
    """The busiest station, and which of its limits `binds`. A subtask goes by its operator's name.

    Time in which a subtask waits for a core counts against its host, and not against it.
    """
    readings = measured.readings
    own = readings[:, ALONE] / measured.alive * measured.limited
    if not own.any():
        return dict.fromkeys(("bottleneck", "binds", "bottleneck_ror"))
    row = int((own >= own.max() * (1 - 1e-9)).argmax())
    station = measured.index.stations[row]
    name, binds = station.name, "edge"
    if isinstance(station, Resource):
        name, binds = station.label, station.kind
    elif isinstance(station, Node):
        name, binds = station.operator or name, "subtask" if station.operator else "node"
        if station.wait and readings[row, CPU] < _CPU_BOUND * readings[row, ALONE]:
            binds = "concurrency"
    return {"bottleneck": name, "binds": binds, "bottleneck_ror": float(measured.ror[row])}


def finish_times(measured: Measurement) -> Floats:
    """When each flow's last tuple left (s); NaN if one is still there, or still to come."""
    flows = measured.end.flows
    left = flows["delivered"] + flows["absorbed"] + flows["dropped"]
    gone = np.isclose(measured.end.sent + flows["created"], left, rtol=1e-9)
    return np.where(gone & measured.exhausted, flows["last_exit"] / SECOND, np.nan)
