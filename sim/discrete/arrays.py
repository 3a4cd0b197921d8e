"""The kernel's state from Python: building it, running it, and growing it when it asks."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tupleflow.models.errors import InputError
from tupleflow.models.jit import Rows
from tupleflow.models.network.network import Network
from tupleflow.models.network.route import Route
from tupleflow.models.ticks import NEVER
from tupleflow.models.workload import Flow
from tupleflow.sim.discrete.cursors import make_cursors
from tupleflow.sim.discrete.routing_tables import RoutingTables
from tupleflow.sim.discrete.station_table import Defaults, StationTable, blank_stations
from tupleflow.sim.kernel import control
from tupleflow.sim.kernel import state as kernel
from tupleflow.sim.kernel.calendar import rebuild
from tupleflow.sim.kernel.extras import copy_tallies
from tupleflow.sim.kernel.loop import run_events
from tupleflow.sim.kernel.state import KernelState, zeroed
from tupleflow.sim.metrics.counters import BUCKETS
from tupleflow.sim.seeds import Seeds
from tupleflow.sim.settings import Settings

MOST_TUPLES = 20_000_000
FOLD_ABOVE = 1_000_000  # A run that never holds so many tuples keeps each of them as it is.
EVENTS_AT_A_TIME = 1_000_000  # then Python shows progress and sees Ctrl-C
_FIRST_POOL = 1 << 14
_JOURNAL_ROWS = 1 << 16

_NOT_COPIED = {
    "control": "only some of its fields go back",
    "pool": "only its used part is copied",
    "tallies": "only its used rows are copied",
    "calendar": "it is rebuilt from the stations",
    "branches": "routes stay as they are, and their counts include what was done twice",
    "pairs": "its counts include what was done twice",
    "records": "the port keeps the rows that a snapshot points at",
    "journal": "it is read before each snapshot and rollback",
    "steps": "it never changes",
    "keys": "it never changes",
    "sites": "it never changes",
    "toward": "it never changes",
    "cluster": "it is no array",
}
_COPIED = [name for name in KernelState._fields if name not in _NOT_COPIED]
# Fields of a station that a rollback leaves alone: what users and failures have set, and chance.
_SET_FROM_OUTSIDE = ("mean", "upcoming", "window", "rng", "peak")


@dataclass(frozen=True)
class Snapshot:
    time: int
    copies: dict[str, Rows]  # as bytes
    tallies: Rows
    control: Rows


def raw(records: Rows) -> Rows:
    """Speed trick: bytes copy at once, where records copy field by field."""
    return records.view(np.uint8)


def serving(stations: Rows) -> Rows:
    """Which stations' pending event is the end of a service."""
    kind = stations["kind"]
    return ((kind == kernel.SERVER) | (kind == kernel.CORES)) & (stations["due"] != NEVER)


@lru_cache(maxsize=2)
def _laid_out(
    network: Network, defaults: Defaults, may_fail: frozenset[int]
) -> tuple[StationTable, RoutingTables]:
    """Replications of one network share this work."""
    layout = StationTable(network, defaults, may_fail)
    return layout, RoutingTables(layout)


