"""The range of values that a figure can have, and its confidence interval as text."""

import math
from collections.abc import Mapping
from typing import Any

from tupleflow.experiments.analysis.units import UNITS, formatted, is_share, is_time

_AMOUNTS = (
    *("throughput", "max_load", "subtask_seconds", "lp_gap", "lp_bound", "jain"),
    *("offered", "created", "delivered", "absorbed", "dropped", "in_flight", "backlog", "hops"),
    *("cores_needed", "cores_used", "hosts", "hosts_used", "cost_per_hour", *UNITS),
)
_ENDINGS = ("_rate", "_bytes", "_ratio", "_seconds")
# These are shown in percent, but can exceed 100%.
_PAST_ONE = ("planned_max_ror", "demand", "error", "_bound")
SIGNED = ("added_error",)
_NOTHING = 1e-12


def bounds(figure: str) -> tuple[float, float]:
    """The least and the most that a figure of this name can be."""
    name = figure.removeprefix("hot_key_").removesuffix("_low").removesuffix("_high")
    if name in SIGNED:
        return -math.inf, math.inf
    if name == "jain" or (is_share(name) and not name.endswith(_PAST_ONE)):
        return 0, 1
    if is_share(name) or is_time(name) or name in _AMOUNTS or name.endswith(_ENDINGS):
        return 0, math.inf
    return -math.inf, math.inf


def with_interval(figure: str, value: Any, row: Mapping[Any, Any]) -> str:
    """`5 ± 2` from a `row` of means or a summary, or `5 (0 to 12)` if that is not symmetric."""
    mean, low, high = (row.get(f"{figure}_{part}", math.nan) for part in ("mean", "low", "high"))
    text = formatted(figure, value)
    if low is not None and high is None:
        return f"{text} (at least {formatted(figure, low)})"
    if isinstance(value, bool) or low is None or not high - low > 2 * _NOTHING:
        return text
    if math.isclose(high - mean, mean - low, rel_tol=1e-3):
        return f"{text} ± {formatted(figure, high - mean)}"
    return f"{text} ({formatted(figure, low)} to {formatted(figure, high)})"
