"""The search for the fewest hosts of a uniform cluster."""

import math
from bisect import bisect_left
from dataclasses import replace

from tupleflow.experiments.tasks.size.cluster_sizer import GAIN, ClusterSizer
from tupleflow.experiments.tasks.size.groups import FULL
from tupleflow.experiments.tasks.size.needs import Needs, Sizes
from tupleflow.experiments.tasks.size.tester import Tester
from tupleflow.models.cluster import Cluster
from tupleflow.models.cluster.hardware import MOST_HOSTS
from tupleflow.models.job import Job
from tupleflow.models.placement.placement import NoRoomError
from tupleflow.sim.output.numbers import digits

_IN_TURN = 6  # counts above the lower bound that are all tried, before the steps grow
_PATIENCE = 1.5e8  # plain hops, after which a search on the fluid engine doubles the count


class HostSearch:
    """A count can fail where a smaller one does: one host needs no links, and an operator of six
    subtasks suits three hosts better than four. So it works upward, and bisects only far up."""

    def __init__(self, job: Job, needs: Needs, tester: Tester) -> None:
        self._job, self._needs, self._tester = job, needs, tester
        self._sizers: dict[int, ClusterSizer] = {}
        self._firsts: dict[int, Sizes] = {}
        assert job.cluster is not None
        # Of the fastest kind: those of a plain host, and what `set` adds to single ones.
        fastest = max(host.core_speed for host in job.cluster.machines)
        cores = [host.free_cores * host.core_speed / fastest for host in job.cluster.machines]
        self._cores, self._extra = cores[-1], sum(each - cores[-1] for each in cores)

    def sizer(self, hosts: int) -> ClusterSizer:
        if hosts not in self._sizers:
            keys = self._tester.run.config["cluster"] | {"hosts": hosts}
            del keys["_target_"]
            assert self._job.deployment is not None
            cluster = Cluster.uniform(**keys).with_changes(self._needs.cluster_changes)
            job = self._job.deployed(replace(self._job.deployment, cluster=cluster))
            self._sizers[hosts] = ClusterSizer(job, self._needs, self._tester)
        return self._sizers[hosts]

    def fewest(self) -> tuple[int, Sizes]:
        """With the least sizes on them. If no count meets the target, the last that was tried."""
        self._firsts.clear()
        hosts = low = least = self._lower_bound()
        while not self._suffice(hosts):
            if self._needs.overloaded() or self._is_futile(hosts, least):
                return hosts, self._firsts[hosts]
            dear = self._tester.engine == "fluid" and self._tester.spent > _PATIENCE
            step = hosts if dear else max(2 * (hosts - least) // _IN_TURN, 1)
            low, hosts = hosts + 1, min(hosts + step, MOST_HOSTS)
        hosts = bisect_left(range(hosts), True, low, key=self._suffice)
        while fewer := [n for n in (hosts - 2, hosts - 1) if n >= least and self._suffice(n)]:
            hosts = fewer[0]
        sizes = self.sizer(hosts).least(self._firsts[hosts])
        while hosts > least and self.sizer(hosts - 1).meets(sizes):
            hosts -= 1
            sizes = self.sizer(hosts).least(sizes)
        return hosts, sizes

    def why_no_fewer(self, hosts: int) -> str:
        needs, fewer = self._needs, hosts - 1
        if hosts == needs.fewest("host"):
            return f"The job or the run names host_{fewer}." if fewer else ""
        if needs.cores >= (left := fewer * self._cores + self._extra) * FULL:
            cores = digits(needs.cores)
            return f"The load takes {cores} cores, and one host fewer leaves {left:g}."
        sizer = self.sizer(fewer)
        sizes = self._firsts.get(fewer, needs.least)
        if sizer.fitter.fit(sizes).excess:
            obstacle = sizer.obstacle(sizes)
            return f"With one host fewer, {obstacle[0].lower()}{obstacle[1:]}"
        missed = str(sizer.finding(sizes).missed)
        return f"With one host fewer, {self._tester.target.in_words(missed)}."

    def _lower_bound(self) -> int:
        """What names, cores, slots and memory ask for."""
        needs = self._needs
        by_cores = math.floor((needs.cores / FULL - self._extra) / self._cores) + 1
        low = max(needs.fewest("host"), by_cores)
        low = min(low, MOST_HOSTS)
        if self._has_room(low):
            return low
        subtasks = sum(self.sizer(low).sized(needs.least).parallelism.values())
        high = min(low + subtasks, MOST_HOSTS)  # Each subtask can then have a host to itself.
        return (
            bisect_left(range(high), True, low, key=self._has_room) if self._has_room(high) else low
        )

    def _has_room(self, hosts: int) -> bool:
        return not isinstance(self.sizer(hosts).fitter.fit(self._needs.least).error, NoRoomError)

    def _suffice(self, hosts: int) -> bool:
        sizer = self.sizer(hosts)
        if hosts not in self._firsts:
            self._firsts[hosts] = sizer.first()
        return sizer.meets(self._firsts[hosts])

    def _is_futile(self, hosts: int, least: int) -> bool:
        """Whether these hosts come no nearer to the target than half as many."""
        half = max((n for n in self._firsts if 2 * n <= hosts), default=None)
        if hosts == MOST_HOSTS or not self._has_room(hosts):
            return True
        if half is None or hosts < least + _IN_TURN:
            return False
        kind, figure = self.sizer(half).shortfall(self._firsts[half])
        return self.sizer(hosts).shortfall(self._firsts[hosts]) >= (kind, GAIN * figure)
