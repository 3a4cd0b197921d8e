"""TopoHub's networks as drafts, with the time that light takes over each link."""

from importlib.resources import files
from pathlib import Path

from tupleflow.models.errors import InputError, some, unknown
from tupleflow.models.topologies.draft import Draft

FIBRE_KM_PER_S = 200_000


def backbone(name: str) -> tuple[str, Draft]:
    """The whole name of a network such as `topozoo/Abilene` or `polska`, and the network."""
    from topohub import get

    root = Path(str(files("topohub") / "data"))
    keys = [path.relative_to(root).with_suffix("").as_posix() for path in root.rglob("*.json")]
    graph = get(key := _key(name, sorted(keys)))
    nodes = [(node["id"], {"name": node.get("name")}) for node in graph["nodes"]]
    links = [
        (edge["source"], edge["target"], {"latency": edge["dist"] / FIBRE_KM_PER_S})
        for edge in graph["edges"]
    ]
    return key, Draft(nodes, links, directed=False)


def _key(name: str, keys: list[str]) -> str:
    for spell in (str, str.casefold):
        found = [key for key in keys if f"/{spell(key)}".endswith(f"/{spell(str(name))}")]
        if len(found) == 1:
            return found[0]
    if found:
        raise InputError(f"the name {name!r} could be {some(found)}; give it whole")
    raise unknown("TopoHub network", name, [*keys, *(key.partition("/")[2] for key in keys)])
