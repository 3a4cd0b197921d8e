"""How long a run without a `duration` is. Its cost is counted in hops, so a seed fixes it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tupleflow.models.network.network import Network
from tupleflow.models.network.route import Route
from tupleflow.models.network.stations import MOST_SECONDS
from tupleflow.sim.faults.failure import Failure
from tupleflow.sim.load.offered_load import OfferedLoad
from tupleflow.sim.metrics.judgement import NEEDS_TUPLES, NOTHING_DELIVERED, Judgement
from tupleflow.sim.metrics.timescales import BATCHES, FEWEST_BATCHES, Timescales
from tupleflow.sim.settings import Settings

# Budgets, in plain hops.
TO_SETTLE = 4e7  # for the latencies, and for a score of whatever recurs
TO_DECIDE = 4e8  # for the outcome
TO_START = 4e9  # for the least that the model needs
_MOST_HELD = 4e6  # tuples, which a longer run must not pile up

# What other work costs, in plain hops.
_LOGGED_HOP = 5
_REQUEST, _CHECKPOINT, _FIRING, _FAILURE = 2e3, 1e4, 2e4, 1e5
_STEP = 200  # of the fluid engine, with one more for each station
_STEPS_A_PAUSE = 8


@dataclass(frozen=True)
class RunLength:
    """Times are seconds."""

    scales: Timescales
    offer: OfferedLoad
    network: Network
    given: Settings
    failures: Sequence[Failure]
    has_content: bool

    @property
    def recoveries(self) -> list[float]:
        """When each failure that has a set time ends."""
        return [each.at + each.down for each in self.failures if each.at is not None]

    def first(self, shortest: float) -> float:
        """What the model needs, as far as that can be afforded."""
        scales = self.scales
        wanted = scales.covering(max([shortest, *(1.2 * time for time in scales.one_offs)]))
        if wanted <= shortest:
            return wanted
        cost = self.cost(self._planned_hops())
        reached = [1.2 * time for time in scales.one_offs if time * cost < TO_DECIDE]
        score = min(BATCHES * scales.recurrence, TO_SETTLE / cost)
        least = scales.covering(max(shortest, score, *reached), FEWEST_BATCHES + 1)
        affordable = least * cost <= TO_START and least <= MOST_SECONDS
        return least if affordable else scales.warmup + shortest

    def least_cost(self, shortest: float) -> float:
        """Plain hops of the shortest run that shows the whole model."""
        seconds = self.offer.expected
        if self.given.duration is None and not self.offer.to_the_end:
            last = max([0, *self.scales.one_offs, *self.recoveries])
            seconds = self.scales.covering(max(shortest, 1.2 * last), FEWEST_BATCHES + 1)
        return seconds * self.cost(0 if self.given.engine == "fluid" else self._planned_hops())

    def longer(self, judged: Judgement, hops: float, held: float) -> float | None:
        """The duration to try after a run that took so many `hops` and ended with `held` tuples,
        or None if that run will do."""
        duration = self.offer.duration
        recoveries = [1.2 * end for end in self.recoveries]
        if judged.doubt == NEEDS_TUPLES:
            return None
        if not judged.decided:
            least = max([1.5 * duration, *recoveries])
            wanted = max(least, 4 * duration if not recoveries else 2 * duration)
            # It is worth less to see an overload that arithmetic shows, or a first tuple leave.
            minor = judged.outcome == "overloaded" or judged.doubt == NOTHING_DELIVERED
            budget = TO_SETTLE / 4 if minor else TO_DECIDE
        elif judged.unsettled > 1:
            # Intervals need several whole periods.
            least = max(1.5 * duration, (FEWEST_BATCHES + 1) * self.scales.period)
            budget = TO_SETTLE
            wanted = duration * min(max(1.3 * judged.unsettled**2, 2), 30)
        else:
            return None
        most = min(budget / self.cost(hops / duration), MOST_SECONDS / 2)
        if self.given.engine != "fluid":
            most = min(most, duration * _MOST_HELD / max(held, 1))
        longer = self.scales.covering(min(wanted, most), FEWEST_BATCHES + 1)
        return longer if least <= most and longer <= min(2 * most, MOST_SECONDS) else None

    def cost(self, hops: float) -> float:
        """Plain hops for each simulated second, in which the tuples make so many `hops`."""
        given = self.given
        checkpoints = (given.delivery == "exactly_once") / given.checkpoint_interval
        if given.engine == "fluid":
            steps = self.offer.step_rate + _STEPS_A_PAUSE * checkpoints + self.offer.request_rate
            cost = steps * (_STEP + len(self.network.stations))
        else:
            cost = hops + self.offer.tuples / self.offer.expected
            if self.has_content or given.delivery == "at_least_once":
                cost *= _LOGGED_HOP
            cost += _FIRING / (self.scales.window or math.inf)
        cost += _REQUEST * self.offer.request_rate + _CHECKPOINT * checkpoints
        cost += sum(_FAILURE / (each.mtbf + each.down) for each in self.failures if each.mtbf)
        return max(cost, 1e-9)

    def _planned_hops(self) -> float:
        """Hops a second, if all flows followed the groupings."""
        network, offer = self.network, self.offer
        by_source: dict[str | None, float] = defaultdict(float)
        for flow, rate, table in zip(offer.flows, offer.rates, offer.tables, strict=True):
            by_source[flow.source] += rate * (not table)
        entering: dict[int, float] = defaultdict(float)
        for source, flow in {flow.source: flow for flow in offer.flows}.items():
            for node in (nodes := flow.entries(network)):
                entering[node] += by_source[source] / len(nodes)
        rates, capacity = Route(entering).rates(network), network.capacity.tolist()
        return sum(min(rate, capacity[at]) for at, rate in rates.items() if capacity[at] < math.inf)
