"""Whether a run keeps up. It does if every station's demand is below 1."""

import math

import numpy as np

from tupleflow.sim.metrics.circumstances import Circumstances
from tupleflow.sim.metrics.counters import STALLED
from tupleflow.sim.metrics.evidence import FULL, Evidence, weigh
from tupleflow.sim.metrics.judgement import NEEDS_TUPLES, NOTHING_DELIVERED, Judgement
from tupleflow.sim.metrics.measurement import Measurement
from tupleflow.sim.metrics.settling import precision
from tupleflow.sim.metrics.summary import dropped_share
from tupleflow.sim.metrics.timescales import FEWEST_BATCHES

_SLIGHT_LOSS = 0.001


def judge(measured: Measurement, run: Circumstances) -> Judgement:
    if not run.traffic.routes:
        return Judgement("undecided", 0.0, (0.0, 0.0))
    evidence = weigh(measured, run)
    outcome, doubt = _outcome(measured, run, evidence)
    demand, high = max(evidence.measured, evidence.low), max(evidence.high, evidence.low)
    if evidence.planned >= FULL or evidence.since is None:
        demand, high = max(demand, evidence.planned), max(high, evidence.planned)
    latencies, unsettled = precision(measured, run, outcome)
    if doubt:  # Queues that may be growing give no upper bound.
        latencies = {key: (least, math.inf) for key, (least, _) in latencies.items()}
    bounds = (max(evidence.low, 0.0), float(high))
    behind = _behind(measured) if run.follows_load else 0.0
    return Judgement(outcome, float(demand), bounds, run.peak, doubt, latencies, unsettled, behind)


def _behind(measured: Measurement) -> float:
    """How many seconds of the mean input were seen waiting, beyond the least that ever do."""
    samples = measured.samples
    waiting = (samples["offered"] - samples["sent"] + samples["in_flight"])[1:-1]
    rate = measured.end.offered.sum() / measured.end.time
    return float(np.ptp(waiting) / rate) if rate and len(waiting) else 0.0


def _outcome(measured: Measurement, run: Circumstances, evidence: Evidence) -> tuple[str, str]:
    """The outcome, and why a longer run could have another."""
    doubt, lost = _doubt(measured, run, evidence), dropped_share(measured)
    if evidence.shows_overload:
        if evidence.since is not None and run.grew > evidence.since and _has_cores(measured):
            return "undecided", "it was still getting more subtasks"
        shown = evidence.low > 1 or measured.fluid
        return "overloaded", "" if shown else doubt or "only arithmetic shows it"
    if run.outages.unrecovered and (lost or not run.offer.to_the_end):
        # Waiting for the recovery cannot mend an outage that is losing tuples.
        dropped = measured.samples["dropped"]
        down = any(end > measured.end.time for _, end in run.outages.single)
        losing = down and dropped[-1] > dropped[len(dropped) * 9 // 10 - 1]
        return "not_recovered", "" if losing else "it has not caught up"
    if lost > _SLIGHT_LOSS:
        return "loses_tuples", doubt
    return "undecided" if doubt else "keeps_up", doubt


def _has_cores(measured: Measurement) -> bool:
    """Whether the cluster, if there is one, has the cores for the load under some placement."""
    network = measured.index.network
    hosts = slice(network.first_host, network.first_link)
    rors, cores = measured.planned_ror[measured.index.rows[hosts]], network.capacity[hosts]
    limited = np.isfinite(cores)
    return not limited.any() or float(np.average(rors[limited], weights=cores[limited])) < FULL


def _doubt(measured: Measurement, run: Circumstances, evidence: Evidence) -> str:
    """Why the run does not show that it keeps up, if it does not."""
    scales, flows, finished = run.scales, measured.end.flows, run.offer.to_the_end
    if not finished and (evidence.since is None or measured.window < 0.999 * scales.period):
        return _too_short(run)
    absorbed_all = measured.drained and run.offer.finite and flows["absorbed"].any()
    if not (flows["delivered"].any() or absorbed_all):
        return NOTHING_DELIVERED
    # An input that is over cannot be made longer, but arithmetic holds if nothing was stalled.
    unhindered = finished and not measured.end.readings[:, STALLED].any()
    if evidence.high < 1 or (unhindered and evidence.measured < 1):
        return ""
    if measured.fluid and not run.by_chance:
        return NEEDS_TUPLES
    if evidence.measured > 1:
        return "it seems to fall behind, but the run is too short to be sure"
    return "its load is too close to its capacity to tell in so short a time"


def _too_short(run: Circumstances) -> str:
    scales, batches = run.scales, FEWEST_BATCHES + 1
    if (needed := scales.covering(1e-9, batches)) > run.offer.duration or not run.outages.single:
        return f"its model needs a duration of {needed:,.12g} s"
    over = max(end for _, end in run.outages.single)
    needed = scales.covering(max(over + needed, 1.3 * over), batches)
    return f"too little of it is free of failures, so it needs a duration of {needed:,.12g} s"
