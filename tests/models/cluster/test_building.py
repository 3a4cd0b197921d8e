import json

import networkx as nx
import pytest

from tupleflow import Cluster, Host, InputError, Link
from tupleflow.models.readers import load_topology
from tupleflow.models.topologies import topohub

HOSTS = [Host("a", 8, memory=16e9, price=0.34), Host("b", 2, memory=2**32), Host("sw")]
LINKS = {("a", "sw", 1e10, 0.002), ("b", "sw", 1e8, 0.104)}


def links_of(cluster):
    return {(*sorted((x.source, x.target)), x.bandwidth, x.latency) for x in cluster.links}


def clean_graph():
    graph = nx.Graph()
    graph.add_node("a", cores=8, memory=16e9, price=0.34)
    graph.add_node("b", cores=2, memory=2.0**32)
    graph.add_edges_from((a, b, {"bandwidth": bits, "latency": s}) for a, b, bits, s in LINKS)
    return graph


@pytest.fixture
def load(tmp_path):
    def read(name, text, **fields):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return Cluster.load(tmp_path / name, **fields)

    return read


FILES = {
    "mapping.yaml": """
Hosts:
  a: {Cores: 8, RAM: 16 GB, price: $0.34/h}
  b: {vCPUs: 2000m, memory_gib: 4}
switches: [sw]
links:
  - {from: a, to: sw, Bandwidth: 10 Gbit/s, latency: 2 ms}
  - {from: sw, to: b, capacity: 12.5 MB/s, delayMs: 104}
""",
    "list.yml": """
hosts:
  - {name: a, cores: 8, memory: 16e9, Price (USD/h): 0.34}
  - {name: b, cores: 2, memory: 4GiB}
  - sw
links:
  - {source: a, target: sw, bw: 10G, latency: 0.002}
  - {source: b, target: sw, bandwidth (MB/s): 12.5, latency: 104ms}
  - {source: sw, target: b, bandwidth (Mb/s): 100, latency: 0.104}
""",
    "sheet.csv": """From;To;Bandwidth (Mbit/s);Latency (ms);Cores;Memory;Price
a;;;;8;16GB;0,34
b;;;;2;4096 MiB;
a;sw;10000;2;;;
b;sw;100;104;;;
""",
    "directed.json": json.dumps(nx.node_link_data(clean_graph().to_directed(), edges="edges")),
    "graph.graphml": "".join(nx.generate_graphml(clean_graph())),
    "graph.gml": "\n".join(nx.generate_gml(clean_graph())),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_and_spelling_gives_the_same_cluster(load, name):
    cluster = load(name, FILES[name])
    assert (cluster.hosts, links_of(cluster)) == (HOSTS, LINKS)
    assert not any("not used" in note for note in cluster.notes)


def test_a_graph_merges_parallel_links_and_notes_what_it_does_not_use():
    graph = nx.MultiGraph(clean_graph())
    graph.add_edge("a", "sw", bandwidth=3e10, latency=0.006, colour="red")
    cluster = Cluster.from_graph(graph)
    assert (cluster.links[0].bandwidth, cluster.links[0].latency) == pytest.approx((4e10, 0.005))
    assert "not used: colour" in " ".join(cluster.notes)


def test_hosts_without_links_share_one_switch(load):
    cluster = load("hosts.csv", "Host,Cores,Bandwidth (Gbps)\nswitch,4,1\nb,8,\n", latency="1ms")
    assert [host.cores for host in cluster.hosts] == [4, 8, None]
    assert links_of(cluster) == {("switch", "switch_", 1e9, 1e-3), ("b", "switch_", None, 1e-3)}


def test_keys_fill_in_only_what_is_lacking(load):
    plain = load("net.csv", "source,target,capacity\na,b,500\n", cores=2, bandwidth="1Gbps")
    assert (plain.hosts, plain.links) == ([Host("a", 2), Host("b", 2)], [Link("a", "b", 1e9)])
    text = "hosts: {a: {cores: 8}, b: , sw: }\nlinks: [[a, sw], [b, sw]]"
    assert load("some.yaml", text, cores=2, slots=3).hosts == [
        Host("a", 8, slots=3),
        Host("b", 2, slots=3),
        Host("sw"),
    ]


TWO = "hosts: {a: {cores: 1}, b: {cores: 1}}\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("hosts: {a: {cors: 8}}", "host 'a'.*'cors'; did you mean 'cores'"),
        ("hosts: {a: {cores: 0}}", "host 'a': cores must be a number, above 0"),
        ("hosts: {a: {cores: 1, cpus: 2}}", "two attributes give its cores"),
        ("hosts: {a: {cores: 1, memory: 16G}}", "GB or GiB"),
        ("hosts: {a: {cores: 1, price: 90/month}}", "unknown unit '/month'"),
        ("hosts: {a: {cores: 1}, b: {slots: 4}}", "'b' has slots but no cores"),
        ("hosts: {a: {cores: 1, count: 3}}", "lists each host by itself"),
        ("hosts: {a: 4}", "'a' needs fields"),
        (TWO + "bandwidth: 1Gbps", "to each host or link, or set cluster.bandwidth"),
        ("hosts: [a, b]", "no node has `cores`"),
        (TWO + "link: [[a, b]]", "'link'; did you mean 'links'"),
        (TWO + "links: [[a, c]]", "unknown host at the end of a link: 'c'"),
        (TWO + "switches: [s]\nlinks: [[a, s]]", "no links lead from a to b"),
        (TWO + "links: [{from: a, to: b, bandwidth: 100}]", "needs a unit"),
        (TWO + "links: [{from: a, to: b, bandwidth: 100 MBps}]", "bits or bytes"),
        (TWO + "links: [{from: a, to: b, rtt: 2ms}]", "did you mean 'latency'"),
        (TWO + "links: [{from: a, to: b, cores: 2}]", "belongs on hosts"),
        (TWO + "links: [{from: a, to: b, latency: 1}, [b, a]]", "1 one way and 0 the other"),
        ("operators: {}", "a job, not a cluster"),
    ],
)
def test_a_bad_file_names_its_cause(load, text, cause):
    with pytest.raises(InputError, match=f"bad.yaml: .*{cause}"):
        load("bad.yaml", text)


