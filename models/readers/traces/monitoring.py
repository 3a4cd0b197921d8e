"""Traces in the JSON that Prometheus and CloudWatch return, and in CloudWatch's CSV."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tupleflow.models.errors import InputError, one_of, some
from tupleflow.models.readers import times
from tupleflow.models.readers.cells import BadCell, decimal_mark, to_numbers
from tupleflow.models.readers.files import ENCODING, check_size, parse_json, reading
from tupleflow.models.readers.tables import Table
from tupleflow.models.readers.traces import promql
from tupleflow.models.readers.traces.meaning import seconds_per
from tupleflow.models.readers.traces.samples import Floats, Heading, Samples, choose, telling_apart

_MARK = re.compile(
    rb'\W*\{.*?"(resultType|errorType|metric"\s*:\s*\{.*"values|MetricDataResults|Datapoints)"\s*:',
    re.DOTALL,
)
_CONSOLE = re.compile(rb"\W*Id\W[^\n]*\n\W*StatusCode\W")
_HEAD_BYTES = 8192
_STATISTICS = ("Sum", "Average", "Maximum", "Minimum", "SampleCount")
Points = Sequence[Sequence[Any]]  # a time and a value each


def read_response(path: Path, column: str | None, **options: Any) -> Samples | None:
    """None if the file is no such response."""
    if (response := _response(path, options)) is None:
        return None
    with _explained(path):
        if "MetricDataResults" in response:
            return _metric_data(response, column)
        return (_statistics if "Datapoints" in response else _prometheus)(response, column)


def series_of_response(path: Path, **options: Any) -> list[str] | None:
    """None if the file is no such response."""
    if (response := _response(path, options)) is None:
        return None
    with _explained(path):
        if "MetricDataResults" in response:
            keys = dict.fromkeys(map(_key, response["MetricDataResults"]))
            return telling_apart([Heading(label, [query], query) for query, label in keys])
        results = [] if "Datapoints" in response else _results(response)
        return telling_apart([promql.heading(result["metric"]) for result in results])


def _response(path: Path, options: dict[str, Any]) -> Any:
    with reading(path):
        with pa.input_stream(path) as file:
            head = file.read(_HEAD_BYTES)
        if not (_MARK.match(head) or _CONSOLE.match(head)):
            return None
        check_size(path)
        if _CONSOLE.match(head):
            return _from_console(path, options)
        with io.TextIOWrapper(pa.input_stream(path), ENCODING) as text:
            return parse_json(text.read(), path)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except BadCell as bad:
        raise InputError(f"{path}: the time of point {bad.row + 1} {bad.cause}") from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: not a response of Prometheus or CloudWatch: {cause}") from None


def _results(response: Any) -> list[Any]:
    """Of Prometheus: a whole response, or only its `data` or its `result`."""
    if isinstance(response, dict):
        if response.get("status") == "error":
            raise InputError(f"Prometheus answered with an error: {response['error']!r:.200}")
        data = response.get("data", response)
        if (kind := data["resultType"]) != "matrix":
            raise InputError(f"this is a {kind} result; ask /api/v1/query_range for a metric")
        response = data["result"]
    return _some(response)


def _prometheus(response: Any, column: str | None) -> Samples:
    results = _results(response)
    headings = [promql.heading(result["metric"]) for result in results]
    chosen = choose(headings, column)
    return _samples(headings[chosen[0]].name, [results[at]["values"] for at in chosen])


def _metric_data(response: Any, column: str | None) -> Samples:
    """`get-metric-data` lists a series once for each page, and names no statistic or unit."""
    if response.get("NextToken"):
        raise InputError("this is only a page of CloudWatch's response; save all of it")
    series: dict[tuple[str, str], list[Any]] = {}
    statuses = {}
    for result in _some(response["MetricDataResults"]):
        key = _key(result)
        series.setdefault(key, []).extend(zip(result["Timestamps"], result["Values"], strict=True))
        statuses[key] = result.get("StatusCode", "Complete")
    keys = list(series)
    headings = [Heading(label, [query], query) for query, label in keys]
    chosen = [keys[at] for at in choose(headings, column)]
    for key in chosen:
        if statuses[key] != "Complete":
            raise InputError(f"CloudWatch's response for {key[1]!r} is incomplete: {statuses[key]}")
    samples = _samples(chosen[0][1], [series[key] for key in chosen])
    if samples.with_values().values.max(initial=0) == 1:
        samples.doubt = "is never above 1, so it may be a count's Average and not its Sum"
    return samples


def _key(result: Any) -> tuple[str, str]:
    return result["Id"], result.get("Label") or result["Id"]


def _from_console(path: Path, options: dict[str, Any]) -> Any:
    """The console's download as the response of `get-metric-data` that it shows.

    Each series is a column, under rows that start with Id, StatusCode, Messages, Full label and
    Label.
    """
    options = {**options, "format": "csv", "header": False}
    table = Table(path, **options)
    first, *columns = (x.combine_chunks() for x in table.read(dict.fromkeys(table.columns, "text")))
    if "Label" not in (rows := first[:10].to_pylist()):
        raise InputError(
            f"{path}: this CSV file of CloudWatch lacks the row that starts with Label"
        )
    top = rows.index("Label") + 1
    try:
        order = options.get("dayfirst")
        stamps = times.from_text(
            first[top:], lambda: times.day_first(first) if order is None else order
        )
        results = [
            dict(zip(rows[:top], column[:top].to_pylist(), strict=True))
            | {
                "Timestamps": times.seconds(stamps),
                "Values": _numbers(column[top:], table.separator),
            }
            for column in columns
        ]
    except BadCell as bad:
        raise table.error(top + bad.row, f"a cell {bad.cause}") from None
    return {"MetricDataResults": results}


def _numbers(text: pa.Array, separator: str | None) -> Floats:
    mark = "." if separator == "," else decimal_mark(text)
    return np.asarray(to_numbers(text, mark == ".", lambda: mark, False))


def _statistics(response: Any, column: str | None) -> Samples:
    """`get-metric-statistics`. The sum of a count is a count, and the average of a rate a rate."""
    points, label = _some(response["Datapoints"]), response.get("Label", "")
    if len(units := {point.get("Unit", "None") for point in points}) > 1:
        raise InputError(f"the points are in {some(sorted(units))}; ask for one with --unit")
    if (unit := units.pop()) not in ("Count", "Count/Second", "None"):
        raise InputError(f"{label!r} is in {unit}, and a trace is in tuples")
    is_rate = unit == "Count/Second" or seconds_per(label)
    wanted = "Average" if is_rate else "Sum"
    given = [name for name in _STATISTICS if name in points[0]]
    if not column and wanted not in given:
        raise InputError(
            f"the tuples of {label!r} are its {wanted}, but this response has {some(given)};"
            f" ask for --statistics {wanted}, or choose with workload.column"
        )
    statistic = one_of(column or wanted, given, "statistic in workload.column:")
    samples = _samples(label, [[(point["Timestamp"], point[statistic]) for point in points]])
    if statistic == "SampleCount" or (statistic == "Sum" and not is_rate):
        samples.unit = "Count"
    elif statistic == "Sum" or not is_rate:
        samples.name, samples.doubt = statistic, f"of {label!r} may be a count or a rate"
    elif unit == "Count/Second":
        samples.unit = unit
    return samples


def _some(results: list[Any]) -> list[Any]:
    if not results:
        raise InputError("the response has no data; check the query and its range of time")
    return results


def _samples(name: str, series: Sequence[Points]) -> Samples:
    points = _some([point for each in series for point in each])
    stamps = pa.array([point[0] for point in points], from_pandas=True)
    if pa.types.is_string(stamps.type):
        moments = times.from_text(stamps, lambda: None)
    else:
        moments = times.from_numbers(stamps.cast(pa.float64()), 1.0)
    values = np.array([point[1] for point in points], np.float64)
    if moments.null_count:
        raise InputError("a point has no time")
    if len(bad := values[(values < 0) | np.isinf(values)]):
        raise InputError(f"{name!r} has the value {bad[0]:g}, which is no number of tuples")
    numbers = np.repeat(np.arange(len(series)), [len(each) for each in series])
    return Samples(name, np.asarray(moments.cast(pa.int64())), values, numbers)
