"""Failures as users describe them, and the outages that they caused."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from tupleflow.models.errors import InputError, number, unknown
from tupleflow.models.network.network import Network
from tupleflow.models.network.stations import MOST_SECONDS
from tupleflow.sim.metrics.measurement import Floats


@dataclass(frozen=True)
class Failure:
    """Once `at` a time, or again and again with a mean of `mtbf` seconds between failures."""

    down: float  # s
    target: str | None = None  # None is a node chosen at random each time
    at: float | None = None
    mtbf: float | None = None
    slow: float | None = None  # runs this many times slower, instead of stopping

    @property
    def down_share(self) -> float:
        """Of all time, if it recurs."""
        return 0.0 if self.mtbf is None else self.down / (self.mtbf + self.down)

    def times(self, rng: np.random.Generator) -> Iterator[float]:
        """Seconds to the first failure, and then from each recovery to the next failure."""
        if self.at is not None:
            yield self.at
        while self.mtbf is not None:
            yield rng.exponential(self.mtbf)


@dataclass(frozen=True)
class Outages:
    """When a run's failures began and ended (s)."""

    single: Sequence[tuple[float, float]] = ()
    recurring: Sequence[tuple[float, float]] = ()
    down_share: float = 0.0  # that the recurring ones are expected to add up to
    unrecovered: bool = False  # the run ended before it had caught up on a single one

    def excess(self, times: Sequence[float]) -> Floats | None:
        """The share of the time between each two `times` that was down, less the expected share."""
        if not self.down_share:
            return None
        begins, ends = np.reshape(self.recurring, (-1, 2)).T
        down = np.clip(np.array(times)[:, None], begins, ends).sum(axis=1)
        return np.asarray(np.diff(down) / np.diff(times) - self.down_share)


def read_failures(given: Sequence[Mapping[str, Any]], network: Network) -> list[Failure]:
    known = [field.name for field in fields(Failure)]
    failures = []
    for entry in given:
        if not isinstance(entry, Mapping):
            raise InputError(f"failures must be a list of {{target, at, down}}, not of {entry!r}")
        values = {name: value for name, value in entry.items() if value is not None}
        for name in values.keys() - set(known):
            raise unknown("field of a failure:", name, known)
        if "down" not in values or not {"at", "mtbf"} & values.keys():
            raise InputError(f"a failure needs `down`, and `at` or `mtbf`: {dict(entry)}")
        for name in values.keys() - {"target"}:
            what = f"a failure's {name}"
            values[name] = number(values[name], what, zero=name == "at", most=MOST_SECONDS)
        if values.get("slow", 2) <= 1:
            raise InputError(f"a failure's slow must be above 1 (times slower): {dict(entry)}")
        if "target" in values:
            values["target"] = str(values["target"])
            _check_target(network, values["target"], "slow" in values)
        failures.append(Failure(**values))
    return failures


def _check_target(network: Network, target: str, slows: bool) -> None:
    stations = network.find(target)
    if slows and stations and not np.isfinite(network.capacity[stations]).any():
        if not (network.cluster and network.is_host(target)):  # It may get other subtasks.
            raise InputError(f"{target!r} has no capacity, so it cannot slow down")
    elif not slows and stations and stations[0] >= network.first_link:
        raise InputError(
            f"the link {target!r} can slow down, but not stop: give the failure a `slow`"
        )


def edges_that_fail(failures: Sequence[Failure], network: Network) -> list[int]:
    targets = {failure.target for failure in failures}
    edges = range(len(network.nodes), network.first_host) if targets else ()
    return [at for at in edges if {network.stations[at].name, network.keys[at]} & targets]
