"""A log whose partitions have a leader and followers on several brokers, as in Kafka."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tupleflow.models.cluster.hardware import DURABLE
from tupleflow.models.errors import whole
from tupleflow.models.operators.base import Operator
from tupleflow.models.operators.stateless import Union
from tupleflow.models.operators.storage.log import Log

_OF_REPLICAS = (
    *("capacity", "buffer", "overflow", "service", "service_cv", "latency", "failover"),
    *("bytes", "wait", "concurrency", "ordered", "allow", "memory"),
)


@dataclass(eq=False, kw_only=True)
class Replica(Union):
    """The leader of each partition, or one of its followers."""

    placement: Sequence[Sequence[str]]  # each partition's brokers

    takes_slots = False

    def standbys(self, subtask: int) -> Sequence[str]:
        return self.placement[subtask]


@dataclass(eq=False, kw_only=True)
class ReplicatedLog(Log):
    """A record is committed, and can be read, once the leader and then each follower has it.

    Partition p is led by the p-th of `hosts`, in turn, and followed by the next ones.
    """

    replicas: int = 2
    failover: float | None = 5.0

    def parts(self) -> list[Operator]:
        count = whole(self.replicas, "replicas (one a host)", most=len(self.hosts) or 16)
        brokers = self.hosts or [f"broker_{at}" for at in range(count)]
        placement = [
            [brokers[(partition + rank) % len(brokers)] for rank in range(count)]
            for partition in range(self.parallelism)
        ]
        shared = {name: getattr(self, name) for name in ("parallelism", *_OF_REPLICAS)}
        fed: dict[str, Any] = {
            "input": self.inputs,
            "grouping": self.grouping or self.default_grouping(self),
            "key": self.key,
            "keys": self.distribution,
        }
        copies: list[Operator] = []
        for rank in range(count):
            name = f"{self.name}_follower{rank}" if rank else f"{self.name}_leader"
            copies.append(Replica(name, self.folder, placement=placement, **shared, **fed))
            copies[-1].hosts = tuple(hosts[rank] for hosts in placement)
            copies[-1].made_up_hosts = () if self.hosts else brokers
            fed = {"input": name, "grouping": "forward"}
        fed |= {"retention": self.retention, "retention_tuples": self.retention_tuples}
        committed = Log(self.name, self.folder, parallelism=self.parallelism, **fed)
        # What is committed outlives a broker, unless that broker had the only copy.
        committed.hosts = (DURABLE,) if count > 1 else copies[0].hosts
        return [*copies, committed]
