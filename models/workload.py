"""Workloads: the flows that are offered to a network."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tupleflow.models.arrivals import POISSON, Arrivals, named
from tupleflow.models.errors import InputError, number, whole
from tupleflow.models.network.network import Network
from tupleflow.models.network.stations import CHECKS, MOST_SECONDS, Node
from tupleflow.models.source_traces import Trace, TraceFile, divided, own_traces, starts

MOST_FLOWS = 1_000_000
DEFAULT_RATE = 100.0
_SHORT_BURST = 2000  # tuples

_Play = tuple[Trace, float | None]  # what a source plays, and at which mean tuple/s


@dataclass(frozen=True, eq=False)
class Flow:
    """A request for `rate` tuple/s from `start` until `stop` (s), or until `tuples` are sent."""

    rate: float
    source: str | None = None  # a node or an operator; None is any source
    destination: str | None = None  # None is any destination
    arrivals: Arrivals | str = POISSON
    tuples: int | None = None
    start: float = 0.0
    stop: float | None = None
    name: str = ""
    notes: tuple[str, ...] = ()  # what was assumed in reading its trace

    def __post_init__(self) -> None:
        CHECKS["rate"](self.rate, "a flow's rate")
        number(self.start, "a flow's start", zero=True, most=MOST_SECONDS)
        if self.tuples is not None:
            object.__setattr__(self, "tuples", CHECKS["tuples"](self.tuples, "a flow's tuples"))
        if self.stop is not None and number(self.stop, "a flow's stop", zero=True) < self.start:
            raise InputError(f"a flow stops at {self.stop} s, before its start at {self.start} s")
        object.__setattr__(self, "arrivals", named(self.arrivals))

    @property
    def process(self) -> Arrivals:
        return named(self.arrivals)

    @property
    def end(self) -> float:
        """When its last tuple is expected to arrive (s); infinite if it is unbounded."""
        span = self.process.span
        return min(
            math.inf if self.stop is None else self.stop,
            math.inf if span is None else self.start + span,
            math.inf if self.tuples is None else self.start + self.tuples / self.rate,
        )

    @property
    def flickers(self) -> bool:
        """Whether its bursts are so short that they act as chance does, and not as a load."""
        process = self.process
        return process.random_lengths and self.rate * process.lengths.sum() < _SHORT_BURST

    def entries(self, network: Network) -> list[int]:
        """The nodes at which it may enter."""
        return network.sources if self.source is None else _nodes(network, self.source)

    def exits(self, network: Network) -> list[int]:
        """The nodes at which it may leave."""
        if self.destination is None:
            return network.destinations
        nodes = _nodes(network, self.destination)
        if any(network.out_edges[node] for node in nodes):
            raise InputError(f"a flow cannot end at {self.destination!r}, which has out-edges")
        return nodes


@dataclass(frozen=True)
class Flows:
    """`count` requests at once or, with `request_rate`, requests that come and go."""

    count: int = 5
    rate: float | None = None  # mean tuple/s of each: 100, or an equal share of a trace
    arrivals: Arrivals | str = POISSON
    tuples: int | None = None  # makes flows bounded...
    bounded: int | None = None  # ...all of them, or only this many
    request_rate: float | None = None  # Poisson requests a second
    holding_time: float | None = None  # mean seconds that a flow stays, exponential
    rate_cv: float = 0.0  # rates are lognormal, with this coefficient of variation
    source: str | None = None
    destination: str | None = None
    pairs: bool = False  # each flow draws its own source, and a destination that this reaches

    def flows(self, network: Network, duration: float, rng: np.random.Generator) -> list[Flow]:
        starts = self._starts(duration, rng)
        count, arrivals = len(starts), named(self.arrivals)
        stays = np.full(count, math.inf)
        if self.holding_time is not None:
            stays = rng.exponential(number(self.holding_time, "workload.holding_time"), count)
        rate = DEFAULT_RATE if self.rate is None else self.rate
        if self.rate is None and arrivals.rate:
            rate = arrivals.rate / (count if self.request_rate is None else 1)
        spread = math.log1p(number(self.rate_cv, "workload.rate_cv", zero=True, most=100) ** 2)
        rates = CHECKS["rate"](rate, "workload.rate") * rng.lognormal(
            -spread / 2, math.sqrt(spread), count
        )
        ends = _pairs(network, count, rng) if self.pairs else [(None, None)] * count
        sizes = _sizes(count, self.tuples, self.bounded)
        return [
            Flow(
                float(rates[i]),
                self.source or ends[i][0],
                self.destination or ends[i][1],
                arrivals,
                sizes[i],
                float(starts[i]),
                float(starts[i] + stays[i]) if math.isfinite(stays[i]) else None,
            )
            for i in range(count)
        ]

    def _starts(self, duration: float, rng: np.random.Generator) -> list[float]:
        if self.request_rate is None:
            return [0.0] * whole(self.count, "workload.count", most=MOST_FLOWS)
        expected = number(self.request_rate, "workload.request_rate") * duration
        number(expected, "workload.request_rate times duration", most=MOST_FLOWS)
        return sorted(rng.uniform(0, duration, rng.poisson(expected)).tolist())


@dataclass(frozen=True)
class Sources:
    """One flow at each source node or source operator. One with a `trace` of its own plays that."""

    rate: float | None = None  # tuple/s of each; None is its own, or its share of a trace
    arrivals: Arrivals | str = POISSON
    tuples: int | None = None  # None is each source's own size, if it has one
    bounded: int | None = None  # how many of the sources `tuples` applies to; None is all
    trace: Any = None  # a file that they share, or that has a series for each; as a source's field
    speedup: float = 1.0  # of every recorded trace

    def flows(self, network: Network, duration: float, rng: np.random.Generator) -> list[Flow]:
        nodes = [network.nodes[source] for source in network.sources]
        sources = {node.operator or node.name: node for node in nodes}
        given = {name: node for name, node in sources.items() if node.trace is not None}
        others = {name: node for name, node in sources.items() if name not in given}
        plays = self._own(given) | self._common(others)
        if self.rate is not None and not others and all(t.arrivals.rate for t, _ in plays.values()):
            raise InputError("every source has a trace, so workload.rate sets nothing: use `load`")
        is_idle = self.speedup != 1 and not any(t.arrivals.rate for t, _ in plays.values())
        unused = ("workload.speedup is not used, as there is no recorded trace.",) * is_idle
        sizes = _sizes(len(sources), self.tuples, self.bounded)
        begin = starts({name: trace for name, (trace, _) in plays.items()})
        flows = []
        for (name, node), size in zip(sources.items(), sizes, strict=True):
            trace, rate = plays[name]
            if rate is None:
                raise InputError(f"source {name!r} has no rate: give it one, or set workload.rate")
            notes = trace.notes + unused
            if begin[name] and trace.start is None:
                notes += (f"By its times, the trace of {name!r} begins {begin[name]:,.9g} s in.",)
            tuples = node.tuples if size is None else size
            flows.append(
                Flow(rate, name, None, trace.arrivals, tuples, begin[name], None, name, notes)
            )
        return flows

    def _own(self, sources: dict[str, Node]) -> dict[str, _Play]:
        """A source's rate is the mean of its trace, before `speedup`."""
        plays: dict[str, _Play] = {}
        for name, trace in own_traces({name: node.trace for name, node in sources.items()}).items():
            rate, mean = sources[name].rate, trace.arrivals.rate
            if rate and mean and rate != mean:
                trace = trace.noting(
                    f"Its `rate` scales the trace to a mean of {rate:,.6g} tuple/s."
                )
            played = self._played(name, trace)
            plays[name] = played, (rate or mean) * self.speedup if mean else self._rate or rate
        return plays

    def _common(self, sources: dict[str, Node]) -> dict[str, _Play]:
        """For the sources without a trace of their own."""
        trace, rate = Trace(named(self.arrivals)), self._rate
        streams = {name: node.rate for name, node in sources.items() if not node.fills_table}
        if not sources and (self.trace is not None or trace.arrivals.rate):
            raise InputError(
                "every source has a trace of its own, so none would play the workload's"
            )
        series: dict[str, Trace] = {}
        if self.trace is not None:
            if len(trace.arrivals.lengths):
                raise InputError("the workload has both a trace and arrivals that vary: keep one")
            file = TraceFile.of(self.trace)
            series = {name: self._played(name, own) for name, own in divided(file, streams).items()}
            trace = trace if series else file.read()
        trace = self._played(None, trace)
        rates = {name: rate or node.rate for name, node in sources.items()}
        if trace.arrivals.rate and rate is None:
            rates |= _shared(trace.arrivals.rate, streams)
        steady = Trace(POISSON) if trace.arrivals.span else trace
        plays = {name: (trace if name in streams else steady, rates[name]) for name in sources}
        return plays | {name: (own, rate or own.arrivals.rate) for name, own in series.items()}

    @property
    def _rate(self) -> float | None:
        return None if self.rate is None else CHECKS["rate"](self.rate, "workload.rate")

    def _played(self, source: str | None, trace: Trace) -> Trace:
        """At the workload's speed and spacing, and with notes that say whose it is."""
        trace = trace.faster(self.speedup)
        if trace.arrivals.poisson and not named(self.arrivals).poisson:
            trace = replace(trace, arrivals=replace(trace.arrivals, poisson=False))
        whose = f"Source {source!r}: " if source else ""
        return replace(trace, notes=tuple(whose + note for note in trace.notes))


