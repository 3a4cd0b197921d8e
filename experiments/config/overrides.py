"""Overrides as users type them, turned into overrides that Hydra takes."""

import math
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from glob import glob
from os.path import exists, expanduser, isfile
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import (
    ChoiceSweep,
    Glob,
    Override,
    Quote,
    QuotedString,
    RangeSweep,
)
from hydra.errors import HydraException

from tupleflow.experiments.config.hydra_private import as_plain, as_text, parsed_value, sort
from tupleflow.models.errors import InputError
from tupleflow.models.workload import Flows, Sources

MOST_RUNS = 1_000_000

_PATH_KEY = re.compile(r"(.*[._])?(paths?|trace|file|log|dir|folder)")
_OWN_TRACE = re.compile(r"set\.[^.]+\.trace\b")
_CALL = re.compile(r"((?:choice|glob|shuffle|sort|tag)\()(.*)(\))")
_UNQUOTED_NAME = re.compile(r"[^][{},:=]*[^\x00-\x7f][^][{},:=]*")
_INCOMPLETE = ("custom", "file")  # options that need the name of the user's class or file


@dataclass(frozen=True)
class Assignment:
    """One key with one value."""

    key: str
    value: Any
    text: str  # as Hydra reads it
    added: bool = False  # typed with a `+`


def is_path(key: str) -> bool:
    return _PATH_KEY.fullmatch(key) is not None


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def as_typed(argument: str, sweeping: bool) -> str:
    """Quote what Hydra would not take: paths, targets, and names that are not ASCII."""
    key, equals, value = argument.partition("=")
    name = key.lstrip("+")
    if not equals:
        return argument
    if name in ("topology", "cluster") and "." in value and isfile(value):  # noqa: PTH113
        raise InputError(f"{value} is a file: write {name}.path={value}")
    if not is_path(name) and not name.endswith("_target_"):
        if "'" not in value and '"' not in value:
            call = _CALL.fullmatch(value)
            start, names, end = call.groups() if call else ("", value, "")
            value = start + _UNQUOTED_NAME.sub(lambda found: quoted(found[0].strip()), names) + end
        return f"{key}={value}"
    if not value:
        raise InputError(f"{name} is empty: give it a path, or leave it out")
    if exists(value):  # noqa: PTH110 (`Path.exists` raises for a name that is too long)
        return f"{key}={quoted(value.replace('${', chr(92) + '${'))}"
    if re.fullmatch(r"""null|'.*'|".*"|\[.*]|\{.*:.*}""", value) or _CALL.fullmatch(value):
        return argument
    paths = value.split(",") if sweeping and not name.startswith("hydra.") else [value]
    return f"{key}={','.join(quoted(expanduser(path)) for path in paths)}"  # noqa: PTH111


def parse(arguments: Iterable[str], loader: ConfigLoader, sweeping: bool) -> list[list[Assignment]]:
    """The values that each key takes: one, or several in a sweep. A key's last mention counts."""
    parser = OverridesParser.create(loader)
    parser.functions.functions["sort"] = _sort
    axes: dict[str, list[Assignment]] = {}
    for argument in arguments:
        if not isinstance(argument, str):
            raise InputError(f'each override is one text, as in "N=2", not {argument!r:.60}')
        try:
            override = parser.parse_overrides([as_typed(argument, sweeping)])[0]
        except HydraException as error:
            if about_function := re.search(r"Unknown function.*|while evaluating .*", str(error)):
                raise InputError(f"cannot read {argument!r}: {about_function[0]}") from None
            raise InputError(
                f"cannot read {argument!r}: write KEY=VALUE, and put text with special "
                """characters in quotes, as in "topology.sources=['A (east)']\""""
            ) from None
        if override.is_sweep_override() and not sweeping:
            raise InputError(
                f"{argument} has several values: add -m (tupleflow.sweep in Python) to sweep over "
                "them, or write [a,b] for a list"
            )
        axes.pop(override.key_or_group, None)
        axes[override.key_or_group] = _values(override)
    for key in filter(_OWN_TRACE.fullmatch, axes):
        if any(other.startswith(f"{key}.") for other in axes):  # Options would replace the path.
            axes[key] = [
                replace(x, key=f"{key}.path") if isinstance(x.value, str) else x for x in axes[key]
            ]
    return list(axes.values())


