"""The parts of a sample that every engine works out from its counters in the same way."""

import numpy as np

from tupleflow.models.jit import Record, Rows, inlined
from tupleflow.sim.metrics.counters import ALIVE, AREA, BUCKET_BITS, BUSY, READING, SERVED


@inlined
def bucket_of(nanoseconds: float) -> np.uint64:
    """Speed trick: a float's exponent and first bits are its logarithmic bucket."""
    bits = np.float64(nanoseconds + 1).view(np.uint64) >> np.uint64(52 - BUCKET_BITS)
    return np.uint64(bits - np.uint64(1023 << BUCKET_BITS))


@inlined
def add_readings(sample: Record, roles: Rows, readings: Rows, before: Rows) -> None:
    """What the stations have done since `before`, which is then brought up to date.

    Each of `roles` has a `row`, and says whether it is `limited`, `shared` or a `source`.
    """
    limited = 0
    for role in roles:
        reading, earlier = readings[role.row], before[role.row]
        sample.area += reading[AREA] - earlier[AREA]
        sample.input += (reading[SERVED] - earlier[SERVED]) * role.source
        if role.limited:
            ror = (reading[BUSY] - earlier[BUSY]) / max(reading[ALIVE] - earlier[ALIVE], 1.0)
            sample.max_ror = max(sample.max_ror, min(ror, 1.0))
            sample.lbr += ror * (not role.shared)
            limited += not role.shared
        for column in range(READING):
            earlier[column] = reading[column]
    sample.lbr /= limited


@inlined
def add_quantiles(sample: Record, histogram: Rows, counted: Rows) -> None:
    """The median and the 99th percentile of what was delivered since `counted`, as buckets."""
    total, first, end = 0, len(histogram), 0
    for octave in range(0, len(histogram), 1 << BUCKET_BITS):
        added = 0
        for step in range(1 << BUCKET_BITS):
            bucket = np.uint64(octave + step)
            added += abs(histogram[bucket] - counted[bucket])
        if added:
            total, first, end = total + added, min(first, octave), octave + (1 << BUCKET_BITS)
    sample.latency_p50 = sample.latency_p99 = np.nan
    seen = 0
    for at in range(first, end):
        sample.latency_p50 = at if 2 * seen < total else sample.latency_p50
        sample.latency_p99 = at if 100 * seen < 99 * total else sample.latency_p99
        seen += abs(histogram[at] - counted[at])
        counted[at] = histogram[at]
