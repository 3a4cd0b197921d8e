"""The parts that plug into a run, such as its engine, its failures and its checkpoints."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from tupleflow.sim.output.result import TableSource


@dataclass(frozen=True)
class Findings:
    """What one part adds to the result."""

    summary: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, TableSource] = field(default_factory=dict)
    notes: Sequence[str] = ()

    @classmethod
    def joined(cls, several: Iterable["Findings"]) -> "Findings":
        summary: dict[str, Any] = {}
        tables: dict[str, TableSource] = {}
        notes: list[str] = []
        for found in several:
            summary |= found.summary
            tables |= found.tables
            notes += found.notes
        return cls(summary, tables, notes)


class Part(Protocol):
    """A part overrides the methods that concern it. Parts are called in the order of their list."""

    def connect(self) -> None:
        """A rescale or a failover has replaced the network."""
        return

    def commit(self) -> None:
        """A checkpoint is passed to which the run will not go back."""
        return

    def snapshot(self) -> Any:
        """A copy of the state that a failure takes back to this checkpoint."""
        return None

    def restore(self, snapshot: Any) -> None:
        """Go back to the latest snapshot. This may happen more than once."""
        return

    def findings(self) -> Findings:
        """The run is over."""
        return Findings()
