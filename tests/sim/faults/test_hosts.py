"""Hosts and links that fail or slow down, and subtasks that are placed in the course of a run."""

import pytest

from tests.sim.small import conserved
from tupleflow import (
    Autoscaler,
    Cluster,
    Edge,
    Flow,
    Host,
    InputError,
    Job,
    Link,
    Network,
    Node,
    Simulation,
    simulate,
)

approx = pytest.approx


def job(rate=600, width=6, **fields):
    source = Job().source("in", rate=rate, hosts="host_0")
    return source.map("work", parallelism=width, **{"capacity": 200} | fields)


def failure(target, at=20, down=40, **fields):
    return [{"target": target, "at": at, "down": down, **fields}]


def between(result, start, end, column="throughput"):
    return result.timeline.query(f"{start} < time <= {end}")[column].mean()


def hosts_of(result):
    return dict(zip(result.placement.subtask, result.placement.host, strict=True))


def test_a_slow_host_has_that_much_less_of_its_cores():
    failures, cluster = failure("host_0", slow=4), Cluster.uniform(1, 4)
    result = simulate(job(), cluster=cluster, failures=failures, duration=200)
    assert between(result, 24, 60) == approx(4 * 200 / 4, rel=0.03)
    assert between(result, 62, 100) == approx(4 * 200, rel=0.03)


@pytest.mark.parametrize(("target", "rate"), [("work", 6 * 200 / 4), ("host_0", 600)])
def test_a_slow_operator_waits_longer_but_a_slow_host_does_not(target, rate):
    calls = job(capacity=1e6, wait=0.05, concurrency=10)
    failures = failure(target, slow=4)
    result = simulate(calls, cluster=Cluster.uniform(1, 4), failures=failures, duration=200)
    assert between(result, 24, 60) == approx(rate, rel=0.03)
    assert result.summary["outcome"] == "keeps_up"
    # Slowed, it is always busy for those 40 s, and for the 20 s that its backlog then takes.
    assert result.operators.ror[1] == approx(0.5 + (target == "work") * 0.5 * 60 / 200, abs=0.01)


def test_a_slow_link_is_fast_again_as_soon_as_it_recovers():
    cluster = Cluster([Host("host_0", 8), Host("b", 8)], [Link("host_0", "b", 8e6)])
    failures = failure("host_0 -> b", slow=100)
    result = simulate(job(hosts="b"), cluster=cluster, failures=failures, duration=200)
    assert between(result, 22, 60) == approx(10, rel=0.03)
    assert between(result, 62, 100) == approx(1000, rel=0.01)
    with pytest.raises(InputError, match="can slow down, but not stop"):
        simulate(job(), cluster=cluster, failures=failure("host_0 -> b"))


@pytest.mark.parametrize("delivery", ["at_most_once", "at_least_once", "exactly_once"])
def test_subtasks_that_fail_over_share_the_cores_of_their_new_hosts(delivery):
    options = {"failures": failure("host_2", down=1e6), "delivery": delivery, "duration": 200}
    result = simulate(job(900, failover=5), cluster=Cluster.uniform(3, 2, price=1), **options)
    assert result.failovers[["time", "to"]].to_numpy().tolist() == [[25, "host_1"], [25, "host_0"]]
    assert "host_2" not in set(result.placement.host) | set(result.nodes.host)
    assert between(result, 40, 200) == approx(4 * 200, rel=0.02)
    assert result.summary["cost_per_hour"] == approx(2.11, abs=0.02)
    assert conserved(result.summary)


def test_a_subtask_without_a_free_slot_waits_for_its_host():
    cluster = Cluster.uniform(2, 4, slots=3)
    result = simulate(job(300, 5, failover=1), cluster=cluster, failures=failure("host_0"))
    assert result.failovers.subtask.tolist() == ["work_0"]
    assert result.hosts.subtasks.tolist() == [3, 3]


def test_a_host_that_runs_nothing_stops_nothing():
    options = {"failures": failure("host_7"), "delivery": "exactly_once", "duration": 100}
    summary = simulate(job(), cluster=Cluster.uniform(8, 2), **options).summary
    assert (summary["replayed"], summary["outcome"]) == (0, "keeps_up")


def test_a_rescale_leaves_running_subtasks_in_place_and_avoids_a_failed_host():
    def grow(simulation):
        yield simulation.env.timeout(30)
        simulation.rescale({"work": 5})

    wide = job(300, 2).map("after", parallelism=2)
    options = {"cluster": Cluster.uniform(5, 2), "duration": 100}
    before = hosts_of(simulate(wide, **options))
    after = hosts_of(simulate(wide, processes=[grow], failures=failure("host_4"), **options))
    assert after.items() >= before.items()
    assert [after[f"work_{at}"] for at in range(5)] == [f"host_{at}" for at in (0, 1, 2, 3, 0)]


