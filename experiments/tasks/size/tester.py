"""The runs that tell whether a job of some size meets the target."""

from dataclasses import dataclass

from tupleflow.experiments.runs.run import Run, part_of
from tupleflow.experiments.tasks.target import Target
from tupleflow.experiments.tasks.trials import Trial
from tupleflow.models.job import Job
from tupleflow.sim.metrics.counters import BUCKET_ERROR
from tupleflow.sim.output.result import Result

TRIALS = 3  # independent runs, all of which must meet the target
_UNSURE = ("undecided", "not_recovered")


@dataclass(frozen=True)
class Finding:
    result: Result  # of the first trial that missed, or else of the one with the highest p99
    missed: str | None
    effort: int  # that of its longest run
    final: bool  # no longer run would be of use


class Tester:
    def __init__(self, run: Run, target: Target) -> None:
        self.run, self.target = run, target
        self.spent = 0.0  # plain hops
        self._tests = 0

    def test(self, job: Job, most_effort: float) -> Finding:
        """An undecided run is made longer, up to this effort."""
        progress = part_of(self.run.progress, self._tests, self._tests + 8)
        trial = Trial.of(self.run, job, p99=self.target.p99 is not None)
        self._tests += 1
        results, effort, last = [], 0, len(trial.durations) - 1
        for number in range(TRIALS):
            replication = self.run.replication * TRIALS + number
            while True:
                result = trial.simulate(effort, replication, part_of(progress, number, TRIALS))
                self.spent += trial.cost * 4**effort * (result is not trial.plan)
                # A p99 is rounded, so it must be under its limit by that much.
                missed = self.target.missed(result.summary, BUCKET_ERROR)
                if missed not in _UNSURE or effort >= min(last, most_effort):
                    break
                effort += 1
            if missed:
                return Finding(result, missed, effort, missed not in _UNSURE or effort == last)
            results.append(result)
        worst = max(results, key=lambda each: each.summary["latency_p99"] or 0)
        return Finding(worst, None, effort, True)
