"""Sources: a rate alone, or records from a file, a table or a generator."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tupleflow.models.errors import InputError, number, one_of
from tupleflow.models.network.stations import CHECKS
from tupleflow.models.network.trace_field import located
from tupleflow.models.operators.base import Operator
from tupleflow.models.operators.schema import nanoseconds, options
from tupleflow.models.operators.targets import function
from tupleflow.models.source_traces import own_trace

if TYPE_CHECKING:
    from tupleflow.models.records.supplies import Supply
    from tupleflow.models.workload import Flow

_ORIGINS = ("path", "data", "generate", "_target_")
_READ_OPTIONS = ("format", "separator", "header", "decimal", "dayfirst", "time_unit")


@dataclass(eq=False, kw_only=True)
class Source(Operator):
    rate: float | None = None  # tuple/s of all subtasks together
    trace: Any = None  # its own traffic over time; with a `rate`, at that mean
    tuples: int | None = None
    path: Any = None
    read: Any = None  # options of the table reader
    data: Any = None  # a DataFrame or a dict of columns
    generate: str | None = None
    _target_: Any = None
    args: Any = None
    time: Any = None  # the column of event times; False for none
    speedup: float | None = None  # paces records by those times
    delay: float = 0.0  # without such a column, the most (s) that event time precedes arrival
    watermark_lag: float | None = None  # s behind the latest time; None lets no record be late
    watermark_interval: float = 0.2  # simulated s

    transforms = False

    def prepare(self) -> None:
        if self.inputs:
            raise InputError("a source takes no input")
        for field in ("rate", "tuples"):
            if (value := getattr(self, field)) is not None:
                setattr(self, field, CHECKS[field](value, field))
        self._origins = [field for field in _ORIGINS if getattr(self, field) is not None]
        if len(self._origins) > 1:
            raise InputError(f"has both {' and '.join(self._origins[:2])}: keep one")
        if self.speedup is not None:
            self.speedup = number(self.speedup, "speedup")
            if self.trace is not None:
                raise InputError("`speedup` paces records by their own times: use trace.speedup")
            if self.rate is not None:
                raise InputError("is paced by `rate` or by `speedup`, not by both")
        if not isinstance(self.read, Mapping | None) or (self.read and self.path is None):
            raise InputError(f"`read` holds options for a `path`: {', '.join(_READ_OPTIONS)}")
        self.read = options(self.read or {}, _READ_OPTIONS, "read")
        self.interval = nanoseconds(self.watermark_interval, "watermark_interval", zero=True)
        self._delay = nanoseconds(self.delay, "delay", zero=True)
        if self.watermark_lag is not None:
            nanoseconds(self.watermark_lag, "watermark_lag", zero=True)
        target = self._target_
        if self.generate is not None:
            from tupleflow.models.records.generators import GENERATORS

            target = GENERATORS[one_of(self.generate, GENERATORS, "generator")]
        if target is None and self.args is not None:
            raise InputError("`args` needs `generate` or `_target_`")
        self._make = None if target is None else function(target, self.folder, self.args)
        recorded = None
        if self.trace is not None:
            self.trace = own_trace(located(self.trace, self.folder), self.name)
            recorded = self.trace.arrivals.rate
        self.rate = self.rate or recorded or getattr(self._make, "rate", None)

    def check(self) -> None:
        if not self.has_content:
            return
        time = self.supply.time
        if time is not None and self._delay:
            raise InputError(f"`delay` makes up event times, but column {time!r} has them")
        if time is not None and self.time is None:
            self.notes.append(f"{self.name!r} takes event times from column {time!r}.")
        is_read = self.path is not None or self.data is not None
        if is_read and time is None and self.time is None and self._times_matter:
            self.notes.append(f"{self.name!r} has no `time`: event time is when a record arrives.")
        if self.speedup is not None and time is None:
            raise InputError("`speedup` needs a column of times: name it with `time`")
        if self.speed and not self.supply.survey.span:
            raise InputError(f"needs a `rate`: no {time!r} is known to come after the first")
        self.notes += self.supply.notes

    @cached_property
    def supply(self) -> "Supply":
        from tupleflow.models.records import supplies

        time = None if self.time is None or self.time is False else str(self.time)
        guess = self.time is None and (self.rate is None or self._times_matter)
        if self.path is not None:
            path = self.folder / Path(self.path).expanduser()
            return supplies.file(path, time, guess, self.read)
        if self.data is not None:
            return supplies.InMemory(self.data, time, guess)
        return supplies.Generated(self._make, time)

    @property
    def _times_matter(self) -> bool:
        return any(operator.needs_event_time for operator in self.descendants())

    @cached_property
    def fills_table(self) -> bool:
        """Whether a join waits for all of its records."""
        senders = self.descendants()
        return any(
            to.computes and to.loads_table_from(op) for op in senders for to in op.downstream
        )

    @property
    def speed(self) -> float | None:
        """Seconds of event time in a simulated second, if its records' own times pace it."""
        return (self.speedup or 1.0) if self.rate is None and self.supply.time else None

    @property
    def count(self) -> int | None:
        """How many records it has, if they end."""
        limits = (self.tuples, self.supply.survey.count)
        return min((limit for limit in limits if limit is not None), default=None)

    @property
    def own_rate(self) -> float | None:
        survey = self.supply.survey
        return self.speed * (survey.count or 0) / survey.span * 1e9 if self.speed else self.rate

    def expected_end(self, flow: "Flow") -> float:
        """Roughly when this flow's last record arrives (s), or infinity if it has none."""
        count = self.supply.survey.count
        return min(flow.end, math.inf if count is None else flow.start + count / flow.rate)

    def seconds_a_tick(self, rate: float) -> float:
        """Simulated seconds for each nanosecond of event time, at `rate` records a second."""
        survey = self.supply.survey
        return (survey.count or 0) / survey.span / rate

    @property
    def lag(self) -> int:
        """How far (ns) its watermarks stay behind the latest event time."""
        if self.watermark_lag is not None:
            return round(self.watermark_lag * 1e9)
        return int(self.spread) if math.isfinite(self.spread) else 0

    @property
    def spread(self) -> float:
        """How far (ns) a record's time can lie behind that of an earlier record."""
        return self._delay or self.supply.survey.disorder

    @property
    def disorder(self) -> float:
        return max(self.spread - self.lag, 0)

    @property
    def dated(self) -> bool:
        return self.supply.dated

    @property
    def has_content(self) -> bool:
        return super().has_content or bool(self._origins or self.time or self.speedup)

    def node_fields(self) -> dict[str, Any]:
        own = {"rate": self.rate, "tuples": self.tuples, "fills_table": self.fills_table}
        return {**super().node_fields(), **own, "trace": self.trace}
