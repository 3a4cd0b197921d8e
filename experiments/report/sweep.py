"""The report of a sweep."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tupleflow.experiments.analysis.intervals import with_interval
from tupleflow.experiments.figures.style import COLOURS, MUTED, label_of
from tupleflow.experiments.figures.sweep import curves, is_numeric, plot_sweep, setting
from tupleflow.experiments.report.page import Page

_USUAL = (
    *("subtask_seconds", "time_over_target", "rescales"),
    *("max_load", "hosts", "cost_per_hour", "subtasks", "latency_p99", "throughput"),
    *("flows_accepted", "dropped", "max_ror", "makespan", "catch_up"),
    *("watts", "network_bytes_per_s", "lbr", "node_ror", "edge_ror"),
)
_NOT_FIGURES = ("cpu_s", "duration", "warmup", "replications")
_SYMBOLS = "●■◆▲▼✚✖⬢"  # as the markers of the curves
_MOST_FIGURES = 6
_MOST_PLOTS = 8  # in all, but each swept key gets at least two
_MOST_ROWS = 60
_MOST_NOTES = 8


def write_sweep_report(
    runs: pd.DataFrame,
    aggregate: pd.DataFrame,
    swept_keys: Sequence[str],
    path: str | Path,
    *,
    differences: pd.DataFrame | None = None,
    show: Sequence[str] = (),
    failed: int = 0,
) -> None:
    """Write one offline HTML file, from the finished `runs` and their means.

    `show` names the figures to draw first; `failed` counts the runs that gave no result.
    """
    keys, shown = list(swept_keys), _figures(aggregate, len(swept_keys), show)
    page = Page("tupleflow sweep")
    page.verdict(_verdict(runs, aggregate, keys, failed), alarm=failed > 0)
    page.notes(_notes(runs, aggregate))
    varied = [key for key in keys if aggregate[key].nunique() > 1]
    named = [key for key in varied if not is_numeric(aggregate[key])]
    for key in sorted(varied, key=named.__contains__):
        _section(page, aggregate, key, varied, shown[: max(_MOST_PLOTS // len(varied) // 2, 1) * 2])
    if not varied:
        first = aggregate.head(1)
        page.facts({label_of(figure): _cells(first, figure)[0] for figure in shown})
        page.heading("Runs")
        page.table(runs[[name for name in ("seed", "replication", *shown) if name in runs]], 30)
    else:
        page.heading("Means")
        extra = ["saturated"] if _overloaded(aggregate).any() else []
        page.table(_table(aggregate, [*keys, "runs"], [*shown, *extra]), _MOST_ROWS, units=False)
    if differences is not None and len(differences):
        page.heading("Paired differences")
        page.text(
            "Each configuration minus its baseline, on the same random numbers. "
            "A star marks a difference whose 95% interval excludes zero."
        )
        chosen = differences[differences["compared"].isin(named or keys)]
        page.table(_table(chosen, [*keys, "baseline"], shown, signed=True), _MOST_ROWS, units=False)
    page.save(path)


def _figures(aggregate: pd.DataFrame, keys: int, show: Sequence[str]) -> list[str]:
    """The figures worth a plot: those asked for, then the usual ones that the sweep changes."""
    means = aggregate.iloc[:, keys + 1 :: 3]
    values = means.to_numpy(float)
    highest = np.fmax.reduce(values)
    spread = (highest - np.fmin.reduce(values)) / np.fmax(np.abs(highest), 1)
    names = (name.removesuffix("_mean") for name in means.columns)
    known = {name: by for name, by in zip(names, spread, strict=True) if not np.isnan(by)}
    usual = [name for name in _USUAL if name in known]
    if "max_ror" not in known:  # not a simulation
        usual += [name for name in known if name not in _NOT_FIGURES]
    changed = [name for name in usual if known[name] > 1e-12]
    asked = [name for name in show if name in known]
    return list(dict.fromkeys([*asked, *(changed or usual)]))[:_MOST_FIGURES]


def _overloaded(aggregate: pd.DataFrame) -> "np.typing.NDArray[np.bool_]":
    return np.asarray(aggregate.get("saturated_mean", 0.0), float) > 0


def _verdict(runs: pd.DataFrame, aggregate: pd.DataFrame, keys: list[str], failed: int) -> str:
    counts, total = aggregate["runs"], len(aggregate)
    each = f"{counts.min():,}" + (f" to {counts.max():,}" if counts.nunique() > 1 else "")
    if total == 1:
        sentence = f"{len(runs):,} {'runs' if len(runs) > 1 else 'run'} of one configuration."
    else:
        sentence = f"{total:,} configurations of {', '.join(keys)}, {each} "
        sentence += "runs each." if counts.max() > 1 else "run each."
    if overloaded := int(_overloaded(aggregate).sum()):
        which = "It" if total == 1 else f"{overloaded:,} of them"
        sentence += f" {which} {'is' if overloaded == 1 else 'are'} overloaded in some run."
    if undecided := int((runs["outcome"] == "undecided").sum()) if "outcome" in runs else 0:
        sentence += f" Runs that are too short to tell whether they keep up: {undecided:,}."
    elif "saturated_mean" in aggregate and not overloaded:
        sentence += " No run is overloaded."
    if failed:
        sentence += f" Failed runs, left out here and listed in runs.csv: {failed:,}."
    return sentence


def _notes(runs: pd.DataFrame, aggregate: pd.DataFrame) -> list[str]:
    notes = ["With one run of each there are no intervals: add seed=range(10) for them."]
    if aggregate["runs"].max() > 1:
        notes = ["Figures are means over seeds, with their 95% intervals."]
    if _overloaded(aggregate).any():
        notes.append("An overloaded run has no steady state: its latency depends on its duration.")
    if "notes" in runs:
        counts = runs["notes"].value_counts().drop("", errors="ignore").head(_MOST_NOTES)
        notes += [f"In {count:,} of {len(runs):,} runs: {note}" for note, count in counts.items()]
    return notes


def _section(
    page: Page, aggregate: pd.DataFrame, key: str, varied: list[str], shown: Sequence[str]
) -> None:
    page.heading(f"Over {key}")
    others = [other for other in varied if other != key]
    part, held = _few_curves(aggregate, others)
    if held:
        page.text(f"Drawn for {'; '.join(held)}. The rest is in aggregate.csv.")
    labels = curves(part, others)
    entries = list(zip(_SYMBOLS, COLOURS, labels, strict=False)) if len(labels) > 1 else []
    if _overloaded(part).any():
        entries.append(("○", MUTED, "hollow: overloaded"))
    page.key(entries)
    for figure in shown:
        draw = partial(plot_sweep, aggregate=part, x=key, figure=figure, key=False)
        page.plot(draw, "", height=2.7)


def _few_curves(aggregate: pd.DataFrame, others: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """Keep as many curves as there are colours. The rest are left out, not averaged."""
    room, held = len(COLOURS), []
    numeric = {key: is_numeric(aggregate[key]) for key in others}
    for key in sorted(others, key=numeric.__getitem__):
        values = aggregate[key].unique().tolist()
        if len(values) > room:
            places = np.linspace(0, len(values) - 1, room) if room > 1 else [len(values) // 2]
            values = [values[round(place)] for place in places]
            aggregate = aggregate[aggregate[key].isin(values)]
            held.append(", ".join(setting(key, value) for value in values))
        room //= len(values)
    return aggregate, held


def _table(
    means: pd.DataFrame, labels: list[str], shown: Sequence[str], signed: bool = False
) -> pd.DataFrame:
    cells = {label_of(figure): _cells(means, figure, signed) for figure in shown}
    return pd.concat([means[labels].reset_index(drop=True), pd.DataFrame(cells)], axis="columns")


def _cells(means: pd.DataFrame, figure: str, signed: bool = False) -> list[str]:
    cells = []
    columns = [f"{figure}_{part}" for part in ("mean", "low", "high")]
    for row in means[columns].head(_MOST_ROWS).to_dict("records"):
        mean, low, high = row.values()
        cell = with_interval(figure, mean, {} if figure == "saturated" else row)
        if signed:
            cell = "+" * (mean > 0) + cell + " *" * (low > 1e-12 or high < -1e-12)
        cells.append(cell)
    return cells
