"""The hosts of a job's subtasks: places on a cluster or, without one, mere labels."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import cycle

from tupleflow.models.cluster import Host
from tupleflow.models.cluster.hardware import DURABLE
from tupleflow.models.operators.base import Operator
from tupleflow.models.placement.deployment import PLACERS, Deployment
from tupleflow.models.placement.placement import Group, NoRoomError, Placement


@dataclass(frozen=True)
class Running:
    """What a run has settled so far."""

    hosts: Mapping[str, str] = field(default_factory=dict)  # of the subtasks that stay in place
    down: Collection[str] = ()  # hosts that get no new subtask


class Hosting:
    """`names` are the hosts of operators without their own. On a cluster, none stands for all."""

    def __init__(
        self, dag: Mapping[str, Operator], deployment: Deployment | None, names: Sequence[str]
    ) -> None:
        self._dag, self._cluster = dag, deployment.cluster if deployment else None
        self._placer = PLACERS[deployment.placer if deployment else "round_robin"]
        self._stand_ins: dict[str, Host] = {}  # for the names that an operator has made up
        self._pinned: dict[str, Host] = {}
        self._groups: dict[str, Group] = {}
        cluster = self._cluster
        if cluster is None:
            usual = [Host(name, 1) for name in names]
        else:
            usual = cluster.among(names, "the job") if names else cluster.machines
        for name, operator in dag.items():
            if operator.beside is not None or operator.hosts == (DURABLE,):
                continue
            whose, hosts = f"operator {name!r}", usual
            if cluster is not None:
                hosts = cluster.among(operator.allow, whose) if operator.allow else usual
                for label in operator.made_up_hosts:
                    if label not in cluster.sites and label not in self._stand_ins:
                        self._stand_ins[label] = hosts[len(self._stand_ins) % len(hosts)]
            own = [self._host(label, whose) for label in operator.hosts]
            self._pinned |= zip(operator.subtasks, cycle(own), strict=False)
            memory = operator.memory or 0.0
            self._groups[name] = Group(
                whose, operator.subtasks, hosts, memory, operator.takes_slots
            )

    def hosts(self, running: Running) -> dict[str, str]:
        """Of each subtask that has one. Those that are not running yet are placed now."""
        placement = self._seated(running.hosts, self._pinned)
        placement.groups = [
            replace(group, allowed=_live(group.allowed, running) or group.allowed)
            for group in self._groups.values()
            if group.allowed
        ]
        self._placer(placement)
        hosts = placement.hosts
        for operator in self._dag.values():
            if operator.beside is not None:
                theirs = [hosts.get(name, "") for name in self._dag[operator.beside].subtasks]
                hosts |= zip(operator.subtasks, cycle(filter(None, theirs)), strict=False)
            elif operator.hosts == (DURABLE,):
                hosts |= dict.fromkeys(operator.subtasks, DURABLE)
        return hosts

    def failed_over(self, running: Running, leaving: Collection[str]) -> dict[str, str]:
        """A live host for each of these subtasks for which one has room."""
        placement = self._seated({s: h for s, h in running.hosts.items() if s not in leaving}, {})
        for name, group in self._groups.items():
            for at, subtask in enumerate(group.subtasks):
                if subtask in leaving:
                    own = [self._host(each, group.name) for each in self._dag[name].standbys(at)]
                    live = _live(own or group.allowed, running)
                    placement.groups = [replace(group, subtasks=[subtask], allowed=live)]
                    with suppress(NoRoomError):
                        self._placer(placement)
        return {
            subtask: placement.hosts[subtask] for subtask in leaving if subtask in placement.hosts
        }

    def _seated(self, running: Mapping[str, str], pinned: Mapping[str, Host]) -> Placement:
        placement = Placement([])
        for group in self._groups.values():
            for subtask in group.subtasks:
                name = running.get(subtask)
                if host := self._host(name, group.name) if name else pinned.get(subtask):
                    placement.put(group, subtask, host, subtask in pinned)
        return placement

    def _host(self, name: str, whose: str) -> Host:
        if self._cluster is None:
            return Host(name, 1)
        return self._stand_ins.get(name) or self._cluster.machine(name, whose)


def _live(hosts: Sequence[Host], running: Running) -> Sequence[Host]:
    return [host for host in hosts if host.name not in running.down] if running.down else hosts
