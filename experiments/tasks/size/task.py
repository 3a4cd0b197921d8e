"""The task itself: which search a config asks for, and its answer in words."""

from dataclasses import replace

from tupleflow.experiments.analysis.units import formatted
from tupleflow.experiments.config.clusters import is_uniform, with_many_hosts
from tupleflow.experiments.runs.run import Run
from tupleflow.experiments.tasks.size.cluster_sizer import ClusterSizer
from tupleflow.experiments.tasks.size.hosts import HostSearch
from tupleflow.experiments.tasks.size.needs import Needs, Sizes
from tupleflow.experiments.tasks.size.sizer import Sizer
from tupleflow.experiments.tasks.size.tester import TRIALS, Tester
from tupleflow.experiments.tasks.target import Target, private_cores
from tupleflow.models.errors import InputError, whole
from tupleflow.models.job import Job
from tupleflow.sim.output.numbers import digits
from tupleflow.sim.output.result import Result


def size(run: Run, p99: float | None, loss: float, most: int) -> Result:
    if uniform := is_uniform(run.config):
        run = replace(run, config=with_many_hosts(run.config))
    if not isinstance(job := run.topology, Job):
        raise InputError("task=size needs a job, whose operators have a parallelism")
    tester = Tester(run, Target.of(run, p99, loss))
    needs = Needs(run, job, whole(most, "task.most"))
    if uniform:
        return _with_fewest_hosts(HostSearch(job, needs, tester))
    if not needs.groups:
        raise InputError(
            "task=size needs an operator with a capacity or a wait, and a free parallelism"
        )
    sizer = (ClusterSizer if job.cluster else Sizer)(job, needs, tester)
    sizes = sizer.first()
    result = _answer(sizer, sizer.least(sizes) if sizer.meets(sizes) else sizes)
    result.summary["verdict"] += private_cores(result.summary)
    return result


def _with_fewest_hosts(search: HostSearch) -> Result:
    hosts, sizes = search.fewest()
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
    needs, run, found = sizer.needs, sizer.tester.run, sizer.finding(sizes)
    summary, listed = found.result.summary, needs.listed(sizes)
    if found.missed:
        sought, tried = ("number of hosts", f"{hosts} and ") if hosts else ("parallelism", "")
        verdict = (
            f"No {sought} was found that meets the target: with {tried}{listed}, "
            f"{sizer.tester.target.in_words(found.missed)}. {sizer.obstacle(sizes)}"
        )
    elif run.config["engine"] == "fluid":
        verdict = f"The least parallelism is {listed}, by arithmetic."
    else:
        p99 = summary["latency_p99"]
        tail = f", with a p99 of {formatted('latency', p99)} in the worst" if p99 else ""
        verdict = f"The least parallelism is {listed}: confirmed by {TRIALS} runs{tail}."
    limited = [name for name in needs.fixed if needs.demand[name]]
    notes = [f"The parallelism of {', '.join(limited)} cannot be changed."] if limited else []
    parallelism = sizer.sized(sizes).parallelism
    summary |= {
        "verdict": verdict,
        "replication": run.replication,
        "parallelism": None if found.missed else parallelism,
        "subtasks": None if found.missed else sum(parallelism.values()),
        "notes": [*notes, *sizer.notes, *summary["notes"]],
    }
    return found.result
