"""Refusal of keys that nothing would read."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from inspect import Parameter, signature
from typing import Any

from tupleflow.experiments.config.schema import GROUPS, NODES, SECTIONS, WORKLOADS, keys_of
from tupleflow.models.cluster.hardware import HOST_CHECKS
from tupleflow.models.errors import InputError, one_of, unknown

Config = dict[str, Any]


def refuse_unknown_keys(config: Config) -> None:
    """Check all but the arguments of `_target_`s, which `bound` checks on import."""
    root = NODES["schema"]()
    for key in config.keys() - vars(root).keys():
        raise _unknown_at_the_top(key, config)
    for key in vars(root).keys() - config.keys():
        raise InputError(f"the config has no key {key!r}: put `- config` in its defaults list")
    for section in (*GROUPS, *SECTIONS, "set"):
        if not isinstance(config[section], dict):
            raise InputError(f"{section} must hold keys, not {config[section]!r}")
    for section in SECTIONS:
        _refuse(section, config[section], vars(getattr(root, section)))
    workload = one_of(config["workload"].get("name"), WORKLOADS, "workload")
    for other in WORKLOADS.keys() - {workload}:
        theirs = {*keys_of(f"{other}_schema")} - {*keys_of(f"{workload}_schema")}
        for key in sorted(theirs & config["workload"].keys()):
            raise InputError(f"workload.{key} is a key of workload={other}, not of {workload}")
    _refuse("workload", config["workload"], keys_of(f"{workload}_schema"), f" of {workload=!s}")
    if config["routing"].get("_target_") is None:
        _refuse("routing", config["routing"], keys_of("routing_schema"))
    if "_target_" not in config["autoscaler"]:
        _refuse("autoscaler", config["autoscaler"], keys_of("autoscaler_schema"))
    _refuse("placement", config["placement"], ["name"])
    for name, changes in config["set"].items():
        if not isinstance(changes, dict):
            raise InputError(f"write +set.{name}.FIELD=VALUE, not +set.{name}={changes}")


def bound(
    function: Callable[..., Any], section: str, keys: Mapping[str, Any], positional: int = 0
) -> Callable[..., Any]:
    """Give a `_target_` the keys of its section. Its first `positional` arguments come later."""
    options = {key: value for key, value in keys.items() if key != "_target_"}
    parameters = list(signature(function).parameters.values())[positional:]
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    if not any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters):
        owner = f" of {getattr(function, '__name__', function)}"
        _refuse(section, options, [parameter.name for parameter in named], owner)
    for parameter in named:
        if parameter.default is Parameter.empty and parameter.name not in options:
            key = f"{section}.{parameter.name}"
            raise InputError(f"{key} needs a value: add {key}=...")
    return partial(function, **options) if options else function


def _refuse(section: str, given: Iterable[str], known: Iterable[str], owner: str = "") -> None:
    known = list(known)
    for key in given:
        if key not in known:
            advice = str(unknown("key", key, known)).rpartition("; ")[2] if known else "it has none"
            raise InputError(f"unknown key '{section}.{key}'{owner}; {advice}")


def _unknown_at_the_top(key: str, config: Config) -> InputError:
    for section, keys in config.items():
        if section != key and isinstance(keys, dict) and key in keys:
            return InputError(f"unknown key {key!r}; did you mean '{section}.{key}'?")
    if key in ("hosts", "bandwidth", *HOST_CHECKS):
        return InputError(f"unknown key {key!r}; did you mean 'cluster.{key}'?")
    return unknown("key", key, keys_of("schema"))
