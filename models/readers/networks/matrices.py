"""The paper's capacity matrix: row i, column j is the edge i -> j, and the diagonal the nodes."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tupleflow.models.errors import InputError, some
from tupleflow.models.names import folded
from tupleflow.models.readers.csv_layout import is_value
from tupleflow.models.readers.tables import Table
from tupleflow.models.topologies.draft import Draft, check_size


def read_matrix(table: Table, needs_labels: bool = False) -> Draft | None:
    """None if the table is no matrix. It may name its rows, its columns, both or neither."""
    width = len(table.columns)
    text = next(table.chunks(dict.fromkeys(table.columns, "text"), rows=2 * width + 2))
    if len(text) > 2 * width:
        return None
    top, left = [column[0].as_py() for column in text.columns][1:], text[0].to_pylist()[1:]
    if not table.has_header and top == left and _counts_up(top):
        return read_matrix(Table(table.path, separator=table.separator, header=True, infinite=True))
    label = _label_column(table, text)
    columns = [column for column in table.columns if column != label]
    if label is None and needs_labels:
        return None
    if label is None:
        names = columns if table.has_header else [f"v{at + 1}" for at in range(width)]
    else:
        names = [name or "" for name in text[label].to_pylist()]
        columns = _by_name(table, names, columns) if table.has_header else columns
    if len(columns) != len(text) or (label is None and not _is_numeric(text)):
        return None
    numbers = strict_numbers(table, {column: text[column] for column in columns})
    values = np.column_stack([column.fill_null(0) for column in numbers.columns])
    linked = (values != 0) & ~np.eye(len(values), dtype=bool)
    lopsided = (linked & linked.T).any() and (values != values.T).any()
    if lopsided and width <= 3 and label is None:
        return None  # a short edge list of numbered nodes
    check_size(int(linked.sum()))
    own = values.diagonal().tolist()
    return Draft(
        [(name, {"capacity": capacity or None}) for name, capacity in zip(names, own, strict=True)],
        [(names[a], names[b], {"capacity": float(values[a, b])}) for a, b in np.argwhere(linked)],
        notes=[*table.notes, f"Read as a capacity matrix of {len(names):,} nodes."],
    )


def strict_numbers(table: Table, text: Mapping[str, pa.ChunkedArray]) -> pa.Table:
    """These columns as numbers. Only an empty cell or a dash means none: a NaN is a mistake."""
    numbers = table.read(dict.fromkeys(text, "number"))
    for name, cells in text.items():
        lost = pc.and_(pc.is_null(numbers[name]), pc.not_equal(cells, "-"))
        if (row := pc.index(lost, True).as_py()) >= 0:
            cause = "is not a number; leave the cell empty if there is none"
            raise table.error(row, f"{cells[row].as_py()!r} in column {name!r} {cause}")
    return numbers


def _label_column(table: Table, text: pa.Table) -> str | None:
    """The column that names the rows."""
    if not table.has_header:
        first = text[0].to_pylist()
        is_named = len(text) == len(table.columns) - 1 and not any(
            is_value(x or "0") for x in first
        )
        return table.columns[0] if is_named and _is_numeric(text.drop(table.columns[0])) else None
    across = {folded(name) for name in table.columns}
    for column in (table.columns[0], table.columns[-1]):
        down = {folded(name) for name in text[column].drop_null().to_pylist()}
        if len(text) < 2 * len(down & across):
            return column
    return None


def _by_name(table: Table, names: list[str], columns: list[str]) -> list[str]:
    """The column of each row's node. One of remarks is left out."""
    known = {folded(column): column for column in columns} | {column: column for column in columns}
    found = [known.get(name) or known.get(folded(name), "") for name in names]
    extra = table.kinds([column for column in columns if column not in found])
    odd = [name for name, column in zip(names, found, strict=True) if not column]
    if odd := odd + [column for column, kind in extra.items() if kind != "text"]:
        raise InputError(f"{table.path}: {some(list(map(repr, odd)))} must name a row and a column")
    return found


def _is_numeric(text: pa.Table) -> bool:
    """Whether each column starts with mostly numbers, as none of an edge list's names would."""
    starts = (column.drop_null()[:9].to_pylist() for column in text.columns)
    return all(2 * sum(x == "-" or is_value(x) for x in cells) >= len(cells) for cells in starts)


def _counts_up(cells: list[str | None]) -> bool:
    """Whether these are the numbers of nodes, from 0 or from 1."""
    numbers = [str(at) for at in range(len(cells) + 1)]
    return len(cells) > 1 and cells in (numbers[:-1], numbers[1:])
