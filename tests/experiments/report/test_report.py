from html.parser import HTMLParser
from itertools import pairwise
from pathlib import Path

import matplotlib as mpl
import pandas as pd
import pytest

import tupleflow
from tupleflow import Cluster, Edge, Flows, Job, Network, Node, Result, Sources, simulate
from tupleflow.experiments.analysis.statistics import runs_table
from tupleflow.experiments.report import write_report, write_sweep_report
from tupleflow.models.topologies import layered, paper12

pytestmark = pytest.mark.filterwarnings("error")
ODD = ["<b>$x$</b>", "源ノード", "_данные", r"$\oops{$"]


class Read(HTMLParser):
    """What a browser finds in a page."""

    def __init__(self, html):
        super().__init__()
        self.size, self.tags, self.links, self.texts, self.drawn = len(html), [], [], [], []
        self.feed(html)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        if data.strip() and self.tags[-1] != "style":
            (self.drawn if self.tags[-1] == "text" else self.texts).append(data)


@pytest.fixture
def report(tmp_path):
    def read(result):
        write_report(result, tmp_path / "report.html")
        return Read((tmp_path / "report.html").read_text(encoding="utf-8"))

    return read


@pytest.fixture
def sweep_report(tmp_path):
    def read(swept, summaries, **more):
        runs = runs_table(swept, summaries)
        keys = [key for key in swept[0] if key != "seed"]
        more["differences"] = tupleflow.differences(runs)
        write_sweep_report(runs, tupleflow.aggregate(runs), keys, tmp_path / "sweep.html", **more)
        return Read((tmp_path / "sweep.html").read_text(encoding="utf-8"))

    return read


def test_a_run_is_one_offline_page(report):
    result = simulate(paper12(), Flows(), "lp")
    page = report(result)
    assert result.summary["verdict"] in page.texts
    assert {"Network", "Busy, stalled, idle", "Throughput", "Queues", "Latency"} <= set(page.texts)
    assert "shadow_prices" in page.texts
    assert {f"v{at}" for at in range(1, 13)} <= set(page.drawn)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert "so far" not in page.text


def test_names_stay_text_and_overload_is_no_steady_state(report):
    nodes = [Node(name, capacity=100 + 200 * at) for at, name in enumerate(ODD)]
    page = report(simulate(Network(nodes, list(map(Edge, ODD, ODD[1:]))), Sources(200)))
    assert set(ODD) <= set(page.drawn) & set(page.texts)
    assert "p99 latency so far" in page.texts
    assert any("no steady state" in text for text in page.drawn)
    assert "Latency over time" in page.texts


def test_a_job_is_drawn_as_operators_too(report):
    job = Job().source("in", rate=300).map(ODD[0], capacity=200, parallelism=2).sink("out")
    page = report(simulate(job, failures=[{"target": ODD[0], "at": 5, "down": 2}], duration=20))
    assert {"Operators", "Subtasks", "failures", "cores needed"} <= set(page.texts)
    assert {f"{ODD[0]} \N{MULTIPLICATION SIGN}2", ODD[0], "failure"} <= set(page.drawn)


@pytest.mark.parametrize(
    ("workload", "settings", "said"),
    [
        (
            Flows(request_rate=1, holding_time=3),
            {"engine": "fluid", "duration": 60},
            "ROR over time",
        ),
        (Flows(rate=5000), {}, "No tuple was delivered"),
        (Flows(), {"N": 0}, "No tuple was delivered"),
        (Flows(count=1, tuples=1), {"samples": 1}, "makespan"),
    ],
)
def test_runs_with_little_to_show(report, workload, settings, said):
    page = report(simulate(paper12(), workload, "lbr", **settings))
    assert said in page.text
    assert "nan" not in " ".join(page.texts + page.drawn).split()


def test_ten_thousand_nodes_make_a_small_page_that_names_the_bottleneck(report):
    result = simulate(layered(width=500, depth=20, mixed=True), Flows(count=50), "lbr", duration=1)
    page = report(result)
    assert page.size < 1_000_000
    assert len(page.tags) < 3000
    assert any(text.startswith(f"{result.summary['bottleneck']}: ") for text in page.drawn)


