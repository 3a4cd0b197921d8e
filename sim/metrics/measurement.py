"""What an engine hands over at the end of a run, to be turned into a summary and tables."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.jit import Rows
from tupleflow.models.ticks import SECOND
from tupleflow.sim.metrics.counters import ALIVE, BUSY, SERVED
from tupleflow.sim.metrics.station_index import StationIndex

Floats = NDArray[np.float64]
# Of the times of a run's batches' bounds, those at which its warm-up may end.
Cuts = Callable[[Sequence[float]], Sequence[float]]


@dataclass(frozen=True)
class Totals:
    """Totals from the start up to an instant."""

    time: float
    readings: Floats  # a row for each station, with the columns of `counters`
    planned: Floats  # the integral of each station's planned load
    flows: Rows  # with the fields of FLOW_TOTALS
    histogram: Rows
    offered: Floats  # by each flow
    sent: Floats


@dataclass(frozen=True)
class Measurement:
    index: StationIndex
    warmup: Totals
    end: Totals
    samples: Rows  # SAMPLE, the last of them at the end
    queues: Floats  # for each sample, the tuples at each operator
    peaks: Floats  # the most tuples that each station held
    bounds: Sequence[Totals]  # at the bounds of equal batches, from the fixed warm-up on
    exhausted: NDArray[np.bool_]  # the flows that have no tuple to come
    cpu_s: float
    # By the row of an edge into an exchange, its tuples to each receiver, if they were counted.
    pairs: Mapping[int, Floats] = field(default_factory=dict)
    fluid: bool = False  # it has amounts, which hold no noise from single tuples...
    efficiency: float = 1.0  # ...and whose stations saturate at this share of their capacities

    @property
    def window(self) -> float:
        """Seconds after the warm-up."""
        return self.end.time - self.warmup.time

    @property
    def batch(self) -> float:
        """The seconds of one batch."""
        return self.bounds[1].time - self.bounds[0].time if self.bounds[1:] else math.inf

    @property
    def drained(self) -> bool:
        return bool(
            self.samples["in_flight"][-1] == 0 and (self.end.offered == self.end.sent).all()
        )

    @cached_property
    def readings(self) -> Floats:
        """What the stations counted after the warm-up."""
        return self.end.readings - self.index.widen(self.warmup.readings)

    @cached_property
    def alive(self) -> Floats:
        """Nanoseconds after the warm-up in which each station existed."""
        return np.maximum(self.readings[:, ALIVE], 1e-9)

    @cached_property
    def limited(self) -> NDArray[np.bool_]:
        return np.isfinite(self.index.capacity)

    @cached_property
    def ror(self) -> Floats:
        ror = self.readings[:, BUSY] / self.alive
        return np.where(self.limited, np.minimum(ror, 1), np.nan)

    @cached_property
    def planned_work(self) -> Floats:
        return self.end.planned - self.index.widen(self.warmup.planned)

    @cached_property
    def planned_ror(self) -> Floats:
        load = self.planned_work * SECOND / self.alive
        return np.where(self.limited, load / self.index.capacity, np.nan)

    @property
    def hops(self) -> float:
        return float(self.end.readings[self.limited & ~self.index.is_resource, SERVED].sum())
