"""Which of a cluster's hosts and switches go in a picture, and where."""

from collections.abc import Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np

from tupleflow.experiments.figures.layers import Floats

_MOST_IN_A_TREE, _MOST_IN_A_MESH = 60, 150  # of the sites that are wanted
_MOST_SITES = 300  # with those between them
_MOST_LEVELS = 6
_ROUNDS = 150


@dataclass(frozen=True)
class Layout:
    points: dict[str, Floats]  # of each site that is drawn, within the unit square
    levels: int | None = None  # of a tree, which hangs from its root...
    leaves: int | None = None  # ...and has a column for each of these


def lay_out(graph: "nx.Graph[str]", wanted: Sequence[str], root: str | None) -> Layout:
    """A tree in levels below its `root` (by default its centre), and anything else as a map.

    Of a large graph, only the first sites that are `wanted` are drawn, and the paths between them.
    """
    graph = _part(graph, set(nx.node_connected_component(graph, wanted[0])))
    if nx.is_tree(graph):
        root = root or _centre(graph)
        depth = nx.single_source_shortest_path_length(graph, root)
        if max(depth.values()) < _MOST_LEVELS:
            if len(graph) - len(nx.dfs_successors(graph, root)) > _MOST_IN_A_TREE:
                graph = _joined(
                    graph, root, [site for site in wanted if site != root][:_MOST_IN_A_TREE]
                )
            return _hang(graph, root, depth)
    if len(graph) > _MOST_IN_A_MESH:
        graph = _joined(graph, wanted[0], wanted[:_MOST_IN_A_MESH])
    return Layout(dict(zip(graph, _spread(graph), strict=True)))


def _part(graph: "nx.Graph[str]", kept: set[str]) -> "nx.Graph[str]":
    """Unlike `subgraph`, this keeps the order of the sites, so one result gives one picture."""
    part = graph.copy()
    part.remove_nodes_from(graph.nodes - kept)
    return part


def _joined(graph: "nx.Graph[str]", root: str, wanted: Sequence[str]) -> "nx.Graph[str]":
    parents, kept = dict(nx.bfs_predecessors(graph, root)), {root}
    for site in wanted:
        path = [site]
        while path[-1] not in kept:
            path.append(parents[path[-1]])
        if len(kept) + len(path) > _MOST_SITES:
            break
        kept.update(path)
    return _part(graph, kept)


def _centre(tree: "nx.Graph[str]") -> str:
    """The middle of a longest path."""
    *_, start = nx.single_source_shortest_path_length(tree, next(iter(tree)))
    *_, end = nx.single_source_shortest_path_length(tree, start)
    path: list[str] = nx.shortest_path(tree, start, end)
    return path[len(path) // 2]


def _hang(tree: "nx.Graph[str]", root: str, depth: dict[str, int]) -> Layout:
    """Each leaf has a column, and any other site is above the middle of its children."""
    children, leaves = nx.dfs_successors(tree, root), 0
    x: dict[str, float] = {}
    for site in nx.dfs_postorder_nodes(tree, root):
        if below := children.get(site):
            x[site] = (x[below[0]] + x[below[-1]]) / 2
        else:
            x[site], leaves = leaves + 0.5, leaves + 1
    lowest = max(depth[site] for site in tree)
    heights = {site: 1 - depth[site] / lowest if lowest else 0.5 for site in tree}
    points = {site: np.array([x[site] / leaves, heights[site]]) for site in tree}
    return Layout(points, lowest + 1, leaves)


def _spread(graph: "nx.Graph[str]") -> Floats:
    """Points as far apart as their sites are in hops: stress majorisation from classical scaling.

    It is several times as fast as NetworkX's Kamada-Kawai, which has the same objective.
    """
    hops = nx.floyd_warshall_numpy(graph)
    centring = np.eye(len(hops)) - 1 / len(hops)
    values, vectors = np.linalg.eigh(-centring @ hops**2 @ centring / 2)
    points = vectors[:, [-1, -2]] * np.abs(values[[-1, -2]]) ** 0.5
    points += np.random.default_rng(0).normal(0, 0.01, points.shape)  # Twins must part.
    np.fill_diagonal(hops, np.inf)
    laplacian = np.diag((hops**-2).sum(axis=1)) - hops**-2
    inverse = np.linalg.inv(laplacian + 1)
    for _ in range(_ROUNDS):
        apart = np.hypot(*(along[:, None] - along for along in points.T))
        pull = 1 / (hops * np.maximum(apart, 1e-9))
        points = inverse @ (pull.sum(axis=1)[:, None] * points - pull @ points)
    span = np.maximum(np.ptp(points, axis=0), 1)
    return np.asarray(0.5 + (points - (points.min(axis=0) + points.max(axis=0)) / 2) / span)
