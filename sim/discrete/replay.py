"""At-least-once delivery, as in Storm: the root of each lost tuple is sent again."""

import numpy as np

from tupleflow.models.jit import Rows
from tupleflow.sim.clock import Clock, Process
from tupleflow.sim.discrete.arrays import Arrays
from tupleflow.sim.kernel.state import PINNED, TUPLE
from tupleflow.sim.parts import Findings, Part
from tupleflow.sim.seeds import Seeds, name_hashes


class Replay(Part):
    def __init__(self, env: Clock, arrays: Arrays, seeds: Seeds, timeout: float) -> None:
        self._env, self._arrays, self._timeout = env, arrays, timeout
        self.waiting = np.zeros(0, TUPLE)  # one lost tuple for each root, until its time-out
        self._replayed = self._duplicates = 0
        self._roots = self._seen = np.zeros(0, np.uint64)
        self._rng = seeds.generator("replay")
        self._arrays.journal_readers.append(self._count_duplicates)

    def connect(self) -> None:
        """Watch the destinations of freshly laid out stations."""
        layout = self._arrays.layout
        self._arrays.journal([layout.slot[node] for node in layout.network.destinations])
        self._operators = name_hashes(node.operator or "" for node in layout.network.nodes)

    def add(self, lost: Rows, holders: Rows) -> None:
        self._return_results(lost[lost["result"]], holders[lost["result"]])
        lost = lost[~lost["result"]]
        lost = lost[np.sort(np.unique(lost["root"], return_index=True)[1])]
        lost = lost[~np.isin(lost["root"], self.waiting["root"])]
        if len(lost):
            self._pin(lost)
            self.waiting = np.concatenate([self.waiting, lost], dtype=TUPLE)
            self._env.process(self._send_again(len(lost)))

    def unsettled(self, flow: int) -> bool:
        """Whether a tuple of this flow could yet be replayed."""
        under_way = self._arrays.state.pool["flow"][self._arrays.tuples()[0]]
        return bool((under_way == flow).any() or (self.waiting["flow"] == flow).any())

    def findings(self) -> Findings:
        return Findings({"replayed": self._replayed, "duplicates": self._duplicates}, {})

    def _pin(self, lost: Rows) -> None:
        """Keep all that stems from these roots out of parcels, which would hide its duplicates."""
        pool, items = self._arrays.state.pool, self._arrays.tuples()[0]
        lost["form"] = pool["form"][items[np.isin(pool["root"][items], lost["root"])]] = PINNED

    def _return_results(self, lost: Rows, holders: Rows) -> None:
        """A source cannot replay a stateful operator's results. They go back to the node that lost
        them, and stay ahead of its watermarks."""
        layout = self._arrays.layout
        self._put(lost, np.array(layout.slot)[layout.node_at[holders]])

    def _send_again(self, count: int) -> Process:
        yield self._env.timeout(self._timeout)
        roots, self.waiting = self.waiting[:count].copy(), self.waiting[count:]
        roots["ident"], roots["record"] = roots["root"], roots["origin"]
        slots, state = np.zeros(count, np.int64), self._arrays.state
        for flow in np.unique(roots["flow"]).tolist():
            entry, mine = state.branches[state.flows["table"][flow] :], roots["flow"] == flow
            slots[mine] = self._rng.choice(entry["target"][: entry["count"][0]], mine.sum())
        if self._arrays.control[
            "tallied"
        ]:  # A gather must forget them, or it would not pass them again.
            self._arrays.renew_tallies(roots["root"])
        self._put(roots, slots)

    def _put(self, tuples: Rows, slots: Rows) -> None:
        arrays = self._arrays
        tuples["table"] = arrays.tables_at(tuples["flow"], slots)
        for slot in np.unique(slots).tolist():
            arrays.fill_outbox(slot, tuples[slots == slot], self._env.ticks)
        self._replayed += len(tuples)

    def _count_duplicates(self, rows: Rows) -> None:
        """A duplicate is a tuple that a destination or a stateful operator has served before."""
        served = np.concatenate([self._seen, rows["ident"] ^ self._operators[rows["node"]]])
        roots = np.concatenate([self._roots, rows["root"]])
        distinct, first = np.unique(served, return_index=True)
        self._duplicates += len(served) - len(distinct)
        # Only a root that is still under way can come again.
        under_way = self._arrays.state.pool["root"][self._arrays.tuples()[0]]
        alive = np.isin(roots[first], np.concatenate([under_way, self.waiting["root"]]))
        self._seen, self._roots = distinct[alive], roots[first][alive]
