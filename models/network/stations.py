"""Stations: nodes and edges, and the cores and links that they share on a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, TypeVar

from tupleflow.models.errors import InputError, number, one_of, whole
from tupleflow.models.names import identifiers
from tupleflow.models.network.groupings import GROUPINGS
from tupleflow.models.network.keys import Keys
from tupleflow.models.units import amount

OVERFLOWS = ("backpressure", "drop", "retransmit")
SERVICES = ("exponential", "constant", "lognormal")
MOST_STATIONS = 2_000_000
MOST_RATE = 1e10  # tuple/s: the clock counts nanoseconds
MOST_RATIO = 100_000
MOST_SECONDS = 1e9
MOST_CONCURRENCY = 100_000
SOURCE_BYTES = 1000  # of a tuple, unless its source says otherwise


def _flag(value: object, what: str) -> bool:
    return one_of(value, ("true", "false", "1", "0"), what) in ("true", "1")


def _with_unit(field: str, most: float) -> Callable[[Any, str], float]:
    def check(value: Any, what: str) -> float:
        value = amount(what, field, value) if isinstance(value, str) else value
        return number(value, what, zero=True, most=most)

    return check


# How each field is checked, wherever it is set: on a station, an operator or a whole run.
CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "capacity": partial(number, most=MOST_RATE),
    "buffer": partial(whole, zero=True),
    "overflow": lambda value, what: one_of(value, OVERFLOWS, what),
    "service": lambda value, what: one_of(value, SERVICES, what),
    "service_cv": partial(number, zero=True, most=100),
    "ratio": partial(number, zero=True, most=MOST_RATIO),
    "transform": _flag,
    "rate": partial(number, most=MOST_RATE),
    "trace": lambda value, _: value,  # It is checked when it is read.
    "tuples": partial(whole, zero=True),
    "gather": whole,
    "bytes": _with_unit("bytes", 4e9),
    "wait": _with_unit("wait", MOST_SECONDS),
    "concurrency": partial(whole, most=MOST_CONCURRENCY),
    "ordered": _flag,
    "retention": partial(number, most=MOST_SECONDS),
    "retention_tuples": whole,
    "latency": _with_unit("latency", MOST_SECONDS),
    "flush": _with_unit("flush", MOST_SECONDS),
    "grouping": lambda value, what: one_of(value, GROUPINGS, what),
    "host": lambda value, _: str(value),
    "output": lambda value, _: str(value),
}


@dataclass(slots=True, kw_only=True)
class Station:
    """What nodes and edges share. A field left at None takes the run's setting."""

    capacity: float | None = None  # tuple/s; None is no limit
    buffer: int | None = None  # waiting places, without the tuple in service
    overflow: str | None = None
    service: str | None = None
    service_cv: float | None = None

    def __post_init__(self) -> None:
        for field in settable(type(self)):
            if (value := getattr(self, field)) is not None:
                try:
                    setattr(self, field, CHECKS[field](value, field))
                except InputError as error:
                    raise InputError(f"{self}: {error}") from None


@dataclass(frozen=True)
class Exchange:
    """Marks a node that stands for the edges from each of its senders to each of its receivers.

    It holds no tuple, and takes no time. With it, p senders and q receivers need p + q edges.
    """

    sender: str  # the operator
    host: str | None  # of all its senders, where that matters


@dataclass(slots=True)
class Node(Station):
    name: str
    ratio: float | None = None  # outputs for each input; None is N where `transform`, else 1
    transform: bool | None = None  # None: unless it is a source or a destination
    rate: float | None = None  # a source's own tuple/s
    trace: Any = None  # a source's own traffic over time: see `trace_field`
    tuples: int | None = None  # a bounded source's size
    host: str | None = None
    operator: str | None = None  # the operator that this node is a subtask of
    keys: Keys | None = None  # of the tuples that come in; None is endless and uniform
    gather: int | None = None  # passes only the k-th arrival of each root
    retention: float | None = None  # a log: no limit of places, but loses tuples this old (s)...
    retention_tuples: int | None = None  # ...or the oldest beyond this many
    bytes: float | None = None  # of each tuple that it emits; None is as its input
    wait: float | None = None  # mean s that a tuple waits off the CPU, after its service
    concurrency: int | None = None  # the most tuples in service or in that wait; None is 1
    ordered: bool | None = None  # tuples leave the wait in the order in which they came
    stateful: bool = False  # each result that it emits takes a service too
    fills_table: bool = False  # a source that a join reads whole, before the stream begins
    exchange: Exchange | None = None

    def __str__(self) -> str:
        return f"node {self.name!r}"


@dataclass(slots=True)
class Edge(Station):
    source: str
    target: str
    latency: float = 0.0  # s
    flush: float | None = None  # s between sends
    output: str = ""  # edges of one node with the same label form one output
    grouping: str | None = None  # of that output; None is shuffle

    @property
    def name(self) -> str:
        return f"{self.source} -> {self.target}"

    def __str__(self) -> str:
        return f"edge {self.name!r}"


@dataclass(slots=True)
class Resource(Station):
    """What stations share: a host's `cores`, one direction of a `link`, or all the `traffic`
    between hosts. Its capacity is in cores of speed 1, or in bit/s."""

    kind: str
    label: str  # as users know it, which may be the name of a node or an edge too

    @property
    def name(self) -> str:
        return f"{self.kind} of {self.label}"

    def __str__(self) -> str:
        return f"{'host' if self.kind == 'cores' else self.kind} {self.label!r}"


S = TypeVar("S", bound=Station)
_SETTABLE: dict[type[Station], tuple[str, ...]] = {
    kind: tuple(field.name for field in fields(kind) if field.name in CHECKS)
    for kind in (Node, Edge)
} | {Resource: ()}


def settable(kind: type[Station]) -> tuple[str, ...]:
    """The fields of a node or an edge that a file or `+set` can give."""
    return _SETTABLE[kind]


def keys_of(stations: Sequence[Node | Edge | Resource]) -> list[str]:
    """A unique plain identifier for each. That of an edge is made of those of its ends."""
    names = [station.name for station in stations if isinstance(station, Node)]
    nodes = dict(zip(names, identifiers(names), strict=True))

    def stem(station: Node | Edge | Resource) -> str:
        if isinstance(station, Edge):
            return f"{nodes[station.source]}__{nodes[station.target]}"
        return nodes[station.name] if isinstance(station, Node) else station.name

    return identifiers(map(stem, stations))


def copied(model: S, fields: Sequence[str], values: Sequence[Any]) -> S:
    """`model` with other values of some fields. Speed trick: nothing is checked."""
    station = object.__new__(type(model))
    for name in model.__dataclass_fields__:
        setattr(station, name, getattr(model, name))
    for name, value in zip(fields, values, strict=True):
        setattr(station, name, value)
    return station
