"""Figures as text, each in the unit that its name implies."""

import math
from numbers import Real

from tupleflow.sim.output.numbers import digits, seconds

_SHARES = (
    *("ror", "ror_max", "cpu", "lbr", "stalled", "saturated"),
    *("demand", "demand_low", "demand_high"),
)
_ERRORS = ("error", "answer_error", "own_error", "added_error", "worst_error", "error_bound")
_TIMES = ("latency", "makespan", "catch_up", "duration", "warmup", "cpu_s", "time_over")
UNITS = {"bytes_per_s": "B/s", "network_bytes_per_s": "B/s", "bandwidth": "bit/s", "watts": "W"}
_PREFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))


def is_share(key: str) -> bool:
    return key in _SHARES or key in _ERRORS or key.endswith(("_ror", "_share"))


def is_time(key: str) -> bool:
    return key.startswith(_TIMES)


def formatted(key: str, value: object) -> str:
    """A value of the column or summary key `key`. What is missing is a dash."""
    if value is None or value != value:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, Real):
        return str(value)
    number = float(value)
    if key in _ERRORS:
        return f"{digits(100 * number)}%" if math.isfinite(number) else "none"
    if is_share(key):
        return f"{number:.1%}"
    if key in UNITS:
        size, prefix = next((p for p in _PREFIXES if abs(number) >= 0.9995 * p[0]), (1, ""))
        return f"{digits(number / size)} {prefix}{UNITS[key]}"
    return seconds(number) if is_time(key) else digits(number)
