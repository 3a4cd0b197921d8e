"""A graph's attributes as the fields of stations, hosts and links, whatever their spelling."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from numbers import Real
from typing import Any

from tupleflow.models.cluster.hardware import HOST_CHECKS, LINK_CHECKS
from tupleflow.models.errors import InputError, some
from tupleflow.models.names import plain, split_unit
from tupleflow.models.network.stations import Edge, Node, settable
from tupleflow.models.topologies.draft import Attributes
from tupleflow.models.units import amount, is_bit_rate, is_rate, with_unit

TUPLE_BYTES = 1000.0
LABELS = ("label", "name")
_FLAGS = ("transform", "ordered")
_WORDS = ("overflow", "service", "grouping", "host", "output", "tier", "trace", *_FLAGS)
_YES_OR_NO = {"yes": True, "no": False, "1.0": True, "0.0": False}
_SILENT = (*LABELS, "id", "key")
_ENDS_IN_UNIT = re.compile(
    r"(.+?)[ _]?([kmgt]?(?:i?b|bytes|bit|bps)(?:/s)?|ms|w|usd)", re.IGNORECASE
)


@dataclass(frozen=True)
class Vocabulary:
    """What the attributes of one kind of thing may be called."""

    noun: str
    fields: Collection[str]
    other_names: Mapping[str, str]
    misspelt: Collection[str]  # fields whose near misses are errors
    hints: Mapping[str, str]  # patterns of unclear names, and the field that each may stand for
    misplaced: Collection[str]  # fields that belong on...
    elsewhere: str

    def meaning(self, key: str) -> tuple[str | None, str]:
        """The field, which may be a misplaced one, and the unit in the name."""
        if plain(key) in self._names:
            return self._names[plain(key)], ""
        name, unit = split_unit(key := unicodedata.normalize("NFKC", key))
        if unit:  # Its letter case tells bits from bytes.
            return self._names.get(name), key.rstrip(" )]")[-len(unit) :]
        found = _ENDS_IN_UNIT.fullmatch(key.strip())
        return (self._names.get(plain(found[1])), found[2]) if found else (None, "")

    def is_misplaced(self, key: str) -> bool:
        return self.meaning(key)[0] in self.misplaced

    def near_miss(self, key: str) -> str | None:
        """`capacty` and `link_bandwidth` stand for a field, but `bandwidthup` is something else."""
        name = split_unit(key)[0]
        for pattern, field in self.hints.items():
            if re.search(pattern, name):
                return field
        alike = {plain(x): x for x in self.misspelt if abs(len(plain(x)) - len(name)) <= 1}
        return next((alike[x] for x in get_close_matches(name, alike, n=1, cutoff=0.8)), None)

    @cached_property
    def _names(self) -> dict[str, str]:
        known = (*self.fields, *self.misplaced)
        others = {name: field for name, field in self.other_names.items() if field in known}
        return {plain(field): field for field in known} | others


_OF_LINKS = {
    **dict.fromkeys(("cap", "linkcapacity"), "capacity"),
    **dict.fromkeys(("linkspeedraw", "speed", "bw", "bitrate"), "bandwidth"),
    "delay": "latency",
    "costpergb": "price_per_gb",
}
_OF_HOSTS = {
    **dict.fromkeys(("core", "cpus", "vcpu", "vcpus", "cpucores", "numcores"), "cores"),
    **dict.fromkeys(("ram", "mem"), "memory"),
    **dict.fromkeys(("priceperhour", "costperhour", "hourlyprice"), "price"),
    "taskslots": "slots",
    "idlepower": "idle_watts",
    "peakpower": "peak_watts",
}
_OF_STATIONS = _OF_LINKS | {"buffersize": "buffer"}
_MISSPELT = ("capacity", "buffer", "overflow", "bandwidth")
_HINTS = {"capacity": "capacity", "bandwidth$": "bandwidth"}

NODES = Vocabulary(
    "node",
    fields=(*settable(Node), "bandwidth"),
    other_names=_OF_STATIONS | {"nodecapacity": "capacity"},
    misspelt=(*_MISSPELT, "ratio", "rate", "wait", "concurrency", "ordered", "bytes"),
    hints=_HINTS,
    misplaced=("latency",),
    elsewhere="edges",
)
EDGES = Vocabulary(
    "edge",
    fields=(*settable(Edge), "bandwidth"),
    other_names=_OF_STATIONS | {"edgecapacity": "capacity"},
    misspelt=(*_MISSPELT, "latency"),
    hints=_HINTS,
    misplaced=("ratio", "rate", "wait", "concurrency"),
    elsewhere="nodes",
)
HOSTS = Vocabulary(
    "host",
    fields=(*HOST_CHECKS, *LINK_CHECKS),  # If a file has no links, each host gives its own.
    other_names={x: field for x, field in _OF_LINKS.items() if x != "speed"} | _OF_HOSTS,
    misspelt=(*HOST_CHECKS, *LINK_CHECKS),
    hints={
        "^(cpu)?speed$": "core_speed",
        "cores$|^cpu(count)?$": "cores",
        "memory$": "memory",
        "slots$": "slots",
        "^cost$": "price",
        "watts$|^power$": "peak_watts",
        "bandwidth$": "bandwidth",
    },
    misplaced=(),
    elsewhere="links",
)
LINKS = Vocabulary(
    "link",
    fields=(*LINK_CHECKS, "capacity"),
    other_names=_OF_LINKS | _OF_HOSTS,
    misspelt=LINK_CHECKS,
    hints={
        "bandwidth$": "bandwidth",
        "latency$|^(rtt|ping)$": "latency",
        "^price$": "price_per_gb",
    },
    misplaced=("cores", "core_speed", "slots", "memory"),
    elsewhere="hosts",
)
Kinds = tuple[Vocabulary, Vocabulary]  # of a graph's nodes, and of its edges
OF_NETWORK: Kinds = NODES, EDGES
OF_CLUSTER: Kinds = HOSTS, LINKS


def is_quantity(key: str, kinds: Iterable[Vocabulary]) -> bool:
    """Whether an attribute of this name is a number to any of these."""
    return any(kind.meaning(key)[0] not in (None, *_WORDS) for kind in kinds)


class Translator:
    """Translates the attributes of one kind of thing, and remembers what it left out."""

    def __init__(self, kind: Vocabulary) -> None:
        self.kind = kind
        self._meanings: dict[str, tuple[str, str] | None] = {}
        self._near: dict[str, str] = {}  # unknown attributes, and what they may stand for

    def fields(self, attributes: Attributes) -> dict[str, Any]:
        given = {key: value for key, value in attributes.items() if not _is_blank(value)}
        fields = self._translated(given)
        for key, meant in self._near.items():
            if key in given and self._stored(meant) not in fields:
                raise InputError(
                    f"unknown attribute {key!r}; did you mean {meant!r}? If not, rename it"
                )
        limit = self._stored("bandwidth")
        return fields | {limit: None} if fields.get(limit) == math.inf else fields

    def notes(self) -> list[str]:
        unused = [str(key) for key, meaning in self._meanings.items() if meaning is None]
        if unused := [key for key in unused if plain(key) not in _SILENT]:
            return [f"These attributes of {self.kind.noun}s are not used: {some(unused, 10)}."]
        return []

    def _stored(self, field: str) -> str:
        return field

    def _translated(self, given: Attributes) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for key, field, value, unit in self._known(given):
            self._put(fields, field, _value(key, field, value, unit))
        return fields

    def _put(self, fields: dict[str, Any], field: str, value: Any) -> None:
        if fields.setdefault(field, value) is not value:
            raise InputError(f"two attributes give its {field}")

    def _known(self, given: Attributes) -> Iterable[tuple[str, str, Any, str]]:
        """Each key with its field, value and unit. A capacity in bit/s is a bandwidth."""
        for key, value in given.items():
            if key not in self._meanings:
                self._meanings[key] = self._meaning(str(key))
            if (meaning := self._meanings[key]) is not None:
                field, unit = meaning
                if field == "capacity" and is_bit_rate(with_unit(value, unit)[1]):
                    field = "bandwidth"
                yield key, field, value, unit

    def _meaning(self, key: str) -> tuple[str, str] | None:
        field, unit = self.kind.meaning(key)
        if field in self.kind.misplaced:
            raise InputError(f"{key!r} belongs on {self.kind.elsewhere}; move or rename it")
        if field is not None:
            return field, unit
        if meant := self.kind.near_miss(key):
            self._near[key] = meant
        return None


class StationTranslator(Translator):
    """A station without a capacity gets one from its bandwidth."""

    def __init__(self, kind: Vocabulary, tuple_bytes: float) -> None:
        super().__init__(kind)
        self._tuple_bits = 8 * tuple_bytes
        self._speeds: Counter[str] = Counter()

    def notes(self) -> list[str]:
        speeds = [
            f"The {key!r} of {count:,} {self.kind.noun}(s) is taken as a speed in bit/s, with"
            f" tuples of {self._tuple_bits / 8:,g} bytes (topology.tuple_bytes)."
            for key, count in self._speeds.items()
        ]
        return speeds + super().notes()

    def _stored(self, field: str) -> str:
        return "capacity" if field == "bandwidth" else field

    def _translated(self, given: Attributes) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        speed = None
        for key, field, value, unit in self._known(given):
            if field == "bandwidth":
                speed = key, value, unit
            else:
                self._put(fields, field, _value(key, field, value, unit))
        if speed and "capacity" not in fields:
            fields["capacity"] = self._capacity(*speed)
        return fields

    def _capacity(self, key: str, value: Any, unit: str) -> Any:
        value, unit = with_unit(value, unit)
        if is_rate(unit) or not isinstance(value, Real):
            return value
        self._speeds[key] += 1
        return amount(key, "bandwidth", value, unit) / self._tuple_bits


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value)


def _value(key: str, field: str, value: Any, unit: str) -> Any:
    if field not in _WORDS:
        return amount(key, field, value, unit)
    value = value.strip() if isinstance(value, str) else value
    return _YES_OR_NO.get(str(value).casefold(), value) if field in _FLAGS else value
