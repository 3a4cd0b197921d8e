"""The files that a run will write, so that a clash with the user's is found before it starts."""

from collections.abc import Iterator
from pathlib import Path

from tupleflow.experiments.config.keys import Config
from tupleflow.experiments.config.parts import Parts
from tupleflow.experiments.runs.twin import JOB_FILE
from tupleflow.models.errors import InputError
from tupleflow.models.network.network import Network, identifiers
from tupleflow.sim.output.folders import LAYOUT, RECORD, REPORT, SUMMARY, Manifest, is_inside

_TABLES = ("nodes", "edges", "flows", "timeline", "latency", "augment_network", "capacity_matrix")


def expected_files(
    config: Config, parts: Parts, folder: Path, hydra_folder: str | None
) -> Iterator[str]:
    """The names that are known before the run. A router, operator or task may add tables."""
    yield from (SUMMARY, LAYOUT, RECORD)
    if config["report"]:
        yield REPORT
    if hydra_folder:
        if not is_inside(hydra_folder):
            raise InputError(f"hydra.output_subdir={hydra_folder} leads out of the result folder")
        yield from (Path(hydra_folder, f"{x}.yaml").as_posix() for x in ("config", "overrides"))
    yield from (name for name in Manifest.of(folder).files if name.endswith(".csv"))
    tables = ["runs", "aggregate"] if config["replications"] != 1 else []
    if folder.is_dir() and not str(config["task"]["_target_"]).endswith(".clicks"):
        tables += _TABLES
        if config["failures"]:
            tables.append("failures")
        if (job := parts.topology(config)).cluster is not None:
            tables += ["hosts", "links", "placement"]
        if not isinstance(job, Network):
            from tupleflow.models.readers.flink import FlinkJob

            tables += ["operators", *(f"sink_{key}" for key in identifiers(job.dag))]
            if isinstance(job, FlinkJob):
                yield JOB_FILE
    yield from (f"{table}.csv" for table in tables)
