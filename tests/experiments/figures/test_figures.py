import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from tupleflow import Edge, InputError, Job, Network, Node, Sources, simulate
from tupleflow.experiments import figures
from tupleflow.experiments.analysis.units import formatted
from tupleflow.experiments.figures.layers import arrange
from tupleflow.experiments.figures.run import busiest
from tupleflow.experiments.figures.style import short


@pytest.fixture
def ax():
    return Figure((10, 4)).add_subplot()


def line(*capacities):
    nodes = [Node(f"n{at}", capacity=capacity) for at, capacity in enumerate(capacities)]
    return Network(nodes, [Edge(f"n{at}", f"n{at + 1}") for at in range(len(nodes) - 1)])


def texts(ax):
    return [text.get_text() for text in ax.texts]


def test_edges_point_to_later_layers_and_need_not_cross():
    tails, heads = np.array([0, 1, 2, 3, 0]), np.array([3, 2, 4, 4, 4])
    x, y = arrange(5, tails, heads).points.T
    assert (x[tails] < x[heads]).all()
    assert (y[0] > y[1]) == (y[3] > y[2])


@pytest.mark.parametrize("shape", ["chain", "star", "no edges"])
def test_ten_thousand_nodes_each_get_a_place_of_their_own(shape):
    tails = np.arange(0 if shape == "no edges" else 9999)
    layers = arrange(10_000, tails, tails + 1 if shape == "chain" else np.full(len(tails), 9999))
    assert ((layers.points > 0) & (layers.points < 1)).all()
    assert len(np.unique((layers.points * [1000, 400]).astype(int), axis=0)) == 10_000


def test_a_node_has_the_colour_of_its_ror(ax):
    figures.plot_network(ax, simulate(line(400, 200, 100, None), Sources(100), engine="fluid"))
    key = ax.get_legend()
    entries = zip(key.get_texts(), key.legend_handles, strict=True)
    meaning = {to_rgba(dot.get_markerfacecolor()): text.get_text() for text, dot in entries}
    dots = sorted((dot for dot in ax.lines if dot.get_marker() == "o"), key=lambda d: d.get_xdata())
    found = [meaning[to_rgba(dot.get_markerfacecolor())] for dot in dots]
    assert found == ["25%", "50%", "100%", "no limit"]


def test_the_operator_graph_shows_parallelism_and_rates(ax):
    job = Job().source("lines", rate=100).flatmap("split", ratio=3, parallelism=2, capacity=200)
    figures.plot_operator_graph(ax, simulate(job.sink("out"), engine="fluid"))
    assert {"split \N{MULTIPLICATION SIGN}2", "25%", "100/s", "300/s"} <= set(texts(ax))


def test_a_job_that_a_process_rescaled_shows_its_true_rates_and_its_parallelism(ax):
    def widen(simulation):
        yield simulation.env.timeout(58)
        simulation.rescale({"work": 24})

    job = Job().source("in").map("work", capacity=500).sink("out")
    result = simulate(job, Sources(120, "constant"), processes=[widen], duration=60)
    figures.plot_operator_graph(ax, result)
    assert [text for text in texts(ax) if text.endswith("/s")] == ["120/s", "120/s"]
    figures.plot_parallelism(steps := Figure().add_subplot(), result)
    assert list(steps.lines[0].get_ydata()) == [1, 24, 24]


def test_time_is_split_into_busy_stalled_and_idle(ax):
    result = simulate(line(400, 100), Sources(200), service="constant", buffer=5)
    figures.plot_time_shares(ax, result)
    widths = [[bar.get_extents().width for bar in bars.get_paths()] for bars in ax.collections]
    assert texts(ax)[::2] == ["n1", "n0"]
    assert np.array(widths) == pytest.approx(np.array([[1, 0.25], [0, 0.75], [0, 0]]), abs=0.01)


def test_stalled_nodes_do_not_crowd_out_the_bottleneck():
    result = simulate(line(*[1000] * 30, 100), Sources(200), buffer=2, duration=10)
    assert busiest(result)["name"].iloc[0] == "n30"


def test_the_latency_of_mm1_is_drawn_exponential(ax):
    figures.plot_latency(ax, simulate(line(200), Sources(100), duration=2000))
    median, p99 = (mark.get_xdata()[0] for mark in ax.lines)
    assert (median, p99) == pytest.approx((np.log(2) / 100, np.log(100) / 100), rel=0.05)
    assert ax.get_xlabel() == "latency"


@pytest.mark.parametrize("plot", [figures.plot_latency, figures.plot_latency_over_time])
def test_a_plot_without_data_says_so(ax, plot):
    plot(ax, simulate(line(200), Sources(1e-6), duration=1))
    assert "measured" in texts(ax)[0]


MEANS = pd.DataFrame(
    {
        "routing": ["a", "a", "b", "b"],
        "load": [2, 1, 2, 1],
        "runs": 5,
        **{f"lbr_{end}": np.add([4, 3, 8, 7], by) for end, by in (("mean", 0), ("low", -1))},
        "lbr_high": [5, 4, 9, 8],
        **{f"saturated_{end}": [0, 0, 0.2, 0] for end in ("mean", "low", "high")},
    }
)


def test_a_sweep_has_a_sorted_curve_for_each_other_value(ax):
    figures.plot_sweep(ax, MEANS, "load", "lbr")
    drawn = [each.get_xydata().tolist() for each in ax.lines]
    assert [[1, 3], [2, 4]] in drawn
    assert [[1, 7], [2, 8]] in drawn
    assert ax.lines[0].get_ydata()[[0, 1, 3, 4]].tolist() == [2, 4, 3, 5]
    hollow = [each for each in ax.lines if each.get_markerfacecolor() == "white"]
    assert [each.get_xydata().tolist() for each in hollow] == [[[2, 8]]]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b", "overloaded"]


@pytest.mark.parametrize(
    ("table", "x", "figure", "message"),
    [
        (MEANS, "lod", "lbr", "load"),
        (MEANS, "load", "lrb", "lbr"),
        (MEANS.drop(columns="runs"), "load", "lbr", "aggregate"),
    ],
)
def test_a_mistaken_sweep_plot_is_explained(ax, table, x, figure, message):
    with pytest.raises(InputError, match=message):
        figures.plot_sweep(ax, table, x, figure)


def test_long_names_keep_both_ends():
    assert short("a" * 50 + "_17", 10) == "aaaaa…a_17"


@pytest.mark.parametrize(
    ("key", "value", "text"),
    [
        ("max_ror", 0.4167, "41.7%"),
        ("latency_p99", 0.0522, "52.2 ms"),
        ("latency_p99", 0.99999, "1 s"),
        ("latency_mean", 2e-5, "20 µs"),
        ("throughput", 12345.6, "12,346"),
        ("throughput", float("nan"), "-"),
        ("cpu", 0.5, "50.0%"),
        ("bandwidth", 1e9, "1 Gbit/s"),
        ("network_bytes_per_s", 999_900, "1 MB/s"),
        ("watts", -1500, "-1.5 kW"),
        ("cost_per_hour", 0.384, "0.384"),
        ("saturated", True, "yes"),
    ],
)
def test_figures_are_shown_in_their_unit(key, value, text):
    assert formatted(key, value) == text
