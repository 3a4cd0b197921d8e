"""The hosts of a job's subtasks: mere labels, or places on a cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle

from tupleflow.models.cluster import Cluster, Host
from tupleflow.models.cluster.hardware import DURABLE
from tupleflow.models.operators.base import Operator
from tupleflow.models.placement.deployment import Deployment
from tupleflow.models.placement.placement import Group


def labels(dag: Mapping[str, Operator], hosts: Sequence[str]) -> dict[str, str | None]:
    """Without a cluster, subtasks take their operator's hosts in turn, or else the job's."""
    shared = cycle(hosts or [None])
    found: dict[str, str | None] = {}
    for operator in dag.values():
        if operator.beside is None:
            own = cycle(operator.hosts) if operator.hosts else shared
            found |= zip(operator.subtasks, own, strict=False)
    return _with_companions(dag, found)


class Hosting:
    """A job on a cluster. `allowed` has the hosts or tiers of operators that name none."""

    def __init__(
        self, dag: Mapping[str, Operator], deployment: Deployment, allowed: Sequence[str]
    ) -> None:
        self._dag, self._deployment, cluster = dag, deployment, deployment.cluster
        usual = cluster.among(allowed, "the job") if allowed else cluster.machines
        self._stand_ins: dict[str, str] = {}
        self._pinned: dict[str, str] = {}
        self.groups: dict[str, Group] = {}
        for name, operator in dag.items():
            if operator.beside is not None or operator.hosts == (DURABLE,):
                continue
            whose = f"operator {name!r}"
            hosts = cluster.among(operator.allow, whose) if operator.allow else usual
            if operator.made_up_hosts:
                self._stand_in(operator.made_up_hosts, cluster, hosts)
            own = [cluster.machine(self.real(host), whose).name for host in operator.hosts]
            self._pinned |= zip(operator.subtasks, cycle(own), strict=False)
            self.groups[name] = Group(
                whose, operator.subtasks, hosts, operator.memory or 0.0, operator.takes_slots
            )

    def real(self, host: str) -> str:
        """The host that stands for a name that an operator has made up for a broker or a node."""
        return self._stand_ins.get(host, host)

    def hosts(self, moved: Mapping[str, str | None] | None = None) -> dict[str, str | None]:
        """Of each subtask. A running one stays, and the others go where they are `moved`."""
        deployment, groups = self._deployment, list(self.groups.values())
        if moved is not None:
            wanted = {name: host for name, host in moved.items() if host}
            deployment = replace(deployment, kept={**wanted, **deployment.kept})
        found: dict[str, str | None] = {**deployment.hosts(groups, self._pinned)}
        for operator in self._dag.values():
            if operator.hosts == (DURABLE,):
                found |= dict.fromkeys(operator.subtasks, DURABLE)
        return _with_companions(self._dag, found)

    def _stand_in(self, names: Sequence[str], cluster: Cluster, hosts: Sequence[Host]) -> None:
        for name in names:
            if name not in cluster.sites and name not in self._stand_ins:
                self._stand_ins[name] = hosts[len(self._stand_ins) % len(hosts)].name


def _with_companions(
    dag: Mapping[str, Operator], hosts: dict[str, str | None]
) -> dict[str, str | None]:
    for operator in dag.values():
        if operator.beside is not None:
            theirs = [hosts[name] for name in dag[operator.beside].subtasks]
            hosts |= zip(operator.subtasks, cycle(theirs), strict=False)
    return hosts
