"""What a run shows, and how sure that is."""

from dataclasses import dataclass, field

from tupleflow.models.network.stations import Edge, Node, Resource
from tupleflow.sim.metrics.intervals import Interval

PRECISION = 0.05  # half the width of a settled latency's interval, as a share of it
NOTHING_DELIVERED = "nothing was delivered"
NEEDS_TUPLES = "its load is too close to its capacity to tell without engine=compiled"


@dataclass(frozen=True)
class Peak:
    """The highest demand of any station at its own peak, by arithmetic."""

    demand: float
    station: Node | Edge | Resource
    varies: bool  # the load follows a day or a trace, and does not merely end


@dataclass(frozen=True)
class Judgement:
    outcome: str  # keeps_up, loses_tuples, overloaded, not_recovered or undecided
    demand: float  # of the station that has the most
    bounds: Interval  # of that demand
    peak: Peak | None = None
    doubt: str = ""  # why a longer run could have another outcome
    latencies: dict[str, Interval] = field(default_factory=dict)
    unsettled: float = 0.0  # above 1 if a longer run would give better figures
    behind: float = 0.0  # s of mean input that waited at the worst, if it followed a varying load

    @property
    def decided(self) -> bool:
        return not self.doubt
