"""The placer that takes the hosts in turn."""

from tupleflow.models.placement.placement import Placement


def round_robin(placement: Placement) -> None:
    """Spread each operator evenly, and then all subtasks. On empty hosts that is taking turns."""
    placement.fill(lambda host, own, placed: (own, placed))
