"""What it means for a run to be sustained."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tupleflow.experiments.analysis.units import formatted
from tupleflow.models.errors import number
from tupleflow.sim.output.numbers import digits


@dataclass(frozen=True)
class Target:
    p99: float | None  # s
    loss: float  # share of the tuples
    headroom: float = 0.0  # share of its time that each station must have to spare

    @classmethod
    def of(cls, p99: float | None, loss: float) -> "Target":
        limit = None if p99 is None else number(p99, "task.p99")
        return cls(limit, number(loss, "task.loss", zero=True, most=1))

    def missed(self, summary: Mapping[str, Any], margin: float = 0.0) -> str | None:
        """The first condition that a run breaks, as `limit` names it. Its p99 is raised by the
        share `margin`."""
        if summary["flows_refused"]:
            return "refused"
        if summary["outcome"] in ("overloaded", "not_recovered"):
            return "saturated" if summary["saturated"] else "not_recovered"
        if summary["dropped_share"] > self.loss:
            return "loss"
        if self.p99 is not None and (summary["latency_p99"] or 0) * (1 + margin) > self.p99:
            return "p99"
        if self.headroom and summary["demand"] > 1 - self.headroom:
            return "tight"
        return None if shows_steady_work(summary) else "undecided"

    def in_words(self, missed: str) -> str:
        return {
            "refused": "flows are refused",
            "saturated": "the queues keep growing",
            "not_recovered": "the run ends before it has recovered from its failure",
            "loss": f"more than {100 * self.loss:g}% of the tuples are dropped",
            "p99": f"p99 passes {formatted('latency', self.p99 or 0)}",
            "tight": "it is too close to its capacity for the fluid engine to tell",
            "undecided": "no run shows that it keeps up",
        }[missed]


def shows_steady_work(summary: Mapping[str, Any]) -> bool:
    """Whether a run delivered tuples, and shows that no station falls behind."""
    shown = summary["outcome"] in ("keeps_up", "loses_tuples") and summary["delivered"] > 0
    return shown and summary["demand_high"] is not None and summary["demand_high"] < 1


def private_cores(summary: Mapping[str, Any]) -> str:
    """A sentence to follow an answer for a job that has no cluster to limit its cores."""
    if "cores_used" in summary or not (cores := summary["cores_needed"]):
        return ""
    return (
        f" That load takes {digits(cores)} {'core' if digits(cores) == '1' else 'cores'}, "
        "and with no cluster each subtask has one to itself."
    )
