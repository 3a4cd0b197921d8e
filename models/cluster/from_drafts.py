"""From any graph to the hosts and links of a cluster."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tupleflow.models.cluster.hardware import LINK_CHECKS, SWITCH, Host, Link
from tupleflow.models.errors import InputError
from tupleflow.models.names import plain
from tupleflow.models.topologies.attributes import HOSTS, LINKS, Translator
from tupleflow.models.topologies.draft import Draft
from tupleflow.models.topologies.naming import Named

Fields = dict[str, Any]
_NEED_CORES = ("core_speed", "background", "slots", "memory")


class Hardware(Named):
    """`of_hosts` and `of_links` are fields for those that lack them."""

    def __init__(self, draft: Draft, of_hosts: Fields, of_links: Fields) -> None:
        super().__init__(draft, Translator(HOSTS), Translator(LINKS))
        self._used: set[str] = set()
        for name, (_, data) in zip(self.names, draft.nodes, strict=True):
            if any(plain(str(key)) == "count" and data[key] not in (1, "1", None) for key in data):
                raise InputError(f"host {name!r} has a count, but a file lists each host by itself")
        nodes = dict(self.node_fields())
        links = [(self.names[a], self.names[b], own) for a, b, own in self.link_fields()]
        capacities = [own.pop("capacity") for *_, own in links if "capacity" in own]
        if capacities:
            self.notes.append(
                "A link's capacity is in tuple/s, so a cluster does not use it. "
                "Give it a unit such as Mbit/s, or set cluster.bandwidth."
            )
        switches = self._switches(nodes, links, of_hosts)
        if not links:
            links = self._star(nodes, switches)
        self.hosts = [
            _host(name, own if name in switches else self._filled(own, of_hosts))
            for name, own in nodes.items()
        ]
        self.links = self._joined(
            [Link(a, b, **self._filled(own, of_links)) for a, b, own in links]
        )
        if any(link.bandwidth for link in self.links):
            free = [_name(link) for link in self.links if not link.bandwidth]
            self.say(free, "No bandwidth is given for {} link(s), which by default means no limit")
        self.notes += [
            f"cluster.{field} is not used, as it only fills in what the file lacks."
            for field in of_hosts | of_links
            if field not in self._used
        ]

    def _switches(
        self, nodes: Mapping[str, Fields], links: Sequence[tuple[str, str, Fields]], usual: Fields
    ) -> set[str]:
        """The nodes without cores. Usual cores go to all nodes if none has its own, and otherwise
        to those that are plainly hosts."""
        bare = [name for name, own in nodes.items() if "cores" not in own]
        if "cores" not in usual and len(bare) == len(nodes):
            raise InputError("no node has `cores`; give them to the hosts, or set cluster.cores")
        degrees = Counter(end for pair in {frozenset(link[:2]) for link in links} for end in pair)
        bare = [name for name in bare if name not in self._draft.switches]
        ends = [name for name in bare if degrees[name] <= 1]
        if "cores" not in usual:
            self.say(ends, "{} node(s) at a dead end have no cores, so they run nothing")
            hosts = []
        elif any("cores" in own for own in nodes.values()):
            hosts = ends + [name for name in bare if nodes[name].keys() & _NEED_CORES]
        else:
            hosts = bare
        self.say(
            hosts := list(dict.fromkeys(hosts)), "{} node(s) get their cores from cluster.cores"
        )
        return {name for name, own in nodes.items() if "cores" not in own} - {*hosts}

    def _star(self, nodes: dict[str, Fields], switches: set[str]) -> list[tuple[str, str, Fields]]:
        """Join hosts without links by one switch. Each one's link has its bandwidth and latency."""
        hub = next((name for name in nodes if name in self._draft.switches), SWITCH)
        while hub in nodes and hub not in switches:
            hub += "_"
        switches.add(hub)
        nodes.setdefault(hub, {})
        self.notes.append(
            "No links are given, so one switch joins the hosts. Their links have no limit or "
            "delay, unless a host or the cluster has a bandwidth or a latency."
        )
        return [
            (name, hub, {field: own.pop(field) for field in LINK_CHECKS if field in own})
            for name, own in nodes.items()
            if name != hub
        ]

    def _filled(self, own: Fields, usual: Fields) -> Fields:
        self._used |= usual.keys() - own.keys()
        return usual | own

    def _joined(self, links: Sequence[Link]) -> list[Link]:
        """One link for parallel ones, and for the two directions of one."""
        parallel = defaultdict(list)
        for link in links:
            parallel[link.source, link.target].append(link)
        self.say(
            [_name(group[0]) for group in parallel.values() if len(group) > 1],
            "Merged parallel links into {} link(s), adding up the bandwidths that they have",
        )
        joined: dict[frozenset[str], Link] = {}
        for ends, group in parallel.items():
            link = group[0] if len(group) == 1 else _merged(group)
            first = joined.setdefault(frozenset(ends), link)
            for field in LINK_CHECKS if first is not link else ():
                if (there := getattr(first, field)) != (back := getattr(link, field)):
                    raise InputError(
                        f"{first} has the {field} {_shown(there)} one way and {_shown(back)} the "
                        "other, but a link is alike both ways: list it once"
                    )
        return list(joined.values())


def _host(name: str, fields: Fields) -> Host:
    for field in fields:
        if field in LINK_CHECKS:
            raise InputError(f"host {name!r}: its {field} belongs on a link; move or rename it")
        if field in _NEED_CORES and "cores" not in fields:
            raise InputError(
                f"host {name!r} has {field} but no cores; add them, or set cluster.cores"
            )
    return Host(name, **fields)


def _merged(links: Sequence[Link]) -> Link:
    """Its latency and price are their means, weighted by bandwidth."""
    total = sum(link.bandwidth or 0 for link in links)
    weights = [(link.bandwidth or 0) / total if total else 1 / len(links) for link in links]
    means: Fields = {}
    for field in ("latency", "price_per_gb"):
        if len(set(values := [getattr(link, field) for link in links])) > 1:
            means[field] = sum((x or 0) * weight for x, weight in zip(values, weights, strict=True))
    return replace(links[0], bandwidth=total or None, **means)


def _name(link: Link) -> str:
    return f"{link.source} -> {link.target}"


def _shown(value: float | None) -> str:
    return "none" if value is None else f"{value:,.15g}"
