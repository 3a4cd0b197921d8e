"""Traces in tables: which columns hold the values and the series, and in what unit."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tupleflow.models.errors import InputError, some
from tupleflow.models.names import plain
from tupleflow.models.readers import cells
from tupleflow.models.readers.formats import TOTAL
from tupleflow.models.readers.tables import Table
from tupleflow.models.readers.traces import promql
from tupleflow.models.readers.traces.meaning import seconds_per
from tupleflow.models.readers.traces.samples import (
    MOST_ROWS,
    Floats,
    Heading,
    Samples,
    choose,
    distinct,
    telling_apart,
)
from tupleflow.models.readers.traces.time_columns import (
    Times,
    read_columns,
    time_columns,
    whole_times,
)

_COUNT = ("count", "value", "requests", "events", "tuples", "records", "arrivals", "rate")
_NAMING = ("metric", "metric_name", "__name__", "query", "series", "_field")
# Grafana formats values like 1.20K req/s and 3.5 Mil.
_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "B": 1e9, "Bil": 1e9, "T": 1e12, "Tri": 1e12}
_SCALES |= {"thousands": 1e3, "millions": 1e6}
_FORMATTED = r"^(?P<number>.*\d)\s*(?P<suffix>[^\d\s.,]\D*)$"
_BYTES = re.compile(r"([kmgtp]i?)?(b|bits?|bytes?)/.*", re.IGNORECASE)
_CLOCK = r"\d\d?:\d\d(:\d\d)?\D*"
_NAMED_SCALE = re.compile(r"[(\[](?:in )?(k|K|M|thousands|millions)[ /)\]]")


def read_table(path: Path, column: str | None, **options: Any) -> Samples:
    table = Table(path, **options)
    used = time_columns(table, [column] if column else _COUNT, options.get("time_unit"))
    # A table with the columns `metric` and `value` names its series in its rows.
    naming = table.get("value") and table.get(*_NAMING)
    free = [name for name in table.columns if name not in used]
    series = column if column and not table.get(column) else None
    labels = _labels(table, [name for name in free if name != naming]) if series else {}
    label = next((name for name in labels if series in labels[name]), None)
    metric = series if naming and not label else None
    names = _value_columns(table, free, "value" if metric else None if label else column)
    if names[0] in used:
        raise InputError(f"{path}: {names[0]!r} holds times; choose another workload.column")
    times, values, units = _read(table, used[0], names, options.get("decimal"))
    title, kept = names[0], np.ones(len(times), bool)
    if naming and plain(title) == "value":
        title, kept = _named_rows(table, naming, metric)
    if label:
        kept = kept & np.asarray(pc.equal(_text(table, label), series).fill_null(False))
        table.notes.append(f"The trace is the rows whose {label!r} is {series!r}.")
    if name := table.get("unit"):
        listed = table.read({name: "text"})[name].filter(kept).drop_null().unique().to_pylist()
        units += filter(seconds_per, listed)
    if len(given := set(units) - {""}) > 1:
        raise InputError(f"{path}: the values are in {some(sorted(given))}; use one unit")
    times = times[kept]
    rows = _series(table, times, [name for name in free if name not in names], kept)
    return Samples(
        title,
        np.tile(times, len(names)),
        np.concatenate([each[kept] for each in values]),
        np.concatenate([rows * len(names) + at for at in range(len(names))]),
        given.pop() if given else "",
        "is a legend of Grafana, which rounds rates too" if _is_grafanas(path) else "",
        table.notes,
    )


def series_of_table(path: Path, **options: Any) -> list[str]:
    table = Table(path, **options)
    if len(table.columns) < 3:
        return []
    used = time_columns(table, _COUNT, options.get("time_unit"))
    free = [name for name in table.columns if name not in used]
    labels = _labels(table, free)
    groups = [[name for name in free if name not in labels], *labels.values()]
    return [name for names in groups for name in telling_apart(list(map(_heading, names)))]


def _labels(table: Table, names: list[str]) -> dict[str, list[str]]:
    """Those of these columns that hold no numbers, each with the texts that it holds."""
    texts = (name for name in names if not _starts_with_numbers(table, name))
    return {name: _text(table, name).drop_null().unique().to_pylist() for name in texts}


def _text(table: Table, name: str) -> pa.Array:
    return table.read({name: "text"})[name].combine_chunks()


def _heading(name: str) -> Heading:
    labels = promql.labels_of(name)
    return promql.heading(labels, name) if labels else Heading(name, (), name)


def _read(
    table: Table, when: str, names: list[str], decimal: str | None
) -> tuple[Times, list[Floats], list[str]]:
    """The times, the columns of values, and the units that their cells give."""
    try:
        times, *values = read_columns(table, {when: "time"} | dict.fromkeys(names, "number"))
        units = []
    except InputError:
        (times,) = read_columns(table, {when: "time"})
        if len(times) * len(names) > MOST_ROWS:
            raise
        found = [_values(table, name, decimal) for name in names]
        values, units = [each for each, _ in found], [unit for _, unit in found]
    for at, name in enumerate(names):
        if len(negative := np.flatnonzero(values[at] < 0)):
            cause = f"{name!r} is negative: {values[at][negative[0]]:g}"
            raise table.error(int(negative[0]), cause)
        if (scale := _NAMED_SCALE.search(name)) and not promql.is_query(name):
            values[at] = values[at] * _SCALES[scale[1]]
    return whole_times(table, when, times), values, units


def _named_rows(table: Table, naming: str, metric: str | None) -> tuple[str, NDArray[np.bool_]]:
    """The name of one metric, and which rows are its."""
    named = table.read({naming: "text"})[naming].fill_null("value")
    chosen = _chosen(table, list(map(_heading, named.unique().to_pylist())), metric)
    return chosen[0], np.asarray(pc.is_in(named, pa.array(chosen)))


def _chosen(table: Table, headings: list[Heading], column: str | None) -> list[str]:
    try:
        return [headings[at].name for at in choose(headings, column)]
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from None


def _is_grafanas(path: Path) -> bool:
    """Grafana puts quotes around the names of columns, and none around their cells."""
    with pa.input_stream(path) as file:
        return bool(re.match(rb'\W*(sep=.\s+)?"Time"[,;][^\n]*\n\d', file.read(1 << 16)))


def _value_columns(table: Table, names: list[str], column: str | None) -> list[str]:
    """One column, or the series of one metric that Grafana has joined by time."""
    labels = {name: found for name in names if (found := promql.labels_of(name)) is not None}
    others = set(names) - labels.keys()
    if labels and (column not in others if column else not others):
        return _chosen(table, [promql.heading(labels[x], x) for x in labels], column)
    if column:
        return [table.find(column)]
    if len(names) > 1 and not any(map(promql.is_query, names)) and (usual := table.get(*_COUNT)):
        return [usual]
    if len(names) > 1:
        names = [name for name in names if _starts_with_numbers(table, name)] or names
    if len(names) > 1:
        raise InputError(
            f"{table.path}: {some(names)} could be the counts; choose with workload.column"
        )
    return names or [table.find(*_COUNT)]


def _starts_with_numbers(table: Table, name: str) -> bool:
    """A column whose first cells are all missing may still be one of numbers."""
    first = next(table.chunks({name: "text"}, rows=100))[name].combine_chunks()
    given = cells.without_missing(first).drop_null()
    return (
        not len(given)
        or cells.share_like(given, rf"{cells.NUMBER}(\s*[\pL/ ]+)?|[\d.,\pZ']+") > 0.5
    )


def _values(table: Table, name: str, decimal: str | None) -> tuple[Floats, str]:
    """A column's numbers, and the unit that its cells give them."""
    try:
        return np.asarray(table.read({name: "number"})[name]), ""
    except InputError:
        text = cells.without_missing(_text(table, name))
        if not pc.any(pc.match_substring_regex(text, _FORMATTED)).as_py():
            raise
        try:
            return _formatted(text, decimal or ("." if table.separator == "," else None))
        except cells.BadCell as bad:
            cause = f"{text[bad.row].as_py()!r:.60} in column {name!r} {bad.cause}"
            raise table.error(bad.row, cause) from None


