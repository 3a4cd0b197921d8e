"""`autoscaler=ds2`: the model of Kalavri et al., "Three steps is all you need" (OSDI 2018)."""

import math
from collections import defaultdict
from itertools import repeat

from tupleflow.sim.autoscalers.metrics import MOST_SKEW, Metrics, OperatorMetrics
from tupleflow.sim.autoscalers.options import Options

_MARGIN, _WIDEST_MARGIN = 0.1, 0.5  # a share of the need, and subtasks
_MEMORY = 0.9  # of its weight, an earlier reading keeps this at each new one
_CHANGED, _SURE = 4.0, 2.0  # standard errors
_RISES = 3  # of the lag in a row, which settle a doubt about whether the job keeps up


class DS2:
    """An operator needs its demand over the true rate of one subtask. Backpressure changes
    neither, so one reading sizes all operators at once."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._operators: dict[str, _Estimate] = defaultdict(_Estimate)
        self._lag = self._rises = 0.0

    def __call__(self, metrics: Metrics) -> dict[str, float] | None:
        options, short, spare = self._options, False, False
        offered = [each.offered_rate for each in metrics.operators.values() if each.offered_rate]
        least, lag = min(offered, default=0), metrics.lag
        self._rises = self._rises + 1 if lag > max(self._lag, options.latency) else 0
        self._lag, behind = lag, self._rises >= _RISES
        wishes: dict[str, float] = {}
        for name, demand in metrics.demand(options.catch_up).items():
            operator, estimate = metrics.operators[name], self._operators[name]
            if operator.scalable:
                estimate.update(operator, demand, least, metrics.interval)
            if not estimate.true_rate.value:
                continue
            if demand is None:
                wishes[name] = operator.parallelism
                continue
            need = estimate.demand.value / estimate.true_rate.value / (options.utilisation or 1)
            doubt = _SURE * need * math.hypot(estimate.demand.error, estimate.true_rate.error)
            margin = min(_MARGIN * need, _WIDEST_MARGIN)
            wishes[name] = estimate.size(need, margin)
            feared = need + doubt if behind else need - doubt
            short |= feared * estimate.skew(operator.parallelism) > operator.parallelism
            spare |= estimate.size(need + doubt, margin) < operator.parallelism
        return wishes if short or (spare and lag <= options.latency) else None


class _Level:
    """Readings of one quantity, pooled until it changes, so that noise restarts no job."""

    value = error = 0.0  # `error` is relative
    _weight = 0.0

    def add(self, value: float, tuples: float) -> None:
        """A reading that is as noisy as a Poisson count of this many tuples."""
        tuples = max(tuples, 1)
        noise = math.hypot(
            self.error * self.value, (value * max(value, self.value) / tuples) ** 0.5
        )
        changed = not value or abs(value - self.value) > _CHANGED * noise
        self._weight = tuples + (0 if changed else _MEMORY * self._weight)
        self.value += (value - self.value) * tuples / self._weight
        self.error = self._weight**-0.5


class _Estimate:
    """What is known of one operator."""

    def __init__(self) -> None:
        self.demand, self.true_rate = _Level(), _Level()
        self._served: dict[int, list[float]] = {}  # by each subtask, at each size tried
        self._excess: dict[int, float] = {}  # the skew less 1 that this shows
        self._size = 1

    def update(
        self, operator: OperatorMetrics, demand: float | None, offered: float, seconds: float
    ) -> None:
        if demand is not None:
            self.demand.add(demand, seconds * min(offered or math.inf, demand))
        if (true_rate := operator.true_rate) is not None:
            self.true_rate.add(true_rate, seconds * operator.rate)
        self._size = size = operator.parallelism
        pairs = zip(operator.subtask_rates, self._served.get(size, repeat(0.0)), strict=False)
        self._served[size] = served = [rate * seconds + _MEMORY * old for rate, old in pairs]
        mean = sum(served) / size
        variance = math.dist(served, [mean] * size) ** 2 / size
        uneven = variance > mean
        self._excess[size] = (max(served) / mean - 1) * (1 - mean / variance) if uneven else 0.0

    def skew(self, size: int) -> float:
        """The busiest subtask's tuples over the mean, without the part that chance explains."""
        tried = size if size in self._excess else self._size
        # With fewer keys each, subtasks get less even shares.
        return min(1 + self._excess[tried] * math.sqrt(size / tried), MOST_SKEW)

    def size(self, need: float, margin: float) -> int:
        size = max(math.ceil(need), 1)
        while need * self.skew(size) + margin > size:
            size += 1
        return size
