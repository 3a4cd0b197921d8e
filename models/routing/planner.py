"""The routing of one run: all that a simulation calls."""

from collections.abc import Callable, Collection, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from tupleflow.models.network.network import Network
from tupleflow.models.network.route import Route
from tupleflow.models.routing.ledger import Ledger
from tupleflow.models.routing.network_cache import with_assumed_ratio
from tupleflow.models.routing.options import ROUTERS, RouterLike, Routing
from tupleflow.models.routing.records import Floats
from tupleflow.models.routing.router import Decision, Router
from tupleflow.models.routing.tables import ledger_tables
from tupleflow.models.workload import Flow

if TYPE_CHECKING:
    import pandas as pd

MOST_KEPT_DECISIONS = 8


class Planner:
    """Admits and releases flows on a network, by one router."""

    def __init__(
        self,
        network: Network,
        router: RouterLike | None = None,
        rng: np.random.Generator | None = None,
    ) -> None:
        self.network, self.options = network, Routing.of(router)
        options = self.options
        self.ledger = Ledger(network, options.max_ror)
        self._ledgers = [self.ledger]  # The router plans on the last.
        if options.assume_ratio is not None:
            believed = with_assumed_ratio(network, options.assume_ratio)
            self._ledgers.append(Ledger(believed, options.max_ror))
        module, name = ("custom:Custom" if options.router else ROUTERS[options.name]).split(":")
        kind = getattr(import_module(f"{__package__}.routers.{module}"), name)
        self._router: Router = kind(self._ledgers[-1], options, rng or np.random.default_rng(0))
        self.unfit = 0.0  # on a job: the largest share of a flow that has fitted nowhere
        self._started = False

    @property
    def load(self) -> Floats:
        """The planned tuple/s of load on each station, at the true ratios."""
        return self.ledger.load

    def admit(self, flows: Sequence[Flow]) -> list[Route | None]:
        """Route and charge the flows that arrive at one instant. None is a refusal."""
        if not flows:
            return []
        decision = self._decide(flows)
        if self._router.ledger is not self.ledger:
            self.ledger.charge_all(flows, decision.routes)
        # A flow that does not fit during a failure does not show that the job is too small.
        if decision.unfit > self.unfit and not self.ledger.down:
            self.unfit = decision.unfit
        self._router.record(flows, decision)
        return list(decision.routes)

    def charge(self, flow: Flow, route: Route) -> None:
        """Charge a route, whether it fits or not."""
        for ledger in self._ledgers:
            ledger.charge(flow, route)

    def release(self, flow: Flow) -> None:
        for ledger in self._ledgers:
            ledger.release(flow)

    def reaches(self, route: Route, stations: Collection[int]) -> bool:
        return not set(self.ledger.cache.footprint(route)[0].tolist()).isdisjoint(stations)

    def set_capacity(self, station: int, capacity: float) -> None:
        """Change a station's tuple/s for later decisions. Routers avoid a station at 0."""
        for ledger in self._ledgers:
            ledger.set_capacity(station, capacity)

    def set_cpu(self, capacities: Mapping[int, float]) -> None:
        for ledger in self._ledgers:
            ledger.set_cpu(capacities)

    @property
    def notes(self) -> list[str]:
        """Sentences on what was assumed, or could not be done."""
        notes = self._router.notes()
        if self.options.assume_ratio is not None:
            notes.append(
                f"Routes were planned as if N were {self.options.assume_ratio:g}; "
                "the loads shown are those of the true ratios."
            )
        if self.unfit:
            notes.append(
                f"Up to {100 * self.unfit:.3g}% of a source's flow fitted nowhere within "
                f"routing.max_ror={self.options.max_ror:g}. A job refuses no input, so that part "
                "kept its groupings."
            )
        return notes

    def summary(self) -> dict[str, Any]:
        """The router's own keys for the run's summary."""
        return self._router.summary()

    def tables(self) -> dict[str, Callable[[], "pd.DataFrame"]]:
        """Functions that make tables of the ledger as it stands now, and the router's own."""
        return ledger_tables(self.ledger) | self._router.tables()

    def _decide(self, flows: Sequence[Flow]) -> Decision:
        """Ask the router, or reuse an earlier replication's first decision on the same flows."""
        ledger, first = self._router.ledger, not self._started
        self._started = True
        ledger.settle()
        if not (first and self._router.repeatable) or ledger.charges or ledger.changed:
            return self._router.place(flows)
        kept: dict[object, Decision] = ledger.cache.decisions
        question = (self.options, tuple([(f.rate, f.source, f.destination) for f in flows]))
        if (decision := kept.get(question)) is not None:
            ledger.charge_all(flows, decision.routes)
            return decision
        if len(kept) == MOST_KEPT_DECISIONS:
            del kept[next(iter(kept))]
        decision = kept[question] = self._router.place(flows)
        return decision
