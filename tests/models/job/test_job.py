"""Job files, and the networks that they become."""

import numpy as np
import pytest

from tupleflow.models.errors import InputError
from tupleflow.models.job import Job
from tupleflow.models.job.shipped import smart_meters, wordcount
from tupleflow.models.network.groupings import GROUPINGS

EXAMPLE = """
operators:
  lines: {kind: source, rate: 400}
  split: {kind: flatmap, input: lines, parallelism: 2, capacity: 500, ratio: 3}
  count: {kind: reduce, input: split, parallelism: 4, capacity: 400, grouping: hash,
          keys: {count: 1000, zipf: 0}}
  out:   {kind: sink, input: [count]}
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "job.yaml").write_text(text, encoding="utf-8")
        return Job.load(tmp_path / "job.yaml")

    return load


def test_a_file_and_python_give_the_same_network(load):
    chained = (
        Job()
        .source("lines", rate=400)
        .flatmap("split", parallelism=2, capacity=500, ratio=3)
        .reduce("count", parallelism=4, capacity=400, keys={"count": 1000})
        .sink("out")
    )
    network = load(EXAMPLE).network
    assert not chained.has_content
    assert network.edges == chained.network.edges
    assert network.outputs == chained.network.outputs
    assert [len(nodes) for nodes in network.operators.values()] == [1, 2, 4, 1]
    assert len(chained.pairwise_network.edges) == 2 + 8 + 4


def test_yaml_as_people_type_it(load):
    job = load(
        "\ufeffoperators:\r\n"
        "  out: {kind: Sink, input: 2024}\r\n"
        "  no: &usual {kind: source, rate: 1e3, tuples: 1_000, parallelism: 010}\r\n"
        "  on: {<<: *usual, rate: 2.5E+3}\r\n"
        "  2024: {kind: union, input: [no, on]}\r\n"
    )
    assert job.parallelism == {"out": 1, "no": 10, "on": 10, "2024": 1}
    assert [job.dag[name].rate for name in ("no", "on")] == [1000, 2500]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("input: split", "input: spilt", "'count': unknown input 'spilt'; did you mean 'split'"),
        ("input: lines", "input: [lines, count]", "cycle: (count, split|split, count)"),
        ("capacity: 500", "capasity: 500", "'split': unknown field.*'capasity'.*'capacity'"),
        ("grouping: hash", "grouping: forward", "'count': forward needs equal parallelisms"),
        ("kind: flatmap", "kind: flatmop", "'split': unknown kind"),
        ("zipf: 0", "zipff: 0", "'count': unknown field of keys"),
        ("capacity: 500", "capacity: fast", "'split': capacity must be a number"),
        ("parallelism: 2", "parallelism: 1e9", "'split': parallelism .* at most 32,768"),
        ("out:  ", "split:", "line 7: 'split' is given twice"),
        ("input: lines, ", "", "'split': needs an input"),
        ("rate: 400}", "rate: 400", "line 4"),
        ("operators:", "operator:", "did you mean 'operators'"),
        ("operators:", "format: 2\noperators:", "format 2"),
        ("ratio: 3", "_target_: nowhere.split", "'split': _target_ nowhere.split"),
        ("ratio: 3", "ratio: " + "[" * 5000, "nesting is past the limit"),
        ("ratio: 3", "ratio: !!python/object/apply:print []", "line 4"),
        ("grouping: hash", "grouping: shuffle, window: 5", "'count': shuffle splits its state"),
        ("grouping: hash", "window: {kind: session}", "'count': a session window needs a `gap`"),
        ("grouping: hash", "window: {size: 1e6, slide: 1}", "'count': .* 1,000 times its slide"),
        ("grouping: hash", "aggregate: {a: summ(x)}", "'count': unknown aggregate 'summ'"),
        ("grouping: hash", "aggregate: {a: sum(x)}", "'count': unknown column 'x'"),
        ("rate: 400", "path: absent.csv", "'lines': .*absent.csv"),
        ("kind: sink", "kind: sink, gather: 4", "'out': gather is 4, of only 3"),
    ],
)
def test_a_bad_job_names_the_place_and_the_cause(load, old, new, message):
    with pytest.raises(InputError, match=f"job.yaml: .*{message}"):
        load(EXAMPLE.replace(old, new)).network  # noqa: B018


def test_aliases_cannot_blow_a_file_up(load):
    levels = "".join(f"l{i + 1}: &l{i + 1} [{f'*l{i}, ' * 10}]\n" for i in range(12))
    with pytest.raises(InputError, match="past the limit"):
        load("l0: &l0 [1]\n" + levels)


@pytest.mark.parametrize(
    ("kind", "body", "message"),
    [
        ("map", "return 1 / 0", r"ZeroDivisionError: division by zero \(mine.py, line 2\)"),
        ("map", "return {'x': [1, 2]}", "column 'x' has 2 values for"),
        ("map", "batch['value'] *= 2", "read-only"),
        ("map", "return batch['value']", "expected a dict of columns"),
        ("filter", "return batch['value']", "True or False"),
        ("flatmap", "return batch", "a list for each record"),
        ("reduce", "return batch['nothing']", "KeyError: 'nothing'"),
    ],
)
def test_a_users_function_that_fails_is_named(load, tmp_path, kind, body, message):
    (tmp_path / "mine.py").write_text(f"def f(batch):\n    {body}\n")
    job = load(
        "operators:\n  a: {kind: source, rate: 5, generate: zipf}\n"
        f"  b: {{kind: {kind}, input: a, _target_: mine.f}}\n"
    )
    with pytest.raises(InputError, match=f"operator 'b': .*{message}"):
        job.network  # noqa: B018


@pytest.mark.parametrize("grouping", GROUPINGS)
def test_every_grouping_sends_all_of_a_subtasks_tuples(grouping):
    job = Job(hosts=2).source("a", rate=1, parallelism=4)
    network = job.sink("b", parallelism=4, grouping=grouping).pairwise_network
    for (output,) in network.outputs[:4]:
        assert sum(output.shares) == pytest.approx(4 if grouping == "broadcast" else 1)
        assert len(output.edges) == (1 if grouping in ("forward", "rescale") else 4)


@pytest.mark.parametrize(("senders", "receivers"), [(2, 5), (5, 2), (3, 3)])
def test_rescale_uses_every_subtask_with_the_fewest_edges(senders, receivers):
    job = Job().source("a", rate=1, parallelism=senders)
    network = job.sink("b", parallelism=receivers, grouping="rescale").network
    assert len(network.edges) == max(senders, receivers)
    assert (len(network.sources), len(network.destinations)) == (senders, receivers)


def test_default_groupings():
    job = (
        Job()
        .source("a", rate=1)
        .map("plain")
        .reduce("keyed", keys=10)
        .reduce("unkeyed")
        .key_by("by", keys=5)
        .map("after")
    )
    wanted = ["shuffle", "hash", "global", "shuffle", "hash"]
    assert [edge.grouping for edge in job.network.edges] == wanted


def test_subtasks_take_hosts_in_turn_and_pay_for_crossing():
    job = Job(hosts=["x", "y"], host_latency=0.01).source("a", rate=1).map("b", parallelism=3)
    network = job.sink("c", hosts="db").network
    assert [node.host for node in network.nodes] == ["x", "y", "x", "y", "db"]
    assert [edge.latency for edge in network.edges[:3]] == [0.01, 0, 0.01]


def test_n_is_the_ratio_of_transforms_without_their_own():
    from dataclasses import replace

    job = Job().source("a", rate=1).map("b").filter("c", ratio=0.5).union("d").sink("e")
    assert list(replace(job.network, N=3).ratio) == [1, 3, 0.5, 1, 1]


def test_changes_reach_operators_nested_fields_and_single_subtasks(load):
    changes = {"count": {"parallelism": 8, "keys": {"zipf": 2}}, "split_1": {"capacity": 50}}
    job = load(EXAMPLE).with_changes(changes)
    assert job.operators["count"]["keys"] == {"count": 1000, "zipf": 2}
    assert list(job.network.capacity[1:11]) == [500, 50, *[400] * 8]
    with pytest.raises(InputError, match="did you mean 'count'"):
        job.with_changes({"cuont": {"parallelism": 1}})
    with pytest.raises(InputError, match="'count': unknown field"):
        job.with_changes({"count": {"speed": 1}})


@pytest.mark.parametrize(("hot_key", "busiest"), [(False, 0.35), (True, 0.65)])
def test_measured_shares_split_unless_they_are_one_key(hot_key, busiest):
    keys = {"shares": [7, 1, 1, 1], "hot_key": hot_key}
    job = Job().source("a", rate=1).reduce("b", parallelism=8, keys=keys)
    assert max(job.network.outputs[0][0].shares) == pytest.approx(busiest)


@pytest.mark.parametrize("make", [wordcount, smart_meters])
def test_a_saved_job_loads_as_it_was(tmp_path, make):
    make().save(tmp_path / "job.yaml")
    network, wanted = Job.load(tmp_path / "job.yaml").network, make().network
    assert network.edges == wanted.edges
    assert np.array_equal(network.ratio, wanted.ratio)


def test_a_job_saved_elsewhere_still_finds_its_files(load, tmp_path):
    (tmp_path / "own.py").write_text("def keep(batch):\n    return batch['x'] > 1\n")
    (tmp_path / "rows.csv").write_text("x\n1\n2\n")
    (tmp_path / "elsewhere").mkdir()
    load(
        "operators:\n  '1e3': {kind: source, rate: 5, path: rows.csv}\n"
        "  b: {kind: filter, input: '1e3', _target_: own.keep}\n"
    ).save(tmp_path / "elsewhere" / "job.yaml")
    assert list(Job.load(tmp_path / "elsewhere" / "job.yaml").network.ratio) == [1, 0.5]


@pytest.mark.parametrize(
    ("table", "join", "message"),
    [
        ({"generate": "zipf"}, {}, "never ends"),
        ({"data": {"key": ["1"]}}, {}, "text on one side"),
        ({"data": {"key": [1]}}, {"grouping": {"stream": "shuffle", "table": "hash"}}, "broadcast"),
    ],
)
def test_a_join_that_cannot_work_is_refused(table, join, message):
    job = Job().source("table", rate=1, **table).source("stream", rate=1, generate="zipf")
    with pytest.raises(InputError, match=f"'j': .*{message}"):
        job.join("j", table="table", key="key", parallelism=2, **join).network  # noqa: B018


PLACED = Job(hosts=2, host_latency=0.5).source("in", rate=1, parallelism=2).map("work").sink("out")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("host_0", {"capacity": 1500}, "is a host"),
        ("host_0", {"buffer": 10}, "is a host"),
        ("work", {"hosts": ["hots_1"]}, "did you mean 'host_1'"),
        ("work", {"hosts": "host_2"}, "unknown host"),
        ("work_0", {"host": "hots_1"}, "did you mean 'host_1'"),
        ("work_0", {"rate": 5}, "no source"),
        ("in_0", {"rate": 5}, "set it for 'in'"),
    ],
)
def test_a_change_that_would_not_do_as_it_says_is_refused(name, change, message):
    with pytest.raises(InputError, match=message):
        PLACED.with_changes({name: change})


@pytest.mark.parametrize("change", [{"work": {"hosts": "host_1"}}, {"work_0": {"host": "host_1"}}])
def test_latencies_follow_a_subtask_to_its_new_host(change):
    network = PLACED.with_changes(change).network
    assert [edge.latency for edge in network.edges if edge.target == "work_0"] == [0.5, 0]


def test_saving_replaces_only_a_saved_job(tmp_path):
    job, path = Job().source("in", rate=1e-7).sink("no"), tmp_path / "job.yaml"
    job.save(path)
    job.with_changes({"in": {"rate": 2}}).save(path)
    path.write_text(edited := path.read_text() + "# Tuned by hand.\n")
    with pytest.raises(InputError, match="move it"):
        job.save(path)
    assert path.read_text() == edited
