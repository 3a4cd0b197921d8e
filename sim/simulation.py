"""One run: a scenario on an engine, with its failures, checkpoints and the user's processes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from tupleflow.models.errors import InputError, number
from tupleflow.models.network.network import Network
from tupleflow.models.routing import RouterLike
from tupleflow.models.workload import Flow, Workload
from tupleflow.sim.discrete.engine import TupleEngine
from tupleflow.sim.engine import Controls, Engine, Progress, Reading, TupleEvent, backlog
from tupleflow.sim.faults.checkpoints import Checkpoints
from tupleflow.sim.faults.failure import Outages
from tupleflow.sim.faults.incidents import Incidents
from tupleflow.sim.faults.overrides import Overrides
from tupleflow.sim.fluid.engine import FluidEngine
from tupleflow.sim.load.offered_load import workload_parts
from tupleflow.sim.metrics.circumstances import Circumstances
from tupleflow.sim.metrics.judgement import Judgement
from tupleflow.sim.metrics.outcome import judge
from tupleflow.sim.metrics.subtask_cost import SubtaskCost
from tupleflow.sim.output.assemble import make_result
from tupleflow.sim.output.result import Result
from tupleflow.sim.parts import Findings, Part
from tupleflow.sim.scenario import Graph, Scenario
from tupleflow.sim.settings import Settings

if TYPE_CHECKING:
    from tupleflow.models.job import Job


def simulate(
    graph: Graph,
    workload: Workload | str | None = None,
    router: RouterLike | None = None,
    **options: Any,
) -> Result:
    """Run a workload (default: a flow at each source) over a network, a graph, a job or a file.

    `options` are those of `Simulation`, among them the fields of `Settings`. With no `duration`,
    the run is repeated at greater lengths until its outcome and its latencies have settled.
    """
    parts, progress = workload_parts(workload), options.pop("progress", None)
    repeats, notes = False, list[str]()

    def report(attempt: int, done: float) -> None:
        # No attempt knows whether it is the last, so each gets half of what is left.
        progress(1 - (1 - done / 2) / 2**attempt if repeats else done)

    for attempt in count():
        reporter = progress and partial(report, attempt)
        simulation = Simulation(graph, parts, router, progress=reporter, **options)
        scenario = simulation.scenario
        # A process of the user's must see one run only, and engine=simpy is too slow.
        engine = scenario.settings.engine
        quick = engine != "simpy" and not scenario.processes
        repeats |= scenario.chooses_length and quick
        graph = scenario.job or scenario.network  # before any subtask moves
        notes = scenario.notes = scenario.notes or notes
        result, judged = simulation.finish()
        simulation.engine.close()
        hops, held = result.summary["hops"], result.summary["in_flight"]
        if not (repeats and (longer := scenario.length.longer(judged, hops, held))):
            break
        options |= {"duration": longer, "engine": engine}
        options |= {"cluster": None, "placement": None}  # `graph` is placed.
    if progress is not None:
        progress(1.0)
    return result


class Simulation:
    """A run that can be watched and steered from SimPy processes, or stepped through `env`.

    It takes the arguments of `Scenario`. Each of `processes` is called with the simulation, and
    gives a SimPy generator. `progress` is called often with the share of the run that is done.
    """

    def __init__(
        self,
        graph: Graph,
        workload: Workload | str | None = None,
        router: RouterLike | None = None,
        *,
        progress: Progress | None = None,
        **options: Any,
    ) -> None:
        self.scenario = scenario = Scenario(graph, workload, router, **options)
        self.engine = engine = _engine(scenario, progress)
        self.env = env = engine.env
        self._overrides = Overrides(engine)
        self.parts: list[Part] = [engine, self._overrides]
        self._outages: Callable[[], Outages] = Outages
        checkpoints = None
        if scenario.settings.delivery == "exactly_once":
            self.parts.append(checkpoints := Checkpoints(engine, scenario.settings, self.parts))
        if scenario.failures:
            self.parts.append(
                incidents := Incidents(
                    scenario, engine, self._overrides, checkpoints, self._connect
                )
            )
            self._outages = incidents.outages
        for process in scenario.processes:
            env.process(process(self))

    @property
    def network(self) -> Network:
        return self.scenario.network

    @property
    def job(self) -> "Job | None":
        return self.scenario.job

    @property
    def flows(self) -> Sequence[Flow]:
        return self.scenario.offer.flows

    @property
    def settings(self) -> Settings:
        return self.scenario.settings

    @property
    def controls(self) -> Controls:
        return self.engine.controls

    def run(self) -> Result:
        """Run to the end, from wherever `env` stands."""
        return self.finish()[0]

    def finish(self) -> tuple[Result, Judgement]:
        """Like `run`, with what the outcome rests on."""
        return _conclude(self.scenario, self.engine, self.parts, self._outages)

    def read(self, name: str) -> Reading:
        """The totals so far of a node, an edge, an operator or a host."""
        return self.controls.read(name)

    def offered(self) -> dict[str, int]:
        """How many tuples of each flow have arrived."""
        counts = self.controls.offered().tolist()
        return {flow.name: round(count) for flow, count in zip(self.flows, counts, strict=True)}

    def backlog(self) -> int:
        """Tuples that have arrived, but have not entered the network."""
        return backlog(self.controls)

    def waiting(self) -> int:
        """The backlog, the tuples in the network, and those that wait to be replayed."""
        return self.backlog() + self.controls.held()

    def set_capacity(self, name: str, capacity: float) -> None:
        """Give a node, an edge or each subtask of an operator another capacity, from now on."""
        self._overrides.set_capacity(name, capacity)
        self.scenario.changes.append(self.env.now)

    def set_buffer(self, name: str, places: int) -> None:
        """A buffer that shrinks loses nothing, but admits nothing until it is below its size."""
        self._overrides.set_buffer(name, places)
        self.scenario.changes.append(self.env.now)

    def on_tuple(self, hook: Callable[[TupleEvent], None]) -> None:
        """Call `hook` at each arrival and each end of a service."""
        self.controls.on_tuple(hook)

    def rescale(self, parallelism: Mapping[str, int], pause: float = 0.0) -> None:
        """Restart a job with other numbers of subtasks. Nothing is served for `pause` seconds."""
        if self.job is None:
            raise InputError("only a job can be rescaled")
        controls, pause = self.controls, number(pause, "a rescale's pause", zero=True)
        job = self.job.with_changes({name: {"parallelism": n} for name, n in parallelism.items()})
        self.account_for_subtasks()
        self.scenario.rescale(job, self.env.now)
        self.scenario.changes.append(self.env.now + pause)
        self._connect()
        controls.pause(pause)

    def account_for_subtasks(self) -> None:
        """Add what a job's subtasks cost to the result. The first rescale does so too."""
        if not any(isinstance(part, SubtaskCost) for part in self.parts):
            self.parts.append(SubtaskCost(self.scenario, self.controls))

    def _connect(self) -> None:
        for part in self.parts:
            part.connect()


def _engine(scenario: Scenario, progress: Progress | None) -> Engine:
    job = scenario.job
    if scenario.settings.engine == "fluid":
        return FluidEngine(scenario, progress)
    if job is None or not job.has_content:
        return TupleEngine(scenario, None, progress)
    from tupleflow.sim.content import JobContent

    return TupleEngine(scenario, JobContent(job, scenario.offer, scenario.settings), progress)


def _conclude(
    scenario: Scenario,
    engine: Engine,
    parts: Sequence[Part],
    outages: Callable[[], Outages],
) -> tuple[Result, Judgement]:
    def circumstances() -> Circumstances:
        return Circumstances(scenario, engine.traffic, outages())

    measured = engine.run(lambda times: circumstances().cuts(times))
    judged = judge(measured, circumstances())
    findings = Findings.joined(part.findings() for part in parts)
    return make_result(measured, judged, scenario, engine.traffic, findings), judged
