"""A job that was derived from Flink's responses, and so has no file of its own."""

import textwrap
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tupleflow.models.errors import InputError
from tupleflow.models.job import Job
from tupleflow.models.network.network import Network, identifiers


class FlinkJob(Job):
    """It may lack figures when it is imported, but must have some capacity when it runs."""

    @cached_property
    def network(self) -> Network:
        network = super().network
        if all(station.capacity is None for station in (*network.nodes, *network.edges)):
            key = identifiers(self.dag)[-1]
            rate = all(network.nodes[source].rate for source in network.sources)
            raise InputError(
                f"{self.where}: busy time is missing or zero, so no capacity is known;"
                f" set topology.node_capacity or +set.{key}.capacity"
                + ("" if rate else ", and workload.rate unless sources have their own")
            )
        return network

    def save(self, path: str | Path) -> None:
        """Write a job file. The notes become comments, since edits may make them outdated."""
        Job.save(replace(self, notes=()), path)
        notes = (
            textwrap.fill(note, 100, initial_indent="# - ", subsequent_indent="#   ")
            for note in self.notes
        )
        lines = [
            "# Derived from Flink's responses. Capacities are tuple/s of each subtask.",
            *notes,
        ]
        Path(path).write_text("\n".join([*lines, Path(path).read_text("utf-8")]), "utf-8")
