"""The `cluster` and `placement` sections of a config, and the cluster's part of `set`."""

from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

import yaml

from tupleflow.experiments.config.keys import Config
from tupleflow.models.cluster import Cluster
from tupleflow.models.cluster.fog import TIERS
from tupleflow.models.cluster.hardware import HOST_CHECKS, LINK_CHECKS
from tupleflow.models.errors import InputError
from tupleflow.models.names import identifiers
from tupleflow.models.network.network import Network
from tupleflow.models.network.stations import Edge, Node, settable

if TYPE_CHECKING:
    from tupleflow.models.job import Job

USUAL_PLACEMENT = "round_robin"
_MANY_HOSTS = 1024
_OPTIONS = ("uniform", "file", "topohub", "fog")
_FIELDS = {*HOST_CHECKS, *LINK_CHECKS}


def with_cluster(config: Config) -> Config:
    """Complete both sections, which a config of an earlier release lacks.

    `cluster` ends up empty if there is none. Keys without a choice of cluster imply one.
    """
    keys = config.get("cluster", {})
    if isinstance(keys, dict) and keys:
        if "_target_" not in keys:
            keys = _defaults(_implied(keys)) | keys
        elif keys["_target_"] is None:
            for key in keys.keys() - {"_target_"}:
                raise InputError(f"cluster.{key} needs a cluster: leave out cluster=none")
            keys = {}
        _refuse_anothers_keys(keys)
    return {"placement": {"name": USUAL_PLACEMENT}} | config | {"cluster": keys}


def is_uniform(config: Config) -> bool:
    return bool(config["cluster"].get("_target_") == _defaults("uniform")["_target_"])


def with_many_hosts(config: Config) -> Config:
    """For a uniform cluster whose size is to be found, so that `set` may name any likely host."""
    return {**config, "cluster": {**config["cluster"], "hosts": _MANY_HOSTS}}


def split_changes(
    changes: Config, topology: "Network | Job", cluster: Cluster | None
) -> tuple[Config, Config]:
    """The changes of `set` that are to the topology, and those to the cluster."""
    own: Network | set[str]
    if isinstance(topology, Network):
        own, usual = topology, {*settable(Node), *settable(Edge)}
    else:
        own = {*map(str, topology.operators), *identifiers(map(str, topology.operators))}
        usual = {*settable(Node), *settable(Edge), "memory"}

    def is_clusters(name: str, field: str) -> bool:
        only_clusters = field in _FIELDS and field not in usual
        if cluster is not None and name in cluster:
            # A host's name also stands for the subtasks on it.
            of_nodes = name in cluster.sites and field in settable(Node)
            return only_clusters if name in own else not of_nodes
        return only_clusters and name not in own

    parts: tuple[Config, Config] = {}, {}
    for name, fields in changes.items():
        for field, value in fields.items():
            if (theirs := is_clusters(name, field)) and cluster is None:
                raise needs_cluster(f"+set.{name}.{field}")
            parts[theirs].setdefault(name, {})[field] = value
    return parts


def needs_cluster(what: str) -> InputError:
    return InputError(f"{what} needs a cluster: add one, as in cluster.hosts=4 cluster.cores=8")


def _refuse_anothers_keys(keys: Config) -> None:
    for chosen in (x for x in _OPTIONS if _defaults(x)["_target_"] == keys.get("_target_")):
        for key in sorted(keys.keys() - _defaults(chosen).keys()):
            if owner := next((x for x in _OPTIONS if key in _defaults(x)), None):
                advice = f"; set it for a tier, as in cluster.edge.{key}"
                raise InputError(
                    f"cluster.{key} is a key of cluster={owner}, not of {chosen}"
                    + advice * (chosen == "fog" and owner == "uniform")
                )


def _implied(keys: Config) -> str:
    marks = {"path": "file", "name": "topohub", **dict.fromkeys(TIERS, "fog")}
    return next((option for key, option in marks.items() if key in keys), "uniform")


@cache
def _defaults(option: str) -> Config:
    file = files("tupleflow.conf") / "cluster" / f"{option}.yaml"
    return dict(yaml.safe_load(file.read_text(encoding="utf-8")))
