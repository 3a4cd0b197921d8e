"""Every router against N and load, on the paper's network and on larger ones."""

import pandas as pd

from tupleflow.experiments.analysis.statistics import aggregate
from tupleflow.experiments.api import run, sweep
from tupleflow.experiments.figures import plot_network, plot_sweep
from tupleflow.experiments.reproduce.load_balancing import FIGURES, SETTING
from tupleflow.experiments.reproduce.panels import save_sweep, show_sweep
from tupleflow.experiments.reproduce.sheet import Sheet
from tupleflow.models.routing.options import ROUTERS

LAYERED = ("topology=layered", "topology.mixed=true", "workload.count=40", "workload.rate=20")
_TEN_NETWORKS = "topology.seed=range(10)"


def against(key: str, values: str, *setting: str) -> pd.DataFrame:
    """Each router's means at these values of `key`, over the seeds that `setting` sweeps."""
    runs = sweep(*setting, f"routing={','.join(ROUTERS)}", f"{key}={values}")
    return aggregate(runs, by=["routing", key])


def study(sheet: Sheet) -> None:
    sheet.heading("The routers compared")
    sheet.text(
        """`local` and `random` refuse nothing, so their planned ROR can pass 100%. `lbr` is the
        paper's greedy walk, `balanced` takes the cheapest path under a cost that grows with ROR,
        and `lp` solves for all flows at once and may split them. The runs use `engine=fluid`
        and `routing.max_ror=1`. The mean RORs are of what gets through. A hollow marker means that
        in some of the 10 runs a station is at or past its capacity."""
    )
    sheet.heading("The paper's network, with 5 flows of 100 tuple/s", 3)
    _on_amounts(sheet, "paper12", "0.5,1,1.5,2,3", *SETTING, "seed=range(10)")
    sheet.heading("Random layered networks, with 40 flows of 20 tuple/s", 3)
    sheet.text("Each has 25 nodes of mixed capacity. Means and intervals are over ten networks.")
    _on_amounts(sheet, "layered", "0.5,0.75,1,1.5,2", *LAYERED, "routing.max_ror=1", _TEN_NETWORKS)
    _overview(sheet)


def _on_amounts(sheet: Sheet, name: str, values: str, *setting: str) -> None:
    for key in ("N", "load"):
        means = against(key, values, *setting, "engine=fluid")
        show_sweep(sheet, f"{name}_{key}", means, key, (*FIGURES, "planned_max_ror"))


def _overview(sheet: Sheet) -> None:
    sheet.heading("Simulated", 3)
    sheet.text(
        """The same ten networks, with the default `routing.max_ror=0.95`, for 20 s each. The first
        is drawn at load 1. A router that refuses flows keeps its latency low by carrying less."""
    )
    means = against("load", "0.25,0.5,1,1.5,2", *LAYERED, _TEN_NETWORKS, "duration=20")
    shown = ("throughput", "latency_p99")
    description = "A network coloured by ROR; throughput and p99 latency of five routers"
    with sheet.figure("overview", description, (11, 5)) as figure:
        axes = figure.subplot_mosaic([["network", key] for key in shown], width_ratios=(3, 2))
        plot_network(axes["network"], run(*LAYERED, "routing=lbr", "duration=60"))
        axes["network"].set_title("Where the load goes", loc="left", pad=32)
        axes[shown[0]].set_title("Five routers on ten such networks", loc="left", pad=32)
        for key in shown:
            plot_sweep(axes[key], means, "load", key, key=key == shown[0])
    save_sweep(sheet, "overview", means, shown)
