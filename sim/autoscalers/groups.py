"""Which of a job's operators can take another parallelism, and within what bounds."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from numbers import Real

from tupleflow.models.errors import InputError, unknown
from tupleflow.models.job import Job
from tupleflow.models.network.network import identifiers
from tupleflow.models.network.stations import Edge
from tupleflow.models.operators.storage.log import Retaining
from tupleflow.models.placement.placement import NoRoomError
from tupleflow.sim.autoscalers.options import MOST_SUBTASKS, Bound, Options


def resized(job: Job, sizes: Mapping[str, int]) -> Job:
    return job.with_changes({name: {"parallelism": size} for name, size in sizes.items()})


def free_operators(job: Job) -> list[list[str]]:
    """The operators to size, in groups: `forward` ties two together."""
    tied = {name: {name} for name in job.parallelism}
    for name in list(tied):
        operator = job.dag[name]
        for upstream in operator.inputs:
            if upstream in tied and operator.grouping_from(upstream) == "forward":
                joined = tied[name] | tied[upstream]
                tied |= dict.fromkeys(joined, joined)
    groups = dict.fromkeys(tuple(name for name in tied if name in each) for each in tied.values())
    return [list(group) for group in groups if _is_free(job, group)]


def _is_free(job: Job, group: tuple[str, ...]) -> bool:
    dag = [job.dag[name] for name in group]
    if any(
        operator.grouping_from(name) == "global" for operator in dag for name in operator.inputs
    ):
        return False
    try:
        for size in (1, 2):
            resized(job, dict.fromkeys(group, size))
    except InputError:  # Its state cannot be divided, or something else sets its parallelism.
        return False
    return any(operator.limited for operator in dag)


class Bounds:
    """Turns a policy's wishes into parallelisms that the running job can take."""

    def __init__(self, job: Job, options: Options) -> None:
        self._known = list(job.dag)
        least, most = (_each(job, getattr(options, key), key) for key in ("least", "most"))
        named = _named_subtasks(job)
        self._groups: dict[tuple[str, ...], tuple[int, int]] = {}
        for group in free_operators(job):
            if not any(_is_fixed(job, name) for name in group):
                low = max(max(least.get(name, 1), named.get(name, 1)) for name in group)
                high = min(most.get(name, MOST_SUBTASKS) for name in group)
                if _merges_if_split(job, group):
                    if job.parallelism[group[0]] == 1:
                        continue
                    low = max(low, 2)
                if low > high:
                    names = " and ".join(group)
                    raise InputError(f"{names} must have {low} subtasks: raise autoscaler.most")
                self._groups[tuple(group)] = low, high
        self.scalable = {name for group in self._groups for name in group}
        self.capped: dict[str, int] = {}  # operators that a policy wanted larger, and their bound
        self.crowded: dict[str, int] = {}  # the same, where the hosts had no room

    def changes(self, wishes: object, present: Mapping[str, int]) -> dict[str, int]:
        if not isinstance(wishes, Mapping):
            raise InputError(f"an autoscaler must return {{operator: count}}, not {wishes!r:.60}")
        for name, wish in wishes.items():
            if name not in self._known:
                raise unknown("operator from the autoscaler:", name, self._known)
            if not isinstance(wish, Real) or math.isnan(wish):
                raise InputError(f"the autoscaler gave {name!r} a parallelism of {wish!r:.60}")
        changes: dict[str, int] = {}
        for group, (low, high) in self._groups.items():
            now = present[group[0]]
            wish = max((wishes[name] for name in group if name in wishes), default=now)
            if wish > high:
                self.capped |= dict.fromkeys(group, high)
            if (size := math.ceil(min(max(wish, low), high) - 1e-9)) != now:
                changes |= dict.fromkeys(group, size)
        return changes

    def within_room(self, job: Job, changes: dict[str, int]) -> dict[str, int]:
        """As much of the changes as the hosts have slots and memory for, group by group."""
        present = job.parallelism
        taken = {name: size for name, size in changes.items() if size < present[name]}
        for group in self._groups:
            sizes = range(present[group[0]] + 1, changes.get(group[0], 0) + 1)
            trials = [taken | dict.fromkeys(group, size) for size in sizes]
            fitting = len(trials)
            if trials and not _fits(job, trials[-1]):
                fitting = bisect_left(trials, True, key=lambda trial: not _fits(job, trial))
                self.crowded |= dict.fromkeys(group, present[group[0]] + fitting)
            taken = trials[fitting - 1] if fitting else taken
        return taken


def _fits(job: Job, sizes: Mapping[str, int]) -> bool:
    try:
        resized(job, sizes).hosting.hosts(job.running)
    except NoRoomError:
        return False
    return True


def _is_fixed(job: Job, name: str) -> bool:
    """A log or a gather cannot move its tuples, and more subtasks do not divide a broadcast."""
    operator = job.dag[name]
    return (
        isinstance(operator, Retaining)
        or bool(operator.gather)
        or operator.groupings == {"broadcast"}
    )


def _merges_if_split(job: Job, group: list[str]) -> bool:
    """Whether a second subtask adds an operator, which a running job cannot gain or lose."""
    one, two = (resized(job, dict.fromkeys(group, size)).dag for size in (1, 2))
    return one.keys() != two.keys()


def _each(job: Job, bound: Bound, key: str) -> dict[str, int]:
    if not isinstance(bound, Mapping):
        return dict.fromkeys(job.dag, bound)
    names = dict(zip(identifiers(job.dag), job.dag, strict=True)) | {n: n for n in job.dag}
    for name in bound.keys() - names.keys():
        raise unknown(f"operator in autoscaler.{key}:", name, names)
    return {names[name]: size for name, size in bound.items()}


def _named_subtasks(job: Job) -> dict[str, int]:
    """The fewest subtasks that keep each one that the job's `stations` change."""
    network, least = job.network, dict[str, int]()
    for station in (network.stations[at] for name in job.stations for at in network.find(name)):
        ends = (station.source, station.target) if isinstance(station, Edge) else (station.name,)
        for operator, _, index in (end.rpartition("_") for end in ends):
            least[operator] = max(least.get(operator, 1), int(index) + 1)
    return least
