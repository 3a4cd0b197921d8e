"""A sweep's means, with their 95% intervals."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from tupleflow.experiments.analysis.units import is_time
from tupleflow.experiments.figures import style
from tupleflow.models.errors import InputError, unknown

MARKERS = "osD^vPXh"
_MOST_TICKS = 8


def keys_of(aggregate: pd.DataFrame) -> list[str]:
    """The swept keys, which come before the count of runs."""
    columns = list(aggregate.columns)
    if "runs" not in columns:
        raise InputError("plot the means of a sweep, not its runs: tupleflow.aggregate(runs)")
    return columns[: columns.index("runs")]


def is_numeric(values: "pd.Series[Any]") -> bool:
    return values.dtype.kind in "iuf"


def setting(key: str, value: object) -> str:
    return f"{key}={value:.10g}" if isinstance(value, float) else f"{key}={value}"


def curves(aggregate: pd.DataFrame, by: Sequence[str]) -> dict[str, list[int]]:
    """The positions of the rows that share their values of the keys `by`, under a label."""
    found: dict[str, list[int]] = {}
    columns = {key: aggregate[key].tolist() for key in by if aggregate[key].nunique() > 1}
    for row in range(len(aggregate)):
        parts = (
            values[row] if isinstance(values[row], str) else setting(key, values[row])
            for key, values in columns.items()
        )
        found.setdefault(", ".join(parts), []).append(row)
    return found


def plot_sweep(ax: Axes, aggregate: pd.DataFrame, x: str, figure: str, *, key: bool = True) -> None:
    """One `figure` of the summary over the swept key `x`, a curve for each value of the other keys.

    A hollow marker is a configuration that was overloaded in some run.
    """
    keys = keys_of(aggregate)
    if x not in keys:
        raise unknown("swept key", x, keys)
    if f"{figure}_mean" not in aggregate:
        known = (name.removesuffix("_mean") for name in aggregate.columns[len(keys) + 1 :: 3])
        raise unknown("figure", figure, list(known))
    mean, low, high = (aggregate[f"{figure}_{s}"].to_numpy(float) for s in ("mean", "low", "high"))
    if not np.isfinite(mean).any():
        return style.say(ax, "No run has this figure.")
    log = is_time(figure) and style.spreads_widely(mean)
    if log:  # Such an axis has no zero.
        low = np.maximum(low, np.nanmin(mean) / 2)
    hollow = np.zeros(len(mean), bool)
    if "saturated_mean" in aggregate:
        hollow = aggregate["saturated_mean"].to_numpy(float) > 0
    numeric, groups = is_numeric(aggregate[x]), curves(aggregate, [k for k in keys if k != x])
    codes, names = pd.factorize(aggregate[x])
    places = aggregate[x].to_numpy(float) if numeric else codes.astype(float)
    handles = []
    looks = zip(cycle(style.COLOURS), cycle(MARKERS))
    for at, (group, (colour, marker)) in enumerate(zip(groups.values(), looks, strict=False)):
        rows = np.array(group)[np.argsort(places[group])]
        where = places[rows] + (0 if numeric else 0.6 * ((at + 0.5) / len(groups) - 0.5))
        # Later curves are thinner, so that equal ones all stay in sight.
        weight = 1 + numeric * 0.5 * (len(groups) - 1 - at) / max(len(groups) - 1, 1)
        size = weight * (4.5 if len(rows) <= 20 else 2.5)
        look: dict[str, Any] = {"color": colour, "marker": marker, "ms": size, "clip_on": False}
        look["zorder"] = 2 + at / len(groups)
        if np.isfinite(low[rows]).any():
            ends = np.column_stack([low[rows], high[rows], np.full(len(rows), np.nan)])
            ax.plot(where.repeat(3), ends.ravel(), color=colour, lw=1.2)
            if numeric:
                ax.fill_between(where, low[rows], high[rows], color=colour, alpha=0.15, lw=0)
        handles += ax.plot(where, mean[rows], ls="-" if numeric else "", lw=1.2 * weight**2, **look)
        if (full := hollow[rows]).any():
            ax.plot(where[full], mean[rows][full], ls="", mfc="white", **look)
    style.frame(ax, x, style.label_of(figure))
    if not log:
        style.from_zero(ax)
    style.scale(ax, "y", figure, log)
    if np.isfinite(mean).all() and not (log or is_time(figure)) and (mean % 1 == 0).all():
        ax.locator_params("y", integer=bool(mean.max() > 1))
    if numeric:
        style.scale(ax, "x", log=style.spreads_widely(places))
        swept = np.unique(places)
        if len(swept) <= 6 and (np.diff(swept) > np.ptp(swept) / 12).all():
            ax.set_xticks(swept)
    else:
        _name_ticks(ax, list(names))
    labels = [style.short(label, 28) for label in groups] if len(groups) > 1 else []
    handles = handles[: len(labels)]
    if hollow.any():
        handles.append(Line2D([], [], ls="", marker="o", mfc="white", color=style.MUTED))
        labels.append("overloaded")
    if key and labels:
        style.legend(ax, handles, labels, 3)
    return None


def _name_ticks(ax: Axes, names: Sequence[object]) -> None:
    shown = range(0, len(names), -(-len(names) // _MOST_TICKS))
    room = int(style.size_of(ax)[0] / 5 / len(shown))
    labels = [style.short(names[at], max(room, 6)) for at in shown]
    ax.set_xticks(shown, labels, parse_math=False)
    ax.set_xlim(-0.5, len(names) - 0.5)
