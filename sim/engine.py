"""What a run asks of its engine. Times are seconds, and a station is its index in the network."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from tupleflow.sim.clock import Clock
from tupleflow.sim.load.traffic import Traffic
from tupleflow.sim.metrics.measurement import Cuts, Floats, Measurement, Totals
from tupleflow.sim.metrics.station_index import StationIndex
from tupleflow.sim.parts import Part

Progress = Callable[[float], None]  # hears the share of the run that is done


@dataclass(frozen=True)
class Reading:
    """A station's counters, or their sum over an operator's or a host's. Times are seconds."""

    held: int  # now, waiting or in service
    entered: int
    served: int
    dropped: int
    busy: float
    stalled: float


@dataclass(frozen=True)
class TupleEvent:
    """A tuple arrives at a flow, or a node or an edge is done with one."""

    time: float
    kind: str  # "arrive" or "finish"
    station: str | None  # None for an arrival
    flow: int
    born: float


class Controls(Protocol):
    """How failures, checkpoints, autoscalers and users' processes watch and steer a run."""

    @property
    def index(self) -> StationIndex:
        """Which station each row of the totals is."""

    @property
    def end(self) -> float:
        """When the run ended. One that went to its end notices that a little later."""

    def read(self, name: str) -> Reading: ...

    def totals(self) -> Totals: ...

    def flow_totals(self) -> tuple[float, float, Floats]:
        """The tuples delivered, those dropped, and the histogram of latencies."""

    def offered(self) -> Floats:
        """How many tuples of each flow have arrived."""

    def sent(self) -> Floats:
        """How many of those have entered the network."""

    def held(self) -> int:
        """The tuples in the network, and those that wait to be replayed."""

    def oldest(self) -> float:
        """When the oldest tuple that has yet to leave arrived; infinite if there is none."""

    def has_server(self, station: int) -> bool:
        """Whether it can be given a capacity or a buffer. A plain hand-over cannot."""

    def set_capacity(self, station: int, capacity: float, wait: float) -> None:
        """A node's capacity is on a core of speed 1, and a link's in bit/s."""

    def set_buffer(self, station: int, places: int | None) -> None:
        """None is its own buffer."""

    def take_down(self, stations: Sequence[int]) -> None:
        """Stop them. Call `avoid` next."""

    def empty(self, stations: Sequence[int]) -> int:
        """The tuples at stations that were just taken down are lost. Return how many."""

    def bring_up(self, station: int) -> None:
        """Start it again. Call `set_buffer` next."""

    def avoid(self, down: Collection[int]) -> None:
        """Put the tuples under way on their flows' present routes, which keep off `down`."""

    def pause(self, seconds: float) -> None:
        """Serve nothing for this long from now."""

    def pause_left(self) -> float: ...

    def idle_for(self) -> float:
        """For how long nothing at all will be served."""

    def steady_for(self) -> float:
        """For how long the latencies are known to stay as they are."""
        return 0.0

    def on_tuple(self, hook: Callable[[TupleEvent], None]) -> None: ...


class Engine(Part, Protocol):
    """As a part, it moves the tuples to the new subtasks after a rescale, and it rolls back."""

    env: Clock
    traffic: Traffic
    controls: Controls

    def run(self, cuts: Cuts) -> Measurement:
        """Run to the end, from wherever `env` stands."""

    def close(self) -> None:
        """Free its memory, which its processes would hold until the collector comes."""
        return


def backlog(controls: Controls) -> int:
    """Tuples that have arrived, but have not entered the network."""
    return int((controls.offered() - controls.sent()).sum())
