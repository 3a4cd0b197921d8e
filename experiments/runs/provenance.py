"""What a result rests on: its config, the content of its input files, and the code's version."""

import hashlib
import json
import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from glob import glob
from importlib.machinery import all_suffixes
from importlib.metadata import version
from pathlib import Path
from secrets import token_hex
from typing import Any

from tupleflow.experiments.config.keys import Config
from tupleflow.experiments.config.overrides import is_path
from tupleflow.models import user_modules
from tupleflow.models.digests import digest
from tupleflow.models.errors import InputError
from tupleflow.models.targets import files_of, target_file
from tupleflow.version import __version__

_LIBRARIES = ("numpy", "numba", "simpy", "networkx", "pulp", "highspy", "pandas", "hydra-core")
_PACKAGES = ("conf", "experiments", "models", "sim")
_HOME = Path(__file__).resolve().parents[2]
_MODULES = tuple(all_suffixes())
_PRESENTATION = ("report", "show", "tables")  # Keys that change no figure.


def versions() -> dict[str, str]:
    return {"tupleflow": __version__, **_versions()}


@cache
def _versions() -> dict[str, str]:
    # Between releases the version number stands still, so the source itself is recorded too.
    files = (
        file
        for package in _PACKAGES
        for file in sorted((_HOME / package).rglob("*"))
        if file.suffix in (".py", ".yaml")
    )
    source = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"source": source, "python": platform.python_version(), **libraries}


def fingerprint(config: Config) -> str:
    """The same for two runs only if their configs and versions are."""
    essential = {key: value for key, value in config.items() if key not in _PRESENTATION}
    text = json.dumps([essential, versions()], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def record(config: Config, arguments: Sequence[str], inputs: Mapping[str, str]) -> dict[str, Any]:
    return {
        "command": list(arguments),
        "seed": config["seed"],
        "replication": config["replication"],
        "versions": versions(),
        "fingerprint": fingerprint(config),
        "inputs": dict(inputs),
        "config": json.loads(json.dumps(config), parse_constant=str),  # JSON has no infinity.
    }


class Inputs:
    """The SHA-256 of input files, each read once in a command."""

    def __init__(self) -> None:
        self._digests: dict[str, str] = {}
        self._named: dict[str, dict[str, str]] = {}

    def of(self, config: Config) -> dict[str, str]:
        """The files that a config names, and those that these name in turn."""
        sections = [value for value in config.values() if isinstance(value, dict)]
        if (key := repr(sections)) not in self._named:
            names = list(_named(sections, Path()))
            if job := config["topology"].get("path"):  # `+set` may name a file beside the job.
                names += _named(config.get("set"), Path(str(job)).parent)
            self._named[key] = {name: self.digest(name) for name in names}
        return self._named[key]

    def unchanged(self, recorded: Mapping[str, str]) -> bool:
        return all(self.digest(name) == was for name, was in recorded.items())

    def digest(self, name: str) -> str:
        if name not in self._digests:
            self._digests[name] = _digest(name)
        return self._digests[name]


@contextmanager
def watched(inputs: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Yield checksums by file: the inputs and, once the block ends, the user modules it imported.

    A module that was edited during the run gets a random checksum, so the run is never reused.
    """
    found = dict(inputs)
    if not (code := {Path(name) for name in inputs if name.endswith(_MODULES)}):
        yield found
        return
    with user_modules.watched(code) as used:
        yield found
    for file, checksum in used.items():
        if checksum is None or found.setdefault(str(file), checksum) != checksum:
            found[str(file)] = token_hex(8)


def _digest(name: str) -> str:
    if name == "__main__" or name.casefold().startswith(("http:", "https:")):
        return token_hex(8)  # A notebook's code and a live job never count as unchanged.
    path = Path(name)
    try:
        if path.is_file():
            return digest(path) or "unreadable"
        matches = _files_in(path) if path.is_dir() else glob(name, recursive=True)  # noqa: PTH207
        parts = sorted(map(str, matches))
    except (OSError, ValueError):
        return "unreadable"
    listing = [(part, _digest(part)) for part in parts if Path(part).is_file()]
    return hashlib.sha256(repr(listing).encode()).hexdigest() if listing else "missing"


def _files_in(folder: Path) -> list[Path]:
    """The files that a run would read: Flink's saved responses if there are any, or else all."""
    from tupleflow.models.readers.flink import SAVED

    responses = [file for file in folder.iterdir() if file.name.casefold() in SAVED]
    return responses or list(folder.rglob("*"))


def _named(node: object, folder: Path, key: str = "") -> Iterator[str]:
    if isinstance(node, dict):
        for name, value in node.items():
            # A trace's file names no others.
            yield from _named(value, folder, key if (key, name) == ("trace", "path") else str(name))
    elif isinstance(node, list):
        for value in node:
            yield from _named(value, folder, key)
    elif isinstance(node, str) and key == "_target_":
        yield from _code(node, folder)
    elif isinstance(node, str):
        path = folder / os.path.expanduser(node)  # noqa: PTH111 (`Path`'s raises for `~text`)
        if is_path(key) or os.path.isfile(path):  # noqa: PTH113 (`is_file` raises for long text)
            yield str(path)
            if key == "path" and folder == Path():
                yield from _in_topology_file(path)


def _code(target: str, folder: Path) -> Iterator[str]:
    if target.startswith("tupleflow."):
        return
    if target.startswith(("__main__.", "__main__:")):
        yield "__main__"
    with suppress(InputError):  # The run itself reports a target that is spelled wrongly.
        yield from map(str, files_of(target, folder if target_file(target, folder) else Path()))


def _in_topology_file(path: Path) -> Iterator[str]:
    from tupleflow.models.readers.topology import is_job, traces_named_in

    if is_job(str(path)):
        from tupleflow.models.job.files import read_yaml

        with suppress(InputError):  # It is a Flink plan, or the run reports the error.
            yield from _named(read_yaml(path), path.resolve().parent)
    else:
        yield from traces_named_in(path)
