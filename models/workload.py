"""Workloads: the flows that are offered to a network."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tupleflow.models.arrivals import POISSON, Arrivals, named
from tupleflow.models.errors import InputError, number, whole
from tupleflow.models.network.network import Network
from tupleflow.models.network.stations import CHECKS, MOST_SECONDS

MOST_FLOWS = 1_000_000
DEFAULT_RATE = 100.0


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
    """One flow at each source node or source operator."""

    rate: float | None = None  # tuple/s of each; None is its own, or its share of a trace
    arrivals: Arrivals | str = POISSON
    tuples: int | None = None  # None is each source's own size, if it has one
    bounded: int | None = None  # how many of the sources `tuples` applies to; None is all

    def flows(self, network: Network, duration: float, rng: np.random.Generator) -> list[Flow]:
        nodes = [network.nodes[source] for source in network.sources]
        sources = {node.operator or node.name: node for node in nodes}
        arrivals = named(self.arrivals)
        rate = None if self.rate is None else CHECKS["rate"](self.rate, "workload.rate")
        rates = {name: rate or node.rate for name, node in sources.items()}
        tables = {name for name, node in sources.items() if node.fills_table and arrivals.span}
        if arrivals.rate and rate is None:
            rates |= _shared(arrivals.rate, {x: rates[x] for x in rates if x not in tables})
        flows = []
        sizes = _sizes(len(sources), self.tuples, self.bounded)
        for (name, node), size in zip(sources.items(), sizes, strict=True):
            if (own := rates[name]) is None:
                raise InputError(f"source {name!r} has no rate: give it one, or set workload.rate")
            tuples = node.tuples if size is None else size
            process = POISSON if name in tables else arrivals
            flows.append(Flow(own, name, None, process, tuples, name=name))
        return flows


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
