"""Rate traces: tables and monitoring exports of how many tuples came when."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from tupleflow.models import arrivals
from tupleflow.models.errors import InputError, number, one_of
from tupleflow.models.readers.traces.meaning import VALUES, meaning
from tupleflow.models.readers.traces.monitoring import read_response, series_of_response
from tupleflow.models.readers.traces.rates import rates_of
from tupleflow.models.readers.traces.tabular import read_table, series_of_table


def read_trace(
    path: str | os.PathLike[str],
    speedup: float = 1.0,
    *,
    column: str | None = None,
    values: str | None = None,
    poisson: bool = True,
    **table_options: Any,
) -> tuple[arrivals.Arrivals, list[str]]:
    """Read a table, or a response of Prometheus or CloudWatch, as arrivals and notes on them.

    `column` names the column or the series. `values` says whether it holds a "count" for each
    interval, a "rate" or a running "total", where the file does not.
    With `speedup`, the same tuples come that many times faster.
    """
    speedup = number(speedup, "workload.speedup")
    values = values and one_of(values, VALUES, "workload.values")
    file = Path(path).expanduser()
    samples = read_response(file, column, **table_options) or read_table(
        file, column, **table_options
    )
    try:
        if not samples.step or not (samples.values > 0).any():
            raise InputError(f"a trace needs two or more times, and a {samples.name!r} above 0")
        kind, per = meaning(samples, values)
        began, lengths, rates = rates_of(samples, kind, per)
        trace = arrivals.trace(lengths / speedup, rates * speedup, poisson=poisson)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    read_as = {
        "count": f"counts per {samples.joint_step / 1e6:,g} s",
        "rate": f"tuples per {per:,g} s",
        "total": "a running total",
    }
    return replace(trace, began=float(began), speedup=speedup), [
        *samples.notes,
        f"{samples.name!r} of {file.name} is read as {read_as[kind]} (workload.values={kind})."
        f" The trace plays in {trace.span:,.6g} s, at a mean of {trace.rate:,.4g} tuple/s.",
    ]


def series_in(path: Path, **table_options: Any) -> list[str]:
    """The columns and the labels that tell a file's series apart, if it has several."""
    found = series_of_response(path, **table_options)
    return series_of_table(path, **table_options) if found is None else found
