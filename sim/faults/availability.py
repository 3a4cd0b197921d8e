"""What checkpoints and recurring failures leave of the stations' time, by arithmetic."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tupleflow.models.network.network import Network
from tupleflow.sim.faults.failure import Failure
from tupleflow.sim.metrics.measurement import Floats
from tupleflow.sim.settings import Settings

if TYPE_CHECKING:
    from tupleflow.models.job import Job


class Availability:
    """It errs upward: work that is done twice is left out, and so is a failure that the load could
    go round. A demand of 1 or more therefore shows an overload."""

    def __init__(
        self, network: Network, job: "Job | None", failures: Sequence[Failure], given: Settings
    ) -> None:
        self.overall = 1.0  # the share of the time in which the job as a whole runs
        self._up = np.ones(len(network.stations))
        if stops_all := given.delivery == "exactly_once":
            self.overall -= given.checkpoint_pause / given.checkpoint_interval
        for failure in failures:
            if failure.mtbf is None:
                continue
            up = 1 - failure.down_share * (1 - 1 / failure.slow if failure.slow else 1)
            if stops_all and failure.slow is None:
                self.overall *= 1 if _avoidable(network, job, failure.target) else up
            elif (
                failure.target
                and failure.target in network
                and _waits(network, failure.target, given)
            ):
                self._up[network.find(failure.target)] *= up
        # Groups of stations that have their load to themselves.
        self._groups: list[list[int]] = []
        if job is not None:
            operators = network.operators.items()
            self._groups = [rows for name, rows in operators if job.dag[name].failover is None]
        elif len(network.sources) == 1 and all(len(edges) < 2 for edges in network.out_edges):
            self._groups = [[at] for at in np.flatnonzero(self._up < 1).tolist()]

    def demand(self, rors: Floats) -> Floats:
        """From the RORs that the stations would have if nothing stopped them."""
        demand = rors.copy()
        for group in self._groups:
            demand[group] = np.maximum(rors[group], rors[group].sum() / self._up[group].sum())
        return demand / self.overall


def _avoidable(network: Network, job: "Job | None", target: str | None) -> bool:
    """Whether the target is a host without which the job may go on."""
    if target is None or not network.is_host(target):
        return False
    operators = (network.nodes[at].operator for at in network.find(target))
    return all(
        job and (job.dag[str(o)].failover is not None or job.dag[str(o)].beside) for o in operators
    )


def _waits(network: Network, target: str, given: Settings) -> bool:
    """Whether the tuples that come while the target is down are served later."""
    stations = [network.stations[at] for at in network.find(target)]
    policies = {station.overflow or given.overflow for station in stations}
    return given.delivery != "at_most_once" or policies == {"backpressure"}
