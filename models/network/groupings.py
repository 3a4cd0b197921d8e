"""Groupings: how an output picks an edge for each tuple, and the shares that follow."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.network.keys import Keys, deputies, owners

Shares = NDArray[np.float64]


class Pick(IntEnum):
    """The kernel's rules for choosing among an output's edges."""

    BY_SHARE = 0
    HASH = 1
    IN_TURN = 2
    PARTIAL_KEY = 3
    TWO_CHOICES = 4
    SHORTEST_QUEUE = 5
    DIRECT = 6
    ALL = 7


@dataclass(frozen=True)
class Receivers:
    """The nodes behind an output's edges."""

    capacities: list[float]
    local: list[bool]  # on the sender's host
    keys: Keys | None


def _even(receivers: Receivers) -> Shares:
    return np.full(len(receivers.local), 1 / len(receivers.local))


def _by_owner(receivers: Receivers) -> Shares:
    keys = receivers.keys
    return _even(receivers) if keys is None else keys.owned_shares(len(receivers.local))


def _by_remainder(receivers: Receivers) -> Shares:
    keys, count = receivers.keys, len(receivers.local)
    if keys is None:
        return _even(receivers)
    return np.bincount(keys.hashes.astype(np.int64) % count, keys.weights, count).astype(np.float64)


def _by_key_pair(receivers: Receivers) -> Shares:
    """Each key leans toward the less loaded of its two subtasks, until that settles."""
    keys, count = receivers.keys, len(receivers.local)
    if keys is None:
        return _even(receivers)
    pairs, pair_of = np.unique(
        owners(keys.hashes, count) * count + deputies(keys.hashes, count), return_inverse=True
    )
    weights, (first, second) = np.bincount(pair_of, keys.weights), np.divmod(pairs, count)
    at_first = weights / 2
    for _ in range(200):
        load = np.bincount(first, at_first, count) + np.bincount(second, weights - at_first, count)
        lean = (load[second] - load[first]) / (load[second] + load[first] + 1e-300)
        at_first = np.clip(at_first + weights * lean / 2, 0, weights)
    return load.astype(np.float64)


def _by_capacity(receivers: Receivers) -> Shares:
    """Where rules that watch queues end up near saturation, which is when shares matter."""
    capacities = np.minimum(receivers.capacities, 1e300)
    return capacities / float(capacities.sum())


def _local_first(receivers: Receivers) -> Shares:
    local = np.array(receivers.local, np.float64)
    return local / float(local.sum()) if local.any() else _even(receivers)


def _first_only(receivers: Receivers) -> Shares:
    return np.array(np.arange(len(receivers.local)) == 0, np.float64)


def _everyone(receivers: Receivers) -> Shares:
    return np.ones(len(receivers.local))


ShareRule = Callable[[Receivers], Shares]


@dataclass(frozen=True)
class Grouping:
    pick: Pick
    shares: ShareRule
    routable: bool = False  # any edge would do, so a router may choose instead

    @property
    def even(self) -> bool:
        """Whether all receivers get the same share, whatever they are."""
        return self.shares is _even


GROUPINGS = {
    "shuffle": Grouping(Pick.BY_SHARE, _even, routable=True),
    "round_robin": Grouping(Pick.IN_TURN, _even, routable=True),
    "forward": Grouping(Pick.IN_TURN, _even),
    "rescale": Grouping(Pick.IN_TURN, _even),
    "hash": Grouping(Pick.HASH, _by_owner),
    "partial_key": Grouping(Pick.PARTIAL_KEY, _by_key_pair),
    "two_choices": Grouping(Pick.TWO_CHOICES, _by_capacity, routable=True),
    "shortest_queue": Grouping(Pick.SHORTEST_QUEUE, _by_capacity, routable=True),
    "local_or_shuffle": Grouping(Pick.BY_SHARE, _local_first, routable=True),
    "direct": Grouping(Pick.DIRECT, _by_remainder),
    "broadcast": Grouping(Pick.ALL, _everyone),
    "global": Grouping(Pick.BY_SHARE, _first_only),
}
