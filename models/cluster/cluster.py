"""A cluster: its hosts, switches and links, checked."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tupleflow.models.cluster.hardware import DURABLE, HOST_CHECKS, LINK_CHECKS, Host, Link
from tupleflow.models.cluster.paths import Paths
from tupleflow.models.errors import InputError, some, unknown, whole

MOST_HOSTS = 100_000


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
        of the `Link` from each host to the switch."""
        for name in fields.keys() - {*HOST_CHECKS, *LINK_CHECKS}:
            raise unknown("field of a cluster:", name, ["hosts", *HOST_CHECKS, *LINK_CHECKS])
        of_link = {name: fields.pop(name) for name in LINK_CHECKS if name in fields}
        names = [f"host_{at}" for at in range(whole(hosts, "cluster.hosts", most=MOST_HOSTS))]
        return cls(
            [*(Host(name, cores, **fields) for name in names), Host("switch")],
            [Link(name, "switch", **of_link) for name in names],
        )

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
