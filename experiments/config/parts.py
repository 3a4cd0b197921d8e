"""The objects that a config describes: its topology, cluster, workload, router and processes."""

import json
from collections.abc import Callable
from functools import lru_cache
from inspect import isclass, signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tupleflow.experiments.config.clusters import USUAL_PLACEMENT, needs_cluster, split_changes
from tupleflow.experiments.config.keys import Config, bound
from tupleflow.experiments.config.schema import SECTIONS, SHAPES, TRACE_OPTIONS, WORKLOADS, keys_of
from tupleflow.models.arrivals import Arrivals, named
from tupleflow.models.cluster import Cluster
from tupleflow.models.errors import InputError, one_of
from tupleflow.models.network.network import Network
from tupleflow.models.placement.deployment import Deployment
from tupleflow.models.routing import Routing
from tupleflow.models.source_traces import TraceFile
from tupleflow.models.targets import load_target
from tupleflow.models.workload import Flows, Sources
from tupleflow.sim.autoscalers import Autoscaler
from tupleflow.sim.settings import Settings

if TYPE_CHECKING:
    from tupleflow.models.job import Job

ARRIVALS = ("poisson", "constant", *SHAPES, "trace")


class Parts:
    """Builds each part once for all the runs of a command that share it."""

    def __init__(self) -> None:
        self._cached = lru_cache(16)(lambda make, keys: make(*json.loads(keys)))
        self._latest: tuple[object, Job] | None = None  # a job, after what it was made from

    def topology(self, config: Config) -> "Network | Job":
        """With the changes of `set`, and on its cluster."""
        sections = (config[name] for name in ("topology", "set", "cluster", "placement"))
        topology: Network | Job = self._once(self._deployed, *sections)
        return topology

    def workload(self, config: Config) -> tuple[Flows | Sources, list[str]]:
        """The workload, and what was assumed in reading its trace."""
        workload, notes = self._once(_workload, config["workload"])
        return workload, notes

    def router(self, config: Config) -> Routing:
        router: Routing = self._once(_router, config["routing"])
        return router

    def task(self, config: Config) -> Callable[..., Any]:
        task: Callable[..., Any] = self._once(_task, config["task"])
        return task

    def _deployed(
        self, keys: Config, changes: Config, of_cluster: Config, placement: Config
    ) -> "Network | Job":
        made: Network | Job = self._once(_topology, keys)
        cluster = self._once(_cluster, of_cluster) if of_cluster else made.cluster
        changes, to_cluster = split_changes(changes, made, cluster)
        changes = {name: _from_here(fields) for name, fields in changes.items()}
        if not of_cluster and not to_cluster and placement["name"] == USUAL_PLACEMENT:
            return made.with_changes(changes) if changes else made
        if cluster is None:
            raise needs_cluster(f"placement={placement['name']}")
        if to_cluster:
            cluster = cluster.with_changes(to_cluster)
        deployment = Deployment(cluster, placement["name"])
        if isinstance(made, Network):
            return deployment.of_network(made.with_changes(changes) if changes else made)
        # Speed trick: a job that only moves to another cluster keeps its sample of records.
        if self._latest and self._latest[0] == (keys, changes):
            job = self._latest[1].deployed(deployment)
        else:
            job = made.deployed(deployment).with_changes(changes)
        self._latest = (keys, changes), job
        return job

    def _once(self, make: Callable[..., Any], *sections: object) -> Any:
        return self._cached(make, json.dumps(sections))


def settings(config: Config) -> dict[str, Any]:
    """The keyword arguments of `simulate`."""
    flat = {f"{name}_{key}": value for name in SECTIONS for key, value in config[name].items()}
    return {key: config[key] for key in Settings.__dataclass_fields__ if key in config} | flat


def processes(config: Config) -> list[Callable[..., Any]]:
    """The autoscaler. A user's policy gets its own keys, and any of ours that it names."""
    keys = config["autoscaler"]
    if not keys:
        return []
    options = {key: keys[key] for key in keys_of("autoscaler_schema") if key in keys}
    if "_target_" in keys:
        target = _target("autoscaler", keys)
        asked = signature(target).parameters
        theirs = {key: value for key, value in keys.items() if key in asked or key not in options}
        options["policy"] = bound(target, "autoscaler", theirs, 0 if isclass(target) else 1)
    return [Autoscaler(**options)]


