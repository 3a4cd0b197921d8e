"""The engine: hops per CPU-second beside cimba and plain SimPy, and how memory and set-up grow."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import Any

from tupleflow.experiments.benchmarks.harness import (
    Row,
    first_if_tiny,
    fresh_process,
    interleaved,
    peak_megabytes,
)
from tupleflow.experiments.benchmarks.network_peers import Model, simpy_speed
from tupleflow.models.job import Job
from tupleflow.models.network.network import Network
from tupleflow.models.topologies import layered
from tupleflow.models.workload import Sources
from tupleflow.sim.simulation import simulate

_on_tuples = partial(simulate, engine="compiled")

RATE, BUFFER = 450, 32
# Width, depth and fan-out, and the simulated seconds that take about two million hops.
SHAPES = {"one": (1, 1, 0, 4000), "city": (5, 5, 2, 120), "metro": (100, 10, 3, 3)}
VARIANTS: dict[str, dict[str, Any]] = {
    "backpressure": {"overflow": "backpressure"},
    "planned paths": {"router": "random"},
    "N = 2": {"N": 2},
}


def measure(scale: float, seed: int) -> Iterator[Row]:
    with fresh_process() as process:
        for name, (width, depth, fan_out, seconds) in first_if_tiny([*SHAPES.items()], scale):
            yield from _speeds(name, layered(width, depth, fan_out), seconds * scale, seed, process)
    yield from _memory(scale, seed)
    yield from _long_lag(round(100_000 * scale), seed)


def _speeds(
    name: str, network: Network, seconds: float, seed: int, apart: Executor
) -> Iterator[Row]:
    def ours(**changes: Any) -> float:
        options = {"buffer": BUFFER, "overflow": "drop", "seed": seed, **changes}
        summary = _on_tuples(network, Sources(RATE), duration=seconds, **options).summary
        return float(summary["hops"] / summary["cpu_s"] / 1e6)

    nodes = len(network.nodes)
    successors = [[nodes + edge for edge in edges] for edges in network.out_edges]
    successors += [[head] for head in network.heads]
    model = Model(network.capacity.tolist(), successors, network.sources, RATE, BUFFER)
    briefly = min(seconds, SHAPES[name][-1])  # A longer run would not change a peer's speed.
    rivals: dict[str, Callable[[], float]] = {
        "drop": ours,
        "cimba": lambda: apart.submit(_cimba_speed, model, briefly, seed).result() / 1e6,
        "plain SimPy": lambda: simpy_speed(model, briefly / 20, seed) / 1e6,
        **{variant: partial(ours, **changes) for variant, changes in VARIANTS.items()},
    }
    ours()
    speeds, unit = interleaved(rivals), "M hops/CPU-s"
    for peer in ("cimba", "plain SimPy"):
        yield Row(f"{name}, drop", "python", speeds["drop"], unit, peer, speeds[peer])
    for variant in VARIANTS:
        yield Row(f"{name}, {variant}", "python", speeds[variant], unit, "our drop", speeds["drop"])


def _cimba_speed(model: Model, seconds: float, seed: int) -> float:
    """Call this in a process that has compiled nothing else: cimba's types need a fresh Numba."""
    from tupleflow.experiments.benchmarks.cimba_peer import speed

    return speed(model, seconds, seed)


def _memory(scale: float, seed: int) -> Iterator[Row]:
    def cost(width: int, seconds: float, **settings: Any) -> tuple[float, float]:
        with fresh_process() as process:
            return process.submit(_cost, width, seconds, seed=seed, **settings).result()

    less: dict[str, Any] = {"interface": "python", "lower_is_better": True}
    short, long = (cost(5, seconds * scale, load=2)[1] for seconds in (100, 1000))
    yield Row("overloaded city", ours=long, unit="MB", peer="a tenth as long", theirs=short, **less)
    width = round(2703 * scale**0.5)  # 100,000 stations at the usual size
    (small_s, _), (large_s, large_mb) = cost(width // 10, 0.01), cost(width, 0.01)
    feature = f"set-up of {37 * width:,} stations"
    yield Row(feature, ours=large_s, unit="CPU-s", peer="10 x a tenth", theirs=10 * small_s, **less)
    yield Row(feature, ours=large_mb, unit="MB", **less)


def _cost(width: int, seconds: float, **settings: Any) -> tuple[float, float]:
    """CPU seconds from building the network to the summary, and the process's peak memory."""
    _on_tuples(layered(2, 2, 2), Sources(RATE), duration=0.01)
    start = time.process_time()
    _on_tuples(layered(width, 10, 3), Sources(RATE), duration=seconds, **settings)
    return time.process_time() - start, peak_megabytes()


def _long_lag(rate: int, seed: int) -> Iterator[Row]:
    def cost(down: float) -> tuple[float, float]:
        with fresh_process() as process:
            return process.submit(_outage, rate, down, seed).result()

    name = f"a ten-minute outage at {rate:,} tuple/s"
    for unit, ours, calm in zip(("CPU-s", "MB"), cost(600), cost(1e-3), strict=True):
        yield Row(name, "python", ours, unit, "no lag", calm, lower_is_better=True)


def _outage(rate: int, down: float, seed: int) -> tuple[float, float]:
    """CPU seconds and peak memory of a run in which a log's readers fail, and then catch up."""
    job = Job().source("in", rate=rate).log("topic", partitions=24)
    job = job.map("work", parallelism=24, capacity=rate / 12).sink("out")
    failures = [{"target": "work", "at": 5, "down": down}]
    summary = _on_tuples(job, failures=failures, duration=1300, seed=seed).summary
    return summary["cpu_s"], peak_megabytes()
