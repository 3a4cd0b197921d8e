"""The error for a user's mistake, and the checks that raise it."""

import math
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Real


class InputError(ValueError):
    """Bad input. The message is a line or two that name the file, the place and the cause."""


def number(value: object, what: str, *, zero: bool = False, most: float = math.inf) -> float:
    """Return `value` as a finite float above 0 (or at 0, with `zero`) and up to `most`."""
    return _checked(value, f"{what} must be a number", zero, most)


def whole(value: object, what: str, *, zero: bool = False, most: float = 2**62) -> int:
    """Like `number`, for counts."""
    checked = _checked(value, f"{what} must be a whole number", zero, most)
    if not checked.is_integer():
        raise InputError(f"{what} must be a whole number, not {value!r}")
    return value if isinstance(value, int) else int(checked)


def _checked(value: object, rule: str, zero: bool, most: float) -> float:
    wanted = "0 or more" if zero else "above 0"
    if isinstance(value, (float, int, Real)) and not isinstance(value, bool):
        if math.isfinite(most) and float(value) > most:
            wanted += f" and at most {most:,.15g}"
        elif math.isfinite(checked := float(value)) and (checked > 0 or (zero and checked == 0)):
            return checked
    shown = value if isinstance(value, Real) else repr(value)  # NumPy's repr names its type.
    raise InputError(f"{rule}, {wanted}, not {shown}")


def one_of(value: object, choices: Collection[str], what: str) -> str:
    """Return the choice that `value` spells, in any letter case."""
    if type(value) is str and value in choices:
        return value
    for choice in choices:
        if str(value).casefold() == choice.casefold():
            return choice
    raise unknown(what, value, choices)


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest ones."""
    names = list(known)
    if close := get_close_matches(str(name), names[:10_000], n=1):
        return InputError(f"unknown {what} {name!r}; did you mean {close[0]!r}?")
    return InputError(f"unknown {what} {name!r}; known: {some(names, 14)}")


def some(names: Collection[str], most: int = 5) -> str:
    """List the first few names, and count the rest."""
    listed = ", ".join(list(names)[:most]) or "none"
    return listed if len(names) <= most else f"{listed} and {len(names) - most:,} more"
