"""Seeded random jobs and clusters, each under a steady load and through an incident."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tupleflow.models.arrivals import bursty, diurnal, trace
from tupleflow.models.cluster import Cluster
from tupleflow.models.job import Job
from tupleflow.models.routing.planner import Planner
from tupleflow.models.workload import Sources
from tupleflow.sim.scenario import Scenario
from tupleflow.sim.simulation import simulate

_GROUPINGS = ("shuffle", "shuffle", "hash", "hash", "round_robin", "rescale", "two_choices")
_LAWS: tuple[dict[str, Any], ...] = (
    *({"service": "exponential"},) * 3,
    {"service": "constant"},
    {"service": "lognormal", "service_cv": 0.5},
    {"service": "lognormal", "service_cv": 2},
)
_ARRIVALS = (*("poisson",) * 6, "constant", "diurnal", "diurnal", "bursty")
_INCIDENTS = ("outage", "outage", "rollback", "slowdown", "peak")


@dataclass(frozen=True)
class Case:
    job: Job
    options: dict[str, Any]  # of `simulate`; at its `load`, the top planned ROR is 1
    ror: float  # of the steady run
    arrivals: str  # of that run. Its peak, and not its mean, is at that ROR if it is diurnal.
    incident: str
    hop_rate: float  # at an ROR of 1


def compare(seed: int, hops: float) -> dict[str, Any]:
    """Both engines' figures, from runs that take about so many hops on tuples."""
    case = random_case(seed)
    row = {"seed": seed, "arrivals": case.arrivals, "incident": case.incident}
    row |= {"cluster": case.job.cluster is not None, "window": case.job.has_content}
    row |= {key: case.options[key] for key in ("buffer", "overflow")}
    for engine, name in (("fluid", "fluid"), ("compiled", "tuples")):
        for figures in (_steady(case, engine, hops), _through_incident(case, engine, hops)):
            row |= {f"{figure}_{name}": value for figure, value in figures.items()}
    return row


def _steady(case: Case, engine: str, hops: float) -> dict[str, Any]:
    ror = case.ror / {"diurnal": 1.5, "bursty": 1.2}.get(case.arrivals, 1)
    duration = float(f"{hops / case.hop_rate / ror:.2g}")
    shapes = {"diurnal": diurnal(0.3 * duration), "bursty": bursty(1.5, duration / 20_000)}
    workload = Sources(arrivals=shapes.get(case.arrivals, case.arrivals))
    options = case.options | {"load": case.options["load"] * ror, "warmup": duration / 10}
    summary = simulate(
        case.job, workload, "local", engine=engine, duration=duration, **options
    ).summary
    return {key: summary[key] for key in ("throughput", "max_ror", "latency_mean", "latency_p99")}


def _through_incident(case: Case, engine: str, hops: float) -> dict[str, Any]:
    """At two thirds of the steady load, so that there is room to catch up."""
    ror = 2 * case.ror / 3
    span = float(f"{hops / case.hop_rate / ror:.2g}")
    options: dict[str, Any] = case.options | {
        "load": case.options["load"] * ror,
        "overflow": "backpressure",
    }
    network, workload = case.job.network, Sources()
    planned = _planned(case.job, options)[: len(network.nodes)]
    failure: dict[str, Any] = {
        "target": network.nodes[int(planned.argmax())].operator,
        "at": 0.13 * span,
    }
    options["failures"] = [failure | {"down": 0.15 * span}]
    if case.incident == "rollback":
        pauses = {"checkpoint_interval": span / 20, "checkpoint_pause": span / 2000}
        options |= {"delivery": "exactly_once", **pauses}
    elif case.incident == "slowdown":
        options["failures"][0]["slow"] = 3 / planned.max()
    elif case.incident == "peak":
        lengths, levels = np.array([0.15, 0.1, 0.75]), np.array([1, 2 / ror, 1])
        options |= {"failures": (), "load": options["load"] * float(lengths @ levels)}
        rate = sum(case.job.dag[name].node_fields()["rate"] for name in _sources(case.job))
        workload = Sources(arrivals=trace(span * lengths, rate * levels / (lengths @ levels)))
    result = simulate(case.job, workload, "local", engine=engine, duration=span, **options)
    waiting = result.timeline["backlog"] + result.timeline["in_flight"]
    return {"peak_backlog": waiting.max(), "catch_up": result.summary.get("catch_up")}


