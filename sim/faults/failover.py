"""When a host goes down, subtasks with a `failover` time start again on another one."""

from collections import Counter
from collections.abc import Callable, Mapping

from tupleflow.sim.clock import Clock, Process
from tupleflow.sim.output.result import TableSource
from tupleflow.sim.output.tables import from_rows
from tupleflow.sim.scenario import Scenario


class Failover:
    """A subtask keeps its state, and never moves back. `connect` tells the run of a move."""

    def __init__(self, env: Clock, scenario: Scenario, connect: Callable[[], None]) -> None:
        self._env, self._scenario, self._connect = env, scenario, connect
        self._since: dict[str, float] = {}  # when (s) each host that is down failed
        self._moves: list[tuple[float, str, str, str]] = []

    @property
    def tables(self) -> dict[str, TableSource]:
        columns = ("time", "subtask", "from", "to")
        return {"failovers": from_rows(self._moves, columns)} if self._moves else {}

    @property
    def last_move(self) -> float:
        return self._moves[-1][0] if self._moves else 0.0

    def host_fails(self, host: str) -> None:
        self._scenario.down[host] += 1
        self._since.setdefault(host, self._env.now)
        for delay in sorted(set(self._delays(host).values())):
            self._env.process(self._move_after(delay))

    def host_recovers(self, host: str) -> None:
        """It may be the host that other subtasks have been waiting for."""
        self._scenario.down -= Counter([host])
        if host not in self._scenario.down:
            self._since.pop(host, None)
        self._move_those_due()

    def restart(self, host: str, down: float, roll_back: Callable[[float], None]) -> None:
        """Like `host_fails`, for a job that stops as a whole. It goes on when the host is back, or
        when all that ran there has moved."""
        scenario, delays = self._scenario, self._delays(host)
        scenario.down[host] += 1
        hosts, delay = scenario.failed_over(delays), max(delays.values(), default=down)
        if delay < down and scenario.vacates(host, hosts):
            roll_back(delay)
            self._move(hosts, self._env.now + delay)
        elif host in scenario.network.hosts:
            roll_back(down)

    def _move_after(self, delay: float) -> Process:
        yield self._env.timeout(delay)
        self._move_those_due()

    def _move_those_due(self) -> None:
        now = self._env.now
        due = [
            subtask
            for host, since in self._since.items()
            for subtask, delay in self._delays(host).items()
            if since + delay <= now + 1e-9
        ]
        self._move(self._scenario.failed_over(due), now)

    def _move(self, hosts: Mapping[str, str], time: float) -> None:
        if hosts:
            old = self._scenario.running.hosts
            self._moves += [(time, subtask, old[subtask], new) for subtask, new in hosts.items()]
            self._scenario.move(hosts, self._env.now)
            self._connect()

    def _delays(self, host: str) -> dict[str, float]:
        """The failover time of each subtask on this host that has one."""
        job, network = self._scenario.job, self._scenario.network
        nodes = (network.nodes[at] for at in network.hosts.get(host, ()))
        delays = {node.name: job.dag[str(node.operator)].failover for node in nodes if job}
        return {name: delay for name, delay in delays.items() if delay is not None}
