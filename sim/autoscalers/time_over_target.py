"""For how long a job missed its latency target."""

import numpy as np

from tupleflow.sim.clock import Process
from tupleflow.sim.engine import Engine
from tupleflow.sim.load.offered_load import OfferedLoad
from tupleflow.sim.metrics.counters import BUCKETS, bucket_seconds
from tupleflow.sim.output.tables import from_rows
from tupleflow.sim.parts import Findings, Part

_FEWEST_WINDOWS, _MOST_WINDOWS = 20, 100_000


class TimeOverTarget(Part):
    """Time is judged in windows of a second. One is over the target if more than 1% of the tuples
    that left in it were late or dropped, or if none left while a late one was waiting."""

    def __init__(self, engine: Engine, offer: OfferedLoad, target: float) -> None:
        self._env, self._controls = engine.env, engine.controls
        self._offer, self._target = offer, target
        self._first_late = int(bucket_seconds(np.arange(BUCKETS)).searchsorted(target, "right"))
        self._time, self._left, self._late = 0.0, 0.0, 0.0  # at the end of the last window
        self._spans: list[list[float]] = []
        self._env.process(self._run())

    def _run(self) -> Process:
        env, offer = self._env, self._offer
        shortest = min(1.0, offer.expected / _FEWEST_WINDOWS)
        while True:
            window = max(shortest, max(offer.expected, env.now) / _MOST_WINDOWS)
            yield env.timeout(0)  # Whatever else is due now may change the latencies.
            yield env.timeout(max(window, self._controls.steady_for()))
            self._judge(env.now)

    def findings(self) -> Findings:
        start, end = self._offer.fixed_warmup, self._controls.end
        if end > self._time:
            self._judge(end)
        spans = np.clip(np.reshape(self._spans, (-1, 2)), start, end)
        spans = spans[spans[:, 1] > spans[:, 0]]
        over = float(np.diff(spans).sum())

        summary = {
            "time_over_target": over,
            "over_target_share": over / (end - start),
            "latency_target": self._target,
        }
        return Findings(summary, {"over_target": from_rows(spans.tolist(), ("start", "end"))})

    def _judge(self, now: float) -> None:
        delivered, dropped, histogram = self._controls.flow_totals()
        left, late = delivered + dropped, float(histogram[self._first_late :].sum()) + dropped
        if left > self._left:  # A rollback lowers the counts.
            over = 100 * (late - self._late) > left - self._left
        else:
            over = self._controls.oldest() < now - self._target
        if over and self._spans and self._spans[-1][1] == self._time:
            self._spans[-1][1] = now
        elif over:
            self._spans.append([self._time, now])
        self._time, self._left, self._late = now, left, late
