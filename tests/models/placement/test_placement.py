"""Where subtasks go, and what stops them."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest

from tupleflow import Cluster, Edge, Host, InputError, Job, Link, Network, Node, simulate
from tupleflow.models.job.clickstream import lambda_architecture


def chain(*widths, **fields):
    job = Job().source("m0", rate=100, parallelism=widths[0])
    for at, width in enumerate(widths[1:], start=1):
        job = job.map(f"m{at}", parallelism=width, capacity=1000, **fields)
    return job


def placed(job, cluster, placement="round_robin"):
    nodes = job.on(cluster, placement).network.nodes
    return {node.name: node.host for node in nodes if not node.exchange}


def test_round_robin_takes_the_hosts_in_turn():
    hosts = placed(chain(1, 6, 3, 9), Cluster.uniform(4))
    assert list(hosts.values()) == [f"host_{at % 4}" for at in range(19)]


def test_a_slot_holds_one_subtask_of_each_operator():
    hosts = placed(chain(1, 6, 3), Cluster.uniform(4, slots=2), "slots")
    assert hosts == {name: f"host_{int(name[3:]) // 2}" for name in hosts}


@pytest.mark.parametrize("placement", ["round_robin", "slots"])
def test_no_placer_breaks_a_limit(placement):
    hosts = [Host("a", 1, slots=1), Host("b", 8, memory=5), Host("c", 2, slots=4, memory=100)]
    cluster = Cluster(hosts, [Link("a", "b"), Link("b", "c")])
    found = placed(chain(7, 7, memory=2), cluster, placement)
    assert Counter(found[f"m1_{at}"] for at in range(7)) == {"a": 1, "b": 2, "c": 4}


def test_hosts_fix_subtasks_and_allow_limits_them():
    hosts = [Host("e0", 1, tier="edge"), Host("e1", 1, tier="edge"), Host("big", 8, tier="cloud")]
    cluster = Cluster(hosts, [Link("e0", "big"), Link("e1", "big")])
    changes = {"m0": {"allow": "edge"}, "m1": {"hosts": ["big", "e1"]}, "m0_2": {"host": "big"}}
    found = placed(chain(3, 3).on(cluster).with_changes(changes), cluster)
    assert list(found.values()) == ["e0", "e1", "big", "big", "e1", "big"]


def test_brokers_and_store_nodes_get_hosts_of_their_own_and_take_no_slots():
    job = Job().source("in", rate=10).replicated_log("log", partitions=6, replicas=2)
    job = job.store("db", keys=100, n=3, capacity=100)
    found = placed(job, Cluster.uniform(3, slots=1))
    assert all(found[f"log_leader_{at}"] != found[f"log_follower1_{at}"] for at in range(6))
    assert len({found[f"db_{at}"] for at in range(3)}) == 3


def test_a_network_runs_on_a_cluster():
    network = Network(
        [Node("a", capacity=100, rate=10, host="host_1"), Node("b", capacity=100)], [Edge("a", "b")]
    )
    result = simulate(network, cluster=Cluster.uniform(2, 1), engine="fluid")
    assert result.placement.host.tolist() == ["host_1", "host_0"]


@pytest.mark.parametrize(
    ("job", "fields", "message"),
    [
        (chain(1, 9), {"slots": 2}, "too few slots for operator 'm1': 9 subtasks, and 8 slots"),
        (chain(1, 3, hosts="host_1"), {"slots": 2}, "too few slots.*2 slots on host 'host_1'"),
        (chain(1, 5, memory=3e9), {"memory": 4e9}, "too little memory for 'm1_4'"),
        (chain(1, 2, hosts="hots_1"), {}, "unknown host for operator 'm1': 'hots_1'; did you mean"),
        (chain(1, 2, allow="edge"), {}, "unknown host or tier for operator 'm1'"),
        (chain(1, 2, hosts="switch"), {}, "cannot run on 'switch', which has no cores"),
        (chain(1, 2), {"cores": 0}, "cores must be a number, above 0"),
        (chain(1, 2), {"background": 4}, "background takes all of its 4 cores"),
    ],
)
def test_an_error_names_its_cause(job, fields, message):
    with pytest.raises(InputError, match=message):
        simulate(job, cluster=Cluster.uniform(**fields))


def test_hosts_must_reach_each_other():
    with pytest.raises(InputError, match="no links lead from a to c"):
        Cluster([Host(name, 1) for name in "abc"], [Link("a", "b")])


@pytest.mark.parametrize("seed", range(5))
def test_links_carry_what_shortest_paths_put_on_them(seed):
    rng, graph = np.random.default_rng(seed), nx.random_labeled_tree(12, seed=seed)
    graph.add_edges_from([(0, 5), (3, 9), (2, 7)])
    graph = nx.relabel_nodes(graph, str)
    nx.set_edge_attributes(graph, {edge: rng.random() / 100 for edge in graph.edges}, "latency")
    links = [Link(a, b, 1e9, latency) for a, b, latency in graph.edges(data="latency")]
    cluster = Cluster([Host(name, 2) for name in graph], links)
    job = chain(2, 7, 9, bytes=300, keys={"count": 40, "zipf": 1}, grouping="hash")
    planned = simulate(job, cluster=cluster, engine="fluid")
    hosts, wanted = placed(job, cluster), Counter()
    for edge in planned.edges.itertuples():
        path = nx.shortest_path(graph, hosts[edge.source], hosts[edge.target], "latency")
        for ends in nx.utils.pairwise(path):
            wanted[" -> ".join(ends)] += edge.input_rate * (1000 if "m0" in edge.source else 300)
    wanted = [wanted[name] for name in planned.links.name]
    assert planned.links.bytes_per_s.tolist() == pytest.approx(wanted)
    measured = simulate(job, cluster=cluster, duration=3000).links
    assert (measured.ror * 1e9 / 8).tolist() == pytest.approx(wanted, rel=0.05, abs=20)


def test_a_job_may_give_its_amounts_with_units():
    typed = chain(1, 1, wait="20 ms", bytes="2kB", memory="1 GiB", latency="1ms").dag["m1"]
    assert (typed.wait, typed.bytes, typed.memory, typed.latency) == (0.02, 2000, 2**30, 0.001)


def test_a_clusters_hosts_stand_in_for_those_of_the_clickstream_job():
    job = lambda_architecture(clicks=200, supervisors=2)
    hosts = placed(job, Cluster.uniform(9))
    assert {hosts[f"spouts_{at}"] for at in range(4)} == {"host_0", "host_1"}
    assert (hosts["clicks_0"], hosts["batch_0"]) == ("host_4", "host_5")
    own = Cluster([Host("web", 1), Host("other", 1)], [Link("web", "other")])
    assert placed(job, own)["clicks_0"] == "web"
