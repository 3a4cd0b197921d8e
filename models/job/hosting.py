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
    """`names` are the hosts of operators without their own. On a cluster, none stands for all,
    and its hosts stand in for those `made_up` names that it lacks."""

    def __init__(
        self,
        dag: Mapping[str, Operator],
        deployment: Deployment | None,
        names: Sequence[str],
        made_up: Sequence[str],
    ) -> None:
        self._dag, self._cluster = dag, deployment.cluster if deployment else None
        self._placer = PLACERS[deployment.placer if deployment else "round_robin"]
        self._stand_ins: dict[str, Host] = {}  # for made-up names
        self._pinned: dict[str, Host] = {}
        self._groups: dict[str, Group] = {}
        cluster = self._cluster
        if cluster is None:
            usual = [Host(name, 1) for name in names]
        else:
            self._stand_in(made_up, cluster.machines)
            usual = self._among(names, "the job") if names else cluster.machines
        for name, operator in dag.items():
            if operator.beside is not None or operator.hosts == (DURABLE,):
                continue
            whose, hosts = f"operator {name!r}", usual
            if cluster is not None:
                hosts = self._among(operator.allow, whose) if operator.allow else usual
                self._stand_in(operator.made_up_hosts, hosts)
            own = [self._host(label, whose) for label in operator.hosts]
            self._pinned |= zip(operator.subtasks, cycle(own), strict=False)
            memory = operator.memory or 0.0
            self._groups[name] = Group(
                whose, operator.subtasks, hosts, memory, operator.takes_slots
            )

    def allowed(self, operator: str) -> Sequence[Host]:
        """Those among which a placer chooses; none if the operator is not placed."""
        return self._groups[operator].allowed if operator in self._groups else ()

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
        placement, known = Placement([]), dict[str, Host]()
        for group in self._groups.values():
            hosts = {}
            for subtask in group.subtasks:
                if name := running.get(subtask):
                    if name not in known:
                        known[name] = self._host(name, group.name)
                    hosts[subtask] = known[name]
                elif subtask in pinned:
                    hosts[subtask] = pinned[subtask]
            placement.put_all(group, hosts, pinned)
        return placement

    def _stand_in(self, labels: Sequence[str], hosts: Sequence[Host]) -> None:
        assert self._cluster is not None
        for label in labels:
            if label not in self._cluster.sites:
                self._stand_ins.setdefault(label, hosts[len(self._stand_ins) % len(hosts)])

    def _among(self, names: Sequence[str], whose: str) -> list[Host]:
        assert self._cluster is not None
        real = (self._stand_ins[name].name if name in self._stand_ins else name for name in names)
        return self._cluster.among(real, whose)

    def _host(self, name: str, whose: str) -> Host:
        if self._cluster is None:
            return Host(name, 1)
        return self._stand_ins.get(name) or self._cluster.machine(name, whose)


def _live(hosts: Sequence[Host], running: Running) -> Sequence[Host]:
    return [host for host in hosts if host.name not in running.down] if running.down else hosts
