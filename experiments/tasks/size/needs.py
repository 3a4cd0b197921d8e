"""What a job needs at the least, by arithmetic, wherever its subtasks are placed."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from tupleflow.experiments.config.clusters import split_changes
from tupleflow.experiments.runs.run import Run
from tupleflow.experiments.tasks.loads import Loads, cores_a_tuple
from tupleflow.experiments.tasks.peaks import peaks_of
from tupleflow.experiments.tasks.size.groups import FULL, Group
from tupleflow.models.cluster.hardware import DURABLE
from tupleflow.models.job import Job
from tupleflow.sim.autoscalers.groups import free_operators, resized

Sizes = tuple[int, ...]  # of each group


class Needs:
    """On a cluster, each subtask is taken to have its fastest core. The `peaks` of a
    varying load stand in for it."""

    def __init__(self, run: Run, job: Job, most: int) -> None:
        self.cluster_changes = split_changes(run.config["set"], job, job.cluster)[1]
        self.most, self._given = most, job.parallelism
        self._named = list(_names(run, job, self.cluster_changes))
        job.estimates  # noqa: B018 (Every size then shares one sample of the records.)
        free = free_operators(job)
        single = _off_the_cluster(resized(job, {name: 1 for names in free for name in names}))
        self.peaks = peaks_of(run, single)
        self.runs = self.peaks or [run]
        plain = [each.scenario(single, failures=()) for each in self.runs]
        given = plain[0] if job.cluster else run.scenario()
        network = plain[0].network
        work = np.array([Loads.of(each).work for each in plain]) / given.availability.overall
        rors = work.max(axis=0) / network.capacity
        speed = max(host.core_speed for host in job.cluster.machines) if job.cluster else 1
        self.demand = {name: float(rors[nodes].max()) for name, nodes in network.operators.items()}
        self.cores = float((work @ cores_a_tuple(network)).max()) / speed  # of that speed
        for name, (at, *_) in network.operators.items():
            if (node := network.nodes[at]).capacity and node.host != DURABLE:
                faster = network.capacity_with(at, speed * node.capacity, node.wait or 0)
                self.demand[name] *= network.capacity.item(at) / faster
        self.groups = [
            Group(single, {n: self.demand[n] for n in names}, max(map(self.fewest, names)), most)
            for names in free
        ]
        self.fixed = [name for name in self.demand if not any(name in names for names in free)]
        self.options = [list(group.sizes()) for group in self.groups]
        # A group that cannot keep up is shown as it is.
        self.least = tuple(
            options[0] if options else job.parallelism[names[0]]
            for options, names in zip(self.options, free, strict=True)
        )

    def fewest(self, stem: str) -> int:
        """How many of `stem_0`, `stem_1`... there must be, as the job or the run names them."""
        parts = (name.rpartition("_") for name in self._named)
        return 1 + max((int(n) for own, _, n in parts if own == stem and n.isdecimal()), default=0)

    @cached_property
    def ladder(self) -> list[Sizes]:
        """Ever larger sizes. Each step is the one that saves the most delay for each subtask."""
        ladder, ahead = [self.least], [options[:0:-1] for options in self.options]

        def saving(at: int) -> float:
            group, now, then = self.groups[at], ladder[-1][at], ahead[at][-1]
            return (group.delay(now) - group.delay(then)) / ((then - now) * len(group.demand))

        if self.overloaded() is None:
            while any(ahead):
                best = max((at for at, left in enumerate(ahead) if left), key=saving)
                ladder.append(changed(ladder[-1], best, ahead[best].pop()))
        return ladder

    def grown(self, factor: float) -> Sizes:
        """The step of the ladder with this many times the least subtasks, or else its last."""
        ladder, wanted = self.ladder, factor * self.subtasks(self.least)
        return ladder[bisect_left(ladder, wanted, hi=len(ladder) - 1, key=self.subtasks)]

    def overloaded(self) -> str | None:
        """Why some operator keeps up at no size."""
        for name in self.fixed:
            if self.demand[name] >= FULL:
                return f"{name} is overloaded, and its parallelism cannot be changed."
        for group, options in zip(self.groups, self.options, strict=True):
            if not options:
                names, ror = ", ".join(group.demand), group.ror(self.most)
                skewed = ror > 1.5 * max(group.demand.values()) / self.most
                cause = ": subtasks do not divide a hot key or a broadcast" if skewed else ""
                return f"At task.most={self.most}, {names} still has an ROR of {ror:.0%}{cause}."
        return None

    def by_name(self, sizes: Sizes) -> dict[str, int]:
        return {
            name: n for group, n in zip(self.groups, sizes, strict=True) for name in group.demand
        }

    def subtasks(self, sizes: Sizes) -> int:
        return sum(self.by_name(sizes).values())

    def listed(self, sizes: Sizes) -> str:
        shown = self.by_name(sizes) or self._given
        return ", ".join(f"{name} {n}" for name, n in shown.items())


def changed(sizes: Sizes, at: int, size: int) -> Sizes:
    return (*sizes[:at], size, *sizes[at + 1 :])


def _names(run: Run, job: Job, changed: Iterable[str]) -> Iterable[str]:
    """The subtasks and hosts that are pinned, changed or to fail, alone or as an end of an edge."""
    failures = [each for each in run.config["failures"] or () if isinstance(each, Mapping)]
    found = [*job.stations, *changed, *(each.get("target") for each in failures)]
    found += [changes.get("host") for changes in job.stations.values()]
    found += [host for each in job.dag.values() for host in (*each.hosts, *each.allow)]
    found += [] if isinstance(job.hosts, int | float) else job.host_names
    return (end for name in found for end in re.split(" -> |__", str(name)))


def _off_the_cluster(job: Job) -> Job:
    """It keeps only the changes to stations that it still has."""
    job = job.deployed(None)
    if not job.stations:
        return job
    network = replace(job, stations={}).network_with(job.stations)
    return replace(job, stations={n: own for n, own in job.stations.items() if n in network})
