"""The cluster at work: Figures 1 to 5, 9 and 12 to 15, overload, and the competitive ratio."""

import numpy as np
import pandas as pd

from tupleflow.experiments.api import run
from tupleflow.experiments.figures import plot_operator_graph
from tupleflow.experiments.pipeline import figures, studies
from tupleflow.experiments.reproduce.sheet import Sheet
from tupleflow.models.job import Job
from tupleflow.sim.output.result import Result
from tupleflow.sim.simulation import simulate

SLOTS = 16  # of a supervisor; assumed


def long_run(sheet: Sheet, minutes: int = 114) -> None:
    middle = minutes * 30
    overrides = (
        "experiment=clickstream",
        f"topology.clicks={minutes * 60 * 300}",
        "topology.batch_every=1200",
        f"samples={minutes}",
        f"failures=[{{target:supervisor_1,at:{middle},down:21,slow:50}},"
        f"{{target:supervisor_1,at:{middle + 20},down:300}}]",
    )
    result = run(*overrides)
    summary = result.summary
    _layout(sheet, result)
    sheet.heading("114 one-minute batches (Figures 12 to 14)", 3)
    sheet.text(
        f"""`tupleflow {" ".join(overrides[:-1])} '{overrides[-1]}'`. We added the failure: a
        supervisor crawls for 20 s and dies, and its subtasks move to the others 10 s later.
        Of {summary["offered"]:,} clicks,
        {summary["writes"]:,} reached the store and {result.sink_totals["clicks"].item():,} were
        counted in {summary["sessions"]:,} sessions; tuples replayed: {summary["replayed"]:,}."""
    )
    with sheet.figure("run", "Records, latency and accuracy in each minute", (10, 5.6)) as figure:
        batches, tuples, latency, accuracy = figure.subplots(2, 2).flat
        table = _by_minute(result, minutes)
        figures.plot_lines(batches, table, {"rate": ""}, "mini-batch", "Figure 12: records/s")
        counts = {name: name for name in ("emitted", "acknowledged", "failed")}
        figures.plot_lines(tuples, table, counts, "minute", "Figure 13: tuples")
        quantiles = {"latency_queryable_p50": "median", "latency_queryable_p99": "p99"}
        figures.plot_lines(latency, table, quantiles, "minute", "click to queryable", "latency")
        shares = {"next_click_share": ""}
        figures.plot_lines(accuracy, table, shares, "minute", "next clicks predicted", "_share")
    sheet.data("run", table.reset_index())
    shown = ["latency_queryable_p50", "latency_queryable_p99", "latency_read_p50", "stale_reads"]
    shown += ["reads", "next_click_share", "time_ratio", "memory_ratio"]
    sheet.table("summary", pd.DataFrame([summary])[shown])
    sheet.text(f"Figure 14: the supervisors at the end, assuming {SLOTS} slots on each.")
    sheet.table("supervisors", _supervisors(result))


def overload(sheet: Sheet) -> None:
    table = studies.under_drop((1, 2, 3, 4, 5, 6, 8, 10, 13), clicks=100_000)
    sheet.heading("Dropping clicks", 3)
    sheet.text(
        f"""The same 100,000 clicks, ever faster, meet one bolt that serves 1,000 a second under
        `overflow=drop`. Each lost click joins two pauses, so more of them pass the gap (here
        {studies.DROP_GAP} s) and cut a visit in two. And the click that the live model sees next is
        less and less often the one that the user made next."""
    )
    with sheet.figure("drop", "Sessions split and predictions worsen", (10, 3)) as figure:
        left, right = figure.subplots(1, 2)
        figures.plot_splitting(left, table)
        figures.plot_accuracy(right, table)
    sheet.data("drop", table)


def ratios(sheet: Sheet) -> None:
    sheet.heading("The competitive ratio", 3)
    sheet.text(
        """The paper holds that streaming always takes more time than batch, and less memory. The
        run's `time_ratio` above only restates the assumed capacities. These ratios are measured
        instead: the library's CPU time and peak memory for sessions and a Markov chain, in
        mini-batches of 18,000 clicks over all at once. Streaming saves memory only once the log is
        longer than a session's gap. Times vary with the machine."""
    )
    sheet.table("ratios", studies.competitive_ratios((100_000, 500_000, 2_052_000)))


def _layout(sheet: Sheet, result: Result) -> None:
    sheet.heading("The architecture (Figures 1 to 5, 9 and 15)", 3)
    sheet.text(
        """A Flume agent is a source, a buffer and a sink. Below it is the Lambda job, with one of
        its analytics, and then where the subtasks begin. Nimbus and ZooKeeper serve no tuples, so
        they appear only as failover times."""
    )
    agent = (
        Job().source("source", rate=300).union("channel", capacity=2000).sink("sink", capacity=900)
    )
    brief = run("experiment=clickstream", "topology.clicks=18000", "topology.analytics=[ngrams]")
    with sheet.figure("topology", "A Flume agent, and the Lambda job", (21, 6.5)) as figure:
        above, below = figure.subplots(2, height_ratios=(1, 4))
        plot_operator_graph(above, simulate(agent, duration=60))
        plot_operator_graph(below, brief, key=False)
    with sheet.figure("placement", "Subtasks on brokers and supervisors", (10, 3.6)) as figure:
        above, below = figure.subplots(2, height_ratios=(1, 2))
        figures.plot_placement(above, result, "broker")
        figures.plot_placement(below, result, "supervisor")


def _by_minute(result: Result, minutes: int) -> pd.DataFrame:
    batches, store, failures = result.sink_mini_batches, result.store_timeline, result.failures
    columns = {
        "rate": batches["clicks"] / 60,
        "next_click_share": batches["correct"] / batches["predicted"],
        "emitted": result.timeline["input_rate"] * 60,
        "acknowledged": store["write_rate"] * 60,
        "failed": np.bincount((failures["at"] // 60).astype(int), failures["held"], minutes),
        **store[["latency_queryable_p50", "latency_queryable_p99"]],
    }
    index = pd.RangeIndex(1, minutes + 1, name="minute")
    return pd.DataFrame({str(k): np.asarray(v)[:minutes] for k, v in columns.items()}, index)


def _supervisors(result: Result) -> pd.DataFrame:
    tasks = result.nodes[result.nodes["ror"].notna()].set_index("name")["host"]
    hosts = tasks[tasks.str.startswith("supervisor")]
    names = sorted({*hosts, *result.failovers["from"]})
    used = hosts.value_counts().reindex(names, fill_value=0)
    back = (
        (result.failures["at"] + result.failures["down"]).groupby(result.failures["target"]).max()
    )
    uptime = result.summary["duration"] - back.reindex(names, fill_value=0)
    columns = {"uptime_minutes": uptime / 60, "slots": SLOTS, "used": used, "free": SLOTS - used}
    return pd.DataFrame(columns).reset_index(names="supervisor")
