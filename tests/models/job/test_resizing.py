"""The short cuts that make a rescale quick give what the long way gives."""

from dataclasses import replace

import numpy as np
import pytest

from tupleflow.models.cluster import Cluster, Host, Link
from tupleflow.models.job import Job
from tupleflow.models.network.route import Route

HOSTS = [Host("slow", 4), Host("quick", 4, core_speed=2), Host("other", 4)]
CLUSTER = Cluster(HOSTS, [Link("slow", "quick"), Link("quick", "other")])


def job(parse=2, count=3):
    return (
        Job(host_latency=0.001)
        .source("lines", rate=400, parallelism=2)
        .map("parse", parallelism=parse, grouping="forward_or_round_robin", ratio=3, capacity=500)
        .map("ask", parallelism=3, grouping="two_choices", capacity=900, wait=0.01, concurrency=8)
        .reduce("count", parallelism=count, keys={"count": 50, "zipf": 1}, capacity=400)
        .sink("out")
        .sink("copy", input="parse", parallelism=2, grouping="broadcast")
        .on(CLUSTER)
    )


def test_a_resized_job_has_the_stations_of_a_new_one():
    resized = job()
    for parse, count in np.random.default_rng(1).integers(1, 5, (30, 2)).tolist():
        before = resized.network
        resized = resized.with_changes(
            {"parse": {"parallelism": parse}, "count": {"parallelism": count}}
        )
        assert resized.network.stations == job(parse, count).network.stations
        assert resized.network.nodes[0] is before.nodes[0]


def test_rates_by_one_pass_are_those_of_a_route():
    network, entering = job().network, {0: 0.25, 1: 0.75}
    rates = {at: rate for at, rate in enumerate(network.rates(entering)) if rate}
    assert rates == pytest.approx(Route(entering).rates(network))


def test_nodes_that_are_taken_as_alike_have_their_own_capacities():
    network = job().network.with_changes({"ask_2": {"concurrency": 2}})
    for at, node in enumerate(network.nodes):
        own = network.capacity_with(at, node.capacity or np.inf, node.wait or 0)
        assert network.capacity[at] == own


def test_other_ratios_leave_nothing_of_the_old_ones():
    network = replace(job().network, node_load="output")
    old = network.work.copy()
    changed = network.with_ratios({"parse": 7.0})
    expected = network.with_changes({"parse": {"ratio": 7}})
    assert changed.stations == expected.stations
    assert changed.work.tolist() == expected.work.tolist() != old.tolist()
    assert changed.rates({0: 1}).tolist() == expected.rates({0: 1}).tolist()
