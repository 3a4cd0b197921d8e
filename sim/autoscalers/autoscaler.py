"""An autoscaler's options, and the SimPy process that measures, asks a policy and rescales."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import isclass, isgeneratorfunction
from typing import TYPE_CHECKING, Any

from tupleflow.models.errors import InputError, one_of, some
from tupleflow.models.placement.placement import NoRoomError
from tupleflow.sim.autoscalers.ds2 import DS2
from tupleflow.sim.autoscalers.metrics import Policy
from tupleflow.sim.autoscalers.options import Options
from tupleflow.sim.autoscalers.threshold import Threshold
from tupleflow.sim.parts import Findings, Part

if TYPE_CHECKING:
    from tupleflow.sim.autoscalers.groups import Bounds
    from tupleflow.sim.clock import Process
    from tupleflow.sim.simulation import Simulation

POLICIES: dict[str, Callable[[Options], Policy]] = {"threshold": Threshold, "ds2": DS2}
MOST_DECISIONS = 1_000_000


@dataclass(frozen=True)
class _Notes(Part):
    write: Callable[[], list[str]]

    def findings(self) -> Findings:
        return Findings(notes=self.write())


@dataclass(frozen=True)
class Autoscaler(Options):
    """Give it to `simulate` among the `processes`, with any `Options` as keywords.

    `policy` is a name, a function from `Metrics` to parallelisms, or a SimPy process that rescales
    the job itself. A class of either is made anew for each run. `"none"` only keeps the account.
    """

    policy: str | Callable[..., Any] = "none"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.policy):
            name = one_of(self.policy, ("none", *POLICIES), "autoscaler")
            object.__setattr__(self, "policy", name)

    @property
    def acts(self) -> bool:
        return self.policy != "none"

    def __call__(self, simulation: "Simulation") -> "Process":
        # Imported late, so that a mistake in the options is told before Numba is loaded.
        from tupleflow.sim.autoscalers.time_over_target import TimeOverTarget

        policy = self._make_policy()
        if simulation.job is not None:
            simulation.account_for_subtasks()
            offer = simulation.scenario.offer
            simulation.parts.append(TimeOverTarget(simulation.engine, offer, self.latency))
        if isgeneratorfunction(policy) or isgeneratorfunction(type(policy).__call__):
            yield from policy(simulation)
        elif policy is not None:
            yield from self._control(simulation, policy)

    def _make_policy(self) -> Any:
        if isinstance(self.policy, str):
            return None if self.policy == "none" else POLICIES[self.policy](self)
        return self.policy() if isclass(getattr(self.policy, "func", self.policy)) else self.policy

    def _control(self, simulation: "Simulation", policy: Policy) -> "Process":
        from tupleflow.sim.autoscalers.groups import Bounds
        from tupleflow.sim.autoscalers.meter import Meter

        env, offer = simulation.env, simulation.scenario.offer
        if simulation.job is None:
            raise InputError("an autoscaler needs a job, whose operators have a parallelism")
        if offer.expected / self.interval > MOST_DECISIONS:
            limit = f"{MOST_DECISIONS:,} decisions in a run"
            raise InputError(f"autoscaler.interval gives more than {limit}, which is the limit")
        bounds = Bounds(simulation.job, self)
        if not bounds.scalable:
            raise InputError("an autoscaler needs an operator with a capacity that can be rescaled")
        fixed = [n for n, op in simulation.job.dag.items() if op.limited]
        fixed = [name for name in fixed if name not in bounds.scalable]
        simulation.parts.append(_Notes(lambda: self._notes(simulation, fixed, bounds)))

        cooled = 0.0
        while True:
            meter, network = Meter(simulation, bounds.scalable), simulation.network
            while network is simulation.network:
                yield env.timeout(self.interval)
                if env.now >= offer.expected and not (offer.to_the_end and simulation.waiting()):
                    return
                if network is not simulation.network:  # Another process has rescaled the job.
                    break
                present, wishes = simulation.job.parallelism, policy(meter.read())
                changes = bounds.changes({} if wishes is None else wishes, present)
                if env.now < cooled:
                    changes = {name: n for name, n in changes.items() if n > present[name]}
                if changes and self._rescale(simulation, bounds, changes):
                    yield env.timeout(self.pause)
                    cooled = env.now + self.cooldown

    def _rescale(self, simulation: "Simulation", bounds: "Bounds", changes: dict[str, int]) -> bool:
        """Make as much of the changes as the hosts have room for, and say whether that is any."""
        try:
            simulation.rescale(changes, self.pause)
        except NoRoomError:
            assert simulation.job is not None
            changes = bounds.within_room(
                simulation.job.resumed(simulation.scenario.running), changes
            )
            if changes:
                simulation.rescale(changes, self.pause)
        return bool(changes)

    def _notes(self, simulation: "Simulation", fixed: list[str], bounds: "Bounds") -> list[str]:
        notes = [f"The autoscaler cannot change the parallelism of {some(fixed)}."] * bool(fixed)
        causes = {"autoscaler.most": bounds.capped, "the hosts' slots or memory": bounds.crowded}
        for cause, held in causes.items():
            if held:
                limits = some([f"{name} at {size}" for name, size in held.items()])
                notes.append(f"The autoscaler wanted more subtasks, but {cause} held {limits}.")
        if self.policy == "ds2" and self.utilisation is self.catch_up is None:
            notes.append(
                "ds2 sizes a job to only just keep up, so a backlog clears slowly; "
                "autoscaler.utilisation=0.7 leaves headroom."
            )
        if simulation.env.now <= self.interval:
            notes.append("The run ended before the autoscaler's first decision.")
        return notes
