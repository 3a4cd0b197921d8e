"""Putting a run's measurements and findings together as a `Result`."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from tupleflow.sim.load.traffic import Traffic
from tupleflow.sim.metrics import summary
from tupleflow.sim.metrics.judgement import Judgement
from tupleflow.sim.metrics.measurement import Measurement
from tupleflow.sim.output import tables
from tupleflow.sim.output.cluster import ClusterUse, cores_needed
from tupleflow.sim.output.result import Result, TableSource
from tupleflow.sim.output.tables import lazily
from tupleflow.sim.output.verdict import verdict
from tupleflow.sim.parts import Findings
from tupleflow.sim.scenario import Scenario


def make_result(
    measured: Measurement,
    judged: Judgement,
    scenario: Scenario,
    traffic: Traffic,
    findings: Findings,
) -> Result:
    bounded = [at for at in traffic.routes if scenario.offer.bounded[at]]
    network, routing = measured.index.network, traffic.findings()
    if network.cluster is not None:
        findings = Findings.joined([ClusterUse(measured, scenario.in_use).findings(), findings])
    counts_cores = network.operators or network.cluster
    finished = summary.finish_times(measured)
    makespan = finished[bounded].max() if bounded else np.nan
    intervals = {key: judged.latencies.get(key) for key in ("latency_mean", "latency_p99")}
    figures = {
        "outcome": judged.outcome,
        "engine": scenario.settings.engine,
        **routing.summary,
        **summary.occupancy(measured),
        "planned_max_ror": traffic.top_ror,
        "demand": judged.demand,
        **_ends({"demand": judged.bounds}),
        **summary.counts(measured),
        "dropped_share": summary.dropped_share(measured),
        **summary.rates_and_latency(measured),
        **_ends(intervals),
        **summary.bottleneck(measured),
        "saturated": judged.outcome == "overloaded",
        "makespan": None if np.isnan(makespan) else float(makespan),
        "duration": measured.end.time,
        "warmup": measured.warmup.time,
        "seed": scenario.settings.seed,
        "replication": scenario.settings.replication,
        "cpu_s": measured.cpu_s,
        **(
            {"cores_needed": cores_needed(measured, scenario.offer.last_arrival)}
            if counts_cores
            else {}
        ),
        **findings.summary,
    }
    made: dict[str, TableSource] = {
        "nodes": lazily(tables.node_columns, measured),
        "edges": partial(tables.edge_table, measured),
        "flows": lazily(tables.flow_columns, measured, traffic, finished),
        "timeline": lazily(tables.timeline_columns, measured),
        **routing.tables,
    }
    if network.operators:
        made["operators"] = lazily(tables.operator_columns, measured)
    made["latency"] = lazily(tables.latency_columns, measured)
    notes = [*scenario.notes, *network.notes, *routing.notes]
    if bounded and np.isnan(makespan):
        notes.append("The run ended before its bounded flows did, so it has no makespan.")
    words = verdict(figures, judged, network.N if network.takes_n else 1)
    return Result(
        {"verdict": words, **figures, "notes": [*notes, *findings.notes]},
        made | {**findings.tables},
    )


def _ends(intervals: Mapping[str, tuple[float, float] | None]) -> dict[str, float | None]:
    return {
        f"{key}_{name}": end if math.isfinite(end) else None
        for key, interval in intervals.items()
        for name, end in zip(("low", "high"), interval or (math.nan, math.nan), strict=True)
    }
