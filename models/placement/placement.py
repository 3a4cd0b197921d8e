"""A placement in the making: the subtasks that have a host, and the room that is left."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from heapq import heapify, heappop, heapreplace

from tupleflow.models.cluster import Host
from tupleflow.models.errors import InputError

# From a host, its subtasks of this group and all that a placer has put there. The lowest wins.
Rank = Callable[[Host, int, int], tuple[float, ...]]


class NoRoomError(InputError):
    """The hosts' slots or memory cannot take a subtask."""


@dataclass(frozen=True, eq=False)
class Group:
    """Subtasks that are placed alike, such as an operator's."""

    name: str  # as errors call it
    subtasks: Sequence[str]
    allowed: Sequence[Host]
    memory: float = 0.0  # bytes for each subtask
    takes_slots: bool = True


class Placement:
    def __init__(self, groups: Sequence[Group]) -> None:
        self.groups = groups  # whose free subtasks a placer is to place
        self.hosts: dict[str, str] = {}  # of each subtask
        self._own: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))  # by group
        self._placed: dict[str, int] = defaultdict(int)
        self._memory: dict[str, float] = defaultdict(float)

    def has_room(self, group: Group, host: Host) -> bool:
        return self._has_slot(group, host) and self._has_memory(group, host)

    def put(self, group: Group, subtask: str, host: Host, pinned: bool = False) -> None:
        """A subtask that the user has `pinned` does not turn a placer away from its host."""
        self.put_all(group, {subtask: host}, [subtask] if pinned else ())

    def put_all(self, group: Group, hosts: Mapping[str, Host], pinned: Container[str]) -> None:
        own = self._own[group.name]
        for subtask, host in hosts.items():
            unlimited, name = host.slots is host.memory is None, host.name
            if not (unlimited or self.has_room(group, host)):
                raise self._no_room(group, subtask, [host])
            self.hosts[subtask] = name
            own[name] += 1
            self._placed[name] += subtask not in pinned
            self._memory[name] += group.memory

    def fill(self, rank: Rank) -> None:
        """Give each free subtask in turn the best host that has room; of equals, the first."""

        def ranked(group: Group, at: int) -> tuple[tuple[float, ...], int]:
            host = group.allowed[at]
            return rank(host, self._own[group.name][host.name], self._placed[host.name]), at

        for group in self.groups:
            free = [subtask for subtask in group.subtasks if subtask not in self.hosts]
            heapify(best := [ranked(group, at) for at in range(len(group.allowed) if free else 0)])
            for subtask in free:
                while best and not self.has_room(group, group.allowed[best[0][1]]):
                    heappop(best)
                if not best:
                    raise self._no_room(group, subtask, group.allowed)
                self.put(group, subtask, group.allowed[at := best[0][1]])
                heapreplace(best, ranked(group, at))

    def _has_slot(self, group: Group, host: Host) -> bool:
        limited = group.takes_slots and host.slots is not None
        return not limited or self._own[group.name][host.name] < (host.slots or 0)

    def _has_memory(self, group: Group, host: Host) -> bool:
        used = self._memory[host.name] + group.memory
        return host.memory is None or used <= host.memory * (1 + 1e-12)

    def _no_room(self, group: Group, subtask: str, hosts: Sequence[Host]) -> NoRoomError:
        where = str(hosts[0]) if len(hosts) == 1 else f"the {len(hosts):,} hosts that it may use"
        if open_hosts := [host for host in hosts if self._has_slot(group, host)]:
            left = max((host.memory or 0) - self._memory[host.name] for host in open_hosts)
            return NoRoomError(
                f"too little memory for {subtask!r} on {where}: it needs {group.memory:,.0f} "
                f"bytes, and at most {left:,.0f} are left"
            )
        slots, count = sum(host.slots or 0 for host in hosts), len(group.subtasks)
        return NoRoomError(
            f"too few slots for {group.name}: {count:,} {'subtask' if count == 1 else 'subtasks'}, "
            f"and {slots:,} {'slot' if slots == 1 else 'slots'} on {where}"
        )
