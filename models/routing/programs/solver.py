"""A linear program, built with PuLP and solved by HiGHS for one objective after another."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np
import pulp

from tupleflow.models.errors import InputError
from tupleflow.models.routing.records import Floats

MOST_VARIABLES = 500_000
TOLERANCE = 1e-9
MOST_SIMPLEX_VARIABLES = 3000  # past this an interior point is several times faster


@dataclass(frozen=True)
class Solution:
    values: Floats | None  # None if time ran out before any was found
    objective: float
    bound: float  # no solution is lower than this
    timed_out: bool = False

    @property
    def gap(self) -> float:
        size = max(abs(self.objective), abs(self.bound))
        if not math.isfinite(size):
            return 1.0
        return max(self.objective - self.bound, 0) / size if size > TOLERANCE else 0.0


class Program:
    """Variables and rows are known by their index. Bounds may change between solves.

    PuLP 3 rebuilds its model for every solve and calls a time-out "Optimal", and PuLP 4 reports
    in another way. So the HiGHS model that PuLP makes is kept: it gives the status and the duals,
    and starts each later solve from the last basis.
    """

    def __init__(self) -> None:
        self.lower: list[float] = []
        self.upper: list[float] = []
        self.integers: list[int] = []
        self._rows: list[tuple[dict[int, float], float | None]] = []
        self._highs: Any = None

    def variable(self, upper: float = math.inf) -> int:
        if len(self.upper) == MOST_VARIABLES:
            raise InputError(
                f"the linear program passes the limit of {MOST_VARIABLES:,} variables; it grows "
                "with each destination, each sending host where links have a bandwidth and, "
                "unless routing.split, each rate: try routing=balanced"
            )
        self.lower.append(0.0)
        self.upper.append(upper)
        return len(self.upper) - 1

    def fix(self, variable: int, value: float) -> None:
        self.lower[variable] = self.upper[variable] = value

    def row(self, terms: Iterable[tuple[int, float]], at_most: float | None = None) -> int:
        """Require that a sum of variables times factors is 0, or else `at_most`."""
        factors: dict[int, float] = {}
        for variable, factor in terms:
            factors[variable] = factors.get(variable, 0.0) + factor
        self._rows.append((factors, at_most))
        return len(self._rows) - 1

    @property
    def size(self) -> tuple[int, int]:
        """The numbers of variables and rows."""
        return len(self.upper), len(self._rows)

    def move_limit(self, row: int, at_most: float) -> None:
        """Change a row of a program that has been solved."""
        self._highs.changeRowBounds(row, -math.inf, at_most)

    def duals(self) -> Floats:
        """How the last objective changes with each row's limit."""
        return np.array(self._highs.getSolution().row_dual)

    def minimise(
        self,
        costs: Mapping[int, float],
        seconds: float = math.inf,
        gap: float = 0.0,
        start: Floats | None = None,
        nearby: bool = False,
    ) -> Solution:
        """Solve. An integer search begins at `start`, and may stop within `gap` of its bound.

        `nearby` says that little has changed since the last solve.
        """
        interior = len(self.upper) > MOST_SIMPLEX_VARIABLES and not (nearby or self.integers)
        options = {
            "time_limit": max(seconds, 0.0),
            "mip_rel_gap": gap,
            "solver": "ipm" if interior else "choose",
        }
        if self._highs is None:
            self._solve_first(costs, options)
        else:
            self._solve_again(costs, options, start)
        status, info = self._highs.getModelStatus(), self._highs.getInfo()
        kinds = highspy.HighsModelStatus
        if status in (kinds.kUnbounded, kinds.kUnboundedOrInfeasible):
            return Solution(None, -math.inf, -math.inf)
        finished, timed_out = status == kinds.kOptimal, status == kinds.kTimeLimit
        values, objective = None, math.inf
        if finished or info.primal_solution_status == highspy.kSolutionStatusFeasible:
            values = np.array(self._highs.getSolution().col_value)
            values[self.integers] = values[self.integers].round()
            values[values < TOLERANCE / 100] = 0
            objective = info.objective_function_value
        bound = info.mip_dual_bound if self.integers else objective if finished else -math.inf
        if self.integers and not (finished or timed_out):
            bound = -math.inf
        return Solution(values, objective, bound, timed_out)

    def _solve_first(self, costs: Mapping[int, float], options: dict[str, Any]) -> None:
        problem, integers = pulp.LpProblem("routing"), set(self.integers)
        # PuLP 3 orders variables by name, and leaves out those that nothing mentions.
        variables = [
            problem.add_variable(
                f"x{at:07}",
                lower,
                upper if upper < math.inf else None,
                pulp.LpInteger if at in integers else pulp.LpContinuous,
            )
            for at, (lower, upper) in enumerate(zip(self.lower, self.upper, strict=True))
        ]
        problem += _sum([(variable, costs.get(at, 0.0)) for at, variable in enumerate(variables)])
        for factors, at_most in self._rows:
            total = _sum([(variables[at], factor) for at, factor in factors.items()])
            problem += total == 0 if at_most is None else total <= at_most
        problem.solve(
            pulp.HiGHS(
                msg=False,
                primal_feasibility_tolerance=TOLERANCE,
                mip_feasibility_tolerance=TOLERANCE,
                mip_abs_gap=0.0,
                **options,
            )
        )
        self._highs = problem.solverModel

    def _solve_again(
        self, costs: Mapping[int, float], options: dict[str, Any], start: Floats | None
    ) -> None:
        highs, count = self._highs, len(self.upper)
        every, dense, kinds = np.arange(count), np.zeros(count), np.zeros(count, np.uint8)
        dense[list(costs)], kinds[self.integers] = list(costs.values()), 1
        highs.changeColsCost(count, every, dense)
        highs.changeColsBounds(count, every, np.array(self.lower), np.array(self.upper))
        highs.changeColsIntegrality(count, every, kinds)
        if not self.integers:
            options["time_limit"] += (
                highs.getRunTime()
            )  # Only the integer search restarts its clock.
        elif start is not None:
            highs.setSolution(count, every, start)
        for name, value in options.items():
            highs.setOptionValue(name, value)
        if options["solver"] == "ipm":
            highs.clearSolver()  # With a basis at hand, HiGHS would skip its presolve.
        highs.run()


def _sum(terms: list[tuple[Any, float]]) -> Any:
    return getattr(pulp.LpAffineExpression, "from_list", pulp.LpAffineExpression)(terms)
