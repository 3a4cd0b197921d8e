"""Hydra's composition: from overrides to the plain config of each run."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, cast

from hydra import version
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.utils import setup_globals
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from tupleflow.experiments.config import overrides, schema
from tupleflow.experiments.config.clusters import with_cluster
from tupleflow.experiments.config.hydra_errors import explained
from tupleflow.experiments.config.hydra_private import (
    ConfigLoaderImpl,
    create_config_search_path,
    unresolved_node,
)
from tupleflow.experiments.config.keys import Config, refuse_unknown_keys
from tupleflow.experiments.config.overrides import MOST_RUNS, Assignment, quoted
from tupleflow.models.errors import InputError, unknown

PACKAGED = "pkg://tupleflow.conf"
_FOLDERS = ("hydra.run.dir", "hydra.sweep.dir")
_OPTIONAL = ("autoscaler", "cluster", "experiment")
_UNUSED = ("hydra.sweep.subdir", "hydra.callbacks", "hydra/callbacks", "hydra/sweeper")


@dataclass(frozen=True)
class Point:
    """One value of each swept key, and the config that they give, or the error in it."""

    swept: dict[str, Any]
    config: Config | InputError


class Composer:
    """The configs of one command.

    Hydra takes 0.1 s to compose one, so it does so once for each choice of config groups, and
    swept values are then set in the result.
    """

    def __init__(
        self,
        arguments: Sequence[str],
        *,
        sweeping: bool,
        config_name: str | None = None,
        config_path: str | None = None,
        config_dir: str | Path | None = None,
    ) -> None:
        version.setbase("1.3")
        setup_globals()
        schema.register()
        self.arguments, self.sweeping = list(arguments), sweeping
        self.name = config_name or "config"
        self.loader = _loader(config_path, config_dir)
        self._own = Path(config_dir) if config_dir else None
        self._groups = set(self.loader.list_groups("")) - {"hydra"}
        self._composed: dict[tuple[str, ...], DictConfig] = {}
        self.axes = overrides.parse(arguments, self.loader, sweeping)
        keys = [axis[0].key for axis in self.axes]
        self.axes += overrides.parse(overrides.implied(self.axes), self.loader, sweeping)
        for key in keys:
            if key.startswith(_UNUSED):
                raise InputError(f"{key} is not supported: tupleflow lays out its sweeps itself")
        self.master, self.master_overrides = self._first()
        if sweeping:
            params = self.master.hydra.sweeper.params or {}
            preset = [f"{key}={params[key]}" for key in params if key.lstrip("+") not in keys]
            self.axes = overrides.parse(preset, self.loader, sweeping) + self.axes

    @property
    def swept(self) -> list[str]:
        return [axis[0].key for axis in self.axes if len(axis) > 1]

    @property
    def names_folder(self) -> bool:
        return any(axis[0].key in _FOLDERS for axis in self.axes)

    @property
    def is_preset_to_sweep(self) -> bool:
        return bool(self.master.hydra.mode == RunMode.MULTIRUN)

    @property
    def launches_locally(self) -> bool:
        return str(self.master.hydra.launcher._target_).endswith(".BasicLauncher")

    def folder(self) -> Path:
        """Where the result goes. Either of Hydra's two keys serves if it alone is given."""
        given = [axis[0].key for axis in self.axes if axis[0].key in _FOLDERS]
        key = given[0] if len(given) == 1 else _FOLDERS[self.sweeping]
        with explained():
            return Path(OmegaConf.select(self.master, key, throw_on_missing=True))

    def points(self) -> Iterator[Point]:
        """Every combination of the swept values, seeds varying fastest."""
        if (count := math.prod(map(len, self.axes))) > MOST_RUNS:
            raise InputError(f"a sweep of {count:,} runs is past the limit of {MOST_RUNS:,}")
        swept = self.swept
        seeds = next((axis for axis in self.axes if axis[0].key == "seed" and axis[1:]), [])
        for choice in product(*(axis for axis in self.axes if axis is not seeds)):
            labels = {each.key: each.value for each in choice if each.key in swept}
            if not seeds:
                yield Point(labels, self._config(choice))
                continue
            first = self._config([*choice, seeds[0]])
            alike = isinstance(first, dict) and not self._interpolates([*choice, seeds[0]])
            for seed in seeds:
                config: Config | InputError
                if alike and type(seed.value) is int:
                    config = {**cast(Config, first), "seed": seed.value}
                else:
                    config = self._config([*choice, seed])
                yield Point({**labels, "seed": seed.value}, config)

    def _first(self) -> tuple[DictConfig, list[str]]:
        """The first combination that composes, and its overrides. It holds Hydra's settings."""
        errors = []
        for choice in product(*(axis for axis in self.axes if not self._is_plain_sweep(axis))):
            try:
                return self._compose(choice), self._lines(choice)
            except InputError as error:
                errors.append(error)
            if len(errors) == 20:
                break
        raise errors[0]

    def _is_plain_sweep(self, axis: Sequence[Assignment]) -> bool:
        """Whether these values can be set in a config that is composed already."""
        key = axis[0].key
        shapes = key in self._groups or key.endswith("_target_") or isinstance(axis[0].value, dict)
        return len(axis) > 1 and not shapes

    def _with_values(self, choice: Sequence[Assignment]) -> DictConfig:
        plain = {axis[0].key for axis in self.axes if self._is_plain_sweep(axis)}
        composed = self._compose([each for each in choice if each.key not in plain])
        for each in self._applicable(choice):
            if each.key in plain:
                with explained():
                    OmegaConf.update(composed, each.key, each.value, merge=False, force_add=True)
        return composed

    def _config(self, choice: Sequence[Assignment]) -> Config | InputError:
        try:
            composed = self._with_values(choice)
            with explained():
                config = with_cluster(_plain(composed, resolve=True))
            refuse_unknown_keys(config)
        except InputError as error:
            return error
        return config

    def _interpolates(self, choice: Sequence[Assignment]) -> bool:
        return "${" in repr(_plain(self._with_values(choice), resolve=False))

    def _compose(self, choice: Sequence[Assignment]) -> DictConfig:
        lines = self._lines(choice)
        if tuple(lines) not in self._composed:
            with explained():
                composed = self.loader.load_configuration(self.name, lines, RunMode.RUN)
            self._refuse_shadowed(composed.hydra.runtime.choices)
            self._composed[tuple(lines)] = composed
        return self._composed[tuple(lines)]

    def _lines(self, choice: Sequence[Assignment]) -> list[str]:
        """Hydra's overrides. `++` adds any key: `refuse_unknown_keys` has the better message."""
        groups, values = {}, []
        for each in self._applicable(choice):
            group = each.key.removesuffix("._target_")
            if each.key in self._groups and _is_target(each.value):
                groups[group] = "custom"
                values.append(f"++{group}._target_={quoted(each.value)}")
            elif each.key in self._groups:
                if each.value is None and group in _OPTIONAL:
                    continue
                if not isinstance(each.value, str):
                    raise unknown(group, each.text, self.loader.get_group_options(group))
                groups.setdefault(group, each.text)
            elif each.key.startswith(("hydra.", "hydra/")):
                values.append(f"{'++' if each.added and '.' in each.key else ''}{_line(each)}")
            else:
                values.append(f"++{_line(each)}")
                if group in self._groups and self._has_custom(group):
                    groups[group] = "custom"
        return [*(f"{group}={option}" for group, option in groups.items()), *values]

    def _has_custom(self, group: str) -> bool:
        return "custom" in self.loader.get_group_options(group)

    def _applicable(self, choice: Sequence[Assignment]) -> list[Assignment]:
        """In a sweep over a group, a key that only some of its options have goes to those alone."""
        chosen = {each.key: each for each in choice}
        swept = {x[0].key: x for x in self.axes if x[0].key in self._groups and len(x) > 1}

        def is_anothers(each: Assignment) -> bool:
            group, dot, _ = each.key.partition(".")
            if group == "placement" and "cluster" in swept and "cluster" in chosen:
                return chosen["cluster"].value in ("none", None)
            return (
                bool(dot and group in swept)
                and not self._takes(chosen[group], each)
                and any(self._takes(option, each) for option in swept[group])
            )

        return [each for each in choice if not is_anothers(each)]

    def _takes(self, option: Assignment, assignment: Assignment) -> bool:
        """A user's class takes its `_target_` and the keys added with `+`."""
        key = assignment.key.split(".")[1]
        if _is_custom(option) and (assignment.added or key == "_target_"):
            return True
        try:
            section = self._compose([option])[option.key]
        except InputError:  # The runs with this option report the error.
            return False
        return key != "_target_" and key in list(section)

    def _refuse_shadowed(self, choices: Mapping[str, Any]) -> None:
        """Hydra would quietly take our config where the user has one of the same name."""
        if self._own is None:
            return
        for name in [self.name, *(f"{group}/{option}" for group, option in choices.items())]:
            file = self._own / f"{name}.yaml"
            earlier = [each for each in self.loader.get_sources() if each.provider == "main"]
            if file.is_file() and any(source.is_config(name) for source in earlier):
                raise InputError(f"{file} has the name of a built-in config: rename it")


def _line(each: Assignment) -> str:
    return f"{each.key}={each.text}"


def _is_target(value: object) -> bool:
    return isinstance(value, str) and "." in value and not value.endswith(".yaml")


def _is_custom(each: Assignment) -> bool:
    return each.value == "custom" or _is_target(each.value)


def _loader(config_path: str | None, config_dir: str | Path | None) -> ConfigLoaderImpl:
    search = create_config_search_path(PACKAGED)
    for provider, folder, before in (("own", config_path, "main"), ("added", config_dir, "schema")):
        if folder and not Path(folder).is_dir():
            raise InputError(f"{folder} is not a folder of configs")
        if folder:
            search.prepend(provider, f"file://{Path(folder).resolve()}", SearchPathQuery(before))
    return ConfigLoaderImpl(search)


def _plain(composed: DictConfig, *, resolve: bool) -> Config:
    """All but the `hydra` node, which is large and cannot be resolved outside a job."""

    def value(key: Any) -> Any:
        node = unresolved_node(composed, key)
        if OmegaConf.is_config(node):
            return OmegaConf.to_container(node, resolve=resolve, throw_on_missing=True)
        return composed[key] if resolve else str(node)

    return {str(key): value(key) for key in composed if key != "hydra"}
