"""Seeded random jobs with content, what befalls them, and their answers by pandas."""

import random
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tests.sim.small import random_cluster, random_wait
from tupleflow import Job, Sources, simulate

ANYWHERE = ["shuffle", "round_robin", "two_choices", "shortest_queue", "rescale", "global"]
TIMES = [0, 0.1, 0.3, 0.305, 0.5, 0.8, 1.2, 2]  # 0.305 is within a checkpoint's pause
WINDOWS = [None, 2, {"size": 4, "slide": 2}, {"gap": 0.75}, {"size": 32, "slide": 2}]


def odd(batch):
    return batch["value"] % 2 == 1


def repeated(batch):
    counts = batch["value"] % 4
    return counts, {name: values.repeat(counts) for name, values in batch.items()}


@dataclass
class Case:
    job: Job
    options: dict
    changes: list  # (time, method of the simulation, its arguments)
    wanted: dict  # each sink's rows

    def run(self, chunk=None, **options):
        def change(simulation):
            for time, method, arguments in self.changes:
                yield simulation.env.at(time)
                getattr(simulation, method)(*arguments)
            yield simulation.env.at(3000)
            raise AssertionError("the run never ends")

        job = replace(self.job, chunk=chunk) if chunk else self.job
        return simulate(job, processes=[change], **self.options | options)


