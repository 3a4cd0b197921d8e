"""Arrival processes: when a flow's tuples arrive."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tupleflow.models.errors import InputError, number, one_of
from tupleflow.models.network.stations import MOST_SECONDS

_STEPS_A_DAY = 288

# The generated week, from Monday. A hump is its hour of the day, its width in hours and its height.
_NIGHT = 0.25
_HUMPS = ((11.5, 2.8, 0.8), (15.5, 2.2, 0.4), (20.0, 2.2, 0.95))
_WEEKDAYS = (1.0, 1.02, 1.0, 1.0, 0.96, 0.68, 0.74)
_SPIKES = ((24 + 20.0, 0.15, 0.3), (4 * 24 + 19.0, 0.1, 0.25))  # by the hour of the week
_NOISE = ((4.0, 0.025), (0.25, 0.008))  # hours between two draws, and their spread


@dataclass(frozen=True, eq=False)
class Arrivals:
    """Poisson or evenly spaced arrivals, at the flow's rate times a factor that moves in steps.

    With no steps the factor is 1. Otherwise its mean over time is 1.
    """

    poisson: bool = True
    lengths: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))  # s, of each step
    factors: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    repeats: bool = True  # or else the flow ends with the last step
    random_lengths: bool = False  # exponential, with `lengths` as their means
    rate: float | None = None  # a trace's own mean tuple/s
    began: float | None = None  # s on the clock of its file, if it was read from one
    speedup: float = 1.0  # seconds of that clock in a simulated one

    @property
    def varies(self) -> bool:
        """Whether the expected rate depends on the time, so that there is no steady state."""
        return len(self.lengths) > 0 and not self.random_lengths

    @property
    def span(self) -> float | None:
        """Seconds until the arrivals end, if they do."""
        return None if self.repeats else float(self.lengths.sum())


POISSON = Arrivals()
CONSTANT = Arrivals(poisson=False)


def bursty(peak: float = 4.0, burst: float = 0.25) -> Arrivals:
    """Bursts at `peak` times the rate that last `burst` seconds on average, and then silence."""
    burst = number(burst, "workload.burst", most=MOST_SECONDS)
    if number(peak, "workload.peak", most=1e6) <= 1:
        raise InputError(f"workload.peak must be above 1, not {peak!r}")
    lengths = np.array([burst, burst * (peak - 1)])
    return Arrivals(lengths=lengths, factors=np.array([peak, 0.0]), random_lengths=True)


def diurnal(period: float = 60.0, swing: float = 0.5) -> Arrivals:
    """A day of `period` seconds: a sine from 1 - `swing` at midnight to 1 + `swing` at noon."""
    step = number(period, "workload.period", most=MOST_SECONDS) / _STEPS_A_DAY
    angles = 2 * np.pi * (np.arange(_STEPS_A_DAY) + 0.5) / _STEPS_A_DAY
    factors = 1 - number(swing, "workload.swing", zero=True, most=1) * np.cos(angles)
    return Arrivals(lengths=np.full(_STEPS_A_DAY, step), factors=factors)


def week(days: float = 7.0) -> Arrivals:
    """Made-up traffic in steps of a minute from Monday 00:00, played once, and always the same.

    It has busy noons and evenings, a quieter weekend, slow noise, and two short evening spikes.
    """
    minutes = max(round(number(days, "workload.days", most=3660) * 1440), 1)
    hours = (np.arange(minutes) + 0.5) / 60

    def humps(shapes: Iterable[tuple[float, float, float]], period: float) -> Any:
        return sum(
            height * np.exp(-0.5 * (((hours - at + period / 2) % period - period / 2) / width) ** 2)
            for at, width, height in shapes
        )

    weekday = np.interp(hours / 24, np.arange(7) + 0.6, _WEEKDAYS, period=7)
    levels = (_NIGHT + humps(_HUMPS, 24) * weekday) * (1 + humps(_SPIKES, 168))
    for seed, (step, spread) in enumerate(_NOISE):
        knots = np.arange(0, hours[-1] + step, step)
        draws = np.random.default_rng(seed).uniform(-1, 1, len(knots))
        levels *= 1 + spread * math.sqrt(3) * np.interp(hours, knots, draws)
    return Arrivals(lengths=np.full(minutes, 60.0), factors=levels / levels.mean(), repeats=False)


def trace(lengths: ArrayLike, rates: ArrayLike, *, poisson: bool = True) -> Arrivals:
    """Play `rates` (tuple/s) once, each for its length (s). A flow's own rate scales them."""
    seconds, levels = np.broadcast_arrays(np.asarray(lengths, float), np.asarray(rates, float))
    if seconds.ndim != 1 or not ((seconds > 0) & (levels >= 0)).all():
        raise InputError("a trace needs a list of lengths above 0 and of rates of 0 or more")
    span = number(seconds.sum(), "a trace's length", most=MOST_SECONDS)
    mean = number(seconds @ levels / span, "a trace's mean rate")
    return Arrivals(poisson, seconds.copy(), levels / mean, repeats=False, rate=mean)


def named(arrivals: Arrivals | str) -> Arrivals:
    """Take a process as it is, or make the one of this name with its defaults."""
    if isinstance(arrivals, Arrivals):
        return arrivals
    makers: dict[str, Callable[[], Arrivals]] = {
        "poisson": lambda: POISSON,
        "constant": lambda: CONSTANT,
        "bursty": bursty,
        "diurnal": diurnal,
        "week": week,
    }
    return makers[one_of(arrivals, makers, "arrivals")]()
