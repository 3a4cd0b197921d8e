"""The cores and links that a walk takes on a cluster. Compiled.

Without a cluster `shared` is None, and Numba compiles each function to a constant.
"""

import math
from typing import NamedTuple

import numpy as np

from tupleflow.models.jit import inlined
from tupleflow.models.routing.records import FULL, STEEPNESS, Floats, Indices, Records

# A resource's load for one tuple/s of the walk so far, and its last price with the ROR at that.
TALLY = np.dtype([(name, "f8") for name in ("gain", "filled", "price")])


class Shared(NamedTuple):
    """A network's `Terms`, and a walk's working space."""

    starts: Indices
    resources: Indices
    amounts: Floats
    tallies: Records  # by station
    taken: Indices  # how many resources the walk has taken, and then those


@inlined
def take(shared: Shared | None, station: int, gain: float) -> None:
    """Count what `gain` more into a station takes of each resource."""
    if shared is None:
        return
    for term in range(shared.starts[station], shared.starts[station + 1]):
        tally, more = shared.tallies[shared.resources[term]], gain * shared.amounts[term]
        if tally.gain == 0 and more > 0:
            shared.taken[0] += 1
            shared.taken[shared.taken[0]] = shared.resources[term]
        tally.gain += more


@inlined
def write_taken(shared: Shared | None, stations: Indices, gains: Floats, used: int) -> int:
    """Move the walk's resources to the buffers, and return the new end of those."""
    if shared is None:
        return used
    for resource in shared.taken[1 : shared.taken[0] + 1]:
        stations[used], gains[used] = resource, shared.tallies[resource].gain
        shared.tallies[resource].gain = 0.0
        used += 1
    shared.taken[0] = 0
    return used


@inlined
def shared_ror(
    shared: Shared | None, accounts: Records, station: int, gain: float, rate: float
) -> float:
    """The highest ROR of a station's resources, with the walk so far; infinite if `gain` more
    into the station does not fit."""
    if shared is None:
        return 0.0
    highest = 0.0
    for term in range(shared.starts[station], shared.starts[station + 1]):
        account, more = accounts[shared.resources[term]], gain * shared.amounts[term] * rate
        load = account.load + shared.tallies[shared.resources[term]].gain * rate
        if more > 0 and (load + more) * account.scale > FULL:
            return math.inf
        highest = max(highest, load / account.capacity)
    return highest


@inlined
def shared_price(
    shared: Shared | None, accounts: Records, station: int, gain: float, rate: float
) -> float:
    """What one more tuple/s into a station costs at its resources, half-way through `gain`."""
    if shared is None:
        return 0.0
    price = 0.0
    for term in range(shared.starts[station], shared.starts[station + 1]):
        account, tally = accounts[shared.resources[term]], shared.tallies[shared.resources[term]]
        amount = shared.amounts[term]
        filled = (account.load + (tally.gain + gain * amount / 2) * rate) * account.scale
        if filled != tally.filled:
            tally.filled, tally.price = filled, math.exp(STEEPNESS * min(filled, 2.0))
        price += tally.price * account.scale * amount
    return price


@inlined
def shared_room(shared: Shared | None, accounts: Records, station: int) -> float:
    """The tuple/s into a station that its resources can still take."""
    if shared is None:
        return math.inf
    room = math.inf
    for term in range(shared.starts[station], shared.starts[station + 1]):
        account = accounts[shared.resources[term]]
        left, each = max(FULL - account.load * account.scale, 0.0), account.scale
        if left < room * each * shared.amounts[term]:
            room = left / (each * shared.amounts[term])
    return room
