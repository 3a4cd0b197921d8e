"""Sources that are paced by their records' own times play them on one clock."""

from collections.abc import Sequence
from dataclasses import replace

from tupleflow.models.job.job import Job
from tupleflow.models.operators.source import Source
from tupleflow.models.source_traces import LEAST_DATE
from tupleflow.models.workload import Flow


def on_shared_clock(job: Job, flows: Sequence[Flow]) -> list[Flow]:
    """Delay each paced flow by the event time between the earliest source's start and its own.

    A join's table is loaded at once, whatever its times.
    """
    sources = (operator for operator in job.dag.values() if isinstance(operator, Source))
    paced = {s.name: s for s in sources if s.has_content and s.speed and not s.fills_table}
    firsts = [source.supply.survey.first for source in paced.values()]

    def delayed(flow: Flow) -> Flow:
        source = paced.get(str(job.network.nodes[flow.entries(job.network)[0]].operator))
        if source is None:
            return flow
        first = source.supply.survey.first
        origin = min(other for other in firsts if _is_date(other) == _is_date(first))
        start = flow.start + (first - origin) * source.seconds_a_tick(flow.rate)
        return replace(flow, start=start if flow.stop is None else min(start, flow.stop))

    return [delayed(flow) for flow in flows] if paced else list(flows)


def _is_date(time: int) -> bool:
    return abs(time) >= LEAST_DATE * 1e9
