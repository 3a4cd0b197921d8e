"""What is to be simulated: everything about a run that its engine does not decide."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol, Union, cast, runtime_checkable

from tupleflow.models.cluster import Cluster
from tupleflow.models.errors import InputError, unknown
from tupleflow.models.network.network import Network
from tupleflow.models.placement.deployment import Deployment
from tupleflow.models.routing import RouterLike, Routing
from tupleflow.models.workload import Workload
from tupleflow.sim.faults.availability import Availability
from tupleflow.sim.faults.failure import read_failures
from tupleflow.sim.load.offered_load import OfferedLoad, workload_parts
from tupleflow.sim.metrics.run_length import TO_DECIDE, RunLength
from tupleflow.sim.metrics.timescales import Timescales
from tupleflow.sim.seeds import Seeds
from tupleflow.sim.settings import SHORTEST_RUN, Settings

if TYPE_CHECKING:
    import networkx as nx

    from tupleflow.models.job import Job
    from tupleflow.models.job.hosting import Running
    from tupleflow.models.job.window_rates import Firing
    from tupleflow.models.operators.base import Operator

Graph = Union[Network, "Job", "nx.Graph[Any]", str, PathLike[str]]
_ROOMY = 100  # places
_DECISIONS = 5  # of an autoscaler, in the shortest run


@runtime_checkable
class Periodic(Protocol):
    """A process that decides every `interval` seconds, as an autoscaler does."""

    @property
    def interval(self) -> float: ...

    @property
    def acts(self) -> bool: ...


class Scenario:
    """It takes the arguments of `simulate`. Only a rescale or a failover changes its `job` and
    `network`."""

    def __init__(
        self,
        graph: Graph,
        workload: Workload | str | None = None,
        router: RouterLike | None = None,
        *,
        N: float | None = None,
        node_load: str | None = None,
        cluster: Cluster | None = None,
        placement: str | None = None,
        processes: Iterable[Any] = (),
        **settings: Any,
    ) -> None:
        known = [field.name for field in fields(Settings)]
        for name in settings.keys() - set(known):
            raise unknown("setting", name, known)
        self.settings = given = Settings(**settings)
        self.seeds, self.router = Seeds(given.seed, given.replication), router
        self.processes = list(processes)
        self._overrides: dict[str, Any] = {"N": N, "node_load": node_load}
        self.job: Job | None = None
        if cluster is None and placement is not None:
            raise InputError("a placement needs a cluster")
        deployment = None if cluster is None else Deployment(cluster, placement or "round_robin")
        self.network = network = self._as_network(graph, deployment)
        self.failures = read_failures(given.failures, network)
        self.rescales: list[tuple[float, dict[str, int]]] = []  # when, and to what parallelism
        self.in_use = [(0.0, frozenset(network.hosts))]  # from when, the hosts with subtasks
        self.down: Counter[str] = Counter()  # hosts, by how many failures
        periodic = [each for each in self.processes if isinstance(each, Periodic)]
        # When a capacity, a buffer or a parallelism was set. An autoscaler's run is never steady.
        self.changes = [0.0 for each in periodic if each.acts]

        parts = workload_parts(workload)
        self.offer = OfferedLoad(parts, network, self.job, given, self.seeds)
        self.network, self.length = self._planned(network)
        self.chooses_length = given.duration is None and not self.offer.to_the_end
        shortest = max([SHORTEST_RUN, *(_DECISIONS * each.interval for each in periodic)])
        self.notes: list[str] = []
        if (engine := self._engine(shortest)) != given.engine:
            self.settings = given = replace(given, engine=engine)
            self.length = replace(self.length, given=given)
        if self.chooses_length and (duration := self.length.first(shortest)) != self.offer.duration:
            self.settings = replace(given, duration=duration)
            self.offer = OfferedLoad(parts, network, self.job, self.settings, self.seeds)
            self.network, self.length = self._planned(network)

    @property
    def availability(self) -> Availability:
        return Availability(self.network, self.job, self.failures, self.settings)

    def _engine(self, shortest: float) -> str:
        """Tuples are followed wherever that can be afforded, or amounts could not stand in."""
        asked = self.settings.engine
        if asked in ("compiled", "simpy"):
            return asked
        outages = any(failure.slow is None for failure in self.failures)
        outages &= self.settings.delivery != "exactly_once"
        quorum = outages and any(node.gather for node in self.network.nodes)
        if asked == "fluid":
            if quorum:
                raise InputError(
                    "engine=fluid cannot follow a gather through a failure: use engine=compiled"
                )
            return asked
        if quorum or (self.job is not None and self.job.has_records):
            return "compiled"
        hops = self.length.least_cost(shortest)
        on_amounts = replace(self.length, given=replace(self.settings, engine="fluid"))
        if hops <= max(TO_DECIDE, on_amounts.least_cost(shortest)):
            return "compiled"
        self.notes.append(
            f"On tuples this run would take {hops:.1e} hops, so engine=auto chose the fluid "
            "engine. Its latencies are estimates; engine=compiled follows every tuple."
        )
        return "fluid"

    def rescale(self, job: "Job", time: float) -> None:
        """Go on with this job, which differs from the present one in its parallelisms."""
        for name in job.dag.keys() ^ self.network.operators.keys():
            raise InputError(
                f"a rescale cannot add or remove the merge {name!r}: "
                "the operator before it must have one subtask throughout, or always several"
            )
        for name, nodes in self.network.operators.items():
            node = self.network.nodes[nodes[0]]
            fixed = node.gather or node.retention or node.retention_tuples
            if fixed and job.dag[name].parallelism != len(nodes):
                raise InputError(
                    f"operator {name!r} is a log or a gather: its parallelism is fixed"
                )
        self._go_on(job.resumed(self.running), time)
        self.rescales.append((time, {name: each.parallelism for name, each in job.dag.items()}))

    @property
    def running(self) -> "Running":
        from tupleflow.models.job.hosting import Running

        hosts = {node.name: node.host for node in self.network.nodes if node.host}
        return Running(hosts, frozenset(self.down))

    def failed_over(self, subtasks: Collection[str]) -> dict[str, str]:
        """A live host for each of these subtasks for which one has room."""
        if self.job is None or not subtasks:
            return {}
        return self.job.hosting.failed_over(self.running, dict.fromkeys(subtasks))

    def vacates(self, host: str, hosts: Mapping[str, str]) -> bool:
        """Whether nothing would be left on a host, if some subtasks moved to these `hosts`."""
        assert self.job is not None
        return host not in self.job.hosting.hosts(self._moved(hosts)).values()

    def move(self, hosts: Mapping[str, str], time: float) -> None:
        """Go on with some subtasks on other hosts."""
        assert self.job is not None
        self._go_on(self.job.resumed(self._moved(hosts)), time)

    def _moved(self, hosts: Mapping[str, str]) -> "Running":
        return replace(running := self.running, hosts={**running.hosts, **hosts})

    def _go_on(self, job: "Job", time: float) -> None:
        self.network = self._with_windows(self._as_network(job))[0]
        if (hosts := frozenset(self.network.hosts)) != self.in_use[-1][1]:
            self.in_use.append((time, hosts))

    def _as_network(self, graph: Graph, deployment: Deployment | None = None) -> Network:
        if isinstance(graph, str | PathLike):
            from tupleflow.models.readers.topology import load_topology

            graph = load_topology(cast("str", graph))
        if isinstance(graph, Network):
            network = graph
        elif hasattr(graph, "adj"):
            from tupleflow.models.topologies.prepare import to_network

            network = to_network(cast("nx.Graph[Any]", graph))
        elif hasattr(type(graph), "dag"):
            job = cast("Job", graph)
            job = job.deployed(deployment) if deployment else job
            network, self.job = self._network_of(job), job
        else:
            raise InputError(f"expected a network, a graph, a job or a path, not {graph!r:.60}")
        if deployment and self.job is None:
            network = deployment.of_network(network)
        law = self.settings.service, self.settings.service_cv
        waits = any(node.wait for node in network.nodes)  # Then the law decides its capacity.
        given = (self._overrides | {"service": law if waits else None}).items()
        changes: Any = {k: v for k, v in given if v is not None and getattr(network, k) != v}
        return replace(network, **changes) if changes else network

    def _network_of(self, job: "Job") -> Network:
        """A router of the user's sees every edge, and a failure needs the one that it names."""
        blocked = any(map(self._blocks_in_flight, job.dag.values()))
        if blocked or Routing.of(self.router).router is not None:
            return job.pairwise_network
        entries = [each for each in self.settings.failures if isinstance(each, Mapping)]
        targets = [str(each.get("target")) for each in entries]
        return job.network_with(targets, links=Routing.of(self.router).name != "local")

    def _blocks_in_flight(self, operator: "Operator") -> bool:
        """Whether its buffers are so small that, in a sender's one delay line, the tuples for a
        full receiver would often hold up those for the others."""
        given = self.settings
        delayed = operator.latency or (given.flush if operator.flush is None else operator.flush)
        small = (given.buffer if operator.buffer is None else operator.buffer) < _ROOMY
        stalls = (operator.overflow or given.overflow) == "backpressure"
        return bool(delayed) and small and stalls and operator.parallelism > 1

    def _with_windows(self, network: Network) -> tuple[Network, float]:
        """The network with its windows' ratios at the offered rates, and its time to fill (s)."""
        self.firings: Mapping[str, Firing] = {}
        if self.job is None or not self.job.has_content:
            return network, 0.0
        from tupleflow.models.job.planning import planned_job

        planned = planned_job(self.job, network, self.offer.flows, self.offer.rates)
        self.firings = planned.firings
        return planned.network, planned.fill

    def _planned(self, network: Network) -> tuple[Network, RunLength]:
        """The network `_with_windows`, and how long it must run."""
        (network, fill), given, offer = self._with_windows(network), self.settings, self.offer
        every = max((firing.every for firing in self.firings.values()), default=0.0)
        scales = Timescales.of(network, offer, given, self.failures, every, fill)
        has_content = self.job is not None and self.job.has_content
        return network, RunLength(scales, offer, network, given, self.failures, has_content)
