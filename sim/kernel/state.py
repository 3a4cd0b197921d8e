"""The kernel's state: record arrays and the meaning of their fields.

Times are integer nanoseconds. Index 0 of the stations, tuples, records, channels, hosts and sites
means none.
"""

from typing import Any, NamedTuple

import numpy as np

from tupleflow.models.jit import Record, Rows, inlined, rarely

ENDLESS = 2**32 - 1  # the room of a station with no limit

# Kinds of station. A sink has no limit and no out-edge, so it delivers without an event.
SINK, SERVER, FLOW, DELAY_LINE, RETRY_LINE, WAIT_ROOM, INBOX, LINK, CORES = range(9)
BACKPRESSURE, DROP, RETRANSMIT = range(3)
EXPONENTIAL, CONSTANT, LOGNORMAL = range(3)
BY_SHARE, HASH, IN_TURN, PARTIAL_KEY, TWO_CHOICES, SHORTEST_QUEUE, DIRECT = range(7)
# Forms of a row in the pool. A pinned tuple never joins a parcel (see `parcels.py`).
SINGLE, PINNED, PARCEL = range(3)

MARKER = 0  # the table of a tuple that is a watermark
EXIT = 1  # the table of a destination: one branch, of station 0, which is a sink
IDLE = 2**62 + 2**61  # in a host's tree, a subtask that is not computing; it names slot 0

# Bits of the status, by which the kernel asks Python for help.
POOL_FULL, JOURNAL_FULL, TALLIES_FULL, HUNGRY, WATERMARK, LONG_LAG = 1, 2, 4, 8, 16, 32


def _record(fields: dict[str, str], size: int | None = None) -> np.dtype[np.void]:
    layout: Any = {"names": list(fields), "formats": list(fields.values())}
    kind: np.dtype[np.void] = np.dtype(layout | ({"itemsize": size} if size else {}), align=True)
    return kind


# A station's index is also its slot in the calendar. Speed trick: a plain hop touches only its
# first two cache lines, and a stall or a sample only the first three, which end at `round`.
STATION = _record(
    {
        "head": "u4",
        "tail": "u4",
        "held": "u4",  # tuples waiting or in service; markers and the outbox do not count
        "room": "u4",
        "upcoming": "i8",  # the next service time, drawn ahead
        "area": "f8",  # sum of departure times less arrival times; gives the mean of `held`
        "salt": "u8",
        "ratio": "u8",  # fixed point, with 32 bits of fraction
        "waiter": "u4",  # the first of the senders that are stalled on this station
        "peak": "u4",
        "kind": "u1",
        "law": "u1",
        "overflow": "u1",
        "special": "?",  # anything but a plain server or flow
        "content": "?",  # its tuples' records say what they emit
        "stalled": "?",
        "down": "?",
        "journalled": "?",
        "mean": "f8",  # service time; at a link, for one byte
        "carry": "f8",  # the fraction of a nanosecond that the last service left over
        "rng": "u8",
        "busy": "i8",  # counted when a service starts
        "due": "i8",
        "served": "i8",
        "stalled_time": "i8",  # sum of the times at which stalls ended, less when they began
        "last_waiter": "u4",
        "next_waiter": "u4",
        # How far a stalled sender has got in sending the copies of its first tuple.
        "stalled_on": "u4",
        "copies": "u4",
        "output": "u4",
        "branch": "u4",
        "dropped": "i8",
        "retransmitted": "i8",
        "outbox": "i8",
        "paused": "i8",  # time in pauses of the whole job, unless stalled; counted when one starts
        # On a cluster, and around a wait.
        "host": "u4",  # whose cores it shares
        "inbox": "u4",
        "wait_room": "u4",
        "computing": "?",
        "exhausted": "?",  # its wait room is full
        "reorders": "?",
        "round": "?",  # at an inbox, it flips with each watermark
        "leaf": "u4",  # its place in its host's tree
        "site": "u4",  # where it is; for a link, where it leads
        "size": "u4",  # bytes of what it sends
        "pending": "u4",  # at an inbox, what is in flight to it; at a wait room, unfinished waits
        "finish": "f8",  # of its service, by its host's clock
        "cpu": "i8",  # `busy` without the wait for a core
        "latest": "i8",  # the last end of a wait or a transmission; an inbox's next watermark
        "sigma": "f8",  # of lognormal service
        "key_salt": "u8",  # for drawing the keys of incoming tuples
        "first_key": "u4",
        "key_count": "u4",
        "retry_line": "u4",
        "behind": "u4",  # the next station along an edge; the node of an inbox or a wait room
        "gather": "u4",
        "keep": "u4",  # the buffer behind an inbox. Or retention, in tuples...
        "retention": "i8",  # ...and in time; 0 unless this is a log
        "delay": "i8",  # of a delay line or a link
        "flush": "i8",
        "stood": "i8",  # how long a delay line has stood still
        "window": "u4",  # how many tuples may be on a delay line, in flight or in a wait room
        "index": "u4",  # in the network
        "farthest": "u4",  # the site of an inbox's farthest sender
        "ahead": "u4",  # what is in flight ahead of its next watermark
        "first_channel": "u4",
        "channel_count": "u4",
        "in_channel": "u4",
        "channels_at_low": "u4",
        "low": "i8",  # the least watermark of its inputs
        "watermark": "i8",  # the last one that it has passed on
        "wake_at": "i8",
        "flow": "u4",  # at a journalled node, that of the latest tuple
        "until_fold": "i4",  # how many more tuples may enter a log before its next fold
    },
    size=384,
)

