"""The report of one run, and how a result shows in a notebook."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tupleflow.experiments import figures
from tupleflow.experiments.analysis.intervals import with_interval
from tupleflow.experiments.analysis.units import formatted
from tupleflow.experiments.figures.graphs import MOST_EDGES
from tupleflow.experiments.figures.run import busiest
from tupleflow.experiments.figures.style import label_of
from tupleflow.experiments.report import cluster
from tupleflow.experiments.report.page import MOST_ROWS, Page
from tupleflow.sim.output.result import Result, SpooledTable
from tupleflow.sim.output.verdict import what_binds

_HEADLINES = (
    *("subtask_seconds", "time_over_target", "rescales"),
    *("answer_error", "own_error", "added_error", "synopsis_bytes"),
    *("max_load", "hosts", "subtasks", "throughput", "latency_p50", "latency_p99", "max_ror"),
    *("lbr", "jain", "bottleneck", "dropped", "flows_refused", "makespan", "catch_up"),
    *("cores_needed", "cores_used", "hosts_used", "cost_per_hour", "watts", "network_bytes_per_s"),
)
_ONLY_IF_ANY = ("dropped", "flows_refused")
_PLANNED = ("throughput", "cores_used", "network_bytes_per_s")
_MOST_HEADLINES = 12
_SHOWN_ELSEWHERE = ("format", "verdict", "notes")
_DRAWN = ("nodes", "edges", "operators", "timeline", "latency", "parallelism", "over_target")
_FOLDED = ("flows", "augment_network", "capacity_matrix", "state", "errors", "runs", "aggregate")
_ABOUT = {
    "shadow_prices": "The capacities that limit the network under the best routes, and the "
    "tuple/s that doubling each would add.",
    "failures": "Each incident, and how long the run took to catch up after it.",
    "answers": "How each sink's rows differ from the exact answer.",
    "rescales": "Each operator that a rescale changed: when (s), and from how many subtasks.",
    "augment_network": "The router's ledger at the end of the run, in tuple/s.",
}
_LARGEST_READ = 2_000_000  # bytes of a table on disk


def write_report(result: Result, path: str | Path) -> None:
    """Write one offline HTML file for a result of any task."""
    page = Page("tupleflow run")
    _overview(page, result)
    drawn: list[str] = []
    if cluster.has_cluster(result):
        page.heading("Hosts and links")
        cluster.add_cluster(page, result)
        drawn += cluster.TABLES
    if _has_network(result):
        page.heading("Where the load is")
        if result.summary.get("binds") in ("cores", "link"):
            page.text(f"The bottleneck is {what_binds(result.summary)}, which is drawn above.")
        _graphs(page, result)
        _stations(page, result)
        _course(page, result)
        drawn += _DRAWN
    others = [name for name in result.tables if name not in drawn]
    folded = [name for name in others if name in _FOLDED or name.startswith("exact_")]
    for name in others:
        if name not in folded:
            page.heading(name)
            _table(page, result, name)
    page.heading("Details")
    for name in folded:
        with page.folded(name):
            _table(page, result, name)
    with page.folded("summary"):
        rows = [(key, _exact(key, value)) for key, value in _scalars(result.summary).items()]
        page.table(pd.DataFrame(rows, columns=["figure", "value"]), most=200)
    page.save(path)


def notebook_html(result: Result) -> str:
    """The top of the report, and the names of the tables."""
    page = Page("tupleflow run", embedded=True)
    _overview(page, result)
    if _has_network(result):
        _graphs(page, result, subtasks=False)
    if cluster.has_cluster(result):
        cluster.add_cluster(page, result)
    if result.tables:
        page.text(f"Tables: {', '.join(result.tables)}.")
    return page.html()


def _has_network(result: Result) -> bool:
    return all(name in result.tables for name in ("nodes", "edges", "timeline"))


def _scalars(summary: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in summary.items():
        if isinstance(value, dict):
            found |= {f"{key}.{name}": each for name, each in _scalars(value).items()}
        elif key not in _SHOWN_ELSEWHERE:
            found[key] = value
    return found


def _exact(key: str, value: object) -> str:
    return str(value) if key in ("seed", "replication") else formatted(key, value)


def _overview(page: Page, result: Result) -> None:
    summary = result.summary
    overloaded = bool(summary.get("saturated"))
    if verdict := summary.get("verdict"):
        in_trouble = summary.get("outcome", "keeps_up") != "keeps_up"
        page.verdict(verdict, alarm=overloaded or in_trouble or summary.get("delivered") == 0)
    scalars = {key: value for key, value in _scalars(summary).items() if value is not None}
    if "bottleneck" in scalars:
        scalars["bottleneck"] = what_binds(summary)
    keys = list(scalars)[:_MOST_HEADLINES]
    if _has_network(result):
        keys = [key for key in _HEADLINES if key in scalars]
    facts, intervals = {}, {}
    for key in keys:
        if scalars[key] or key not in _ONLY_IF_ANY:
            unsettled = overloaded and key.startswith("latency")
            planned = overloaded and key in _PLANNED and not result.has_latency
            label = label_of(key) + " so far" * unsettled + ", planned" * planned
            facts[label] = _exact(key, scalars[key])
            whole = with_interval(key, scalars[key], summary)
            intervals[label] = whole.removeprefix(formatted(key, scalars[key])).strip(" ()")
    page.facts(facts, intervals)
    page.notes(summary.get("notes", ()))


def _graphs(page: Page, result: Result, subtasks: bool = True) -> None:
    nodes, edges, is_job = len(result.nodes), len(result.edges), "operators" in result.tables
    if is_job:
        page.plot(
            partial(figures.plot_operator_graph, result=result),
            "Operators",
            "Each with its parallelism and the ROR (load / capacity) of its busiest subtask.",
            wide=True,
            height=float(np.clip(0.9 + 0.22 * len(result.operators), 1.9, 5)),
            left=0.1,
        )
    if is_job and not (subtasks and nodes > len(result.operators)):
        return
    caption = f"Nodes: {nodes:,}. Edges: {edges:,}"
    caption += f", of which the busiest {MOST_EDGES:,} are drawn." if edges > MOST_EDGES else "."
    page.plot(
        partial(figures.plot_network, result=result, key=not is_job),
        "Subtasks" if is_job else "Network",
        caption + ("" if is_job else " Colour is ROR (load / capacity)."),
        wide=True,
        height=float(np.clip(0.7 + 0.7 * nodes**0.5, 1.6, 5.4)),
        left=0.1,
    )


def _stations(page: Page, result: Result) -> None:
    table = busiest(result, MOST_ROWS)
    hidden = ["key", "operator", "host", "ratio", "cpu", "source", "target", "latency"]
    if not result.has_latency:
        hidden += ["planned_ror", "stalled", "dropped", "queue_mean", "queue_max"]
    if len(table):
        with page.folded("The busiest, in figures"):
            page.table(table.drop(columns=hidden, errors="ignore"))


def _course(page: Page, result: Result) -> None:
    simulated, overloaded = result.has_latency, result.summary.get("saturated")
    delivered = simulated and len(result.latency)
    over_time = len(result.timeline) > 1

    def add(draw: Any, title: str, caption: str = "", **size: Any) -> None:
        page.plot(partial(draw, result=result), title, caption, **size)

    caption = "Stalled: held by a full buffer."
    if simulated and cluster.has_cluster(result):
        caption += " Busy includes the wait for a core."
    add(figures.plot_time_shares, "Busy, stalled, idle", caption, left=1.4)
    if over_time:
        add(figures.plot_throughput, "Throughput")
    if "parallelism" in result.tables:
        add(figures.plot_parallelism, "Parallelism")
    if over_time and simulated:
        add(figures.plot_queues, "Queues")
    if delivered:
        caption = "Leaves out the tuples that never got through." if overloaded else ""
        add(figures.plot_latency, "Latency", caption)
    # For a steady run the next two plots would be flat lines, so they are left out.
    eventful = overloaded or {"failures", "rescales"} & {*result.tables} or _drifts(result.timeline)
    if over_time and delivered and eventful:
        add(figures.plot_latency_over_time, "Latency over time")
    if over_time and (eventful or not simulated):
        add(figures.plot_ror_over_time, "ROR over time")
    if "state" in result.tables:
        add(figures.plot_state, "State", "The bytes of each subtask, just before it fired.")
    if not simulated:
        page.text("These rates come from arithmetic (engine=fluid): it has no queues or latency.")
    elif not delivered:
        page.text("No tuple was delivered in the measured time, so there is no latency.")


def _drifts(timeline: pd.DataFrame) -> bool:
    """Whether the rate or the latency in one fifth of the run is far from that in another."""
    if len(timeline) < 5:
        return False
    values = np.nan_to_num(timeline[["offered_rate", "latency_mean"]].to_numpy(float))
    means = np.array([part.mean(axis=0) for part in np.array_split(values, 5)])
    return bool((means.max(axis=0) > 1.3 * means.min(axis=0)).any())


def _table(page: Page, result: Result, name: str) -> None:
    """Figures get their units; records that a job wrote are shown as they are."""
    source = result.tables.sources[name]
    if name in _ABOUT:
        page.text(_ABOUT[name])
    if isinstance(source, SpooledTable) and source.path.stat().st_size > _LARGEST_READ:
        page.table(pd.read_csv(source.path, nrows=MOST_ROWS, dtype=str, na_filter=False))
        page.text(f"Showing the first rows of {name}.csv.")
    elif (table := result.tables[name]).empty:
        page.text("No rows.")
    else:
        page.table(table.dropna(axis="columns", how="all"), units=name in (*_ABOUT, *_FOLDED))
