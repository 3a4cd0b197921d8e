"""A job at given rates: the ratios of its windows, and how long they take."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from tupleflow.models.errors import InputError
from tupleflow.models.job.job import Job
from tupleflow.models.job.sampling import LEAST_RATIO
from tupleflow.models.job.window_rates import Firing, WindowModel
from tupleflow.models.network.network import Network
from tupleflow.models.network.route import Route
from tupleflow.models.network.stations import MOST_RATIO
from tupleflow.models.operators.base import Operator
from tupleflow.models.operators.source import Source
from tupleflow.models.operators.windows.reduce import Merge
from tupleflow.models.workload import Flow

_MARGIN = 1.5  # for chance, on the time that a backlog takes to clear
_firing = lru_cache(maxsize=16)(WindowModel.firing)  # Each rescale asks again.


@dataclass(frozen=True)
class PlannedJob:
    """Times are seconds."""

    network: Network
    firings: Mapping[str, Firing]  # of each operator with a window
    fill: float  # until results leave at their steady rate


def sources_of(job: Job, flows: Sequence[Flow]) -> list[Source]:
    """Where each flow's records come from."""
    sources = []
    for flow in flows:
        names = {job.network.nodes[node].operator for node in flow.entries(job.network)}
        source = job.dag[str(names.pop())]
        if names or not isinstance(source, Source):
            raise InputError("with real records, each flow needs one source: use workload=sources")
        sources.append(source)
    for operator in job.dag.values():
        if not operator.inputs and operator not in sources:
            raise operator.error("no flow enters here, and the rest of the job would wait for one")
    return sources


def planned_job(
    job: Job, network: Network, flows: Sequence[Flow], rates: Sequence[float]
) -> PlannedJob:
    """`network` is the job's, with the run's N. `rates` are the flows' mean tuple/s."""
    offered = dict.fromkeys(job.dag, 0.0)
    for source, rate in zip(sources_of(job, flows), rates, strict=True):
        offered[source.name] += rate
    return _planned(job, network, tuple(offered.values()))


@lru_cache(maxsize=4)  # Replications share the network, and with it its layout and its routes.
def _planned(job: Job, network: Network, offered: tuple[float, ...]) -> PlannedJob:
    ratios: dict[str, float] = {}
    taken: dict[str, float] = {}
    emitted: dict[str, float] = {}
    fills: dict[str, float] = {}
    firings: dict[str, Firing] = {}
    entering: dict[int, float] = {}
    loading = 0.0
    for (name, operator), rate in zip(job.dag.items(), offered, strict=True):
        if isinstance(operator, Source) and operator.fills_table:
            loading, rate = max(loading, _time_to_load(operator, rate)), 0.0
        elif rate:
            entering |= dict.fromkeys(network.operators[name], rate / operator.parallelism)
        for sender in operator.inputs:
            copies = operator.parallelism if operator.grouping_from(sender) == "broadcast" else 1
            rate += emitted[sender] * copies
        subtasks, model = network.operators[name], job.estimates[name].window
        taken[name], ratio = rate, float(network.ratio[subtasks[0]])
        fills[name] = max((fills[sender] for sender in operator.inputs), default=0.0)
        if model is not None and rate:
            if isinstance(operator, Merge):
                first = _firing(model, taken[operator.inputs[0]])
                firing = Firing(first.groups, first.every, 0.0)
            else:
                firing = _firing(model, rate, operator.parallelism if operator.splits_state else 1)
            firings[name], fills[name] = firing, fills[name] + firing.fill
            ratio = min(max(firing.groups * model.rows / rate, LEAST_RATIO), MOST_RATIO)
            ratios[name] = ratio
        emitted[name] = rate * ratio
    network = network.with_ratios(ratios) if ratios else network
    if loading:  # The stream waits for the table, and then needs time to clear that backlog.
        rates = Route(entering).rates(network).items()
        ror = max((rate * network.work[at] / network.capacity[at] for at, rate in rates), default=0)
        loading *= _MARGIN / max(1 - ror, 0.005) if ror < 1 else _MARGIN
    return PlannedJob(network, firings, float(loading) + max(fills.values()))


def _time_to_load(table: Source, rate: float) -> float:
    """Until the slowest operator on the way has served all of a join's table (s)."""
    way: list[Operator] = [table]
    slowest = rate or math.inf
    for operator in way:
        copies = operator.parallelism if "broadcast" in operator.groupings else 1
        slowest = min(slowest, (operator.capacity or math.inf) * operator.parallelism / copies)
        if not any(operator.loads_table_from(sender) for sender in way):
            way += [each for each in operator.downstream if each not in way]
    return (table.count or 0) / slowest