def _formatted(text: pa.Array, mark: str | None) -> tuple[Floats, str]:
    parts = pc.extract_regex(text, _FORMATTED)
    digits = pc.coalesce(pc.struct_field(parts, "number"), text)
    numbers = cells.to_numbers(digits, False, lambda: cells.decimal_mark(digits) or mark, False)
    suffixes = pc.struct_field(parts, "suffix").fill_null("").dictionary_encode()
    scales, unit = [], ""
    for suffix in suffixes.dictionary.to_pylist():
        scale, _, rest = suffix.partition(" ")
        # A lone B is for bytes.
        own = rest if scale in _SCALES and suffix != "B" else suffix
        is_known = seconds_per(own) and not _BYTES.fullmatch(own)
        if own and not (is_known and seconds_per(own) == seconds_per(unit or own)):
            cause = f"is not in {unit}" if is_known else "is not a number of tuples, or their rate"
            raise cells.BadCell(pc.index(suffixes.cast(pa.string()), suffix).as_py(), cause)
        scales.append(1.0 if own == suffix else _SCALES[scale])
        unit = unit or own
    return np.asarray(numbers) * np.array(scales)[np.asarray(suffixes.indices)], unit


def _is_total(label: str) -> bool:
    return bool(TOTAL.fullmatch(label)) or plain(label) in ("all", "aggregated", "overall")


def _series(
    table: Table, times: Times, others: list[str], kept: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """Each kept row's series: where rows share a time, the other columns tell them apart."""
    series = np.zeros(len(times), np.int64)
    once, moments = distinct(times)
    if (told_apart := len(once)) == len(times) or not others:
        return series
    kinds = table.kinds(others)
    for name in sorted(others, key=lambda name: kinds[name] != "text"):
        text = _text(table, name).filter(kept)
        labels = text.fill_null("").dictionary_encode()
        if kinds[name] != "text" and 2 * len(labels.dictionary) > len(times):
            continue  # a measurement
        both = series * len(labels.dictionary) + np.asarray(labels.indices)
        finer = np.unique(both, return_inverse=True)[1]
        if (count := len(np.unique(finer * len(once) + moments))) > told_apart:
            if cells.share_like(labels.dictionary, _CLOCK) == 1:
                raise InputError(f"{table.path}: if {name!r} is the time of day, name it 'time'")
            if total := next(filter(_is_total, labels.dictionary.to_pylist()), None):
                raise InputError(
                    f"{table.path}: the rows whose {name!r} is {total!r} may be the sum of the"
                    " others; keep only them, or only the others"
                )
            series, told_apart = finer, count
        if told_apart == len(times):
            break
    return series
