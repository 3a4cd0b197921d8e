"""The traces that sources play: which series of a file is whose, and when each begins."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from tupleflow.models import arrivals
from tupleflow.models.arrivals import Arrivals
from tupleflow.models.errors import InputError, number, some, unknown
from tupleflow.models.names import plain
from tupleflow.models.network.stations import MOST_SECONDS
from tupleflow.models.network.trace_field import as_mapping

_OF_TABLE = ("dayfirst", "decimal", "time_unit")
_FIELDS = ("path", "column", "values", "speedup", "start", *_OF_TABLE)
# Times within three years of zero count from the start of a recording, and not from 1970.
LEAST_DATE = 1e8  # s


@dataclass(frozen=True)
class Trace:
    arrivals: Arrivals
    notes: tuple[str, ...] = ()
    start: float | None = None  # s into the run; None leaves that to the shared clock
    series_of: Path | None = None  # the file, if this is its series with a source's name...
    whole_of: Path | None = None  # ...or if no series was chosen

    def faster(self, speedup: float) -> "Trace":
        """The same tuples in this many times less time, if it has rates of its own."""
        was = self.arrivals
        if number(speedup, "workload.speedup") == 1 or was.rate is None:
            return self
        quick = arrivals.trace(was.lengths / speedup, was.factors * was.rate * speedup)
        now = replace(was, lengths=quick.lengths, rate=quick.rate, speedup=was.speedup * speedup)
        note = f"With workload.speedup it takes {now.span:,.6g} s, at {now.rate:,.4g} tuple/s."
        return replace(self, arrivals=now).noting(note)

    def noting(self, note: str) -> "Trace":
        return replace(self, notes=(*self.notes, note))


@dataclass(frozen=True)
class TraceFile:
    path: Path
    options: tuple[tuple[str, Any], ...]  # of `read_trace`
    start: float | None
    version: object  # tells the caches below that the file has changed

    @classmethod
    def of(cls, trace: Any) -> "TraceFile":
        from tupleflow.models.readers.files import reading

        if not isinstance(trace := as_mapping(trace), Mapping):
            raise InputError(f"a trace is a path, or a mapping with a `path`, not {trace!r:.60}")
        given = {name: value for name, value in trace.items() if value is not None}
        for name, value in given.items():
            if name not in _FIELDS:
                raise unknown("field of trace:", name, _FIELDS)
            if not isinstance(value, str | PathLike | int | float):
                raise InputError(f"trace.{name} takes one value, not {value!r:.60}")
        if not isinstance(path := given.pop("path", None), str | PathLike):
            raise InputError("a trace needs the `path` of its file")
        if (start := given.pop("start", None)) is not None:
            start = number(start, "trace.start", zero=True, most=MOST_SECONDS)
        if "column" in given:
            given["column"] = str(given["column"])
        with reading(path):
            found = (file := Path(path).expanduser()).stat()
        version = found.st_ino, found.st_size, found.st_ctime_ns, found.st_mtime_ns
        return cls(file, tuple(given.items()), start, version)

    def series_of(self, source: str) -> str | None:
        """The one of the file's several series that has a source's name, unless one is chosen."""
        if "column" in dict(self.options):
            return None
        names = _series(self)
        alike = [source] if source in names else [x for x in names if plain(x) == plain(source)]
        if len(alike) > 1:
            raise InputError(f"{self.path}: {some(alike)} could each be {source!r}; rename one")
        return alike[0] if alike else None

    def read(self, series: str | None = None) -> Trace:
        return _read(self, series)


def own_trace(given: Any, source: str) -> Trace:
    """What a source's `trace` field gives it. Its advice names that field, and not `workload`."""
    if isinstance(given, Trace | Arrivals):
        return given if isinstance(given, Trace) else Trace(given)
    try:
        file = TraceFile.of(given)
        trace = file.read(file.series_of(source))
    except InputError as error:
        raise InputError(_reworded(str(error))) from None
    return replace(trace, notes=tuple(map(_reworded, trace.notes)))


def own_traces(given: Mapping[str, Any]) -> dict[str, Trace]:
    """By source. Of a file with a series for some of its sources, none may play the whole."""
    traces = {}
    for source, trace in given.items():
        try:
            traces[source] = own_trace(trace, source)
        except InputError as error:
            raise InputError(f"source {source!r}: {error}") from None
    by_name = {trace.series_of for trace in traces.values()} - {None}
    for source, trace in traces.items():
        if trace.whole_of in by_name:
            raise InputError(
                f"{trace.whole_of} has series that are named after other sources, but none for"
                f" {source!r}; choose its series with trace.column"
            )
    return traces


def divided(file: TraceFile, sources: Collection[str]) -> dict[str, Trace]:
    """Each source's series of a workload's trace; nothing if they share the whole of it."""
    series = {name: file.series_of(name) for name in sources} if len(sources) > 1 else {}
    if not (found := [name for name in series if series[name]]):
        return {}
    if lacking := [name for name in series if not series[name]]:
        raise InputError(
            f"{file.path} has a series for {some(found)}, but none for {some(lacking)}; give it to"
            " single sources with +set.SOURCE.trace, or choose one to share with workload.column"
        )
    return {name: file.read(series[name]) for name in series}


def starts(traces: Mapping[str, Trace]) -> dict[str, float]:
    """Seconds into the run. Dates share one clock, and times that count from zero another."""
    found = {name: trace.start or 0.0 for name, trace in traces.items()}
    clocks: dict[bool, dict[str, tuple[float, float]]] = {}
    for name, trace in traces.items():
        if trace.start is None and (began := trace.arrivals.began) is not None:
            clocks.setdefault(abs(began) >= LEAST_DATE, {})[name] = began, trace.arrivals.speedup
    for is_dated, clock in clocks.items():
        first = min(clock, key=clock.__getitem__)
        origin, pace = clock[first]
        for name, (began, speedup) in clock.items():
            if speedup != pace and (is_dated or began != origin):
                raise InputError(
                    f"the traces of {first!r} and {name!r} play on one clock, so they need one"
                    " speedup; trace.start takes a trace off that clock"
                )
            what = f"the seconds by which the trace of {name!r} begins after that of {first!r}"
            found[name] = number((began - origin) / pace, what, zero=True, most=MOST_SECONDS)
    return found


def _reworded(text: str) -> str:
    for field in _FIELDS:
        text = text.replace(f"workload.{field}", f"trace.{field}")
    return text


# Speed trick: a job is built anew at each rescale, and a workload for each run of a search.
@lru_cache(maxsize=64)
def _read(file: TraceFile, series: str | None) -> Trace:
    from tupleflow.models.readers.traces import read_trace

    options: dict[str, Any] = {"column": series, **dict(file.options)}
    read, notes = read_trace(file.path, **options)
    path = file.path.resolve()
    whole = None if options["column"] else path
    return Trace(read, tuple(notes), file.start, path if series else None, whole)


@lru_cache(maxsize=64)
def _series(file: TraceFile) -> list[str]:
    from tupleflow.models.readers.traces import series_in

    return series_in(file.path, **{key: x for key, x in file.options if key in _OF_TABLE})
