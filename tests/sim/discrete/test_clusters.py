"""Shared cores, links and waits against queueing theory."""

import math

import pytest

from tests.sim.small import CONSTANT, conserved
from tupleflow import Cluster, Flow, Host, Job, Link, Network, Node, Sources, simulate

approx = pytest.approx


def workers(count, rate, **fields):
    return Job().source("in", rate=rate).map("work", parallelism=count, **fields)


def two_hosts(bandwidth=None, latency=0.0):
    return Cluster([Host("a", 8), Host("b", 8)], [Link("a", "b", bandwidth, latency)])


def across(rate, size=1000, **fields):
    return Job().source("in", rate=rate, bytes=size, hosts="a").sink("out", hosts="b", **fields)


def erlang_b(servers, load):
    terms = [load**k / math.factorial(k) for k in range(servers + 1)]
    return terms[-1] / sum(terms)


@pytest.mark.parametrize("count", [1, 2, 7, 300])
def test_any_number_of_subtasks_on_one_core_are_one_mm1(count):
    result = simulate(
        workers(count, 350, capacity=500), cluster=Cluster.uniform(1, 1), duration=3000
    )
    assert result.summary["latency_mean"] == approx(1 / (500 - 350), rel=0.02)
    assert result.hosts.cpu[0] == result.summary["cores_used"] == approx(0.7, rel=0.01)


def test_sharing_is_insensitive_to_the_law():
    # With a subtask for nearly every tuple, the core is an M/G/1 under processor sharing.
    job, cluster = workers(1000, 350, capacity=500, grouping="round_robin"), Cluster.uniform(1, 1)
    summary = simulate(job, cluster=cluster, service="constant", duration=2000).summary
    assert summary["latency_mean"] == approx(1 / (500 - 350), rel=0.02)


def test_no_subtask_uses_more_than_a_core():
    job = workers(1, 900, capacity=500).map("idle", parallelism=20, capacity=1e7)
    result = simulate(job, cluster=Cluster.uniform(1, 8), duration=200)
    assert result.summary["throughput"] == approx(500, rel=0.02)
    assert result.nodes.cpu.max() == approx(1, abs=0.001)
    assert (result.summary["bottleneck"], result.summary["binds"]) == ("work", "subtask")


@pytest.mark.parametrize("engine", ["compiled", "fluid"])
def test_a_job_that_needs_35_cores_does_not_keep_up_on_24(engine):
    job = workers(48, 3500, capacity=100)
    alone = simulate(job, engine=engine).summary
    assert (alone["outcome"], alone["cores_needed"]) == ("keeps_up", approx(35))
    assert "needs 35 cores" in alone["verdict"]
    summary = simulate(job, cluster=Cluster.uniform(3, 8), engine=engine).summary
    assert (summary["outcome"], summary["binds"]) == ("overloaded", "cores")
    assert f"the CPU of {summary['bottleneck']}" in summary["verdict"]
    if engine == "compiled":
        assert summary["throughput"] == approx(2400, rel=0.02)


def test_speed_and_background_change_what_a_host_serves():
    cluster = Cluster.uniform(1, 2, core_speed=3, background=0.5)
    result = simulate(workers(4, 1000, capacity=100), cluster=cluster, duration=300)
    assert result.summary["throughput"] == approx(1.5 * 3 * 100, rel=0.02)
    assert result.hosts.cpu[0] == approx(1, abs=0.001)


def test_the_pipeline_has_the_latency_that_simgrid_finds():
    job = Job().source("m0", parallelism=8, capacity=4000)
    for at in (1, 2, 3):
        job = job.map(f"m{at}", parallelism=8, capacity=4000)
    flows = [Flow(700, f"m0_{at}") for at in range(8)]
    summary = simulate(job, flows, cluster=Cluster.uniform(4, 2), duration=200).summary
    assert summary["latency_mean"] == approx(2.08e-3, rel=0.02)


