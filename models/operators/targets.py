"""Users' own functions and classes, named by `_target_`."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tupleflow.models.errors import InputError
from tupleflow.models.targets import load_target, target_file


def resolve(target: Any, folder: Path) -> Any:
    """Find `module.name` in `folder`, the working folder or an installed package."""
    if callable(target):
        return target
    if not isinstance(target, str):
        raise InputError(f"_target_ must name a function or a class, not {target!r}")
    beside = target_file(target, folder) or not target_file(target)
    return load_target(target, folder if beside else Path())


def moved(target: Any, old: Path, new: Path) -> Any:
    """How a job file in the folder `new` names a target that lies beside one in `old`."""
    file = target_file(target, old) if isinstance(target, str) else None
    if file is None or old.resolve() == new.resolve():
        return target
    return f"{os.path.relpath(file, new)}:{target.rpartition(':' if ':' in target else '.')[2]}"


def factory(given: Any, folder: Path, args: Any = None) -> partial[Any]:
    """A callable with its keyword arguments, from a name, an object or `{_target_: name, ...}`."""
    if isinstance(given, Mapping):
        args = {name: value for name, value in given.items() if name != "_target_"}
        given = given.get("_target_")
    if not isinstance(args, Mapping | None):
        raise InputError(f"args must be names with values, not {args!r}")
    return partial(resolve(given, folder), **{str(k): v for k, v in (args or {}).items()})


def function(given: Any, folder: Path, args: Any = None) -> Any:
    """Like `factory`, but a class gives one instance, which is then called."""
    made = factory(given, folder, args)
    return made() if isinstance(made.func, type) else made


def portable(value: Any, old: Path, new: Path, field: str = "") -> Any:
    """`value` as a file in the folder `new` can hold it: plain data, and functions by name."""
    if isinstance(value, Mapping):
        return {name: portable(item, old, new, name) for name, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [portable(item, old, new) for item in value]
    if field == "_target_" and isinstance(value, str):
        return moved(value, old, new)
    if isinstance(value, Path) or (field in ("path", "trace") and isinstance(value, str)):
        path = Path(value).expanduser()
        return str(path) if path.is_absolute() else os.path.relpath(old / path, new)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float | None):
        return value
    module, name = getattr(value, "__module__", ""), getattr(value, "__qualname__", "<")
    if "<" in name or module == "__main__":
        raise InputError(f"a job file can name only what a module defines, not {value!r:.60}")
    return f"{module}.{name}" if field == "_target_" else {"_target_": f"{module}.{name}"}
