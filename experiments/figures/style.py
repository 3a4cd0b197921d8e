"""Colours, axes and legends that all plots share."""

from collections.abc import Collection, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from tupleflow.experiments.analysis.units import UNITS, formatted, is_share, is_time
from tupleflow.sim.output.numbers import seconds

INK, MUTED, FAINT = "#1f2933", "#667080", "#e3e7ec"
# Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#333333", "#999933")
BLUE, ORANGE, GREEN, RED = COLOURS[:4]
SMALL = 9  # points
LETTER = 5.5  # the usual width of one of that size

_LABELS = {
    "throughput": "throughput (tuple/s)",
    "input_rate": "input rate (tuple/s)",
    "latency_mean": "mean latency",
    "latency_p50": "median latency",
    "latency_p99": "p99 latency",
    "max_ror": "highest ROR",
    "planned_max_ror": "highest planned ROR",
    "node_ror": "mean node ROR",
    "edge_ror": "mean edge ROR",
    "ror": "ROR",
    "ror_max": "ROR of the busiest subtask",
    "lbr": "LBR",
    "jain": "Jain's index",
    "dropped": "tuples dropped",
    "subtask_seconds": "subtask-seconds",
    "time_over_target": "time over the latency target",
    "own_error": "the sketch's own error",
    "added_error": "error added by drops and lateness",
    "synopsis_bytes": "bytes of a synopsis",
    "max_load": "highest sustained load",
    "cost_per_hour": "cost an hour",
    "watts": "power",
    "network_bytes_per_s": "network traffic",
    "bottleneck_ror": "ROR of the bottleneck",
}
_LOG_SPREAD = 40  # Values further apart than this factor get a logarithmic axis.


def label_of(key: str) -> str:
    """What a summary's key is called on an axis or a page."""
    return _LABELS.get(key, key.replace("_", " "))


def short(name: object, most: int = 22) -> str:
    """A name that fits a plot. Names often differ only at their end, so the middle is cut."""
    text = "".join(each if each.isprintable() else " " for each in str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def frame(ax: Axes, x: str = "", y: str = "", grid: Literal["x", "y"] = "y") -> None:
    """Label the axes, and replace the frame with a base line and a faint grid."""
    ax.set_xlabel(x, parse_math=False, color=MUTED)
    ax.set_ylabel(y, parse_math=False, color=MUTED)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(MUTED)
    ax.tick_params(bottom=False, left=False, labelsize=SMALL, labelcolor=INK, pad=1)
    ax.grid(axis=grid, color=FAINT)
    ax.set_axisbelow(True)


def scale(ax: Axes, which: Literal["x", "y"], key: str = "", log: bool = False) -> None:
    """Give an axis a few ticks, in the unit of `key`. Call it when all has been drawn."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    if log:
        ax.set(**{f"{which}scale": "log"})
        axis.set_major_locator(FixedLocator(_log_ticks(*axis.get_view_interval())))
        axis.set_minor_locator(NullLocator())
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(key, value)))


def spreads_widely(values: Any) -> bool:
    values = np.asarray(values, float)
    values = values[np.isfinite(values)]
    return bool(len(values) and values.min() > 0 and values.max() > _LOG_SPREAD * values.min())


def from_zero(ax: Axes) -> None:
    low, high = ax.dataLim.intervaly
    if low >= 0:
        ax.set_ylim(0, 1.08 * high if high > 0 else 1)


def legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str], columns: int = 4) -> None:
    """A legend above the plot, where it hides nothing. Matplotlib is slow to find a place."""
    made = ax.legend(
        handles,
        labels,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize=SMALL,
        borderaxespad=0.1,
        borderpad=0.1,
        labelspacing=0.2,
        handlelength=1.4,
        handletextpad=0.4,
        columnspacing=1.1,
    )
    for text in made.get_texts():
        text.set_parse_math(False)


def size_of(ax: Axes) -> tuple[float, float]:
    """Its width and height in points."""
    width, height = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    return width, height


def columns_for(ax: Axes, labels: Collection[str]) -> int:
    """The most columns of a legend that fit above `ax`."""
    widths, room = [26 + LETTER * len(label) for label in labels], size_of(ax)[0]
    fits = (
        count
        for count in range(len(widths), 1, -1)
        if sum(column.max() for column in np.array_split(widths, count)) <= room
    )
    return next(fits, 1)


def say(ax: Axes, sentence: str) -> None:
    """Show a message in place of a plot that has no data."""
    ax.set_axis_off()
    ax.text(0.5, 0.5, sentence, ha="center", va="center", color=MUTED, transform=ax.transAxes)


def _tick(key: str, value: float) -> str:
    if is_share(key):
        return f"{100 * value:.6g}%"
    if is_time(key):
        return seconds(value) if value else "0"
    if key in UNITS:
        return formatted(key, value) if value else "0"
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.6g}{suffix}"
    return f"{round(value, 12):.6g}"


def _log_ticks(low: float, high: float) -> list[float]:
    powers = range(int(np.floor(np.log10(low))), int(np.ceil(np.log10(high))) + 1)
    for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        ticks = [step * 10.0**power for power in powers for step in steps]
        ticks = [tick for tick in ticks if low <= tick <= high]
        if len(ticks) <= 6:
            break
    return ticks[:: 1 + len(ticks) // 7]
