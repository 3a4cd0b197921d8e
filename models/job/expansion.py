"""From operators to stations: a node for each subtask, and the edges and exchanges between them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from tupleflow.models.errors import InputError
from tupleflow.models.network.keys import Keys
from tupleflow.models.network.network import Network
from tupleflow.models.network.stations import MOST_STATIONS, Edge, Exchange, Node
from tupleflow.models.operators.base import Operator

if TYPE_CHECKING:
    from tupleflow.models.job.window_rates import WindowModel

# These send by every edge, or watch how many tuples are on each.
_PAIRWISE = ("broadcast", "two_choices", "shortest_queue")
_MOST_PAIRS = 50_000_000  # under `partial_key`, where each needs a counter


@dataclass(frozen=True)
class Estimate:
    """What routers are told about an operator with content, from a sample of its records."""

    ratio: float | None = None
    keys: Keys | None = None
    cost: float = 1.0  # the mean multiplier of service time
    window: "WindowModel | None" = None  # tells the ratio at other rates
    rate: float | None = None
    tuples: int | None = None


def subtasks_of(
    dag: Mapping[str, Operator],
    estimates: Mapping[str, Estimate],
    hosts: Mapping[str, str],
) -> list[Node]:
    copies = _copies(dag)
    subtasks: dict[str, list[Node]] = {}
    for name, operator in dag.items():
        estimate = estimates.get(name, Estimate())
        fields = {
            "ratio": operator.ratio if estimate.ratio is None else estimate.ratio,
            "keys": estimate.keys or operator.distribution,
            "capacity": operator.capacity and operator.capacity / estimate.cost,
            "stateful": operator.stateful,
            **operator.node_fields(),
        }
        if operator.gather:
            if operator.gather > copies[name] and not estimates:
                raise operator.error(
                    f"gather is {operator.gather}, of only {copies[name]:g} copies"
                )
            fields["ratio"] = 1 / max(copies[name], 1)
        if not operator.inputs:
            fields["rate"] = fields["rate"] or estimate.rate
            fields["tuples"] = fields["tuples"] if estimate.tuples is None else estimate.tuples
        subtasks[name] = [
            Node(subtask, operator=name, host=hosts.get(subtask), **fields)
            for subtask in operator.subtasks
        ]
    return [node for group in subtasks.values() for node in group]


def joined(
    dag: Mapping[str, Operator],
    subtasks: Network,
    host_latency: float,
    apart: Collection[str],
    by_host: bool,
) -> Network:
    """Add the edges. The senders that are set `apart` get one to each of their receivers, and
    `by_host` only those on one host share an exchange."""
    nodes = {name: [subtasks.nodes[at] for at in own] for name, own in subtasks.operators.items()}
    inputs = [
        _Input(operator, sender, nodes[sender], nodes[name], host_latency, apart, by_host)
        for name, operator in dag.items()
        for sender in operator.inputs
    ]
    sizes = Counter({name: len(own) for name, own in nodes.items()})
    pairs: Counter[str] = Counter()
    for each in inputs:
        sizes[each.operator.name] += each.size
        if each.grouping == "partial_key":
            pairs[each.operator.name] += len(each.exchange_of) * len(each.receivers)
    why = " (over limited links, a router needs an edge from each host)" if by_host else ""
    check_size(sizes, what="subtasks and edges" + why)
    check_size(pairs, _MOST_PAIRS, "pairs of a sender and a receiver")
    exchanges = [node for each in inputs for node in each.exchanges]
    edges = [edge for each in inputs for edge in each.edges()]
    return replace(subtasks, nodes=[*subtasks.nodes, *exchanges], edges=edges)


class _Input:
    """How the subtasks of one operator are joined to those of one that it reads."""

    def __init__(
        self,
        operator: Operator,
        upstream: str,
        senders: list[Node],
        receivers: list[Node],
        host_latency: float,
        apart: Collection[str],
        by_host: bool,
    ) -> None:
        self.operator, self.senders, self.receivers = operator, senders, receivers
        self.grouping, self._host_latency = operator.grouping_from(upstream), host_latency
        self._pointwise = self.grouping in ("forward", "rescale")
        # Senders share an exchange if nothing tells their edges apart.
        shared = not (self._pointwise or self.grouping in _PAIRWISE or operator.edge_capacity)
        by_host |= bool(host_latency) or self.grouping == "local_or_shuffle"
        alike: dict[str | None, list[str]] = defaultdict(list)
        for sender in senders if shared and len(receivers) > 1 else ():
            if sender.name not in apart:
                alike[sender.host if by_host else None].append(sender.name)
        self.exchanges: list[Node] = []
        self.exchange_of: dict[str, Node] = {}
        for host, names in alike.items():
            if len(names) > 1:
                name = f"{upstream} to {operator.name}" + (f" from {host}" if host else "")
                self.exchanges.append(node := Node(name, 1, exchange=Exchange(upstream, host)))
                self.exchange_of |= dict.fromkeys(names, node)

    @property
    def size(self) -> int:
        """How many edges it has."""
        tails, heads, shared = len(self.senders), len(self.receivers), len(self.exchange_of)
        if self._pointwise:
            return max(tails, heads)
        return shared + (len(self.exchanges) + tails - shared) * heads

    def edges(self) -> Iterator[Edge]:
        """A sender's flush and latency lie before its exchange, and the host latency behind it."""
        operator = self.operator
        edge = partial(Edge, output=operator.name)
        own = partial(edge, grouping=self.grouping, capacity=operator.edge_capacity)
        for at, sender in enumerate(self.senders):
            if (exchange := self.exchange_of.get(sender.name)) is not None:
                yield edge(sender.name, exchange.name, operator.latency, operator.flush)
                continue
            for receiver in self._receivers_of(at):
                latency = operator.latency + self._crossing(sender.host, receiver)
                yield own(sender.name, receiver.name, latency, operator.flush)
        for node in self.exchanges:
            host = node.exchange.host if node.exchange else None
            for receiver in self.receivers:
                yield own(node.name, receiver.name, self._crossing(host, receiver), 0.0)

    def _receivers_of(self, sender: int) -> list[Node]:
        tails, heads = len(self.senders), len(self.receivers)
        if not self._pointwise:
            return self.receivers
        if tails >= heads:
            return [self.receivers[sender * heads // tails]]
        return self.receivers[-(-sender * heads // tails) : -(-(sender + 1) * heads // tails)]

    def _crossing(self, host: str | None, receiver: Node) -> float:
        return self._host_latency if host != receiver.host else 0.0


def check_size(
    sizes: Mapping[str, int], most: int = MOST_STATIONS, what: str = "subtasks and edges"
) -> None:
    if (total := sum(sizes.values())) > most:
        raise InputError(
            f"{total:,} {what} are past the limit of {most:,}; "
            f"most belong to operator {max(sizes, key=sizes.__getitem__)!r}"
        )


def _copies(dag: Mapping[str, Operator]) -> dict[str, float]:
    """How many tuples of one root reach each operator."""
    reach: dict[str, dict[str, float]] = {}
    for name, operator in dag.items():
        reach[name] = {} if operator.inputs else {name: 1}
        for upstream in operator.inputs:
            sender = dag[upstream]
            spread = operator.parallelism if operator.grouping_from(upstream) == "broadcast" else 1
            for source, count in reach[upstream].items():
                emitted = 1 if sender.gather else count * max(sender.ratio or 1, 1)
                reach[name][source] = reach[name].get(source, 0) + emitted * spread
    return {name: max(counts.values()) for name, counts in reach.items()}
