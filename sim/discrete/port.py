"""The interface between the kernel, which times tuples, and a job's content, which fills them.

Content comes in `port.blocks`: `RECORD` rows, and a payload that is opaque here. A block is freed
once no tuple points into it. It has a row for each record at each operator, worked out ahead:

- `count` records are emitted for it; the j-th on the node's k-th output (`Network.outputs`) is row
  `first + k * stride + j`, in the same block. At a destination `count` is the number delivered
  (1 at a sink); at a stateful operator it is 0.
- `key` is the 32-bit key hash for the grouping into that row's operator (`direct`: the subtask).
- `cost` multiplies the service time there, so it is usually 1.
- In a source's rows, `due` is when the record arrives, and `mark` a watermark to follow it, or
  `NO_MARK`. A watermark is any rising integer below `END`.

Times are nanoseconds. Nodes are indices into `port.network.nodes`, flows into `port.flows`.
"""

from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.jit import Rows
from tupleflow.models.network.network import Network
from tupleflow.models.ticks import END, NEVER, NO_MARK
from tupleflow.sim.clock import Clock, Process
from tupleflow.sim.discrete.arrays import Arrays
from tupleflow.sim.discrete.blocks import Blocks
from tupleflow.sim.discrete.replay import Replay
from tupleflow.sim.engine import Reading
from tupleflow.sim.kernel import control
from tupleflow.sim.kernel import state as kernel
from tupleflow.sim.kernel.arrivals import take_arrivals
from tupleflow.sim.parts import Findings, Part
from tupleflow.sim.scenario import Scenario

_POLL = 0.01  # s, and after a second this share of the wait so far


class Content(ABC):
    """What the simulation asks of a job's content."""

    @abstractmethod
    def attach(self, port: "Port") -> None:
        """Begin: call `port.journal` and `port.wake_at`, and start any processes on `port.env`.

        After a rescale it is called again, with the new `port.network`: move keyed state then.
        Everything served has been passed to `served`, and no processes should be started twice.
        """

    @abstractmethod
    def refill(self, flow: int) -> None:
        """Call `port.feed` with the flow's next chunk, or `port.end`."""

    @abstractmethod
    def offered(self, flow: int, now: int) -> int:
        """How many of the flow's records arrived before `now`, fed or not. `now` never falls."""

    @abstractmethod
    def served(self, rows: Rows) -> None:
        """Take `SERVED` rows from the journal, in order of time. It leaves out results."""

    @abstractmethod
    def watermark(self, node: int, watermark: int) -> None:
        """A watermark at or past the node's `wake_at` is at its head, and all before it has been
        passed to `served`. What is emitted now leaves ahead of it. Set `wake_at` anew."""

    @abstractmethod
    def commit(self) -> None:
        """What the sinks have served so far will not be withdrawn."""

    @abstractmethod
    def snapshot(self) -> Any:
        """The operators' state, just after a `commit`. The port itself rewinds the sources and
        `wake_at`: `refill` is never asked for a chunk twice."""

    @abstractmethod
    def restore(self, snapshot: Any) -> None:
        """Go back to the latest snapshot, which may happen more than once."""

    @abstractmethod
    def finish(self) -> Findings:
        """The run is over, at `port.now`, and everything served has been passed to `served`."""


class ArrivalTimes:
    """The times at which a flow's tuples arrive, by its rate, process, size and stop."""

    def __init__(self, cursor: Rows, steps: Rows) -> None:
        self._cursor, self._steps = cursor.copy(), steps

    def take(self, most: int) -> NDArray[np.int64]:
        """The next times. There are fewer than `most` only if the flow, or the run, ends."""
        times = np.empty(most, np.int64)
        return times[: take_arrivals(self._cursor, self._steps, times)]


