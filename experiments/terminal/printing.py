"""What the command prints: a few lines for a run, a table for a sweep."""

import math
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tupleflow.experiments.analysis.intervals import with_interval
from tupleflow.experiments.runs.run import worst_outcome
from tupleflow.experiments.sweeps.plan import Planned
from tupleflow.models.errors import unknown
from tupleflow.sim.output.result import Result, Tables
from tupleflow.sim.output.verdict import what_binds

if TYPE_CHECKING:
    import pandas as pd

# Each line of a run's summary: its title, and a template for each figure on it.
_LINES = {
    "flows": {"flows_accepted": "{} accepted", "flows_refused": "{} refused"},
    "tuples": {"offered": "{} offered", "delivered": "{} delivered", "dropped": "{} dropped"},
    "tuple/s": {"input_rate": "{} in", "throughput": "{} out"},
    "latency": {"latency_mean": "mean {}", "latency_p50": "p50 {}", "latency_p99": "p99 {}"},
    "ROR": {"node_ror": "nodes {}", "edge_ror": "edges {}", "max_ror": "highest {}"},
    "balance": {"lbr": "LBR {}", "jain": "Jain's index {}"},
    "bottleneck": {"bottleneck": "{}"},
    "cores": {"cores_needed": "{} needed", "cores_used": "{} used", "hosts_used": "on {} host(s)"},
    "cluster": {
        "cost_per_hour": "costs {} an hour",
        "watts": "draws {}",
        "network_bytes_per_s": "sends {} between hosts",
    },
    "makespan": {"makespan": "{}"},
    "failures": {"failures": "{}", "catch_up": "caught up in {}", "lost": "{} tuples lost"},
    "replay": {"replayed": "{} sent again", "duplicates": "{} duplicates"},
    "answer": {"answer_rows": "{} row(s)", "answer_error": "off by {}", "measure": "as {}"},
    "error": {"own_error": "{} the sketch's own", "added_error": "{} added by drops and lateness"},
    "bytes": {"synopsis_bytes": "{} a synopsis", "state_bytes": "at most {} in a subtask"},
    "subtasks": {
        "subtask_seconds": "{} subtask-seconds",
        "peak_subtasks": "at most {}",
        "rescales": "{} rescale(s)",
    },
    "target": {"latency_target": "p99 of {}", "time_over_target": "missed for {}"},
}
_BILL = ("hosts", "cost_per_hour")
_ANSWERS = ("max_load", "subtasks", "subtask_seconds", "time_over_target", "rescales")
_USUAL = ("flows_accepted", "max_ror", "throughput", "latency_p99", "saturated")
_COUNTS = ("offered", "delivered", "dropped", "lost", "replayed", "duplicates", "flows_refused")
_UNSHOWN = ("format", "verdict", "notes", "seed", "replication", "replications", "cpu_s")
_MOST_ROWS = 40
_MOST_ERRORS = 10


def run_text(result: Result, show: Sequence[str] = ()) -> str:
    summary = result.summary
    if summary.get("bottleneck"):
        summary = {**summary, "bottleneck": what_binds(summary)}
    means = result.aggregate.iloc[0].to_dict() if "replications" in summary else summary
    simulated = "flows_accepted" in summary
    lines = dict(_LINES) if simulated else {}
    extra = show if simulated else show or [key for key in summary if key not in _UNSHOWN]
    extra = [key for key in extra if not any(key in line for line in lines.values())]
    lines |= {key: {key: "{}"} for key in extra if not isinstance(summary.get(key), list | dict)}
    remarks = {}
    if summary.get("saturated"):
        remarks["latency"] = " (no steady state)"
    rows = []
    for title, templates in lines.items():
        shown = [
            template.format(with_interval(key, summary[key], means))
            for key, template in templates.items()
            if summary.get(key) is not None
        ]
        if shown:
            rows.append((title, ", ".join(shown) + remarks.get(title, "")))
    notes = [*summary.get("notes", ()), *_absent(show, summary)]
    width = max((len(title) for title, _ in rows), default=0)
    return "\n\n".join(
        filter(
            None,
            [
                _wrapped(summary.get("verdict", "")),
                "\n".join(f"  {title:<{width}}  {_safe(text)}" for title, text in rows),
                "\n".join(_wrapped(f"Note: {note}") for note in notes),
            ],
        )
    )