Workload = Flow | Flows | Sources | Iterable[Flow | Flows | Sources]


def offered_flows(
    workload: Workload, network: Network, duration: float, load: float, rng: np.random.Generator
) -> list[Flow]:
    """List a workload's flows, each with a name and with its rate multiplied by `load`."""
    flows: list[Flow] = []
    for part in workload if isinstance(workload, Iterable) else [workload]:
        flows += [part] if isinstance(part, Flow) else part.flows(network, duration, rng)
    return [
        replace(flow, rate=flow.rate * load, name=flow.name or f"flow_{at}")
        for at, flow in enumerate(flows)
    ]


def _shared(total: float, own: dict[str, float | None]) -> dict[str, float]:
    """A trace's tuple/s, divided in the proportions of the sources' own rates or else equally."""
    if any(own.values()) and (bare := [name for name, rate in own.items() if not rate]):
        raise InputError(
            f"source {bare[0]!r} has no rate to set its share of the trace:"
            " give it one, or set workload.rate"
        )
    whole_weight = sum(rate or 1.0 for rate in own.values())
    return {name: total * ((rate or 1.0) / whole_weight) for name, rate in own.items()}


def _nodes(network: Network, name: str) -> list[int]:
    found = network.find(name)
    if found[0] >= len(network.nodes):
        raise InputError(f"a flow starts and ends at nodes, but {name!r} is an edge")
    return found


def _sizes(count: int, tuples: int | None, bounded: int | None) -> list[int | None]:
    if tuples is None:
        if bounded is not None:
            raise InputError("workload.bounded needs workload.tuples, the size of those flows")
        return [None] * count
    size = CHECKS["tuples"](tuples, "workload.tuples")
    first = count if bounded is None else whole(bounded, "workload.bounded", zero=True)
    return [size if at < first else None for at in range(count)]


def _pairs(
    network: Network, count: int, rng: np.random.Generator
) -> list[tuple[str | None, str | None]]:
    """End points of random walks, so that every pair has a path."""
    pairs: list[tuple[str | None, str | None]] = []
    for source in rng.choice(network.sources, count).tolist():
        node = source
        while edges := network.out_edges[node]:
            node = network.heads[edges[int(rng.random() * len(edges))]]
        pairs.append((network.nodes[source].name, network.nodes[node].name))
    return pairs
