"""What a run has gone through, which decides how its measurements may be read."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tupleflow.sim.faults.failure import Outages
from tupleflow.sim.load.traffic import Traffic
from tupleflow.sim.metrics.judgement import Peak
from tupleflow.sim.metrics.measurement import Floats
from tupleflow.sim.metrics.warmup import possible_cuts
from tupleflow.sim.scenario import Scenario


class Circumstances:
    """Times are seconds."""

    def __init__(self, scenario: Scenario, traffic: Traffic, outages: Outages) -> None:
        self.offer, self.scales = scenario.offer, scenario.length.scales
        self.traffic, self.outages, self.availability = traffic, outages, scenario.availability
        self.changes = [*self.offer.changes, *scenario.changes]
        sizes = [(time, sum(sizes.values())) for time, sizes in scenario.rescales[-2:]]
        grew = bool(sizes) and sizes[-1][1] >= sizes[0][1]
        self.grew = sizes[-1][0] if grew else 0.0  # when, if the last rescale took no subtask away
        self._rescaled = sizes[-1][0] if sizes else 0.0
        self._automatic_warmup = scenario.settings.warmup == "auto"

    @property
    def by_chance(self) -> bool:
        """Whether anything but its single tuples is random."""
        return bool(self.offer.churns or self.outages.recurring or self.offer.bursts)

    def cuts(self, times: Sequence[float]) -> Sequence[float]:
        """At which of the batches' bounds the warm-up may end."""
        if not self._automatic_warmup or len(times) < 2 or not self.alike(times[1] - times[0]):
            return times[:1]
        cuts = possible_cuts(times, self.scales.fill)
        if self.steady(math.inf):
            return cuts
        # What happens only once is never cut.
        first = min([*self.changes, *(begin for begin, _ in self.outages.single)])
        return cuts[:1] if cuts[0] <= first else times[:1]

    def alike(self, batch: float) -> bool:
        """Whether batches of this length all get the same load."""
        traced = any(flow.process.span is not None for flow in self.offer.flows)
        return not (self.offer.finite or traced) and batch > 0.999 * self.scales.period

    def steady(self, batch: float) -> bool:
        """Whether a longer run would measure the same thing."""
        return self.alike(batch) and not (self.changes or self.outages.single)

    def highest_demand(self, rors: Floats) -> float:
        """By arithmetic, from the RORs that the stations would have if nothing stopped them."""
        return float(self.availability.demand(rors).max())

    @property
    def follows_load(self) -> bool:
        """Whether a varying load met several parallelisms, so that its mean says nothing."""
        return self.offer.profile is not None and self._rescaled > 0

    @property
    def peak(self) -> Peak | None:
        """None for a steady load, and for one that had peaked before the last rescale."""
        network, profile = self.traffic.network, self.offer.profile
        if profile is None and not self.offer.finite:
            return None
        load = self.traffic.peak if profile is None else profile.peak(self._loads)
        demand = self.availability.demand(load / network.capacity)
        at = int(demand.argmax())
        if self._rescaled and not (
            profile and profile.peak(self._loads, self._rescaled)[at] >= 0.99 * load[at]
        ):
            return None
        return Peak(float(demand[at]), network.stations[at], profile is not None)

    @property
    def closing_rors(self) -> Floats:
        """What the stations need in order to end a trace with no backlog."""
        capacity, profile = self.traffic.network.capacity, self.offer.profile
        if profile is None or self.changes:
            return np.zeros(len(capacity))
        return profile.closing(self._loads) / capacity

    @cached_property
    def _loads(self) -> Floats:
        assert self.offer.profile is not None
        return self.offer.profile.loads(self.traffic.routes, self.traffic.planner)
