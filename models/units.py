"""Amounts as people write them, such as `10 Gbit/s`, `2 ms` and `16GiB`."""

import re
from numbers import Real
from typing import Any

from tupleflow.models.errors import InputError
from tupleflow.models.names import SECONDS

_SLOWEST = 9600  # bit/s. A bare number below a modem's speed is surely in another unit.
_PREFIXES = {
    "": 1.0,
    **{letter: 1000.0**power for power, letter in enumerate("kmgt", 1)},
    **{f"{letter}i": 1024.0**power for power, letter in enumerate("kmgt", 1)},
}
_AMOUNT = re.compile(r"[$€£]?\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*([^\d\s.,].*)?")
_SPEED = re.compile(r"([kmgt]i?)?(bits?|bytes?|b)?(ps|/s|/sec)?", re.IGNORECASE)
_MONEY = r"([$€£]|usd|eur|gbp)? ?"
_PER_SECOND = {r"(tuples?|records?|events?|msgs?|messages?|1)?/(s|sec|second)|tps|hz": 1.0}
_CORES = {"cores?|v?cpus?": 1.0, "m": 1e-3}
_WATTS = {"w|watts?": 1.0, "kw": 1e3}
_BYTES = {
    f"{prefix}(b|bytes?){'?' * prefix.endswith('i')}": size for prefix, size in _PREFIXES.items()
}
# For each field, the patterns of its units and their sizes.
_UNITS: dict[str, dict[str, float]] = {
    **dict.fromkeys(("latency", "flush", "retention", "wait"), SECONDS),
    **dict.fromkeys(("capacity", "rate"), _PER_SECOND),
    **dict.fromkeys(("bytes", "memory"), _BYTES),
    **dict.fromkeys(("cores", "background"), _CORES),
    **dict.fromkeys(("idle_watts", "peak_watts"), _WATTS),
    "buffer": {"tuples": 1.0},
    "price": {f"{_MONEY}((/|per) ?(h|hr|hour))?": 1.0},
    "price_per_gb": {f"{_MONEY}((/|per) ?gb)?": 1.0},
}
_EXAMPLES = {"bandwidth": "Mbit/s or MB/s", "memory": "GB or GiB", "price": "USD/h"}


def with_unit(value: Any, unit: str = "") -> tuple[Any, str]:
    """'2 ms' gives (2.0, 'ms'). A value without a unit of its own has `unit`."""
    if isinstance(value, str) and (found := _AMOUNT.fullmatch(value.strip())):
        try:
            return float(found[1]), found[2] or unit
        except ValueError:
            pass
    return value, unit


def is_bit_rate(unit: str) -> bool:
    return bool((found := _SPEED.fullmatch(unit)) and found[2])


def is_rate(unit: str) -> bool:
    """Whether it counts tuples a second."""
    return _size("rate", unit) is not None


def amount(key: str, field: str, value: Any, unit: str = "") -> Any:
    """The value of `key` in the field's own unit. What is no number is left for its check."""
    value, unit = with_unit(value, unit)
    if isinstance(value, bool) or not isinstance(value, float | int | Real):
        return value
    if not unit:
        if field == "bandwidth" and 0 < float(value) < _SLOWEST:
            raise InputError(
                f"{key} {value:g} needs a unit, as in {value:g}Mbit/s or {value:g}Gbps"
            )
        return value
    if (size := _bits(key, unit) if field == "bandwidth" else _size(field, unit)) is None:
        advice = f"; write it in {_EXAMPLES[field]}" if field in _EXAMPLES else ""
        raise InputError(f"{key!r} has the unknown unit {unit!r}{advice}")
    return float(f"{float(value) * size:.15g}")  # so that 104 ms is exactly 0.104


def _size(field: str, unit: str) -> float | None:
    sizes = _UNITS.get(field, {}).items()
    return next((size for pattern, size in sizes if re.fullmatch(pattern, unit.casefold())), None)


def _bits(key: str, unit: str) -> float | None:
    """`Mb/s` and `Mbps` are bits, and `MB/s` is bytes."""
    if not (found := _SPEED.fullmatch(unit)) or not (found[1] or found[2]):
        return None
    prefix, what, per = found.groups("")
    if what == "B" and per in ("", "ps"):
        raise InputError(
            f"{key!r} in {unit!r} could be bits or bytes; write {prefix}bit/s or {prefix}B/s"
        )
    in_bytes = what.casefold().startswith("byte") or (what == "B" and per != "PS")
    return _PREFIXES[prefix.casefold()] * (8 if in_bytes else 1)
