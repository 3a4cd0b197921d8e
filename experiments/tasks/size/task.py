"""The task itself: which search a config asks for, and its answer in words."""

from collections.abc import Sequence
from dataclasses import replace

from tupleflow.experiments.analysis.units import formatted
from tupleflow.experiments.config.clusters import is_uniform, with_many_hosts
from tupleflow.experiments.runs.run import Run
from tupleflow.experiments.tasks.size.cluster_sizer import ClusterSizer
from tupleflow.experiments.tasks.size.hosts import HostSearch
from tupleflow.experiments.tasks.size.needs import Needs, Sizes
from tupleflow.experiments.tasks.size.sizer import Sizer
from tupleflow.experiments.tasks.size.tester import Passed, Tester
from tupleflow.experiments.tasks.stages import PEAK_ALONE, WHOLE_ESTIMATED
from tupleflow.experiments.tasks.target import Target, private_cores
from tupleflow.models.errors import InputError, whole
from tupleflow.models.job import Job
from tupleflow.sim.output.numbers import digits
from tupleflow.sim.output.result import Result
from tupleflow.sim.output.verdict import ESTIMATE


def size(run: Run, p99: float | None, loss: float, most: int) -> Result:
    if uniform := is_uniform(run.config):
        run = replace(run, config=with_many_hosts(run.config))
    if not isinstance(job := run.topology, Job):
        raise InputError("task=size needs a job, whose operators have a parallelism")
    target, needs = Target.of(p99, loss), Needs(run, job, whole(most, "task.most"))
    tester = Tester(run, needs.peaks, target)
    if uniform:
        return _with_fewest_hosts(HostSearch(job, needs, tester))
    if not needs.groups:
        raise InputError(
            "task=size needs an operator with a capacity or a wait, and a free parallelism"
        )
    sizer = (ClusterSizer if job.cluster else Sizer)(job, needs, tester)
    sizes = None
    while sizes is None:
        sizes = sizer.first()
        sizes = sizer.confirmed(sizer.least(sizes) if sizer.meets(sizes) else sizes)
    result = _answer(sizer, sizes)
    result.summary["verdict"] += private_cores(result.summary)
    return result


def _with_fewest_hosts(search: HostSearch) -> Result:
    sizes = None
    while sizes is None:
        hosts, sizes = search.fewest()
        sizes = search.sizer(hosts).confirmed(sizes)
    counted = f"{hosts:,} {'host' if hosts == 1 else 'hosts'}"
    result = _answer(search.sizer(hosts), sizes, counted)
    if (summary := result.summary)["parallelism"] is None:
        summary["hosts"] = None
        return result
    cost, used = summary["cost_per_hour"], summary["hosts_used"]
    idle = f" ({used:,} in use)" if used < hosts else ""
    priced = "" if cost is None else f", at a cost of {digits(cost)} an hour"
    parts = f"It takes {counted}{idle}{priced}.", summary["verdict"], search.why_no_fewer(hosts)
    summary |= {"hosts": hosts, "verdict": " ".join(filter(None, parts))}
    return result


def _answer(sizer: Sizer, sizes: Sizes, hosts: str = "") -> Result:
    needs, tester, found = sizer.needs, sizer.tester, sizer.finding(sizes)
    result, listed, stage = found.result, needs.listed(sizes), found.stage
    limited = [name for name in needs.fixed if needs.demand[name]]
    notes = [f"The parallelism of {', '.join(limited)} cannot be changed."] if limited else []
    on_tuples = [each for each in found.passed if each.stage.engine != "fluid"]
    confirmed = on_tuples and not found.missed and all(each.sure for each in on_tuples)
    if found.missed:
        sought, tried = ("number of hosts", f"{hosts} and ") if hosts else ("parallelism", "")
        when = (" over the whole load" if stage.is_whole else " at the peak") * bool(tester.peaks)
        verdict = (
            f"No {sought} was found that meets the target: with {tried}{listed}, "
            f"{tester.target.in_words(found.missed)}{when}. {sizer.obstacle(sizes)}"
            + f" {ESTIMATE}"
            * (stage.engine == "fluid")
        )
    else:
        when = " for the peak of the load" * bool(tester.peaks)
        verdict = f"The least parallelism{when} is {listed}. {_evidence(found.passed, tester)}"
        whole_load = [each.result for each in found.passed if each.stage.is_whole]
        cores = max(each.result.summary["cores_needed"] for each in found.passed)
        result = (whole_load or [result])[-1]
        result.summary["cores_needed"] = cores
        notes += [] if whole_load else [PEAK_ALONE]
    parallelism = sizer.sized(sizes).parallelism
    result.summary |= {
        "verdict": verdict,
        "replication": tester.run.replication,
        "parallelism": None if found.missed else parallelism,
        "subtasks": None if found.missed else sum(parallelism.values()),
        "searched_on": tester.engine,
        "confirmed_on": on_tuples[-1].stage.engine if confirmed else None,
        "notes": [*notes, *dict.fromkeys(sizer.notes), *result.summary["notes"]],
    }
    return result


def _evidence(passed: Sequence[Passed], tester: Tester) -> str:
    """Which engine searched, and what the runs on tuples show of the hardest load that they met."""
    on_tuples = [each for each in passed if each.stage.engine != "fluid"]
    if not on_tuples:
        dear = " Runs on tuples would take too long." * (tester.run.config["engine"] == "auto")
        return f"{ESTIMATE.removesuffix('.')}{_with_p99(max(passed, key=_p99))}.{dear}"
    worst = max(on_tuples, key=lambda each: (not each.sure, _p99(each)))
    runs = f"{worst.runs} runs" if worst.runs > 1 else "a run"
    if not worst.stage.is_whole:
        rate = "at the peak's rate" if tester.peaks else "at that load"
        runs += f" of {formatted('duration', worst.result.summary['duration'])} {rate}"
    runs += _with_p99(worst)
    if tester.engine != "fluid":
        words = f"It was found on tuples, and confirmed by {runs}."
    elif worst.sure:
        words = f"It was found on the fluid engine, and confirmed on tuples by {runs}."
    else:
        words = f"It was found on the fluid engine. Tuples neither confirm nor refute it in {runs}."
    whole_load = [each for each in passed if each.stage.is_whole]
    if whole_load and all(each.stage.engine == "fluid" for each in whole_load):
        words += f" {WHOLE_ESTIMATED}{_with_p99(whole_load[0])}."
    return words


def _p99(passed: Passed) -> float:
    return float(passed.result.summary["latency_p99"] or 0)


def _with_p99(passed: Passed) -> str:
    worst = " in the worst" * (passed.runs > 1 and passed.stage.engine != "fluid")
    return f", with a p99 of {formatted('latency', p99)}{worst}" if (p99 := _p99(passed)) else ""
