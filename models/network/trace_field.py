"""A source's `trace` as users give it: a path, a mapping with a `path` and options, or arrivals."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any


def as_mapping(trace: Any) -> Any:
    """A path alone is short for `{path: ...}`."""
    return {"path": trace} if isinstance(trace, str | PathLike) else trace


def located(trace: Any, folder: Path) -> Any:
    """The same trace, with its file looked for in `folder`."""
    given = as_mapping(trace)
    if isinstance(given, Mapping) and isinstance(path := given.get("path"), str | PathLike):
        return {**given, "path": str(folder / Path(path).expanduser())}
    return trace


def with_trace_updated(old: Any, changes: Mapping[str, Any]) -> Mapping[str, Any]:
    """Complete the changes to a source whose trace was `old`.

    Options update those of the old trace. A first trace with rates of its own replaces the
    source's `rate`, which would otherwise scale it.
    """
    new, old = changes.get("trace"), as_mapping(old)
    if isinstance(new, Mapping) and isinstance(old, Mapping):
        return {**changes, "trace": {**old, **new}}
    return {"rate": None, **changes} if _has_rates(new) and not _has_rates(old) else changes


def _has_rates(trace: Any) -> bool:
    return isinstance(as_mapping(trace), Mapping) or bool(getattr(trace, "rate", None))
