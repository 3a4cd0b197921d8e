"""From samples to a rate that moves in steps. Times are whole microseconds."""

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.errors import InputError
from tupleflow.models.readers.traces.samples import Floats, Samples, distinct

Intervals = tuple[NDArray[np.int64], NDArray[np.int64], Floats]  # starts, ends and tuple/s
_LARGEST_RESTART = 10  # times the highest rate that the trace shows otherwise


def rates_of(samples: Samples, kind: str, per: float) -> tuple[float, Floats, Floats]:
    """When the first step begins (s), and the length (s) and tuple/s of each, over all series."""
    if kind != "total" and (blank := int(np.isnan(samples.values).sum())):
        samples.notes.append(f"{blank:,} row(s) of the trace have no value, so no arrivals.")
    if kind == "count":
        starts, ends, rates = _of_counts(samples)
    else:
        _refuse_repeats(samples)
        starts, ends, rates = _of_totals(samples) if kind == "total" else _of_rates(samples, per)
    if series := int((~samples.continued).sum()):
        samples.notes.append(f"The trace is the sum of {series + 1:,} series.")
    if (starts[1:] == ends[:-1]).all():  # One follows another, so there is nothing to add up.
        return starts[0] / 1e6, (ends - starts) / 1e6, rates
    times, at = distinct(np.concatenate([starts, ends]))
    levels = np.bincount(at, np.concatenate([rates, -rates])).cumsum()[:-1]
    # Where no series sends, the rate must be exactly 0 despite rounding.
    sending = np.bincount(at, np.concatenate([np.sign(rates), -np.sign(rates)])).cumsum()[:-1]
    return times[0] / 1e6, np.diff(times) / 1e6, np.where(sending > 0, levels.clip(0), 0.0)


def _of_counts(samples: Samples) -> Intervals:
    """A count covers the time until the next sample, or one usual step if a gap follows."""
    times, moment = distinct(samples.times)
    if repeats := int((np.diff(samples.times)[samples.continued] == 0).sum()):
        samples.notes.append(f"{repeats:,} row(s) repeat a time; their counts were added up.")
    step = samples.joint_step
    apart = np.append(np.diff(times), step)
    covered = np.where(apart < 1.5 * step, apart, step)
    if gaps := int((covered < apart).sum()):
        silence = (apart - covered).sum() / 1e6
        samples.notes.append(
            f"The trace has {gaps:,} gap(s), {silence:,g} s in all, with no arrivals."
        )
    return (
        times,
        times + covered,
        np.bincount(moment, np.nan_to_num(samples.values)) / covered * 1e6,
    )


def _of_rates(samples: Samples, per: float) -> Intervals:
    """A rate lasts until the next of its series, unless others go on without that series."""
    ends = samples.times + samples.step
    ends[:-1][samples.continued] = samples.times[1:][samples.continued]
    absent, times = ends - samples.times >= 1.5 * samples.step, np.sort(samples.times)
    ends[absent] = times[np.searchsorted(times, samples.times[absent] + samples.step)]
    return samples.times, ends, np.nan_to_num(samples.values) / per


def _of_totals(samples: Samples) -> Intervals:
    """A counter that falls has started again from zero, as Prometheus takes it."""
    known = samples.with_values()
    starts, ends = known.times[:-1][known.continued], known.times[1:][known.continued]
    before, after = known.values[:-1][known.continued], known.values[1:][known.continued]
    if not (after > before).any():
        raise InputError(f"{samples.name!r} never rises, so as a running total it has no tuples")
    reset = after < before
    rates = np.where(reset, after, after - before) / (ends - starts) * 1e6
    if len(odd := np.flatnonzero(rates > _LARGEST_RESTART * rates[~reset].max())):
        raise InputError(
            f"{samples.name!r} falls from {before[odd[0]]:,.15g} to {after[odd[0]]:,.15g} at"
            f" {_shown(ends[odd[0]])}, too little for a new start from 0; if it is a sum of"
            " counters, export each of them, or their rate"
        )
    if resets := int(reset.sum()):
        samples.notes.append(f"The running total starts again from 0 at {resets:,} reset(s).")
    return starts, ends, rates


def _refuse_repeats(samples: Samples) -> None:
    if len(twice := np.flatnonzero((np.diff(samples.times) == 0) & samples.continued)):
        raise InputError(
            f"{samples.name!r} has two values at {_shown(samples.times[twice[0]])}; remove one,"
            " or export in UTC if the clocks went back then"
        )


def _shown(time: np.int64) -> str:
    is_date = time > 1e14  # Smaller times count from the start of the trace.
    return str(np.datetime64(int(time) // 10**6, "s")) if is_date else f"{time / 1e6:,g} s"