def rescales(config: Config) -> bool:
    """Whether the run has an autoscaler that may act."""
    keys = config["autoscaler"]
    return "_target_" in keys or keys.get("policy", "none") != "none"


def _target(section: str, keys: Config) -> Callable[..., Any]:
    if not keys.get("_target_"):
        raise InputError(f"{section}._target_ needs a value: add {section}._target_=my_file.Name")
    return load_target(keys["_target_"])


def _task(keys: Config) -> Callable[..., Any]:
    return bound(_target("task", keys), "task", keys, positional=1)


def _topology(keys: Config) -> Any:
    made = bound(_target("topology", keys), "topology", keys)()
    return made if hasattr(made, "with_changes") else _from_graph(made, keys["_target_"])


def _cluster(keys: Config) -> Cluster:
    made = bound(_target("cluster", keys), "cluster", keys)()
    if isinstance(made, Cluster):
        return made
    import networkx as nx

    if not isinstance(made, nx.Graph):
        raise InputError(f"{keys['_target_']} must return a graph or a Cluster, not {made!r:.60}")
    return Cluster.from_graph(made)


def _from_here(fields: Config) -> Config:
    """Make a typed path absolute, or it would be read relative to the job file's folder."""

    def found(key: str, value: Any) -> Any:
        if key == "trace" and isinstance(value, dict):
            return _from_here(value)
        here = key in ("path", "trace") and isinstance(value, str) and Path(value).exists()
        return str(Path(value).absolute()) if here else value

    return {key: found(key, value) for key, value in fields.items()}


def _from_graph(graph: Any, target: str) -> Network:
    import networkx as nx

    from tupleflow.models.topologies.prepare import to_network

    if not isinstance(graph, nx.Graph):
        raise InputError(f"{target} must return a graph, Network or Job, not {graph!r:.60}")
    return to_network(graph, where=target)


def _workload(keys: Config) -> tuple[Flows | Sources, list[str]]:
    kind: type[Any] = WORKLOADS[keys["name"]]
    given = {key: keys[key] for key in kind.__dataclass_fields__ if key in keys and key != "trace"}
    if (name := one_of(keys["arrivals"], ARRIVALS, "workload.arrivals")) != "trace":
        arrivals, notes = _arrivals(name, keys)
        return kind(**given | {"arrivals": arrivals}), notes
    if keys["trace"] is None:
        raise InputError("workload.arrivals=trace needs workload.trace=FILE")
    trace = {"path": keys["trace"], **{key: keys[key] for key, _ in TRACE_OPTIONS}}
    if kind is Sources:  # Only the sources tell whether they share the file, or each has a series.
        return kind(**given | {"arrivals": "poisson", "trace": trace}), []
    read = TraceFile.of(trace).read().faster(keys["speedup"])
    return kind(**given | {"arrivals": read.arrivals}), list(read.notes)


def _arrivals(name: str, keys: Config) -> tuple[Arrivals, list[str]]:
    unused = [key for key in ("trace", *dict(TRACE_OPTIONS)) if keys[key] is not None] + [
        key
        for other in SHAPES.keys() - {name}
        for key, parameter in signature(SHAPES[other]).parameters.items()
        if keys[key] != parameter.default
    ]
    notes = [
        f"workload.{key} is not used, as workload.arrivals is {name}." for key in sorted(unused)
    ]
    if shape := SHAPES.get(name):
        return shape(**{key: keys[key] for key in signature(shape).parameters}), notes
    return named(name), notes


def _router(keys: Config) -> Routing:
    ours = set(keys_of("routing_schema")) - {"_target_"}
    options = {key: value for key, value in keys.items() if key in ours}
    if keys["_target_"] is None and keys["name"] != "custom":
        return Routing(**options)
    target = _target("routing", keys)
    theirs = {key: value for key, value in keys.items() if key not in ours}
    router = bound(target, "routing", theirs, positional=0 if isclass(target) else 2)
    return Routing(**options, router=router)
