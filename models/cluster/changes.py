"""Changes to the hosts and links of a cluster, which are known by name, key or tier."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from tupleflow.models.cluster.hardware import LINK_CHECKS, Host, Link, given
from tupleflow.models.errors import InputError, some, unknown
from tupleflow.models.names import identifiers

_BETWEEN = re.compile(r"(?=(__| -> ))")


class Names:
    def __init__(self, hosts: Sequence[Host], links: Sequence[Link]) -> None:
        self._hosts, self._links = hosts, links

    def __contains__(self, name: str) -> bool:
        return name in self._sites or bool(self._between(name))

    def changed(self, changes: Mapping[str, Mapping[str, Any]]) -> tuple[list[Host], list[Link]]:
        """Wider changes come first, so that a host's own wins over its tier's."""
        hosts, links = dict(enumerate(self._hosts)), dict(enumerate(self._links))
        new_hosts: dict[int, dict[str, Any]] = defaultdict(dict)
        new_links: dict[int, dict[str, Any]] = defaultdict(dict)
        for name in sorted(changes, key=lambda x: -len(self._sites.get(x) or self._between(x))):
            if not isinstance(changes[name], Mapping):
                raise InputError(f"a change to {name!r} needs a field: set.{name}.FIELD=VALUE")
            if name not in self:
                raise self._unknown(name)
            of_host, of_link = given(changes[name], f"set.{name}")
            if of_host and name not in self._sites:
                raise unknown(f"field of link {name!r}:", next(iter(of_host)), LINK_CHECKS)
            for at in self._sites.get(name, ()):
                new_hosts[at] |= of_host
            for at in (self._between(name) or self._only_links(name)) if of_link else ():
                new_links[at] |= of_link
        hosts |= {at: replace(hosts[at], **fields) for at, fields in new_hosts.items()}
        links |= {at: replace(links[at], **fields) for at, fields in new_links.items()}
        return list(hosts.values()), list(links.values())

    @cached_property
    def _keys(self) -> list[str]:
        return identifiers(host.name for host in self._hosts)

    @cached_property
    def _sites(self) -> dict[str, list[int]]:
        tiers = defaultdict(list)
        for at, host in enumerate(self._hosts):
            if host.tier:
                tiers[host.tier].append(at)
        return {
            **{key: [at] for at, key in enumerate(self._keys)},
            **dict(zip(identifiers(tiers), tiers.values(), strict=True)),
            **{host.name: [at] for at, host in enumerate(self._hosts)},
            **tiers,
        }

    @cached_property
    def _near(self) -> list[dict[int, int]]:
        """Each site's neighbours, and the links to them."""
        places = {host.name: at for at, host in enumerate(self._hosts)}
        near: list[dict[int, int]] = [{} for _ in self._hosts]
        for at, link in enumerate(self._links):
            a, b = places[link.source], places[link.target]
            near[a][b] = near[b][a] = at
        return near

    def _between(self, name: str) -> list[int]:
        """The links that `a__b` or `a -> b` stands for."""
        for found in _BETWEEN.finditer(name):
            starts = self._sites.get(name[: found.start()], ())
            ends = set(self._sites.get(name[found.end(1) :], ()))
            if links := [self._near[a][b] for a in starts for b in self._near[a].keys() & ends]:
                return links
        return []

    def _only_links(self, name: str) -> list[int]:
        """A host with a single link stands for that link."""
        for site in self._sites[name]:
            if len(near := self._near[site]) != 1:
                in_tier = self._hosts[site].tier == name
                ends = ((in_tier and self._hosts[at].tier) or self._keys[at] for at in near)
                keys = list(dict.fromkeys(f"{name}__{end}" for end in ends))
                raise InputError(f"{name!r} is no link, so name one of its links: {some(keys)}")
        return [link for site in self._sites[name] for link in self._near[site].values()]

    def _unknown(self, name: str) -> InputError:
        if not _BETWEEN.search(name):
            return unknown("host or tier", name, self._sites)
        keys = self._keys
        links = (f"{keys[a]}__{keys[b]}" for a, near in enumerate(self._near) for b in near)
        return unknown("link", name, links)
