"""A cluster: its hosts, switches and links, checked."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tupleflow.models.cluster.changes import Names
from tupleflow.models.cluster.fog import tree
from tupleflow.models.cluster.hardware import DURABLE, MOST_HOSTS, SWITCH, Host, Link, given
from tupleflow.models.cluster.paths import Paths
from tupleflow.models.errors import InputError, some, unknown, whole

if TYPE_CHECKING:
    import networkx as nx

    from tupleflow.models.topologies.draft import Draft

Fields = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Cluster:
    """`hosts` lists the switches too. A site is the index of either.

    >>> [host.name for host in Cluster.uniform(hosts=2, cores=8, bandwidth=1e9).hosts]
    ['host_0', 'host_1', 'switch']
    """

    hosts: Sequence[Host]
    links: Sequence[Link] = ()
    notes: tuple[str, ...] = ()  # what was assumed or left out in building it

    def __post_init__(self) -> None:
        if not self.machines:
            raise InputError("the cluster has no host with cores")
        if len(self.machines) > MOST_HOSTS:
            raise InputError(f"{len(self.machines):,} hosts are past the limit of {MOST_HOSTS:,}")
        if len(self.sites) < len(self.hosts):
            twice = Counter(host.name for host in self.hosts).most_common(1)[0][0]
            raise InputError(f"two hosts are named {twice!r}")
        if DURABLE in self.sites:
            raise InputError(f"no host may be named {DURABLE!r}: that stands for replicated data")
        joined = set()
        for link in self.links:
            for end in (link.source, link.target):
                if end not in self.sites:
                    raise unknown(f"host at the end of {link}:", end, self.sites)
            if (ends := frozenset((link.source, link.target))) in joined:
                raise InputError(f"{link} is given twice; one link serves both directions")
            joined.add(ends)
        if apart := [host.name for host in self.machines if host.name not in self._reached]:
            raise InputError(
                f"the hosts cannot all reach each other: no links lead from "
                f"{self.machines[0].name} to {some(apart)}"
            )

    @classmethod
    def uniform(cls, hosts: int = 4, cores: float = 4, **fields: Any) -> "Cluster":
        """Equal hosts `host_0`, `host_1`... around one switch. `fields` are those of `Host`, and
        of the `Link` from each host to the switch. They may have units, as in "10 Gbit/s"."""
        of_host, of_link = given({"cores": cores, **fields}, "cluster", also=["hosts"])
        names = [f"host_{at}" for at in range(whole(hosts, "cluster.hosts", most=MOST_HOSTS))]
        return cls(
            [*(Host(name, **of_host) for name in names), Host(SWITCH)],
            [Link(name, SWITCH, **of_link) for name in names],
        )

    @classmethod
    def fog(
        cls, cloud: Fields | None = None, gateway: Fields | None = None, edge: Fields | None = None
    ) -> "Cluster":
        """Edge devices under gateways, and those and the cloud's hosts around one switch. Each tier
        takes the arguments of `uniform`, with a link's fields for the way up.

        >>> [host.name for host in Cluster.fog(gateway={"hosts": 1}, edge={"hosts": 2}).machines]
        ['cloud_0', 'gateway_0', 'edge_0', 'edge_1']
        """
        return cls(*tree({"cloud": cloud, "gateway": gateway, "edge": edge}))

    @classmethod
    def topohub(cls, name: str = "sndlib/germany50", cores: float = 4, **fields: Any) -> "Cluster":
        """A host at each node of a real backbone. A link's latency follows from its length."""
        from tupleflow.models.topologies.fibre import FIBRE_KM_PER_S, backbone

        if fields.get("latency") is not None:
            raise InputError("cluster.latency cannot be set: a backbone's lengths decide it")
        key, draft = backbone(name)
        of_host = given({"cores": cores, **fields}, "cluster", also=["name"])[0]
        nodes = [(node, {**data, **of_host}) for node, data in draft.nodes]
        note = f"A link's latency is its length at {FIBRE_KM_PER_S:,} km/s."
        of_link = {field: value for field, value in fields.items() if field not in of_host}
        return cls._of(replace(draft, nodes=nodes, notes=[note]), of_link, key)

    @classmethod
    def from_graph(cls, graph: "nx.Graph[Any]", **fields: Any) -> "Cluster":
        """Take a NetworkX graph with the fields of `Host` and `Link` as attributes. `fields` fill
        in what it lacks."""
        from tupleflow.models.topologies.draft import Draft

        return cls._of(Draft.of(graph), fields, "the cluster's graph")

    @classmethod
    def load(cls, path: str | os.PathLike[str], **fields: Any) -> "Cluster":
        """Read a network file, a table of hosts, or YAML or JSON with `hosts` and `links`.
        `fields` fill in what it lacks."""
        from tupleflow.models.readers.cluster import read_cluster

        return cls._of(read_cluster(path), fields, path)

    @classmethod
    def _of(cls, draft: "Draft", fields: Fields, where: object) -> "Cluster":
        from tupleflow.models.cluster.from_drafts import Hardware

        usual = (
            {field: value for field, value in part.items() if value is not None}
            for part in given(fields, "cluster")
        )
        try:
            found = Hardware(draft, *usual)
            return cls(found.hosts, found.links, tuple(f"Cluster: {note}" for note in found.notes))
        except InputError as error:
            raise InputError(f"{where}: {error}") from None

    def with_changes(self, changes: Mapping[str, Fields]) -> "Cluster":
        """Set fields of hosts, tiers and links. `a__b` is the links between two hosts or tiers."""
        hosts, links = self._names.changed(changes)
        return replace(self, hosts=hosts, links=links)

    def __contains__(self, name: str) -> bool:
        """Whether `with_changes` knows this name."""
        return name in self._names

    @cached_property
    def machines(self) -> list[Host]:
        """The hosts that have cores."""
        return [host for host in self.hosts if host.cores is not None]

    @cached_property
    def sites(self) -> dict[str, int]:
        return {host.name: at for at, host in enumerate(self.hosts)}

    @cached_property
    def gateway(self) -> int:
        """The site at which whatever runs outside the cluster is joined to it."""
        switches = (h for h in self.hosts if h.cores is None and h.name in self._reached)
        return self.sites[next(switches, self.machines[0]).name]

    @cached_property
    def directions(self) -> list[tuple[str, str]]:
        """Link i is crossed forward as direction 2i, and backward as 2i + 1."""
        return [
            ends
            for link in self.links
            for ends in ((link.source, link.target), (link.target, link.source))
        ]

    @cached_property
    def paths(self) -> Paths:
        heads = [self.sites[head] for _, head in self.directions]
        return Paths(len(self.hosts), heads, [link.latency for link in self.links])

    def machine(self, name: str, whose: str) -> Host:
        """The host of this name, which must have cores."""
        if name not in self.sites:
            raise unknown(f"host for {whose}:", name, [host.name for host in self.machines])
        if (host := self.hosts[self.sites[name]]).cores is None:
            raise InputError(f"{whose} cannot run on {name!r}, which has no cores")
        return host

    def among(self, names: Iterable[str], whose: str) -> list[Host]:
        """The hosts with these names or tiers, in the cluster's order."""
        wanted = set(names)
        tiers = dict.fromkeys(host.tier for host in self.machines if host.tier)
        for name in sorted(wanted - tiers.keys()):
            if name not in self.sites:
                known = [*tiers, *(host.name for host in self.machines)]
                raise unknown(f"host or tier for {whose}:", name, known)
            self.machine(name, whose)
        return [host for host in self.machines if host.name in wanted or host.tier in wanted]

    @cached_property
    def _names(self) -> Names:
        return Names(self.hosts, self.links)

    @cached_property
    def _reached(self) -> set[str]:
        """All that links join to the first host."""
        near: dict[str, list[str]] = {name: [] for name in self.sites}
        for tail, head in self.directions:
            near[tail].append(head)
        found = [self.machines[0].name]
        reached = set(found)
        for name in found:
            found += [other for other in near[name] if other not in reached]
            reached.update(near[name])
        return reached
