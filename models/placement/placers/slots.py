"""The placer that shares slots, and fills one host before it starts on the next."""

import math

from tupleflow.models.placement.placement import Placement


def slots(placement: Placement) -> None:
    """Slot i holds subtask i of every operator. A host with no limit offers a slot for each core,
    and then as many again once all hosts are full."""
    placement.fill(lambda host, own, placed: (own // (host.slots or math.ceil(host.cores or 1)),))
