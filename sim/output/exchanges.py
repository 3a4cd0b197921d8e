"""The table of edges as users know it, with a row for each sender and receiver of an exchange."""

from typing import TYPE_CHECKING

import numpy as np

from tupleflow.models.network.stations import Node
from tupleflow.sim.metrics.measurement import Measurement

if TYPE_CHECKING:
    import pandas as pd

MOST_LISTED_PAIRS = 100_000  # of one exchange. A larger one lists only those that carried tuples.


def in_pairs(edges: "pd.DataFrame", measured: Measurement) -> "pd.DataFrame":
    """`edges` has the rows of `measured` as its index. Too many pairs stay in their exchanges."""
    import pandas as pd

    named = zip(measured.index.stations, measured.index.keys, strict=True)
    nodes = [(node, key) for node, key in named if isinstance(node, Node)]
    exchanges = [node.name for node, _ in nodes if node.exchange]
    if not (exchanges and measured.index.network.counts_pairs):
        return edges.reset_index(drop=True)
    into, out_of = (edges[end].isin(exchanges) for end in ("target", "source"))
    parts, keys = [edges[~into & ~out_of]], {node.name: key for node, key in nodes}
    behind = dict(iter(edges[out_of].groupby("source")))
    for exchange, senders in edges[into].groupby("target"):
        receivers = behind[exchange]
        shares = _shares(measured, senders, receivers)
        listed = shares > 0 if shares.size > MOST_LISTED_PAIRS else shares >= 0
        tails, heads = listed.nonzero()
        pairs, ends = senders.iloc[tails].copy(), receivers.iloc[heads]
        pairs["target"] = ends["target"].array
        pairs["name"] = pairs["source"] + " -> " + pairs["target"]
        pairs["key"] = pairs["source"].map(keys) + "__" + pairs["target"].map(keys)
        pairs["latency"] += ends["latency"].to_numpy()
        pairs["input_rate"] *= shares[tails, heads]
        parts.append(pairs)
    table = pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
    if len(measured.index.stations) == len(measured.index.rows):
        return table
    # A rescale can have put a pair into an exchange, or taken it out of one.
    table["input_rate"] = table.groupby("name")["input_rate"].transform("sum")
    return table.drop_duplicates("name", ignore_index=True)


def _shares(
    measured: Measurement, senders: "pd.DataFrame", receivers: "pd.DataFrame"
) -> np.ndarray:
    """Of each sender's tuples, the share that went to each receiver."""
    counts = np.zeros((len(senders), len(receivers)))
    for at, row in enumerate(senders.index):
        own = measured.pairs.get(row, receivers["input_rate"].to_numpy())
        counts[at, : len(own)] = own
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300))
