"""Networks in NetworkX's node-link JSON."""

from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

from tupleflow.models.errors import InputError, one_of
from tupleflow.models.topologies.draft import Draft

_ENDS = {
    **dict.fromkeys(("nodes", "hosts", "switches"), ("id",)),
    **dict.fromkeys(("edges", "links"), ("source", "target")),
}
_OTHER_NAMES = {"id": "name", "source": "from", "target": "to"}


def parts_of(document: Any) -> dict[str, Any]:
    return {str(k).casefold(): v for k, v in document.items()} if isinstance(document, dict) else {}


def node_link(document: Any, path: Path) -> Draft:
    parts = parts_of(document)
    links = [name for name in ("edges", "links") if name in parts]
    if not links:
        raise InputError(f"{path}: a network needs lists of 'nodes' and 'edges', a job 'operators'")
    nodes = [(ends[0], data) for ends, data in items(parts.get("nodes", []), "nodes", path)]
    edges = [(a, b, data) for name in links for (a, b), data in items(parts[name], name, path)]
    if "nodes" not in parts:
        nodes = list({end: {} for a, b, _ in edges for end in (a, b)}.items())
    notes = (
        [] if "directed" in parts else ["Edges are taken as directed, as the file does not say."]
    )
    directed = one_of(parts.get("directed", True), ("true", "false", "1", "0"), f"{path}: directed")
    return Draft(nodes, edges, directed in ("true", "1"), notes)


def items(listed: Any, kind: str, path: Path) -> Iterator[tuple[list[Hashable], dict[str, Any]]]:
    if not isinstance(listed, list):
        raise InputError(f"{path}: {kind!r} must be a list")
    for place, item in enumerate(listed):
        data = dict(item) if isinstance(item, dict) else {"id": item}
        ends = []
        for name in _ENDS[kind]:
            key = name if name in data else _other_spelling(name, data)
            end = data.pop(key, None)
            if end is None or isinstance(end, dict):
                raise InputError(
                    f"{path}: {kind}[{place}] has no {name!r} or {_OTHER_NAMES[name]!r}"
                )
            ends.append(str(tuple(end)) if isinstance(end, list) else end)
        yield ends, data


def _other_spelling(name: str, data: dict[str, Any]) -> str:
    keys = {str(key).strip().casefold(): key for key in data}
    return keys.get(name) or keys.get(_OTHER_NAMES[name], name)
