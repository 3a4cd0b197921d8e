"""From operators to stations: a node for each subtask, and the edges and exchanges between them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tupleflow.models.errors import InputError
from tupleflow.models.job.stock import Stock
from tupleflow.models.network.keys import Keys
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
    stock: Stock,
) -> dict[str, list[Node]]:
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
        names = operator.subtasks
        model, rows = (
            Node(names[0], operator=name, **fields),
            zip(names, map(hosts.get, names), strict=True),
        )
        subtasks[name] = stock.copies(name, model, ("name", "host"), rows)
    return subtasks


def joined(
    dag: Mapping[str, Operator],
    nodes: Mapping[str, list[Node]],
    host_latency: float,
    apart: Collection[str],
    by_host: bool,
    stock: Stock,
) -> tuple[list[Node], list[Edge]]:
    """The exchanges and edges between these subtasks. The senders that are set `apart` get an edge
    to each of their receivers, and `by_host` only those on one host share an exchange."""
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
    return exchanges, [edge for each in inputs for edge in each.edges(stock)]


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
        self._upstream = upstream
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
        self.exchange_of: dict[str, str] = {}
        for host, names in alike.items():
            if len(names) > 1:
                name = f"{upstream} to {operator.name}" + (f" from {host}" if host else "")
                self.exchanges.append(Node(name, 1, exchange=Exchange(upstream, host)))
                self.exchange_of |= dict.fromkeys(names, name)

    @property
    def size(self) -> int:
        """How many edges it has."""
        tails, heads, shared = len(self.senders), len(self.receivers), len(self.exchange_of)
        if self._pointwise:
            return max(tails, heads)
        return shared + (len(self.exchanges) + tails - shared) * heads

    def edges(self, stock: Stock) -> list[Edge]:
        """A sender's flush and latency lie before its exchange, and the host latency behind it."""
        operator, crossing = self.operator, self._host_latency

        def made(part: str, rows: list[tuple[str, str, float]], **fields: Any) -> list[Edge]:
            if not rows:
                return []
            model = Edge("", "", output=operator.name, **fields)
            role = self._upstream, operator.name, part
            return stock.copies(role, model, ("source", "target", "latency"), rows)

        shared = [(name, to, operator.latency) for name, to in self.exchange_of.items()]
        direct = [
            (sender.name, to.name, operator.latency + crossing * (sender.host != to.host))
            for at, sender in enumerate(self.senders)
            if sender.name not in self.exchange_of
            for to in self._receivers_of(at)
        ]
        onward = [
            (node.name, to.name, crossing * (node.exchange.host != to.host))
            for node in self.exchanges
            if node.exchange
            for to in self.receivers
        ]
        own = {"grouping": self.grouping, "capacity": operator.edge_capacity}
        sent = made("shared", shared, flush=operator.flush)
        sent += made("direct", direct, flush=operator.flush, **own)
        places = {sender.name: at for at, sender in enumerate(self.senders)}
        sent.sort(key=lambda edge: places[edge.source])
        return sent + made("onward", onward, flush=0.0, **own)

    def _receivers_of(self, sender: int) -> list[Node]:
        tails, heads = len(self.senders), len(self.receivers)
        if not self._pointwise:
            return self.receivers
        if tails >= heads:
            return [self.receivers[sender * heads // tails]]
        return self.receivers[-(-sender * heads // tails) : -(-(sender + 1) * heads // tails)]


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
