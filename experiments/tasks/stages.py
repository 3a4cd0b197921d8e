"""Which runs a task searches with, and which then check its answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from tupleflow.experiments.config.parts import rescales
from tupleflow.experiments.runs.run import Run, network_of
from tupleflow.experiments.tasks.peaks import steady
from tupleflow.experiments.tasks.target import Target
from tupleflow.experiments.tasks.trials import Trial
from tupleflow.sim.metrics.run_length import TO_DECIDE

if TYPE_CHECKING:
    from tupleflow.models.job import Job

WHOLE_ESTIMATED = "The whole run is the fluid engine's estimate"
PEAK_ALONE = "The whole load would take too long on tuples, so the figures are those of its peak."

# Of one run on tuples.
_FEW_HOPS, _QUICK = 6e6, 3e7  # hops and their cost, up to which an estimate saves too little time
_AFFORDABLE = 1e8  # the cost at which it can confirm an answer
_NEEDED = 3  # runs on tuples, for what one on the fluid engine tells


@dataclass(frozen=True, eq=False)
class Stage:
    """One kind of run that an answer must pass."""

    run: Run  # Its config names the engine.
    target: Target
    is_whole: bool  # the load as it was given, and not a steady stand-in
    confirms: bool  # it follows tuples where the fluid engine has already spoken

    @property
    def engine(self) -> str:
        return str(self.run.config["engine"])

    def trial(self, job: "Job | None" = None, **changes: Any) -> Trial:
        return Trial.of(self.run, job, p99=self.target.p99 is not None, **changes)


def stages_of(
    run: Run, peaks: Sequence[Run], target: Target, job: "Job | None" = None, **changes: Any
) -> list[Stage]:
    """The peaks and then the whole load: first on the quicker engine, and then on tuples if those
    can be afforded. `job` and `changes` are near the answer, and tell what the runs will cost."""
    # An autoscaler meets a peak gradually, so its latency and loss show only in the whole load.
    at_peak = Target(None, 1.0) if rescales(run.config) else target
    wanted = [Stage(each, at_peak, False, False) for each in peaks]
    wanted.append(whole := Stage(run, target, True, False))
    if (asked := run.config["engine"]) == "fluid":
        return wanted

    def on_tuples(stage: Stage) -> Trial:
        return _on(stage, "compiled").trial(job, **changes)

    if asked != "auto" or _needs_tuples(run):
        fails_once = len(steady(run).config["failures"]) < len(run.config["failures"] or ())
        peaks_suffice = peaks and not fails_once and at_peak is target
        if peaks_suffice and on_tuples(whole).whole_cost > TO_DECIDE:
            wanted.pop()
        return [_on(stage, "compiled" if asked == "auto" else asked) for stage in wanted]
    first, confirming = [], []
    for stage in wanted:
        trial, fluid = on_tuples(stage), _on(stage, "fluid")
        cost = trial.whole_cost
        small = trial.hops <= _FEW_HOPS and cost <= _QUICK
        if small or _NEEDED * cost <= fluid.trial(job, **changes).whole_cost:
            first.append(_on(stage, "compiled"))
            continue
        first.append(fluid)
        if cost > _AFFORDABLE and not peaks:
            cost = on_tuples(stage := Stage(steady(run), at_peak, False, False)).whole_cost
        if cost <= _AFFORDABLE:
            confirming.append(replace(_on(stage, "compiled"), confirms=True))
    return sorted(first + confirming, key=lambda each: bool(peaks) and each.is_whole)


def _on(stage: Stage, engine: str) -> Stage:
    return replace(stage, run=replace(stage.run, config={**stage.run.config, "engine": engine}))


def _needs_tuples(run: Run) -> bool:
    """Amounts stand in neither for records, nor for a gather that waits through a failure."""
    gathers = any(node.gather for node in network_of(run.topology).nodes)
    return getattr(run.topology, "has_records", False) or bool(gathers and run.config["failures"])
