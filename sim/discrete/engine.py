"""The tuple engine: the kernel on a SimPy clock, with a job's content and the replay of tuples."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.network.route import Route
from tupleflow.models.ticks import NEVER, nanoseconds
from tupleflow.sim.discrete import rescale
from tupleflow.sim.discrete.arrays import Arrays
from tupleflow.sim.discrete.controls import TupleControls
from tupleflow.sim.discrete.drivers import CompiledClock, SteppingClock
from tupleflow.sim.discrete.folding import fold_lag
from tupleflow.sim.discrete.monitor import Monitor
from tupleflow.sim.discrete.port import Content, Port
from tupleflow.sim.discrete.replay import Replay
from tupleflow.sim.engine import Engine, Progress
from tupleflow.sim.faults.failure import edges_that_fail
from tupleflow.sim.kernel.state import LONG_LAG
from tupleflow.sim.load.limits import check_events
from tupleflow.sim.load.traffic import Traffic
from tupleflow.sim.metrics.measurement import Cuts, Measurement
from tupleflow.sim.parts import Findings, Part
from tupleflow.sim.scenario import Scenario


class TupleEngine(Engine):
    controls: TupleControls

    def __init__(
        self, scenario: Scenario, content: Content | None, progress: Progress | None
    ) -> None:
        given, offer, seeds = scenario.settings, scenario.offer, scenario.seeds
        self._scenario, self._progress = scenario, progress
        self._arrays = arrays = Arrays(offer.flows, offer.duration, given, seeds)
        driver = SteppingClock if given.engine == "simpy" else CompiledClock
        self.env = env = driver(arrays, self._report_progress)
        self.traffic = Traffic(env, scenario, self._on_route)
        self._lay_out()
        arrays.handlers[LONG_LAG] = lambda: fold_lag(arrays, scenario)
        replays = given.delivery == "at_least_once"
        self._replay = replay = (
            Replay(env, arrays, seeds, given.replay_timeout) if replays else None
        )
        fed = None if content is None else content.offered
        ahead = driver is CompiledClock and content is None and not offer.to_the_end
        self._monitor = monitor = Monitor(env, arrays, self.traffic, fed, ahead)
        self.controls = TupleControls(env, arrays, monitor, replay, offer)
        self._port: Port | None = None
        if content is not None:
            self._port = Port(env, arrays, scenario, content, replay, self.controls.read)
        self._parts: list[Part] = [part for part in (self._port, replay) if part is not None]
        for part in self._parts:
            part.connect()
        monitor.start()

        bounds = scenario.length.scales.batch_bounds(offer.last_arrival)
        sampling = monitor.run(offer.expected, given.samples, bounds, self._is_over)
        self._sampling = env.process(sampling)

    def run(self, cuts: Cuts) -> Measurement:
        env, arrays = self.env, self._arrays
        env.run(env.timeout(0))  # The first flows are routed.
        check_events(self._scenario.offer, self.traffic)
        arrays.advance(0)  # Loads the compiled code, which is start-up.
        started = time.process_time()
        env.run(self._sampling)
        arrays.attend()
        arrays.read_journal()
        return self._monitor.finish(self.controls.end, cuts, self._exhausted(), started)

    def close(self) -> None:
        for holder in (self._arrays, self._monitor, *self._parts):
            vars(holder).clear()

    def connect(self) -> None:
        arrays, now = self._arrays, self.env.ticks
        rescale.finish_hand_overs(arrays, now)
        self._monitor.retire()
        put_back = rescale.move(arrays, self._lay_out, arrays.unpaused(now))
        self.traffic.plan_on(self._scenario.network)
        for part in self._parts:
            part.connect()
        put_back()
        self._monitor.resume()

    def commit(self) -> None:
        self._arrays.attend()
        for part in self._parts:
            part.commit()

    def snapshot(self) -> Any:
        self._arrays.attend()
        return [part.snapshot() for part in self._parts], self._arrays.snapshot(self.env.ticks)

    def restore(self, snapshot: Any) -> None:
        self._arrays.read_journal()
        self._monitor.suspend()
        self._arrays.restore(snapshot[1], self.env.ticks)
        for part, saved in zip(self._parts, snapshot[0], strict=True):
            part.restore(saved)
        self._monitor.resume()

    def findings(self) -> Findings:
        return Findings.joined(part.findings() for part in self._parts)

    def _lay_out(self) -> None:
        network = self._scenario.network
        may_fail = edges_that_fail(self._scenario.failures, network)
        self._arrays.lay_out(network, may_fail, self.env.ticks)

    def _on_route(self, flow: int, route: Route, first: bool) -> None:
        self._arrays.route(flow, route)
        if first and self._port is not None:
            self._port.feed_hungry()
        elif first:
            self._arrays.await_arrival(flow, self.env.ticks)

    def _report_progress(self) -> None:
        if self._progress is None:
            return
        offer = self._scenario.offer
        done = self.env.now / offer.expected
        if offer.to_the_end:  # Overload makes a bounded run longer than expected.
            done = min(done, self.controls.sent().sum() / max(offer.tuples, 1))
        self._progress(min(float(done), 1.0))

    def _is_over(self) -> bool:
        self._report_progress()
        offer, traffic = self._scenario.offer, self.traffic
        if not offer.to_the_end:
            return self.env.ticks >= nanoseconds(offer.duration)
        fed = self._port is None or len(self._port.ended) == len(traffic.routes)
        replayed = self._replay is None or not len(self._replay.waiting)
        played = self.env.now >= offer.last_span
        return fed and replayed and played and traffic.all_requested and self._arrays.idle()

    def _exhausted(self) -> NDArray[np.bool_]:
        """Which flows have no tuple to come."""
        offer, cursors = self._scenario.offer, self._arrays.state.cursors
        if self._port is not None:
            return np.isin(np.arange(len(offer.flows)), list(self._port.ended))
        ended = (cursors["due"] == NEVER) & (np.array(offer.ends) <= offer.duration)
        timed = np.array([flow.tuples is None or offer.to_the_end for flow in offer.flows], bool)
        return np.asarray((cursors["count"] >= cursors["limit"]) | (ended & timed))
