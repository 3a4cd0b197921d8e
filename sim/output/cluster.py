"""What a run used of its cluster, and what that costs."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tupleflow.models.network.stations import Node
from tupleflow.sim.metrics.counters import ENTERED
from tupleflow.sim.metrics.measurement import Floats, Measurement
from tupleflow.sim.output.tables import Columns, lazily
from tupleflow.sim.parts import Findings

InUse = Sequence[tuple[float, frozenset[str]]]  # from when (s), the hosts that have subtasks

_HOUR, _GB = 3600, 1e9


def cores_needed(measured: Measurement, last_arrival: float) -> float:
    """Cores of speed 1 that the planned load takes, whether or not the run kept up with it."""
    stations = measured.index.stations
    each = [1 / s.capacity if isinstance(s, Node) and s.capacity else 0.0 for s in stations]
    offered = min(last_arrival - measured.warmup.time, measured.window)  # s
    return float(measured.planned_work @ each / (offered if offered > 0 else measured.window))


class ClusterUse:
    """Means over the time after the warm-up. A host is switched off while it has no subtask."""

    def __init__(self, measured: Measurement, in_use: InUse) -> None:
        self._measured, self._in_use = measured, in_use
        self._network = network = measured.index.network
        assert network.cluster is not None
        self._cluster, rows = network.cluster, measured.index.rows
        self._hosts = rows[network.first_host : network.first_link]
        self._links = rows[network.first_link : -1]
        self._traffic = rows[-1]

    def findings(self) -> Findings:
        start = self._measured.warmup.time
        later = [*(time for time, _ in self._in_use[1:]), np.inf]
        sets = [names for (_, names), end in zip(self._in_use, later, strict=True) if end > start]
        summary = {
            "cores_used": float(self._cores.sum()),
            "hosts_used": max(len(names & self._cluster.sites.keys()) for names in sets),
            "cost_per_hour": _total([*self._prices, *self._link_prices]),
            "watts": _total(self._watts),
            "network_bytes_per_s": float(self._bytes(self._traffic)),
        }
        tables = {
            "hosts": lazily(self._host_columns),
            "links": lazily(self._link_columns),
            "placement": lazily(self._placement_columns),
        }
        return Findings(summary, tables, self._cluster.notes)

    @cached_property
    def _on(self) -> Floats:
        """The share of the time in which each site was switched on."""
        measured, sites = self._measured, self._cluster.sites
        times = [*(time for time, _ in self._in_use), np.inf]
        spans = np.diff(np.clip(times, measured.warmup.time, measured.end.time)) / measured.window
        on = np.array([float(host.cores is None) for host in self._cluster.hosts])
        for span, (_, names) in zip(spans, self._in_use, strict=True):
            on[[sites[name] for name in names if name in sites]] += span
        return on

    @cached_property
    def _cores(self) -> Floats:
        """The busy cores of each site, with its background."""
        hosts, ror = self._cluster.hosts, np.nan_to_num(self._measured.ror[self._hosts])
        free, background = np.array([(host.free_cores, host.background) for host in hosts]).T
        return np.asarray(ror * free + background * self._on)

    @cached_property
    def _watts(self) -> list[float | None]:
        found = []
        for host, on, cores in zip(self._cluster.hosts, self._on, self._cores, strict=True):
            watts = host.watts(min(cores / on / host.cores, 1) if on and host.cores else 0.0)
            found.append(None if watts is None else float(watts * on))
        return found

    @cached_property
    def _prices(self) -> list[float | None]:
        hosts = zip(self._cluster.hosts, self._on.tolist(), strict=True)
        return [None if host.price is None else host.price * share for host, share in hosts]

    @cached_property
    def _link_prices(self) -> list[float | None]:
        links, volumes = self._cluster.links, (self._bytes(self._links) * _HOUR / _GB).tolist()
        prices = (links[at // 2].price_per_gb for at in range(len(volumes)))
        return [
            None if each is None else each * gb for each, gb in zip(prices, volumes, strict=True)
        ]

    def _bytes(self, rows: Any) -> Floats:
        return np.asarray(self._measured.readings[rows, ENTERED] / 8 / self._measured.window)

    def _host_columns(self) -> Columns:
        hosts, measured, network = self._cluster.hosts, self._measured, self._network
        columns: Columns = {
            "name": [host.name for host in hosts],
            "tier": [host.tier for host in hosts],
            "cores": [host.cores for host in hosts],
            "cpu": self._cores / [host.cores or 1 for host in hosts],
            "ror": measured.ror[self._hosts],
            "planned_ror": measured.planned_ror[self._hosts],
            "subtasks": [len(network.hosts.get(host.name, ())) for host in hosts],
            "cost_per_hour": np.array(self._prices, float),
            "watts": np.array(self._watts, float),
        }
        machines = [at for at, host in enumerate(hosts) if host.cores is not None]
        return {name: [values[at] for at in machines] for name, values in columns.items()}

    def _link_columns(self) -> Columns:
        ends, measured = self._cluster.directions, self._measured
        links = [self._cluster.links[at // 2] for at in range(len(ends))]
        return {
            "name": [" -> ".join(pair) for pair in ends],
            "source": [source for source, _ in ends],
            "target": [target for _, target in ends],
            "bandwidth": np.array([link.bandwidth for link in links], float),
            "latency": [link.latency for link in links],
            "ror": measured.ror[self._links],
            "planned_ror": measured.planned_ror[self._links],
            "bytes_per_s": self._bytes(self._links),
            "cost_per_hour": np.array(self._link_prices, float),
        }

    def _placement_columns(self) -> Columns:
        nodes = [node for node in self._network.nodes if node.exchange is None]
        return {
            "subtask": [node.name for node in nodes],
            "operator": [node.operator for node in nodes],
            "host": [node.host for node in nodes],
        }


def _total(values: Sequence[float | None]) -> float | None:
    """None if nothing has such a figure."""
    known = [value for value in values if value is not None]
    return sum(known) if known else None
