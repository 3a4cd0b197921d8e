"""A run's network, and a job's operator graph, coloured by ROR."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from tupleflow.experiments.figures import heat
from tupleflow.experiments.figures.heat import OVER, PALETTE, SHADES, UNLIMITED, shades_of
from tupleflow.experiments.figures.layers import Floats, Ints, Layers, arrange
from tupleflow.experiments.figures.style import INK, MUTED, SMALL, legend, short, size_of
from tupleflow.sim.output.numbers import digits
from tupleflow.sim.output.result import Result

MOST_EDGES = 1500  # If there are more, only the busiest are drawn.
_MOST_VECTOR_MARKS = 1200
_MOST_ARROWS = 120
_CALLOUTS = 3


def plot_network(ax: Axes, result: Result, *, key: bool = True) -> None:
    """Nodes and edges in the colour of their ROR. If there are many, the busiest are named."""
    nodes, edges = _with_exchanges(result), result.edges
    names, ror = nodes["name"].to_numpy(object), nodes["ror"].to_numpy(float)
    tails, heads = _ends(nodes, edges)
    layers = arrange(len(nodes), tails, heads)
    edge_ror = edges["ror"].to_numpy(float)
    busiest = np.lexsort((edges["input_rate"].to_numpy(float), np.nan_to_num(edge_ror)))
    drawn = busiest[-MOST_EDGES:]
    across, down = _room(ax, layers)
    size = float(np.clip(min(0.5 * across, 0.8 * down - 11), 0, 30))
    if not (named := size >= 7 and across >= 34):
        size = float(np.clip(min(across, down) * 0.85, 2, 16))
    _draw_edges(ax, layers, tails[drawn], heads[drawn], edge_ror[drawn])
    _draw_nodes(ax, layers.points, ror, size)
    if named:
        _name_nodes(ax, layers.points, [short(name, int(across / 6)) for name in names], ror, size)
    else:
        _call_out(ax, layers.points, names, ror)
    if key:
        _key(ax, np.concatenate([ror, edge_ror]))


def plot_operator_graph(ax: Axes, result: Result, *, key: bool = True) -> None:
    """A job's operators in the colour of their busiest subtask, and the tuple/s between them."""
    operators, nodes, edges = result.operators, _with_exchanges(result), result.edges
    count = len(operators)
    owner = pd.Index(operators["name"]).get_indexer(nodes["operator"])
    tails, heads = (owner[end] for end in _ends(nodes, edges))
    owned = (tails >= 0) & (heads >= 0) & (tails != heads)
    pairs, link = np.unique((tails * count + heads)[owned], return_inverse=True)
    rates = np.bincount(link, edges["input_rate"].to_numpy(float)[owned], len(pairs))
    tails, heads = np.divmod(pairs, count)
    layers, ror = arrange(count, tails, heads), operators["ror_max"].to_numpy(float)
    across, down = _room(ax, layers)
    size = float(np.clip(min(0.45 * across, 0.8 * down - 11), 3, 38))
    middles = _draw_edges(ax, layers, tails, heads, np.full(len(pairs), np.nan))
    _draw_nodes(ax, layers.points, ror, size)
    if size >= 7 and across >= 34:
        names = [
            f"{short(name, max(int(across / 6) - 4, 4))} \N{MULTIPLICATION SIGN}{subtasks}"
            for name, subtasks in zip(operators["name"], operators["parallelism"], strict=True)
        ]
        _name_nodes(ax, layers.points, names, ror, size)
    else:
        _call_out(ax, layers.points, operators["name"].to_numpy(object), ror)
    if across >= 75 and len(pairs) <= 24:
        for point, rate in zip(middles, rates, strict=True):
            _write(ax, f"{digits(rate)}/s", point, 6, va="bottom", color=MUTED)
    if key:
        _key(ax, ror)


def _with_exchanges(result: Result) -> pd.DataFrame:
    """The edges of a very wide job lead through exchanges, which count as nodes of their senders'
    operator."""
    nodes, edges = result.nodes, result.edges
    into = edges[~edges["target"].isin(nodes["name"])].drop_duplicates("target")
    if into.empty:
        return nodes
    senders = into["source"].map(nodes.set_index("name")["operator"])
    return pd.concat([nodes, pd.DataFrame({"name": into["target"], "operator": senders})])


def _ends(nodes: pd.DataFrame, edges: pd.DataFrame) -> tuple[Ints, Ints]:
    index = pd.Index(nodes["name"])
    # Speed trick: a wide job has millions of edges, and each name is looked up only once.
    (tails, sources), (heads, targets) = edges["source"].factorize(), edges["target"].factorize()
    return index.get_indexer(sources)[tails], index.get_indexer(targets)[heads]


def _room(ax: Axes, layers: Layers) -> tuple[float, float]:
    """Make `ax` a blank unit square, and give the width and height of a node's cell in points."""
    ax.set_axis_off()
    ax.set(xlim=(0, 1), ylim=(-0.01, 1.01))
    width, height = size_of(ax)
    return width / layers.columns, height / layers.rows