def implied(axes: Sequence[Sequence[Assignment]]) -> Iterator[str]:
    """Overrides that follow from the user's own, such as `topology=file` from `topology.path`."""
    given = {axis[0].key: [each.value for each in axis] for axis in axes}
    if "workload.trace" in given and "workload.arrivals" not in given:
        yield "workload.arrivals=trace"
    are_jobs = False
    if "topology.path" in given and not given.keys() & {"experiment", "topology._target_"}:
        if "topology" not in given:
            yield "topology=file"
        from tupleflow.models.readers.topology import is_job

        are_jobs = all(is_job(str(path)) for path in given["topology.path"])
    of_flows = Flows.__dataclass_fields__.keys() - Sources.__dataclass_fields__.keys()
    if given.keys() & {"workload", *(f"workload.{key}" for key in of_flows)}:
        return
    if are_jobs or any(map(_OWN_TRACE.match, given)):
        yield "workload=sources"
    if are_jobs and not any(key.partition(".")[0] == "routing" for key in given):
        yield "routing=local"


def _values(override: Override) -> list[Assignment]:
    key = override.key_or_group
    if override.is_delete() or override.package is not None:
        raise InputError(f"{override.input_line}: keys cannot be deleted or moved; try {key}=null")
    if override.is_interval_sweep() or (
        override.is_sweep_override() and key.startswith(("hydra.", "hydra/"))
    ):
        raise InputError(f"{override.input_line} cannot be swept")
    raw: list[Any] = [parsed_value(override)]
    if override.is_sweep_override():
        raw = _swept(override)
        if not 0 < len(raw) <= MOST_RUNS:
            raise InputError(f"{override.input_line} must give 1 to {MOST_RUNS:,} values")
    added = override.is_add() or override.is_force_add()
    by_text = {as_text(value): value for value in map(_tidy, raw)}
    return [Assignment(key, as_plain(value), text, added) for text, value in by_text.items()]


def _swept(override: Override) -> list[Any]:
    sweep = parsed_value(override)
    if isinstance(sweep, RangeSweep):
        return _range(sweep, str(override.input_line))
    if not isinstance(sweep, Glob):
        return list(override.sweep_iterator())
    if is_path(override.key_or_group):
        patterns = (expanduser(pattern) for pattern in sweep.include)  # noqa: PTH111
        files = sorted(file for pattern in patterns for file in glob(pattern))  # noqa: PTH207
        found: list[Any] = [
            QuotedString(x, Quote.single) for x in Glob(["*"], sweep.exclude).filter(files)
        ]
    else:
        found = [option for option in override.sweep_iterator() if option not in _INCOMPLETE]
    if not found:
        raise InputError(f"{override.input_line} matches no option of a config group, and no file")
    return found


def _sort(*values: Any, **options: Any) -> Any:
    """Hydra's `sort` would move a range whose stop is not a whole number of steps away."""
    listed = (
        ChoiceSweep(list=_range(x, "range")) if isinstance(x, RangeSweep) else x for x in values
    )
    return sort(*listed, **options)


def _range(sweep: RangeSweep, line: str) -> list[Any]:
    """In exact decimals: Hydra's own range(0.1,0.4,0.1) includes its stop."""
    try:
        start, stop, step = (Fraction(str(x)) for x in (sweep.start, sweep.stop, sweep.step))
        count = min(math.ceil((stop - start) / step), MOST_RUNS + 1)
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{line} needs finite numbers, and a step other than 0") from None
    unit = math.lcm(start.denominator, step.denominator)
    first, stride = int(start * unit), int(step * unit)
    steps = range(first, first + count * stride, stride)
    values: list[Any] = list(steps) if unit == 1 else [each / unit for each in steps]
    return random.sample(values, len(values)) if sweep.shuffle else values


def _tidy(value: Any) -> Any:
    """`1e6` is a whole number too."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
    return int(value) if is_whole else value
