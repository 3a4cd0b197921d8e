"""The paths of least latency through a cluster, as arrays."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from tupleflow.models.errors import InputError

MOST_JUNCTIONS = 4_000
NO_LINK = -1
_HOP = 1e-12  # s, so that the path with fewer links wins a tie

Indices = NDArray[np.int64]


class Paths:
    """Links are known by their direction: 2i and 2i + 1 are the two of link i.

    Most hosts are leaves, with one link. Only the other sites, the junctions, have a table of the
    way to each other, so that a large cluster costs no more than its size.
    """

    def __init__(self, sites: int, heads: Sequence[int], latencies: Sequence[float]) -> None:
        self.heads: Indices = np.array(heads, np.int64)  # the site that each direction leads to
        directions = np.arange(len(heads))
        tails = self.heads[directions ^ 1]
        degrees = np.bincount(tails, minlength=sites)
        up = (degrees[tails] == 1) & (degrees[self.heads] > 1)
        self.uplinks: Indices = np.full(sites, NO_LINK)  # from each leaf
        self.uplinks[tails[up]] = directions[up]
        is_junction = self.uplinks == NO_LINK
        if (count := int(is_junction.sum())) > MOST_JUNCTIONS:
            raise InputError(
                f"{count:,} hosts and switches with several links are past the limit of "
                f"{MOST_JUNCTIONS:,}"
            )
        self.junctions: Indices = np.cumsum(is_junction) - 1  # each site's own, or its neighbour's
        self.junctions[tails[up]] = self.junctions[self.heads[up]]
        # The first link from one junction to another.
        self.toward = np.full((count, count), NO_LINK, np.int32)
        if len(inner := directions[is_junction[tails] & is_junction[self.heads]]):
            lengths = np.array(latencies)[inner // 2] + _HOP
            self._find(inner, self.junctions[tails[inner]], lengths)

    def steps(self, starts: Indices, ends: Indices) -> Iterator[tuple[Indices, Indices]]:
        """Walk between pairs of sites. Each step gives some of the pairs, and their next links."""
        pairs = np.flatnonzero(starts != ends)
        for links in (self.uplinks[starts[pairs]], self.uplinks[ends[pairs]] ^ 1):
            yield pairs[links >= 0], links[links >= 0]
        at, to = self.junctions[starts[pairs]], self.junctions[ends[pairs]]
        while (going := at != to).any():
            pairs, at, to = pairs[going], at[going], to[going]
            links = self.toward[at, to].astype(np.int64)
            yield pairs, links
            at = self.junctions[self.heads[links]]

    def lengths(
        self, starts: Indices, ends: Indices, each: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """The sum of a value for `each` direction along the paths between pairs of sites."""
        total = np.zeros(len(starts))
        for pairs, links in self.steps(starts, ends):
            total[pairs] += each[links]
        return total

    def _find(self, links: Indices, tails: Indices, lengths: NDArray[np.float64]) -> None:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        heads, count = self.junctions[self.heads[links]], len(self.toward)
        graph = csr_array(
            (lengths, (tails.astype(np.int32), heads.astype(np.int32))), (count, count)
        )
        # Links are alike both ways, so the site before `a` on the way from `b` follows it to `b`.
        following = dijkstra(graph, return_predecessors=True)[1].T
        between = np.full((count, count), NO_LINK, np.int32)
        between[tails, heads] = links
        self.toward[:] = np.take_along_axis(between, np.maximum(following, 0), axis=1)
