"""Both tasks, where cores, links, slots, memory or a limit on concurrency bind."""

import math
from contextlib import suppress
from itertools import product

import pytest
import yaml
from pytest import approx  # noqa: PT013

import tupleflow
from tupleflow import Cluster, InputError, Job

FLUID = "engine=fluid"
SKEW = {"kind": "reduce", "keys": {"count": 200, "zipf": 0.7}}


def chain(feed=(), **steps):
    """1,000 tuple/s of 1,000 bytes, which is 8 Mbit/s, through these operators."""
    operators = {"feed": {"kind": "source", "rate": 1000, **dict(feed)}}
    for name, fields in steps.items():
        operators[name] = {"kind": "map", "input": list(operators)[-1], **fields}
    return operators


def cores(needed, **more):
    return {"capacity": 1000 / needed, **more}


@pytest.fixture
def task(desk):
    def perform(name, operators, *keys, **cluster):
        (desk / "own.yaml").write_text(yaml.safe_dump({"operators": operators}, sort_keys=False))
        keys = (*keys, *(f"cluster.{key}={value}" for key, value in cluster.items()))
        return tupleflow.run("topology.path=own.yaml", f"task={name}", *keys).summary

    return perform


def by_brute_force(operators, placement, cluster):
    """The fewest hosts, and on them the fewest subtasks of a and b."""
    needed = [1000 / operators[name]["capacity"] for name in "ab"]
    for hosts in range(math.ceil(sum(needed) / cluster["cores"]), 9):
        job = Job(operators).on(Cluster.uniform(hosts, **cluster), placement)
        for a, b in sorted(product(*(range(math.ceil(n), 9) for n in needed)), key=sum):
            sized = job.with_changes({"a": {"parallelism": a}, "b": {"parallelism": b}})
            with suppress(InputError):
                if tupleflow.simulate(sized, None, "local", engine="fluid").summary["demand"] < 1:
                    return hosts, a + b
    return None


@pytest.mark.parametrize(
    ("operators", "placement", "cluster"),
    [
        (chain(a=cores(2.7), b=cores(0.9)), "round_robin", {"cores": 1}),
        (chain(a=cores(2.7), b=cores(2.5)), "slots", {"cores": 3}),
        (chain(a=cores(1.5, **SKEW), b=cores(2.2)), "round_robin", {"cores": 2, "slots": 2}),
        (chain(a=cores(2.1, memory=3), b=cores(1.1, memory=1)), "slots", {"cores": 4, "memory": 4}),
        (
            chain({"parallelism": 4}, a=cores(1.2), b=cores(1.2)),
            "round_robin",
            {"cores": 2, "bandwidth": 3.3e6},
        ),
    ],
)
def test_hosts_and_subtasks_are_those_of_brute_force(task, operators, placement, cluster):
    summary = task("size", operators, FLUID, f"placement={placement}", hosts=2, **cluster)
    found = summary["hosts"], summary["parallelism"]["a"] + summary["parallelism"]["b"]
    assert found == by_brute_force(operators, placement, cluster)


def test_more_subtasks_fit_on_fewer_hosts(task):
    """Three subtasks of 0.9 cores need three hosts of 1.5, and four need two."""
    summary = task("size", chain(a=cores(2.7)), FLUID, cores=1.5, hosts=50, price=0.25)
    assert (summary["hosts"], summary["parallelism"]["a"]) == (2, 4)
    assert summary["verdict"].startswith("It takes 2 hosts, at a cost of 0.5 an hour.")


def test_one_host_can_do_where_more_cannot(task):
    job = chain(a=cores(3.5))
    assert task("size", job, FLUID, cores=4, bandwidth=1e6)["hosts"] == 1
    summary = task("size", job, FLUID, "task.most=8", cores=2, bandwidth=1e6)
    assert summary["hosts"] is summary["parallelism"] is None
    assert "link host_0 -> switch" in summary["verdict"]
    assert "It serves feed" in summary["verdict"]


@pytest.mark.parametrize(
    "naming", ["+set.a.hosts=[host_0,host_6]", "+set.a.allow=[host_6]", "+set.a_0.host=host_6"]
)
def test_a_host_that_is_named_is_kept(task, naming):
    assert task("size", chain(a=cores(1.5)), FLUID, naming, hosts=2)["hosts"] == 7


def test_a_job_of_fixed_parallelism_gets_its_hosts(task):
    job = chain({"parallelism": 4}, a={"parallelism": 4})
    # Each of 4 hosts sends 3/4 of its 2 Mbit/s. One host would need no link, but has one slot.
    assert task("size", job, FLUID, slots=1, bandwidth=1.6e6)["hosts"] == 4