def test_another_task_shows_its_figures_and_the_top_of_its_tables(report, tmp_path):
    rows = pd.DataFrame({"id": range(10**9, 10**9 + 200_000), "word": "<script>"})
    Result({"verdict": "Done.", "users": 1234}, {"big": rows, "few": rows[:50]}).save(tmp_path)
    page = report(Result.load(tmp_path))
    assert {"Done.", "1,234", "Showing 12 of 50 rows."} <= set(page.texts)
    assert page.texts.count("1000000011") == 2
    assert page.texts.count("<script>") == 24
    assert "script" not in page.tags


def test_a_notebook_shows_the_verdict_and_the_network_whatever_its_theme():
    result = simulate(paper12(), Flows(), "lbr")
    html = result._repr_html_()
    assert result.summary["verdict"] in Read(html).texts
    assert Read(html).tags.count("img") == 1
    with mpl.rc_context({"text.color": "white"}):
        assert result._repr_html_() == html
        assert mpl.rcParams["text.color"] == "white"


def test_a_report_and_a_notebook_show_the_cluster_and_its_bill(report, tmp_path):
    job = Job().source("in", rate=300).map(ODD[0], capacity=200, parallelism=2, hosts=["host_1"])
    cluster = Cluster.uniform(3, 2, bandwidth=1e7, price=0.25, idle_watts=100, peak_watts=200)
    simulate(job.sink("out", hosts=["host_1"]), cluster=cluster, engine="fluid").save(tmp_path)
    result = Result.load(tmp_path)
    page = report(result)
    for texts in (page.texts, Read(result._repr_html_()).texts):
        assert {"Cluster", "What fills each host", "hosts", "links", "placement"} <= set(texts)
        assert {"10 Mbit/s", "75.0%"} <= set(texts)
        after = dict(pairwise(texts))
        assert after["cores used"] == "1.5"
        assert after["cost an hour"] == "0.5"
        assert after["power"] == "275 W"
        assert after["network traffic"] == "300 kB/s"
    assert {ODD[0], "1.5 of 2 cores", "unused host"} <= set(page.drawn)


def test_a_result_of_the_first_release_has_a_report(report):
    result = Result.load(Path(__file__).parents[1] / "saved" / "format1" / "run")
    assert {"Network", result.summary["bottleneck"]} <= set(report(result).texts)


def grid(**values):
    return pd.MultiIndex.from_product(values.values(), names=values).to_frame().to_dict("records")


def test_a_sweep_has_curves_over_each_key_and_paired_differences(sweep_report):
    swept = grid(routing=ODD[:2], load=[1, 2], seed=[0, 1, 2])
    summaries = [
        {
            "max_ror": 0.3 * run["load"] + 0.1 * run["seed"] + 0.05 * ODD.index(run["routing"]),
            "saturated": run["load"] == 2 and run["seed"] == 2,
        }
        for run in swept
    ]
    page = sweep_report(swept, summaries, failed=3)
    assert {"Over load", "Over routing", "40.0% ± 24.8%", "+5.0% *", *ODD[:2]} <= set(page.texts)
    assert {"highest ROR", *ODD[:2]} <= set(page.drawn)
    assert "2 of them are overloaded" in page.text
    assert "runs.csv: 3" in page.text


def test_a_sweep_of_seeds_alone_gives_intervals(sweep_report):
    page = sweep_report(grid(seed=[0, 1, 2]), [{"throughput": rate} for rate in (9, 10, 11)])
    assert "10 ± 2.48" in page.texts


def test_a_sweep_with_too_many_curves_says_which_it_draws(sweep_report):
    swept = grid(a=list(range(12)), b=list(range(12)))
    page = sweep_report(swept, [{"score": run["a"] * run["b"]} for run in swept])
    assert "Drawn for b=0, b=2," in page.text
    assert "Showing 60 of 144 rows." in page.texts
    assert "no intervals" in page.text
