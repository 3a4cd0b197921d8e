"""`task=capacity`: the highest load that is sustained."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from tupleflow.experiments.analysis.units import formatted
from tupleflow.experiments.runs.run import Run
from tupleflow.experiments.tasks.bracket import Bracket
from tupleflow.experiments.tasks.load_tester import RUNS, LoadTester, has_content
from tupleflow.experiments.tasks.loads import Loads, cores_a_tuple
from tupleflow.experiments.tasks.peaks import peaks_of
from tupleflow.experiments.tasks.stages import PEAK_ALONE, WHOLE_ESTIMATED, Stage, stages_of
from tupleflow.experiments.tasks.target import Target, private_cores
from tupleflow.models.errors import InputError, number
from tupleflow.sim.metrics.evidence import FULL
from tupleflow.sim.metrics.run_length import TO_DECIDE
from tupleflow.sim.output.result import Result
from tupleflow.sim.output.verdict import ESTIMATE, what_binds

_ROUNDS = 6
_LOADS = 5  # that a search tries, roughly, if it starts near the answer
_RANGE = 256.0  # how far from the arithmetic's answer a simulated one may lie
_STEP = 1.001  # to which arithmetic places its answer


def capacity(run: Run, p99: float | None, loss: float, precision: float) -> Result:
    """The first stage finds the threshold. Each later one checks it, and can lower it."""
    target, peaks = Target.of(p99, loss), peaks_of(run)
    precision = number(precision, "task.precision", most=0.5)
    guesses = sorted((_by_arithmetic(each), at) for at, each in enumerate(peaks or [run]))
    guess, peaks = guesses[0][0], [peaks[at] for _, at in guesses if peaks]
    first, *later = stages_of(run, peaks, target, load=guess)
    least, most = guess / _RANGE, guess * _RANGE
    start = guess if first.engine == "fluid" else guess * _STEP  # Tuples cannot decide so near.
    limits, whole = [(first, _search(first, start, least, most, precision))], None
    for stage in later:
        binding, bracket = limits[-1]
        if bracket.below is None or bracket.above is None:
            break
        start = ceiling = bracket.below.load
        if stage.confirms and _same_load(stage, binding):
            if not _can_search(stage, start):
                continue
            limits.pop()  # The tuples have the last word, up to what an earlier stage allows.
            ceiling = limits[-1][1].sustained if limits else most
            start = min(bracket.above.load, ceiling)
        elif not (found := LoadTester(stage, precision).test(start)).missed:
            whole = found.result if stage.is_whole else whole
            continue
        elif stage.confirms and not (found.sure and _can_search(stage, start)):
            continue
        bracket, whole = _search(stage, start, least, ceiling, precision), None
        if bracket.above is None and bracket.below and limits:
            whole = bracket.below.result if stage.is_whole else None
        else:
            limits.append((stage, bracket))
    binding, bracket = limits[-1]
    result = _answer(run, peaks, binding, bracket, precision, whole)
    searched_on = "fluid" if binding.engine == "fluid" else first.engine
    confirmed_on = None if binding.engine == "fluid" else binding.engine
    result.summary |= {"searched_on": searched_on, "confirmed_on": confirmed_on}
    result.summary["verdict"] += f" {_engines(run, result.summary)}"
    return result


def _by_arithmetic(run: Run) -> float:
    """The highest load at which no flow is refused, and no station's planned demand reaches 1."""

    def planned(load: float) -> tuple[float, bool]:
        scenario = run.scenario(load=load, engine="compiled")
        loads = Loads.of(scenario)
        rors = loads.rors if scenario.offer.churns else loads.highest / loads.network.capacity
        return float(scenario.availability.demand(rors).max()), loads.refused

    def fits(load: float) -> bool:
        demand, refused = planned(load)
        return demand < FULL and not refused

    load = number(run.config["load"], "load")
    demand, refused = planned(load)
    if not (demand or refused):
        raise InputError("no tuple passes a station with a capacity, so no load is too high")
    guess = near = load / (demand or 1)
    rising, step = fits(guess), _STEP
    while fits(far := near * step if rising else near / step) == rising:
        if not guess / 1e9 < far < guess * 1e6:
            return guess
        near, step = far, min(step**2, 16)
    low, high = sorted((near, far))
    while high > low * _STEP * (1 + 1e-9):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low


def _search(stage: Stage, start: float, least: float, most: float, precision: float) -> Bracket:
    """Close in on the threshold from both sides, with longer runs where short ones cannot tell."""
    bracket, tester = Bracket(least, most), LoadTester(stage, precision)
    for _ in range(_ROUNDS):
        bracket.narrow(tester.test, start, precision)
        if bracket.is_within(precision) or not tester.try_harder():
            break
        start = bracket.unsure[0].load
    return bracket


