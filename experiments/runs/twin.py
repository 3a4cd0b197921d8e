"""What a run adds for a job imported from Flink: its job file, and the worst case of its skew."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tupleflow.experiments.config.clusters import with_many_hosts
from tupleflow.experiments.config.keys import Config
from tupleflow.experiments.config.parts import Parts, rescales
from tupleflow.models.errors import some
from tupleflow.models.network.network import Network
from tupleflow.sim.output.result import Result

if TYPE_CHECKING:
    from tupleflow.models.job import Job

JOB_FILE = "job.yaml"
_FIGURES = ("input_rate", "throughput", "max_ror", "latency_p50", "latency_p99", "saturated")
_SCALING = ("subtask_seconds", "time_over_target")
_SIZES = ("parallelism", "hosts")
_ANSWERS = ("max_load", "subtasks", "parallelism")


def save_derived_job(config: Config, parts: Parts, result: Result, folder: Path) -> None:
    """Write an imported job, with the run's changes, for the user to edit."""
    if (job := _job(config, parts, result)) is not None:
        from tupleflow.models.readers.flink import FlinkJob

        if isinstance(job, FlinkJob):
            job.save(folder / JOB_FILE)


def add_hot_key_end(
    config: Config, parts: Parts, result: Result, perform: Callable[[Config], Result]
) -> None:
    """Do the task again with each hot subtask as one hot key, where that would differ.

    Shares of subtasks (`keys.shares`) do not say how more or fewer subtasks would divide the keys.
    """
    if (job := _job(config, parts, result)) is None:
        return
    sizes = result.summary.get("parallelism") or job.parallelism
    unsure = [
        str(name)
        for name, fields in job.operators.items()
        if isinstance(keys := fields.get("keys"), Mapping)
        and "hot_key" not in keys
        and len(set(shares := keys.get("shares", ()))) > 1
        and (len(shares) != sizes[str(name)] or rescales(config))
    ]
    if not unsure:
        return
    changes = dict(config["set"])
    for name in unsure:
        given = changes.get(name, {})
        changes[name] = {**given, "keys": {**given.get("keys", {}), "hot_key": True}}
    other = perform({**config, "set": changes}).summary
    shown = (*_FIGURES, *_SCALING, *_ANSWERS)
    result.summary |= {f"hot_key_{x}": other[x] for x in shown if x in other}
    if other.get("parallelism") and all(other.get(x) == result.summary.get(x) for x in _SIZES):
        result.summary["verdict"] += (
            f" That holds whether the skew in {some(unsure)} comes from many keys or from hot keys."
        )
        return
    result.summary["verdict"] += (
        f" That is if the skew in {some(unsure)} comes from many keys, which subtasks can divide."
        f" If it comes from single hot keys: {_in_words(other)}"
    )


def _in_words(summary: Mapping[str, Any]) -> str:
    if summary.keys() & set(_ANSWERS):
        return str(summary["verdict"])
    state = ", saturated" if summary["saturated"] else ""
    figures = f"{summary['input_rate']:,.4g} tuple/s in, highest ROR {summary['max_ror'] or 0:.1%}"
    return f"{figures}{state}."


def _job(config: Config, parts: Parts, result: Result) -> "Job | None":
    if "bottleneck" not in result.summary:  # The task may not have used the topology at all.
        return None
    topology = parts.topology(with_many_hosts(config) if "hosts" in result.summary else config)
    return None if isinstance(topology, Network) else topology
