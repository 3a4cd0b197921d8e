"""A run's tables. Each is a function, as a sweep reads none of them and need not import pandas."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tupleflow.models.network.network import Network, identifiers
from tupleflow.models.network.route import Route
from tupleflow.models.network.stations import Edge, Node
from tupleflow.models.ticks import SECOND
from tupleflow.sim.load.traffic import Traffic
from tupleflow.sim.metrics.counters import (
    AREA,
    CPU,
    DROPPED,
    ENTERED,
    SERVING,
    STALLED,
    bucket_seconds,
)
from tupleflow.sim.metrics.measurement import Floats, Measurement
from tupleflow.sim.metrics.summary import latency_counts
from tupleflow.sim.output.exchanges import in_pairs

if TYPE_CHECKING:
    import pandas as pd

Columns = Mapping[str, Any]


def lazily(columns: Callable[..., Columns], *given: Any) -> Callable[[], "pd.DataFrame"]:
    def make() -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(columns(*given))

    return make


def from_rows(rows: Sequence[Sequence[Any]], names: Sequence[str]) -> Callable[[], "pd.DataFrame"]:
    return lazily(lambda: {name: [row[at] for row in rows] for at, name in enumerate(names)})


def node_columns(measured: Measurement) -> Columns:
    index, network = measured.index, measured.index.network
    nodes = {
        row: s for row, s in enumerate(index.stations) if isinstance(s, Node) and not s.exchange
    }
    ratios = dict(zip(index.rows.tolist(), network.ratio.tolist(), strict=False))
    return {
        "name": [node.name for node in nodes.values()],
        "key": [index.keys[row] for row in nodes],
        "operator": [node.operator for node in nodes.values()],
        "host": [node.host for node in nodes.values()],
        "ratio": [ratios.get(row, node.ratio) for row, node in nodes.items()],
        **_station_columns(measured, list(nodes)),
        "cpu": measured.readings[list(nodes), CPU] / measured.alive[list(nodes)],
    }


def edge_table(measured: Measurement) -> "pd.DataFrame":
    import pandas as pd

    edges = {row: s for row, s in enumerate(measured.index.stations) if isinstance(s, Edge)}
    table = pd.DataFrame(
        {
            "name": [edge.name for edge in edges.values()],
            "key": [measured.index.keys[row] for row in edges],
            "source": [edge.source for edge in edges.values()],
            "target": [edge.target for edge in edges.values()],
            "latency": [edge.latency for edge in edges.values()],
            **_station_columns(measured, list(edges)),
        },
        list(edges),
    )
    return in_pairs(table, measured)


def _station_columns(measured: Measurement, rows: list[int]) -> Columns:
    """Rates and queues are means over the whole run, so that they add up even where a rescale has
    added or retired stations. Shares of time are of the time in which a station existed."""
    readings, alive, window = measured.readings[rows], measured.alive[rows], measured.window
    return {
        "capacity": np.where(measured.limited, measured.index.capacity, np.nan)[rows],
        "ror": measured.ror[rows],
        "planned_ror": measured.planned_ror[rows],
        "stalled": readings[:, STALLED] / alive,
        "input_rate": readings[:, ENTERED] / window,
        "dropped": measured.end.readings[rows, DROPPED].astype(np.int64),
        # Waiting: neither in service nor held by a stalled sender.
        "queue_mean": np.maximum(readings[:, AREA] - readings[:, SERVING] - readings[:, STALLED], 0)
        / (window * SECOND),
        "queue_max": np.maximum(measured.peaks[rows] - 1, 0).astype(np.int64),
    }


def operator_columns(measured: Measurement) -> Columns:
    """Shares of time are means over the subtasks; rates, drops, queues and cores are sums."""
    index = measured.index
    found: dict[str, list[Any]] = {
        "name": list(index.operators),
        "key": identifiers(index.operators),
        "parallelism": [len(nodes) for nodes in index.network.operators.values()],
    }
    for rows in index.operators.values():
        subtasks, alive = _station_columns(measured, rows), measured.alive[rows]
        figures = {
            "capacity": subtasks["capacity"][0],
            "ror": subtasks["ror"] @ alive / alive.sum(),
            "ror_max": subtasks["ror"].max(),
            **{name: subtasks[name] @ alive / alive.sum() for name in ("planned_ror", "stalled")},
            **{name: subtasks[name].sum() for name in ("input_rate", "dropped", "queue_mean")},
            "queue_max": subtasks["queue_max"].max(),
            "cores": measured.readings[rows, CPU].sum() / (measured.window * SECOND),
        }
        for name, figure in figures.items():
            found.setdefault(name, []).append(figure)
    return found


def flow_columns(measured: Measurement, traffic: Traffic, finished: Floats) -> Columns:
    flows, last, first = traffic.flows, measured.end.flows, measured.warmup.flows
    asked = sorted([*traffic.routes, *traffic.refused])
    paths = {route: _path(route, traffic.network) for route in traffic.routes.values()}
    timed = last["delivered"] - first["delivered"]
    latency = (last["latency"] - first["latency"]) / np.where(timed > 0, timed, np.nan) / SECOND
    return {
        **{
            field: [getattr(flows[at], field) for at in asked]
            for field in ("name", "source", "destination", "rate", "tuples", "start", "stop")
        },
        "accepted": [at in traffic.routes for at in asked],
        "path": [paths[traffic.routes[at]] if at in traffic.routes else None for at in asked],
        "offered": measured.end.offered[asked],
        "delivered": last["delivered"][asked],
        "dropped": last["dropped"][asked],
        "backlog": (measured.end.offered - measured.end.sent)[asked],
        "latency_mean": latency[asked],
        "finished": finished[asked],
    }


def _path(route: Route, network: Network) -> str:
    if not route.shares and network.edges:
        return "(by grouping)"
    if len(route.entry) > 1 or any(share < 1 for share in route.shares.values()):
        return "(split)"
    return " -> ".join(network.nodes[node].name for node in route.reach(network))


def timeline_columns(measured: Measurement) -> Columns:
    """A row covers the time since the row before. Queues are as they stood at its end."""
    samples = measured.samples
    rows = (np.diff(samples["time"]) > 0).nonzero()[0] + 1
    now, before = samples[rows], samples[rows - 1]
    seconds, delivered = (
        (now["time"] - before["time"]) / SECOND,
        now["delivered"] - before["delivered"],
    )
    latency = (now["latency"] - before["latency"]) / np.where(delivered > 0, delivered, np.nan)
    keys = identifiers(measured.index.operators)
    return {
        "time": now["time"] / SECOND,
        "offered_rate": (now["offered"] - before["offered"]) / seconds,
        "input_rate": (now["input"] - before["input"]) / seconds,
        "throughput": delivered / seconds,
        "drop_rate": (now["dropped"] - before["dropped"]) / seconds,
        "in_flight": now["in_flight"].astype(np.int64),
        "backlog": (now["offered"] - now["sent"]).astype(np.int64),
        "latency_mean": latency / SECOND,
        "latency_p50": bucket_seconds(now["latency_p50"]),
        "latency_p99": bucket_seconds(now["latency_p99"]),
        **{name: now[name] for name in ("max_ror", "lbr", "planned_max_ror")},
        "flows": now["flows"].astype(np.int64),
        **{f"queue_{key}": measured.queues[rows, at] for at, key in enumerate(keys)},
    }


def latency_columns(measured: Measurement) -> Columns:
    counts = latency_counts(measured)
    buckets = counts.nonzero()[0]
    return {
        "latency": bucket_seconds(buckets),
        "count": counts[buckets].astype(float if measured.fluid else int),
    }
