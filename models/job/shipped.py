"""The jobs that come with the package."""

from pathlib import Path
from typing import Any

from tupleflow.models.job.job import Job
from tupleflow.models.records.words import split_words

_ASYNC_CALL = {"wait": 0.005, "concurrency": 200}


def wordcount(
    path: str | Path | None = None, rate: float = 400, window: Any = 5, fold: bool = False
) -> Job:
    """Counts the words of a text file, or of endless made-up lines, in windows of seconds."""
    lines = {"generate": "text"} if path is None else {"path": path, "read": {"format": "text"}}
    return (
        Job(hosts=4)
        .source("lines", rate=rate, **lines)
        .flatmap("split", split_words, args={"fold": fold}, parallelism=2, capacity=500)
        .reduce("count", key="word", window=window, parallelism=4, capacity=4000)
        .sink("out")
    )


def smart_meters(meters: int = 10_000, interval: float = 60) -> Job:
    """Each meter reports every `interval` seconds; a reading is stored with its account."""
    return (
        Job(hosts=4)
        .source("accounts", generate="accounts", args={"meters": meters}, rate=9000)
        .source("readings", generate="meters", args={"meters": meters, "interval": interval})
        .log("log", key="meter", partitions=4, retention=3600)
        .join("enrich", table="accounts", key="meter", parallelism=4, capacity=5000)
        .sink("out", parallelism=2, capacity=4000)
    )


def orders(rate: float = 1e6) -> Job:
    """A shop's events, as rates alone: `rate` tuple/s go through a log, a parser, a lookup in a
    remote store, each customer's state, and a window of five seconds for each product.

    At the default rate, its busiest subtask is about 85% busy at the peak of `arrivals.week()`.
    """
    customers, products = {"count": 1_000_000, "zipf": 0.65}, {"count": 20_000, "zipf": 0.4}
    return (
        Job()
        .source("orders", rate=rate, parallelism=16, bytes=600)
        .log("kafka", partitions=48, capacity=100_000, retention=86_400)
        .map("parse", parallelism=48, capacity=60_000, ratio=1, bytes=250)
        .map("lookup", parallelism=96, capacity=30_000, ratio=1, bytes=400, **_ASYNC_CALL)
        .reduce("state", keys=customers, parallelism=128, capacity=25_600, ratio=1, bytes=120)
        .reduce("window", keys=products, parallelism=56, capacity=60_000, window=5, bytes=200)
        .sink("out", parallelism=8, capacity=50_000)
    )
