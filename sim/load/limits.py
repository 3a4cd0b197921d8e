"""Refusing, before it starts, a run that could never finish."""

import numpy as np

from tupleflow.models.errors import InputError
from tupleflow.models.network.network import Network
from tupleflow.sim.load.offered_load import OfferedLoad
from tupleflow.sim.load.traffic import Traffic
from tupleflow.sim.metrics.run_length import RunLength

MOST_EVENTS = 1e13  # days of CPU time


def check_events(offer: OfferedLoad, traffic: Traffic) -> None:
    """Call once the first flows are routed."""
    steps = offer.step_rate + sum(1 / f.process.lengths.mean() for f in offer.flows if f.flickers)
    services = float(traffic.peak[: traffic.network.first_host].sum())
    if not services * offer.expected <= MOST_EVENTS and not offer.to_the_end:
        services = _within_capacity(traffic.network, offer.tuples / offer.expected)
    if not (events := offer.tuples + (steps + services) * offer.expected) <= MOST_EVENTS:
        raise InputError(
            f"the run would take about {events:.1e} events, past the limit of {MOST_EVENTS:.0e}; "
            "lower the duration, the rates or N, or use engine=fluid"
        )


def check_steps(length: RunLength) -> None:
    """The same for the fluid engine, whose steps are the changes of the load."""
    if not length.cost(0) * length.offer.expected <= MOST_EVENTS:
        raise InputError(
            "the load changes too often, or there are too many checkpoints, for so long a run: "
            f"it would take past {MOST_EVENTS:.0e} events; lower the duration"
        )


def _within_capacity(network: Network, rate: float) -> float:
    """Services a second, if no station passes on more than it can serve."""
    most = (network.capacity / np.maximum(network.work, 1e-300)).tolist()
    inflow = [0.0] * len(network.nodes)
    for source in network.sources:
        inflow[source] = rate / len(network.sources)
    total = 0.0
    for node in network.order:
        served = min(inflow[node], most[node])
        total += inflow[node]
        for output in network.outputs[node]:
            for edge, share in zip(output.edges, output.shares, strict=True):
                sent = served * float(network.ratio[node]) * share
                inflow[network.heads[edge]] += min(sent, most[len(network.nodes) + edge])
    return total
