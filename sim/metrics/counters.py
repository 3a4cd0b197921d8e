"""What every engine counts, and in what form. Times are nanoseconds."""

import numpy as np

from tupleflow.models.jit import Rows

# Columns of a station's reading. All but HELD are totals since the start. What has ENTERED a
# link is bits.
ALIVE, BUSY, STALLED, PAUSED, AREA, SERVED, ENTERED, DROPPED, RETRANSMITTED, HELD = range(10)
# BUSY includes the wait for a core. ALONE is what it would be with a core to itself, and CPU is the
# part of that on the core. SERVING sums the time of all tuples in service or in the wait after it.
ALONE, CPU, SERVING = range(10, 13)
READING = 13

# Fields of a flow's totals. `latency` is summed over the tuples that were delivered.
FLOW_TOTALS = ("delivered", "latency", "last_exit", "created", "absorbed", "dropped")

# A sample of the whole run. Counts are totals; the last five cover the time since the last sample.
SAMPLE = np.dtype(
    [
        (name, "f8")
        for name in (
            *("time", "offered", "sent", "input", "created", "delivered", "absorbed", "dropped"),
            *("latency", "in_flight", "planned_max_ror", "flows"),
            *("area", "max_ror", "lbr", "latency_p50", "latency_p99"),
        )
    ]
)

# Latencies are counted in a histogram with 64 buckets for each doubling.
BUCKET_BITS = 6
BUCKETS = 64 << BUCKET_BITS
BUCKET_ERROR = 0.008  # the most that a latency differs from the middle of its bucket, as a share


def bucket_seconds(buckets: Rows) -> Rows:
    """The latency in the middle of each histogram bucket."""
    octave, step = np.divmod(buckets, 1 << BUCKET_BITS)
    width = 2.0**octave / (1 << BUCKET_BITS)
    return (2.0**octave + step * width + np.floor(width / 2) - 1) / 1e9
