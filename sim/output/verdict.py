"""What a run found, in a sentence."""

import math
from collections.abc import Mapping
from typing import Any

from tupleflow.models.network.stations import Edge, Node, Resource
from tupleflow.sim.metrics.judgement import NOTHING_DELIVERED, PRECISION, Judgement
from tupleflow.sim.output.numbers import digits, seconds

ESTIMATE = "This is the fluid engine's estimate."
_NONE_ACCEPTED = (
    "No flow was accepted: the router found no route with room, within routing.max_ror. "
    "routing=local refuses none."
)
_STATES = {
    "keeps_up": "Keeps up",
    "loses_tuples": "Loses tuples",
    "not_recovered": "Has not recovered from a failure",
}
_LIMITS = {"cores": "the CPU of {}", "link": "the link {}", "concurrency": "the concurrency of {}"}
_BEHIND = 5.0  # s of input, which ordinary queues do not hold
_COMPOUNDED = 4  # N is said to compound if the output is this many times further from the input


def verdict(summary: Mapping[str, Any], judged: Judgement, n: float) -> str:
    """`n` is the run's N, or 1 if no node takes it."""
    refused, accepted = summary["flows_refused"], summary["flows_accepted"]
    if not accepted:
        return _NONE_ACCEPTED
    parts = [_outcome(summary, judged), *_peak(judged)]
    if (cores := summary.get("cores_needed", 0)) > 1 and "cores_used" not in summary:
        needed = f"{digits(cores)} cores" + " on average" * bool(judged.peak and judged.peak.varies)
        parts.append(f"It needs {needed}, and here each subtask has one to itself.")
    gain = summary["throughput"] / (summary["input_rate"] or math.inf)
    if (n < 1 and gain * _COMPOUNDED < n) or (n > 1 and gain > _COMPOUNDED * n):
        parts.append(
            f"N={n:g} applies at every transform node, so it compounds at every hop: "
            f"{gain:.2g} tuples leave for each that enters."
        )
    if refused:
        parts.append(f"{refused:,} of {refused + accepted:,} flows were refused.")
    if dropped := round(summary["dropped"]):
        what = "1 tuple was" if dropped == 1 else f"{dropped:,} tuples were"
        parts.append(f"{what} dropped: {100 * summary['dropped_share']:.3g}% of the input.")
    if summary["engine"] == "fluid":
        parts.append(ESTIMATE)
    return " ".join(parts)


def what_binds(summary: Mapping[str, Any]) -> str | None:
    """The bottleneck in words."""
    where = summary["bottleneck"]
    return _LIMITS.get(summary.get("binds", ""), "{}").format(where) if where else None


def named(station: Node | Edge | Resource) -> str:
    """A subtask goes by its operator's name."""
    if isinstance(station, Resource):
        return _LIMITS[station.kind].format(station.label)
    return (station.operator if isinstance(station, Node) else None) or station.name


def _peak(judged: Judgement) -> list[str]:
    gets_by = judged.outcome in ("keeps_up", "loses_tuples")
    if (peak := judged.peak) is None or not peak.demand:
        words = f"It falls behind at times, by about {seconds(judged.behind)} of its mean input."
        return [words] * (gets_by and judged.behind > _BEHIND)
    needs = f"needs {peak.demand:.0%} of {named(peak.station)}"
    behind = peak.demand >= max(1, 1.01 * judged.demand)
    if behind and gets_by:
        return [f"It falls behind at the peak of its load, which {needs}."]
    return [f"The peak of its load {needs}."] * peak.varies


def _outcome(summary: Mapping[str, Any], judged: Judgement) -> str:
    where, rate = what_binds(summary), _rates(summary)
    if judged.outcome == "overloaded":
        waiting = round(summary["backlog"] + summary["in_flight"])
        return (
            f"Overloaded (saturated){f' at {where}' if where else ''}: it carries {rate}"
            + (f", and {waiting:,} tuples are still waiting" if waiting > 1 else "")
            + ". There is no steady state: the latencies are only those of the tuples that got "
            "through in this run."
        )
    carried = NOTHING_DELIVERED
    if summary["latency_p99"] is not None:
        carried = f"{rate} with a p99 latency of {_p99(summary, judged)}"
    if judged.outcome != "undecided":
        return f"{_STATES[judged.outcome]}: {carried}{_busiest(summary)}."
    seen = "" if carried == judged.doubt else f" In that time: {carried}{_busiest(summary)}."
    return f"Undecided after {seconds(summary['duration'])}: {judged.doubt}.{seen}"


def _p99(summary: Mapping[str, Any], judged: Judgement) -> str:
    p99 = summary["latency_p99"]
    low, high = judged.latencies.get("latency_p99", (p99, p99))
    if high == math.inf:
        return f"{seconds(p99)} (the run is too short to bound it)"
    if high - low > 2 * PRECISION * p99:
        return f"{seconds(p99)} (95% interval {seconds(low)} to {seconds(high)})"
    return seconds(p99)


def _busiest(summary: Mapping[str, Any]) -> str:
    where = what_binds(summary)
    return f"; the busiest is {where}, at ROR {summary['bottleneck_ror']:.0%}" if where else ""


def _rates(summary: Mapping[str, Any]) -> str:
    taken, given = summary["input_rate"], summary["throughput"]
    if math.isclose(taken, given, rel_tol=0.05):
        return f"{digits(given)} tuple/s"
    return f"{digits(taken)} tuple/s in and {digits(given)} out"
