"""`task=capacity`: the highest load that is sustained."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import fmean, stdev

from tupleflow.experiments.analysis.units import formatted
from tupleflow.experiments.config.parts import rescales
from tupleflow.experiments.runs.run import Run, part_of
from tupleflow.experiments.tasks.target import Target, private_cores, shows_steady_work
from tupleflow.experiments.tasks.trials import Trial
from tupleflow.models.errors import InputError, number
from tupleflow.sim.metrics.counters import BUCKET_ERROR
from tupleflow.sim.metrics.intervals import student
from tupleflow.sim.output.result import Result
from tupleflow.sim.output.verdict import what_binds
from tupleflow.sim.scenario import Scenario
from tupleflow.sim.simulation import estimate

_RUNS = 6  # at most, at one load, in the first round
_ROUNDS = 6
_ENOUGH = 2e8  # plain hops, after which no further round begins
_RANGE = 256.0  # how far from the arithmetic's answer a simulated one may lie
_CONFIDENCE = 0.99  # that a mean over runs is on one side of its limit
_ROUNDING = {"loss": 0.0, "p99": BUCKET_ERROR / 2}


@dataclass(frozen=True)
class Finding:
    """What the runs at one load showed."""

    load: float
    missed: str | None
    sure: bool  # or else longer runs, or more of them, could find otherwise
    result: Result
    means: Mapping[str, float] = field(default_factory=dict)  # of p99 and loss, if it kept up


@dataclass
class Bracket:
    """The highest load that is surely sustained, the lowest that surely is not, and those in
    between."""

    least: float
    most: float
    below: Finding | None = None
    above: Finding | None = None
    unsure: list[Finding] = field(default_factory=list)

    def narrow(self, test: Callable[[float], Finding], start: float, precision: float) -> None:
        """Step away from `start`, ever faster, until both ends are found. Then halve the gaps."""
        self.unsure, step = [], 1 + 0.99 * precision
        load = self._next(step, precision) if self.below and self.above else start
        while load is not None:
            found = test(load)
            if not found.sure:
                self.unsure.append(found)
            elif found.missed:
                self.above, self.unsure = found, [x for x in self.unsure if x.load < load]
            else:
                self.below, self.unsure = found, [x for x in self.unsure if x.load > load]
            load, step = self._next(step, precision), min(step**2, 16)

    def threshold(self, target: Target) -> float:
        """Where a figure crosses its limit or, if it is the queues that break, the highest load
        that is shown to be sustained."""
        if self.below is None or self.above is None:
            return self.below.load if self.below else 0.0
        limit = {"p99": target.p99, "loss": target.loss}.get(str(self.above.missed))
        between = sorted([self.below, *self.unsure, self.above], key=lambda each: each.load)
        before, after = next(pair for pair in pairwise(between) if pair[1].missed)
        if limit is None or after.missed != self.above.missed or not after.means:
            return before.load
        low, high = before.means[str(after.missed)], after.means[str(after.missed)]
        return before.load + (after.load - before.load) * (limit - low) / (high - low)

    def is_within(self, precision: float) -> bool:
        if self.below is None or self.above is None:
            return not self.unsure
        # An answer that cannot be interpolated lies at the lower end, and not in the middle.
        return self.above.load <= self.below.load * (1 + precision * (1 + bool(self.above.means)))

    def _next(self, step: float, precision: float) -> float | None:
        loads = sorted(each.load for each in (self.below, *self.unsure, self.above) if each)
        if self.below is None and loads[0] > self.least:
            return max(loads[0] / step, self.least)
        if self.above is None and loads[-1] < self.most:
            return min(loads[-1] * step, self.most)
        if self.below is None or self.above is None or self.is_within(precision):
            return None
        low, high = max(loads[:2], loads[-2:], key=lambda gap: gap[1] / gap[0])
        # It is no use to place the ends more finely than the runs can tell loads apart.
        finest = max(precision / 2, (loads[-2] / loads[1] - 1) / 2)
        return math.sqrt(low * high) if high > low * (1 + finest) else None


def capacity(run: Run, p99: float | None, loss: float, precision: float) -> Result:
    """Close in on the threshold from both sides, with longer runs where short ones cannot tell."""
    target = Target.of(run, p99, loss)
    precision = number(precision, "task.precision", most=0.5)
    bracket = _by_arithmetic(run, target)
    if bracket.below is None or bracket.above is None or run.config["engine"] == "fluid":
        return _answer(run, target, bracket, precision, simulated=False)
    start = bracket.above.load
    bracket, tester = Bracket(start / _RANGE, start * _RANGE), _Tester(run, target, precision)
    for _ in range(_ROUNDS):
        bracket.narrow(tester.test, start, precision)
        if bracket.is_within(precision) or not tester.try_harder():
            break
        start = bracket.unsure[0].load
    return _answer(run, target, bracket, precision, simulated=True)


def _by_arithmetic(run: Run, target: Target) -> Bracket:
    def test(load: float) -> Finding:
        result = estimate(run.scenario(load=load))
        missed = target.missed(result.summary)
        if missed == "undecided":  # A simulation follows the backlog of a peak.
            at_peak = result.summary["outcome"] == "undecided" and run.config["engine"] == "fluid"
            missed = "saturated" if at_peak else None
        return Finding(load, missed, True, result)

    load = number(run.config["load"], "load")
    first = estimate(run.scenario(load=load)).summary
    if not first["flows_refused"] and not first["planned_max_ror"]:
        raise InputError("no tuple passes a station with a capacity, so no load is too high")
    guess = load / (first["demand"] or 1)
    bracket = Bracket(guess / 1e9, guess * 1e6)
    bracket.narrow(test, guess, 1e-3)
    return bracket


class _Tester:
    """Every load sees the same random numbers, so that the search does not wander."""

    def __init__(self, run: Run, target: Target, precision: float) -> None:
        self._run, self._target = run, target
        # With real records the arithmetic rests on a sample, so a measurement must bear it out.
        self._least_overload = (1 - precision) * _has_content(run)
        if rescales(run.config):  # An autoscaler may put up with a slight overload for a while.
            self._least_overload = 1 + precision
        self._effort, self._runs, self._spent, self._can_do_more = 0, 0, 0.0, False

    def try_harder(self) -> bool:
        """Go on to the next round, if that could tell more."""
        able, self._can_do_more = self._can_do_more, False
        self._effort += 1
        return able and self._spent < _ENOUGH

    def test(self, load: float) -> Finding:
        run, target = self._run, self._target
        trial = Trial.of(run, p99=target.p99 is not None, load=load)
        longer = min(self._effort, len(trial.durations) - 1)
        most = _RUNS * 2 ** (self._effort - longer)  # Runs that cannot be longer are more.
        results: list[Result] = []
        for at in range(most):
            progress = part_of(run.progress, self._runs, self._runs + 4)
            results.append(trial.simulate(longer, run.replication * _RUNS**3 + at, progress))
            self._runs, self._spent = self._runs + 1, self._spent + trial.cost * 4**longer
            found, more = self._judge(load, results, trial.by_chance)
            if not more:
                break
        can_be_longer = longer + 1 < len(trial.durations) and trial.plan.summary["delivered"] > 0
        if found.missed == "not_recovered" and can_be_longer:
            found = replace(found, sure=False)
        self._can_do_more |= not found.sure and (more or can_be_longer)
        return found

    def _judge(self, load: float, results: list[Result], by_chance: bool) -> tuple[Finding, bool]:
        """What these runs show, and whether one more would help."""
        target, last = self._target, results[-1]
        misses = [target.missed(result.summary) for result in results]
        if misses[-1] in ("saturated", "undecided"):
            sure = last.summary["saturated"] and last.summary["demand_low"] >= self._least_overload
            return Finding(load, misses[-1], sure, last), False
        if broken := [at for at, x in enumerate(misses) if x in ("refused", "not_recovered")]:
            always = len(broken) == len(results)
            more = always and by_chance and len(results) < _RUNS // 2
            return Finding(load, misses[broken[0]], always and not more, results[broken[0]]), more

        values = {
            "loss": [each.summary["dropped_share"] for each in results],
            "p99": [each.summary["latency_p99"] or 0 for each in results],
        }
        means = {name: fmean(figures) for name, figures in values.items()}
        limits = {"loss": target.loss, "p99": target.p99 or math.inf}
        sure = {name: _is_sure(values[name], limits[name], _ROUNDING[name]) for name in limits}
        over = sorted((name for name in limits if means[name] > limits[name]), key=sure.__getitem__)
        steady = all(shows_steady_work(each.summary) for each in results)
        if over:
            found = Finding(load, over[-1], sure[over[-1]], last, means if steady else {})
            return found, not found.sure
        if not steady or None not in misses:
            return Finding(load, "undecided", False, last), False
        enough = all(sure.values()) and (not by_chance or len(results) >= _RUNS // 2)
        return Finding(load, None, enough, results[misses.index(None)], means), not enough


def _rate(scenario: Scenario) -> float:
    """The tuple/s of the flows that go on for ever or, if there are none, the mean of all."""
    flows = zip(scenario.offer.flows, scenario.offer.ends, strict=True)
    endless = sum(flow.rate for flow, end in flows if end == math.inf)
    return endless or float(estimate(scenario).summary["input_rate"])


def _has_content(run: Run) -> bool:
    return bool(getattr(run.topology, "has_content", False))


def _is_sure(values: list[float], limit: float, rounding: float) -> bool:
    """Whether these runs' figures show on which side of the limit their mean lies."""
    mean, count = fmean(values), len(values)
    if count == 1:
        return not limit / 2 < mean <= 2 * limit
    # Runs whose figures are rounded alike show no spread, though they have one.
    spread = max(stdev(values), rounding * mean)
    return abs(mean - limit) > student(_CONFIDENCE, count - 1) * spread / math.sqrt(count)


