"""Shared cores and links: hops per CPU-second beside SimGrid, and the set-up of a large cluster."""

import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tupleflow.experiments.benchmarks.harness import (
    TINY,
    Row,
    fresh_process,
    interleaved,
    peak_megabytes,
)
from tupleflow.models.cluster import Cluster
from tupleflow.models.job import Job
from tupleflow.models.workload import Flow
from tupleflow.sim.simulation import Simulation, simulate

RATE, WIDTH, CAPACITY = 5600, 8, 4000
LINKS: dict[str, Any] = {"bandwidth": 1e8, "latency": 50e-6}
_SIMGRID_OPTIONS = ("--cfg=network/model:CM02", "--cfg=network/crosstraffic:0")


class _Answers(Row):
    """Two simulators' answers to one question. Neither is better for being larger."""

    @property
    def ratio(self) -> None:
        return None


def pipeline(width: int) -> Job:
    """The model of `simgrid_pipeline.cpp`, at a width of 8."""
    subtasks = {"parallelism": width, "capacity": CAPACITY}
    job = Job().source("first", rate=RATE * width / WIDTH, **subtasks)
    return job.map("second", **subtasks).map("third", **subtasks).map("last", **subtasks)


def measure(scale: float, seed: int) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        program = None if scale <= TINY else _build_simgrid(Path(folder))
        for linked in (False, True):
            yield from _race(program, linked, scale, seed)
    hosts = max(round(1000 * scale), 10)
    (small, _), (large, megabytes) = (_cost(count) for count in (hosts // 10, hosts))
    name = f"setting up {hosts:,} hosts and {20 * hosts:,} subtasks"
    yield Row(name, "python", large, "CPU-s", "10 x a tenth", 10 * small, lower_is_better=True)
    yield Row(name, "python", megabytes, "MB", lower_is_better=True)


def _race(program: Path | None, linked: bool, scale: float, seed: int) -> Iterator[Row]:
    runs: dict[str, Callable[[], tuple[float, float]]] = {
        "ours": partial(_ours, linked, 1000 * scale, seed)
    }
    if program is not None:
        runs["SimGrid"] = partial(_simgrid, program, linked, round(300_000 * min(scale, 1)), seed)
    latencies: dict[str, float] = {}

    def speed(name: str) -> float:
        hops, latencies[name] = runs[name]()
        return hops

    _ours(linked, 0.01, seed)
    speeds = interleaved({name: partial(speed, name) for name in runs})
    name, peer = f"pipeline {'with' if linked else 'without'} links", "SimGrid" * bool(program)
    yield Row(name, "python", speeds["ours"], "M hops/CPU-s", peer, speeds.get(peer))
    yield _Answers(name, "python", latencies["ours"], "ms mean latency", peer, latencies.get(peer))


def _ours(linked: bool, seconds: float, seed: int) -> tuple[float, float]:
    """Million hops a CPU-second, and the mean latency (ms)."""
    cluster = Cluster.uniform(4, 2, **LINKS if linked else {})
    flows = [Flow(RATE / WIDTH, f"first_{at}") for at in range(WIDTH)]
    options: dict[str, Any] = {"duration": seconds, "seed": seed, "engine": "compiled"}
    summary = simulate(pipeline(WIDTH), flows, cluster=cluster, **options).summary
    return summary["hops"] / summary["cpu_s"] / 1e6, 1000 * summary["latency_mean"]


def _build_simgrid(folder: Path) -> Path | None:
    """None unless g++ and SimGrid's headers are installed."""
    source, program = Path(__file__).with_name("simgrid_pipeline.cpp"), folder / "pipeline"
    command = ["g++", "-O2", "-std=c++17", str(source), "-o", str(program), "-lsimgrid"]
    failed = not shutil.which("g++") or subprocess.run(command, capture_output=True).returncode
    return None if failed else program


def _simgrid(program: Path, linked: bool, tuples: int, seed: int) -> tuple[float, float]:
    command = [str(program), *map(str, (tuples, int(linked), seed)), *_SIMGRID_OPTIONS]
    printed = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    figures = dict(re.findall(r"(\w+)=([\d.]+)", printed))
    return float(figures["hops_per_cpu_s"]) / 1e6, float(figures["mean_latency_ms"])


def _cost(hosts: int) -> tuple[float, float]:
    with fresh_process() as process:
        return process.submit(_set_up, hosts).result()


def _set_up(hosts: int) -> tuple[float, float]:
    """CPU seconds from the job to the summary of an instant, and the process's peak memory."""

    def run(count: int) -> None:
        cluster = Cluster.uniform(count, 8, **LINKS)
        Simulation(pipeline(5 * count), cluster=cluster, duration=1e-4, engine="compiled").run()

    run(1)
    start = time.process_time()
    run(hosts)
    return time.process_time() - start, peak_megabytes()
