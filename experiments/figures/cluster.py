"""A run's cluster as a graph: hosts coloured by CPU, and links by ROR."""

from collections.abc import Mapping
from itertools import islice, product
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.lines import Line2D

from tupleflow.experiments.analysis.units import formatted
from tupleflow.experiments.figures import heat, style
from tupleflow.experiments.figures.graphs import MOST_EDGES
from tupleflow.experiments.figures.hosts import NO_CLUSTER, busiest_hosts, busiest_links
from tupleflow.experiments.figures.layers import Floats
from tupleflow.experiments.figures.sites import Layout, lay_out
from tupleflow.experiments.figures.style import INK, LETTER, MUTED, SMALL
from tupleflow.sim.output.result import Result
from tupleflow.sim.output.verdict import what_binds

Points = Mapping[str, Floats]

_TRAFFIC = LinearSegmentedColormap.from_list("traffic", ["#dde1e6", "#39424e"])
_HALO = "#f7a8d8"
_SWITCH: dict[str, Any] = {"ls": "", "marker": "s", "mfc": MUTED, "mec": "white"}
_UNUSED: dict[str, Any] = {"ls": "", "marker": "o", "mfc": "white", "mec": "#aab1ba"}
_SWITCH_SIZE = 9  # points, like every length here
_BUSIEST_LINKS = 10  # are drawn, however many hosts there are
_MOST_NAMES = 80
_LONGEST_NAME, _LONGEST_UPRIGHT = 22, 12
_SIDES = np.array([(0, -1), (1, 0), (-1, 0), (0, 1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_ALIGNED = {0: "center", 1: "left", -1: "right"}
_NAME: dict[str, Any] = {"fontsize": SMALL, "color": INK, "parse_math": False}


def plot_cluster(ax: Axes, result: Result, *, key: bool = True) -> None:
    """Hosts in the colour of their CPU. Each half of a link is the direction that its arrow shows,
    in the colour of its ROR or, if it has no limit, in a grey that is darker for more traffic."""
    if "hosts" not in result.tables:
        return style.say(ax, NO_CLUSTER)
    hosts, links = busiest_hosts(result).set_index("name"), busiest_links(result)
    marked = _bottleneck(result)
    graph: nx.Graph[str] = nx.Graph()
    graph.add_nodes_from(result.hosts["name"])
    graph.add_edges_from(zip(result.links["source"], result.links["target"], strict=True))
    ends = links[links["bytes_per_s"] > 0].head(_BUSIEST_LINKS)[["source", "target"]]
    wanted = list(dict.fromkeys([*marked, hosts.index[0], *ends.to_numpy().flat, *hosts.index]))
    layout = lay_out(graph, wanted, _top_tier(hosts))
    points, size, upright = _fit(ax, layout)
    drawn = hosts[hosts.index.isin(points)]
    among = links[links["source"].isin(points) & links["target"].isin(points)]
    links = among.head(MOST_EDGES)

    lines = _halves(links, points, layout.leaves is not None)
    limited = links["ror"].dropna()
    entries = heat.scale_of(np.append(drawn["cpu"], limited), "CPU" + ", ROR" * (len(limited) > 0))
    entries |= _draw_links(ax, links, lines, float(np.clip(size / 7, 1.3, 3)))
    entries |= _draw_sites(ax, drawn, points, size)
    if len(marked) == 2:
        at = ((links["source"] == marked[0]) & (links["target"] == marked[1])).argmax()
        ax.add_artist(Line2D(*lines[at].T, color=_HALO, lw=11, solid_capstyle="round", zorder=0))
    elif marked:
        ax.plot(*points[marked[0]], "o", color=_HALO, ms=size + 11, zorder=1.5, clip_on=False)
    if marked:
        words = style.short(what_binds(result.summary), 50)
        entries[f"bottleneck: {words}"] = Line2D([], [], color=_HALO, lw=7, solid_capstyle="butt")
    ranked = {name: points[name] for name in [*wanted, *points] if name in points}
    sizes = np.array([size if name in drawn.index else min(size, _SWITCH_SIZE) for name in ranked])
    sizes[0] += 8 * (len(marked) == 1)  # Its name goes outside its halo.
    _name_sites(ax, ranked, sizes, lines, upright)
    cuts = [f"the busiest {MOST_EDGES:,} directions of links"] * (len(links) < len(among))
    if len(drawn) < len(hosts):
        cuts.insert(0, f"{len(drawn):,} of {len(hosts):,} hosts (the busiest, and what joins them)")
    if cuts:
        ax.text(0, 0, f"Showing {' and '.join(cuts)}.", color=MUTED, fontsize=SMALL)
    if key:
        style.legend(ax, list(entries.values()), list(entries), style.columns_for(ax, entries))
    return None


def _bottleneck(result: Result) -> list[str]:
    """The two ends of the link that binds, or else the host of what does."""
    binds, name = result.summary.get("binds"), result.summary.get("bottleneck")
    links, nodes = result.links, result.nodes
    if binds == "link":
        return list(links.loc[links["name"] == name, ["source", "target"]].head(1).to_numpy().flat)
    if binds != "cores":
        own = nodes[nodes["operator"].fillna(nodes["name"]) == name]
        name = own.sort_values("ror")["host"].iloc[-1] if len(own) else None
    return [str(name)] if name in set(result.hosts["name"]) else []


def _top_tier(hosts: pd.DataFrame) -> str | None:
    """The largest host, if it has a tier to itself, as a fog's cloud does."""
    largest = str(hosts["cores"].idxmax())
    return largest if (hosts["tier"] == hosts["tier"][largest]).sum() == 1 else None


def _fit(ax: Axes, layout: Layout) -> tuple[Points, float, bool]:
    """Make `ax` a blank sheet. Give each site's place on it, the size of a host, and whether the
    names of a tree's leaves must stand upright."""
    ax.set_axis_off()
    width, height = style.size_of(ax)
    ax.set(xlim=(0, width), ylim=(0, height))
    if layout.leaves and layout.levels:
        column = width / layout.leaves
        size = float(np.clip(min(0.75 * column, 0.36 * height / layout.levels), 6, 34))
        name = LETTER * min(max(map(len, layout.points)), _LONGEST_UPRIGHT)
        upright = name > column
        side, foot = max(0, (width - 150 * layout.leaves) / 2), name if upright else 0
    else:
        size = float(np.clip(0.25 * (width * height / len(layout.points)) ** 0.5, 6, 30))
        side, foot, upright = max(40, (width - 150 * len(layout.points)) / 2), 0, False
    low, high = np.array([[side, foot + size / 2 + 20], [width - side, height - size / 2 - 14]])
    return {name: low + at * (high - low) for name, at in layout.points.items()}, size, upright


def _halves(links: pd.DataFrame, points: Points, is_tree: bool) -> Floats:
    """For each direction, three points from its source to where it meets the other direction.

    A tree's links fan out and then drop, so that their arrows stand apart.
    """
    start, end = (np.reshape([points[n] for n in links[e]], (-1, 2)) for e in ("source", "target"))
    meet = (start + end) / 2
    bend = start + 0.01 * (meet - start)
    if is_tree:
        down = start[:, 1:] > end[:, 1:]
        child, rise = np.where(down, end, start), np.abs(start - end) * [0, 1]
        meet, bend = child + 0.46 * rise, child + np.where(down, 0.68, 0.01) * rise
    return np.stack([start, bend, meet], axis=1)


def _draw_links(ax: Axes, links: pd.DataFrame, lines: Floats, width: float) -> dict[str, Artist]:
    ror, traffic = links["ror"].to_numpy(float), links["bytes_per_s"].to_numpy(float)
    unlimited = np.isnan(ror)
    most = traffic[unlimited].max(initial=0)
    load = np.where(unlimited, traffic / (most or 1), np.minimum(ror, 1))
    colours = np.where(
        unlimited[:, None], _TRAFFIC(load), to_rgba_array(heat.PALETTE)[heat.shades_of(ror)]
    )
    widths, tips, heading = width * (0.6 + 0.7 * load), lines[:, 2], lines[:, 2] - lines[:, 1]
    length = np.maximum(np.hypot(*heading.T), 1e-9)
    head = heading * (np.minimum(3 + 2 * widths, length / 2) / length)[:, None]
    wing, necks = head[:, ::-1] * [0.5, -0.5], tips - head
    shafts = np.concatenate([lines[:, :2], necks[:, None] + 0.1 * head[:, None]], axis=1)
    arrows = np.stack([tips, necks + wing, necks - wing], axis=1)
    # Reversed, so that the busiest are on top.
    ax.add_artist(
        LineCollection(list(shafts[::-1]), colors=colours[::-1], lw=widths[::-1], zorder=1)
    )
    ax.add_artist(PolyCollection(list(arrows[::-1]), facecolors=colours[::-1], lw=0, zorder=1))
    darkest = Line2D([], [], color=_TRAFFIC(1.0), lw=3, solid_capstyle="butt")
    return {f"{formatted('bytes_per_s', most)}, no limit": darkest} if most else {}


def _draw_sites(ax: Axes, hosts: pd.DataFrame, points: Points, size: float) -> dict[str, Artist]:
    used = hosts.loc[(hosts["subtasks"] > 0) | (hosts["cpu"] > 0), "cpu"]
    shades, entries = heat.shades_of(used.to_numpy(float)), {}
    for shade in np.unique(shades):
        x, y = np.transpose([points[name] for name in used.index[shades == shade]])
        ax.add_artist(heat.dots(x, y, shade, size))
    for name, cpu in used.items() if size >= 24 else ():
        look: dict[str, Any] = {"ha": "center", "va": "center_baseline", "fontsize": SMALL - 1}
        x, y = points[str(name)]
        ax.text(x, y, f"{cpu:.0%}", color=heat.ink_on(cpu), **look)
    for label, names, look, ms in (
        ("unused host", hosts.index.difference(used.index), _UNUSED, size),
        ("switch", [name for name in points if name not in hosts.index], _SWITCH, _SWITCH_SIZE),
    ):
        if len(names):
            x, y = np.transpose([points[name] for name in names])
            ax.add_artist(Line2D(x, y, ms=min(ms, size), **look))
            entries[label] = Line2D([], [], ms=8, **look)
    return {**entries}


def _name_sites(ax: Axes, points: Points, sizes: Floats, lines: Floats, upright: bool) -> None:
    """Put each name in turn beside its site, if there is a place where it hides no other.

    The sides from which none of the site's links leaves come first.
    """
    centres, sheet = np.array(list(points.values())), (ax.get_xlim()[1], ax.get_ylim()[1])
    taken = np.stack([centres, np.column_stack([sizes, sizes]) / 2], axis=1)
    top, leaving = centres[:, 1].max(), lines[:, 1] - lines[:, 0]
    angles = np.arctan2(*leaving.T)[:, None] - np.arctan2(*_SIDES.T)
    in_the_way = np.maximum(np.cos(angles) * np.where(_SIDES[:, 0], 1, 1.4), 0.6)  # Names are wide.
    for name, centre, size in islice(zip(points, centres, sizes, strict=True), _MOST_NAMES):
        own = in_the_way[(lines[:, 0] == centre).all(axis=1)]
        stands = bool(upright and len(own) == 1 and centre[1] < top)
        sides = _SIDES[np.argsort(own.max(axis=0, initial=0), kind="stable")]
        for side, most in product(sides, (_LONGEST_NAME, _LONGEST_UPRIGHT)[stands:]):
            text = style.short(name, most)
            half = (
                np.array([LETTER * len(text) + 2 * (not stands), SMALL + 1])[:: -1 if stands else 1]
                / 2
            )
            at = centre + side * (half + size / 2 + 1)
            hides = (np.abs(taken[:, 0] - at) < taken[:, 1] + half).all(axis=1).any()
            if not hides and (at >= half).all() and (at + half <= sheet).all():
                taken = np.append(taken, [[at, half]], axis=0)
                ha, va = ("center", "top") if stands else (_ALIGNED[side[0]], "center")
                x, y = at - half * ([0, -1] if stands else [side[0], 0])
                ax.text(x, y, text, ha=ha, va=va, rotation=90 * stands, **_NAME)
                break
