"""Networks as tables with a row for each edge, and clusters as tables with one for each host."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

from tupleflow.models.errors import InputError, some
from tupleflow.models.names import folded
from tupleflow.models.readers.csv_layout import is_value
from tupleflow.models.readers.formats import TOTAL
from tupleflow.models.readers.networks.matrices import read_matrix, strict_numbers
from tupleflow.models.readers.tables import Table
from tupleflow.models.topologies.attributes import OF_CLUSTER, OF_NETWORK, Kinds, is_quantity
from tupleflow.models.topologies.draft import Draft, check_size

_SOURCE = ("source", "from", "src", "tail", "source_node", "from_node", "source_id")
_TARGET = ("target", "to", "dst", "destination", "head", "target_node", "to_node", "target_id")
_HOST = ("host", "hostname", "name", "node", "machine", "server", "id")
_WITH_UNIT = re.compile(r"[\d.]+\s*[^\W\d_][\w/]*|[$€£]\s*[\d.]+[\w/]*")


def read_table(path: Path, kinds: Kinds = OF_NETWORK) -> Draft:
    table = Table(path, infinite=True)
    if len(table.columns) == 1 and table.format == "csv":
        try:
            table = Table(path, separator=" ", infinite=True)
        except InputError:
            raise InputError(
                f"{path}: this is not an edge list or a capacity matrix,"
                " as its lines do not split into the same columns"
            ) from None
    if kinds is OF_CLUSTER and not table.get(*_SOURCE) and (name := table.get(*_HOST)):
        text, attributes = _rows(table, name, {x: x for x in table.columns if x != name}, kinds)
        hosts = list(zip(text[name].to_pylist(), attributes, strict=True))
        if hosts[1:] and TOTAL.fullmatch(hosts[-1][0]):
            raise table.error(len(hosts) - 1, "a row of totals would count as a host: remove it")
        return Draft(hosts, [], notes=table.notes)
    if matrix := read_matrix(table, needs_labels=bool(table.get(*_SOURCE) and table.get(*_TARGET))):
        return matrix
    if table.has_header:
        ends = table.find(*_SOURCE), table.find(*_TARGET)
        return _edge_list(table, *ends, {x: x for x in table.columns if x not in ends}, kinds)
    if len(table.columns) not in (2, 3):
        raise InputError(
            f"{path}: this is not a square matrix, and an edge list needs a header row"
            " such as source,target,capacity"
        )
    table.notes.append("With no header row, the columns are taken as source, target and capacity.")
    source, target, *rest = table.columns
    return _edge_list(table, source, target, dict.fromkeys(rest, "capacity"), kinds)


def _rows(
    table: Table, source: str, names: dict[str, str], kinds: Kinds
) -> tuple[pa.Table, list[dict[str, Any]]]:
    """The cells as text, and each row's attributes. `names` has the attribute of each column."""
    chunks, rows = [], 0
    for chunk in table.chunks(dict.fromkeys(table.columns, "text"), required=[source]):
        check_size(rows := rows + len(chunk))
        chunks.append(chunk)
    text = pa.concat_tables(chunks)
    columns = {
        name: _quantities(table, column, text[column]) if is_quantity(name, kinds) else text[column]
        for column, name in names.items()
    }
    return text, pa.table(columns).to_pylist() if columns else [{}] * rows


def _edge_list(
    table: Table, source: str, target: str, names: dict[str, str], kinds: Kinds
) -> Draft:
    """A row with no target gives the attributes of its source node."""
    text, attributes = _rows(table, source, names, kinds)
    nodes: dict[str, dict[str, Any]] = {}
    links, described = [], []
    ends = list(zip(text[source].to_pylist(), text[target].to_pylist(), strict=True))
    for row, ((tail, head), data) in enumerate(zip(ends, attributes, strict=True)):
        nodes.setdefault(tail, {})
        if head is not None:
            nodes.setdefault(head, {})
            links.append((tail, head, data))
        elif nodes[tail]:
            raise table.error(row, f"a second row without a target describes node {tail!r}")
        else:
            nodes[tail] = data
            described.append(tail)
    _refuse_twins(table, ends, nodes)
    if not links:
        raise InputError(f"{table.path}: column {target!r} is empty")
    if described:
        table.notes.append(f"Rows without a target are taken to describe nodes: {some(described)}.")
    return Draft(list(nodes.items()), links, notes=table.notes)


def _quantities(table: Table, column: str, text: pa.ChunkedArray) -> pa.ChunkedArray:
    if any(_WITH_UNIT.fullmatch(x) and not is_value(x) for x in text.drop_null()[:99].to_pylist()):
        return text  # as in "10 Gbit/s"
    return strict_numbers(table, text={column: text})[column]


def _refuse_twins(table: Table, ends: list[tuple[str, str | None]], names: Iterable[str]) -> None:
    """A name typed in two ways would silently become a second node."""
    first: dict[str, str] = {}
    for name in names:
        if (twin := first.setdefault(folded(name), name)) != name:
            row = next(row for row, pair in enumerate(ends) if name in pair)
            raise table.error(row, f"is {name!r} the node {twin!r}? Spell it alike, or rename one")
