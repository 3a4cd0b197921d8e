"""Two Flink jobs under six hours of changing load, as recorded for Phoebe (arXiv 2206.09679).

A subtask's capacity is taken from the recording at parallelism 4, and nothing from the others
but their offered rates.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tupleflow.models.arrivals import trace
from tupleflow.models.job import Job
from tupleflow.models.workload import Sources
from tupleflow.sim.simulation import simulate

_STEP, _BEHIND, _FAR_BEHIND = 2, 5, 60  # s
# As the experiment was set up.
_PARTITIONS, _CHECKPOINTS, _DOWN = 24, 10, 60
_FAILURES = np.linspace(1200, 20400, 8).tolist()


def predictions(folder: Path) -> Iterator[dict[str, Any]]:
    for name in ("cars", "ads"):
        small = _read(folder / f"{name}_p4.csv")
        # The median is of the time between failures, which the model has too.
        capacity = float(small["thrRate"][small["latency"] > _FAR_BEHIND].median()) / 4
        for parallelism in (4, 12, 24):
            recorded = _read(folder / f"{name}_p{parallelism}.csv")
            timeline = predicted(recorded["workRate"], capacity, parallelism)
            row = {"job": name, "parallelism": parallelism, "capacity": capacity}
            for side, latency in (("measured", recorded["latency"]), ("fluid", timeline)):
                row[f"behind_{side}"] = float((latency.dropna() > _BEHIND).mean())
                row[f"peak_latency_{side}"] = float(latency.max())
            yield row


def predicted(rates: "pd.Series[float]", capacity: float, parallelism: int) -> "pd.Series[float]":
    """The latency (s) in each step. It is NaN while the job is down."""
    job = Job().source("producers").log("kafka", partitions=_PARTITIONS)
    job = job.sink("job", parallelism=parallelism, capacity=capacity)
    result = simulate(
        job,
        Sources(arrivals=trace(_STEP, rates.to_numpy())),
        "local",
        engine="fluid",
        duration=_STEP * len(rates),
        samples=len(rates),
        delivery="exactly_once",
        checkpoint_interval=_CHECKPOINTS,
        checkpoint_pause=0,
        failures=[{"target": "job", "at": at, "down": _DOWN} for at in _FAILURES],
    )
    timeline = result.timeline
    return timeline["latency_mean"].where(timeline["throughput"] > 0)


def _read(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path)
    offered = table["workRate"].interpolate(limit_direction="both")
    return table.assign(workRate=offered, latency=table["latency"] / 1000)
