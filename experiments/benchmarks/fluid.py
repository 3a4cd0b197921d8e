"""A week of `experiment=orders` on the fluid engine: beside the tuple engine, and how it scales."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tupleflow.experiments import api
from tupleflow.experiments.benchmarks.harness import (
    TINY,
    Row,
    cpu_seconds,
    first_if_tiny,
    fresh_process,
    interleaved,
    peak_megabytes,
    time_command,
)
from tupleflow.models.job.shipped import orders

_DAY = 86_400
_RATE, _BANDWIDTH = 1e6, 1e10  # of the experiment
_LIGHT = 100  # tuple/s, at which the probes are short
_ON_TUPLES = 6  # s, in which its window fires once
_row = partial(Row, lower_is_better=True)


def measure(scale: float, seed: int) -> Iterator[Row]:
    """Above the usual size the runs are no longer, but most figures are medians of three."""
    share, rate = min(scale, 1), _RATE if scale > TINY else _LIGHT
    job = ["experiment=orders", f"seed={seed}", f"topology.rate={rate}"]
    days, fluid = 7 * share, [*job, "engine=fluid"]
    week = [*fluid, f"workload.days={days}"]
    policies = first_if_tiny(("ds2", "threshold"), scale)
    runs = {"no autoscaler": week} | {name: [*week, *_autoscaler(name)] for name in policies}
    for factor in first_if_tiny((0.01, 10), scale):
        runs[f"ds2, at {factor:g} times the rate"] = [*runs["ds2"], *_scaled(rate, factor)]
    runs["checkpoints and an outage"] = [*week, *_incidents(days * _DAY)]

    _warm_up()
    _tuple_pace(job, _ON_TUPLES / 1000)
    timers = {name: partial(_seconds, *keys) for name, keys in runs.items()}
    timers["tuples"] = partial(_tuple_pace, job, _ON_TUPLES * share)
    taken = interleaved(timers, rounds=3 if scale > 1 else 1)
    peer = "tuple engine", taken["tuples"] * days * _DAY
    for name in runs:
        beside = ("the usual rate", taken["ds2"]) if name.endswith("rate") else peer
        yield _row(f"a week, {name}", "python", taken[name], "CPU s", *beside)
    with TemporaryDirectory() as folder:
        for name in policies:
            seconds, _ = time_command(Path(folder), *runs[name])
            yield _row(f"a week, {name}", "command", seconds, "CPU s", *peer)

    for span in first_if_tiny((1, 7, 28), scale):
        with fresh_process() as process:
            keys = *fluid, f"workload.days={span * share}", *_autoscaler("ds2")
            seconds, megabytes = process.submit(_cost, *keys).result()
        name = f"{span} {'day' if span == 1 else 'days'}, ds2"
        yield _row(name, "python", seconds, "CPU s")
        yield _row(name, "python", megabytes, "MB")

    sizing = _seconds(*job, f"workload.days={days}", "task=size")
    for name in ("no autoscaler", "ds2"):
        yield _row("task=size for the week", "python", sizing / taken[name], f"runs with {name}")


def _autoscaler(policy: str) -> list[str]:
    return [f"autoscaler={policy}", "autoscaler.interval=60", "autoscaler.utilisation=0.7"]


def _scaled(rate: float, factor: float) -> list[str]:
    """Everything goes faster alike, but for the sink: a window's results follow its keys."""
    keys = [f"topology.rate={rate * factor}", f"cluster.bandwidth={_BANDWIDTH * factor}"]
    for name, operator in orders().dag.items():
        if operator.capacity and operator.downstream:
            keys.append(f"+set.{name}.capacity={operator.capacity * factor}")
        if operator.wait:
            keys.append(f"+set.{name}.wait={operator.wait / factor}")
    return keys


def _incidents(span: float) -> list[str]:
    """A checkpoint each minute, and a host that is down for ten minutes."""
    outage = f"failures=[{{target:host_0,at:{span / 2},down:{min(600, span / 10)}}}]"
    return ["delivery=exactly_once", "checkpoint.interval=60", outage]


def _tuple_pace(job: list[str], duration: float) -> float:
    """CPU seconds for a simulated second at the mean rate, without the set-up."""
    keys = "engine=compiled", "workload.arrivals=poisson", f"duration={duration}"
    return float(api.run(*job, *keys).summary["cpu_s"]) / duration


def _seconds(*keys: str) -> float:
    return cpu_seconds(partial(api.run, *keys))


def _warm_up() -> None:
    """Load or compile all that a run needs."""
    keys = "engine=fluid", f"topology.rate={_LIGHT}", "workload.days=0.002"
    api.run("experiment=orders", *keys, *_autoscaler("ds2"))


def _cost(*keys: str) -> tuple[float, float]:
    """A run's CPU seconds, and the process's peak memory."""
    _warm_up()
    return _seconds(*keys), peak_megabytes()
