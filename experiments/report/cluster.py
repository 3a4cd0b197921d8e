"""The part of a run's report that shows its hosts and links."""

from functools import partial

from tupleflow.experiments import figures
from tupleflow.experiments.figures.hosts import MOST_HOSTS, busiest_hosts, busiest_links
from tupleflow.experiments.report.page import Page
from tupleflow.sim.output.result import Result

TABLES = ("hosts", "links", "placement")
_MOST_ROWS = 60
_ABOUT = {
    "hosts": "The busiest first. cpu is the share of all of a host's cores that is busy, and ror "
    "that of the cores that its background leaves.",
    "links": "A row for each direction, the busiest first.",
    "placement": "Where each subtask ran at the end.",
}


def has_cluster(result: Result) -> bool:
    return all(name in result.tables for name in ("nodes", *TABLES))


def add_cluster(page: Page, result: Result) -> None:
    hosts, links = busiest_hosts(result), busiest_links(result)
    caption = f"Hosts: {len(hosts):,}, coloured by the share of their cores that is busy."
    if len(links):
        caption += (
            f" Links: {len(links) // 2:,}. Each half is one direction, coloured by its ROR "
            "(load / bandwidth) or, if it has no limit, darker for more traffic."
        )
    height = 3.1 if len(hosts) <= 16 else 3.9  # for a star
    if (links["source"].value_counts() > 1).sum() > 1:
        height = min(3 + 0.3 * len(links) ** 0.5, 6)
    page.plot(
        partial(figures.plot_cluster, result=result),
        "Cluster",
        caption,
        wide=True,
        height=height if len(links) else 1.6,
        left=0.1,
    )
    page.plot(
        partial(figures.plot_host_cores, result=result),
        "What fills each host",
        "As planned, which is more than a host can do." if hosts["cpu"].max() > 1.001 else "",
        wide=True,
        height=1.1 + 0.24 * min(len(hosts), MOST_HOSTS),
        left=1.5,
    )
    for name, table in zip(TABLES, (hosts, links, result.placement), strict=True):
        if len(table):
            hidden = ["source", "target"] + ["planned_ror"] * (not result.has_latency)
            table = table.drop(columns=hidden, errors="ignore").dropna(axis="columns", how="all")
            with page.folded(name):
                page.text(_ABOUT[name])
                page.table(table, _MOST_ROWS)
