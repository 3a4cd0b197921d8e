"""Plots of the pipeline. Each takes a Matplotlib `ax` first."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from tupleflow.experiments.figures import style
from tupleflow.sim.output.result import Result


def plot_lines(
    ax: Axes, table: pd.DataFrame, columns: Mapping[Any, str], x: str, y: str, key: str = ""
) -> None:
    """`columns`, each under its label, against the table's index. `key` gives their unit."""
    marker = "o" if len(table) < 25 else ""
    lines = [
        ax.plot(table[column].dropna(), color=colour, lw=1.3, marker=marker, ms=3)[0]
        for column, colour in zip(columns, style.COLOURS, strict=False)
    ]
    style.frame(ax, x, y)
    if not (log := key == "latency" and style.spreads_widely(table[list(columns)])):
        style.from_zero(ax)
    style.scale(ax, "y", key, log=log)
    style.scale(ax, "x")
    if len(lines) > 1:
        style.legend(ax, lines, list(columns.values()), columns=5)


def plot_placement(ax: Axes, result: Result, kind: str) -> None:
    """A box for each host whose name starts with `kind`, with the subtasks that began there."""
    began = result.nodes[result.nodes["ror"].notna()].set_index("name")["host"]
    if "failovers" in result.tables:
        began.update(result.failovers.groupby("subtask")["from"].first())
    hosts = began[began.str.startswith(kind)].reset_index().groupby("host")["name"]
    ax.set_axis_off()
    ax.set(xlim=(0, len(hosts)), ylim=(hosts.size().max() + 1.7, 0))
    for at, (host, names) in enumerate(hosts):
        ax.bar(at + 0.5, len(names) + 1.6, 0.94, color=style.FAINT)
        for row, name in enumerate([host, *names]):
            weight = "normal" if row else "bold"
            ax.text(
                at + 0.08, row + 1, str(name), size=style.SMALL, weight=weight, parse_math=False
            )


def plot_splitting(ax: Axes, table: pd.DataFrame) -> None:
    """Sessions found for each real visit, from `studies.under_drop`."""
    columns = {"sessions_a_visit": ""}
    plot_lines(ax, table.set_index("rate"), columns, "clicks a second", "sessions for each visit")
    ax.set_ylim(bottom=1)


def plot_accuracy(ax: Axes, table: pd.DataFrame) -> None:
    """Clicks lost, and next clicks predicted, from `studies.under_drop`."""
    columns = {"next_click_share": "next clicks predicted", "lost_share": "clicks lost"}
    plot_lines(ax, table.set_index("rate"), columns, "clicks a second", "", "lost_share")
