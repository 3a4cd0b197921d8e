"""Everything about a run but its network, workload and router."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tupleflow.models.errors import InputError, number, one_of, whole
from tupleflow.models.network.stations import CHECKS, MOST_SECONDS

SHORTEST_RUN = 60.0  # s, without a `duration`
ENGINES = ("auto", "compiled", "simpy", "fluid")
DELIVERIES = ("at_most_once", "at_least_once", "exactly_once")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keyword arguments of `simulate`. Times are seconds of simulated time."""

    duration: float | None = None  # None: as long as the model needs
    warmup: float | str = "auto"  # part of `duration`
    seed: int = 0
    replication: int = 0
    engine: str = "auto"
    load: float = 1.0  # multiplies every flow's rate
    samples: int = 100  # rows of the timeline

    # For stations without their own.
    service: str = "exponential"
    service_cv: float = 1.0  # of lognormal service
    buffer: int = 1000
    overflow: str = "backpressure"
    flush: float = 0.0
    retry_timeout: float = 0.1
    retry_limit: int = 3

    failures: Sequence[Mapping[str, Any]] = ()  # each {target, at or mtbf, down, slow}
    delivery: str = "at_most_once"
    replay_timeout: float = 1.0  # at least once: until a lost tuple is sent again
    checkpoint_interval: float = 10.0  # exactly once
    checkpoint_pause: float = 0.05

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "seed": whole(self.seed, "seed", zero=True, most=2**64),
            "replication": whole(self.replication, "replication", zero=True),
            "engine": one_of(self.engine, ENGINES, "engine"),
            "load": number(self.load, "load"),
            "samples": whole(self.samples, "samples", most=100_000),
            "retry_limit": whole(self.retry_limit, "retry.limit", zero=True, most=1_000_000),
            "delivery": one_of(self.delivery, DELIVERIES, "delivery"),
        }
        for name in ("service", "service_cv", "buffer", "overflow", "flush"):
            checked[name] = CHECKS[name](getattr(self, name), name)
        for name in ("retry_timeout", "replay_timeout", "checkpoint_interval", "checkpoint_pause"):
            key, zero = name.replace("_", "."), name in ("replay_timeout", "checkpoint_pause")
            checked[name] = number(getattr(self, name), key, zero=zero, most=MOST_SECONDS)
        if self.duration is not None:
            checked["duration"] = number(self.duration, "duration", most=MOST_SECONDS)
        if self.warmup != "auto":
            checked["warmup"] = number(self.warmup, "warmup (unless it is auto)", zero=True)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.checkpoint_pause >= self.checkpoint_interval:
            raise InputError("checkpoint.pause must be shorter than checkpoint.interval")
        if self.service_cv != 1 and self.service != "lognormal":
            raise InputError(f"service_cv needs service=lognormal, not {self.service}")
