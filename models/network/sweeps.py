"""What follows from a network's sources by one compiled pass along its edges."""

from tupleflow.models.jit import Rows, compiled_bare


@compiled_bare
def add_rates(order: Rows, tails: Rows, heads: Rows, gains: Rows, rates: Rows) -> None:
    """Given what enters at some nodes, fill in the `rates` of the nodes and then the edges. An
    edge carries its gain times what comes into its tail."""
    first = len(rates) - len(order)
    for edge in order:
        rates[first + edge] = rates[tails[edge]] * gains[edge]
        rates[heads[edge]] += rates[first + edge]


@compiled_bare
def add_volumes(
    order: Rows, tails: Rows, heads: Rows, gains: Rows, own: Rows, rates: Rows, volumes: Rows
) -> None:
    """Given those of the sources, fill in the tuple/s and bytes/s into each node. No rate is 0 or
    infinite. A node whose `own` size is negative emits tuples of its inputs' mean size."""
    for edge in order:
        tail, head = tails[edge], heads[edge]
        rate = min(max(rates[tail] * gains[edge], 1e-100), 1e100)
        rates[head] += rate
        volumes[head] += rate * (volumes[tail] / rates[tail] if own[tail] < 0 else own[tail])
