import networkx as nx
import numpy as np
import pytest
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from tupleflow import Cluster, Host, Job, Link, simulate
from tupleflow.experiments import figures
from tupleflow.experiments.figures.hosts import cores_by_operator
from tupleflow.experiments.figures.sites import lay_out

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def ax():
    return Figure((10, 4)).add_subplot()


def planned(cluster, there="host_1"):
    """0.8 Mbit/s go from host_0 to `there`, whose operators take 0.5 and 0.25 cores."""
    job = Job().source("in", rate=100, hosts=["host_0"]).map("a", capacity=200, hosts=[there])
    job = job.map("$b$", capacity=400, hosts=[there]).sink("out", hosts=[there])
    return simulate(job, cluster=cluster, engine="fluid")


def texts(ax):
    return [text.get_text() for text in ax.texts]


def key(ax):
    legend = ax.get_legend()
    return dict(zip((t.get_text() for t in legend.get_texts()), legend.legend_handles, strict=True))


def test_hosts_and_each_direction_of_a_link_have_their_own_colour(ax):
    cluster = Cluster([Host("host_0", 1), Host("host_1", 3)], [Link("host_0", "host_1", 0.8e6)])
    figures.plot_cluster(ax, planned(cluster))
    colour = {text: to_rgba(dot.get_markerfacecolor()) for text, dot in key(ax).items()}
    at = {
        dot.get_markerfacecolor(): dot.get_xydata()[0]
        for dot in ax.lines
        if dot.get_marker() == "o"
    }
    sender, receiver = at[colour["CPU, ROR 0%"]], at[colour["25%"]]
    shafts = ax.collections[0]
    starts = {
        tuple(c): s[0] for c, s in zip(shafts.get_colors(), shafts.get_segments(), strict=True)
    }
    assert starts[colour["100%"]] == pytest.approx(sender)
    assert starts[colour["CPU, ROR 0%"]] == pytest.approx(receiver)
    halo = key(ax)["bottleneck: the link host_0 -> host_1"].get_color()
    (marked,) = (line for line in ax.lines if line.get_color() == halo)
    assert marked.get_xydata()[0] == pytest.approx(sender)


def test_switches_unused_hosts_and_links_without_a_limit_are_set_apart(ax):
    figures.plot_cluster(ax, planned(Cluster.uniform(3, 4)))
    assert {"switch", "unused host", "100 kB/s, no limit", "bottleneck: a"} <= set(key(ax))
    assert {"host_0", "host_1", "host_2", "switch"} <= set(texts(ax))


@pytest.mark.parametrize("shape", ["star", "ring"])
def test_of_a_thousand_hosts_the_busiest_are_drawn(ax, shape):
    cluster = Cluster.uniform(1000, 1)
    if shape == "ring":
        links = [Link(f"host_{a}", f"host_{b}") for a, b in nx.cycle_graph(1000).edges]
        cluster = Cluster(cluster.machines, links)
    result = planned(cluster, "host_977")
    figures.plot_cluster(ax, result)
    assert "host_977" in texts(ax)
    assert "of 1,000 hosts" in texts(ax)[-1]
    figures.plot_host_cores(bars := Figure().add_subplot(), result, most=1)
    assert texts(bars)[-2:] == ["host_977", "0.75 of 1 core"]
    assert "1 of 1,000 hosts" in bars.get_xlabel()


def test_a_tree_hangs_from_its_root_and_a_ring_is_round():
    tree = nx.relabel_nodes(nx.balanced_tree(3, 2), str)
    points = lay_out(tree, list(tree)[::-1], None).points
    assert [points[name][1] for name in tree] == [1, *[0.5] * 3, *[0] * 9]
    assert np.diff([points[name][0] for name in list(tree)[4:]]) == pytest.approx(1 / 9)
    ring = nx.relabel_nodes(nx.cycle_graph(12), str)
    places = np.array([*lay_out(ring, list(ring), None).points.values()])
    assert np.hypot(*(places - 0.5).T) == pytest.approx(0.5, abs=0.03)


def test_a_hosts_cores_are_stacked_by_operator(ax):
    figures.plot_host_cores(ax, planned(Cluster.uniform(2, 2, background=0.5)), most=1)
    assert list(key(ax)) == ["a", "$b$", "background", "idle"]
    spans = [bars.get_paths()[0].get_extents().intervalx for bars in ax.collections[1:]]
    assert np.array(spans) == pytest.approx(np.array([[0, 0.25], [0.25, 0.375], [0.375, 0.625]]))


def test_after_a_failover_each_bar_is_what_its_host_used(ax):
    job = Job().source("in", rate=200, hosts=["host_0"])
    job = job.map("a", capacity=200, parallelism=2, failover=0.01).sink("out", hosts=["host_0"])
    failure = {"target": "host_1", "at": 10, "down": 100}
    cluster, settings = Cluster.uniform(2, 2), {"duration": 20, "warmup": 0, "service": "constant"}
    result = simulate(job, cluster=cluster, failures=[failure], **settings)
    figures.plot_host_cores(ax, result)
    assert list(key(ax)) == ["a", "background or moved", "idle"]
    parts = cores_by_operator(result, result.hosts)["a"]
    assert list(parts) == pytest.approx([0.75, 0], abs=0.03)


@pytest.mark.parametrize("plot", [figures.plot_cluster, figures.plot_host_cores])
def test_a_run_without_a_cluster_says_so(ax, plot):
    plot(ax, planned(None))
    assert texts(ax) == ["This run has no cluster."]


def test_a_job_too_wide_for_pairs_is_drawn_through_its_exchanges(ax, monkeypatch):
    monkeypatch.setattr("tupleflow.models.network.network.MOST_COUNTED_PAIRS", 50)
    job = Job().source("in", rate=100, parallelism=9).map("a", capacity=200, parallelism=9)
    result = simulate(job, cluster=Cluster.uniform(3), duration=1)
    assert len(result.edges) == 9 + 9
    figures.plot_network(ax, result)
    assert any(text.startswith("a_") for text in texts(ax))
