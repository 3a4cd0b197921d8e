"""The planned load of every station, by arithmetic alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tupleflow.models.cluster.hardware import DURABLE
from tupleflow.models.network.network import Network
from tupleflow.sim.clock import Clock
from tupleflow.sim.load.traffic import Traffic
from tupleflow.sim.metrics.measurement import Floats
from tupleflow.sim.scenario import Scenario


@dataclass(frozen=True)
class Loads:
    """Means over the time after a fixed warm-up, in which flows may come and go."""

    network: Network
    work: Floats  # in the unit of each station's capacity
    highest: Floats  # the same at each one's fullest moment
    refused: bool  # some flow was

    @classmethod
    def of(cls, scenario: Scenario) -> "Loads":
        env, offer = Clock(), scenario.offer
        traffic, totals = Traffic(env, scenario, lambda flow, route, first: None), []
        for time in (offer.fixed_warmup, offer.expected):
            if time:
                env.run(env.at(time))
            totals.append(traffic.planned_work(time))
        work = (totals[1] - totals[0]) / (offer.expected - offer.fixed_warmup)
        return cls(traffic.network, work, traffic.peak, bool(traffic.refused))

    @property
    def rors(self) -> Floats:
        """0 at a station with no limit."""
        return self.work / self.network.capacity

    @property
    def rates(self) -> Floats:
        """Tuple/s, or the load of one of the cluster's resources."""
        return self.work / np.where(self.network.work > 0, self.network.work, np.inf)

    @property
    def delivers(self) -> bool:
        ends = self.network.destinations
        return bool((self.rates[ends] * self.network.ratio[ends]).any())


def highest_demands(scenarios: Sequence[Scenario]) -> Floats:
    """Of each station, in any of these scenarios of one network."""
    demands = [each.availability.demand(Loads.of(each).rors) for each in scenarios]
    return np.asarray(np.max(demands, axis=0))


def cores_a_tuple(network: Network) -> Floats:
    """The seconds of a core of speed 1 that a unit of each station's work takes."""
    seconds = np.zeros(len(network.stations))
    seconds[: len(network.nodes)] = [
        1 / node.capacity if node.capacity and node.host != DURABLE else 0 for node in network.nodes
    ]
    return seconds