TUPLE = _record(
    {
        "born": "i8",  # a marker keeps its watermark here
        "ident": "u8",  # random bits that decide its ratio draws, keys and edges
        "next": "u4",
        "table": "u4",  # its first output at the station that holds it
        "flow": "u4",
        "record": "u4",
        "root": "u8",  # the ident of its first ancestor...
        "origin": "u4",  # ...and the record of that ancestor
        # On a link, its inbox; in a wait room, its other child in the heap; in a fold, its place.
        "onward": "u4",
        "ready": "i8",  # when it may leave a delay line, link or wait, or when it entered a log
        # Its retries so far; on a link, its bytes; in a wait room, how many tuples it will emit.
        # For a marker, whether Python has seen it here.
        "amount": "u4",
        "result": "?",  # whether a stateful operator emitted its first ancestor
        "outboxed": "?",
        "round": "?",  # that of its inbox when it was sent
        "form": "u1",
    },
    size=64,
)

# A routing table is a run of outputs. An output is a run of branches, of which a tuple takes one,
# and whose first row describes it. An output into an exchange is one row with a `count` of 0: its
# `target` is the run that all senders share, and its `table` is its first counter in `pairs`.
BRANCH = _record(
    {
        "target": "u4",
        "table": "u4",  # at the target
        "count": "u4",
        "threshold": "u4",  # Walker's alias method: a draw above this takes `alias` instead
        "alias": "u4",  # under IN_TURN, whose turn it is
        "pick": "u1",
        "more": "?",  # another output follows
        "ordinal": "u2",  # which of the node's outputs it is; in an exchange, which receiver
        "sent": "i8",
    }
)

# One record at one operator. Its j-th emitted record on output k is first + k * stride + j.
RECORD = _record(
    {
        "first": "u4",
        "count": "u4",
        "stride": "u4",
        "key": "u4",
        "cost": "f8",
        "due": "i8",
        "mark": "i8",
    }
)

FLOW_STATE = _record(
    {
        "delivered": "i8",
        "latency": "f8",  # summed
        "last_exit": "i8",
        "created": "i8",
        "absorbed": "i8",
        "dropped": "i8",
        "seed": "u8",
        "table": "u4",
        "record": "u4",  # a fed flow sends the records from here up to `record_end`
        "record_end": "u4",
        "fed": "?",
    }
)

# Where an arrival process stands: `count` tuples have arrived, and the next one arrives at `due`.
CURSOR = _record(
    {
        "due": "i8",
        "count": "i8",
        "following": "i8",  # the arrival after that, drawn ahead
        "carry": "f8",
        "rng": "u8",
        "gap": "f8",  # mean, in this step
        "step_end": "i8",
        "limit": "i8",
        "stop": "i8",
        "mean_gap": "f8",
        "step": "u4",
        "poisson": "?",
    }
)
STEP = _record({"length": "f8", "factor": "f8", "next": "u4", "random": "?"})
KEY = _record({"threshold": "u4", "hash": "u4", "alias": "u4"})
CHANNEL = _record({"watermark": "i8", "target": "u4", "next_in": "u4"})  # carries markers
HOST = _record(
    {
        "clock": "f8",
        "since": "i8",  # when the clock was read
        "speed": "f8",  # of the clock
        "per_core": "f8",  # 1 / its free cores
        "computing": "u4",  # subtasks
        "tree": "u4",  # where its part of `trees` begins
        "slot": "u4",
    },
    size=64,
)
# A leaf has the slots of its two links. A junction has a row of `toward`, from `first_way`.
SITE = _record({"uplink": "u4", "downlink": "u4", "junction": "u4", "first_way": "u4"})
TALLY = _record({"root": "u8", "station": "u4", "count": "u4"})  # arrivals at a gather node

SERVED = _record(
    {
        "node": "u4",
        "record": "u4",
        "born": "i8",
        "time": "i8",
        "watermark": "i8",
        "ident": "u8",
        "root": "u8",
    }
)

CONTROL = _record(
    {
        "status": "i8",
        "now": "i8",
        "epoch": "i8",  # calendar entries count from here
        "horizon": "i8",
        "slot_bits": "i8",
        "free": "u4",
        "used": "u4",  # tuples past this have never been touched
        "pool_limit": "u4",
        "journalled": "u4",
        "journal_limit": "u4",
        "tallied": "u4",
        "woken": "u4",  # the station that set WATERMARK
        "lagging": "u4",  # the log that set LONG_LAG
        "fold_above": "u4",  # logs fold only once more tuples than this are `used`
        "retry_limit": "u4",
        "paused_until": "i8",
    }
)


class KernelState(NamedTuple):
    control: Rows
    calendar: Rows
    stations: Rows
    pool: Rows
    branches: Rows
    pairs: Rows  # the tuples that each sender of an exchange has sent to each receiver
    flows: Rows
    cursors: Rows
    steps: Rows
    histogram: Rows
    keys: Rows
    records: Rows
    channels: Rows
    tallies: Rows
    journal: Rows  # what some nodes have served, until Python reads it
    hosts: Rows
    trees: Rows
    sites: Rows
    toward: Rows  # the slot of the first link from one junction to another
    cluster: bool | None = None  # see `on_cluster`


@inlined
def on_cluster(state: KernelState) -> bool:
    """Whether there may be hosts, links or waits.

    Speed trick: None has a type of its own, so a run without them gets a loop without them.
    """
    return state.cluster is not None


@inlined
def is_special(state: KernelState, station: Record) -> bool:
    return bool(station.special if on_cluster(state) else rarely(station.special))


def zeroed(kind: np.dtype[np.void], length: int) -> Rows:
    """Zeroed records that start on a cache line. Pages cost memory only once they are used."""
    raw = np.zeros(length * kind.itemsize + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + length * kind.itemsize].view(kind)
