"""The peaks of a varying load, each as a steady run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tupleflow.experiments.runs.run import Run
from tupleflow.experiments.tasks.loads import cores_a_tuple
from tupleflow.models.network.route import Route
from tupleflow.models.routing.planner import Planner
from tupleflow.models.routing.router import evenly

if TYPE_CHECKING:
    from tupleflow.models.job import Job


def peaks_of(run: Run, job: "Job | None" = None) -> list[Run]:
    """One or another brings each station its peak, and one takes the most cores. A load that does
    not vary has none."""
    scenario = run.scenario(job, engine="compiled", failures=())
    network, flows = scenario.network, scenario.offer.flows
    if (profile := scenario.offer.profile) is None:
        return []
    by_source = {flow.source: flow for flow in flows}
    ways = {source: Route(evenly(flow.entries(network))) for source, flow in by_source.items()}
    loads = profile.loads(dict(enumerate(ways[flow.source] for flow in flows)), Planner(network))
    limited = loads[:, np.isfinite(network.capacity)]
    workloads = profile.at_peaks(np.column_stack([limited, loads @ cores_a_tuple(network)]))
    load = scenario.settings.load
    return [
        replace(steady(run), flows=[replace(flow, rate=flow.rate / load) for flow in workload])
        for workload in workloads
    ]


def steady(run: Run) -> Run:
    """Without what happens only once, and as long as its model needs."""
    given = run.config["failures"] or ()
    failures = [each for each in given if isinstance(each, Mapping) and each.get("mtbf")]
    keys = {"duration": None, "warmup": "auto", "failures": failures}
    return replace(run, config={**run.config, **keys})
