"""Small networks, and checks that hold for every run."""

import networkx as nx

from tupleflow import Cluster, Edge, Host, Link, Network, Node, Sources, simulate

CONSTANT = {"service": "constant", "warmup": 0}


def line(*capacities, edge=None, **node):
    names = [f"v{at}" for at in range(len(capacities))]
    nodes = [Node(name, capacity=c, **node) for name, c in zip(names, capacities, strict=True)]
    return Network(nodes, [Edge(*pair, **(edge or {})) for pair in nx.utils.pairwise(names)])


def single_station(rate, capacity, arrivals="poisson", **settings):
    return simulate(line(capacity), Sources(rate, arrivals), **settings)


def fan(count, capacity, grouping, keys=None):
    workers = [Node(f"w{at}", capacity=capacity, keys=keys) for at in range(count)]
    edges = [Edge("in", worker.name, grouping=grouping) for worker in workers]
    return Network([Node("in"), *workers], edges)


def random_cluster(pick, rate):
    """Hosts `host_0` to `host_2` in a star, a line or a ring. `pick` chooses from a list, and the
    slower links carry about `rate` tuple/s."""
    cores = {"core_speed": pick([1, 1, 0.5, 2]), "background": pick([0, 0.25])}
    hosts = [Host(f"host_{at}", pick([0.5, 1, 2, 40]), **cores) for at in range(3)]
    hosts.append(Host("switch"))
    shape = pick([[(0, 3), (1, 3), (2, 3)], [(0, 1), (1, 2)], [(0, 1), (1, 3), (3, 2), (2, 0)]])
    speeds = [None, 8000 * rate, 80_000 * rate]
    links = [Link(hosts[a].name, hosts[b].name, pick(speeds), pick([0, 0.01])) for a, b in shape]
    return Cluster(hosts, links)


def random_wait(pick, seconds):
    """The fields of a node or an operator that waits, or none."""
    fields = {"concurrency": pick([1, 2, 20]), "ordered": pick([False, True])}
    return pick([{}, {}, {"wait": pick([0.1, 1]) * seconds, **fields}])


def conserved(summary):
    left = ("delivered", "absorbed", "dropped", "in_flight", "backlog")
    return summary["offered"] + summary["created"] == sum(summary[name] for name in left)


def assert_same(one, other):
    apart = {"cpu_s": 0, "engine": ""}
    assert one.summary | apart == other.summary | apart
    for name in ("nodes", "edges", "flows", "timeline", "latency"):
        assert one.tables[name].equals(other.tables[name]), name
