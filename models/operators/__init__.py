"""Operators, by kind. A new kind is a subclass of `Operator` in its own file, and a line here."""

from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

from tupleflow.models.errors import InputError, one_of, unknown
from tupleflow.models.operators.base import Operator
from tupleflow.models.operators.blame import blamed

KINDS = {
    "source": "source:Source",
    "map": "stateless:Map",
    "flatmap": "stateless:FlatMap",
    "filter": "stateless:Filter",
    "key_by": "stateless:KeyBy",
    "union": "stateless:Union",
    "sink": "stateless:Sink",
    "log": "storage.log:Log",
    "join": "join:Join",
    "reduce": "windows.reduce:Reduce",
    "merge": "windows.reduce:Merge",
    "synopsis": "sketches.synopsis:Summarise",
    "process": "process:Process",
    "replicated_log": "storage.replicated_log:ReplicatedLog",
    "store": "storage.store:Store",
    "clicks": "clicks.source:Clicks",
    "urls": "clicks.source:Urls",
    "sessions": "clicks.sessions:Sessionise",
    "analytic": "clicks.analytic:Analytic",
    "batch_layer": "clicks.layers:BatchLayer",
    "speed_layer": "clicks.layers:SpeedLayer",
}
_ALIASES = {"keyby": "key_by", "flat_map": "flatmap", "window": "reduce"}


def make_operator(name: str, given: object, folder: Path) -> Operator:
    """Check the fields of one operator of a job file."""
    with blamed(name):
        if not isinstance(given, Mapping):
            raise InputError(f"needs fields such as {{kind: map, input: ...}}, not {given!r}")
        values = {str(field): value for field, value in given.items() if value is not None}
        spelt = str(values.pop("kind", ""))
        if not spelt:
            raise InputError(f"needs a kind: {', '.join(KINDS)}")
        kind = one_of(_ALIASES.get(spelt.lower(), spelt), KINDS, "kind")
        cls, known = _class_of(kind)
        for field in values:
            if field not in known:
                raise unknown(f"field of a {kind}:", field, known)
        return cls(name, folder, **values)


@cache
def _class_of(kind: str) -> tuple[type[Operator], list[str]]:
    """With the fields that a job file can give."""
    cls: type[Operator] = resolve_name(f"{__name__}.{KINDS[kind]}")
    return cls, [field.name for field in fields(cls) if field.init and field.kw_only]
