"""`task=size`: the least parallelism, and the fewest hosts, that sustain the load."""

from tupleflow.experiments.tasks.size.task import size

__all__ = ["size"]
