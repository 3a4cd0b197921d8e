"""How slow a model is: what recurs in it, and how long it takes to get going."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from tupleflow.models.network.network import Network
from tupleflow.models.network.usage import usage_of
from tupleflow.sim.faults.failure import Failure
from tupleflow.sim.load.offered_load import OfferedLoad
from tupleflow.sim.settings import Settings

BATCHES = 20
FEWEST_BATCHES = 3  # that have a spread


@dataclass(frozen=True)
class Timescales:
    """Times are seconds, and 0 where the model has no such thing."""

    warmup: float  # as the user fixed it
    fill: float  # until tuples leave at their steady rate
    window: float  # the longest time between two firings
    period: float  # of a load that repeats
    cycle: float  # the longest that repeats exactly: a window, a period or a checkpoint
    recurrence: float  # the longest mean time between things that recur, but for the period
    one_offs: Sequence[float]  # when a flow starts or ends, or a failure begins

    @classmethod
    def of(
        cls,
        network: Network,
        offer: OfferedLoad,
        given: Settings,
        failures: Sequence[Failure],
        window: float,
        fill: float,
    ) -> "Timescales":
        """`window` and `fill` are those of the job's windows."""
        cyclic = {flow.process for flow in offer.flows if flow.process.repeats}
        period = max((each.lengths.sum() for each in cyclic if each.varies), default=0.0)
        bursts = [each.lengths.sum() for each in cyclic if not each.varies]
        checkpoint = given.checkpoint_interval if given.delivery == "exactly_once" else 0.0
        outages = [failure.mtbf + failure.down for failure in failures if failure.mtbf]
        recurrence = max(window, checkpoint, offer.holding_time, *bursts, *outages)
        changes = [] if offer.request_rate else offer.changes  # Requests go on for any duration.
        one_offs = [*changes, *(failure.at for failure in failures if failure.at)]
        # Both are sums or products with a rounding error, which durations would inherit.
        period, window = (float(f"{each:.12g}") for each in (period, window))
        return cls(
            offer.fixed_warmup,
            fill + _longest_delay(network, given.flush),
            window,
            period,
            max(window, period, checkpoint),
            float(recurrence),
            sorted([*one_offs, *([max(offer.ends)] if offer.finite else [])]),
        )

    def covering(self, seconds: float, recurrences: int = BATCHES) -> float:
        """A duration of at least `seconds`, in whole cycles, with so many of all that recurs."""
        least = max(
            seconds - self.warmup,
            self.warmup,
            recurrences * self.recurrence,
            (FEWEST_BATCHES + 1) * self.fill,
            self.period,
        )
        step = self.cycle if BATCHES**2 * self.cycle > least else _round_step(least)
        return float(f"{self.warmup + math.ceil(least / step - 1e-6) * step:.12g}")

    def batch_bounds(self, end: float) -> list[float]:
        """Equal parts of the time up to `end`, each of whole cycles if there are enough."""
        length = end - self.warmup
        cycles = math.floor(length / self.cycle + 1e-6) if self.cycle else 0
        step, count = length / BATCHES, BATCHES
        if FEWEST_BATCHES < cycles < BATCHES**3:
            each = math.ceil(cycles / BATCHES)
            step, count = each * self.cycle, cycles // each
        return [min(self.warmup + at * step, end) for at in range(count + 1)]


@lru_cache(maxsize=4)
def _longest_delay(network: Network, flush: float) -> float:
    """Seconds of latency, flush and waits along the slowest path. `flush` is the default."""
    delays, on_links = [0.0] * len(network.nodes), [0.0] * len(network.edges)
    if network.cluster:
        on_links = usage_of(network).latencies.tolist()
    for node in network.order:
        delays[node] += network.nodes[node].wait or 0
        for at in network.out_edges[node]:
            edge, head = network.edges[at], network.heads[at]
            own = edge.latency + on_links[at] + (flush if edge.flush is None else edge.flush)
            delays[head] = max(delays[head], delays[node] + own)
    return max(delays)


def _round_step(seconds: float) -> float:
    """The unit of the second digit."""
    return 10.0 ** (math.floor(math.log10(seconds)) - 1)
