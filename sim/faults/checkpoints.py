"""Exactly-once delivery: a checkpoint is a copy and a pause, and a failure goes back to it."""

import math
from collections.abc import Sequence
from typing import Any

from tupleflow.sim.clock import Process
from tupleflow.sim.engine import Engine
from tupleflow.sim.parts import Findings, Part
from tupleflow.sim.settings import Settings


class Checkpoints(Part):
    """It copies all of `parts`, also those that join the list later."""

    def __init__(self, engine: Engine, settings: Settings, parts: Sequence[Part]) -> None:
        self._env, self._controls, self._parts = engine.env, engine.controls, parts
        self._taken = self._replayed = self._sent = 0
        self._snapshots: list[tuple[Part, Any]] = []
        self._rollbacks: dict[object, float] = {}  # when (s) each process may next ask for one
        self._env.process(self._run(settings.checkpoint_interval, settings.checkpoint_pause))

    def expect_rollback(self, time: float) -> None:
        """The calling process will not `roll_back` before this time (s). It must say so first."""
        self._rollbacks[self._env.active_process] = time

    def roll_back(self, down: float) -> None:
        """The whole job stops for `down` seconds, and then goes on from the last checkpoint."""
        self._replayed += round(float(self._controls.sent().sum())) - self._sent
        for part, snapshot in self._snapshots:
            part.restore(snapshot)
        self._controls.pause(down)

    def connect(self) -> None:
        self._take()

    def findings(self) -> Findings:
        return Findings({"checkpoints": self._taken, "replayed": self._replayed})

    def _run(self, interval: float, pause: float) -> Process:
        env, controls, idle = self._env, self._controls, 0
        self._take()
        while True:
            yield env.timeout(interval * max(controls.pause_left() // interval, 1 + idle))
            self._taken, idle = self._taken + idle, 0
            if controls.pause_left():
                continue
            # Speed trick: copy only a checkpoint that may be the last before a rollback.
            if min(self._rollbacks.values(), default=math.inf) <= env.now + pause + 2 * interval:
                self._take()
            else:
                for part in self._parts:
                    part.commit()
            self._taken += 1
            controls.pause(pause)
            # Speed trick: checkpoints that would stop nothing are only counted.
            idle = max(int(controls.idle_for() / interval) - 2, 0)

    def _take(self) -> None:
        self._snapshots = [(part, part.snapshot()) for part in self._parts]
        self._sent = round(float(self._controls.sent().sum()))
