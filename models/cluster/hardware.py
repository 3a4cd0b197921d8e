"""Hosts and links, and the checks of their fields."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

from tupleflow.models.errors import InputError, number, unknown, whole
from tupleflow.models.units import amount

DURABLE = "durable"  # the host of replicated data, which is outside any cluster and never fails
SWITCH = "switch"
MOST_HOSTS = 100_000

_amount = partial(number, zero=True)
HOST_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "cores": partial(number, most=1e6),
    "core_speed": partial(number, most=1e6),
    "background": _amount,
    "slots": partial(whole, zero=True),
    "memory": lambda value, what: _amount(amount(what, "memory", value), what),
    "tier": lambda value, _: str(value),
    "price": _amount,
    "idle_watts": _amount,
    "peak_watts": _amount,
}
LINK_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "bandwidth": partial(number, most=1e16),
    "latency": partial(number, zero=True, most=1e6),
    "price_per_gb": _amount,
}


@dataclass(frozen=True)
class Host:
    """A machine or, without `cores`, a switch. A limit or a price left at None is absent."""

    name: str
    cores: float | None = None
    _: KW_ONLY
    core_speed: float = 1.0  # a subtask's capacity is for a core of speed 1
    background: float = 0.0  # cores that the runtime itself takes
    slots: int | None = None  # each holds one subtask of every operator
    memory: float | None = None  # bytes
    tier: str | None = None
    price: float | None = None  # an hour
    idle_watts: float | None = None
    peak_watts: float | None = None

    def __post_init__(self) -> None:
        _check(self, HOST_CHECKS)
        if self.cores is not None and self.background >= self.cores:
            raise InputError(f"{self}: background takes all of its {self.cores:g} cores")
        if self.peak_watts is not None and self.peak_watts < (self.idle_watts or 0):
            raise InputError(f"{self}: peak_watts is below idle_watts")

    def __str__(self) -> str:
        return f"host {self.name!r}"

    @property
    def free_cores(self) -> float:
        """Those that its subtasks share."""
        return 0.0 if self.cores is None else self.cores - self.background

    def watts(self, cpu: float) -> float | None:
        """Its power while this share of its cores is busy."""
        if self.peak_watts is None:
            return self.idle_watts
        return (self.idle_watts or 0) * (1 - cpu) + self.peak_watts * cpu


@dataclass(frozen=True)
class Link:
    """Joins two hosts or switches in both directions."""

    source: str
    target: str
    bandwidth: float | None = None  # bit/s each way; None is no limit
    latency: float = 0.0  # s
    price_per_gb: float | None = None

    def __post_init__(self) -> None:
        _check(self, LINK_CHECKS)
        if self.source == self.target:
            raise InputError(f"{self}: it must join two different hosts")

    def __str__(self) -> str:
        return f"link {f'{self.source} -> {self.target}'!r}"

    @property
    def delays(self) -> bool:
        """Whether crossing it takes any time."""
        return bool(self.bandwidth or self.latency)


def given(
    fields: Mapping[str, Any], key: str, also: Iterable[str] = ()
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields of hosts and those of links, from the values that a user gave under `key`."""
    checks, found = HOST_CHECKS | LINK_CHECKS, dict(fields)
    for field, value in fields.items():
        if field not in checks:
            advice = str(unknown("key", field, [*also, *checks])).rpartition("; ")[2]
            raise InputError(f"unknown key '{key}.{field}'; {advice}")
        if value is not None:
            what = f"{key}.{field}"
            found[field] = checks[field](
                value if field == "tier" else amount(what, field, value), what
            )
    of_links = {field: found.pop(field) for field in LINK_CHECKS if field in found}
    return found, of_links


def _check(part: Host | Link, checks: Mapping[str, Callable[[Any, str], Any]]) -> None:
    for field, check in checks.items():
        if (value := getattr(part, field)) is not None:
            try:
                object.__setattr__(part, field, check(value, field))
            except InputError as error:
                raise InputError(f"{part}: {error}") from None
        else:  # Back to its default.
            object.__setattr__(part, field, getattr(type(part), field))
