"""The Lambda architecture for clicks: Kafka, Storm and Cassandra, beside a batch layer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tupleflow.models.errors import number, one_of, whole
from tupleflow.models.job.job import Job
from tupleflow.models.operators.blame import blamed
from tupleflow.models.operators.clicks.catalogue import ANALYTICS
from tupleflow.models.operators.clicks.source import Clicks, LogClicks
from tupleflow.models.operators.schema import names

SHOP_CLICKS = 180_000
REPLAY_ALLOWANCE = 60  # s of playback by which a replayed click may be late
# What is assumed, since the paper gives no service times: tuple/s of a subtask, and seconds.
CAPACITY = {"broker": 20_000, "spout": 5000, "bolt": 1000, "write": 4000, "read": 5000}
BATCH_CAPACITY = 100_000  # clicks a second of the whole batch cluster
HOP = 0.0002
FAILOVER = {"broker": 5, "supervisor": 10}
QUERIES = {"ratio": 0.2, "latency": 0.003}  # reads for each click, and their delay (s)

_ASSUMED = "Service times, network delays, failover times and the share of reads are assumed."
_OF_CLICKS = ("recent",)
_RANKED = ("ngrams", "cooccurrence")


def lambda_architecture(
    path: str | Path | None = None,
    log: Any = None,
    clicks: int | None = None,
    rate: float = 300,
    gap: float = 1800,
    analytics: Sequence[str] = ("totals", "recent", "depths", "cooccurrence", "ngrams", "t_test"),
    top: int = 1000,
    segments: int = 4,
    mini_batch: float = 60,
    batch_every: float = 180,
    brokers: int = 2,
    partitions: int = 4,
    replicas: int = 2,
    supervisors: int = 4,
    parallelism: int = 4,
    n: int = 3,
    r: int = 1,
    w: int = 1,
) -> Job:
    """See conf/topology/clickstream.yaml."""
    rate, parallelism = number(rate, "topology.rate"), whole(parallelism, "topology.parallelism")
    log = {role: name for role, name in (log or {}).items() if name is not None} or None
    source = {"path": path, "log": log, "tuples": clicks, "rate": rate, "gap": gap}
    pacing, session = _pacing(source)
    worker = {"capacity": CAPACITY["bolt"], "latency": HOP, "failover": FAILOVER["supervisor"]}
    bolt = {**worker, "parallelism": parallelism}
    batch_args = {"gap": gap, "session": session, "segments": segments}
    operators: dict[str, dict[str, Any]] = {
        "clicks": {"kind": "clicks", **source, **pacing, "hosts": "web"},
        "log": {
            "kind": "replicated_log",
            "input": "clicks",
            "key": "user",
            "partitions": partitions,
            "replicas": replicas,
            "hosts": _hosts("broker", brokers),
            "capacity": CAPACITY["broker"],
            "latency": HOP,
            "failover": FAILOVER["broker"],
        },
        "spouts": {"kind": "union", "input": "log", **bolt, "capacity": CAPACITY["spout"]},
        "views": {"kind": "union", "input": "spouts", "key": "user", "grouping": "hash", **bolt},
        "queries": {"kind": "filter", "input": "clicks", "hosts": "web", **QUERIES},
        "store": {
            "kind": "store",
            "input": "views",
            "queries": "queries",
            "key": "user",
            **{"n": n, "r": r, "w": w},
            "capacity": CAPACITY["write"],
            "read_capacity": CAPACITY["read"],
            "latency": 2 * HOP,
        },
        "sessions": {"kind": "sessions", "input": "views", "gap": gap, "session": session, **bolt},
        "archive": {
            "kind": "batch_layer",
            "input": "log",
            "every": batch_every,
            "args": batch_args,
            "hosts": "hadoop",
        },
        "batch": {
            "kind": "union",
            "input": "archive",
            "cost": "clicks",
            "capacity": BATCH_CAPACITY,
            "service": "constant",
            "hosts": "hadoop",
        },
        "models": {
            "kind": "speed_layer",
            "input": ["views", "batch"],
            "every": mini_batch,
            "args": {"gap": gap},
            **worker,
            "capacity": 4 * CAPACITY["bolt"],
        },
        "batches": {"kind": "sink", "input": "batch", "hosts": "web"},
        "mini_batches": {"kind": "sink", "input": "models", "hosts": "web"},
    }
    for given in names(analytics, "topology.analytics"):
        name = one_of(given, ANALYTICS, "analytic")
        feed = {"input": "views", "grouping": "forward"} if name in _OF_CLICKS else {}
        args = {"top": whole(top, "topology.top")} if name in _RANKED else None
        counter = {"kind": "analytic", "analytic": name, "args": args, "input": "sessions"}
        operators[f"find_{name}"] = counter | feed | bolt
        operators[name] = {"kind": "sink", "input": f"find_{name}", "hosts": "web"}
    hosts = _hosts("supervisor", supervisors)
    made_up = [*hosts, *operators["log"]["hosts"], "web", "hadoop"]
    return Job.from_dict(
        {"operators": operators, "hosts": hosts, "made_up_hosts": made_up, "notes": [_ASSUMED]}
    )


def _hosts(kind: str, count: int) -> list[str]:
    return [f"{kind}_{at}" for at in range(whole(count, f"topology.{kind}s", most=1000))]


def _pacing(source: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
    """Watermarks that wait for replays, and the column that names sessions, if the log has one."""
    marks = {"watermark_interval": 10.0, "watermark_lag": REPLAY_ALLOWANCE}
    if source["path"] is None:
        return marks | {
            "tuples": SHOP_CLICKS if source["tuples"] is None else source["tuples"]
        }, None
    with blamed("clicks"):
        supply = Clicks("clicks", Path(), **source).supply
    assert isinstance(supply, LogClicks)
    if (times := supply.clicks.get("time")) is not None:
        behind = min(round(REPLAY_ALLOWANCE * source["rate"]), len(times) - 1)
        marks["watermark_lag"] = float((times[behind:] - times[: len(times) - behind]).max())
    return marks, "session" if "session" in supply.clicks else None
