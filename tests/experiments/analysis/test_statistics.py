import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import tupleflow
from tupleflow.experiments.analysis.statistics import runs_table
from tupleflow.experiments.report import write_sweep_report
from tupleflow.experiments.terminal.printing import sweep_text
from tupleflow.sim.output.result import Tables


@pytest.fixture
def runs():
    rng = np.random.default_rng(0)
    shared = rng.normal(0, 10, 6)
    keys = [{"policy": name, "seed": seed} for name in "abc" for seed in range(6)]
    values = [shared[key["seed"]] + "abc".index(key["policy"]) + rng.normal(0, 0.1) for key in keys]
    return runs_table(keys, ({"format": 1, "x": x, "word": "w", "none": None} for x in values))


def column(runs, policy):
    return runs.loc[runs["policy"] == policy, "x"].to_numpy()


def test_intervals_agree_with_scipy(runs):
    row = tupleflow.aggregate(runs).set_index("policy").loc["b"]
    assert (row["x_low"], row["x_high"]) == approx(
        tuple(stats.ttest_1samp(column(runs, "b"), 0).confidence_interval())
    )
    assert row["runs"] == 6


def test_differences_pair_by_seed_whatever_the_order_of_rows(runs):
    mixed = runs.iloc[[0, 6, 12, *range(17, 12, -1), *range(1, 6), *range(7, 12)]]
    table = tupleflow.differences(mixed).set_index(["policy", "baseline"])
    assert set(table.index) == {("b", "a"), ("c", "a"), ("c", "b")}
    expected = stats.ttest_rel(column(runs, "c"), column(runs, "b")).confidence_interval()
    assert tuple(table.loc[("c", "b"), ["x_low", "x_high"]]) == approx(tuple(expected))


def test_a_missing_run_drops_only_its_pair(runs):
    table = tupleflow.differences(runs.drop(index=0))
    assert table["runs"].tolist() == [5, 5, 6]


def test_one_run_has_no_interval(runs):
    row = tupleflow.aggregate(runs.head(1)).iloc[0]
    assert row["x_mean"] == runs["x"][0]
    assert np.isnan(row["x_low"])


def table_of(**figures):
    count = len(next(iter(figures.values())))
    rows = ({name: values[at] for name, values in figures.items()} for at in range(count))
    return runs_table([{"seed": seed} for seed in range(count)], rows)


@pytest.mark.parametrize(
    ("figure", "values", "least", "most"),
    [
        ("latency_p99", [0.01, 0.02, 0.9], 0, None),
        ("dropped_share", [0.0, 0.1, 0.99], 0, 1),
        ("max_ror", [0.9, 0.99, 1.0], None, 1),
        ("rescales", [0, 0, 7], 0, None),
        ("planned_max_ror", [0.9, 0.99, 1.0], None, None),
        ("max_ror", [0.9, 0.99, 1.1], None, None),
        ("added_error", [0.0, 0.01, 0.3], None, None),
        ("profit", [0.1, 0.2, 9.5], None, None),
    ],
)
def test_an_interval_is_students_up_to_the_bounds_of_its_figure(figure, values, least, most):
    row = tupleflow.aggregate(table_of(**{figure: values})).iloc[0]
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert row[f"{figure}_low"] == approx(low if least is None else least)
    assert row[f"{figure}_high"] == approx(high if most is None else most)


@pytest.mark.parametrize("hits", [0, 1, 5])
def test_a_share_of_runs_has_the_exact_binomial_interval(hits):
    row = tupleflow.aggregate(table_of(saturated=[at < hits for at in range(5)])).iloc[0]
    expected = tuple(stats.binomtest(hits, 5).proportion_ci())
    assert (row["saturated_low"], row["saturated_high"]) == approx(expected)


def test_a_cut_interval_is_shown_by_its_ends(tmp_path):
    runs = table_of(latency_p99=[0.01, 0.02, 0.9], throughput=[99.0, 100.0, 101.0])
    write_sweep_report(runs, tupleflow.aggregate(runs), [], tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "310 ms (0 s to 1.58 s)" in page
    assert "100 ± 2.48" in page


def test_a_cut_interval_is_printed_by_its_ends():
    runs = table_of(latency_p99=[0.01, 0.02, 0.9])
    tables = Tables({"runs": runs, "aggregate": tupleflow.aggregate(runs)})
    assert "310 ms (0 s to 1.58 s)" in sweep_text(tables, [])


def test_replications_report_the_interval_of_their_mean(desk):
    (desk / "noisy.py").write_text(
        "from tupleflow import Result\n"
        "def task(run):\n"
        "    x, word = run.replication + 0.5, ['keeps_up', 'overloaded'][run.replication % 2]\n"
        "    return Result({'x': x, 'x_low': x - 0.1, 'outcome': word}, {})"
    )
    summary = tupleflow.run("task._target_=noisy.task", "replications=3").summary
    assert summary["x_low"] == approx(stats.t.interval(0.95, 2, 1.5, 3**-0.5)[0])
    assert summary["outcome"] == "overloaded"


def test_intervals_cover_the_true_mean_of_mm1(desk):
    """200 experiments of five replications each, at ROR 0.7 with the default warm-up."""
    runs = tupleflow.sweep(
        *("experiment=job", "topology.path=mm1.json", "load=1.4"),
        *("seed=range(200)", "replications=5", "duration=60"),
    )
    experiments = tupleflow.aggregate(runs.assign(experiment=runs["seed"]), by=["experiment"])
    truth = 1 / (100 - 70)
    covered = (experiments["latency_mean_low"] <= truth) & (
        truth <= experiments["latency_mean_high"]
    )
    assert len(covered) == 200
    assert covered.mean() >= 0.9


def test_common_random_numbers_narrow_a_difference(desk):
    runs = tupleflow.sweep("routing=lbr,balanced", "replications=6", "duration=5")
    means, gap = tupleflow.aggregate(runs).iloc[0], tupleflow.differences(runs).iloc[0]
    assert means["offered_high"] > means["offered_low"]
    assert gap["offered_low"] == gap["offered_high"] == 0


@pytest.mark.parametrize("figure", ["cores_used", "cost_per_hour", "watts", "network_bytes_per_s"])
def test_no_interval_of_what_a_cluster_uses_is_below_zero(figure):
    runs = runs_table([{"seed": 0}, {"seed": 1}], [{figure: 0.1}, {figure: 2.5}])
    assert tupleflow.aggregate(runs)[f"{figure}_low"].item() == 0
