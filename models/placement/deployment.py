"""A cluster with a placer, and what a run has settled about where its subtasks are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tupleflow.models.cluster import Cluster
from tupleflow.models.errors import InputError, one_of
from tupleflow.models.network.network import Network
from tupleflow.models.placement.placement import Group, Placement
from tupleflow.models.placement.placers.round_robin import round_robin
from tupleflow.models.placement.placers.slots import slots

Placer = Callable[[Placement], None]

PLACERS: dict[str, Placer] = {"round_robin": round_robin, "slots": slots}


@dataclass(frozen=True, eq=False)
class Deployment:
    cluster: Cluster
    placer: str = "round_robin"
    kept: Mapping[str, str] = field(default_factory=dict)  # the host of each running subtask
    down: frozenset[str] = frozenset()  # hosts that take no new subtask

    def __post_init__(self) -> None:
        if not isinstance(self.cluster, Cluster):
            raise InputError(f"cluster must be a Cluster, not {self.cluster!r:.60}")
        object.__setattr__(self, "placer", one_of(self.placer, PLACERS, "placement"))

    def hosts(self, groups: Sequence[Group], pinned: Mapping[str, str]) -> dict[str, str]:
        """Of each subtask: the one that it has, is `pinned` to, or gets from the placer."""
        if self.down:
            groups = [
                replace(group, allowed=[h for h in group.allowed if h.name not in self.down])
                for group in groups
            ]
        placement = Placement(groups)
        for group in groups:
            for subtask in group.subtasks:
                if name := self.kept.get(subtask) or pinned.get(subtask):
                    host = self.cluster.machine(name, group.name)
                    placement.put(group, subtask, host, subtask in pinned)
        PLACERS[self.placer](placement)
        return placement.hosts

    def of_network(self, network: Network) -> Network:
        """The network with a host for each node. Every node takes a slot of its own."""
        pinned = {node.name: node.host for node in network.nodes if node.host}
        for name, host in pinned.items():
            self.cluster.machine(host, f"node {name!r}")
        group = Group("the network", list(network.index), self.cluster.machines)
        hosts = self.hosts([group], pinned)
        nodes = [replace(node, host=hosts[node.name]) for node in network.nodes]
        return replace(network, nodes=nodes, cluster=self.cluster)
