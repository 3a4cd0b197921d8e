"""The runs that tell whether a load is sustained."""

import math
from dataclasses import replace
from statistics import fmean, stdev

from tupleflow.experiments.config.parts import rescales
from tupleflow.experiments.runs.run import Run, part_of
from tupleflow.experiments.tasks.bracket import Finding
from tupleflow.experiments.tasks.stages import Stage
from tupleflow.experiments.tasks.target import shows_steady_work
from tupleflow.experiments.tasks.trials import Trial
from tupleflow.sim.metrics.counters import BUCKET_ERROR
from tupleflow.sim.metrics.intervals import student
from tupleflow.sim.output.result import Result

RUNS = 6  # at most, at one load, in the first round
_ENOUGH = 2e8  # plain hops, after which no further round begins
_CONFIDENCE = 0.99  # that a mean over runs is on one side of its limit
_ROUNDING = {"loss": 0.0, "p99": BUCKET_ERROR / 2}


class LoadTester:
    """Every load sees the same random numbers, so that the search does not wander."""

    def __init__(self, stage: Stage, precision: float) -> None:
        self._stage, run = stage, stage.run
        # With real records the arithmetic rests on a sample, so a measurement must bear it out.
        self._least_overload = (1 - precision) * has_content(run)
        if rescales(run.config):  # An autoscaler may put up with a slight overload for a while.
            self._least_overload = 1 + precision
        self._effort, self._runs, self._spent, self._can_do_more = 0, 0, 0.0, False

    def try_harder(self) -> bool:
        """Go on to the next round, if that could tell more."""
        able, self._can_do_more = self._can_do_more, False
        self._effort += 1
        return able and self._spent < _ENOUGH

    def test(self, load: float) -> Finding:
        run, trial = self._stage.run, self._stage.trial(load=load)
        longer = min(self._effort, len(trial.durations) - 1)
        most = RUNS * 2 ** (self._effort - longer)  # Runs that cannot be longer are more.
        results: list[Result] = []
        for at in range(most):
            progress = part_of(run.progress, self._runs, self._runs + 4)
            results.append(trial.simulate(longer, run.replication * RUNS**3 + at, progress))
            self._runs, self._spent = self._runs + 1, self._spent + trial.costs[longer]
            found, more = self._judge(load, results, trial)
            if not more:
                break
        can_be_longer = longer + 1 < len(trial.durations) and trial.delivers
        if found.missed == "not_recovered" and can_be_longer:
            found = replace(found, sure=False)
        self._can_do_more |= not found.sure and (more or can_be_longer)
        return found

    def _judge(self, load: float, results: list[Result], trial: Trial) -> tuple[Finding, bool]:
        """What these runs show, and whether one more would help."""
        target, last, by_chance = self._stage.target, results[-1], trial.by_chance
        misses = [target.missed(result.summary) for result in results]
        if misses[-1] in ("saturated", "undecided"):
            sure = last.summary["saturated"] and last.summary["demand_low"] >= self._least_overload
            return Finding(load, misses[-1], sure, last), False
        if broken := [at for at, x in enumerate(misses) if x in ("refused", "not_recovered")]:
            always = len(broken) == len(results)
            more = always and by_chance and len(results) < RUNS // 2
            return Finding(load, misses[broken[0]], always and not more, results[broken[0]]), more

        values = {
            "loss": [each.summary["dropped_share"] for each in results],
            "p99": [each.summary["latency_p99"] or 0 for each in results],
        }
        means = {name: fmean(figures) for name, figures in values.items()}
        limits = {"loss": target.loss, "p99": target.p99 or math.inf}
        sure = {
            name: trial.repeats_exactly or _is_sure(values[name], limits[name], _ROUNDING[name])
            for name in limits
        }
        over = sorted((name for name in limits if means[name] > limits[name]), key=sure.__getitem__)
        steady = all(shows_steady_work(each.summary) for each in results)
        if over:
            found = Finding(load, over[-1], sure[over[-1]], last, means if steady else {})
            return found, not found.sure
        if not steady or None not in misses:
            return Finding(load, "undecided", False, last), False
        enough = all(sure.values()) and (not by_chance or len(results) >= RUNS // 2)
        return Finding(load, None, enough, results[misses.index(None)], means), not enough


def has_content(run: Run) -> bool:
    return bool(getattr(run.topology, "has_content", False))


def _is_sure(values: list[float], limit: float, rounding: float) -> bool:
    """Whether these runs' figures show on which side of the limit their mean lies."""
    mean, count = fmean(values), len(values)
    if count == 1:
        return not limit / 2 < mean <= 2 * limit
    # Runs whose figures are rounded alike show no spread, though they have one.
    spread = max(stdev(values), rounding * mean)
    return abs(mean - limit) > student(_CONFIDENCE, count - 1) * spread / math.sqrt(count)
