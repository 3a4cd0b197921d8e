"""A station's demand: the share of its time that it needs in order to keep up.

It counts the time in which the station serves, is stalled or is paused, and the time that it would
take for the tuples that it has dropped or that wait for it, here or anywhere upstream. Unlike ROR,
it passes 1 under overload, whether queues grow, senders stall or tuples are dropped.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.jit import compiled_bare
from tupleflow.models.ticks import SECOND
from tupleflow.sim.metrics.counters import (
    ALIVE,
    ALONE,
    BUSY,
    DROPPED,
    ENTERED,
    HELD,
    PAUSED,
    SERVED,
    STALLED,
)
from tupleflow.sim.metrics.intervals import student
from tupleflow.sim.metrics.measurement import Floats, Measurement

Indices = NDArray[np.int64]
_CONFIDENCE = 0.995  # of each bound
_FOR_A_CORE = 0.04  # by which the fluid engine may misjudge the wait for one
_FEW = 5  # services, which say little about the next


@dataclass(frozen=True)
class Estimate:
    """A value for each of the present stations, and how far the truth may lie from it."""

    value: Floats
    margin: Floats

    @property
    def low(self) -> float:
        """A lower bound for the highest value."""
        return float((self.value - self.margin).max())

    @property
    def high(self) -> float:
        return float((self.value + self.margin).max())


class Demand:
    """As measured in some `batches` of a run. `offered` has each flow's tuples in each of them."""

    def __init__(
        self,
        measured: Measurement,
        batches: Indices,
        offered: Floats,
        entries: Mapping[int, Mapping[int, float]],
    ) -> None:
        index, bounds = measured.index, measured.bounds
        network = index.network
        self._time = SECOND * (bounds[1].time - bounds[0].time)
        self._readings = [index.widen(totals.readings) for totals in bounds]
        self._rows, self._batches = index.rows, batches
        self._served = self._steps(SERVED).sum(axis=0)
        self._fluid = measured.fluid
        # A subtask that a rescale added on the way has not seen all of the load.
        self._whole = self._steps(ALIVE).sum(axis=0) > 0.999 * self._time * len(batches)

        unsent = offered - np.diff([totals.sent for totals in bounds], axis=0)[batches]
        behind = self._steps(HELD)
        entering = [(flow, *each) for flow, entry in entries.items() for each in entry.items()]
        flows, nodes, parts = np.array(entering).T
        np.add.at(behind.T, nodes.astype(int), (unsent[:, flows.astype(int)] * parts).T)
        served = np.maximum(self._served, 1)
        self._owed = behind / served
        tails, heads = np.array(network.tails, np.int64), np.array(network.heads, np.int64)
        in_order = np.argsort(np.array(network.rank)[tails], kind="stable")
        carried = self._steps(ENTERED).sum(axis=0)[len(network.nodes) : network.first_host]
        shares = carried / np.maximum(np.bincount(heads, carried)[heads], 1)
        _pass_on(self._owed, len(network.nodes), shares, in_order, tails, heads)
        self._owed += self._steps(DROPPED) / served  # These will reach no one downstream.

    def total(self, outages: Floats | None, alike: bool) -> Estimate:
        """`outages` is how much longer than expected each batch was down, if failures recur.
        Batches that are `alike` differ only by chance."""
        work = self._steps(BUSY) + self._steps(STALLED)
        luck = None if outages is None else outages[self._batches]
        return self._estimate(work, self._steps(PAUSED), luck, alike)

    def of_service(self, alike: bool) -> Estimate:
        """The part that arithmetic can plan: serving alone."""
        return self._estimate(self._steps(BUSY), 0.0, None, alike)

    def _steps(self, column: int) -> Floats:
        totals = np.array([readings[:, column] for readings in self._readings])
        return np.asarray((totals[self._batches + 1] - totals[self._batches])[:, self._rows])

    def _estimate(
        self, work: Floats, paused: Floats | float, outages: Floats | None, alike: bool
    ) -> Estimate:
        count, usual = len(work), work.mean(axis=0) / self._time
        shares = (work + paused) / self._time + self._owed * count * usual
        value, degrees, weight = shares.mean(axis=0), count - 1, 1 / count
        errors = shares - value
        if outages is not None:  # Take out the luck of the failures, by regression.
            spread = outages - outages.mean()
            if not (squares := float(spread @ spread)) > 1e-18:
                return Estimate(value, np.full(len(value), np.inf))
            slope = spread @ errors / squares
            value, errors = value - slope * outages.mean(), errors - np.outer(spread, slope)
            degrees, weight = degrees - 1, weight + outages.mean() ** 2 / squares
        served = np.maximum(self._served, np.inf if self._fluid else 1)  # Amounts have no noise.
        error = np.sqrt((errors**2).sum(axis=0) / degrees * weight)
        if not alike and outages is None:  # Their spread is then no noise, but the load's own.
            error = np.minimum(error, usual * np.sqrt(2 / served))
        margin = student(_CONFIDENCE, degrees) * np.maximum(error, usual * _FEW / served)
        if self._fluid:
            crowded = (self._steps(BUSY) - self._steps(ALONE)).mean(axis=0) / self._time
            margin += np.minimum(crowded / 2, _FOR_A_CORE)
        return Estimate(value * self._whole, margin * self._whole)


def expected_tuples(
    starts: Sequence[float], ends: Sequence[float], rates: Sequence[float], times: Sequence[float]
) -> Floats:
    """Each flow's tuples between each two `times`, at its mean rate. Held against these, a run is
    judged by its load, and not by the bursts or the hours that it happened to meet."""
    clipped = np.clip(np.array(times)[:, None], starts, np.maximum(starts, ends))
    return np.asarray(np.diff(clipped, axis=0) * rates)


@compiled_bare
def _pass_on(
    owed: Floats, nodes: int, shares: Floats, edges: Indices, tails: Indices, heads: Indices
) -> None:
    """Add to each station what is owed upstream, by each edge's share of its head's input."""
    for edge in edges:
        for batch in range(len(owed)):
            owed[batch, nodes + edge] += owed[batch, tails[edge]]
            owed[batch, heads[edge]] += shares[edge] * owed[batch, nodes + edge]