def sweep_text(tables: Tables, show: Sequence[str]) -> str:
    """The mean of a few figures for each configuration."""
    means = tables["aggregate"]
    keys = list(means.columns[: list(means.columns).index("runs")])
    known = [name.removesuffix("_mean") for name in means.columns[len(keys) + 1 :: 3]]
    known = [name for name in known if means[f"{name}_mean"].notna().any()]
    usual = [name for name in (*_ANSWERS, *_USUAL) if name in known][:5]
    usual = [*(name for name in _BILL if name in known), *usual]
    figures = [name for name in show if name in known] or usual or known[:5]
    rows = [[*keys, *figures]] + [
        [*(_label(row[key]) for key in keys), *(_mean(name, row) for name in figures)]
        for row in means.head(_MOST_ROWS).to_dict("records")
    ]
    if not (outcomes := _outcomes(tables["runs"], keys)).isin(["keeps_up", "overloaded"]).all():
        rows = [[*row, word] for row, word in zip(rows, ["outcome", *outcomes], strict=False)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in rows] if len(means) else []
    if len(means) > _MOST_ROWS:
        lines.append(f"... and {len(means) - _MOST_ROWS:,} more rows in aggregate.csv")
    if (means["runs"] > 1).any():
        lines.append("\nMeans over seeds, with their 95% intervals.")
    if "saturated" in known and means["saturated_mean"].any() and "latency_p99" in figures:
        lines.append("A saturated run has no steady state: its latency depends on its duration.")
    if set(figures) & set(_COUNTS) and means.get("duration_mean", means["runs"] * 0).nunique() > 1:
        lines.append("The runs differ in length, and so do their counts: set duration to compare.")
    return "\n".join([*lines, *_absent(show, known)])


def _outcomes(runs: "pd.DataFrame", keys: Sequence[Any]) -> "pd.Series[str]":
    """The worst outcome of each configuration, in the order of the table of means."""
    done = runs.reindex(columns=[*keys, "outcome"]).dropna(subset="outcome").assign(_all=0)
    return done.groupby([*keys, "_all"], sort=False, dropna=False)["outcome"].agg(worst_outcome)


def failures_text(runs: Sequence[Planned]) -> str:
    """A line for each different error."""
    by_error = defaultdict(list)
    for run in runs:
        if run.error:
            by_error[run.error].append(run.label)
    lines = []
    for error, labels in list(by_error.items())[:_MOST_ERRORS]:
        more = f" and {len(labels) - 3:,} more" if labels[3:] else ""
        lines.append(_safe(f"failed: {'; '.join(labels[:3])}{more}: {error}"))
    if len(by_error) > _MOST_ERRORS:
        lines.append(f"... and {len(by_error) - _MOST_ERRORS:,} more errors in runs.csv")
    return "\n".join(lines)


def _absent(show: Sequence[str], known: Collection[str]) -> list[str]:
    return [f"show has an {unknown('figure', key, known)}" for key in show if key not in known]


def _mean(key: str, row: Mapping[Any, Any]) -> str:
    mean = row[f"{key}_mean"]
    if math.isnan(mean):
        return "-"
    if key == "saturated":
        return {0: "no", 1: "yes"}.get(mean, f"{mean:.0%}")
    return with_interval(key, mean, row)


def _label(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else _safe(str(value))


def _wrapped(text: str) -> str:
    width = min(shutil.get_terminal_size((100, 0)).columns, 100)
    return textwrap.fill(_safe(text), width, break_long_words=False, break_on_hyphens=False)


def _safe(text: str) -> str:
    """A name from a file must not send commands to the terminal."""
    return "".join(each if each.isprintable() else " " for each in text)
