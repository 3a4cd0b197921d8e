"""The runs by which a task tries one load or one size, and how long they are."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tupleflow.experiments.runs.run import Progress, Run
from tupleflow.experiments.tasks.loads import Loads
from tupleflow.models.network.stations import MOST_SECONDS
from tupleflow.sim.metrics.timescales import FEWEST_BATCHES
from tupleflow.sim.output.result import Result

if TYPE_CHECKING:
    from tupleflow.models.job import Job

_SERVICES = 100_000  # at the bottleneck, in a first run...
_HOPS = 3_000_000  # ...unless the whole network would then take more than this...
_FEWEST_SERVICES = 5_000  # ...which must still leave this many
_SHORTEST = 1.0  # s
_LONGEST = 1.5e8  # plain hops of a lengthened run
# Roughly, the fluid engine probes with as many hops as the run has, up to a limit, and with some
# more for each node.
_PROBED, _FOR_A_NODE = 1.2e7, 1e4


@dataclass(frozen=True)
class Trial:
    """A config with some changes. Times are seconds, and costs are plain hops."""

    run: Run
    job: "Job | None"
    changes: dict[str, Any]
    durations: list[float | None]  # each four times the one before; None is to the end
    costs: list[float]  # of a run of each
    whole_cost: float  # of a run that shows the whole model, which the first may be too short for
    hops: float  # that the tuples make in such a run
    delivers: bool  # by arithmetic
    by_chance: bool  # one run may pass where the next does not, however long they are
    repeats_exactly: bool  # other random numbers would change nothing

    @classmethod
    def of(cls, run: Run, job: "Job | None" = None, *, p99: bool, **changes: Any) -> "Trial":
        """`p99` tells whether the latency is to be judged."""
        scenario = run.scenario(job, **changes)
        loads, length, offer = Loads.of(scenario), scenario.length, scenario.offer
        given, once = run.config["duration"], bool(length.scales.one_offs)
        busiest, hops = _rates(loads, offer.tuples / offer.expected)
        fluid = scenario.settings.engine == "fluid"
        wanted = max(min(_SERVICES / busiest, _HOPS / hops), _FEWEST_SERVICES / busiest)
        wanted = max(wanted, _SHORTEST * (p99 or not fluid))
        # A longer run would be another experiment: it would refuse one more of the flows that come
        # and go, or dilute what happens once, such as a failure or an autoscaler's first steps.
        if offer.finite or offer.request_rate or ((once or scenario.processes) and (given or p99)):
            recovered = [1.5 * end for end in length.recoveries if given is None]
            first = None if offer.to_the_end else max([offer.duration, *recovered])
            durations = [first]
        else:
            least = offer.duration if given or scenario.processes else 0
            first = length.first(max(min(wanted, MOST_SECONDS / 2), least))
            most = min(_LONGEST / length.cost(hops), MOST_SECONDS)
            durations = [first, *(d for k in range(1, 9) if (d := first * 4**k) <= most)]
        seconds = first or offer.expected
        probes = fluid * (min(hops * seconds, _PROBED) + _FOR_A_NODE * len(loads.network.nodes))
        costs = [length.cost(hops) * (each or seconds) + probes for each in durations]
        last = max([seconds, *length.scales.one_offs, *length.recoveries])
        needed = 0 if given or first is None else length.scales.covering(last, FEWEST_BATCHES + 1)
        whole_cost = max(costs[0], length.cost(hops) * needed)
        random = offer.bursts or offer.request_rate
        random = random or any(each.mtbf or not each.target for each in scenario.failures)
        exact = fluid and not random
        by_chance = (once or bool(offer.request_rate)) and not exact
        return cls(
            run,
            job,
            changes,
            durations,
            costs,
            whole_cost,
            hops * max(seconds, needed),
            loads.delivers,
            by_chance,
            exact,
        )

    def simulate(self, effort: int, replication: int, progress: Progress) -> Result:
        """A run of the `effort`-th duration, or of the last."""
        duration = self.durations[min(effort, len(self.durations) - 1)]
        return self.run.simulate(
            self.job, duration=duration, replication=replication, progress=progress, **self.changes
        )


def _rates(loads: Loads, offered: float) -> tuple[float, float]:
    """Tuple/s at the busiest node, edge or link, and at all of them that have a capacity.

    A host does not count: the subtasks that share its cores must each be shown to keep up.
    """
    network, rors, rates = loads.network, loads.rors, loads.rates
    edges, links = slice(len(network.nodes), network.first_host), slice(network.first_link, None)
    rors[network.first_host : network.first_link] = 0
    if not rors.any():
        return (offered or 1.0,) * 2
    if rors[links].any():  # Large tuples make a link's load vary, so weigh each by its size.
        bits = 8.0 * network.sizes[network.tails]
        rates[links] /= np.average(bits, weights=bits * rates[edges])
    return float(rates[rors.argmax()]), float(rates[rors > 0].sum())
