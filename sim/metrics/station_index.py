"""Every station that a run has had. A rescale adds and retires some; measurements go by name."""

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.network.network import Network


class StationIndex:
    """A station's row is its index in the first network, or else the order in which it came."""

    def __init__(self, network: Network) -> None:
        self.network = network  # the present one
        self.stations, self.capacity = network.stations, network.capacity
        self.rows: NDArray[np.int64] = np.arange(len(self.stations))  # of the present stations
        self.is_node = self.rows < len(network.nodes)
        self.is_resource = self.rows >= network.first_host
        self.operators = network.operators  # the rows of each one's subtasks
        self._keys: list[str] | None = None

    @property
    def keys(self) -> list[str]:
        return self._keys or self.network.keys

    def enrol(self, network: Network) -> None:
        known = {station.name: row for row, station in enumerate(self.stations)}
        new = [at for at, station in enumerate(network.stations) if station.name not in known]
        known |= {network.stations[at].name: len(known) + i for i, at in enumerate(new)}
        self._keys = self.keys + [network.keys[at] for at in new]
        self.stations = self.stations + [network.stations[at] for at in new]
        self.capacity = np.append(self.capacity, network.capacity[new])
        self.is_node = np.append(self.is_node, np.array(new, int) < len(network.nodes))
        self.rows = np.array([known[station.name] for station in network.stations])
        self.is_resource = np.append(self.is_resource, np.zeros(len(new), bool))
        self.capacity[self.rows] = network.capacity  # A subtask may have moved to other cores.
        for row, station in zip(self.rows.tolist(), network.stations, strict=True):
            self.stations[row] = station
        self.operators = {
            name: sorted({*rows, *self.rows[network.operators[name]].tolist()})
            for name, rows in self.operators.items()
        }
        self.network = network

    def widen(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Pad values that were taken earlier with zeros for the stations that came since."""
        missing = len(self.stations) - len(values)
        if not missing:
            return values
        return np.concatenate([values, np.zeros((missing, *values.shape[1:]))])
