"""Loads any file that describes a network or a job, by the reader for its format."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tupleflow.models.errors import InputError, some
from tupleflow.models.names import plain
from tupleflow.models.network.network import Network
from tupleflow.models.network.trace_field import located
from tupleflow.models.readers.files import ENCODING, parse_json, read_text, reading
from tupleflow.models.readers.networks.node_link import node_link
from tupleflow.models.topologies.attributes import TUPLE_BYTES
from tupleflow.models.topologies.draft import Draft
from tupleflow.models.topologies.prepare import Ends, to_network

if TYPE_CHECKING:
    from tupleflow.models.job import Job

_YAML = (".yaml", ".yml")
_LARGEST_JSON_JOB = 20_000_000  # bytes
_JOB_WORD = re.compile('"(operators|parallelism)"')  # It spares a large network a second parse.
_TRACE_WORD = re.compile(b"trace", re.IGNORECASE)  # It spares most networks a second parse.
_FLINK_PLAN = re.compile(r"(==|--) (Abstract Syntax Tree|(Physical )?Execution Plan) (==|--)")
_KAFKA_STREAMS = re.compile(r"^\s*Sub-topology: \d", re.MULTILINE)
_HEAD = 65_536  # characters that tell what a text file is

# By extension: a module of this package, and its function from a path to a Draft or a Job.
# Each is imported when it is needed, as NetworkX and Arrow are slow to load.
READERS = {
    ".json": "topology.read_json",
    **dict.fromkeys(_YAML, "topology.read_job"),
    **dict.fromkeys((".graphml", ".xml"), "networks.markup.read_xml"),
    ".gml": "networks.markup.read_gml",
    ".txt": "topology.read_plain_text",
    **dict.fromkeys(
        (".csv", ".tsv", ".edgelist", ".jsonl", ".parquet"), "networks.edge_lists.read_table"
    ),
}


def load_topology(
    path: str | os.PathLike[str],
    *,
    sources: Ends = None,
    sinks: Ends = None,
    node_capacity: float | None = None,
    edge_capacity: float | None = None,
    tuple_bytes: float = TUPLE_BYTES,
) -> "Network | Job":
    """Read a network file, a job file, or a Flink job's plan, REST responses, folder or URL.

    The options are those of `to_network`. Of them, a job takes only the two capacities.
    """
    file = Path(path).expanduser()
    found: Draft | Job
    if _is_url(str(path)):
        found = _reader("flink.from_url")(str(path))
    elif os.path.isdir(file):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        found = _reader("flink.from_folder")(file)
    elif file.suffix.casefold() in READERS:
        found = _reader(READERS[file.suffix.casefold()])(file)
    elif not os.path.exists(file):  # noqa: PTH110
        raise InputError(f"{path}: no such file or folder")
    else:
        raise InputError(f"{path}: the name of a network or job file ends in {some(READERS, 20)}")
    if isinstance(found, Draft):
        network = to_network(
            found,
            sources=sources,
            sinks=sinks,
            node_capacity=node_capacity,
            edge_capacity=edge_capacity,
            tuple_bytes=tuple_bytes,
            where=path,
        )
        folder, traced = file.resolve().parent, (node for node in network.nodes if node.trace)
        beside = {node.name: {"trace": located(node.trace, folder)} for node in traced}
        return network.with_changes(beside) if beside else network
    if sources or sinks:
        raise InputError(f"{path}: a job has its own ends; drop topology.sources and .sinks")
    return _completed(found, {"capacity": node_capacity, "edge_capacity": edge_capacity})


def is_job(path: str) -> bool:
    """Whether `load_topology` would give a job."""
    file = Path(path)
    if _is_url(path) or os.path.isdir(file) or file.suffix.casefold() in _YAML:  # noqa: PTH112
        return True
    with suppress(InputError, OSError):  # Loading reports these.
        if file.suffix.casefold() == ".txt":
            return bool(_FLINK_PLAN.search(_head(file)))
        small = file.suffix.casefold() == ".json" and file.stat().st_size <= _LARGEST_JSON_JOB
        if small and _JOB_WORD.search(text := read_text(file)):
            from tupleflow.models.readers import flink

            document = parse_json(text, file)
            return flink.is_response(document) or _has_operators(document)
    return False


def traces_named_in(path: Path) -> list[str]:
    """The trace files of a network file's nodes. Loading the network reports any error."""
    with suppress(InputError, OSError):
        if path.suffix.casefold() in READERS and _TRACE_WORD.search(path.read_bytes()):
            draft = _reader(READERS[path.suffix.casefold()])(path)
            given = (x for _, own in draft.nodes for key, x in own.items() if plain(key) == "trace")
            traces = (located(trace, path.resolve().parent) for trace in given if trace)
            return [str(trace.get("path")) for trace in traces if isinstance(trace, dict)]
    return []


def read_job(path: Path) -> "Job":
    from tupleflow.models.job import Job

    return Job.load(path)


def read_json(path: Path) -> "Draft | Job":
    from tupleflow.models.readers import flink

    document = parse_json(read_text(path), path)
    if flink.is_response(document):
        return flink.from_responses([document], str(path))
    if _has_operators(document):
        return read_job(path)
    return node_link(document, path)


def read_plain_text(path: Path) -> "Draft | Job":
    head = _head(path)
    if _KAFKA_STREAMS.search(head):
        raise InputError(
            f"{path}: this describes a Kafka Streams topology, and is not an edge list or a job"
            " file; write a job file with its processors, and their parallelism and capacity"
        )
    name = "flink.from_explain" if _FLINK_PLAN.search(head) else "networks.edge_lists.read_table"
    found: Draft | Job = _reader(name)(path)
    return found


def _head(path: Path) -> str:
    with reading(path), path.open(encoding=ENCODING) as file:
        return file.read(_HEAD)


def _is_url(path: str) -> bool:
    return path.casefold().startswith(("http://", "https://"))


def _has_operators(document: object) -> bool:
    return isinstance(document, dict) and "operators" in document


def _reader(name: str) -> Callable[[Any], Any]:
    module, function = name.rsplit(".", 1)
    reader: Callable[[Any], Any] = getattr(import_module(f"{__package__}.{module}"), function)
    return reader


def _completed(job: "Job", defaults: dict[str, float | None]) -> "Job":
    """Give the default capacities to the operators that have none."""
    changes: dict[str, dict[str, Any]] = {}
    for name in map(str, job.operators):
        operator = job.dag[name]
        for field, value in defaults.items():
            applies = value is not None and (operator.inputs or field == "capacity")
            if applies and getattr(operator, field) is None:
                changes.setdefault(name, {})[field] = value
    return job.with_changes(changes) if changes else job
