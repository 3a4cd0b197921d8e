"""The capacity matrix and the augment network, as DataFrames."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tupleflow.models.errors import one_of
from tupleflow.models.network.network import Network
from tupleflow.models.routing.ledger import Ledger
from tupleflow.models.routing.records import Floats

if TYPE_CHECKING:
    import pandas as pd

MOST_SQUARE_NODES = 200  # a larger network's matrix is made only on request


def ledger_tables(ledger: Ledger) -> dict[str, Callable[[], "pd.DataFrame"]]:
    listed = partial(augment_network, ledger.network, ledger.load)
    tables: dict[str, Callable[[], pd.DataFrame]] = {"augment_network": listed}
    if len(ledger.network.nodes) <= MOST_SQUARE_NODES:
        tables["capacity_matrix"] = lambda: matrix(listed()).reset_index(allow_duplicates=True)
    return tables


def augment_network(network: Network, load: Floats) -> "pd.DataFrame":
    """A row for each station, with its capacity, load and spare tuple/s.

    A node is its own source and target. Spare is negative where a plan overfills a station.
    """
    import pandas as pd

    names = [node.name for node in network.nodes]
    capacity, load = network.capacity[: network.first_host], load[: network.first_host]
    return pd.DataFrame(
        {
            "source": names + [edge.source for edge in network.edges],
            "target": names + [edge.target for edge in network.edges],
            "capacity": capacity,
            "load": load,
            "spare": capacity - load,
        }
    )


def matrix(augment: "pd.DataFrame", values: str = "capacity") -> "pd.DataFrame":
    """One column of the augment network as a dense square: nodes on the diagonal, the edge from
    a row's node to a column's elsewhere, and 0 where there is no edge."""
    import pandas as pd

    column = one_of(values, ("capacity", "load", "spare"), "column of the augment network")
    names = pd.Index(augment["source"].unique())
    square = np.zeros((len(names), len(names)))
    cells = names.get_indexer(augment["source"]), names.get_indexer(augment["target"])
    np.add.at(square, cells, augment[column].to_numpy())
    return pd.DataFrame(square, names.rename("from / to"), names)
