"""A job's output against pandas, whatever the timing."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tupleflow.models.errors import InputError
from tupleflow.models.job import Job
from tupleflow.models.job.shipped import smart_meters, wordcount
from tupleflow.models.records.words import split_words
from tupleflow.models.workload import Sources
from tupleflow.sim.simulation import Simulation, simulate


def same(got, wanted):
    def tidy(frame):
        return frame[list(wanted)].sort_values(list(wanted)).reset_index(drop=True)

    assert len(wanted)
    assert_frame_equal(tidy(got), tidy(wanted), check_dtype=False, rtol=1e-9)


def rechunked(job, chunk):
    return Job(job.operators, job.hosts, chunk=chunk)


def word_counts(words, window=5):
    starts = (words["time"] // window * window).rename("window_start")
    return words.groupby(["word", starts]).size().reset_index(name="count")


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    rng = np.random.default_rng(1)
    vocabulary = ["the", "été", "=1+1", "NA", "007", "a,b", '"q"', *map("w{}".format, range(50))]
    lines = [" ".join(rng.choice(vocabulary, rng.integers(1, 8))) for _ in range(300)]
    path = tmp_path_factory.mktemp("text") / "book.txt"
    path.write_text("\n".join(lines), encoding="utf-8")
    frame = pd.DataFrame({"word": map(str.split, lines), "time": np.arange(300) / 16})
    return path, word_counts(frame.explode("word"))


@pytest.mark.parametrize(
    ("parallelism", "chunk", "router", "engine"),
    [
        (1, 16_384, "local", "compiled"),
        (7, 1, "local", "compiled"),
        (3, 64, "lbr", "compiled"),
        (3, 100, "random", "compiled"),
        (2, 300, "lp", "compiled"),
        (4, 17, "balanced", "simpy"),
    ],
)
def test_wordcount_equals_pandas(book, parallelism, chunk, router, engine):
    path, wanted = book
    changes = {"count": {"parallelism": parallelism, "capacity": 150}, "split": {"capacity": 20}}
    job = rechunked(wordcount(path, rate=16).with_changes(changes), chunk)
    result = simulate(job, Sources(arrivals="constant"), router, engine=engine, buffer=2)
    same(result.sink_out, wanted)
    same(result.exact_out, wanted)
    assert result.summary["answer_error"] == result.summary["late"] == 0
    assert result.summary["makespan"] > 299 / 16


@pytest.mark.parametrize(
    ("parallelism", "chunk", "engine"), [(1, 999, "compiled"), (5, 33, "simpy")]
)
def test_smart_meters_equal_pandas(parallelism, chunk, engine):
    job = (
        smart_meters(meters=100, interval=1).sink("a", input="accounts").sink("r", input="readings")
    )
    job = job.with_changes({"enrich": {"parallelism": parallelism}, "readings": {"tuples": 400}})
    result = simulate(rechunked(job, chunk), engine=engine, buffer=3)
    same(result.sink_out, result.sink_r.merge(result.sink_a, on="meter"))
    assert len(result.sink_out) == 400
    assert result.summary["answer_error"] == 0


@pytest.mark.parametrize("overflow", ["backpressure", "drop", "retransmit"])
def test_no_result_depends_on_the_chunk_or_the_engine(overflow):
    job = wordcount(rate=60, window=0.5).with_changes({"count": {"capacity": 200}})
    first, *others = (
        simulate(rechunked(job, chunk), duration=4, overflow=overflow, buffer=5, engine=engine)
        for chunk, engine in [(16_384, "compiled"), (7, "compiled"), (50, "simpy")]
    )
    assert (first.summary["answer_error"] > 0) == (overflow != "backpressure")
    for other in others:
        assert other.summary | {"cpu_s": 0, "engine": ""} == first.summary | {
            "cpu_s": 0,
            "engine": "",
        }
        for table in ("sink_out", "exact_out", "answers", "errors", "nodes", "timeline", "state"):
            assert_frame_equal(other.tables[table], first.tables[table])


def test_under_drop_the_answer_is_that_of_the_served_records():
    job = (
        Job()
        .source("events", generate="zipf", args={"keys": 20}, rate=1500, tuples=6000)
        .map("narrow", capacity=1000, overflow="drop", buffer=10)
        .sink("served")
        .reduce("sums", input="narrow", key="key", window=1, aggregate={"total": "sum(value)"})
        .sink("out")
        .sink("everything", input="events")
    )

    def totals(records):
        starts = (records["time"] // 1).rename("window_start")
        return records.groupby(["key", starts])["value"].sum().reset_index(name="total")

    result = simulate(job)
    same(result.sink_out, totals(result.sink_served))
    same(result.exact_out, totals(result.sink_everything))
    lost = 1 - result.sink_served["value"].sum() / result.sink_everything["value"].sum()
    assert lost > 0.3
    assert result.errors.set_index(["sink", "column"]).error["out", "total"] == pytest.approx(lost)
    assert result.answers.set_index("sink").missing["served"] == result.summary["dropped"]


def test_a_join_knows_only_the_table_rows_that_it_served():
    job = smart_meters(meters=500, interval=1).with_changes({"readings": {"tuples": 500}})
    job = job.with_changes({"enrich": {"overflow": "drop", "buffer": 20, "capacity": 1000}})
    result = simulate(job.with_changes({"readings": {"rate": 10}}))
    assert result.summary["dropped"] > 100
    assert len(result.sink_out) == 500 - result.summary["dropped"]
    assert len(result.exact_out) == 500


def test_rows_under_way_at_the_end_of_a_run_are_no_error():
    result = simulate(smart_meters(meters=100, interval=0.01), duration=10)
    assert result.summary["in_flight"] > 10_000
    assert result.summary["answer_error"] == 0
    same(result.sink_out, result.exact_out)


@pytest.mark.parametrize("window", [1, {"size": 2, "slide": 0.5}, {"every": 1}, None])
@pytest.mark.parametrize("grouping", ["partial_key", "shuffle"])
def test_merged_partial_results_equal_those_of_one_subtask(window, grouping):
    folds = {name: f"{name}(value)" for name in ("count", "mean", "std", "min", "first", "last")}
    fields = {"key": "key", "window": window, "aggregate": folds, "capacity": 300}
    events = Job().source("events", generate="zipf", args={"keys": 9}, rate=500, tuples=2000)
    split = events.reduce("parts", parallelism=3, grouping=grouping, **fields)
    result = simulate(split.merge("whole", parallelism=2).sink("out"))
    same(result.sink_out, simulate(events.reduce("whole", **fields).sink("out")).sink_out)
    assert result.summary["answer_error"] == 0


class EveryTenth:
    """A sketch that is wrong by a known amount: it rounds its count down to tens."""

    def __init__(self):
        self.count = 0

    def update(self, batch):
        self.count += len(batch["time"])

    def merge(self, other):
        self.count += other.count

    def result(self):
        return {"n": self.count // 10 * 10}


def test_error_splits_into_the_sketchs_own_and_what_drops_added():
    job = (
        Job()
        .source("events", rate=25, tuples=100)
        .map("narrow", capacity=12.5, buffer=0, overflow="drop")
        .reduce("parts", EveryTenth, window=1, parallelism=2, grouping="shuffle",
                exact=lambda batch: {"n": len(batch["time"])})
        .merge("whole")
        .sink("out")
    )  # fmt: skip
    summary = simulate(job, Sources(arrivals="constant"), service="constant").summary
    assert summary["own_error"] == pytest.approx(5 / 25)
    assert summary["answer_error"] == pytest.approx(15 / 25)
    assert summary["added_error"] == pytest.approx(10 / 25)


def test_ratios_and_synthetic_keys_mix_with_content():
    job = (
        Job()
        .source("lines", generate="text", rate=500, tuples=2000)
        .filter("half", ratio=0.5)
        .flatmap("split", split_words, parallelism=2)
        .map("unknown")
        .reduce("count", keys={"count": 3, "zipf": 1}, aggregate="count", parallelism=2)
        .sink("out")
    )
    result = simulate(job, N=2.5)
    counts = result.sink_out.sort_values("key")["count"]
    assert counts.sum() == pytest.approx(2000 * 0.5 * 10 * 2.5, rel=0.08)
    assert list(counts / counts.sum()) == pytest.approx([6 / 11, 3 / 11, 2 / 11], abs=0.02)
    assert result.summary["answer_error"] == 0


def test_a_union_of_two_paths_keeps_both_copies():
    job = (
        Job()
        .source("numbers", data={"x": np.arange(50)}, rate=100)
        .map("negated", lambda batch: {"x": -batch["x"]}, capacity=50)
        .filter("even", lambda batch: batch["x"] % 2 == 0, input="numbers")
        .union("both", input=["negated", "even"])
        .sink("out")
    )
    result = simulate(job)
    assert sorted(result.sink_out["x"]) == sorted([*range(0, -50, -1), *range(0, 50, 2)])
    assert result.answers.exact_rows[0] == 75


def test_a_quorum_passes_each_record_once():
    job = (
        Job()
        .source("writes", generate="zipf", rate=100, tuples=300)
        .map("replicas", parallelism=3, grouping="broadcast", capacity=200)
        .union("quorum", gather=2)
        .reduce("total", aggregate="count")
        .sink("out")
    )
    result = simulate(job)
    assert list(result.sink_out["count"]) == list(result.exact_out["count"]) == [300]


WINDOWS = [1, {"size": 1, "slide": 0.5}, {"gap": 0.05}, {"every": 1}, {"kind": "count", "size": 7}]


def keyed_sums(window):
    return (
        Job(chunk=300)
        .source("events", generate="zipf", args={"keys": 30}, rate=400, tuples=3000)
        .reduce(
            "sums", key="key", window=window, aggregate="sum(value)", parallelism=3, capacity=600
        )
        .sink("out", capacity=2000)
    )


@pytest.mark.parametrize("window", WINDOWS)
def test_exactly_once_hides_failures(window):
    job = keyed_sums(window)
    failures = [{"target": "sums_1", "at": at, "down": 0.4} for at in (0.5, 3.1, 3.7, 8.5)]
    result = simulate(job, failures=failures, delivery="exactly_once", checkpoint_interval=1.3)
    assert result.summary["replayed"] > 0
    same(result.sink_out, simulate(job).sink_out)
    assert result.summary["answer_error"] == 0


@pytest.mark.parametrize("at", [0.001, 0.3, 2.5])
def test_exactly_once_hides_a_failure_of_a_join(at):
    job = smart_meters(meters=200, interval=1).with_changes({"readings": {"tuples": 900}})
    failures = [{"target": "enrich_0", "at": at, "down": 0.5}]
    result = simulate(job, failures=failures, delivery="exactly_once", checkpoint_interval=1)
    same(result.sink_out, simulate(job).sink_out)


def test_a_failure_loses_records_unless_they_are_replayed():
    job = Job().source("events", generate="zipf", rate=400, tuples=2000).map("m", capacity=420)
    failures = [{"target": "m", "at": 2, "down": 1}]
    lost = simulate(job.sink("out"), failures=failures)
    replayed = simulate(job.sink("out"), failures=failures, delivery="at_least_once")
    assert lost.answers.missing[0] == lost.summary["dropped"] > 0
    assert replayed.summary["answer_error"] == 0


@pytest.mark.parametrize("window", WINDOWS)
def test_rescaling_moves_each_keys_state(window):
    def rescale(simulation):
        for count in (5, 1, 2):
            yield simulation.env.timeout(1.7)
            simulation.rescale({"sums": count}, pause=0.2)

    job = keyed_sums(window)
    result = Simulation(job, processes=[rescale]).run()
    same(result.sink_out, simulate(job).sink_out)


@pytest.mark.parametrize("how", ["inner", "left"])
@pytest.mark.parametrize("grouping", ["hash", "shuffle"])
def test_joins_equal_pandas(how, grouping):
    table = pd.DataFrame({"k": ["a", "b", "b"], "v": [1, 2, 3]})
    stream = pd.DataFrame({"k": list("abcabc"), "v": range(6)})
    job = Job().source("t", data=table, rate=1).source("s", data=stream, rate=100)
    job = job.join("j", table="t", key="k", how=how, grouping=grouping, parallelism=3)
    result = simulate(job.sink("out"))
    same(result.sink_out, stream.merge(table.rename(columns={"v": "t_v"}), on="k", how=how))
    assert result.summary["answer_error"] == 0


def test_a_function_that_raises_late_in_a_run_is_named():
    def picky(batch):
        if batch["time"].max() > 50:
            raise ValueError("too late")
        return batch

    with pytest.raises(InputError, match=r"'picky': ValueError: too late \(test_answers.py"):
        simulate(Job().source("events", rate=1000).map("picky", picky).sink("out"))


def test_one_line_may_have_half_a_million_words(tmp_path):
    (tmp_path / "line.txt").write_text("to be or not to " * 100_000, encoding="utf-8")
    counts = simulate(wordcount(tmp_path / "line.txt")).sink_out.set_index("word")["count"]
    assert counts.to_dict() == {"to": 200_000, "be": 100_000, "or": 100_000, "not": 100_000}
