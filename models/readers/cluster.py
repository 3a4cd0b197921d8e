"""Reads any file that describes a cluster, by the reader for its format."""

import os
from pathlib import Path

from tupleflow.models.errors import InputError, some
from tupleflow.models.readers.files import parse_json, read_text
from tupleflow.models.readers.networks.host_lists import host_list
from tupleflow.models.topologies.attributes import OF_CLUSTER
from tupleflow.models.topologies.draft import Draft

YAML = (".yaml", ".yml")
XML = (".graphml", ".xml")
TABLES = (".csv", ".tsv", ".txt", ".edgelist", ".jsonl", ".parquet")


def read_cluster(path: str | os.PathLike[str]) -> Draft:
    """Readers are imported when they are needed, as NetworkX and Arrow are slow to load."""
    file = Path(path).expanduser()
    if not os.path.isfile(file):  # noqa: PTH113 (`is_file` raises on a name that is too long)
        raise InputError(f"{path}: no such file")
    if (suffix := file.suffix.casefold()) == ".json":
        return host_list(parse_json(read_text(file), file), file)
    if suffix in YAML:
        from tupleflow.models.job.files import read_yaml

        try:
            document = read_yaml(file)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return host_list(document, file)
    if suffix in TABLES:
        from tupleflow.models.readers.networks.edge_lists import read_table

        return read_table(file, OF_CLUSTER)
    if suffix in (*XML, ".gml"):
        from tupleflow.models.readers.networks.markup import read_gml, read_xml

        return read_xml(file, OF_CLUSTER) if suffix in XML else read_gml(file)
    known = some([*YAML, ".json", *XML, ".gml", *TABLES], 20)
    raise InputError(f"{path}: the name of a cluster file ends in {known}")
