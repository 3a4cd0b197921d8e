"""Routes as the kernel reads them: each branch of a table names a station, and its table."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tupleflow.models.jit import Rows
from tupleflow.models.network.groupings import GROUPINGS, Pick
from tupleflow.models.network.network import Output
from tupleflow.models.network.route import Route
from tupleflow.sim.discrete.alias_tables import CERTAIN, alias_table
from tupleflow.sim.discrete.station_table import StationTable
from tupleflow.sim.kernel.state import BRANCH, EXIT

_NO_EDGE = -1
_BY_GROUPING = Route({})


class Branch(NamedTuple):
    target: int  # a slot
    table: int  # at the target
    edge: int
    share: float
    pairs: int = -1  # into an exchange: where the sender's counters begin


Outputs = tuple[tuple[int, int, tuple[Branch, ...]], ...]  # each a pick, an ordinal and branches


@dataclass(frozen=True)
class RouteTables:
    entry: int
    at: Mapping[int, int]  # the table at each station where it may differ from the grouping's


class RoutingTables:
    """Equal tables are stored once, so routes share their common ends."""

    def __init__(self, layout: StationTable) -> None:
        self._layout, self._network = layout, layout.network
        self._routes: WeakKeyDictionary[Route, RouteTables] = WeakKeyDictionary()
        self._known: dict[Outputs, int] = {}
        self._counts: dict[int, int] = {}  # of the branches of the output at each row
        self._unwritten: list[tuple[int, ...]] = [(0,) * 9, (0, 0, 1, CERTAIN, EXIT, 0, 0, 0, 0)]
        self._table: Rows = np.zeros(0, BRANCH)
        self.edges = [_NO_EDGE, _NO_EDGE]  # the edge that each branch enters
        self.avoid(())

    def fresh(self) -> "RoutingTables":
        """A copy for one run."""
        table, other = self.table(), copy(self)
        other._table, other._unwritten, other.edges = table.copy(), [], list(self.edges)
        other._known, other._counts = dict(self._known), dict(self._counts)
        other._routes = WeakKeyDictionary()
        return other

    def table(self) -> Rows:
        """The branches so far. Those handed out before keep their place and their counters."""
        end = len(self.edges)
        if self._unwritten:
            start = end - len(self._unwritten)
            if end > len(self._table):
                self._table = np.resize(self._table, max(end, 2 * start))
            self._table[start:end] = self._unwritten
            self._unwritten = []
        return self._table[:end]

    def avoid(self, down: Collection[int]) -> None:
        """From now on, groupings that may take any edge keep off what leads only to `down`."""
        network, self._dead = self._network, self._network.dead_ends(down)
        self.default = self._along(_BY_GROUPING, reversed(network.order))
        for edge, chain in enumerate(self._layout.chains):
            if chain and chain[0] not in self.default:  # Tuples may be on it all the same.
                self._branch(edge, 1.0, self.default)
        for node in self._layout.inboxes:
            self._door(node, self.default)
        self._routes = WeakKeyDictionary()

    def of(self, route: Route) -> RouteTables:
        if route not in self._routes:
            network, slot = self._network, self._layout.slot
            at = self._along(route, reversed([*route.reach(network)])) if route.shares else {}
            entries = [item for item in route.entry.items() if item[1]]
            entries = [item for item in entries if item[0] not in self._dead] or entries
            branches = tuple(
                Branch(slot[node], at.get(slot[node]) or self.default[slot[node]], _NO_EDGE, share)
                for node, share in entries
            )
            in_turn = len(entries) > 1 and network.nodes[entries[0][0]].operator is not None
            pick = Pick.IN_TURN if in_turn and _even(branches) else Pick.BY_SHARE
            self._routes[route] = RouteTables(self._store(((pick, 0, branches),)), at)
        return self._routes[route]

    def _along(self, route: Route, nodes: Iterable[int]) -> dict[int, int]:
        """The table at each station, given nodes in order from downstream up."""
        at: dict[int, int] = {}
        for node in nodes:
            outputs: list[tuple[int, int, tuple[Branch, ...]]] = []
            for ordinal, output in enumerate(self._network.outputs[node]):
                pick, edges = self._edges(route, output)
                branches = tuple(self._branch(edge, share, at) for edge, share in edges)
                if pick == Pick.ALL:
                    outputs += [(Pick.BY_SHARE, ordinal, (branch,)) for branch in branches]
                else:
                    outputs.append(
                        (pick if len(branches) > 1 else Pick.BY_SHARE, ordinal, branches)
                    )
            at[self._layout.slot[node]] = self._store(tuple(outputs)) if outputs else EXIT
            if node in self._layout.wait_rooms:
                at[self._layout.wait_rooms[node]] = at[self._layout.slot[node]]
        return at

    def _edges(self, route: Route, output: Output) -> tuple[Pick, Sequence[tuple[int, float]]]:
        pick = GROUPINGS[output.grouping].pick
        if chosen := route.chosen(output):
            return Pick.ALL if pick == Pick.ALL else Pick.BY_SHARE, chosen
        every = list(zip(output.edges, output.shares, strict=True))
        taken = route.taken(output) if pick == Pick.BY_SHARE else every
        if output.routable and self._dead:
            nodes = len(self._network.nodes)
            alive = [item for item in taken if nodes + item[0] not in self._dead]
            others = [(edge, 1.0) for edge in output.edges if nodes + edge not in self._dead]
            taken = alive or others or taken
        return pick, taken

    def _branch(self, edge: int, share: float, at: dict[int, int]) -> Branch:
        target, table = self._door(self._network.heads[edge], at)
        pairs = self._layout.pairs[edge].start if edge in self._layout.pairs else -1
        for slot in reversed(self._layout.chains[edge]):
            onward = Branch(target, table, _NO_EDGE, 1.0, pairs)
            at[slot] = self._store(((Pick.BY_SHARE, 0, (onward,)),))
            target, table, pairs = slot, at[slot], -1
        return Branch(target, table, edge, share, pairs)

    def _door(self, node: int, at: dict[int, int]) -> tuple[int, int]:
        """The station to which a node's tuples are sent, and their table there."""
        slot, door = self._layout.slot[node], self._layout.door(node)
        # Only a key's owner can be off the route, if it was expected to get no tuples.
        table = at.get(slot) or self.default[slot]
        if door != slot:
            onward = Branch(slot, table, _NO_EDGE, 1.0)
            table = at[door] = self._store(((Pick.BY_SHARE, 0, (onward,)),))
        return door, table

    def _store(self, outputs: Outputs) -> int:
        if outputs not in self._known:
            self._known[outputs] = len(self.edges)
            for number, (pick, ordinal, branches) in enumerate(outputs, start=1):
                self._write(pick, ordinal, branches, more=number < len(outputs))
        return self._known[outputs]

    def _write(self, pick: int, ordinal: int, branches: Sequence[Branch], more: bool) -> None:
        network, first, count = self._network, len(self.edges), len(branches)
        self.edges += [branch.edge for branch in branches]
        if (only := branches[0]).pairs >= 0:
            # Senders that go in turn start at different receivers.
            shared = self._counts[only.table]
            turn = only.pairs // (shared if network.counts_pairs else 1) % shared
            self._unwritten.append((only.table, only.pairs, 0, 0, turn, 0, more, ordinal, 0))
            return
        self._counts[first] = count
        sender = network.tails[only.edge] if only.edge != _NO_EDGE else None
        in_exchange = sender is not None and network.nodes[sender].exchange is not None
        thresholds, aliases = alias_table([branch.share for branch in branches])
        for at, (target, table, edge, *_) in enumerate(branches):
            alias = only.edge // count % count if pick else first + aliases[at]
            if sender is not None and in_exchange:
                ordinal = edge - network.out_edges[sender][0]
            row = (target, table, count, thresholds[at], alias, pick, more, ordinal, 0)
            self._unwritten.append(row)


def _even(branches: Sequence[Branch]) -> bool:
    shares = [branch.share for branch in branches]
    return max(shares) - min(shares) < 1e-9
