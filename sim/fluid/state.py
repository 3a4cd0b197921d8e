"""The fluid engine's state: record arrays and the meaning of their fields.

Times are seconds, amounts are tuples, and rates are tuple/s. A field that ends in `_first` or
`_last` is of the start or the end of the present step, and changes evenly in between.
"""

from typing import NamedTuple

import numpy as np

from tupleflow.models.jit import Rows

PARCELS = 32  # that one queue tells apart
QUANTILES = 4096  # of a probe's latencies
QUICKEST = 1e-12  # s, as the service of a queue with no limit
CALM = 0.9  # the highest ROR at which the tuple kernel is asked
CURVE_STEPS, CURVE_MIDDLE, CURVE_POINTS = 4, 96, 129  # a doubling; the planned rate; in all

# Why `advance` has returned.
ARRIVED, TIRED, WANTS_PROBE, WANTS_EFFICIENCY = range(4)


def _record(**names: str) -> np.dtype[np.void]:
    """Takes the names of the fields of each type, with spaces between them."""
    fields = [(name, kind) for kind, listed in names.items() for name in listed.split()]
    return np.dtype(fields, align=True)


# The queues are the flows, and then the nodes and the edges that have a server, upstream first.
QUEUE = _record(
    f8=(
        "held buffer limit level boost "  # `level` is the most that each sender may bring
        "offered admitted served emitted "  # in this step
        "spilled "  # what was dropped on the way here, for want of bandwidth
        "period duty "  # of its input, if that is all results of windows
        "thinned "  # the share of its input that was dropped on the way
        "blocked "  # the seconds for which windows' bursts stall it, for each tuple that it serves
        "shut cycle "  # the share of time in which they hold its senders up, and their period
        "lateness "  # by how much a watermark comes later than a tuple would
        "service cpu wait "  # seconds of its time, of a core, and off the core, for one service
        "ratio services "  # tuples emitted and services, for one that comes in
        "planned_ratio "
        "variability servers burst "  # for `queueing`; `burst` is its wait for a flush's tuples
        "places "  # its buffer, as it would be if the tuples came and left at random
        "pull full_pull "  # how groupings that watch queues favour it, without and with a backlog
        "retention keep retries "
        "in_first in_last "  # the backlog that its incoming tuples have waited behind...
        "entry_first entry_last "  # ...and those that now leave had, when they came
        "wait_first wait_last "  # their wait behind its own
        "slowest "  # the longest such wait on any way through it
        "oldest "  # the age of the oldest tuple in it or downstream
        "ror stretch waiting calm excess"  # see `queueing`
    ),
    u4="first_in end_in station row host window parcels",
    b1="drops down delivers",
)
# Arcs are in the order of their heads. A flow has one to each node at which it enters.
ARC = _record(
    f8=(
        "share rate most "  # what passes `most` is dropped
        "below "  # the sum of the rates of its head's arcs, up to this one
        "weight "  # the number of senders that it stands for
        "delay transit"  # without and with the time on links
    ),
    u4=(
        "tail head station row "
        "rivals receiver"  # if its grouping watches queues: its output's first edge, and its node
    ),
)
# The cores of a host, the direction of a link, or all traffic. Index 0 is none. A host is `blocked`
# for this multiple of its ROR, while bursts stall its subtasks.
RESOURCE = _record(
    f8="capacity level boost load latency subtasks ror crowding blocked",
    u4="first_use end_use row",
    b1="is_host",
)
# What one queue takes of a host, or one arc of a link. They are in the order of the resources.
USE = _record(f8="rate weight amount crossing", u4="queue arc")  # `crossing` is a share of tuples

FLOW = _record(
    f8="rate start stop limit arrived step_end weight waited ended finished",
    u4="step first_step end_step first_gain end_gain",
    b1="repeats random",
)
STEP = _record(f8="length factor")
GAIN = _record(f8="gain", u4="station")  # the tuples into a station for each of a flow's

# Tuples that came into a queue at an even rate, with their age when they did.
PARCEL = _record(f8="amount entered_first entered_last age_first age_last")

# `curve` is the logarithm of the keys that fire, as that of the rate goes up in even steps.
WINDOW = np.dtype([*_record(f8="every length delay").descr, ("curve", "f8", CURVE_POINTS)])
# What the tuple kernel did at one ROR. Its latencies are multiples of the formula's mean.
PROBE = np.dtype([("ror", "f8"), ("mean", "f8"), ("quantiles", "f8", QUANTILES)])
# For each probe and queue: what the kernel measured, over what the formula gave.
CORRECTION = _record(f8="waiting stretch")

CONTROL = _record(
    f8=(
        "now paused_until span "  # `span` is the expected length of the run
        "held delivered absorbed dropped latency "
        "calm "  # the mean latency without backlog, as it last was
        "load "  # the offered rate over the planned one
        "holds "  # for how long the offered rates stay as they are
        "efficiency "  # the share of their capacities that saturated stations reach
        "doubt_from "  # the ROR from which that is to be measured
        "top "  # the highest ROR of this step, up to CALM
        "steady_until"  # up to when no backlog will form
    ),
    u8="draws",
    b1="mixes adapts",  # whether the arcs' shares depend on the flows' rates, and on the queues
)


class FluidState(NamedTuple):
    control: Rows
    order: Rows  # of the flows that are under way, and then of all other queues
    queues: Rows
    arcs: Rows
    resources: Rows
    uses: Rows
    flows: Rows
    steps: Rows
    gains: Rows
    mixed: Rows  # by station, while the shares are worked out
    exits: Rows  # an arc for each queue that delivers in this step
    parcels: Rows
    windows: Rows
    probes: Rows
    corrections: Rows
    readings: Rows  # by the rows of the station index. The last row is for what does not count.
    peaks: Rows
    histogram: Rows
