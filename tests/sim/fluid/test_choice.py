"""engine=auto."""

import pytest

from tests.sim.small import line
from tupleflow import Job, Simulation, Sources, simulate


def chosen(graph, workload=None, **options):
    return Simulation(graph, workload, "local", **options).settings.engine


def test_tuples_are_followed_while_that_is_affordable():
    assert chosen(line(1000), Sources(500)) == "compiled"
    assert chosen(line(1000), Sources(500), duration=7 * 86_400) == "fluid"
    assert chosen(line(1000), Sources(500, tuples=10**10)) == "fluid"
    outage = [{"target": "v0", "at": 10, "down": 3600}]
    assert chosen(line(1e6), Sources(5e5), failures=outage) == "fluid"


def test_the_result_says_which_engine_ran():
    small, large = (simulate(line(2 * rate), Sources(rate)).summary for rate in (100, 1e8))
    assert (small["engine"], large["engine"]) == ("compiled", "fluid")
    assert "engine=auto chose the fluid engine" in large["notes"][0]
    assert not small["notes"]


@pytest.mark.parametrize(
    ("source", "fields", "engine"),
    [
        ({}, {"keys": {"count": 10}}, "fluid"),
        ({}, {"keys": {"count": 10}, "aggregate": {"n": "count"}}, "compiled"),
        ({"data": {"user": [1, 2, 3]}}, {"key": "user"}, "compiled"),
        ({"generate": "text"}, {"keys": {"count": 10}}, "compiled"),
    ],
)
def test_records_are_never_replaced_by_an_estimate(source, fields, engine):
    job = Job().source("in", rate=1e6, **source).reduce("sums", window=1, **fields)
    assert chosen(job, duration=86_400) == engine
