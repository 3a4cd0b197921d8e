"""The flows that a run is offered, and when each of them ends."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from tupleflow.models.errors import InputError, one_of
from tupleflow.models.network.network import Network
from tupleflow.models.workload import Flow, Flows, Sources, Workload, offered_flows
from tupleflow.sim.load.profile import MOST_SHAPES, Profile, Shape
from tupleflow.sim.seeds import Seeds
from tupleflow.sim.settings import SHORTEST_RUN, Settings

if TYPE_CHECKING:
    from tupleflow.models.job import Job

_NAMED: dict[str, Workload] = {"flows": Flows(), "sources": Sources()}


def workload_parts(workload: Workload | str | None) -> list[Flow | Flows | Sources]:
    if workload is None or isinstance(workload, str):
        workload = _NAMED[one_of("sources" if workload is None else workload, _NAMED, "workload")]
    parts = list(workload) if isinstance(workload, Iterable) else [workload]
    if not all(isinstance(part, Flow | Flows | Sources) for part in parts):
        raise InputError(
            f"a workload is Sources(rate), Flows(count, rate) or a list, not {workload!r:.60}"
        )
    if not parts:
        raise InputError("the workload has no flows")
    return parts


class OfferedLoad:
    """Times are seconds."""

    def __init__(
        self,
        parts: Sequence[Flow | Flows | Sources],
        network: Network,
        job: "Job | None",
        given: Settings,
        seeds: Seeds,
    ) -> None:
        horizon = given.duration or SHORTEST_RUN
        self.fixed_warmup = 0.0 if isinstance(given.warmup, str) else given.warmup
        flows = offered_flows(parts, network, horizon, given.load, seeds.generator("workload"))
        self.ends = [flow.end for flow in flows]
        self.bounded = [flow.tuples is not None or flow.process.span is not None for flow in flows]
        self.tables = [False] * len(flows)  # flows that only load a join's table
        if job is not None and job.has_content:
            from tupleflow.models.job.planning import sources_of
            from tupleflow.models.job.shared_clock import on_shared_clock

            flows, sources = on_shared_clock(job, flows), sources_of(job, flows)
            self.ends = [s.expected_end(flow) for s, flow in zip(sources, flows, strict=True)]
            self.bounded = [end < math.inf for end in self.ends]
            self.tables = [source.fills_table for source in sources]
        requests = [part for part in parts if isinstance(part, Flows) and part.request_rate]
        traced = any(flow.process.span is not None for flow in flows)
        if given.duration is None and traced and not requests:
            # The run ends with its last bounded input, and the endless flows with it.
            last = max(end for end in self.ends if end < math.inf)
            for at in (at for at, end in enumerate(self.ends) if end == math.inf):
                self.ends[at] = max(last, flows[at].start)
                flows[at] = replace(flows[at], stop=self.ends[at])
            self.bounded = [True] * len(flows)
        self.flows = flows

        self.request_rate = sum(part.request_rate or 0 for part in requests)
        self.holding_time = max((part.holding_time or 0 for part in requests), default=0)
        # Flows that come and go at random are a steady load, though each starts and stops.
        self.churns = len(requests) == len(parts) and all(end < math.inf for end in self.ends)
        self.bursts = any(flow.process.random_lengths and not flow.flickers for flow in flows)
        self.finite = not self.churns and all(end < math.inf for end in self.ends)

        self.to_the_end = given.duration is None and bool(flows) and all(self.bounded)
        self.duration = math.inf if self.to_the_end else horizon
        self.expected = max(*self.ends, 1e-6) if self.to_the_end else horizon
        if self.fixed_warmup >= self.expected and (self.to_the_end or given.duration):
            raise InputError(
                f"warmup ({self.fixed_warmup:g} s) must be shorter than the run "
                f"({self.expected:g} s)"
            )
        stays = [min(end, self.expected) - f.start for f, end in zip(flows, self.ends, strict=True)]
        sizes = [flow.rate * max(stay, 0) for flow, stay in zip(flows, stays, strict=True)]
        self.tuples = sum(sizes)
        # What each flow adds to the load that the network usually has, in tuple/s.
        self.rates = [n / horizon for n in sizes] if requests else [flow.rate for flow in flows]

    @cached_property
    def last_span(self) -> float:
        """The end of the last trace, which is played to its end however silent that is."""
        return max((f.end for f in self.flows if f.tuples is None and f.end < math.inf), default=0)

    @cached_property
    def step_rate(self) -> float:
        """How often in a second the rate of some flow changes. Flows that start together share
        the steps of a trace or a day, but each has its own long bursts."""
        clocks = {
            (flow.process, at if flow.process.random_lengths else flow.start): at
            for at, flow in enumerate(self.flows)
            if len(flow.process.lengths) and not flow.flickers
        }
        means = {process: float(process.lengths.mean()) for process, _ in clocks}
        stays = (min(self.ends[at], self.expected) - self.flows[at].start for at in clocks.values())
        steps = (max(stay, 0) / means[key[0]] for key, stay in zip(clocks, stays, strict=True))
        return sum(steps) / self.expected

    def ended(self, last_exit: float, now: float) -> float:
        """When a run ended that is `now` over. One that goes to its end notices that late."""
        if not self.to_the_end:
            return now
        return min(max(last_exit, self.last_span, self.fixed_warmup + 1e-9), now)

    @property
    def last_arrival(self) -> float:
        """Until when tuples are expected to come, after the fixed warm-up."""
        last = min(self.expected, max(self.ends, default=0)) if self.finite else self.expected
        return last if last > self.fixed_warmup else self.expected

    @property
    def changes(self) -> list[float]:
        """When a flow starts or ends beside others that go on."""
        if self.churns or self.finite:
            return []
        spans = zip(self.flows, self.ends, self.tables, strict=True)
        times = {time for flow, end, table in spans if not table for time in (flow.start, end)}
        return sorted(times - {0, math.inf})

    @cached_property
    def profile(self) -> Profile | None:
        """How the load follows a day or a trace. Flows that come and go have no common shape."""
        if self.request_rate or not any(flow.process.varies for flow in self.flows):
            return None
        shapes: dict[Shape, list[int]] = defaultdict(list)
        for at, (flow, end) in enumerate(zip(self.flows, self.ends, strict=True)):
            if not self.tables[at] and flow.start < min(end, self.expected):
                shapes[flow.process if flow.process.varies else None, flow.start, end].append(at)
        shaped = len(shapes) <= MOST_SHAPES and any(process for process, _, _ in shapes)
        return Profile(self.flows, shapes, self.expected) if shaped else None