def _coolest_first(shades: Ints) -> list[int]:
    return sorted(set(shades.tolist()), key=lambda shade: (shade != UNLIMITED, shade))


def _draw_edges(ax: Axes, layers: Layers, tails: Ints, heads: Ints, ror: Floats) -> Floats:
    """Draw the edges, and return their midpoints. One that skips layers bends around them."""
    start, end, count = layers.points[tails], layers.points[heads], len(tails)
    skips = layers.depth[heads] - layers.depth[tails] > 1
    side = np.where(start[:, 1] + end[:, 1] >= 1, 1, -1)
    bow = np.column_stack([np.zeros(count), skips * side * 0.36 / layers.rows])
    along = np.linspace(0, 1, 13 if skips.any() else 2)[:, None, None]
    curves = start + along * (end - start) + 4 * along * (1 - along) * bow
    curves = np.concatenate([curves, np.full((1, count, 2), np.nan)]).swapaxes(0, 1)
    shades, width = shades_of(ror), float(np.clip(14 / (count + 1) ** 0.5, 0.35, 2))
    for shade in _coolest_first(shades):
        load = 0 if shade == UNLIMITED else shade / SHADES
        x, y = curves[shades == shade].reshape(-1, 2).T
        line = Line2D(x, y, color=PALETTE[shade], lw=width * (0.7 + load), zorder=1)
        line.set_alpha(1 if count <= _MOST_ARROWS else min(0.45 + load / 2, 1))
        ax.add_artist(line)
    if 0 < count <= _MOST_ARROWS:
        at = 0.5 if layers.rows == 1 else 0.68  # off the middle, where edges cross
        x, y = (start + at * (end - start) + 4 * at * (1 - at) * bow).T
        heading = end - start + 4 * (1 - 2 * at) * bow
        u, v = (heading / np.hypot(*(heading * ax.bbox.size).T)[:, None]).T
        ax.quiver(
            *(x, y, u, v),
            color=[PALETTE[shade] for shade in shades],
            angles="xy",
            pivot="middle",
            units="inches",
            scale_units="inches",
            scale=np.hypot(u, v) / (0.04 + width / 30),
            width=0.01 + width / 200,
            headwidth=5,
            headlength=5.5,
            headaxislength=4.5,
            zorder=1,
        )
    return np.asarray((start + end) / 2 + bow)


def _draw_nodes(ax: Axes, points: Floats, ror: Floats, size: float) -> None:
    shades, many = shades_of(ror), len(points) > _MOST_VECTOR_MARKS
    for shade in _coolest_first(shades):
        hot = many and 0.9 * SHADES <= shade <= OVER
        x, y = points[shades == shade].T
        dots = heat.dots(x, y, shade, size * (1.3 if hot else 1))
        dots.set(rasterized=many, clip_on=False, markeredgewidth=0.6 if size > 6 else 0)
        ax.add_artist(dots)


def _name_nodes(ax: Axes, points: Floats, names: Sequence[str], ror: Floats, size: float) -> None:
    for point, name, share in zip(points, names, ror, strict=True):
        _write(ax, name, point, -size / 2 - 2, va="top", color=INK)
        if size >= 24 and not np.isnan(share):
            _write(ax, f"{share:.0%}", point, 0, va="center_baseline", color=heat.ink_on(share))


def _write(ax: Axes, text: str, point: Floats, lift: float, **style: Any) -> None:
    """Write `text` centred, `lift` typographic points above `point`."""
    y = point[1] + lift * ax.figure.dpi / 72 / ax.bbox.height
    ax.text(point[0], y, text, ha="center", fontsize=SMALL, parse_math=False, **style)


def _call_out(ax: Axes, points: Floats, names: Any, ror: Floats) -> None:
    """Name the busiest nodes below the picture, each with a line to its dot."""
    busiest = np.argsort(-np.nan_to_num(ror), kind="stable")[:_CALLOUTS]
    busiest = busiest[ror[busiest] > 0]
    ax.set_ylim(bottom=-0.09)
    foot, apart = -0.14, 0.25
    for at, node in enumerate(busiest[np.argsort(points[busiest, 0])]):
        x, y = points[node]
        foot = min(max(x, foot + apart), 0.89 - apart * (len(busiest) - 1 - at))
        ax.add_artist(Line2D([x, foot], [y, -0.035], color=INK, lw=0.6, zorder=3))
        ax.add_artist(Line2D([x], [y], marker="o", ms=10, mfc="none", mec=INK, zorder=3))
        label = f"{short(names[node])}: {ror[node]:.0%}"
        _write(ax, label, np.array([foot, -0.04]), 0, va="top", color=INK)


def _key(ax: Axes, ror: Floats) -> None:
    entries = heat.scale_of(ror)
    legend(ax, list(entries.values()), list(entries), len(entries))
