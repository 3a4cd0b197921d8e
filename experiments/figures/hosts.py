"""A cluster's busiest hosts and links, and what fills each host's cores."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from tupleflow.experiments.figures import style
from tupleflow.experiments.figures.style import COLOURS, FAINT, INK, LETTER, MUTED, SMALL
from tupleflow.sim.output.numbers import digits
from tupleflow.sim.output.result import Result

MOST_HOSTS = 16
NO_CLUSTER = "This run has no cluster."
_OTHERS, _REST = "#8792a2", "#c4c9d0"
_ROOM_FOR_CORES = 110  # points
_TEXT: dict[str, Any] = {"va": "center_baseline", "fontsize": SMALL, "parse_math": False}
_LIGHT = (COLOURS[1], COLOURS[4], COLOURS[5])


def busiest_hosts(result: Result) -> pd.DataFrame:
    """The table `hosts`, from the highest share of cores down."""
    hosts = result.hosts
    return hosts.iloc[np.lexsort((-hosts["subtasks"], -hosts["cpu"].round(9)))]


def busiest_links(result: Result) -> pd.DataFrame:
    """The table `links`, from the highest ROR down, and then by traffic."""
    links = result.links
    ror, traffic = (links[name].to_numpy(float) for name in ("ror", "bytes_per_s"))
    return links.iloc[np.lexsort((-traffic.round(3), -np.nan_to_num(ror).round(9)))]


def cores_by_operator(result: Result, hosts: pd.DataFrame) -> pd.DataFrame:
    """The cores that each operator (or node of a network) took on each of these hosts.

    A subtask counts on its last host, so after a move they are cut to what the host really used.
    """
    nodes = result.nodes
    owner, cores = nodes["operator"].fillna(nodes["name"]), nodes["cpu"]
    if "operators" in result.tables:  # After a rescale, not every subtask ran for the whole time.
        total = owner.map(result.operators.set_index("name")["cores"])
        cores = cores * total / cores.groupby(owner).transform("sum")
    shown = nodes["host"].isin(hosts["name"]) & (cores > 0)
    table = cores[shown].groupby([nodes["host"], owner]).sum().unstack(fill_value=0)
    table = table.reindex(index=hosts["name"], columns=owner[shown].unique(), fill_value=0)
    busy, summed = (hosts["cpu"] * hosts["cores"]).to_numpy(float), table.sum(axis="columns")
    return table.mul(np.minimum(busy / np.maximum(summed.to_numpy(float), 1e-300), 1), axis="index")


def plot_host_cores(ax: Axes, result: Result, most: int = MOST_HOSTS) -> None:
    """The share of each host's cores that each operator takes, for the `most` busiest hosts."""
    if "hosts" not in result.tables:
        return style.say(ax, NO_CLUSTER)
    hosts = busiest_hosts(result).head(most)
    cores, cpu = hosts["cores"].to_numpy(float), hosts["cpu"].to_numpy(float)
    shares = cores_by_operator(result, hosts).div(cores, axis="index")
    rows, longest, width = np.arange(len(hosts)), max(1, cpu.max()), style.size_of(ax)[0]
    scale = max(width - _ROOM_FOR_CORES, width / 2) / longest  # points to the whole of a host
    ax.set(xlim=(0, width / scale), ylim=(len(rows) - 0.4, -0.6), yticks=[])
    idle = _bars(ax, rows, 0 * cpu, np.ones(len(rows)), FAINT)
    entries = _stack(ax, shares, scale)
    if (cpu - (summed := shares.to_numpy(float).sum(axis=1)) > 0.002).any():
        moves = {"failovers", "rescales"} & {*result.tables}
        label = "background or moved" if moves else "background"
        entries.append((_bars(ax, rows, summed, cpu, _REST), label))
    for row, name in enumerate(hosts["name"]):
        busy = digits(round(cpu[row] * cores[row], 3))
        words = f"{busy} of {cores[row]:,g} {'core' if cores[row] == 1 else 'cores'}"
        ax.text(-6 / scale, row, style.short(name, 18), ha="right", color=INK, **_TEXT)
        ax.text(longest + 6 / scale, row, words, color=MUTED, **_TEXT)
    if longest > 1.001:
        ax.axvline(1, color=INK, lw=1, ls="--")
    cut = f" (the busiest {len(hosts):,} of {len(result.hosts):,} hosts)"
    style.frame(ax, "share of the host's cores" + cut * (len(hosts) < len(result.hosts)), grid="x")
    style.scale(ax, "x", "cpu")
    ax.set_xticks([tick for tick in ax.get_xticks() if 0 <= tick <= longest + 1e-9])
    ax.spines["bottom"].set_bounds(0, longest)
    handles, labels = zip(*entries, (idle, "idle"), strict=True)
    return style.legend(ax, handles, labels, style.columns_for(ax, labels))


def _stack(ax: Axes, shares: pd.DataFrame, scale: float) -> list[tuple[PolyCollection, str]]:
    """The largest operators get a colour each, and the others share one. Give their legend."""
    is_large = shares.columns.isin(shares.sum().nlargest(len(COLOURS)).index)
    shares, coloured = shares.iloc[:, np.argsort(~is_large, kind="stable")], int(is_large.sum())
    rows, parts = np.nonzero(widths := shares.to_numpy(float))
    right = widths.cumsum(axis=1)[rows, parts]
    left, shades = right - widths[rows, parts], np.minimum(parts, coloured)
    colours, labels = [*COLOURS[:coloured], _OTHERS], [style.short(name, 16) for name in shares]
    labels[coloured:] = [f"{len(labels) - coloured:,} more"]
    letters = ((right - left) * scale / LETTER).astype(int) - 1
    for at in np.flatnonzero(
        letters >= np.minimum([len(name) for name in shares.columns], 7)[parts]
    ):
        name = style.short(shares.columns[parts[at]], letters[at])
        ink = INK if colours[shades[at]] in _LIGHT else "white"
        ax.text((left[at] + right[at]) / 2, rows[at], name, ha="center", color=ink, **_TEXT)
    return [
        (_bars(ax, rows[own], left[own], right[own], colour), label)
        for at, (colour, label) in enumerate(zip(colours, labels, strict=True))
        if (own := shades == at).any()
    ]


def _bars(ax: Axes, rows: Any, left: Any, right: Any, colour: str) -> PolyCollection:
    x, y = np.array([left, right, right, left]).T, rows[:, None] + [-0.38, -0.38, 0.38, 0.38]
    outlines = np.where(
        right - left > ax.get_xlim()[1] / 200, 0.5, 0
    )  # They would hide a thin one.
    bars = PolyCollection(list(np.dstack([x, y])), fc=colour, ec="white", lw=outlines)
    ax.add_collection(bars, autolim=False)
    return bars
