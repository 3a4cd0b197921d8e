"""Networks in GraphML, SNDlib's XML and GML."""

import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import networkx as nx

from tupleflow.models.errors import InputError
from tupleflow.models.readers.files import check_size, read_text, reading
from tupleflow.models.topologies.attributes import OF_NETWORK, Kinds
from tupleflow.models.topologies.draft import Draft

_MALFORMED = (nx.NetworkXError, SyntaxError, ValueError, TypeError, AttributeError, LookupError)


def read_xml(path: Path, kinds: Kinds = OF_NETWORK) -> Draft:
    def parse() -> Draft:
        root = ElementTree.parse(path).getroot()
        if root.find("{*}networkStructure") is not None:
            return _sndlib(root)
        if (tag := root.tag.rpartition("}")[2]) != "graphml":
            raise ValueError(f"it starts with <{tag}>, and is not SNDlib's XML either")
        return _graphml(root, kinds)

    check_size(path)
    return _draft(path, "GraphML", parse)


def read_gml(path: Path) -> Draft:
    # Files with parallel links seldom declare them, and labels repeat: only ids are unique.
    text = re.sub(r"\bgraph\s*\[", r"\g<0> multigraph 1 ", read_text(path), count=1)
    # NetworkX reads 1e3, which has no point, as the number 1 and a key.
    text = re.sub(r'("[^"]*")|(?<=\s)([-+]?\d+)(?=[eE][-+]?\d)', lambda x: x[1] or f"{x[2]}.", text)
    return _draft(path, "GML", lambda: Draft.of(nx.parse_gml(text, label="id")))


def _graphml(root: ElementTree.Element, kinds: Kinds) -> Draft:
    for element in root.iter():  # Files that are typed by hand often lack the namespace.
        if not element.tag.startswith("{"):
            element.tag = f"{{{nx.GraphMLReader.NS_GRAPHML}}}{element.tag}"
    if len(graphs := root.findall("{*}graph")) != 1:
        raise ValueError(f"it holds {len(graphs)} graphs, and a network is one")
    edges = root.findall(".//{*}edge")
    for at, edge in enumerate(edges):  # NetworkX keeps one of the parallel edges with one id.
        edge.set("id", str(at))
    reader: Any = nx.GraphMLReader(force_multigraph=True)
    keys, defaults = reader.find_graphml_keys(root)
    graph = reader.make_graph(graphs[0], keys, defaults)
    if graph.number_of_edges() < len(edges) or not all(
        node.get("id") in graph for node in root.iterfind(".//{*}node")
    ):
        raise ValueError("graphs within nodes are not read; put all nodes and edges in one graph")
    # NetworkX drops the default of a key for "all", which is also what no `for` means.
    for key, value in defaults.items():
        for kind, noun in zip(kinds, ("node", "edge"), strict=True):
            if keys[key]["for"] in ("all", None) and not kind.is_misplaced(keys[key]["name"]):
                graph.graph[f"{noun}_default"].setdefault(keys[key]["name"], value)
    return Draft.of(graph)


def _sndlib(root: ElementTree.Element) -> Draft:
    """A link's capacity is what is installed on it. Zero means that nothing is, as yet."""
    links = [
        (
            link.findtext("{*}source"),
            link.findtext("{*}target"),
            {"capacity": float(link.findtext("{*}preInstalledModule/{*}capacity", 0)) or None},
        )
        for link in root.iterfind("{*}networkStructure/{*}links/{*}link")
    ]
    nodes = root.iterfind("{*}networkStructure/{*}nodes/{*}node")
    note = "SNDlib's installed capacities are taken as tuple/s; its demands and costs are not used."
    return Draft([(node.attrib["id"], {}) for node in nodes], links, False, [note])


def _draft(path: Path, kind: str, parse: Callable[[], Draft]) -> Draft:
    with reading(path), warnings.catch_warnings(action="ignore"):
        try:
            return parse()
        except KeyError as error:
            raise InputError(f"{path}: not valid {kind}: unexpected {error}") from None
        except _MALFORMED as error:
            raise InputError(f"{path}: not valid {kind}: {str(error).splitlines()[0]}") from None
