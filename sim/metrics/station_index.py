"""Every station that a run has had. A rescale adds and retires some; measurements go by name."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.network.network import Network
from tupleflow.models.network.stations import keys_of


class StationIndex:
    """A station's row is its index in the first network, or else the order in which it came."""

    def __init__(self, network: Network) -> None:
        self.network = network  # the present one
        self.stations, self.capacity = network.stations, network.capacity
        self.rows: NDArray[np.int64] = np.arange(len(self.stations))  # of the present stations
        self.is_node = self.rows < len(network.nodes)
        self.is_resource = self.rows >= network.first_host
        self.operators = network.operators  # the rows of each one's subtasks
        self._row_of: dict[str, int] = {}  # by name, from the first rescale on

    @cached_property
    def keys(self) -> list[str]:
        return keys_of(self.stations) if self._row_of else self.network.keys

    def enrol(self, network: Network) -> None:
        known = self._row_of = self._row_of or dict(self.network.station_index)
        rows = [known.setdefault(station.name, len(known)) for station in network.stations]
        self.network, self.rows = network, np.fromiter(rows, np.int64)
        new = np.flatnonzero(self.rows >= len(self.stations))
        self.stations = self.stations + [network.stations[at] for at in new]
        for row, station in zip(rows, network.stations, strict=True):
            self.stations[row] = station
        self.capacity = self.widen(self.capacity).copy()
        self.capacity[self.rows] = network.capacity  # A subtask may have moved to other cores.
        self.is_node = np.append(self.is_node, new < len(network.nodes))
        self.is_resource = np.append(self.is_resource, np.zeros(len(new), bool))
        self.operators = {  # Subtasks come and go at the end.
            name: own + [rows[at] for at in network.operators[name][len(own) :]]
            for name, own in self.operators.items()
        }
        vars(self).pop("keys", None)

    def roles(self, kind: np.dtype[np.void]) -> NDArray[np.void]:
        """A record for each present station, with the fields by which it counts in a sample."""
        network, roles = self.network, np.zeros(len(self.rows), kind)
        roles["row"], roles["limited"] = self.rows, np.isfinite(network.capacity)
        roles["shared"][network.first_host :] = roles["source"][network.sources] = True
        for group, nodes in enumerate(network.operators.values(), start=1):
            roles["group"][nodes] = group
        return roles

    def widen(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Pad values that were taken earlier with zeros for the stations that came since."""
        missing = len(self.stations) - len(values)
        if not missing:
            return values
        return np.concatenate([values, np.zeros((missing, *values.shape[1:]))])