class Port(Part):
    """What a job's content may do to the simulation."""

    def __init__(
        self,
        env: Clock,
        arrays: Arrays,
        scenario: Scenario,
        content: Content,
        replay: Replay | None,
        read: Callable[[str], Reading],
    ) -> None:
        self.env, self.flows, self.seeds = env, scenario.offer.flows, scenario.seeds
        self.duration = scenario.offer.duration  # s; infinite if the run goes to its end
        self.content, self.read, self._arrays, self._replay = content, read, arrays, replay
        self.blocks = Blocks(arrays, self._pinned)
        self._first_cursors = arrays.state.cursors.copy()
        self._next_result = int(self.seeds.salt("results")[0])
        self.ended: set[int] = set()  # flows whose END is on its way
        self._ending: set[int] = set()
        # For a rewind: the chunks fed since the checkpoint, and those to feed again.
        self._fed: list[tuple[int, int, int]] | None = None
        self._again: dict[int, deque[tuple[int, int]]] = defaultdict(deque)
        self._checkpointed = np.zeros(0, np.int64)
        self._exhausted: set[int] = set()
        arrays.state.flows["fed"], arrays.state.cursors["due"] = True, NEVER
        arrays.journal_readers.append(content.served)
        arrays.handlers |= {kernel.HUNGRY: self.feed_hungry, kernel.WATERMARK: self._wake}

    @property
    def network(self) -> Network:
        return self._arrays.layout.network

    @property
    def now(self) -> int:
        return self.env.ticks

    @property
    def records(self) -> Rows:
        return self._arrays.state.records

    def arrival_times(self, flow: int) -> ArrivalTimes:
        """A new stream of the flow's arrival times, from its first. Each gives the same ones."""
        return ArrivalTimes(self._first_cursors[flow : flow + 1], self._arrays.state.steps)

    def feed(self, flow: int, first: int, count: int) -> None:
        """Give a flow its next records: `count` rows (1 or more) from `first`."""
        if self._fed is not None:
            self._fed.append((flow, first, count))
        state = self._arrays.state
        state.flows["record"][flow], state.flows["record_end"][flow] = first, first + count
        state.cursors["due"][flow] = state.records["due"][first]
        self._arrays.await_arrival(flow, self.now)

    def end(self, flow: int) -> None:
        """The flow's input is over: `END` follows its last record.

        When it is only the run that ends before the next record arrives, neither feed nor end.
        Do the same to hold a flow back, and feed it whenever it may go on.
        """
        self._exhausted.add(flow)
        if self._replay is None:
            self._send_end(flow)
        elif flow not in self._ending:
            self._ending.add(flow)
            self.env.process(self._end_when_settled(flow))

    def mark(self, flow: int, watermark: int) -> None:
        """Send a watermark with no record, behind what the flow has sent so far."""
        self._arrays.mark(flow, watermark, self.now)

    def sent(self, flow: int) -> int:
        """How many records have left the flow."""
        return int(self._arrays.state.cursors["count"][flow])

    def emit(self, node: int, first: int, born: NDArray[np.int64]) -> None:
        """Put results in a node's outbox. They are the `len(born)` rows from `first`, each with a
        `count` of 1. Each takes a service, and is not journalled."""
        arrays = self._arrays
        slot, tuples = arrays.layout.slot[node], np.empty(len(born), kernel.TUPLE)
        flow, seed = int(arrays.state.stations["flow"][slot]), np.uint64(self._next_result)
        control.make_results(tuples, born, first, flow, arrays.table_at(flow, slot), seed)
        self._next_result = (self._next_result + len(born)) % 2**64
        arrays.fill_outbox(slot, tuples, self.now)

    def journal(self, nodes: Sequence[int]) -> None:
        """Pass what these nodes serve to `served`, in batches."""
        self._arrays.journal([self._arrays.layout.slot[node] for node in nodes])

    def read_journal(self) -> None:
        """Call `served` now with whatever is waiting."""
        self._arrays.read_journal()

    def wake_at(self, node: int, watermark: int) -> None:
        """Call `watermark` for the first one at or past this, which may be `END` or `NEVER`."""
        self._arrays.state.stations["wake_at"][self._arrays.layout.slot[node]] = watermark

    def watermark_of(self, node: int) -> int:
        """The last watermark that the node passed on, or `NO_MARK`."""
        return int(self._arrays.state.stations["watermark"][self._arrays.layout.slot[node]])

    def holds(self, nodes: Sequence[int]) -> bool:
        """Whether a tuple is at one of these nodes, or waits to be offered to one again."""
        stations = self._arrays.state.stations
        slots = [self._arrays.layout.slot[node] for node in nodes]
        return bool(stations["held"][[*slots, *stations["retry_line"][slots]]].any())

    # The rest is for the engine.

    def connect(self) -> None:
        """Make freshly laid out stations carry records and markers."""
        arrays, network = self._arrays, self.network
        layout, stations = arrays.layout, arrays.state.stations
        nodes = layout.slot[: len(network.nodes)]
        arrays.make_special([slot for slot in layout.slot if slot])
        stations["content"][[*nodes, *layout.wait_rooms.values()]] = True
        targets = {inbox: [nodes[node]] for node, inbox in layout.inboxes.items()}
        for node, slot in enumerate(nodes):
            if room := layout.wait_rooms.get(node):
                targets[slot], slot = [room], room
            targets[slot] = [layout.entrance(edge) for edge in network.out_edges[node]]
        for chain in layout.chains:
            targets |= {slot: [int(stations["behind"][slot])] for slot in chain}
        for at, flow in enumerate(self.flows):
            targets[arrays.first_flow + at] = [nodes[node] for node in flow.entries(network)]
        channels = [(NO_MARK, 0, 0)]
        for slot, receivers in targets.items():
            stations["first_channel"][slot], stations["channel_count"][slot] = (
                len(channels),
                len(receivers),
            )
            for receiver in receivers:
                channels.append((NO_MARK, receiver, int(stations["in_channel"][receiver])))
                stations["in_channel"][receiver] = len(channels) - 1
                stations["channels_at_low"][receiver] += 1
        arrays.state = arrays.state._replace(channels=np.array(channels, kernel.CHANNEL))
        self.content.attach(self)

    def feed_hungry(self) -> None:
        flows = self._arrays.state.flows
        hungry = (flows["table"] != 0) & (flows["record"] == flows["record_end"])
        for flow in set(hungry.nonzero()[0].tolist()) - self.ended:
            if self._again[flow]:
                self.feed(flow, *self._again[flow].popleft())
            elif flow in self._exhausted:
                self.end(flow)
            else:
                self.content.refill(flow)

    def commit(self) -> None:
        """The run will not go back to before now."""
        self._arrays.read_journal()
        self._checkpointed, self._fed = np.zeros(0, np.int64), None
        self.content.commit()

    def snapshot(self) -> Any:
        self.commit()
        self._checkpointed, self._fed = self.blocks.in_use(), []
        return self.content.snapshot(), frozenset(self.ended)

    def restore(self, snapshot: Any) -> None:
        self.content.restore(snapshot[0])
        self.ended = set(snapshot[1])
        for flow, first, count in reversed(self._fed or []):
            self._again[flow].appendleft((first, count))
        self._fed = []
        self.feed_hungry()

    def findings(self) -> Findings:
        return self.content.finish()

    def _pinned(self) -> Rows:
        """Rows that no tuple points at, but that a rewind or a replay will need."""
        chunks = [first for _, first, _ in self._fed or []]
        chunks += [first for again in self._again.values() for first, _ in again]
        lost: Rows = [] if self._replay is None else self._replay.waiting["origin"]
        return np.concatenate([self._checkpointed, chunks, lost]).astype(np.int64)

    def _wake(self) -> None:
        arrays = self._arrays
        station = arrays.state.stations[arrays.control["woken"]]
        watermark = int(arrays.state.pool["born"][station["head"]])
        arrays.read_journal()
        self.content.watermark(int(station["index"]), watermark)

    def _end_when_settled(self, flow: int) -> Process:
        """A replay after `END` would be too late, so wait until none can come."""
        assert self._replay is not None
        since = self.env.now
        while self._replay.unsettled(flow):
            yield self.env.timeout(_POLL * max(self.env.now - since, 1))
        self._send_end(flow)

    def _send_end(self, flow: int) -> None:
        self.ended.add(flow)
        self.mark(flow, END)