def test_a_rescale_past_the_slots_is_refused_and_changes_nothing():
    simulation = Simulation(job(), cluster=Cluster.uniform(2, 4, slots=3), duration=10)
    simulation.env.run(until=5)
    with pytest.raises(InputError, match="too few slots for operator 'work': 7 subtasks"):
        simulation.rescale({"work": 7})
    assert simulation.job.parallelism["work"] == 6
    assert simulation.run().summary["outcome"] == "keeps_up"


def test_an_autoscaler_stops_at_the_slots():
    scaler, cluster = Autoscaler(policy="ds2"), Cluster.uniform(2, 4, slots=3)
    summary = simulate(job(2000, 1), cluster=cluster, processes=[scaler], duration=200).summary
    assert summary["peak_subtasks"] == 1 + 6
    assert any("slots or memory held work at 6" in note for note in summary["notes"])


def test_an_autoscaler_sizes_an_operator_that_only_waits():
    calls, scaler = job(1000, 1, capacity=None, wait=0.1, concurrency=30), Autoscaler(policy="ds2")
    result = simulate(calls, cluster=Cluster.uniform(2, 4), processes=[scaler], duration=200)
    assert result.operators.parallelism[1] == 4


def test_an_autoscaler_cannot_help_a_cluster_with_too_few_cores():
    scaler, cluster = Autoscaler(policy="ds2"), Cluster.uniform(2, 2)
    summary = simulate(job(1200, 2), cluster=cluster, processes=[scaler]).summary
    assert summary["rescales"] > 1
    assert summary["outcome"] == "overloaded"


def test_a_link_that_is_named_as_in_set_slows_in_both_directions():
    cluster = Cluster([Host("host_0", 8), Host("b", 8)], [Link("host_0", "b", 8e6)])
    failures = failure("b__host_0", slow=100)
    result = simulate(job(hosts="b"), cluster=cluster, failures=failures, duration=60)
    assert between(result, 22, 60) == approx(10, rel=0.03)


@pytest.mark.parametrize("router", ["local", "lbr", "lp"])
def test_a_slow_subtask_is_planned_to_take_more_of_its_host(router):
    failures, cluster = failure("work", at=0, down=50, slow=4), Cluster.uniform(1, 8)
    result = simulate(job(100), None, router, cluster=cluster, failures=failures, duration=100)
    assert result.hosts.planned_ror[0] == approx((2 + 0.5) / 2 / 8)
    assert result.hosts.ror[0] == approx((2 + 0.5) / 2 / 8, rel=0.05)


def test_a_router_refuses_what_a_slow_node_leaves_no_cores_for():
    network = Network([Node("a", capacity=1000), Node("b", capacity=1000)], [Edge("a", "b")])
    flows = [Flow(100), *(Flow(100, start=10) for _ in range(3))]
    options = {"cluster": Cluster.uniform(1, 1), "failures": failure("b", at=5, slow=3)}
    assert simulate(network, flows, "lbr", duration=20, **options).summary["flows_accepted"] == 2


@pytest.mark.parametrize("delivery", ["at_most_once", "exactly_once"])
@pytest.mark.parametrize("seed", range(3))
def test_a_job_recovers_on_fuller_hosts_while_one_stays_down(delivery, seed):
    options = {"failures": failure("host_2", down=1e6), "delivery": delivery, "seed": seed}
    result = simulate(job(700, failover=2), cluster=Cluster.uniform(3, 2), duration=200, **options)
    assert result.summary["outcome"] == "keeps_up"
    # A rollback leaves 10 s to redo and 2 s of standstill, with 100 tuple/s to spare.
    expected = 12 * 700 / 100 if delivery == "exactly_once" else 0
    assert result.summary["catch_up"] == approx(expected, rel=0.2, abs=2)


def test_a_subtask_that_is_down_takes_no_more_than_can_be_on_the_link():
    job = (
        Job().source("in", rate=1000, hosts=["host_0"]).sink("out", capacity=2000, hosts=["host_1"])
    )
    options = {"failures": [{"target": "out", "at": 1, "down": 2}], "overflow": "drop"}
    cluster = Cluster.uniform(2, 1, latency=0.001)
    summary = simulate(job, cluster=cluster, duration=4, **options).summary
    assert summary["dropped"] == pytest.approx(2000, rel=0.1)
