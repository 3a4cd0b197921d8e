"""The highest rate of a node whose tuples wait off the CPU, a limited number at a time."""

import math
from functools import lru_cache
from heapq import heapreplace

import numpy as np

_TUPLES = 100_000  # that are followed where no formula holds


def rate_bound(service: float, wait: float, concurrency: int) -> float:
    """Tuple/s if the CPU and the limit on concurrency never stood in each other's way."""
    return 1 / max(service, (service + wait) / concurrency)


@lru_cache(maxsize=1024)
def highest_rate(
    service: float, wait: float, concurrency: int, ordered: bool, law: str, cv: float
) -> float:
    """Tuple/s with an endless queue. `service` and `wait` are mean seconds under the `law`."""
    bound = rate_bound(service, wait, concurrency)
    if concurrency == 1 or law == "constant" or not (service or ordered):
        return bound
    if law == "exponential" and not ordered:
        idle = 1.0  # The CPU is idle while all wait, which is Erlang's B formula.
        for count in range(1, concurrency + 1):
            idle = idle * wait / (count * service + idle * wait)
        return min((1 - idle) / service, bound)
    rng, size = np.random.default_rng(0), (2, max(_TUPLES, 20 * concurrency))
    sigma = math.sqrt(math.log1p(cv**2))
    draws = rng.exponential(1, size) if law == "exponential" else rng.lognormal(0, sigma, size)
    services, waits = (draws / draws.mean(axis=1, keepdims=True) * [[service], [wait]]).tolist()
    free, cpu_free, last, times = [0.0] * concurrency, 0.0, 0.0, []
    for _ in range(2):  # The first pass only fills it.
        for computing, waiting in zip(services, waits, strict=True):
            cpu_free = max(cpu_free, free[0]) + computing
            last = max(cpu_free + waiting, last * ordered)
            heapreplace(free, last)
        times.append(cpu_free)
    return min(size[1] / (times[1] - times[0]), bound)
