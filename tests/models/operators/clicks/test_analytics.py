"""Each analytic, as one line of a job, against the library on the whole log."""

import numpy as np
import pandas as pd
import pytest

from tupleflow.models import clickstream as cs
from tupleflow.models.errors import InputError
from tupleflow.models.job import Job
from tupleflow.models.operators.clicks.catalogue import ANALYTICS
from tupleflow.models.operators.clicks.learners import spelt
from tupleflow.sim.autoscalers import Autoscaler
from tupleflow.sim.simulation import Simulation, simulate

CLICKS, RATE, GAP = 2500, 1.0, 120
SHOP = {"kind": "clicks", "tuples": CLICKS, "rate": RATE}
END, PATTERNS = ["/checkout"], [["/", "/cart"], ["/cat1", "/cat2"]]
AXES = ["feature_1", "feature_2", "feature_3"]
LINES = {
    "support": {"args": {"patterns": PATTERNS}},
    "motifs": {"args": {"patterns": PATTERNS}},
    "frequent_patterns": {"args": {"min_support": 40}},
    "absorption": {"args": {"absorbing": END}},
    "chain": {"args": {"absorbing": END}},
    "markov": {"args": {"order": 2}},
    "recent": {"input": "clicks"},
    "kmeans": {"input": "features", "args": {"columns": AXES, "k": 4}},
    "mixture": {"input": "features", "args": {"columns": AXES, "k": 4}},
}


def job(**operators):
    return Job.from_dict({"operators": operators})


def one(source, **line):
    return job(
        clicks=source,
        find={"kind": "analytic", "input": "clicks", "parallelism": 3, **line},
        out={"kind": "sink", "input": "find"},
    )


@pytest.fixture(scope="module")
def clicks():
    return cs.Shop().clicks(CLICKS, RATE)


@pytest.fixture(scope="module")
def sessions(clicks):
    return cs.sessionise(clicks["user"], clicks["time"], clicks["item"], GAP)


@pytest.fixture(scope="module")
def result():
    operators = {
        "clicks": {**SHOP, "watermark_interval": 100},
        "sessions": {"kind": "sessions", "input": "clicks", "gap": GAP, "parallelism": 2},
        "closed": {"kind": "sink", "input": "sessions"},
    }
    for name in ANALYTICS:
        line = {"kind": "analytic", "input": "sessions", "parallelism": 3, "capacity": 50}
        operators[name] = line | LINES.get(name, {})
        operators[f"{name}_out"] = {"kind": "sink", "input": name}
    return simulate(job(**operators))


TABLES = {
    "hierarchy": lambda s: cs.tree(s).drop(columns="parent"),
    "depths": lambda s: cs.Depths().update(s).table(),
    "dwell": lambda s: cs.Dwell().update(s).table(),
    "frequencies": lambda s: cs.Frequencies().update(s).items(),
    "pair_frequencies": lambda s: cs.Frequencies().update(s).pairs(),
    "cooccurrence": lambda s: cs.CoOccurrence().update(s).table(10**6),
    "ngrams": lambda s: cs.NGrams().update(s).table(),
    "browsing": cs.browsing_sequences,
    "markov": lambda s: cs.MarkovChain(2).fit(s).table(),
    "totals": lambda s: pd.DataFrame({"sessions": [len(s)], "clicks": [CLICKS]}),
    "support": lambda s: pd.DataFrame({"support": [cs.support(s, p) for p in PATTERNS]}),
    "frequent_patterns": lambda s: pd.DataFrame(
        cs.frequent_patterns(s, 40), columns=["pattern", "support"]
    ),
    "mixture_transition": lambda s: pd.DataFrame({"weight": cs.MixtureTransition().fit(s).weights}),
    "features": lambda s: cs.Features().fit(s).update(s).vectors().set_axis(AXES, axis=1),
    "absorption": lambda s: pd.DataFrame(
        {"steps": cs.MarkovChain(1, END).fit(s).chain().absorption(END).steps}
    ),
}


def assert_same(found, expected):
    assert len(found) == len(expected) > 0
    for name, values in expected.items():
        if values.dtype.kind == "f":
            assert found[name].to_numpy() == pytest.approx(values.to_numpy(), abs=1e-5)
        else:
            assert found[name].map(str).tolist() == values.map(spelt).tolist()


