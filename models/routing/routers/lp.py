"""The router that solves for all waiting flows at once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tupleflow.models.errors import InputError
from tupleflow.models.routing.ledger import Ledger
from tupleflow.models.routing.options import Routing
from tupleflow.models.routing.prices import Demand, prices_for
from tupleflow.models.routing.programs.optimum import PROVEN, Search
from tupleflow.models.routing.router import STATUSES, Decision, Proof, Router
from tupleflow.models.routing.routers.balanced import Balanced
from tupleflow.models.routing.walker import TooManyWalksError
from tupleflow.models.workload import Flow

if TYPE_CHECKING:
    import pandas as pd


class Optimum(Router):
    """The most accepted rate first, then the lowest top ROR or LBR."""

    def __init__(self, ledger: Ledger, options: Routing, rng: np.random.Generator) -> None:
        super().__init__(ledger, options, rng)
        self._split = options.split or bool(ledger.network.operators)
        if not self._split and not ledger.cache.has_paths:
            raise InputError(
                "routing.split=false keeps each flow to one path, but this network has outputs "
                "that copy a flow or spread it by their grouping"
            )
        self._proof: Proof | None = None  # of all decisions together
        self._demand: Demand = defaultdict(float)

    def place(self, flows: Sequence[Flow]) -> Decision:
        decision = Search(self.ledger, flows, self.options, self._split).decide()
        assert decision.proof is not None
        proof = decision.proof
        if proof.status != "optimal":
            decision = self._or_better(flows, decision, proof)
        if not self._split and decision.proof is not None:
            bound = Search(self.ledger, flows, self.options, split=True).most_rate()
            decision.proof = replace(decision.proof, bound=bound)
        self.ledger.charge_all(flows, decision.routes)
        return decision

    def record(self, flows: Sequence[Flow], decision: Decision) -> None:
        for flow in flows:
            self._demand[flow.source, flow.destination] += flow.rate
        old, new = self._proof, decision.proof
        if old is not None and new is not None:
            status = max(old.status, new.status, key=STATUSES.index)
            new = Proof(status, max(old.gap, new.gap), old.bound + new.bound)
        self._proof = new

    def notes(self) -> list[str]:
        notes = []
        if self._split and not self.options.split:
            notes.append(
                "routing.split=false was ignored: one path would use one subtask of a job."
            )
        if self._proof is not None and self._proof.status in ("unproven", "time_limit"):
            cause = f"at routing.time_limit={self.options.time_limit:g} s"
            if self._proof.status == "unproven":
                cause = "on numerical trouble"
            notes.append(
                f"The LP stopped {cause} with a gap of "
                f"{self._proof.gap:.2%}: its routes fit, but are not proven optimal."
            )
        return notes

    def summary(self) -> dict[str, Any]:
        if (proof := self._proof) is None:
            return {}
        return {"lp_status": proof.status, "lp_gap": proof.gap, "lp_bound": proof.bound}

    def tables(self) -> dict[str, Callable[[], "pd.DataFrame"]]:
        if not self._demand:
            return {}
        network, demand, options = self.ledger.network, dict(self._demand), self.options
        prices = partial(prices_for, network, demand, options.max_ror, options.time_limit)
        return {"shadow_prices": prices}

    def _or_better(self, flows: Sequence[Flow], found: Decision, proof: Proof) -> Decision:
        """A search that was cut short must not do worse than the on-line router."""
        try:
            online = Balanced(self.ledger.draft(), self.options, self.rng).place(flows)
        except TooManyWalksError:
            if all(found.routes):
                return found
            raise InputError(
                f"the LP found no routes in routing.time_limit={self.options.time_limit:g} s: this "
                "job spreads over too many hosts and links. Raise that limit, or use routing=local"
            ) from None

        def merit(decision: Decision) -> tuple[float, float]:
            draft = self.ledger.draft()
            draft.charge_all(flows, decision.routes)
            accepted = sum(f.rate for f, route in zip(flows, decision.routes, strict=True) if route)
            own = draft.ror[: draft.network.first_host]
            cost = draft.ror.max() if self.options.objective == "minmax" else own.sum()
            return accepted, -float(cost)

        ours, theirs = merit(found), merit(online)
        best = online if theirs > ours else found
        if theirs[0] > ours[0] and (shortfall := 1 - theirs[0] / proof.bound) > PROVEN:
            proof = replace(proof, gap=min(proof.gap, shortfall))
        return replace(best, proof=proof)
