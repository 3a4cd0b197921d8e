"""Aggregation by key and window, in one step or as partial results that a merge joins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tupleflow.models.errors import InputError
from tupleflow.models.operators.base import Operator
from tupleflow.models.operators.source import Source
from tupleflow.models.operators.targets import factory
from tupleflow.models.operators.windows.window import Window, WindowSetup

if TYPE_CHECKING:
    from tupleflow.models.operators.aggregates import Aggregate
    from tupleflow.models.operators.state import State

_A_SECOND = 10**9


@dataclass(eq=False, kw_only=True)
class Windowed(Operator):
    """Keeps an `Aggregate` for each key and window. A subclass says which, in `aggregate_for`."""

    window: Any = None

    aggregates = True
    merges = False

    def prepare(self) -> None:
        self._window = None if self.window is None else Window.parse(self.window)

    def aggregate_for(self, exact: bool) -> "Aggregate":
        raise NotImplementedError

    @property
    def computes(self) -> bool:
        return True

    @property
    def stateful(self) -> bool:
        return self.computes

    @cached_property
    def windowing(self) -> Window:
        """Without a window: one result a key if the input ends, or else running ones."""
        if self._window is not None:
            return self._window
        ends = all(op.count is not None for op in self.ancestors() if isinstance(op, Source))
        return Window("landmark", slide=0 if ends else _A_SECOND)

    @property
    def partial(self) -> bool:
        """Whether it emits its states, for a merge, rather than their results."""
        return any(isinstance(reader, Merge) for reader in self.downstream)

    def merge_before(self, consumer: Operator) -> Operator | None:
        """A merge to put between it and one of its readers, unless that is one."""
        if isinstance(consumer, Merge):
            return None
        merge = Merge(f"{self.name}_to_{consumer.name}", self.folder, input=self.name)
        merge.beside, merge.failover = self.name, self.failover
        return merge

    def state(self, exact: bool = False) -> "State":
        from tupleflow.models.operators.windows.shared import SharedWindows
        from tupleflow.models.operators.windows.states import STATES

        aggregate = self.aggregate_for(exact)
        setup = WindowSetup(
            self.windowing,
            self.labels,
            dated=self.dated and not self.processing_time,
            emits_partial=self.partial,
            merges=self.merges,
            disorder=max(sender.disorder for sender in self.upstream),
        )
        if SharedWindows.suits(setup, aggregate):
            return SharedWindows(setup, aggregate)
        return STATES[self.windowing.kind](setup, aggregate)

    @cached_property
    def reads(self) -> Sequence[str] | None:
        needed = self.aggregate_for(False).reads
        return None if needed is None else [*self.labels, *needed]

    @property
    def disorder(self) -> float:
        if not self.stateful:
            return super().disorder
        return math.inf if self.windowing.kind == "count" else self.windowing.lateness

    @property
    def processing_time(self) -> bool:
        return self._window is not None and self._window.processing_time

    @property
    def needs_event_time(self) -> bool:
        window = self._window
        return bool(window and window.slide and window.kind != "count" and not self.processing_time)

    @property
    def has_answer(self) -> bool:
        """In processing time, the exact answer assumes that each record is served on arrival."""
        if self.processing_time and self.windowing.kind == "session":
            return False  # Its bounds are the times of service, which no exact run has.
        sources = (op for op in self.ancestors() if isinstance(op, Source))
        return not self.processing_time or all(op.supply.time is None for op in sources)

    def check(self) -> None:
        super().check()
        if self.partial and not all(isinstance(reader, Merge) for reader in self.downstream):
            raise InputError("it emits partial results for a merge, so nothing else can read it")
        if self.splits_state and not self.partial:
            cause = f"{' and '.join(sorted(self.groupings))} splits its state among subtasks"
            if self.computes:
                raise InputError(
                    f"{cause}: group by hash on a key, or add a `kind: merge` after it"
                )
            if self.groupings != {"hash"}:
                self.notes.append(f"{self.name!r}: {cause}; real records would need a merge.")


@dataclass(eq=False, kw_only=True)
class Reduce(Windowed):
    aggregate: Any = None  # {column: "sum(other)", ...}
    _target_: Any = None  # or a function of a window's records, or a class that folds them
    args: Any = None
    exact: Any = None  # likewise, the truth that the target approximates

    def prepare(self) -> None:
        super().prepare()
        if self._target_ is None and (self.args is not None or self.exact is not None):
            raise InputError("`args` and `exact` need a `_target_`")
        if self._target_ is not None and self.aggregate is not None:
            raise InputError("has both `aggregate` and `_target_`: keep one")
        if self.computes:
            self.aggregate_for(False)
            self.aggregate_for(True)

    def link(self, upstream: list[Operator]) -> None:
        super().link(upstream)
        if self.computes and self.ratio is not None:
            raise InputError("its key is a real column, so it takes no ratio")

    @property
    def computes(self) -> bool:
        given = (self.window, self.aggregate, self._target_)
        return bool(self.key) or any(field is not None for field in given)

    @property
    def has_records(self) -> bool:
        given = (self.cost, self.aggregate, self._target_)
        return bool(self.key) or any(field is not None for field in given)

    @property
    def approximates(self) -> bool:
        return self.exact is not None

    def aggregate_for(self, exact: bool) -> "Aggregate":
        from tupleflow.models.operators.aggregates import from_target
        from tupleflow.models.operators.windows.folds import Folds

        if self._target_ is None:
            return Folds({"count": "count"} if self.aggregate is None else self.aggregate)
        if exact and self.exact is not None:
            return from_target(factory(self.exact, self.folder))
        return from_target(factory(self._target_, self.folder, self.args))


class Merge(Windowed):
    """Joins the partial results of its input, whose key, window and aggregate it shares."""

    transforms = False
    merges = True

    def link(self, upstream: list[Operator]) -> None:
        if len(upstream) != 1 or not isinstance(upstream[0], Windowed):
            raise InputError("a merge needs one input, which aggregates")
        if self.window is not None or self.key:
            raise InputError("a merge takes its key and window from its input")
        self._parts = parts = upstream[0]
        self._window, self.key = parts._window, parts.key
        self.distribution = (
            parts.distribution if parts.computes else self.distribution or parts.distribution
        )
        super().link(upstream)
        if self.computes:
            if self._window is not None and not self._window.merges:
                raise InputError("only tumbling, sliding and landmark windows in event time merge")
            self.aggregate_for(False)

    @property
    def computes(self) -> bool:
        return bool(self.upstream) and self._parts.computes

    @property
    def has_records(self) -> bool:
        return self._parts.has_records

    @property
    def approximates(self) -> bool:
        return self._parts.approximates

    def aggregate_for(self, exact: bool) -> "Aggregate":
        return self._parts.aggregate_for(exact).merger()
