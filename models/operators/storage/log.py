"""A partitioned log, as in Kafka. Each operator that reads it is a consumer group."""

from dataclasses import dataclass
from typing import Any

from tupleflow.models.errors import InputError, whole
from tupleflow.models.network.stations import CHECKS, MOST_SECONDS
from tupleflow.models.operators.base import Operator
from tupleflow.models.operators.schema import MOST_PARALLELISM


@dataclass(eq=False, kw_only=True)
class Retaining(Operator):
    retention: float = MOST_SECONDS  # s for which an unread record is kept
    retention_tuples: int | None = None  # the most that a partition keeps unread

    transforms = takes_slots = False

    def prepare(self) -> None:
        self.retention = CHECKS["retention"](self.retention, "retention")
        if self.retention_tuples is not None:
            self.retention_tuples = whole(self.retention_tuples, "retention_tuples")


@dataclass(eq=False, kw_only=True)
class Log(Retaining):
    """Its subtasks are the partitions, and its capacity is that of appending to one."""

    partitions: int | None = None

    def prepare(self) -> None:
        super().prepare()
        if self.partitions is not None:
            if self.parallelism != 1:
                raise InputError("a log's parallelism is its partitions: give only one of them")
            self.parallelism = whole(self.partitions, "partitions", most=MOST_PARALLELISM)

    def default_grouping(self, sender: Operator) -> str:
        return "hash" if self.keyed else "round_robin"

    def reader_for(self, consumer: Operator) -> Operator:
        # A consumer pulls: when it is full, records wait in the log.
        consumer.overflow = consumer.overflow or "backpressure"
        reader = Unread(
            f"{self.name}_to_{consumer.name}",
            self.folder,
            input=self.name,
            parallelism=self.parallelism,
            grouping="forward",
            flush=0.0,
            retention=self.retention,
            retention_tuples=self.retention_tuples,
        )
        reader.beside = self.name
        return reader


@dataclass(eq=False, kw_only=True)
class Unread(Retaining):
    """What one group has yet to read of each partition, so that its queue is the group's lag."""

    @property
    def onward_grouping(self) -> str:
        return "rescale"

    def node_fields(self) -> dict[str, Any]:
        kept = {"retention": self.retention, "retention_tuples": self.retention_tuples}
        return {**super().node_fields(), **kept}
