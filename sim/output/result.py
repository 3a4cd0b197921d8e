"""What a run found, and its folder on disk."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Union

from tupleflow.models.errors import InputError
from tupleflow.sim.output.folders import (
    LAYOUT,
    SUMMARY,
    Manifest,
    is_inside,
    read_json,
    staged,
    write_json,
)

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1

# A table, a function that makes it when it is first needed, or a file that `append_csv` wrote.
TableSource = Union["pd.DataFrame", Callable[[], "pd.DataFrame"], "SpooledTable"]


class SpooledTable:
    """A table that grows on disk, so that a long run holds none of it in memory."""

    def __init__(self, path: Path, types: Mapping[str, str] | None = None) -> None:
        self.path = path
        self.types = dict(types or {})

    def append(self, rows: "pd.DataFrame") -> None:
        from tupleflow.sim.output.csv_files import append_csv

        self.types = append_csv(self.path, rows, self.types)

    def __call__(self) -> "pd.DataFrame":
        from tupleflow.sim.output.csv_files import read_csv

        return read_csv(self.path, self.types)


class Tables(Mapping[str, "pd.DataFrame"]):
    """DataFrames by name, each made on first use: a sweep reads only the summaries."""

    def __init__(self, sources: Mapping[str, TableSource]) -> None:
        self.sources = dict(sources)
        self._made: dict[str, pd.DataFrame] = {}
        self._loaded_from: Manifest | None = None

    def __getitem__(self, name: str) -> "pd.DataFrame":
        if name not in self._made:
            source = self._source(name)
            self._made[name] = source() if callable(source) else source
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self.sources

    def __iter__(self) -> Iterator[str]:
        return iter(self.sources)

    def __len__(self) -> int:
        return len(self.sources)

    def _source(self, name: str) -> TableSource:
        then, file = self._loaded_from, f"{name}.csv"
        if then and then.files.get(file) not in (None, Manifest.of(then.folder).files.get(file)):
            raise InputError(f"the result in {then.folder} was replaced after it was loaded")
        return self.sources[name]

    def save(self, folder: Path) -> None:
        """Write `NAME.csv` for each table, and the types of their columns."""
        layout = {}
        with staged(folder, "run") as staging:
            for name in self:
                if not is_inside(f"{name}.csv"):
                    raise InputError(f"the name of the table {name!r} leads out of its folder")
                saved = SpooledTable(staging / f"{name}.csv")
                if isinstance(source := self._source(name), SpooledTable):
                    saved.types = source.types
                    shutil.copyfile(source.path, saved.path)
                else:
                    saved.append(self[name])
                layout[name] = saved.types
            write_json(staging / LAYOUT, layout)

    @classmethod
    def load(cls, folder: Path) -> "Tables":
        layout = read_json(folder / LAYOUT)
        tables = cls({name: SpooledTable(folder / f"{name}.csv", layout[name]) for name in layout})
        tables._loaded_from = Manifest.of(folder)
        return tables


class Result:
    """A run's `summary`, and its `tables`, which are attributes too: `result.nodes`."""

    def __init__(self, summary: Mapping[str, Any], tables: Mapping[str, TableSource]) -> None:
        self.summary = {"format": FORMAT, **summary}
        self.tables = tables if isinstance(tables, Tables) else Tables(tables)

    def __getattr__(self, name: str) -> "pd.DataFrame":
        if name == "tables" or name not in self.tables:
            raise AttributeError(f"this result has no table {name!r}")
        return self.tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    @property
    def has_latency(self) -> bool:
        """A saved run of a release whose fluid engine was mere arithmetic has none."""
        return "latency" in self.tables

    def __repr__(self) -> str:
        return f"<Result: {self.summary.get('verdict', '')} Tables: {', '.join(self.tables)}>"

    def _repr_html_(self) -> str:
        # The only call from sim/ up into experiments/, which draws. It goes by name, so that
        # importing sim/ never imports Matplotlib or Hydra.
        return str(resolve_name("tupleflow.experiments.report:notebook_html")(self))

    def save(self, folder: str | Path) -> None:
        """Write the tables and `summary.json`. They replace an earlier result in the folder, but
        never a file that tupleflow did not write or that has changed since."""
        with staged(Path(folder), "run") as staging:
            self.tables.save(staging)
            write_json(staging / SUMMARY, self.summary)

    @classmethod
    def load(cls, folder: str | Path) -> "Result":
        folder = Path(folder)
        summary = read_json(folder / SUMMARY)
        if summary.get("format") != FORMAT:
            raise InputError(
                f"{folder} has result format {summary.get('format')}; this version reads {FORMAT}"
            )
        return cls(summary, Tables.load(folder))
