"""Clusters as a document with `hosts`, `switches` and `links`."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from tupleflow.models.errors import InputError, some, unknown
from tupleflow.models.readers.networks.node_link import items, parts_of
from tupleflow.models.topologies.attributes import HOSTS
from tupleflow.models.topologies.draft import Draft
from tupleflow.models.topologies.naming import as_name

_PARTS = ("hosts", "nodes", "switches", "links", "edges")
_OF_NODE_LINK = ("directed", "multigraph", "graph")


def host_list(document: Any, path: Path) -> Draft:
    """Node-link JSON is one too. Without a list of hosts, they are the ends of the links."""
    parts = parts_of({"hosts": document} if isinstance(document, list) else document)
    if "operators" in parts:
        raise InputError(f"{path}: this is a job, not a cluster: give it as topology.path")
    if not parts.keys() & _PARTS:
        raise InputError(f"{path}: a cluster needs `hosts:`, with each host's name and cores")
    others = [name for name in parts if name not in (*_PARTS, *_OF_NODE_LINK)]
    for name in others:
        if field := HOSTS.meaning(name)[0]:
            raise InputError(f"{path}: give {name!r} to each host or link, or set cluster.{field}")
        if isinstance(parts[name], list) or get_close_matches(name, _PARTS):
            raise InputError(f"{path}: {unknown('part of a cluster', name, _PARTS)}")
    found = {name: list(items(_listed(parts.get(name), name, path), name, path)) for name in _PARTS}
    links = [(a, b, data) for (a, b), data in found["links"] + found["edges"]]
    nodes = [(ends[0], data) for ends, data in found["hosts"] + found["nodes"]]
    switches = {ends[0]: data for ends, data in found["switches"]}
    if not nodes:
        nodes = list({end: {} for link in links for end in link[:2] if end not in switches}.items())
    notes = [f"These parts of {path.name} are not used: {some(others)}."] if others else []
    return Draft([*nodes, *switches.items()], links, False, notes, {*map(as_name, switches)})


def _listed(part: Any, kind: str, path: Path) -> Any:
    """Hosts may be a mapping from their names, and a link may be the pair of its ends."""
    if kind in ("links", "edges") and isinstance(part, list):
        pairs = (isinstance(link, list) and len(link) == 2 for link in part)
        return [
            {"source": link[0], "target": link[1]} if is_pair else link
            for link, is_pair in zip(part, pairs, strict=True)
        ]
    if isinstance(part, Mapping) and kind not in ("links", "edges"):
        for name in (
            name for name, fields in part.items() if not isinstance(fields, Mapping | None)
        ):
            raise InputError(f"{path}: {name!r} needs fields, as in `{name}: {{cores: 4}}`")
        return [{**(fields or {}), "id": name} for name, fields in part.items()]
    return [] if part is None else part
