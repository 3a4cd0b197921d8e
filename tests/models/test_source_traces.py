import json
from pathlib import Path

import numpy as np
import pytest

import tupleflow
from tupleflow import Edge, InputError, Job, Network, Node, Sources, simulate
from tupleflow.models.arrivals import trace, week

EVEN = Sources(arrivals="constant")
WIDE = "time,a,b\n2024-03-01 08:00,600,60\n2024-03-01 08:01,1200,180\n"
LONG = "time,topic,count\n0,a,600\n0,b,60\n60,a,1200\n60,b,180\n"
JOINED = 'Time,"n{topic=""a""}","n{topic=""b""}"\n0,600,60\n60,1200,180\n'
SERIES = [("a", 10, 20), ("b", 1, 3)]
PROMETHEUS = json.dumps(
    [{"metric": {"job": "x", "topic": n}, "values": [[0, x], [60, y]]} for n, x, y in SERIES]
)
CLOUDWATCH = json.dumps(
    {
        "MetricDataResults": [
            {"Id": n, "Label": f"{n} rate", "Timestamps": [0, 60], "Values": [x, y]}
            for n, x, y in SERIES
        ]
    }
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("wide.csv").write_text(WIDE)
    Path("long.csv").write_text(LONG)
    Path("early.csv").write_text("time,count\n2024-03-01 08:00,600\n2024-03-01 08:01,1200\n")
    Path("late.csv").write_text("time,count\n2024-03-01 09:00,60\n2024-03-01 09:01,180\n")


def job(**sources):
    made = Job()
    for name, fields in sources.items():
        made = made.source(name, **fields)
    return made.sink("out", input=list(sources), capacity=1000)


def flows(graph, workload=EVEN):
    network = getattr(graph, "network", graph)
    return {flow.name: flow for flow in workload.flows(network, 60, np.random.default_rng(0))}


def sent(result):
    return dict(zip(result.flows["name"], result.flows["offered"], strict=True))


@pytest.mark.parametrize("text", [WIDE, LONG, JOINED, PROMETHEUS, CLOUDWATCH])
def test_each_source_takes_the_series_with_its_name(text):
    Path("all").write_text(text)
    given = {"path": "all", "values": "count"} if text is JOINED else "all"
    own = flows(job(a={"trace": given}, b={"trace": given}))
    common = flows(job(a={"rate": 1}, b={}), Sources(trace=given))
    for found in (own, common):
        assert list(found["a"].process.factors * found["a"].rate) == pytest.approx([10, 20])
        assert list(found["b"].process.factors * found["b"].rate) == pytest.approx([1, 3])


@pytest.mark.parametrize("content", [{}, {"generate": "zipf"}])
def test_dated_traces_play_on_one_clock_to_their_end_beside_an_endless_source(content):
    given = {"a": {"trace": "early.csv"}, "b": {"trace": "late.csv"}, "c": {"rate": 0.5}}
    result = simulate(job(**{n: x | content for n, x in given.items()}), EVEN, load=2)
    assert list(result.flows["start"]) == [0, 3600, 0]
    assert sent(result) == pytest.approx({"a": 3600, "b": 480, "c": 3720}, abs=1)
    assert result.summary["delivered"] == result.summary["offered"]
    assert result.summary["outcome"] == "keeps_up"
    assert any("'b' begins 3,600 s in" in note for note in result.summary["notes"])


def test_a_duration_cuts_the_traces_or_outlasts_them():
    made = job(a={"trace": "early.csv"}, c={"rate": 1})
    assert sent(simulate(made, EVEN, duration=60)) == pytest.approx({"a": 600, "c": 60}, abs=1)
    assert sent(simulate(made, EVEN, duration=200)) == pytest.approx({"a": 1800, "c": 200}, abs=1)


@pytest.mark.parametrize(("second", "falls_behind"), [([100, 800], False), ([800, 100], True)])
def test_a_job_falls_behind_only_at_peaks_that_coincide(second, falls_behind):
    made = job(a={"trace": trace(5, [800, 100])}, b={"trace": trace(5, second)})
    assert ("which needs 160%" in simulate(made).summary["verdict"]) == falls_behind


def test_the_clock_follows_the_speedup_and_a_start_or_other_times_leave_it():
    late = {"path": "late.csv", "start": 5, "speedup": 2}
    sources = {"x": "early.csv", "y": "late.csv", "z": late, "b": "long.csv"}
    found = flows(job(**{n: {"trace": x} for n, x in sources.items()}), Sources(speedup=60))
    assert [flow.start for flow in found.values()] == [0, 60, 5, 0]
    assert [flow.rate for flow in found.values()] == pytest.approx([900, 120, 240, 120])


def test_the_other_sources_keep_the_workloads_rate_or_trace():
    made = job(a={"trace": "early.csv"}, b={"rate": 1}, c={"rate": 3})
    assert [flow.rate for flow in flows(made, Sources(7)).values()] == [15, 7, 7]
    shared = flows(made, Sources(trace="late.csv")).values()
    assert [(flow.rate, flow.start) for flow in shared] == [(15, 0), (0.5, 3600), (1.5, 3600)]


@pytest.mark.parametrize("as_job", [True, False])
def test_a_first_trace_replaces_the_rate_and_a_later_rate_scales_it(as_job):
    plain = Network([Node("a", rate=4), Node("out")], [Edge("a", "out")])
    made = job(a={"rate": 4}) if as_job else plain
    for change, rate in [
        ({"trace": week(1)}, 4),
        ({"trace": "wide.csv"}, 15),
        ({"trace": {"column": "b"}}, 2),
        ({"trace": trace(60, [5, 7])}, 6),
        ({"rate": 9}, 9),
        ({"trace": None}, 9),
    ]:
        made = made.with_changes({"a": change})
        assert flows(made)["a"].rate == rate
    assert flows(made)["a"].process.span is None


def test_a_saved_job_finds_its_traces_from_another_folder():
    Path("jobs").mkdir()
    job(a={"trace": "early.csv"}, b={"trace": {"path": "wide.csv"}}).save("jobs/job.yaml")
    assert [flow.rate for flow in flows(Job.load("jobs/job.yaml")).values()] == [15, 2]


@pytest.mark.parametrize(
    ("sources", "workload", "message"),
    [
        ({"x": "none.csv"}, EVEN, "operator 'x': none.csv: no such file"),
        ({"x": 5}, EVEN, "a trace is a path"),
        ({"x": {"column": "a"}}, EVEN, "needs the `path`"),
        ({"x": {"path": "wide.csv", "colum": "a"}}, EVEN, "did you mean 'column'"),
        ({"x": "wide.csv"}, EVEN, "a, b could be the counts; choose with trace.column"),
        ({"a": "long.csv", "x": "long.csv"}, EVEN, "none for 'x'"),
        ({"a": None, "x": None}, Sources(trace="long.csv"), "a series for a, but none for x"),
        ({"a": "wide.csv"}, Sources(trace="early.csv"), "none would play the workload's"),
        ({"a": "wide.csv"}, Sources(5), "workload.rate sets nothing"),
        ({"a": None}, Sources(arrivals="diurnal", trace="early.csv"), "keep one"),
        ({"a": "early.csv", "b": {"path": "late.csv", "speedup": 2}}, EVEN, "one speedup"),
    ],
)
def test_conflicts_and_ambiguity_are_refused(sources, workload, message):
    with pytest.raises(InputError, match=message):
        flows(job(**{name: {"trace": x} for name, x in sources.items()}), workload)


@pytest.mark.parametrize(
    "arguments",
    [
        ["topology.path=in/job.yaml"],
        ["topology.path=in/bare.yaml", "+set.a.trace=t.csv"],
        ["topology.path=in/net.csv", "workload=sources"],
        ["topology.path=in/bare.csv", "+set.a.trace=in/t.csv", "+set.a.trace.values=count"],
    ],
)
def test_a_sweep_notices_a_changed_trace(arguments):
    Path("in").mkdir()
    job(a={"rate": 3}).save("in/bare.yaml")
    Path("in/job.yaml").write_text(
        Path("in/bare.yaml").read_text().replace("rate: 3", "trace: t.csv")
    )
    Path("in/bare.csv").write_text("source,target\na,out\n")
    Path("in/net.csv").write_text("source,target,trace\na,out,\na,,t.csv\n")
    keys = (
        *arguments,
        "topology.node_capacity=500",
        "load=1,2",
        "workload.arrivals=constant",
        "report=false",
    )
    for count in (10, 30):
        Path("in/t.csv").write_text(f"time,count\n0,{count}\n1,10\n")
        runs = tupleflow.sweep(*keys, "hydra.sweep.dir=out")
        assert list(runs["offered"]) == pytest.approx([count + 10, 2 * count + 20], abs=1)