class Arrays:
    """Times are nanoseconds. `state` is replaced whenever one of its arrays is."""

    def __init__(self, flows: Sequence[Flow], end: float, settings: Settings, seeds: Seeds) -> None:
        self._settings, self._seeds = settings, seeds
        self.routes: dict[int, Route] = {}  # of each flow that was admitted
        self.journal_readers: list[Callable[[Rows], None]] = []
        self.handlers: dict[int, Callable[[], None]] = {
            kernel.POOL_FULL: lambda: self.reserve(_FIRST_POOL),
            kernel.JOURNAL_FULL: self.read_journal,
            kernel.TALLIES_FULL: self.renew_tallies,
        }
        self.fan_out = 0  # the most records that content emits for one, summed over operators
        cursors, steps = make_cursors(flows, end, seeds)
        self.state = KernelState(
            control=zeroed(kernel.CONTROL, 1),
            calendar=None,
            stations=None,
            pool=zeroed(kernel.TUPLE, 1),
            branches=None,
            pairs=None,
            flows=zeroed(kernel.FLOW_STATE, len(flows)),
            cursors=cursors,
            steps=steps,
            histogram=np.zeros(BUCKETS, np.int64),
            keys=None,
            records=zeroed(kernel.RECORD, 1),
            channels=zeroed(kernel.CHANNEL, 1),
            tallies=zeroed(kernel.TALLY, 16),
            journal=zeroed(kernel.SERVED, 1),
            **dict.fromkeys(("hosts", "trees", "sites", "toward")),
        )
        self.state.flows["seed"] = seeds.bits("tuples", np.arange(len(flows), dtype=np.uint64))
        self.control = self.state.control[0]
        self.control["retry_limit"] = settings.retry_limit
        self.control["fold_above"] = FOLD_ABOVE

    def lay_out(self, network: Network, may_fail: Collection[int], now: int) -> None:
        """Put empty stations in place. The flows, and what they have counted, stay."""
        given = self._settings
        defaults = Defaults(*(getattr(given, name) for name in Defaults.__dataclass_fields__))
        self.layout, routing = _laid_out(network, defaults, frozenset(may_fail))
        self.routing = routing.fresh()
        self.first_flow = len(self.layout.stations)
        stations = blank_stations(self.first_flow + len(self.state.flows))
        own, flows = stations[: self.first_flow], stations[self.first_flow :]
        raw(own)[:] = raw(self.layout.stations)
        bits = self._seeds.bits
        own["rng"] = bits(f"service from {now}", self.layout.name_hashes)
        own["salt"] = bits("draws", self.layout.operator_hashes) | 1
        own["key_salt"] = bits("keys", self.layout.receiver_hashes) | 1
        if own["flush"].any():  # A delay line's salt is its flush phase.
            own["salt"] = np.where(own["flush"], own["rng"] | 1, own["salt"])
        control.draw_first_services(own)
        flows["kind"] = kernel.FLOW
        flows["salt"] = self.state.flows["seed"] | 1

        slot_bits = (len(stations) - 1).bit_length()
        self.control["slot_bits"], self.control["horizon"] = slot_bits, 2 ** (62 - slot_bits)
        self.control["free"] = self.control["used"] = 0
        self.state = self.state._replace(
            stations=stations,
            calendar=np.zeros(2 << slot_bits, np.int64),
            branches=self.routing.table(),
            pairs=np.zeros(self.layout.pair_count, np.int64),
            keys=self.layout.keys,
            hosts=self.layout.hosts.copy(),
            trees=self.layout.trees.copy(),
            sites=self.layout.sites,
            toward=self.layout.toward,
            cluster=True if network.cluster or self.layout.wait_rooms else None,
        )
        self.reserve(_FIRST_POOL)
        rebuild(self.state, now)

    def advance(self, until: int) -> bool:
        """Run events before `until`. Return False if Python is needed first, at `now`."""
        while run_events(self.state, until, EVENTS_AT_A_TIME, 0) and not self.control["status"]:
            if until - self.control["epoch"] <= self.control["horizon"]:
                return True
            rebuild(self.state, until)
        return False

    def fire(self, slot: int, now: int) -> None:
        """Run one station's event, or resume it if it is stalled."""
        if now - self.control["epoch"] > self.control["horizon"]:
            rebuild(self.state, now)
        if self.control["status"] & kernel.POOL_FULL:
            self.reserve(_FIRST_POOL)
        run_events(self.state, now, 1, slot)

    def attend(self) -> None:
        """Do what the kernel has asked for."""
        while status := int(self.control["status"]):
            bit = status & -status
            self.control["status"] = status ^ bit
            self.handlers[bit]()

    def route(self, flow: int, route: Route) -> None:
        """Send a flow's next tuples by this route."""
        self.routes[flow] = route
        self.state.flows["table"][flow] = self.routing.of(route).entry
        self.state = self.state._replace(branches=self.routing.table())

    def table_at(self, flow: int, slot: int) -> int:
        """The table for a tuple of this flow at this station, on its route or off it."""
        at = self.routing.of(self.routes[flow]).at if flow in self.routes else {}
        return at.get(slot) or self.routing.default[slot]

    def tables_at(self, flows: Rows, slots: Rows) -> Rows:
        pairs, inverse = np.unique(np.stack([flows, slots]), axis=1, return_inverse=True)
        return np.array([self.table_at(*pair) for pair in pairs.T.tolist()], np.uint32)[inverse]

    def await_arrival(self, flow: int, now: int) -> None:
        """Put an idle flow's next tuple on the calendar."""
        due = max(int(self.state.cursors["due"][flow]), self.unpaused(now))
        control.set_due(self.state, self.first_flow + flow, due)

    def mark(self, flow: int, watermark: int, now: int) -> None:
        """Send a watermark behind what the flow has sent so far."""
        self.reserve(0)
        control.mark(self.state, self.first_flow + flow, watermark, self.unpaused(now))

    def unpaused(self, now: int) -> int:
        return max(now, int(self.control["paused_until"]))

    def pause(self, since: int, until: int) -> None:
        """Stop all service between two times. Tuples keep arriving, and delays and waits go on."""
        stations, since = self.state.stations, self.unpaused(since)
        if until > since:
            due = stations["due"]
            due[serving(stations)] += until - since
            stations["busy"][stations["computing"]] -= until - since
            self.state.hosts["since"] += until - since
            np.maximum(due, until, out=due)
            stations["paused"][~stations["stalled"]] += until - since
            self.control["paused_until"] = until
        rebuild(self.state, min(since, until))

    def snapshot(self, now: int) -> Snapshot:
        """Every array is copied whole, unless `_NOT_COPIED` says why it need not be."""
        state = self.state
        copies = {name: raw(getattr(state, name)).copy() for name in _COPIED}
        copies["pool"] = raw(state.pool[: self.control["used"] + 1]).copy()
        return Snapshot(
            now, copies, state.tallies[state.tallies["count"] > 0], state.control.copy()
        )

    def restore(self, saved: Snapshot, now: int) -> None:
        """Go back to a snapshot, as if the run had been paused from then until now."""
        state, until = self.state, self.unpaused(now)
        stations, tables = state.stations.copy(), state.flows["table"].copy()
        for name, copy in saved.copies.items():
            raw(getattr(state, name))[: len(copy)] = copy
        for field in _SET_FROM_OUTSIDE:
            state.stations[field] = stations[field]
        servers = stations["kind"] == kernel.SERVER
        stations["room"] += stations["exhausted"]
        stations["room"] -= state.stations["exhausted"]
        for field in ("kind", "room", "special"):
            state.stations[field][servers] = stations[field][servers]
        for field in ("free", "used", "paused_until"):
            self.control[field] = saved.control[field][0]
        self.set_tallies(saved.tallies, 0)

        admitted_since = (state.flows["table"] == 0) & (tables != 0)
        state.flows["table"] = tables
        flows = state.stations[self.first_flow :]
        flows["due"][admitted_since] = state.cursors["due"][admitted_since]
        self.pause(saved.time, until)

    def idle(self) -> bool:
        stations = self.state.stations
        return bool((stations["due"] == NEVER).all() and not stations["head"].any())

    def tuples(self) -> tuple[Rows, Rows]:
        """Every tuple's or parcel's index in the pool, and its station, queue by queue."""
        items, slots = np.empty((2, int(self.control["used"])), np.int64)
        count = control.list_tuples(self.state, items, slots)
        return items[:count], slots[:count]

    def fill_outbox(self, slot: int, tuples: Rows, now: int) -> None:
        self.make_special([slot])
        self.reserve(len(tuples))
        control.fill_outbox(self.state, slot, tuples, self.unpaused(now))

    def make_special(self, slots: Sequence[int]) -> None:
        """Take servers off the fast path. A sink becomes a server, which can hold tuples."""
        stations = self.state.stations
        for slot in slots:
            if stations["kind"][slot] == kernel.SINK:
                stations["kind"][slot] = kernel.SERVER
                stations["room"][slot] = self.layout.room(int(stations["index"][slot]))
            stations["special"][slot] = True

    def journal(self, slots: Sequence[int]) -> None:
        """Tell the `journal_readers` of all that these stations serve, in rows that are reused."""
        self.make_special(slots)
        self.state.stations["journalled"][slots] = True
        if len(self.state.journal) < _JOURNAL_ROWS:
            self.state = self.state._replace(journal=zeroed(kernel.SERVED, _JOURNAL_ROWS))
            self.control["journal_limit"] = _JOURNAL_ROWS

    def read_journal(self) -> None:
        if count := int(self.control["journalled"]):
            self.control["journalled"] = 0
            for reader in self.journal_readers:
                reader(self.state.journal[:count])

    def reserve(self, more: int) -> None:
        """Make sure that the pool can take `more` tuples, and then any one event."""
        used, pool = int(self.control["used"]), self.state.pool
        if used + more > MOST_TUPLES + _FIRST_POOL:
            raise InputError(
                f"the run would hold more than {MOST_TUPLES:,} tuples at once, which is the limit; "
                "lower the buffers, the retention or the load"
            )
        # One event may make this many copies, and a marker for each station.
        copies = self.layout.most_new_tuples + self.fan_out * self.layout.most_receivers
        spare = copies + len(self.state.stations)
        if used + more + spare >= len(pool):
            pool = zeroed(kernel.TUPLE, min(2 * used, MOST_TUPLES) + more + spare + 1)
            raw(pool[: used + 1])[:] = raw(self.state.pool[: used + 1])
            self.state = self.state._replace(pool=pool)
        self.control["pool_limit"] = len(pool) - spare - 1

    def renew_tallies(self, forgotten: Rows = ()) -> None:
        """Keep the gather nodes' counts only for the roots under way, less the `forgotten`."""
        tallies = self.state.tallies
        roots = self.state.pool["root"][self.tuples()[0]]
        roots = roots[~np.isin(roots, forgotten)]
        kept = tallies[(tallies["count"] > 0) & np.isin(tallies["root"], roots)]
        self.set_tallies(kept, len(roots))

    def set_tallies(self, kept: Rows, tuples: int) -> None:
        """Start the gather nodes' table anew. Its size keeps renewals rare."""
        size = 1 << (4 * max(len(kept), tuples, 1 << 14)).bit_length()
        self.state = self.state._replace(tallies=zeroed(kernel.TALLY, size))
        copy_tallies(kept, self.state.tallies)
        self.control["tallied"] = len(kept)