def random_case(seed, delivery, overflows=("backpressure",), rows=100):
    """Without a `delivery`, stations only slow down. Odd seeds run on a cluster."""
    rng = random.Random(seed)
    pick = rng.choice
    job = Job(hosts=3, host_latency=pick([0, 0, 0.01]), chunk=pick([rows // 14, rows // 2, 8192]))

    if clustered := seed % 2:
        job = job.on(random_cluster(pick, 2 * rows), pick(["round_robin", "slots"]))

    def timing(**given):
        usual = {
            "parallelism": pick([1, 2, 3]),
            "capacity": pick([None, 0.5 * rows, 2 * rows, 9 * rows]),
            "buffer": pick([0, 1, 5, 1000]),
            "overflow": pick(overflows),
            "service": pick(["exponential", "constant"]),
            "latency": pick([0, 0, 0.05]),
            "flush": pick([0, 0, 0.03]),
            "edge_capacity": pick([None, None, None, 3 * rows]),
        }
        if clustered:
            usual |= random_wait(pick, 3 / rows) | {"failover": pick([None, 0.1])}
        return usual | given

    frames = {name: _records(rng, rows, at * rows) for at, name in enumerate(["a", "b"])}
    names = pick([["a"], ["a"], ["a", "b"]])
    for name in names:
        paced = {"time": "t", "rate": rows, "watermark_interval": pick([0, 0.1])}
        job = job.source(name, data=frames[name], **paced, **timing())
    job = job.union("all", input=names, **timing(grouping=pick(ANYWHERE)))
    frame, fixed = pd.concat(frames[name] for name in names), set()
    for step in rng.sample(["log", "filter", "flatmap", "join", "gather"], rng.randrange(4)):
        if step == "log":
            job = job.log("log", **timing())
        elif step == "filter":
            job = job.filter("odd", odd, **timing(grouping=pick(ANYWHERE)))
            frame = frame[odd(frame)]
        elif step == "flatmap":
            job = job.flatmap("more", repeated, cost="share", **timing(grouping=pick(ANYWHERE)))
            frame, fixed = frame.iloc[np.arange(len(frame)).repeat(frame.value % 4)], {"more"}
        elif step == "join":
            table, stream = pd.DataFrame({"key": range(6), "w": range(6)}), [*job.operators][-1]
            job = job.source("table", data=table, rate=pick([20, 1000]))
            fields = timing(grouping=pick(["hash", "shuffle"]))
            job = job.join("join", input=stream, table="table", key="key", **fields)
            frame = frame.merge(table)
        elif not fixed:  # A gather passes one tuple of each root.
            job = job.union("copies", **timing(grouping="broadcast", parallelism=3))
            job = job.union("quorum", gather=2, **timing(parallelism=1))
    last, wanted = [*job.operators][-1], {"raw": frame[["id"]]}
    job = job.sink("raw", **timing())

    window = pick(WINDOWS)
    grouping = pick(["hash", "direct"] + ["shuffle", "partial_key"] * (window != WINDOWS[3]))
    sums = {"key": "key", "window": window, "aggregate": {"total": "sum(value)"}}
    job = job.reduce("sums", input=last, **sums, **timing(grouping=grouping))
    if grouping in ("shuffle", "partial_key"):
        job = job.merge("merged", **timing())
    wanted["out"], last = _sums(frame, window), [*job.operators][-1]
    job = job.sink("out", **timing())
    if pick([True, False]):
        again = {"key": "key", "aggregate": {"total": "sum(total)"}}
        job = job.reduce("again", input=last, **again, **timing()).sink("totals", **timing())
        wanted["totals"] = wanted["out"].groupby("key", as_index=False)["total"].sum()

    network = job.pairwise_network
    own = network.stations[: network.first_host]
    limited = [station.name for station in own if station.capacity]
    limited += [each.label for each in network.resources if each.capacity]
    keys = network.keys[: len(own)]
    targets = [[*job.dag], job.host_names, [n.name for n in network.nodes], keys]
    failures = [
        {"target": pick(limited), "slow": 5, "at": pick(TIMES), "down": pick(TIMES[1:])}
        if limited and (not delivery or rng.random() < 0.2)
        else {"target": pick(pick(targets)), "at": pick(TIMES), "down": pick(TIMES[1:])}
        for _ in range(rng.randrange(4) if delivery or limited else 0)
    ]
    scalable = [name for name in job.operators if name not in ("log", "copies", "quorum")]
    changes = [
        pick(
            [
                (time, "rescale", ({pick(scalable): pick([1, 2, 4])}, pick([0, 0.2]))),
                (time, "rescale", ({"sums": pick([1, 2, 4])}, pick([0, 0.2]))),
                (time, "set_capacity", (pick([*job.operators]), pick([0.4, 9]) * rows)),
                (time, "set_buffer", (pick([*job.operators]), pick([0, 3, 100]))),
            ]
        )
        for time in sorted(rng.sample(TIMES, rng.randrange(4)))
    ]
    options = {
        "workload": Sources(arrivals=pick(["poisson", "constant", "bursty"])),
        "seed": seed,
        "samples": 10,
        "failures": failures,
        "delivery": delivery or "at_most_once",
        "checkpoint_interval": 0.3,
        "checkpoint_pause": 0.01,
        "replay_timeout": pick([0, 0.1]),
    }
    return Case(job, options, changes, wanted)


def _records(rng, rows, first):
    draw = np.random.default_rng(rng.randrange(2**32)).integers
    times = (np.arange(rows) * 200 // rows + draw(0, 12, rows)) / 8
    columns = {"key": draw(0, 8, rows), "value": draw(1, 100, rows), "share": draw(0, 3, rows)}
    return pd.DataFrame({"id": first + np.arange(rows), "t": times, **columns})


def _sums(frame, window):
    by = ["key", "window_start"]
    if window is None:
        by = ["key"]
    elif window == WINDOWS[3]:
        frame = frame.sort_values(["key", "t"]).reset_index(drop=True)
        opens = ~(frame.groupby("key").t.diff() <= window["gap"])
        frame = frame.assign(window_start=frame.t.where(opens).ffill())
    else:
        backs = [0] if window == 2 else range(0, window["size"], 2)
        frame = pd.concat(frame.assign(window_start=frame.t // 2 * 2 - back) for back in backs)
    return frame.groupby(by, as_index=False).agg(total=("value", "sum"))
