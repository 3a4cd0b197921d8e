"""The router that takes the cheapest path, under a cost that grows exponentially with ROR.

The cost is that of Aspnes et al. for on-line routing of virtual circuits.
"""

from functools import cached_property
from typing import Any

import numpy as np

from tupleflow.models.routing import labels, one_pass, walks
from tupleflow.models.routing.ledger import Ledger
from tupleflow.models.routing.records import Floats, Indices, Records
from tupleflow.models.routing.walker import Search, Walker
from tupleflow.models.workload import Flow


class Balanced(Walker):
    """Refuses only if no path fits. Where flows fan out, or on a cluster, it walks by the cost
    still to come."""

    rule = walks.LOOKING_AHEAD
    _quoted: tuple[dict[int, float], tuple[Records, Records, Floats]] | None = None

    def search(
        self, ledger: Ledger, flow: Flow, entries: Indices
    ) -> tuple[Search, tuple[Any, ...]]:
        if ledger.network.operators or ledger.network.cluster or not ledger.cache.has_paths:
            return super().search(ledger, flow, entries)
        gains = ledger.cache.gains
        if gains is None or (flow.source is not None and (gains[entries] != 1).any()):
            return labels.cheapest_each, self._labels
        if self._quoted is None or self._quoted[0] != ledger.changed:
            self._quoted = dict(ledger.changed), self._quotes(gains)
        return one_pass.cheapest_each, self._quoted[1]

    @cached_property
    def _labels(self) -> tuple[Records, Indices, Records]:
        size = len(self.ledger.network.nodes)
        memos = np.full(len(self.ledger.accounts), np.nan, labels.MEMO)
        return np.empty(size * labels.MOST_LABELS, labels.LABEL), np.zeros(size, np.uint32), memos

    def _quotes(self, gains: Floats) -> tuple[Records, Records, Floats]:
        accounts = self.ledger.accounts
        quotes = np.zeros(len(accounts), one_pass.QUOTE)
        scale = np.where(accounts["capacity"] > 0, accounts["scale"], 0)
        weights, quotes["kind"] = np.unique(gains * accounts["work"] * scale, return_inverse=True)
        quotes["gain"], quotes["price"] = gains, 1
        kinds = np.zeros(len(weights), one_pass.KIND)
        kinds["weight"] = weights
        return quotes, kinds, np.empty(len(self.ledger.network.nodes))
