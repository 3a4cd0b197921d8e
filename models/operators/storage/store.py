"""A replicated key-value store with tunable consistency, as in Cassandra."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tupleflow.models.cluster.hardware import DURABLE
from tupleflow.models.errors import InputError, whole
from tupleflow.models.network.keys import owners
from tupleflow.models.operators.base import Operator
from tupleflow.models.operators.schema import names, nanoseconds
from tupleflow.models.operators.storage.log import Unread
from tupleflow.models.records.batch import KEY, Batch, Emitted, size

MOST_REPLICAS = 16
_OF_NODES = ("buffer", "service", "service_cv", "latency", "wait", "concurrency", "ordered")


@dataclass(eq=False, kw_only=True)
class Coordinator(Operator):
    """Sends each request to its key's n replicas: the owner, and the next nodes on the ring."""

    store: "Store"
    writes: bool

    @property
    def computes(self) -> bool:
        return True

    def apply(self, batch: Batch) -> Emitted:
        n, nodes = self.store.n, self.store.parallelism
        first = owners((batch[KEY] >> np.uint64(32)).astype(np.uint32), nodes)
        return np.full(size(batch), n), {"node": ((first[:, None] + np.arange(n)) % nodes).ravel()}


@dataclass(eq=False, kw_only=True)
class Store(Operator):
    """Its `input` writes a key, and `queries` read one. Its parallelism is its nodes.

    A node serves writes and reads in separate queues, so a read can overtake a write. Requests for
    a node that is down or full wait as hints, and hold no other node back.
    """

    queries: Any = ()
    n: int = 3  # replicas of a key
    r: int = 1  # replies that a read waits for
    w: int = 1  # acknowledgements that a write waits for
    parallelism: int = 0  # by default n
    read_capacity: float | None = None  # by default that of writes
    repair: float = 0.001  # s that a read takes to mend the replicas that it found behind

    def __post_init__(self) -> None:
        self.n = whole(self.n, "n", most=MOST_REPLICAS)
        self.parallelism = self.parallelism or self.n
        super().__post_init__()

    def prepare(self) -> None:
        self.r, self.w = whole(self.r, "r", most=self.n), whole(self.w, "w", most=self.n)
        self.repair_ticks = nanoseconds(self.repair, "repair", zero=True)
        if self.n > self.parallelism:
            raise InputError(f"n is {self.n}, but it has only {self.parallelism} nodes")
        if not (self.keyed and self.inputs):
            raise InputError("needs an input, and `key` (real columns) or `keys` (synthetic ones)")

    def parts(self) -> list[Operator]:
        parts = self._path(self.name, self.inputs, self.capacity, writes=True)
        if queries := names(self.queries, "queries"):
            capacity = self.read_capacity or self.capacity
            parts += self._path(f"{self.name}_reads", queries, capacity, writes=False)
        return parts

    def _path(self, name: str, inputs: Any, capacity: float | None, writes: bool) -> list[Operator]:
        folder, nodes = self.folder, self.parallelism
        keyed = {"key": self.key, "keys": self.distribution, "hosts": DURABLE}
        coordinator = Coordinator(
            f"{name}_coordinator", folder, input=inputs, store=self, writes=writes, **keyed
        )
        hints = Unread(
            f"{name}_hints",
            folder,
            input=coordinator.name,
            parallelism=nodes,
            key="node",
            grouping="direct",
            hosts=DURABLE,
        )
        servers = StoreNodes(
            name,
            folder,
            input=hints.name,
            parallelism=nodes,
            capacity=capacity,
            overflow="backpressure",
            hosts=self.hosts,
            allow=self.allow,
            memory=self.memory if writes else None,
            **{field: getattr(self, field) for field in _OF_NODES},
        )
        if not self.hosts:
            servers.hosts = servers.made_up_hosts = [f"{self.name}_node_{i}" for i in range(nodes)]
        return [coordinator, hints, servers]


class StoreNodes(Operator):
    """Where the nodes apply writes, or answer reads."""

    transforms = takes_slots = False

    def check(self) -> None:
        if self.downstream:
            raise InputError(f"a store emits nothing, but {self.downstream[0].name!r} reads it")