def test_the_peak_is_what_must_fit(task):
    assert (
        task("size", chain(a=cores(3)), FLUID, "workload.arrivals=diurnal", cores=1)["hosts"] == 5
    )


@pytest.fixture
def on_two_hosts(task, desk):
    def size(operators, cluster):
        (desk / "two.py").write_text(
            f"from tupleflow import Cluster\ndef make(): return Cluster.uniform(2, **{cluster})"
        )
        return task("size", operators, FLUID, "cluster=custom", "cluster._target_=two.make")

    return size


def test_a_fixed_cluster_has_its_own_speed(on_two_hosts):
    summary = on_two_hosts(chain(a=cores(5.5)), {"core_speed": 2})
    assert (summary["parallelism"]["a"], "hosts" in summary) == (3, False)


@pytest.mark.parametrize(
    ("cluster", "cause"),
    [
        ({"cores": 2}, "5.5 cores, of 4 in all"),
        ({"slots": 2}, "too few slots"),
        ({"memory": 2}, "too little memory"),
        ({"bandwidth": 1e6}, "the link host_0 -> switch"),
    ],
)
def test_a_fixed_cluster_names_what_binds(on_two_hosts, cluster, cause):
    summary = on_two_hosts(chain(a=cores(5.5, memory=1)), cluster)
    assert summary["parallelism"] is None
    assert cause in summary["verdict"]


@pytest.mark.parametrize(
    ("fields", "least"),
    [
        ({"wait": 0.0045}, 5),
        ({"wait": 0.045, "concurrency": 10}, 5),
        ({"wait": 0.0045, "capacity": 500}, 7),
        ({"wait": 0.0045, "capacity": 400, "concurrency": 100}, 3),
    ],
)
def test_an_operator_that_waits(task, fields, least):
    assert task("size", chain(a=fields), FLUID)["parallelism"]["a"] == least


def test_without_a_cluster_both_tasks_tell_the_cores(task):
    job = chain(a=cores(3.5, parallelism=6))
    assert "takes 3.5 cores" in task("size", job, FLUID)["verdict"]
    summary = task("capacity", job, FLUID)
    assert summary["cores_needed"] == approx(6, rel=0.002)
    assert "with no cluster" in summary["verdict"]


def test_runs_confirm_the_hosts_for_a_p99(task):
    """Each host of one core is at best an M/M/1 queue, whose p99 is ln(100) / (400 - 1000 / n)."""
    summary = task("size", chain(a=cores(2.5)), "task.p99=0.026", cores=1)
    assert (summary["hosts"], summary["parallelism"]["a"]) == (5, 5)
    assert "With one host fewer, p99 passes 26 ms" in summary["verdict"]


@pytest.mark.parametrize("engine", ["auto", "fluid"])
def test_a_subtask_that_shares_cores_needs_more_than_arithmetic(task, engine):
    job = chain(a=cores(0.97))
    job |= {f"c{i}": {"kind": "map", "input": "feed", **cores(0.2)} for i in range(4)}
    summary = task("size", job, f"engine={engine}", cores=2)
    assert (summary["hosts"], summary["parallelism"]["a"]) == (1, 2)


def test_a_host_that_is_to_fail_is_kept(task):
    failing = "failures=[{target:host_2,at:5,down:1}]", "delivery=at_least_once"
    assert task("size", chain(a=cores(0.5)), *failing, hosts=1)["hosts"] == 3


@pytest.mark.parametrize(
    ("operators", "cluster", "load", "binds", "words"),
    [
        (chain(a=cores(1, parallelism=8)), {"hosts": 1, "cores": 2}, 2, "cores", "CPU of host_0"),
        (chain(a={}), {"hosts": 2, "bandwidth": 12e6}, 1.5, "link", "the link "),
        (chain(a={"wait": 0.002, "concurrency": 6}), {"hosts": 1}, 3, "concurrency", "concurrency"),
    ],
)
def test_the_highest_load_is_that_of_what_binds(task, operators, cluster, load, binds, words):
    summary = task("capacity", operators, "task.precision=0.02", **cluster)
    assert (summary["max_load"], summary["binds"]) == (approx(load, rel=0.03), binds)
    assert words in summary["verdict"]
    assert summary["bottleneck_ror"] > 0.98


@pytest.mark.parametrize(("change", "hosts"), [("host_0.cores=8", 1), ("host_4.price=2", 5)])
def test_size_keeps_the_changes_to_single_hosts(task, change, hosts):
    summary = task("size", chain(a=cores(5)), FLUID, f"+set.{change}", cores=2, price=1)
    assert (summary["hosts"], summary["cost_per_hour"]) == (hosts, approx(hosts + (hosts == 5)))
