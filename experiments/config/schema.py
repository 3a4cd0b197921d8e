"""The typed keys of the command, taken from the classes that they configure."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import MISSING, field, fields, make_dataclass
from functools import cache, partial
from inspect import signature
from secrets import token_hex
from typing import Any, get_args, get_type_hints

from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from tupleflow.models.arrivals import bursty, diurnal, week
from tupleflow.models.routing import Routing
from tupleflow.models.workload import Flows, Sources
from tupleflow.sim.autoscalers import Autoscaler
from tupleflow.sim.settings import Settings

Key = tuple[str, Any, Any]  # name, type, default

GROUPS = ("topology", "workload", "routing", "autoscaler", "cluster", "placement", "task")
SECTIONS = ("retry", "replay", "checkpoint")  # The setting `retry_limit` is the key `retry.limit`.
WORKLOADS = {"flows": Flows, "sources": Sources}
SHAPES: dict[str, Callable[..., Any]] = {"bursty": bursty, "diurnal": diurnal, "week": week}
TRACE_OPTIONS = (
    ("column", str),
    ("values", str),
    ("dayfirst", bool),
    ("decimal", str),
    ("time_unit", str),
)

_PLAIN = {bool, int, float, str, type(None)}


def _keys(kind: type, without: Iterable[str] = ()) -> list[Key]:
    """The fields of a dataclass. Where OmegaConf cannot check a type, the class itself does."""
    hints, keys = get_type_hints(kind), []
    for each in fields(kind):
        if each.name not in without and each.default is not MISSING:
            kinds = set(get_args(hints[each.name]) or [hints[each.name]])
            plain = kinds <= _PLAIN and len(kinds - {type(None)}) == 1
            keys.append((each.name, hints[each.name] if plain else Any, each.default))
    return keys


def _node(name: str, keys: Iterable[Key]) -> type:
    return make_dataclass(
        name,
        [(key, hint, field(default_factory=partial(copy, value))) for key, hint, value in keys],
        # Launchers pickle configs with their classes. These have no importable name, so they
        # must be pickled by value.
        namespace={"__module__": __name__},
    )


def _workload(name: str) -> type:
    shapes = [
        (key, float, parameter.default)
        for shape in SHAPES.values()
        for key, parameter in signature(shape).parameters.items()
    ]
    return _node(
        f"{name.title()}Config",
        [
            ("name", str, name),
            *_keys(WORKLOADS[name], without=["arrivals", "trace", "speedup"]),
            ("arrivals", str, "poisson"),
            *shapes,
            ("trace", str | None, None),
            ("speedup", float, 1.0),
            *((key, kind | None, None) for key, kind in TRACE_OPTIONS),
        ],
    )


def _root() -> type:
    settings = _keys(Settings, without=["failures"])
    sections: list[Key] = []
    for section in SECTIONS:
        inside = [key for key in settings if key[0].startswith(f"{section}_")]
        settings = [key for key in settings if key not in inside]
        node = _node(section, [(key[0].split("_", 1)[1], *key[1:]) for key in inside])
        sections.append((section, node, node()))
    return _node(
        "Config",
        [
            *((group, Any, {}) for group in GROUPS),
            ("N", float | None, None),
            ("node_load", str | None, None),
            ("set", dict[str, Any], {}),
            *settings,
            *sections,
            ("failures", list[Any], []),
            ("replications", int, 1),
            ("report", bool, True),
            ("tables", str, "auto"),
            ("show", list[str], []),
        ],
    )


NODES = {
    "schema": _root(),
    "routing_schema": _node(
        "RoutingConfig", [*_keys(Routing, without=["router"]), ("_target_", str | None, None)]
    ),
    "autoscaler_schema": _node("AutoscalerConfig", _keys(Autoscaler)),
    **{f"{name}_schema": _workload(name) for name in WORKLOADS},
}


def keys_of(node: str) -> list[str]:
    return [each.name for each in fields(NODES[node])]


@cache
def register() -> None:
    """Make the schemas, and `${unique:}` for folder names, known to Hydra."""
    OmegaConf.register_new_resolver("unique", lambda: token_hex(3), use_cache=True, replace=True)
    for name, node in NODES.items():
        ConfigStore.instance().store(name=name, node=node, provider="tupleflow")
