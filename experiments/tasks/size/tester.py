"""The runs that tell whether a job of some size meets the target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tupleflow.experiments.config.parts import rescales
from tupleflow.experiments.runs.run import Run, part_of
from tupleflow.experiments.tasks.stages import Stage, stages_of
from tupleflow.experiments.tasks.target import Target
from tupleflow.models.job import Job
from tupleflow.sim.metrics.counters import BUCKET_ERROR
from tupleflow.sim.output.result import Result

TRIALS = 3  # independent runs, all of which must meet the target
_UNSURE = ("undecided", "not_recovered")
_TO_CONFIRM = 3e7  # plain hops, past which an answer is checked by one run, of one length
_HEADROOM = 0.02  # for the fluid engine's error in what shared cores and links can carry


@dataclass(frozen=True)
class Passed:
    """The runs of one stage, none of which missed the target."""

    stage: Stage
    result: Result  # the one with the highest p99
    runs: int
    sure: bool  # or else tuples neither confirm nor refute the fluid engine


@dataclass(frozen=True)
class Finding:
    result: Result  # of the trial that missed, or else of the last stage
    missed: str | None
    effort: int  # that of its longest run in the first stage
    final: bool  # no longer run would be of use
    stage: Stage  # the last that was tried
    passed: tuple[Passed, ...] = ()


class Tester:
    """The search uses the first stages alone. A later one joins them once it refutes an answer."""

    def __init__(self, run: Run, peaks: Sequence[Run], target: Target) -> None:
        self.run, self.peaks, self.target = run, peaks, target
        self.spent = 0.0  # plain hops
        self.headroom = 0.0  # that the search leaves
        self._searching: list[Stage] = []
        self._checking: list[Stage] = []
        self._tests = 0

    @property
    def engine(self) -> str:
        """That of the search, or else "" if nothing has been run yet."""
        return self._searching[0].engine if self._searching else ""

    def test(self, job: Job, most_effort: float, before: Finding | None) -> Finding:
        """An undecided run is made longer, up to this effort."""
        if not self._searching:
            self._choose_stages(job)
        return self._through(self._searching, job, most_effort, before)

    def has_more_for(self, found: Finding) -> bool:
        return not found.missed and bool(_left(self._searching, found))

    def confirm(self, job: Job, found: Finding) -> Finding:
        found = self._through(self._checking, job, math.inf, found)
        if found.missed:
            self._checking.remove(found.stage)
            self._searching.append(found.stage)
        return found

    def _choose_stages(self, job: Job) -> None:
        config, count = self.run.config, len(self.peaks) or 1
        stages = stages_of(self.run, self.peaks, self.target, job)
        self._searching, self._checking = stages[:count], stages[count:]
        if job.cluster and (config["engine"], self.engine) == ("auto", "fluid"):
            self.headroom = _HEADROOM * (not rescales(config))

    def _through(
        self, stages: list[Stage], job: Job, most_effort: float, found: Finding | None
    ) -> Finding:
        passed, effort = (found.passed, found.effort) if found else ((), 0)
        for stage in _left(stages, found):
            found = self._try(stage, job, most_effort)
            passed, effort = passed + found.passed, effort if passed else found.effort
            found = replace(found, passed=passed, effort=effort)
            if found.missed:
                break
        assert found is not None
        return found

    def _try(self, stage: Stage, job: Job, most_effort: float) -> Finding:
        progress = part_of(self.run.progress, self._tests, self._tests + 8)
        trial, results, effort = stage.trial(job), [], 0
        self._tests += 1
        last, count = len(trial.durations) - 1, 1 if trial.repeats_exactly else TRIALS
        if stage.confirms:
            last = most_effort = sum(cost <= _TO_CONFIRM for cost in trial.costs[1:])
        if (stage.confirms or (self.peaks and stage.is_whole)) and trial.costs[0] > _TO_CONFIRM:
            count = 1
        target = replace(stage.target, headroom=self.headroom * (stage.engine == "fluid"))
        for number in range(count):
            replication = self.run.replication * TRIALS + number
            while True:
                result = trial.simulate(effort, replication, part_of(progress, number, count))
                self.spent += trial.costs[effort]
                # A p99 is rounded, so it must be under its limit by that much.
                missed = target.missed(result.summary, BUCKET_ERROR)
                if missed not in _UNSURE or effort >= min(last, most_effort):
                    break
                effort += 1
            if missed and not (stage.confirms and missed in _UNSURE):
                final = missed not in _UNSURE or effort == last
                return Finding(result, missed, effort, final, stage)
            results.append(result)
            if missed:
                break
        worst = max(results, key=lambda each: each.summary["latency_p99"] or 0)
        passed = Passed(stage, worst, len(results), not missed)
        return Finding(worst, None, effort, True, stage, (passed,))


def _left(stages: list[Stage], found: Finding | None) -> list[Stage]:
    done = [each.stage for each in found.passed] if found else []
    return [stage for stage in stages if stage not in done]