def _same_load(stage: Stage, other: Stage) -> bool:
    return stage.is_whole == other.is_whole and stage.run.flows is other.run.flows


def _can_search(stage: Stage, load: float) -> bool:
    trial = stage.trial(load=load)
    runs = RUNS if stage.target.p99 or trial.by_chance else 1
    return trial.costs[0] * runs * _LOADS <= TO_DECIDE


def _rate(run: Run, load: float) -> float:
    """The tuple/s of the flows that go on for ever or, if there are none, the mean of all."""
    offer = run.scenario(load=load, engine="compiled").offer
    endless = sum(f.rate for f, end in zip(offer.flows, offer.ends, strict=True) if end == math.inf)
    return endless or offer.tuples / offer.expected


def _cores(run: Run, load: float) -> float:
    loads = Loads.of(run.scenario(load=load, engine="compiled"))
    return float(loads.work @ cores_a_tuple(loads.network))


def _engines(run: Run, summary: Mapping[str, Any]) -> str:
    if summary["confirmed_on"] is None:
        is_auto = bool(run.config["engine"] == "auto")
        return ESTIMATE + " A search on tuples would take too long." * is_auto
    words = "The search ran on tuples."
    if summary["searched_on"] == "fluid":
        words = "The fluid engine searched, and runs on tuples gave the interval."
    return words + f" {WHOLE_ESTIMATED}." * bool(summary["engine"] == "fluid")


def _answer(
    run: Run,
    peaks: Sequence[Run],
    stage: Stage,
    bracket: Bracket,
    precision: float,
    whole: Result | None,
) -> Result:
    """`whole` is a sustained run of the whole load, if the `stage` that binds is another."""
    best, broken, target = bracket.below, bracket.above, stage.target
    if broken is None and best is not None:
        raise InputError(f"every load up to {best.load:.4g} is sustained")
    broken = broken or bracket.unsure[0]
    failed = min([broken, *bracket.unsure], key=lambda each: each.load) if best is None else broken
    limit, result = str(failed.missed or "undecided"), (best or failed).result
    load, low, high = bracket.threshold(target), bracket.sustained, broken.load
    if limit == "saturated" and has_content(run):
        high /= min(broken.result.summary["demand_low"] or 1, 1)
    # The run that refuses a flow lacks that flow's load.
    binding = (result if limit == "refused" else failed.result).summary
    rate, notes, on_tuples = 0.0, [], stage.engine != "fluid"
    breaks = target.in_words(limit) + " at the peak" * bool(peaks and not stage.is_whole)
    if best is None:
        verdict = f"No load is sustained: even when it is very low, {breaks}."
        notes.append(f"At load {failed.load:.4g}: {result.summary['verdict']}")
    else:
        rate, cores = _rate(run, load), result.summary.get("cores_needed")
        rates = f"{formatted('rate', rate)} tuple/s"
        if peaks:
            peak = max(_rate(each, load) for each in peaks)
            rates += f" on average and {formatted('rate', peak)} at the peak"
        spread = f" (95% interval {low:.4g} to {high:.4g})" * on_tuples
        beyond = "Beyond it" if high <= 1.05 * load else f"At {high:.4g}"
        where = f"; the bottleneck is {what_binds(binding)}" if binding["bottleneck"] else ""
        verdict = (
            f"Sustains a load of {load:.4g}{spread}, which is {rates}. {beyond} {breaks}{where}."
        )
        result = whole or result
        if cores is not None:
            at_peaks = (_cores(each, load) for each in peaks)
            result.summary["cores_needed"] = max(at_peaks, default=cores * load / low)
            verdict += private_cores(result.summary)
        notes.append(f"The figures and tables are of a sustained run at load {low:.4g}.")
        notes += [PEAK_ALONE] * bool(peaks and not (whole or stage.is_whole))
        if on_tuples and not bracket.is_within(precision):
            notes.append("The interval is wider than task.precision: the runs cannot tell more.")
    result.summary |= {
        "verdict": verdict,
        **{key: binding[key] for key in ("bottleneck", "binds", "bottleneck_ror")},
        "replication": run.replication,
        "max_load": load,
        "max_load_low": low if on_tuples else None,
        "max_load_high": high if on_tuples else None,
        "max_rate": rate,
        "limit": limit,
        "notes": [*notes, *result.summary["notes"]],
    }
    return result
