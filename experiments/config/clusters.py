"""The `cluster` and `placement` sections of a config."""

from functools import cache
from importlib.resources import files

import yaml

from tupleflow.experiments.config.keys import Config
from tupleflow.models.errors import InputError

USUAL_PLACEMENT = "round_robin"


def with_cluster(config: Config) -> Config:
    """Complete both sections, which a config of an earlier release lacks.

    `cluster` ends up empty if there is none. Keys without a choice of cluster imply one.
    """
    keys = config.get("cluster", {})
    if isinstance(keys, dict) and keys:
        if "_target_" not in keys:
            keys = _defaults("file" if "path" in keys else "uniform") | keys
        elif keys["_target_"] is None:
            for key in keys.keys() - {"_target_"}:
                raise InputError(f"cluster.{key} needs a cluster: leave out cluster=none")
            keys = {}
    return {"placement": {"name": USUAL_PLACEMENT}} | config | {"cluster": keys}


def is_uniform(config: Config) -> bool:
    return bool(config["cluster"].get("_target_") == _defaults("uniform")["_target_"])


def with_hosts(config: Config, hosts: int) -> Config:
    """The config of a uniform cluster, with another number of hosts."""
    return {**config, "cluster": {**config["cluster"], "hosts": hosts}}


@cache
def _defaults(option: str) -> Config:
    file = files("tupleflow.conf") / "cluster" / f"{option}.yaml"
    return dict(yaml.safe_load(file.read_text(encoding="utf-8")))
