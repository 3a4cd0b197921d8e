"""On which hosts an operator's subtasks run, and to which they move after a failure."""

from collections.abc import Sequence
from functools import lru_cache

from tupleflow.models.operators.schema import Schema


class Placed(Schema):
    beside: str | None = None  # the operator whose hosts it shares
    takes_slots = True  # A broker or a database is no task of the stream processor.
    made_up_hosts: Sequence[str] = ()  # names that no user gave; a cluster's hosts stand for them

    @property
    def subtasks(self) -> Sequence[str]:
        return _numbered(self.name, self.parallelism)

    def standbys(self, subtask: int) -> Sequence[str]:
        """The hosts that a subtask can fail over to, if not the job's."""
        return tuple(self.hosts)


@lru_cache(maxsize=64)
def _numbered(name: str, count: int) -> Sequence[str]:
    return tuple([f"{name}_{index}" for index in range(count)])
