"""A discrete-event simulator and experiment workbench for stream processing."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tupleflow.version import __version__ as __version__

# A checkout without symlinks has the subpackages beside this folder, not in it.
if not (Path(__file__).parent / "sim").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

if TYPE_CHECKING:
    from tupleflow.experiments.analysis.statistics import aggregate as aggregate
    from tupleflow.experiments.analysis.statistics import differences as differences
    from tupleflow.experiments.api import load as load
    from tupleflow.experiments.api import run as run
    from tupleflow.experiments.api import sweep as sweep
    from tupleflow.models.cluster import Cluster as Cluster
    from tupleflow.models.cluster import Host as Host
    from tupleflow.models.cluster import Link as Link
    from tupleflow.models.errors import InputError as InputError
    from tupleflow.models.job import Job as Job
    from tupleflow.models.network.network import Network as Network
    from tupleflow.models.network.route import Route as Route
    from tupleflow.models.network.stations import Edge as Edge
    from tupleflow.models.network.stations import Node as Node
    from tupleflow.models.routing import Routing as Routing
    from tupleflow.models.workload import Flow as Flow
    from tupleflow.models.workload import Flows as Flows
    from tupleflow.models.workload import Sources as Sources
    from tupleflow.sim.autoscalers import Autoscaler as Autoscaler
    from tupleflow.sim.output.result import Result as Result
    from tupleflow.sim.simulation import Simulation as Simulation
    from tupleflow.sim.simulation import simulate as simulate

# Imported on first use: pandas, Numba and Hydra each take a good part of a second.
_HOMES = {
    "run": "experiments.api",
    "sweep": "experiments.api",
    "load": "experiments.api",
    "aggregate": "experiments.analysis.statistics",
    "differences": "experiments.analysis.statistics",
    "InputError": "models.errors",
    "Cluster": "models.cluster",
    "Host": "models.cluster",
    "Link": "models.cluster",
    "Job": "models.job",
    "Network": "models.network.network",
    "Node": "models.network.stations",
    "Edge": "models.network.stations",
    "Flow": "models.workload",
    "Flows": "models.workload",
    "Sources": "models.workload",
    "Route": "models.network.route",
    "Routing": "models.routing",
    "Autoscaler": "sim.autoscalers",
    "Result": "sim.output.result",
    "Simulation": "sim.simulation",
    "simulate": "sim.simulation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tupleflow' has no attribute {name!r}")
    return getattr(import_module(f"tupleflow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
