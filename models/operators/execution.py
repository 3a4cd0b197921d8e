"""What an operator does with real records."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from tupleflow.models.operators.schema import Schema
from tupleflow.models.records.batch import KEY, TIME, Batch, Emitted, column

if TYPE_CHECKING:  # It loads Numba, which a job without records does not need.
    from tupleflow.models.operators.state import State


class Executable(Schema):
    """A stateless kind overrides `apply`; a stateful one sets `stateful` and overrides `state`."""

    delivers: ClassVar[bool] = False  # what it serves is the job's output

    @property
    def computes(self) -> bool:
        """Whether the records decide what it emits, rather than a fixed ratio."""
        return False

    @property
    def has_content(self) -> bool:
        return self.computes or bool(self.key) or self.cost is not None

    @property
    def has_records(self) -> bool:
        """Whether its content is more than synthetic keys, so that a run has answers to compute."""
        return self.has_content

    def apply(self, batch: Batch) -> Emitted:
        """What a stateless operator that `computes` emits for a batch."""
        raise NotImplementedError

    @property
    def stateful(self) -> bool:
        """Whether it adds records to its `state`, and emits only what the state fires."""
        return False

    def state(self, exact: bool = False) -> "State":
        """A subtask's empty state; with `exact`, one that approximates nothing."""
        raise NotImplementedError

    @property
    def reads(self) -> Sequence[str] | None:
        """The columns that a stateful operator needs; None is all."""
        return None

    def needed(self, batch: Batch) -> Batch:
        """The columns of served records that its state gets."""
        reads = self.reads
        return batch if reads is None else {n: column(batch, n) for n in (*reads, TIME, KEY)}

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns that hold its key."""
        return ("key",) if self.distribution else tuple(self.key)

    @property
    def approximates(self) -> bool:
        """Whether `state(exact=True)` differs from `state()`."""
        return False

    @property
    def has_answer(self) -> bool:
        """Whether the input alone decides what it should emit, so that a run can be scored."""
        return True

    @property
    def needs_event_time(self) -> bool:
        return False

    @property
    def processing_time(self) -> bool:
        """Whether its state goes by the simulated clock, rather than by watermarks."""
        return False