def _answer(
    run: Run, target: Target, bracket: Bracket, precision: float, simulated: bool
) -> Result:
    best, broken = bracket.below, bracket.above
    if broken is None and best is not None:
        raise InputError(f"every load up to {best.load:.4g} is sustained")
    broken = broken or bracket.unsure[0]
    failed = min([broken, *bracket.unsure], key=lambda each: each.load) if best is None else broken
    limit, result = str(failed.missed or "undecided"), (best or failed).result
    load, low, high = bracket.threshold(target), best.load if best else 0.0, broken.load
    if limit == "saturated" and _has_content(run):
        high /= min(broken.result.summary["demand_low"] or 1, 1)
    # The run that refuses a flow lacks that flow's load.
    binding = (result if limit == "refused" else failed.result).summary
    rate, notes = 0.0, []
    if best is None:
        verdict = f"No load is sustained: even when it is very low, {target.in_words(limit)}."
        notes.append(f"At load {failed.load:.4g}: {result.summary['verdict']}")
    else:
        rate = _rate(run.scenario(load=load))
        spread = f" (95% interval {low:.4g} to {high:.4g})" if simulated else ", by arithmetic"
        beyond = "Beyond it" if high <= 1.05 * load else f"At {high:.4g}"
        where = f"; the bottleneck is {what_binds(binding)}" if binding["bottleneck"] else ""
        verdict = (
            f"Sustains a load of {load:.4g}{spread}, which is {formatted('rate', rate)} tuple/s. "
            f"{beyond} {target.in_words(limit)}{where}."
        )
        if "cores_needed" in result.summary:
            result.summary["cores_needed"] *= load / low
            verdict += private_cores(result.summary)
        notes.append(f"The figures and tables are of a sustained run at load {low:.4g}.")
        if not bracket.is_within(precision):
            notes.append("The interval is wider than task.precision: the runs cannot tell more.")
    result.summary |= {
        "verdict": verdict,
        **{key: binding[key] for key in ("bottleneck", "binds", "bottleneck_ror")},
        "replication": run.replication,
        "max_load": load,
        "max_load_low": low,
        "max_load_high": high,
        "max_rate": rate,
        "limit": limit,
        "notes": [*notes, *result.summary["notes"]],
    }
    return result
