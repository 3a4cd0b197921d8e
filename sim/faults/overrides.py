"""What users and failures have changed about stations. It goes by name, to outlive a rescale."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tupleflow.models.errors import InputError
from tupleflow.models.network.network import Network
from tupleflow.models.network.stations import CHECKS, Node
from tupleflow.sim.engine import Controls, Engine
from tupleflow.sim.parts import Part


@dataclass(frozen=True)
class OnHost:
    """Stands for whichever nodes are on a host at the time."""

    host: str


Target = str | OnHost  # A station goes by its name.


class Overrides(Part):
    def __init__(self, engine: Engine) -> None:
        self._engine, self._traffic = engine, engine.traffic
        self._capacities: dict[str, float] = {}
        self._buffers: dict[str, int] = {}
        self._slowed: dict[Target, list[float]] = {}
        self._down: Counter[Target] = Counter()  # failures can overlap
        self.discarded = 0  # tuples that stations held when they went down

    @property
    def _network(self) -> Network:
        return self._traffic.network

    @property
    def _controls(self) -> Controls:
        return self._engine.controls

    @property
    def _stopped(self) -> list[int]:
        return self._indices(+self._down)

    def set_capacity(self, name: str, capacity: float) -> None:
        names = self._servers(name, "capacity")
        self._capacities |= dict.fromkeys(names, CHECKS["capacity"](capacity, "capacity"))
        self._apply_capacities(names)

    def set_buffer(self, name: str, places: int) -> None:
        names = self._servers(name, "buffer")
        self._buffers |= dict.fromkeys(names, CHECKS["buffer"](places, "buffer"))
        self._apply_buffers(self._indices(names))

    def slow_down(self, targets: Sequence[Target], factor: float) -> None:
        """A host computes more slowly. A node that is named itself also waits longer."""
        for target in targets:
            self._slowed.setdefault(target, []).append(factor)
        self._apply_capacities(targets)
        self._reroute(self._indices(targets))

    def speed_up(self, targets: Sequence[Target], factor: float) -> None:
        for target in targets:
            self._slowed[target].remove(factor)
        self._apply_capacities(targets)
        self._reroute(None)

    def take_down(self, targets: Sequence[Target]) -> int:
        """Stop stations, and return how many tuples they held."""
        stopped = set(self._stopped)
        running = [at for at in self._indices(targets) if at not in stopped]
        self._down.update(targets)
        self._controls.take_down(running)
        self.discarded += (held := self._controls.empty(running))
        self._apply_capacities(targets)
        self._reroute(running)
        return held

    def bring_up(self, targets: Sequence[Target]) -> None:
        self._down.subtract(targets)
        stopped = set(self._stopped)
        recovered = [at for at in self._indices(targets) if at not in stopped]
        self._apply_capacities(targets)
        for at in recovered:
            self._controls.bring_up(at)
        self._apply_buffers(recovered)
        self._reroute(None)

    def connect(self) -> None:
        self._apply_capacities([*self._capacities, *self._slowed, *+self._down])
        self._apply_buffers(self._indices(self._buffers))
        if stopped := self._stopped:
            self._controls.take_down(stopped)
            self._reroute(stopped)

    def _servers(self, name: str, field: str) -> list[str]:
        self._network.check_change(name, field)
        indices = self._network.find(name) if name in self._network else []
        if not (indices and all(map(self._controls.has_server, indices))):
            raise InputError(f"edge {name!r} is a plain hand-over: give it a capacity at the start")
        return [self._network.stations[at].name for at in indices]

    def _indices(self, targets: Iterable[Target]) -> list[int]:
        """Of those that no rescale has retired."""
        network, found = self._network, []
        for target in targets:
            if isinstance(target, OnHost):
                found += network.hosts.get(target.host, [])
            elif target in network.station_index:
                found.append(network.station_index[target])
        return list(dict.fromkeys(found))

    def _slowdown(self, target: Target) -> float:
        return math.prod(self._slowed.get(target, ()))

    def _apply_capacities(self, targets: Sequence[Target]) -> None:
        network, planner, stopped = self._network, self._traffic.planner, set(self._stopped)
        cpu = {}
        for at in self._indices(targets):
            station = network.stations[at]
            capacity = self._capacities.get(station.name, station.capacity or math.inf)
            rate = capacity = capacity / self._slowdown(station.name)
            wait = 0.0
            if isinstance(station, Node):
                cpu[at] = capacity
                capacity /= self._slowdown(OnHost(station.host or ""))
                wait = (station.wait or 0) * self._slowdown(station.name)
                rate = network.capacity_with(at, capacity, wait)
            if rate < math.inf:
                self._controls.set_capacity(at, capacity, wait)
            planner.set_capacity(at, 0 if at in stopped else rate)
        planner.set_cpu(cpu)
        for target in targets:
            if (
                isinstance(target, OnHost)
                and network.cluster
                and target.host in network.cluster.sites
            ):
                at = network.first_host + network.cluster.sites[target.host]
                planner.set_capacity(at, network.capacity[at] / self._slowdown(target))

    def _apply_buffers(self, indices: Iterable[int]) -> None:
        stopped = set(self._stopped)
        for at in indices:
            if at not in stopped:
                self._controls.set_buffer(at, self._buffers.get(self._network.stations[at].name))

    def _reroute(self, crossing: list[int] | None) -> None:
        self._traffic.reroute(crossing)
        self._controls.avoid(self._stopped)
