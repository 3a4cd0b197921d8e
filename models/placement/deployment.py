"""A cluster with a placer."""

from collections.abc import Callable
from dataclasses import dataclass, replace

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

    def __post_init__(self) -> None:
        if not isinstance(self.cluster, Cluster):
            raise InputError(f"cluster must be a Cluster, not {self.cluster!r:.60}")
        object.__setattr__(self, "placer", one_of(self.placer, PLACERS, "placement"))

    def of_network(self, network: Network) -> Network:
        """The network with a host for each node. Every node takes a slot of its own."""
        group = Group("the network", list(network.index), self.cluster.machines)
        placement = Placement([group])
        for node in network.nodes:
            if node.host:
                placement.put(group, node.name, self.cluster.machine(node.host, str(node)), True)
        PLACERS[self.placer](placement)
        nodes = [replace(node, host=placement.hosts[node.name]) for node in network.nodes]
        return replace(network, nodes=nodes, cluster=self.cluster)
