"""Key distributions: which keys tuples without content carry, and how often."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.errors import number, whole

MOST_KEYS = 10_000_000
_KEYS_PER_SUBTASK = 256


@dataclass(frozen=True, eq=False)
class Keys:
    """Keys as 32-bit hashes, each with its share of the tuples.

    Of n subtasks, the i-th owns the i-th n-th of the hash range, as with Flink's key groups.
    """

    hashes: NDArray[np.uint32]
    weights: NDArray[np.float64]

    @classmethod
    @lru_cache(maxsize=8)  # Each rescale and each trial size asks again.
    def zipf(cls, count: int, exponent: float = 0.0) -> "Keys":
        """`count` keys, the k-th with a share proportional to k ** -exponent."""
        count = whole(count, "keys.count", most=MOST_KEYS)
        weights = np.arange(1.0, count + 1) ** -number(exponent, "keys.zipf", zero=True)
        # A key's hash is a fact about the key, so it does not change with the run's seed.
        hashes = np.random.default_rng(0).integers(2**32, size=count, dtype=np.uint32)
        return cls(hashes, weights / weights.sum())

    def owned_shares(self, subtasks: int) -> NDArray[np.float64]:
        """The share of the tuples that each subtask owns, in time that follows their number."""
        hashes, below = self._in_order
        firsts = -(-np.arange(subtasks, dtype=np.int64) * 2**32 // subtasks)
        bounds = below[np.append(hashes.searchsorted(firsts.astype(np.uint32)), -1)]
        return np.asarray(bounds[1:] - bounds[:-1])

    @cached_property
    def hottest(self) -> float:
        """The share of the commonest key."""
        return float(self.weights.max())

    @cached_property
    def classes(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Keys whose shares are within 1%, taken together: their mean share, and their number."""
        weights = self.weights[self.weights > 0]
        steps = (100 * np.log(weights.max() / weights)).astype(np.int64)
        counts = np.bincount(steps)
        return np.bincount(steps, weights)[counts > 0] / counts[counts > 0], counts[counts > 0]

    @cached_property
    def _in_order(self) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
        """The hashes, sorted, and the share of the tuples before each of them."""
        order = np.argsort(self.hashes)
        return self.hashes[order], np.append(0, np.cumsum(self.weights[order]))

    @classmethod
    def from_shares(cls, shares: Sequence[float], *, hot_key: bool = False) -> "Keys":
        """Keys that give `len(shares)` subtasks these shares.

        What a subtask gets above the least share is spread over many keys, which more subtasks
        would divide, or with `hot_key` sits on one key, which they would not.
        """
        checked = np.array([number(share, "keys.shares", zero=True) for share in shares])
        checked /= number(checked.sum(), "the sum of keys.shares")
        spread = np.full_like(checked, checked.min()) if hot_key else checked
        weights = np.repeat(spread / _KEYS_PER_SUBTASK, _KEYS_PER_SUBTASK)
        weights[::_KEYS_PER_SUBTASK] += checked - spread
        hashes = (np.arange(len(weights)) + 0.5) * 2**32 / len(weights)
        return cls(hashes.astype(np.uint32), weights)


def owners(hashes: NDArray[np.uint32], subtasks: int) -> NDArray[np.int64]:
    """The subtask that owns each key hash."""
    return hashes.astype(np.int64) * subtasks >> 32


def deputies(hashes: NDArray[np.uint32], subtasks: int) -> NDArray[np.int64]:
    """Each key's second subtask under `partial_key`, never its owner if there is another."""
    step = 1 + hashes.astype(np.int64) % max(subtasks - 1, 1)
    return (owners(hashes, subtasks) + step) % subtasks