def random_case(seed: int) -> Case:
    rng = random.Random(seed)
    job, cores, bits = Job(), 0.0, 0.0
    for kind, name, fields, rate in _operators(rng):
        job = job.add(kind, name, **fields)
        cores += rate / fields.get("capacity", math.inf)
        bits += 8 * rate * 1000
    if rng.random() < 0.6:
        hosts = rng.randint(1, 6)
        links: dict[str, Any] = {"latency": rng.choice([0, 5e-5, 5e-4])}
        links |= {"bandwidth": bits / hosts / rng.uniform(0.2, 1)} if rng.random() < 0.6 else {}
        each = max(round(cores / hosts / rng.uniform(0.4, 1)), 1)
        job = job.on(Cluster.uniform(hosts, each, **links), rng.choice(["round_robin", "slots"]))
    options: dict[str, Any] = {
        "buffer": rng.choice([1000, 1000, 1000, 100, 32]),
        "overflow": rng.choice(["backpressure"] * 4 + ["drop"]),
        "seed": seed,
        "load": 1.0,
    }
    for _ in range(3):  # A window's results do not grow in step with the load.
        options["load"] /= float((rors := _planned(job, options)).max())
    own = slice(job.network.first_host)
    limited = np.isfinite(capacity := job.network.capacity[own])
    rate = sum(job.dag[name].node_fields()["rate"] for name in _sources(job)) * options["load"]
    hop_rate = rate + float(rors[own][limited] @ capacity[limited] / rors.max())
    # Records take several times as long, so their runs are shorter.
    hop_rate *= 3 if job.has_content else 1
    ror, incident = rng.uniform(0.3, 0.9), rng.choice(_INCIDENTS)
    return Case(job, options, ror, rng.choice(_ARRIVALS), incident, hop_rate)


def _operators(rng: random.Random) -> Iterator[tuple[str, str, dict[str, Any], float]]:
    """A chain that may have a log, a second source, a branch and a window. With each operator
    comes its tuple/s."""
    pick, rate = rng.choice, round(10 ** rng.uniform(3, 5))
    yield "source", "source", {"rate": rate, "parallelism": pick([1, 2, 4])}, 0
    inputs, rates = ["source"], {"source": float(rate)}
    if rng.random() < 0.3:
        yield "log", "log", {"partitions": pick([12, 24])}, rate
        inputs, rates = ["log"], {"log": rate}
    if rng.random() < 0.15:
        yield "source", "second", {"rate": rate / 2}, 0
        inputs, rates = [*inputs, "second"], rates | {"second": rate / 2}
    count = rng.randint(1, 5)
    for at in range(count):
        taken, name = sum(rates[each] for each in inputs), f"step_{at}"
        fields = {"input": inputs, **_timing(rng, taken)}
        if at == 0:
            fields.pop("grouping", None)
        if at == count - 1 and rng.random() < 0.15:
            fields = {key: fields[key] for key in ("input", "parallelism", "capacity")}
            keys = {"count": pick([100, 1000]), "zipf": pick([0, 0.5])}
            yield "reduce", name, fields | {"keys": keys, "window": pick([0.2, 0.4])}, taken
            rates[name] = min(keys["count"] / 0.2, taken)
        else:
            ratio = pick([1, 1, 1, 1, 0.3, 0.7, 1.5, 3])
            yield "flatmap", name, fields | {"ratio": ratio}, taken
            rates[name] = taken * ratio
        if at and rng.random() < 0.15:
            yield "sink", f"branch_{at}", {"input": inputs, **_timing(rng, taken)}, taken
        inputs = [name]
    yield "sink", "sink", {"input": inputs}, rates[inputs[0]]


def _timing(rng: random.Random, rate: float) -> dict[str, Any]:
    pick, subtasks = rng.choice, rng.choice([1, 2, 3, 4, 6, 12])
    service = rng.uniform(0.2, 1) * subtasks / rate
    fields = {"parallelism": subtasks, "capacity": 1 / service, **pick(_LAWS)}
    fields["grouping"] = pick(_GROUPINGS)
    if fields["grouping"] == "hash":
        fields["keys"] = {"count": pick([100, 10_000]), "zipf": pick([0, 0.5, 1])}
    if rng.random() < 0.2:
        limit = pick([1, 4, 50])
        fields |= {"capacity": 3 / service, "wait": service * limit * 2 / 3, "concurrency": limit}
    if rng.random() < 0.25:
        fields["flush"] = pick([0.001, 0.01, 0.05])
    if rng.random() < 0.2:
        fields["latency"] = pick([0.001, 0.02])
    return fields


def _sources(job: Job) -> list[str]:
    return [name for name, operator in job.dag.items() if not operator.inputs]


def _planned(job: Job, options: dict[str, Any]) -> Any:
    """Each station's ROR, by arithmetic."""
    scenario = Scenario(job, None, "local", duration=1, load=options["load"])
    planner = Planner(scenario.network, "local")
    planner.admit(scenario.offer.flows)
    return planner.load / scenario.network.capacity
