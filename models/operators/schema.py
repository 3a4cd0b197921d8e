"""The fields that every operator has in a job file, and the checks of their values."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from tupleflow.models.cluster.hardware import HOST_CHECKS
from tupleflow.models.errors import InputError, number, one_of, unknown, whole
from tupleflow.models.network.keys import Keys
from tupleflow.models.network.stations import CHECKS, MOST_SECONDS
from tupleflow.models.operators.blame import blamed
from tupleflow.models.operators.targets import function

MOST_PARALLELISM = 32_768
NODE_FIELDS = (
    *("buffer", "overflow", "service", "service_cv", "gather"),
    *("bytes", "wait", "concurrency", "ordered"),
)
# A change to these leaves the records as they are.
TIMING_FIELDS = {
    *("parallelism", "capacity", "latency", "flush", "hosts", "allow", "memory"),
    *NODE_FIELDS,
} - {"gather"}


@dataclass(eq=False)
class Schema:
    """One operator as its job file gives it. The keyword fields are those of the file."""

    name: str
    folder: Path
    _: KW_ONLY
    input: Any = ()  # a name or a list of them
    parallelism: int = 1
    capacity: float | None = None  # tuple/s of each subtask
    ratio: float | None = None  # outputs for each input, where no content decides that
    grouping: Any = None  # of all inputs, or {input: grouping}
    key: Any = ()  # the columns that group real records
    keys: Any = None  # or how synthetic keys are distributed
    cost: Any = None  # a column or a function: each record's multiplier of service time
    gather: int | None = None
    buffer: int | None = None
    overflow: str | None = None
    service: str | None = None
    service_cv: float | None = None
    bytes: float | None = None
    wait: float | None = None
    concurrency: int | None = None
    ordered: bool | None = None
    hosts: Any = ()  # its subtasks are placed on these in turn; by default on the job's
    allow: Any = ()  # or else the hosts and tiers of a cluster that a placer may choose
    memory: float | None = None  # bytes that each subtask takes of its host's
    failover: float | None = None  # s from its host's failure until a subtask moves to another
    latency: float = 0.0  # this and the next two apply to its incoming edges
    flush: float | None = None
    edge_capacity: float | None = None

    def __post_init__(self) -> None:
        for field in ("capacity", "ratio", "latency", "flush", *NODE_FIELDS):
            if (value := getattr(self, field)) is not None:
                setattr(self, field, CHECKS[field](value, field))
        if self.edge_capacity is not None:
            self.edge_capacity = CHECKS["capacity"](self.edge_capacity, "edge_capacity")
        if self.failover is not None:
            self.failover = number(self.failover, "failover", zero=True, most=MOST_SECONDS)
        if self.memory is not None:
            self.memory = HOST_CHECKS["memory"](self.memory, "memory")
        self.allow = names(self.allow, "allow")
        self.parallelism = whole(self.parallelism, "parallelism", most=MOST_PARALLELISM)
        self.inputs = names(self.input, "input")
        self.key, self.hosts = names(self.key, "key"), names(self.hosts, "hosts")
        self.distribution = None if self.keys is None else _distribution(self.keys)
        if self.key and self.distribution:
            raise InputError("has both `key` (real columns) and `keys` (synthetic ones): keep one")
        if not isinstance(self.cost, str | None):
            self.cost = function(self.cost, self.folder)
        if self.gather and self.ratio is not None:
            raise InputError("`gather` passes one tuple for each root, so it takes no ratio")
        if self.hosts and self.allow:
            raise InputError("has both `hosts`, which fix its subtasks, and `allow`: keep one")
        self.notes: list[str] = []
        if (self.concurrency or 1) > 1 and not self.wait:
            self.notes.append(
                f"The concurrency of {self.name!r} changes nothing, as it has no `wait`: "
                "a subtask computes on one core."
            )

    @property
    def limited(self) -> bool:
        """Whether a subtask can take only so many tuple/s."""
        return bool(self.capacity or self.wait)

    @property
    def keyed(self) -> bool:
        return bool(self.key or self.distribution)

    def error(self, cause: object) -> InputError:
        return InputError(f"operator {self.name!r}: {cause}")

    def blamed(self) -> AbstractContextManager[None]:
        return blamed(self.name)


def names(given: object, what: str) -> tuple[str, ...]:
    """One name or a list of distinct ones."""
    listed = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(name, str | int) for name in listed):
        raise InputError(f"{what} must be a name or a list of names, not {given!r:.80}")
    if len(set(listed)) < len(listed):
        raise InputError(f"{what} has a name twice: {given!r:.80}")
    return tuple(map(str, listed))


def nanoseconds(seconds: object, what: str, *, zero: bool = False) -> int:
    ticks = round(number(seconds, f"{what} (s)", zero=zero, most=MOST_SECONDS) * 1e9)
    return ticks if zero else max(ticks, 1)


def options(given: Mapping[Any, Any], known: Sequence[str], what: str) -> dict[str, Any]:
    """The entries of a nested field such as `keys`, all of which must be known."""
    for name in given:
        if name not in known:
            raise unknown(f"field of {what}:", name, known)
    return {name: value for name, value in given.items() if value is not None}


def _distribution(given: Any) -> Keys:
    if isinstance(given, Keys):
        return given
    if not isinstance(given, Mapping):
        return Keys.zipf(given)
    if "shares" not in given:
        values = options(given, ("count", "zipf", "shares"), "keys")
        return Keys.zipf(values.get("count"), values.get("zipf", 0.0))
    values = options(given, ("shares", "hot_key"), "keys")
    shares = values.get("shares")
    if not isinstance(shares, list | tuple) or not 0 < len(shares) <= MOST_PARALLELISM:
        raise InputError(f"keys.shares must list each subtask's share, not {shares!r:.80}")
    hot = one_of(values.get("hot_key", False), ("true", "false"), "keys.hot_key") == "true"
    return Keys.from_shares(shares, hot_key=hot)
