"""The processes that make a node, an edge, an operator or a host fail, and recover."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tupleflow.models.errors import InputError
from tupleflow.sim.clock import Process
from tupleflow.sim.engine import Engine, backlog
from tupleflow.sim.faults.checkpoints import Checkpoints
from tupleflow.sim.faults.failover import Failover
from tupleflow.sim.faults.failure import Failure, Outages
from tupleflow.sim.faults.overrides import OnHost, Overrides, Target
from tupleflow.sim.output.tables import lazily
from tupleflow.sim.parts import Findings, Part
from tupleflow.sim.scenario import Scenario

MOST_FAILURES = 100_000
_MOST_IN_VAIN = 1000  # failures in a row between which a bounded run gets nowhere
_COLUMNS = ("target", "at", "down", "slow", "held", "catch_up")


class Incidents(Part):
    def __init__(
        self,
        scenario: Scenario,
        engine: Engine,
        overrides: Overrides,
        checkpoints: Checkpoints | None,
        connect: Callable[[], None],
    ) -> None:
        self._scenario, self._overrides, self._checkpoints = scenario, overrides, checkpoints
        self._env, self._traffic, self._controls = engine.env, engine.traffic, engine.controls
        self._failover = Failover(self._env, scenario, connect)
        self._incidents: list[dict[str, Any]] = []
        self._progress, self._progress_at = (0, 0.0), 0
        for at, failure in enumerate(scenario.failures):
            cycle = math.inf if failure.mtbf is None else failure.mtbf + failure.down
            if scenario.offer.expected / cycle > MOST_FAILURES:
                raise InputError(f"more than {MOST_FAILURES:,} failures in a run is past the limit")
            self._env.process(self._run(failure, scenario.seeds.generator(f"failure {at}")))

    def connect(self) -> None:
        """The job recovers from a host's failure once a failover has left nothing there."""
        scenario = self._scenario
        for each in self._incidents:
            emptied = each["target"] in scenario.down.keys() - scenario.network.hosts.keys()
            moved = self._failover.last_move
            is_open = each["at"] < moved < each["at"] + each["down"] and "vacated" not in each
            if emptied and is_open and not each["recurs"]:
                each["vacated"] = moved
                self._env.process(self._time_catch_up(each, moved))

    def outages(self) -> Outages:
        spans: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
        behind = False
        for each in self._incidents:
            end = each.get("vacated", each["at"] + each["down"])
            behind |= not each["recurs"] and math.isnan(each["catch_up"])
            spans[each["recurs"]].append((each["at"], end))
        down_share = sum(failure.down_share for failure in self._scenario.failures)
        return Outages(spans[False], spans[True], down_share, behind)

    def findings(self) -> Findings:
        now, incidents = self._env.now, self._incidents
        waits = [each["catch_up"] for each in incidents if not math.isnan(each["catch_up"])]
        # Failures that recur mostly leave one open at the end, which need not be the longest.
        behind = any(
            not (each["recurs"] and waits and now - each["at"] - each["down"] <= max(waits))
            for each in incidents
            if math.isnan(each["catch_up"])
        )
        loses = self._scenario.settings.delivery == "at_most_once"
        summary = {
            "failures": len(incidents),
            "lost": self._overrides.discarded if loses else 0,
            "rerouted": self._traffic.rerouted,
            "catch_up": None if behind or not waits else max(waits),
        }
        notes = ["The run ended before it had caught up after a failure."] if behind else []
        if not incidents:
            notes.append("No failure fell within the run.")
        columns = {name: [incident[name] for incident in self._incidents] for name in _COLUMNS}
        return Findings(
            summary, {"failures": lazily(lambda: columns), **self._failover.tables}, notes
        )

    def _run(self, failure: Failure, rng: np.random.Generator) -> Process:
        env, overrides, first_network = self._env, self._overrides, self._scenario.network
        for wait in failure.times(rng):
            self._announce(failure, env.now + wait)
            yield env.timeout(wait)
            network = self._scenario.network
            count = len(network.nodes) - len(network.exchanges)
            target = failure.target or network.nodes[int(rng.integers(count))].name
            # A rescale may have retired it, and may bring it back.
            known = network if target in network else first_network
            host = target if known.is_host(target) else None
            names: list[Target] = [known.stations[at].name for at in known.find(target)]
            names = [OnHost(host)] if host else names
            values = (target, env.now, failure.down, failure.slow, 0, math.nan)
            self._incidents.append(incident := dict(zip(_COLUMNS, values, strict=True)))
            incident |= {"recurs": failure.mtbf is not None, "waiting": self._waiting()}
            if failure.slow is not None:
                overrides.slow_down(names, failure.slow)
                yield env.timeout(failure.down)
                overrides.speed_up(names, failure.slow)
            else:
                yield from self._stop(names, host, failure.down, incident)
            if "vacated" not in incident:
                env.process(self._time_catch_up(incident, env.now))
        self._announce(failure, math.inf)

    def _stop(
        self, targets: list[Target], host: str | None, down: float, incident: dict[str, Any]
    ) -> Process:
        if self._checkpoints is None:
            incident["held"] = self._overrides.take_down(targets)
            if host:
                self._failover.host_fails(host)
        elif host:
            self._failover.restart(host, down, self._checkpoints.roll_back)
        else:
            self._checkpoints.roll_back(down)
        self._check_progress()
        yield self._env.timeout(down)
        if self._checkpoints is None:
            self._overrides.bring_up(targets)
        if host:
            self._failover.host_recovers(host)

    def _announce(self, failure: Failure, time: float) -> None:
        if self._checkpoints is not None and failure.slow is None:
            self._checkpoints.expect_rollback(time)

    def _check_progress(self) -> None:
        """Failures that keep undoing its work would keep a bounded run from ever ending."""
        count, progress = len(self._incidents), (self._waiting(), self._controls.flow_totals()[0])
        if progress != self._progress or not progress[0]:
            self._progress, self._progress_at = progress, count
        elif self._scenario.offer.to_the_end and count - self._progress_at >= _MOST_IN_VAIN:
            raise InputError(
                f"the run would never end: {_MOST_IN_VAIN:,} failures in a row undid all its work; "
                "give a duration, a longer mtbf or a shorter checkpoint.interval"
            )

    def _time_catch_up(self, incident: dict[str, Any], recovered: float) -> Process:
        """From the recovery until no more tuples wait than before."""
        env, usual = self._env, _usual(incident["waiting"])
        down = incident["vacated"] - incident["at"] if "vacated" in incident else incident["down"]
        looks = 20 if incident["recurs"] else 200
        if recovered > env.now:
            yield env.timeout(recovered - env.now)
        while self._waiting() > usual:
            yield env.timeout(max(down, env.now - recovered) / looks)
        incident["catch_up"] = env.now - recovered

    def _waiting(self) -> int:
        return backlog(self._controls) + self._controls.held()


def _usual(before: int) -> float:
    """The most tuples that may wait by chance alone, where so many waited before a failure."""
    return 1.1 * before + 3 * math.sqrt(before + 1)
