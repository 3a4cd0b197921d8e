"""Reading a running job's counters as `Metrics`."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from tupleflow.models.jit import Rows, compiled_bare
from tupleflow.models.network.network import Network
from tupleflow.models.ticks import SECOND
from tupleflow.sim.autoscalers.metrics import Metrics, OperatorMetrics
from tupleflow.sim.metrics.counters import BUSY, DROPPED, ENTERED, HELD, SERVED, STALLED
from tupleflow.sim.metrics.summary import quantiles

if TYPE_CHECKING:
    from tupleflow.models.job import Job
    from tupleflow.sim.simulation import Simulation

_SUMS = np.dtype(
    [(name, "f8") for name in ("arrived", "dropped", "busy", "busiest", "stalled", "queue")]
)


class Meter:
    """Each reading covers the time since the one before. After a rescale, make a new meter."""

    def __init__(self, simulation: "Simulation", scalable: Collection[str]) -> None:
        self._simulation, self._scalable = simulation, scalable
        network, self._before = simulation.network, simulation.controls.totals()
        assert simulation.job is not None
        stations, self._groups, self._inputs = _grouped(simulation.job, network)
        self._rows, self._count = simulation.controls.index.rows[stations], self._groups.max() + 1

    def read(self) -> Metrics:
        simulation, before = self._simulation, self._before
        now = self._before = simulation.controls.totals()
        seconds = now.time - before.time
        groups, served = np.zeros(self._count, _SUMS), np.empty(len(self._rows))
        _add_up(now.readings, before.readings, seconds, self._rows, self._groups, groups, served)
        sums = groups.tolist()
        due = self._by_source(((now.offered - before.offered) / seconds).tolist())
        backlog = self._by_source((now.offered - now.sent).tolist())
        sent = {
            name: {sender: sums[group][0] for sender, group in senders.items()}
            for name, senders in self._inputs.items()
        }
        operators = {}
        for (name, nodes), own in zip(simulation.network.operators.items(), sums, strict=False):
            arrived, dropped, busy, busiest, stalled, queue = own
            operators[name] = OperatorMetrics(
                parallelism=len(nodes),
                scalable=name in self._scalable,
                offered_rate=due[name],
                inputs=sent[name],
                subtask_rates=tuple(served[nodes[0] : nodes[-1] + 1].tolist()),
                result_rate=self._results(name, arrived, sent),
                utilisation=busy / len(nodes) / SECOND,
                busiest=busiest / SECOND,
                stalled=stalled / len(nodes) / SECOND,
                drop_rate=dropped,
                queue=int(queue + backlog[name]),
            )
        latencies = np.maximum(now.histogram - before.histogram, 0).astype(np.float64)
        p99 = quantiles(latencies, [0.99])[0] if latencies.any() else None
        return Metrics(now.time, seconds, operators, p99)

    def _results(self, name: str, arrived: float, sent: dict[str, dict[str, float]]) -> float:
        """Results queue like inputs. They are what goes on, or else what nobody sent here."""
        assert self._simulation.job is not None
        if not self._simulation.job.dag[name].stateful:
            return 0.0
        onward = [senders[name] for senders in sent.values() if name in senders]
        return min(onward, default=max(arrived - sum(sent[name].values()), 0))

    def _by_source(self, of_flows: list[float]) -> dict[str, float]:
        network = self._simulation.network
        totals = dict.fromkeys(network.operators, 0.0)
        for flow, route in self._simulation.engine.traffic.routes.items():
            for node, share in route.entry.items():
                totals[str(network.nodes[node].operator)] += share * of_flows[flow]
        return totals


def _grouped(job: "Job", network: Network) -> tuple[Rows, Rows, dict[str, dict[str, int]]]:
    """The stations that are read, and the group of each: first come the operators' subtasks, and
    then the edges that bring an input. The last is the group of each operator's inputs."""
    numbers = {name: at for at, name in enumerate(network.operators)}
    names = [n.exchange.sender if n.exchange else n.operator or "" for n in network.nodes]
    owners, count = np.fromiter(map(numbers.__getitem__, names), np.int64), len(numbers)
    subtasks, (tails, heads) = len(network.nodes) - len(network.exchanges), network.ends
    edges = np.flatnonzero(heads < subtasks)
    ends = owners[tails[edges]] * count + owners[heads[edges]]
    pairs, pair_of = np.unique(ends, return_inverse=True)
    groups = {divmod(pair, count): at for at, pair in enumerate(pairs.tolist(), count)}
    inputs = {
        name: {sender: groups[numbers[sender], numbers[name]] for sender in operator.inputs}
        for name, operator in job.dag.items()
    }
    stations = np.append(np.arange(subtasks), len(network.nodes) + edges)
    return stations, np.append(owners[:subtasks], count + pair_of), inputs


@compiled_bare
def _add_up(
    now: Rows, before: Rows, seconds: float, rows: Rows, groups: Rows, sums: Rows, served: Rows
) -> None:
    """Add the rates of each of these `rows` to the `sums` of its group, and note what it served."""
    for at, row in enumerate(rows):
        new, old, own = now[row], before[row], sums[groups[at]]
        served[at] = (new[SERVED] - old[SERVED]) / seconds
        dropped, busy = (new[DROPPED] - old[DROPPED]) / seconds, (new[BUSY] - old[BUSY]) / seconds
        own.arrived += (new[ENTERED] - old[ENTERED]) / seconds + dropped
        own.dropped += dropped
        own.busy += busy
        own.busiest = max(own.busiest, busy)
        own.stalled += (new[STALLED] - old[STALLED]) / seconds
        own.queue += max(new[HELD] - 1, 0)