@pytest.mark.parametrize(("servers", "ror"), [(1, 0.7), (4, 0.8), (30, 0.9)])
def test_concurrency_matches_erlang_c(servers, ror):
    wait, load = 0.01, servers * ror
    network = Network([Node("call", wait=wait, concurrency=servers)])
    result = simulate(network, Sources(load / wait), duration=20_000 / servers)
    blocked = erlang_b(servers, load)
    queued = blocked / (1 - ror * (1 - blocked)) * ror / (1 - ror)
    assert result.summary["latency_mean"] == approx(wait + queued * wait / load, rel=0.02)
    assert result.nodes.queue_mean[0] == approx(queued, rel=0.06)
    assert result.nodes.ror[0] == approx(ror, rel=0.01)
    assert result.summary["binds"] == "concurrency"


def test_concurrency_without_a_buffer_matches_erlang_b():
    network = Network([Node("call", wait=0.01, concurrency=5, buffer=0, overflow="drop")])
    summary = simulate(network, Sources(400), service="lognormal", duration=1000).summary
    assert summary["dropped"] / summary["offered"] == approx(erlang_b(5, 4), rel=0.02)


def test_a_blocking_call_is_an_mg1_that_frees_its_core():
    job, cluster = workers(1, 70, capacity=250, wait=0.006), Cluster.uniform(1, 1)
    result = simulate(job, cluster=cluster, duration=10_000)
    second_moment = 0.01**2 + 0.004**2 + 0.006**2
    assert result.summary["latency_mean"] == approx(0.01 + 70 * second_moment / 0.6, rel=0.02)
    assert result.summary["max_ror"] == approx(0.7, rel=0.01)
    assert result.summary["cores_used"] == approx(0.28, rel=0.01)


def test_ordered_results_wait_for_all_before_them():
    # With no limit, a tuple leaves after the longest of the waits that are left: P(T <= t) is
    # (1 - e) exp(-load e), where e = exp(-t / wait).
    network = Network([Node("call", wait=1, concurrency=1000, ordered=True)])
    mean = sum((1 - (1 - (e := math.exp(-t / 500))) * math.exp(-20 * e)) / 500 for t in range(9999))
    summary = simulate(network, Sources(20), duration=20_000).summary
    assert summary["latency_mean"] == approx(mean, rel=0.02)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("service", ["exponential", "constant", "lognormal"])
def test_arithmetic_knows_the_highest_rate_of_async_calls(service, ordered):
    job = workers(1, 2000, capacity=1000, wait=0.01, concurrency=11, ordered=ordered)
    result = simulate(job, service=service, duration=200)
    assert result.summary["throughput"] == approx(result.operators.capacity[1], rel=0.015)
    assert result.operators.ror[1] == approx(1, abs=0.015)


def test_backpressure_does_not_make_async_calls_busy():
    job = workers(1, 300, wait=0.01, concurrency=10).sink("out", capacity=200)
    result = simulate(job, buffer=10, duration=300)
    work = result.operators.set_index("name").loc["work"]
    assert (work.ror, work.stalled) == approx((0.2, 0.8), abs=0.02)
    assert result.summary["bottleneck"] == "out"


@pytest.mark.parametrize("ror", [0.3, 0.8])
def test_a_link_is_an_md1(ror):
    result = simulate(across(1000 * ror), cluster=two_hosts(8e6, 0.004), duration=2000)
    queueing = 0.001 * ror / (2 * (1 - ror))
    assert result.summary["latency_mean"] - 0.004 == approx(0.001 + queueing, rel=0.02)
    assert result.links.ror.tolist() == approx([ror, 0], rel=0.01)
    assert result.summary["network_bytes_per_s"] == approx(1e6 * ror, rel=0.01)


def test_a_link_is_shared_by_all_sizes_of_tuple():
    job = across(300).source("big", rate=50, bytes=8000, hosts="a").sink("other", hosts="b")
    summary = simulate(job, cluster=two_hosts(8e6), duration=3000).summary
    queueing = (300 * 0.001**2 + 50 * 0.008**2) / (2 * (1 - 0.7))
    assert summary["latency_mean"] == approx(queueing + 0.7 / 350, rel=0.02)


