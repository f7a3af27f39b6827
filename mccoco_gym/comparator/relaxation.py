"""The minimum over the cuts found so far: a lower bound on the true optimum.

The variables are `u`, then `level` (above every cut of the objective), then `square` (above
`|weights * (u - centre)|^2`, which makes curved cuts linear), then one for each row near a kink. HiGHS takes the
linear programs, to an exact vertex; Clarabel takes those with a ball or a curvature.
"""

import contextlib
from typing import Any

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.comparator.cuts import Cuts, Kinks
from mccoco_gym.comparator.highs import ComparatorError, LinearProgram, Sparse
from mccoco_gym.comparator.region import Region

_LEAST_SCREENED_DIM = 60
_LARGEST = 1e12
"""A row with a larger entry is scaled down to this. HiGHS refuses one of 1e15."""


class Relaxation:
    """Minimise `level`, or an exact quadratic, under rows `<= 0` and `<= level`."""

    def __init__(self, region: Region) -> None:
        self.region, self.dim = region, len(region.origin)
        self._longest = float(region.stretch.max()) or 1.0
        self._weights = region.stretch / self._longest
        self._curved = region.round
        self._objective: tuple[Array, float, float] | None = None
        self._rows: list[tuple[Sparse, Array]] = [(Sparse.of(region.inequalities.A), region.inequalities.b)]
        self._n_columns, self._sent = self.dim + 2, 0
        self._working_set: Any = None
        self._linear: LinearProgram | None = None

    def _expand(self, cuts: Cuts) -> tuple[Array, Array, Array]:
        """Each cut as `constant + slope @ u + curve * square`."""
        curves = cuts.curvatures * self._longest**2 / 2
        offset = cuts.at - self.region.centre
        pull = self._weights**2 * offset
        constants = cuts.values - cuts.slopes @ cuts.at + curves * (pull @ (cuts.at + self.region.centre))
        self._curved |= bool(curves.any())
        return constants, cuts.slopes - 2 * np.outer(curves, pull), curves

    def set_objective(self, cut: Cuts) -> None:
        constants, slopes, curves = self._expand(cut)
        pull = curves[0] * self._weights**2 * self.region.centre  # The solver's own square is about 0.
        self._objective = slopes[0] - 2 * pull, float(curves[0]), float(constants[0] + pull @ self.region.centre)

    def add(self, cuts: Cuts, below_level: bool, extra: tuple[Any, Any, Any] | None = None) -> None:
        """Require `cut <= level`, or `cut <= 0`. `extra` adds coefficients at some (rows, columns)."""
        constants, slopes, curves = self._expand(cuts._replace(slopes=self.region.levelled(cuts.slopes)))
        dense = np.column_stack([slopes, np.full(len(curves), -float(below_level)), curves])
        rows, columns, values = Sparse.of(dense).plus(*extra) if extra else Sparse.of(dense)
        if len(constants):
            sizes = np.maximum(abs(dense).max(axis=1) / _LARGEST, 1.0)
            self._rows.append((Sparse(rows, columns, values / sizes[rows]), -constants / sizes))

    def add_kinks(self, kinks: Kinks, below_level: bool) -> None:
        """As `add`, for functions with kinks."""
        parts = self._n_columns + np.arange(len(kinks.owners))
        self._n_columns += len(parts)
        # A solver's tolerance is absolute, and a row is a small part of a sum.
        sizes = np.maximum(abs(kinks.rows.slopes).max(axis=1), abs(kinks.rows.values)).clip(1e-9, 1)
        self.add(kinks.rows.scaled(1 / sizes), False, (np.arange(len(parts)), parts, -1.0))
        self.add(kinks.rest, below_level, (kinks.owners, parts, sizes))

    def solve(self) -> tuple[Array, float] | None:
        """The minimiser and the minimum; None where the solver finds no point."""
        found = self._solve_conic() if self._curved else self._solve_linear()
        if found is None:
            return None
        return found[0][: self.dim], found[1] + (self._objective[2] if self._objective else 0.0)

    def _costs(self) -> Array:
        costs = np.zeros(self._n_columns)
        if self._objective:
            costs[: self.dim] = self._objective[0]
        else:
            costs[self.dim] = 1.0
        return costs

    def _solve_linear(self) -> tuple[Array, float] | None:
        if self._linear is None:
            self._linear, (A, b) = LinearProgram(), self.region.equalities
            costs = self._costs()
            self._linear.add_columns(costs[: self.dim], self.region.floor, 1)
            self._linear.add_columns(costs[self.dim : self.dim + 2], [-np.inf, 0], [np.inf, 0])
            self._linear.add_rows(b, b, Sparse.of(A))
        self._linear.add_columns(np.zeros(self._n_columns - self._linear.n_columns), 0, np.inf)
        for entries, bounds in self._rows[self._sent :]:
            self._linear.add_rows(-np.inf, bounds, entries)
        self._sent = len(self._rows)
        with contextlib.suppress(ComparatorError):
            found = self._linear.solve()
            return found and found[:2]
        self._curved = True
        return self._solve_conic()

    def _solve_conic(self) -> tuple[Array, float] | None:
        from mccoco_gym.comparator.conic import ConicProgram, WorkingSet, stacked

        rows, bounds = stacked(self._rows, self._n_columns)
        curvatures = 2 * self._weights**2 * self._objective[1] if self._objective else None
        program = ConicProgram(self.region, self._weights, self._costs(), curvatures)
        if self._n_columns > self.dim + 2 or self.dim < _LEAST_SCREENED_DIM:  # Half of all kinks' rows matter.
            return program.solve(rows, bounds)
        self._working_set = self._working_set or WorkingSet(self.dim // 4)
        found: tuple[Array, float] | None = self._working_set.solve(program, rows, bounds)
        return found
