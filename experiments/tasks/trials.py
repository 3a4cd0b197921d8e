"""The runs by which a task tries one load or one size, and how long they are."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tupleflow.experiments.runs.run import Progress, Run
from tupleflow.experiments.tasks.loads import Loads
from tupleflow.models.network.stations import MOST_SECONDS
from tupleflow.sim.output.result import Result
from tupleflow.sim.simulation import estimate

if TYPE_CHECKING:
    from tupleflow.models.job import Job

_SERVICES = 100_000  # at the bottleneck, in a first run...
_HOPS = 3_000_000  # ...unless the whole network would then take more than this...
_FEWEST_SERVICES = 5_000  # ...which must still leave this many
_SHORTEST = 1.0  # s
_LONGEST = 1.5e8  # plain hops of a lengthened run


@dataclass(frozen=True)
class Trial:
    """A config with some changes. `plan` is what arithmetic says of it."""

    run: Run
    job: "Job | None"
    changes: dict[str, Any]
    plan: Result
    durations: list[float | None]  # each four times the one before; None is to the end
    cost: float  # plain hops of a run of the first
    by_chance: bool  # one run may pass where the next does not, however long they are

    @classmethod
    def of(cls, run: Run, job: "Job | None" = None, *, p99: bool, **changes: Any) -> "Trial":
        """`p99` tells whether the latency is to be judged."""
        scenario = run.scenario(job, **changes)
        plan, length, offer = estimate(scenario), scenario.length, scenario.offer
        given, once = run.config["duration"], bool(length.scales.one_offs)
        busiest, hops = _rates(Loads.of(scenario))
        wanted = max(min(_SERVICES / busiest, _HOPS / hops), _FEWEST_SERVICES / busiest, _SHORTEST)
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
        cost = length.cost(hops) * (first or offer.expected)
        return cls(run, job, changes, plan, durations, cost, once or bool(offer.request_rate))

    def simulate(self, effort: int, replication: int, progress: Progress) -> Result:
        """A run of the `effort`-th duration, or of the last."""
        if self.run.config["engine"] == "fluid":
            return self.plan
        duration = self.durations[min(effort, len(self.durations) - 1)]
        return self.run.simulate(
            self.job, duration=duration, replication=replication, progress=progress, **self.changes
        )


def _rates(loads: Loads) -> tuple[float, float]:
    """Tuple/s at the busiest node, edge or link, and at all of them that have a capacity.

    A host does not count: the subtasks that share its cores must each be shown to keep up.
    """
    network, rors, rates = loads.network, loads.rors.copy(), loads.rates.copy()
    edges, links = slice(len(network.nodes), network.first_host), slice(network.first_link, None)
    rors[network.first_host : network.first_link] = 0
    if not rors.any():
        return (float(rates[network.sources].sum()) or 1.0,) * 2
    if rors[links].any():  # Large tuples make a link's load vary, so weigh each by its size.
        bits = 8.0 * network.sizes[network.tails]
        rates[links] /= np.average(bits, weights=bits * rates[edges])
    return float(rates[rors.argmax()]), float(rates[rors > 0].sum())
