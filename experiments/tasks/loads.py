"""The planned load of every station, in a fraction of the time that a result's tables take."""

from dataclasses import dataclass

import numpy as np

from tupleflow.models.network.network import Network
from tupleflow.sim.fluid.arithmetic import Arithmetic
from tupleflow.sim.metrics.counters import ENTERED
from tupleflow.sim.metrics.measurement import Floats
from tupleflow.sim.scenario import Scenario


@dataclass(frozen=True)
class Loads:
    network: Network
    rors: Floats  # 0 at a station with no limit
    rates: Floats  # tuple/s, or the load of one of the cluster's resources

    @classmethod
    def of(cls, scenario: Scenario) -> "Loads":
        measured = Arithmetic(scenario).run(lambda times: times[:1])
        rates = measured.readings[:, ENTERED] / measured.window
        return cls(measured.index.network, np.nan_to_num(measured.planned_ror), rates)
