"""The minimum over the cuts found so far: a lower bound on the true optimum.

The variables are `u`, then `level` (above every cut of the objective), then `square` (above
`|weights * u|^2`, which makes curved cuts linear), then one for each row near a kink. HiGHS takes the
linear programs, to an exact vertex; Clarabel takes those with a ball or a curvature.
"""

import contextlib
from typing import Any

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.comparator.cuts import Cuts, Kinks
from mccoco_gym.comparator.highs import ComparatorError, LinearProgram, Sparse
from mccoco_gym.comparator.region import Region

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
        self._linear: LinearProgram | None = None

    def _expand(self, cuts: Cuts) -> tuple[Array, Array, Array]:
        """Each cut as `constant + slope @ u + curve * square`."""
        curves = cuts.curvatures * self._longest**2 / 2
        pull = self._weights**2 * cuts.at
        constants = cuts.values - cuts.slopes @ cuts.at + curves * (pull @ cuts.at)
        self._curved |= bool(curves.any())
        return constants, cuts.slopes - 2 * np.outer(curves, pull), curves

    def set_objective(self, cut: Cuts) -> None:
        constants, slopes, curves = self._expand(cut)
        self._objective = slopes[0], float(curves[0]), float(constants[0])

    def add(self, cuts: Cuts, below_level: bool, extra: tuple[Any, Any, float] | None = None) -> None:
        """Require `cut <= level`, or `cut <= 0`. `extra` adds one coefficient at some (rows, columns)."""
        constants, slopes, curves = self._expand(cuts)
        dense = np.column_stack([slopes, np.full(len(curves), -float(below_level)), curves])
        rows, columns, values = Sparse.of(dense).plus(*extra) if extra else Sparse.of(dense)
        if len(constants):
            sizes = np.maximum(abs(dense).max(axis=1) / _LARGEST, 1.0)
            self._rows.append((Sparse(rows, columns, values / sizes[rows]), -constants / sizes))

    def add_kinks(self, kinks: Kinks, below_level: bool) -> None:
        """As `add`, for functions with kinks."""
        parts = self._n_columns + np.arange(len(kinks.owners))
        self._n_columns += len(parts)
        self.add(kinks.rows, False, (np.arange(len(parts)), parts, -1.0))
        self.add(kinks.rest, below_level, (kinks.owners, parts, 1.0))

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
            low, high = (
                np.append(np.full(self.dim, end), [level, 0])
                for end, level in ((self.region.floor, -np.inf), (1, np.inf))
            )
            self._linear.add_columns(self._costs()[: self.dim + 2], low, high)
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
        import clarabel
        from scipy import sparse

        dim, size, region = self.dim, self._n_columns, self.region
        u, parts = np.arange(dim), np.arange(dim + 2, size)

        def picks(columns: Any, factors: Any, bound: float) -> tuple[Any, Any, Any, Any]:
            count = len(columns)
            return np.arange(count), columns, np.full(count, factors), np.full(count, bound)

        # Each entry (rows, columns, values, b) puts b - A @ variables in a cone.
        equal = [(*Sparse.of(region.equalities.A), region.equalities.b)] + [picks([dim], 1.0, 0)] * bool(
            self._objective
        )
        above = [
            *((*entries, bounds) for entries, bounds in self._rows),
            picks(parts, -1.0, 0),
            picks([dim + 1], 1.0, 1 if region.round else dim + 1),
        ]
        above += [] if region.round else [picks(u, -1.0, -region.floor), picks(u, 1.0, 1)]
        cone = [picks([dim + 1], -1.0, 1), picks([dim + 1], -1.0, -1), picks(u, -2 * self._weights, 0)]
        groups = {clarabel.ZeroConeT: equal, clarabel.NonnegativeConeT: above, clarabel.SecondOrderConeT: cone}
        rows, columns, values, limits = zip(*(piece for group in groups.values() for piece in group), strict=True)
        starts, bounds = np.cumsum([0, *map(len, limits)]), np.concatenate(limits, dtype=float)
        places = (
            np.concatenate([each + start for each, start in zip(rows, starts, strict=False)]),
            np.concatenate(columns),
        )
        matrix = sparse.csc_array((np.concatenate(values), places), shape=(len(bounds), size))
        cones = [kind(sum(len(piece[3]) for piece in group)) for kind, group in groups.items()]
        diagonal = np.zeros(size)
        diagonal[:dim] = 2 * self._weights**2 * (self._objective[1] if self._objective else 0.0)

        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads = False, 1
        settings.reduced_tol_gap_abs = settings.reduced_tol_gap_rel = settings.reduced_tol_feas = 1e-9
        curvature = sparse.csc_array((diagonal, np.arange(size), np.arange(size + 1)), shape=(size, size))
        status = clarabel.SolverStatus
        # Asked for more digits than it can reach, Clarabel may lose those it had; so ask again for fewer.
        rough = []
        for tolerance, settings.max_step_fraction in ((1e-11, 0.99), (1e-10, 0.8), (1e-9, 0.9), (1e-8, 0.7)):
            settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = tolerance
            answer = clarabel.DefaultSolver(curvature, self._costs(), matrix, bounds, cones, settings).solve()
            if answer.status in (status.Solved, status.AlmostSolved):
                return np.array(answer.x), answer.obj_val_dual
            if answer.status == status.PrimalInfeasible:
                return None
            if answer.r_dual <= 1e-9 and np.isfinite([*answer.x, answer.obj_val_dual]).all():
                rough.append(answer)
        # A feasible dual still bounds the minimum, and the caller checks every point itself.
        answer = min(rough, key=lambda each: each.r_prim, default=None)
        return None if answer is None else (np.array(answer.x), answer.obj_val_dual)