def test_a_network_file_gives_waits_and_sizes(tmp_path):
    (file := tmp_path / "n.csv").write_text(
        "source,target,Wait (ms),Concurrency,Ordered,Bytes,capacity\n"
        "a,b,,,,,\na,,20,8,yes,2 kB,900\n"
    )
    node = load_topology(file).nodes[0]
    assert (node.wait, node.concurrency, node.ordered, node.bytes) == (0.02, 8, True, 2000)


def test_fog_is_a_tree_of_tiers():
    cluster = Cluster.fog(gateway={"hosts": 2}, edge={"hosts": 5, "bandwidth": "1 Mbit/s"})
    above = {link.source: link.target for link in cluster.links}
    edge = [host.name for host in cluster.among(["edge"], "a test")]
    assert [above[name] for name in edge] == ["gateway_0"] * 3 + ["gateway_1"] * 2
    assert above["gateway_1"] == above["cloud_0"] == "switch"
    assert {link.bandwidth for link in cluster.links if link.source in edge} == {1e6}
    assert {link.target for link in Cluster.fog(gateway={"hosts": 0}).links} == {"switch"}


def test_a_backbone_has_the_latencies_of_its_topology():
    cluster = Cluster.topohub("polska", cores=2, bandwidth="1Gbps")
    assert [host.cores for host in cluster.hosts] == [2] * 12
    edges = {(*sorted((e.source, e.target)), 1e9, e.latency) for e in topohub("polska").edges}
    assert links_of(cluster) == edges


def test_changes_reach_hosts_tiers_and_links():
    changed = Cluster.fog(edge={"hosts": 2}).with_changes(
        {
            "edge_1": {"cores": 8, "latency": "9ms"},
            "edge": {"cores": 2},
            "gateway__edge": {"latency": "5ms"},
            "switch -> gateway_0": {"bandwidth": None},
        }
    )
    assert [host.cores for host in changed.machines] == [16, 1, 1, 2, 8]
    assert [link.latency for link in changed.links] == [0, 0.104, 0.104, 0.005, 0.009]
    assert [link.bandwidth for link in changed.links] == [None, None, 1e9, 5.5e6, 5.5e6]


def test_a_row_of_totals_is_no_host(load):
    with pytest.raises(InputError, match="line 4: a row of totals"):
        load("hosts.csv", "host,cores\na,8\nb,2\nTotal,10\n")


def test_a_unit_may_stand_in_wide_brackets(load):
    assert load("hosts.csv", "host,cores,memory\uff08GB\uff09\na,8,16\n").hosts[0].memory == 16e9
