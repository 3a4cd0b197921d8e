"""The samples of a trace as its file gives them, and the choice among several series."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.errors import InputError, some, unknown

MOST_ROWS = 20_000_000
Floats = NDArray[np.float64]


@dataclass(eq=False)
class Samples:
    """One metric, of one or more series that add up. They are sorted by series, then by time."""

    name: str
    times: NDArray[np.int64]  # microseconds since 1970
    values: Floats  # NaN where there is none
    series: NDArray[np.int64]
    unit: str = ""  # where the file gives one apart from the name, such as req/s
    doubt: str = ""  # why the file's origin leaves open what the values are
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.series.any() and (self.times[:-1] <= self.times[1:]).all():
            return
        order = np.lexsort((self.times, self.series))
        self.times, self.values = self.times[order], self.values[order]
        self.series = self.series[order]

    @cached_property
    def continued(self) -> NDArray[np.bool_]:
        """For each sample but the last, whether the next is of the same series."""
        return np.equal(self.series[:-1], self.series[1:])

    @cached_property
    def step(self) -> int:
        """The median of the microseconds between a series' samples; 0 if there is one time."""
        return _median_step(np.diff(self.times)[self.continued]) or self.joint_step

    @cached_property
    def joint_step(self) -> int:
        """The same over all series, since counts of zero are often left out."""
        return _median_step(np.diff(distinct(self.times)[0]))

    def with_values(self) -> "Samples":
        known = ~np.isnan(self.values)
        if known.all():
            return self
        return Samples(self.name, self.times[known], self.values[known], self.series[known])


def _median_step(apart: NDArray[np.int64]) -> int:
    return int(np.quantile(apart[apart > 0], 0.5, method="lower")) if apart.any() else 0


def distinct(times: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """The times in order, once each, and the place of each given time among them."""
    # Speed tricks: most traces are in order, and with `return_index` NumPy's sort is stable,
    # and so quick on sorted runs.
    if (times[:-1] < times[1:]).all():
        return times, np.arange(len(times))
    once, _, places = np.unique(times, return_index=True, return_inverse=True)
    return once, places


@dataclass(frozen=True)
class Heading:
    """What a file calls a series."""

    name: str
    aliases: Collection[str]  # what else `workload.column` may call it
    metric: object  # Series that agree in this are parts of one whole.


def telling_apart(headings: Sequence[Heading]) -> list[str]:
    """The names and aliases that some of these series have, and others lack."""
    names = Counter(name for each in headings for name in dict.fromkeys([each.name, *each.aliases]))
    return [name for name, count in names.items() if count < len(headings)]


def choose(headings: Sequence[Heading], column: str | None) -> list[int]:
    """The places of the series that `column` names, or of all. They must be of one metric."""
    names = [heading.name for heading in headings]
    chosen = [at for at, name in enumerate(names) if column in (None, name)] or [
        at for at, heading in enumerate(headings) if column in heading.aliases
    ]
    if not chosen:
        aliases = (alias for heading in headings for alias in heading.aliases)
        raise unknown("series in workload.column:", column, dict.fromkeys([*aliases, *names]))
    if len({headings[at].metric for at in chosen}) > 1:
        listed = some(dict.fromkeys(names[at] for at in chosen))
        raise InputError(f"{listed} could be the counts; choose with workload.column")
    return chosen
