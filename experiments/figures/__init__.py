"""Plots. Each function takes a Matplotlib `ax` first, and draws on nothing else."""

from tupleflow.experiments.figures.cluster import plot_cluster
from tupleflow.experiments.figures.graphs import plot_network, plot_operator_graph
from tupleflow.experiments.figures.hosts import plot_host_cores
from tupleflow.experiments.figures.run import (
    plot_latency,
    plot_latency_over_time,
    plot_queues,
    plot_ror_over_time,
    plot_throughput,
    plot_time_shares,
)
from tupleflow.experiments.figures.scaling import plot_cost_and_lateness, plot_parallelism
from tupleflow.experiments.figures.sweep import plot_sweep
from tupleflow.experiments.figures.synopses import plot_state, plot_synopsis_error

__all__ = [
    "plot_cluster",
    "plot_cost_and_lateness",
    "plot_host_cores",
    "plot_latency",
    "plot_latency_over_time",
    "plot_network",
    "plot_operator_graph",
    "plot_parallelism",
    "plot_queues",
    "plot_ror_over_time",
    "plot_state",
    "plot_sweep",
    "plot_synopsis_error",
    "plot_throughput",
    "plot_time_shares",
]