@pytest.mark.parametrize("name", TABLES)
def test_equals_the_library(result, sessions, name):
    assert_same(result.tables[f"sink_{name}_out"], TABLES[name](sessions))


def test_every_analytic_gives_its_exact_answer(result):
    answers = result.answers.set_index("sink")
    assert len(answers) == len(ANALYTICS) + 1
    assert (answers["rows"] > 0).all()
    assert answers["error"].to_dict() == pytest.approx(dict.fromkeys(answers.index, 0), abs=1e-9)


def test_sessions_are_the_librarys(result, sessions):
    closed = result.sink_closed.sort_values(["user", "window_start"])
    assert closed["journey"].tolist() == [spelt(items) for items in sessions]


def test_recently_viewed(result, clicks):
    lists = cs.RecentlyViewed().update(clicks["user"], clicks["time"], clicks["item"])
    assert_same(result.sink_recent_out, lists.table())


def test_t_test_compares_dear_sessions_with_cheap_ones(result, clicks, sessions):
    price = pd.Series(clicks["price"].to_numpy()[sessions.rows]).groupby(sessions.owners).mean()
    expected = cs.t_test(sessions.lengths[price > 25], sessions.lengths[price <= 25])
    assert result.sink_t_test_out["t"].item() == pytest.approx(expected.t)


def test_t_test_splits_dates_by_odd_and_even_months():
    data = {"day": np.array(["2024-01-05", "2024-02-05"] * 3, "M8[s]"), "x": [1, 7, 2, 8, 3, 9]}
    source = {"kind": "source", "data": data, "rate": 10}
    found = simulate(one(source, analytic="t_test", args={"value": "x", "by": "day"})).sink_out
    assert (found["mean_1"].item(), found["mean_2"].item()) == (2, 8)


def test_kmeans_is_fitted_once_and_then_steps_each_window():
    points = np.random.default_rng(0).normal(np.tile([0, 9], 150) + np.arange(300) / 100, 0.1)
    source = {"kind": "source", "data": {"x": points, "t": np.arange(300)}, "time": "t"}
    args = {"columns": ["x"], "k": 2, "decay": 0.5}
    found = simulate(one(source, analytic="kmeans", args=args, window={"every": 100})).sink_out
    model = cs.KMeans(2, decay=0.5)
    for (_, centres), window in zip(found.groupby("window_end"), np.split(points, 3), strict=True):
        assert sorted(centres["x"]) == pytest.approx(
            sorted(model.partial_fit(window).centres[:, 0])
        )


def test_urls_name_the_visitor_and_bad_ones_go():
    urls = ["/a/b?uid=7&price=3.5", "/a?sid=x", "no path", "/c"]
    found = simulate(
        job(
            lines={"kind": "source", "data": {"url": urls}, "rate": 10},
            parse={"kind": "urls", "input": "lines"},
            out={"kind": "sink", "input": "parse"},
        )
    ).sink_out
    assert found[["user", "item"]].to_numpy().tolist() == [["7", "/a/b"], ["x", "/a"]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"analytic": "ngram"}, "ngrams"),
        ({"analytic": "ngrams", "args": {"n": 3}}, "longest"),
        ({"analytic": "support"}, "needs args.patterns"),
        ({"analytic": "ngrams"}, "`kind: sessions`"),
    ],
)
def test_a_bad_line_is_explained(line, cause):
    with pytest.raises(InputError, match=f"operator 'find'.*{cause}"):
        simulate(one(SHOP, **line))


@pytest.mark.parametrize(("first", "wish", "last"), [(3, 1, 2), (1, 3, 1)])
def test_a_rescale_neither_adds_nor_removes_the_merge(first, wish, last):
    recent = one(SHOP, analytic="recent", capacity=50, parallelism=first)
    recent = recent.with_changes({"out": {"capacity": 1000}})
    scaler = Autoscaler(policy=lambda _: {"find": wish})
    result = simulate(recent, processes=[scaler], duration=100)
    assert result.operators.set_index("name").parallelism["find"] == last
    with pytest.raises(InputError, match="cannot add or remove the merge 'find_to_out'"):
        Simulation(recent, duration=100).rescale({"find": wish})
