"""How many results a window emits. That depends more on its keys than on the rate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.network.keys import Keys
from tupleflow.models.operators.base import Operator
from tupleflow.models.operators.source import Source
from tupleflow.models.operators.windows.reduce import Windowed
from tupleflow.models.operators.windows.window import Window
from tupleflow.models.records.batch import Column

_SECOND = 1e9


@dataclass(frozen=True, eq=False)
class KeySample:
    """The keys and event times (ns) of the sampled records that reached a window."""

    keys: Column
    times: NDArray[np.int64]
    known: Keys | None  # the distribution, if the keys are synthetic

    def distinct(self, records: float) -> float:
        """The expected number of distinct keys among this many records."""
        if self.known is not None:
            weights, counts = self.known.classes
            return float(counts @ -np.expm1(-records * weights))
        size, (counts, keys) = len(self.keys), self._frequencies
        if records <= size:
            return float(keys @ (1 - (1 - records / size) ** counts))
        # Beyond the sample, by Chao's estimate of the keys that it has not seen.
        once, twice = (float(keys[counts == count].sum()) for count in (1, 2))
        unseen = max(once * (once - 1) / (2 * twice + 2), 1e-9)
        return float(keys.sum() - unseen * math.expm1((1 - records / size) * once / unseen))

    def groups(self, window: Window) -> float:
        """How many pairs of a key and a window the sample has."""
        order = np.lexsort((self.times, self.keys))
        times, overlap = self.times[order], max(window.size / window.slide, 1)
        new_key = np.append(True, self.keys[order][1:] != self.keys[order][:-1])
        if window.kind == "session":
            return float((new_key | (np.diff(times, prepend=0) > window.size)).sum())
        panes = np.diff((times - window.offset) // window.slide, prepend=0)
        return float(np.where(new_key, overlap, np.minimum(panes, overlap)).sum())

    def locality(self, length: int) -> float:
        """The keys in `length` ns, as a share of those that records in random order would have."""
        panes = (self.times - self.times.min()) // length
        if self.known is not None or not (whole := panes < panes.max()).any():
            return 1.0
        spans = len(np.unique(panes[whole]))
        pairs = len(np.unique(self.keys[whole] + panes[whole].astype(np.uint64)))
        return pairs / spans / self.distinct(whole.sum() / spans)

    @cached_property
    def _frequencies(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each number of records that a key has, and how many keys have it."""
        return np.unique(np.unique(self.keys, return_counts=True)[1], return_counts=True)


@dataclass(frozen=True)
class Firing:
    """A window at one input rate. Times are simulated seconds."""

    groups: float  # keys that fire in a second, each with its window
    every: float  # between firings of all keys at once; 0 if each key fires by itself
    fill: float  # until results come at their steady rate
    delay: float = 0.0  # from the end of a window, or a session's last record, to its result
    length: float = 0.0  # of a window that takes in more records at a higher rate...
    records: float = 0.0  # ...and how many it takes in at this one
    sample: KeySample | None = None

    def keys_at(self, loads: Sequence[float]) -> list[float]:
        """The keys in a window at these multiples of the rate, over those at this rate."""
        if self.sample is None:
            return list(loads)
        usual = self.sample.distinct(self.records)
        return [max(self.sample.distinct(self.records * load) / usual, 1e-300) for load in loads]


@dataclass(frozen=True, eq=False)
class WindowModel:
    window: Window
    sample: KeySample
    by_clock: bool  # event times are arrival times, rather than a column of the records
    rows: float  # that a key emits for a window
    locality: float
    lag: float = 0.0  # ns of event time by which the watermark is behind...
    late: float = 0.0  # ...and the mean s until it is next sent

    @classmethod
    def of(cls, operator: Windowed, sample: KeySample, emitted: int) -> "WindowModel":
        window = operator.windowing
        by_clock = operator.processing_time or times_come_from_clock(operator)
        if window.kind == "count":  # The end of the sample fires windows that are not full.
            records = np.unique(sample.keys, return_counts=True)[1]
            rows = emitted / np.ceil(records / window.slide).sum()
            return cls(window, sample, by_clock, float(rows), 1.0)
        locality = sample.locality(window.size or window.slide)
        sources = [op for op in operator.ancestors() if isinstance(op, Source)]
        sources *= not operator.processing_time
        # A watermark is sent at once only if the windows end in step with its timer.
        in_step = by_clock and window.kind != "session"
        late = [
            op.interval / 2 / _SECOND
            for op in sources
            if not in_step or math.gcd(op.interval, window.slide, op.lag) != op.interval
        ]
        rows, lag = emitted / sample.groups(window), max((op.lag for op in sources), default=0)
        return cls(window, sample, by_clock, rows, locality, lag, max(late, default=0.0))

    def firing(self, rate: float, subtasks: int = 1) -> Firing:
        """How it fires at `rate` records a second, if `subtasks` share them regardless of key."""
        window, sample = self.window, self.sample
        if window.kind == "count":
            records = float(window.size)
            while records < window.size * sample.distinct(records) and records < 1e15:
                records *= 1.2
            return Firing(rate / window.slide, 0.0, (window.size > 1) * 2 * records / rate)
        span = max(int(np.ptp(sample.times)), 1)
        tick = 1 / _SECOND if self.by_clock else len(sample.times) / span / rate
        length, slide = (window.size or window.slide) * tick, window.slide * tick
        fill, records = length + window.lateness * tick, rate * length / subtasks
        delay = (self.lag + window.lateness) * tick + self.late
        if window.kind == "session" and not self.by_clock and span > 4 * window.size:
            return Firing(
                rate * sample.groups(window) / len(sample.times), 0.0, fill, delay + length
            )
        if window.kind == "session":  # A record opens one if its key is new within the gap.
            opens = sample.distinct(records + 1) - sample.distinct(records)
            return Firing(rate * opens, 0.0, fill, delay + length)
        keys = min(self.locality * sample.distinct(records), sample.distinct(1e18), records)
        return Firing(subtasks * keys / slide, slide, fill, delay, length, records, sample)


def times_come_from_clock(operator: Operator) -> bool:
    return all(op.supply.time is None for op in operator.ancestors() if isinstance(op, Source))


def windows_of(dag: Mapping[str, Operator]) -> dict[str, Windowed]:
    """The operators whose windows fire before the end of the input."""
    return {
        name: operator
        for name, operator in dag.items()
        if isinstance(operator, Windowed) and operator.computes and operator.windowing.slide
    }
