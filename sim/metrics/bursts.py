"""How long a job is stalled by its windows, whose results come all at once."""

import numpy as np

from tupleflow.models.network.route import Route
from tupleflow.sim.metrics.measurement import Floats
from tupleflow.sim.scenario import Scenario


def burst_stalls(scenario: Scenario, load: Floats) -> Floats:
    """The share of each station's time, at this planned load. A host loses that of its subtasks."""
    network, stalls = scenario.network, np.zeros(len(load))
    for name, firing in scenario.firings.items():
        if firing.every:
            stalls = np.maximum(stalls, _of_window(scenario, load, name, firing.every))
    for at, host in enumerate(network.cluster.hosts if network.cluster else ()):
        own = network.hosts.get(host.name, [])
        cores = [load[node] / (network.nodes[node].capacity or np.inf) for node in own]
        if any(cores):
            stalls[network.first_host + at] = np.average(stalls[own], weights=cores)
    return stalls


def _of_window(scenario: Scenario, load: Floats, name: str, every: float) -> Floats:
    """A window waits until the next operator has taken its results, and takes no input until then.
    The operators before it stop in turn, each once the buffer that it fills is full."""
    network, job, stalls = scenario.network, scenario.job, np.zeros(len(load))
    assert job is not None
    own, capacity = network.operators[name], network.capacity
    rates = load[own] / network.work[own]
    results = Route(dict(zip(own, rates.tolist(), strict=True))).rates(network)
    taking = [
        (results.get(at, 0.0) - _room(scenario, at) / every) / capacity[at]
        for reader, operator in job.dag.items()
        for at in network.operators[reader]
        if name in operator.inputs and _room(scenario, at) < np.inf
    ]
    firing = rates * network.ratio[own] / capacity[own]
    stalls[own] = np.maximum(max(taking, default=0.0) - firing, 0)
    closed = {name: float((stalls[own] + firing).max())}
    for later in reversed(job.dag):
        if later in closed:
            nodes = [at for at in network.operators[later] if load[at]]
            filling = min((_room(scenario, at) / load[at] for at in nodes), default=np.inf)
            for earlier in job.dag[later].inputs:
                closed[earlier] = max(closed.get(earlier, 0.0), closed[later] - filling / every)
                stalls[network.operators[earlier]] = closed[earlier]
    return stalls * np.isfinite(capacity)


def _room(scenario: Scenario, at: int) -> float:
    """The work that a node's buffer takes before it stalls a sender."""
    node, given = scenario.network.nodes[at], scenario.settings
    is_log = node.retention is not None or node.retention_tuples is not None
    if is_log or (node.overflow or given.overflow) != "backpressure":
        return np.inf
    return float(scenario.network.work[at] * (given.buffer if node.buffer is None else node.buffer))
