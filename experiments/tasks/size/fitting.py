"""Which parallelisms fit on one cluster, by arithmetic.

The least ones seldom load the hosts evenly, and one subtask more moves all that are placed after
it. So this is a search, in which each candidate is really placed and planned.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from heapq import heapify, heappop, heappush

import numpy as np

from tupleflow.experiments.tasks.loads import highest_demands
from tupleflow.experiments.tasks.size.groups import FULL, queue_length, servers
from tupleflow.experiments.tasks.size.needs import Needs, Sizes, changed
from tupleflow.models.errors import InputError
from tupleflow.models.job import Job
from tupleflow.models.network.network import Network
from tupleflow.models.network.stations import Edge, Node, Resource
from tupleflow.sim.autoscalers.groups import resized

_WORK = 30_000  # stations that one search plans: about half a second...
_FEWEST_PLANS = 30  # ...unless that leaves fewer candidates than this
_STEP = 1.1  # the factor between one number of subtasks and the next
_OVERHEAD = 100  # of a plan, in stations


@dataclass(frozen=True)
class Fit:
    """What arithmetic says of some sizes."""

    sizes: Sizes
    subtasks: int
    error: InputError | None = None  # if they cannot be placed
    peak: float = math.inf  # the highest ROR...
    busiest: Node | Edge | Resource | None = None  # ...and where that is
    excess: float = math.inf  # 0 if no station is overloaded
    queued: float = math.inf  # roughly how many tuples wait, if so

    @property
    def rank(self) -> tuple[float, float, int]:
        """The lower, the likelier they are to meet a target."""
        return self.excess, self.queued, self.subtasks


class Fitter:
    def __init__(self, job: Job, needs: Needs) -> None:
        self._job, self._needs = job, needs
        self.fits: dict[Sizes, Fit] = {}  # all that have been planned
        self._work = 0
        self._rounds = [_rounds(job, next(iter(group.demand))) for group in needs.groups]

    def fit(self, sizes: Sizes) -> Fit:
        if sizes not in self.fits:
            self.fits[sizes] = self._planned(sizes)
        return self.fits[sizes]

    def best(self) -> Fit:
        return min(self.fits.values(), key=lambda each: each.rank)

    def evened(self, sizes: Sizes) -> Fit:
        """The best of these sizes and their roundings up to whole rounds of the placer."""
        rounded = (self._rounded(sizes, by_slot) for by_slot in (False, True))
        return min(map(self.fit, [sizes, *rounded]), key=lambda each: each.rank)

    def steps_to(self, sizes: Sizes) -> list[Sizes]:
        """Ever larger sizes that end with these, and that keep most of their headroom."""
        needs, steps = self._needs, [sizes]
        limit = 1 - 0.75 * (1 - self.fit(sizes).peak)
        factor = max(
            (size / least for size, least in zip(sizes, needs.least, strict=True)), default=1
        )
        while (factor := factor / _STEP) > 1:
            self.fit(grown := needs.grown(factor))  # It may join the front.
            for at, size in enumerate(self._rounded(grown, by_slot=False)):
                if size < sizes[at] and self.fit(smaller := changed(sizes, at, size)).peak <= limit:
                    steps.append(sizes := smaller)
        return steps[::-1]

    def front(self) -> list[Fit]:
        """Those that fit, by their subtasks, each with shorter queues than any before it."""
        front: list[Fit] = []
        for fit in sorted(self.fits.values(), key=lambda each: (each.subtasks, each.queued)):
            if fit.queued < (front[-1].queued if front else math.inf):
                front.append(fit)
        return front

    def improve(self) -> None:
        """Look for sizes with less overload, or else with shorter queues."""
        self._explore(lambda fit: fit.rank, lambda: math.inf)

    def shrink(self, subtasks: int) -> None:
        """Look for the smallest sizes that fit, and for others below this many subtasks."""
        for _ in range(3):
            self._explore(lambda fit: (fit.excess, fit.subtasks), lambda: self.front()[0].subtasks)
        self._explore(lambda fit: fit.rank, lambda: subtasks)

    def near(self, sizes: Sizes, at: int) -> list[int]:
        """Other sizes that are worth a try for one group, in rising order."""
        size, least = sizes[at], self._needs.least[at]
        found = {least, (least + size) // 2, *range(size - 2, size + 3), size * 5 // 4, 2 * size}
        found |= {next((n for n in self._needs.options[at] if n > size), size)}
        for step in self._rounds[at]:
            found |= {(size - 1) // step * step, (size // step + 1) * step}
        return sorted(filter(self._needs.groups[at].keeps_up, found - {size}))

    def _rounded(self, sizes: Sizes, by_slot: bool) -> Sizes:
        rounded = []
        for group, size, rounds in zip(self._needs.groups, sizes, self._rounds, strict=True):
            step = rounds[by_slot]
            multiples = range(math.ceil(size / step) * step, group.most + 1, step)
            rounded.append(next(filter(group.keeps_up, multiples), size))
        return tuple(rounded)

    def _explore(self, key: Callable[[Fit], tuple[float, ...]], below: Callable[[], float]) -> None:
        """Plan the neighbours of the best first, if their subtasks are `below` a limit."""
        work, plans = self._work + _WORK, len(self.fits) + _FEWEST_PLANS
        heapify(best := [(key(x), x.sizes, self._neighbours(x)) for x in self.fits.values()])
        limit = below()
        while best and (self._work < work or len(self.fits) < plans):
            if (sizes := next(best[0][2], None)) is None:
                heappop(best)
            elif sizes not in self.fits and self._needs.subtasks(sizes) < limit:
                fit, limit = self.fit(sizes), below()
                heappush(best, (key(fit), sizes, self._neighbours(fit)))

    def _neighbours(self, fit: Fit) -> Iterator[Sizes]:
        # Each starts at another group, so that a search that often moves on still sees them all.
        count, start = len(fit.sizes), len(self.fits)
        for at in range(start, start + count * (fit.error is None)):
            yield from (changed(fit.sizes, at % count, n) for n in self.near(fit.sizes, at % count))

    def _planned(self, sizes: Sizes) -> Fit:
        subtasks = self._needs.subtasks(sizes)
        self._work += _OVERHEAD + subtasks
        try:
            job = resized(self._job, self._needs.by_name(sizes))
            scenarios = [run.scenario(job, engine="compiled") for run in self._needs.runs]
        except InputError as error:
            return Fit(sizes, subtasks, error.with_traceback(None))
        network, rors = scenarios[0].network, highest_demands(scenarios)
        self._work += len(rors)
        excess, queued = round(float(((rors[rors >= FULL] - 0.99) ** 2).sum()), 9), math.inf
        if not excess:
            used = np.flatnonzero(rors).tolist()
            queued = sum(queue_length(rors.item(at), _servers(network, at)) for at in used)
        at = int(rors.argmax())
        return Fit(sizes, subtasks, None, rors.item(at), network.stations[at], excess, queued)


def _rounds(job: Job, name: str) -> tuple[int, int]:
    """The subtasks with which each host that an operator may use gets one, or one for each slot."""
    if pinned := len(job.dag[name].hosts):
        return pinned, pinned
    hosts = [host for host in job.hosting.allowed(name) if host.slots != 0]
    return len(hosts) or 1, sum(host.slots or math.ceil(host.cores or 1) for host in hosts) or 1


def _servers(network: Network, at: int) -> float:
    if network.cluster and network.first_host <= at < network.first_link:
        return max(network.cluster.hosts[at - network.first_host].free_cores, 1)
    return servers(station) if isinstance(station := network.stations[at], Node) else 1
