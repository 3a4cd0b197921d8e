"""Moving the tuples under way onto a job's new subtasks."""

from collections.abc import Callable

import numpy as np

from tupleflow.models.jit import Rows
from tupleflow.models.network.groupings import GROUPINGS, Pick
from tupleflow.sim.discrete.arrays import Arrays
from tupleflow.sim.discrete.interventions import offer_again
from tupleflow.sim.discrete.station_table import StationTable
from tupleflow.sim.kernel import control
from tupleflow.sim.kernel.state import ENDLESS, SINK, WAIT_ROOM

_ALL_KEYS = 2**32  # With this many owners, the owner of a key is its hash.


def finish_hand_overs(arrays: Arrays, now: int) -> None:
    """Let each stalled sender overfill its receiver, so that no tuple is half sent."""
    stations = arrays.state.stations
    stations["room"][stations["kind"] != SINK] = stations["window"][:] = ENDLESS
    stations["exhausted"] = False
    offer_again(arrays, stations["stalled"].nonzero()[0].tolist(), now)
    arrays.attend()
    arrays.read_journal()


def move(arrays: Arrays, lay_out: Callable[[], None], now: int) -> Callable[[], None]:
    """Take all tuples out, and call `lay_out` for new stations. Return what puts them back in."""
    old, stations, channels = arrays.layout, arrays.state.stations, arrays.state.channels
    items, slots = arrays.tuples()
    tuples, nodes = arrays.state.pool[items], old.node_at[slots]
    order = np.argsort(~tuples["outboxed"], kind="stable")
    tuples, nodes, served = tuples[order], nodes[order], stations["kind"][slots[order]] == WAIT_ROOM
    tuples["ready"][~served & (stations["retention"][slots[order]] == 0)] = now
    flows = stations[arrays.first_flow :]
    sent_marks = np.where(
        flows["channel_count"] > 0, channels["watermark"][flows["first_channel"]], 0
    )
    tallies = arrays.state.tallies[arrays.state.tallies["count"] > 0]

    lay_out()
    new = arrays.layout
    successor = np.zeros(len(stations), np.int64)  # of each old node's slot
    exchanges: dict[str, list[int]] = {}  # before each operator
    for node in old.network.exchanges:
        receiver = old.network.edges[old.network.out_edges[node][0]].output
        exchanges.setdefault(receiver, []).append(node)
    for name, subtasks in old.network.operators.items():
        before, after = _slots(old, name), _slots(new, name)
        successor[before] = after[np.arange(len(before)) % len(after)]
        arrays.state.stations["watermark"][after] = stations["watermark"][before].min()
        mine = np.isin(nodes, subtasks)
        tuples["next"][mine] = successor[np.array(old.slot)[nodes[mine]]]
        # An operator's results may leave from any subtask, but a replayed input needs its owner.
        own = tuples["outboxed"] & tuples["result"] & (tuples["record"] == tuples["origin"])
        waiting = mine & ~own & ~served if len(before) != len(after) else np.zeros_like(mine)
        waiting |= np.isin(nodes, exchanges.get(name, []))  # They have no receiver yet.
        tuples["next"][waiting] = after[_owners(arrays, name, tuples[waiting])]
    tuples["next"][served] = arrays.state.stations["wait_room"][tuples["next"][served]]
    tallies["station"] = successor[tallies["station"]]
    arrays.set_tallies(tallies, len(tuples))

    def put_back() -> None:
        tuples["table"] = arrays.tables_at(tuples["flow"], tuples["next"])
        arrays.make_special(np.unique(tuples["next"][tuples["outboxed"]]).tolist())
        arrays.reserve(len(tuples))
        control.refill(arrays.state, tuples, now)
        for flow in flows["channel_count"].nonzero()[0].tolist():
            arrays.mark(flow, int(sent_marks[flow]), now)
        for flow in arrays.routes:
            arrays.await_arrival(flow, now)

    return put_back


def _slots(layout: StationTable, operator: str) -> Rows:
    return np.array([layout.slot[node] for node in layout.network.operators[operator]])


def _owners(arrays: Arrays, operator: str, tuples: Rows) -> Rows:
    """The new subtask for each tuple that waits at an operator."""
    network = arrays.layout.network
    subtasks = network.operators[operator]
    if not len(tuples):
        return np.zeros(0, np.int64)
    first = network.nodes[subtasks[0]].name
    groupings = {edge.grouping or "shuffle" for edge in network.edges if edge.target == first}
    owners: Rows = np.arange(len(tuples)) % (1 if "global" in groupings else len(subtasks))
    picks, slot = {GROUPINGS[name].pick for name in groupings}, arrays.layout.slot[subtasks[0]]
    if picks & {Pick.HASH, Pick.PARTIAL_KEY}:
        control.find_owners(arrays.state, slot, tuples, len(subtasks), owners)
    elif Pick.DIRECT in picks:
        control.find_owners(arrays.state, slot, tuples, _ALL_KEYS, owners)
        owners = owners.astype(np.uint32) % len(subtasks)
    return owners
