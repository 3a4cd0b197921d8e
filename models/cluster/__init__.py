"""Clusters: hosts that share their cores, and the links between them."""

from tupleflow.models.cluster.cluster import Cluster
from tupleflow.models.cluster.hardware import Host, Link

__all__ = ["Cluster", "Host", "Link"]
