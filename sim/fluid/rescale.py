"""Moving the backlogs onto a job's new subtasks."""

from collections import defaultdict

import numpy as np

from tupleflow.models.jit import Rows
from tupleflow.sim.fluid.layout import Layout
from tupleflow.sim.fluid.state import FluidState
from tupleflow.sim.metrics.measurement import Floats


def move(old: FluidState, before: Layout, new: FluidState, after: Layout, planned: Floats) -> None:
    """An operator with another number of subtasks divides its backlog by the `planned` loads."""
    flows = np.flatnonzero(old.queues["parcels"][: len(old.flows)])
    _pour(old, flows, new, flows, old.queues["held"][flows])
    on_the_way = _on_the_way(old, before)
    for name, nodes in after.network.operators.items():
        givers, takers = before.queue_of[before.network.operators[name]], after.queue_of[nodes]
        alike = givers[np.arange(len(takers)) % len(givers)]
        new.corrections[:, takers] = old.corrections.take(alike, axis=1)
        if old.queues["buffer"][alike[0]] == new.queues["buffer"][takers[0]]:
            new.queues["places"][takers] = old.queues["places"][alike]
        everyone = np.append(givers, on_the_way[name]).astype(int)
        if not (held := old.queues["held"][everyone]).any():
            continue
        kept = held[: len(takers)] if len(givers) == len(takers) else np.zeros(len(takers))
        shares = planned[nodes] + 1e-300
        amounts = kept + max(held.sum() - kept.sum(), 0) * shares / shares.sum()
        models = np.where(kept > 0, alike, everyone[held.argmax()])
        _pour(old, models[amounts > 0], new, takers[amounts > 0], amounts[amounts > 0])


def _on_the_way(state: FluidState, layout: Layout) -> dict[str, list[int]]:
    """The edges and exchanges before each operator that hold tuples."""
    network, found = layout.network, defaultdict(list)
    for queue in np.flatnonzero(state.queues["parcels"]).tolist():
        if queue < len(state.flows):
            continue
        if (at := int(state.queues["station"][queue])) >= len(network.nodes):
            found[network.edges[at - len(network.nodes)].output].append(queue)
        elif network.nodes[at].exchange:
            found[network.edges[network.out_edges[at][0]].output].append(queue)
    return found


def _pour(old: FluidState, models: Rows, new: FluidState, takers: Rows, amounts: Floats) -> None:
    """Give queues these amounts, of tuples as old as those in the `models`."""
    new.parcels[takers] = old.parcels[models]
    new.parcels["amount"][takers] *= (amounts / old.queues["held"][models])[:, None]
    new.queues["held"][takers], new.queues["parcels"][takers] = (
        amounts,
        old.queues["parcels"][models],
    )
