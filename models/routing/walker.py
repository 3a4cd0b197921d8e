"""The base of the routers that place one flow at a time, by a search in compiled code."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from tupleflow.models.errors import InputError
from tupleflow.models.network.route import Route
from tupleflow.models.routing import walks
from tupleflow.models.routing.ledger import Ledger
from tupleflow.models.routing.options import Routing
from tupleflow.models.routing.records import Floats, Indices
from tupleflow.models.routing.router import SlicingRouter
from tupleflow.models.routing.sharing import TALLY, Shared
from tupleflow.models.workload import Flow

BUFFER_PLACES = 8192  # beyond those of one walk over every station
MOST_FRESH_ARCS = 10_000_000  # on a cluster: that are priced ahead for all slices of a flow
MOST_WALKED_ARCS = 4e9  # on a cluster: that all slices of a flow look at, in about a minute
_ENDS = attrgetter("source", "destination")

Search = Callable[..., int]


class TooManyWalksError(InputError):
    """The slices of a job would take too long to route."""


class Walker(SlicingRouter):
    """Gives consecutive flows with the same source and destination to one compiled search.

    The search writes the stations of each route, and the tuple/s into them, to two buffers.
    """

    rule: int

    def __init__(self, ledger: Ledger, options: Routing, rng: np.random.Generator) -> None:
        super().__init__(ledger, options, rng)
        self._stations = np.empty(len(ledger.accounts) + BUFFER_PLACES, np.uint32)
        self._gains = np.empty(len(self._stations))
        self._visits = np.zeros(len(ledger.network.nodes), walks.VISIT)
        self._seed = np.zeros(1, np.uint64)
        self._rate, self._end = np.empty(1), np.empty(1, np.uint32)  # of a flow that comes alone
        self._period = 1
        self._tallies = np.zeros(len(ledger.accounts) if ledger.network.cluster else 0, TALLY)
        self._tallies["price"] = 1
        self._taken = np.zeros(len(ledger.network.resources) + 1, np.uint32)

    @property
    def _shared(self) -> Shared | None:
        terms = self.ledger.cache.terms
        return None if terms is None else Shared(*terms, self._tallies, self._taken)

    def search(
        self, ledger: Ledger, flow: Flow, entries: Indices
    ) -> tuple[Search, tuple[Any, ...]]:
        """The compiled function for this flow, and the arguments that are its own."""
        return walks.walk_each, (
            self._visits,
            self.rule,
            self._seed,
            bool(ledger.network.operators),
            self._shared,
            self._period,
        )

    def place_whole(self, flows: Sequence[Flow]) -> list[Route | None]:
        if len(flows) == 1:
            return [self._place_alone(flows[0])]
        routes: list[Route | None] = []
        cache, charges = self.ledger.cache, self.ledger.charges
        for _, group in groupby(flows, _ENDS):
            run = list(group)
            waiting = iter(run)
            for ends in self._fill_buffers(
                self.ledger, run[0], np.array([f.rate for f in run], float)
            ):
                walked = cache.walked(self._stations, self._gains, ends)
                for (route, footprint), flow in zip(walked, waiting, strict=False):
                    routes.append(route)
                    if footprint is not None:
                        charges[flow].append(footprint)
        return routes

    def place_slices(self, draft: Ledger, flow: Flow, count: int) -> Floats:
        total = np.zeros(len(draft.accounts))
        if self._shared is not None:
            self._period = 1 + count * len(draft.network.edges) // MOST_FRESH_ARCS
        for ends in self._fill_buffers(draft, flow, np.full(count, flow.rate / count)):
            if self._shared is not None and not total.any():
                self._check_work(self._stations[: ends[-1]], count / len(ends))
            total += np.bincount(self._stations[: ends[-1]], self._gains[: ends[-1]], len(total))
        return total

    def _check_work(self, walked: Indices, times: float) -> None:
        """Refuse a flow that needs so many `times` the work of its first walks."""
        nodes = self.ledger.cache.nodes
        passed = nodes[walked[walked < len(nodes)]]
        if (arcs := times * int((passed["end"] - passed["first"]).sum())) > MOST_WALKED_ARCS:
            raise TooManyWalksError(
                f"routing={self.options.name} would look at {arcs:,.0f} edges, past the limit of "
                f"{MOST_WALKED_ARCS:,.0f}: each slice of this job spreads over many hosts, and on "
                "from each of them. Use routing=local, or links with no bandwidth"
            )

    def _place_alone(self, flow: Flow) -> Route | None:
        """Speed trick: on a small network, batching a single flow costs more than its search."""
        ledger, stations, gains = self.ledger, self._stations, self._gains
        search, state, own = self._prepared(ledger, flow)
        self._rate[0] = flow.rate
        search(*state, self._rate, 0, stations, gains, self._end, *own)
        route, footprint = ledger.cache.walked(stations, gains, self._end.tolist())[0]
        if footprint is not None:
            ledger.charges[flow].append(footprint)
        return route

    def _prepared(
        self, ledger: Ledger, flow: Flow
    ) -> tuple[Search, tuple[Any, ...], tuple[Any, ...]]:
        """The search, and its arguments before and after those of the flows and the buffers."""
        entries, cache = ledger.entries(flow), ledger.cache
        state = cache.nodes, cache.arcs, ledger.accounts, ledger.access(flow), entries
        search, own = self.search(ledger, flow, entries)
        return search, state, own

    def _fill_buffers(self, ledger: Ledger, flow: Flow, rates: Floats) -> Iterator[list[int]]:
        """Place all flows. Whenever the buffers are full, yield where each route ends in them."""
        search, state, own = self._prepared(ledger, flow)
        done, ends = 0, np.empty(len(rates), np.uint32)
        while done < len(rates):
            start, done = done, search(*state, rates, done, self._stations, self._gains, ends, *own)
            yield ends[start:done].tolist()