@pytest.mark.parametrize("overflow", ["backpressure", "drop"])
def test_a_saturated_link_binds_and_holds_little(overflow):
    result = simulate(across(3000), cluster=two_hosts(8e6), overflow=overflow, duration=100)
    summary = result.summary
    assert (summary["outcome"], summary["bottleneck"]) == ("overloaded", "a -> b")
    assert summary["throughput"] == approx(1000, rel=0.001)
    assert result.links.bytes_per_s[0] == approx(1e6, rel=0.02)
    assert summary["in_flight"] < 2100
    assert conserved(summary)
    assert (summary["dropped"] > 0) == (overflow == "drop")


@pytest.mark.parametrize("buffer", [0, 1000])
def test_a_job_that_crosses_one_saturated_link_twice_never_deadlocks(buffer):
    job = Job().source("in", rate=5000, tuples=20_000, hosts="a")
    for at, host in enumerate("bab"):
        job = job.map(f"m{at}", hosts=host, capacity=[5000, 5000, 600][at])
    summary = simulate(job, cluster=two_hosts(8e6), buffer=buffer).summary
    assert summary["delivered"] == 20_000
    assert summary["makespan"] == approx(2 * 20_000 / 1000, rel=0.05)


def test_a_full_receiver_holds_up_no_other_tuples_on_its_link():
    job = across(500, capacity=1).source("more", rate=500, hosts="a").sink("free", hosts="b")
    flows = simulate(job, cluster=two_hosts(8e7), duration=100).flows
    assert flows.backlog[1] == 0
    assert flows.latency_mean[1] < 2e-4


@pytest.mark.parametrize("bandwidth", [None, 1e9])
def test_latency_alone_costs_no_throughput(bandwidth):
    job, cluster = across(9900, capacity=10_000), two_hosts(bandwidth, 0.5)
    summary = simulate(
        job, Sources(arrivals="constant"), cluster=cluster, buffer=0, duration=20, **CONSTANT
    ).summary
    assert summary["backlog"] == 0
    assert summary["latency_mean"] == approx(0.5001, rel=0.001)


def test_tuples_take_the_path_of_least_latency_and_none_within_a_host():
    hosts = [Host("a", 1), Host("b", 1), Host("x"), Host("y")]
    links = [Link("a", "b", latency=0.5), Link("a", "x", latency=0.1), Link("x", "y", 8e5)]
    cluster = Cluster(hosts, [*links, Link("y", "b", latency=0.1)])
    job = across(10).source("near", rate=10, hosts="a").sink("here", hosts="a")
    result = simulate(job, Sources(arrivals="constant"), cluster=cluster, duration=50)
    assert result.flows.latency_mean.tolist() == approx([0.21, 0])
    assert list(result.links.query("bytes_per_s > 0").name) == ["a -> x", "x -> y", "y -> b"]


def test_cost_and_watts_count_the_hosts_in_use_and_the_traffic():
    prices = {"price": 0.5, "price_per_gb": 0.01, "idle_watts": 100, "peak_watts": 300}
    job = Job().source("in", rate=1000, hosts="host_0").map("work", capacity=2000, hosts="host_1")
    summary = simulate(job, cluster=Cluster.uniform(5, 2, **prices), duration=300).summary
    assert summary["hosts_used"] == 2
    assert summary["cost_per_hour"] == approx(2 * 0.5 + 2 * 3.6 * 0.01, rel=0.001)
    assert summary["watts"] == approx(200 + 200 * 0.25, rel=0.005)


def test_many_long_waits_do_not_overflow_their_sum():
    calls = workers(1, 0.01, wait=86_400, concurrency=1000)
    summary = simulate(calls, duration=2e7).summary
    assert (summary["bottleneck"], summary["bottleneck_ror"]) == ("work", approx(0.864, rel=0.02))


@pytest.mark.parametrize(("wait", "latency"), [(100, 0), (None, 100)])
def test_a_run_is_measured_once_its_waits_and_links_have_filled(wait, latency):
    job = across(5, wait=wait, concurrency=1000)
    summary = simulate(job, cluster=two_hosts(latency=latency), service="constant").summary
    assert summary["warmup"] >= 100
    assert summary["throughput"] == approx(5, rel=0.1)
