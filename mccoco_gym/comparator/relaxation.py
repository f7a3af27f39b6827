"""The minimum over the cuts found so far: a lower bound on the true optimum.

The variables are `u`, then `level` (above every cut of the objective), then `square` (above
`|weights * u|^2`, which makes curved cuts linear), then one for each row near a kink. HiGHS takes the
linear programs, to an exact vertex; Clarabel takes those with a ball or a curvature.
"""

from typing import Any

import highspy
import numpy as np

from mccoco_gym.checks import Array, Integers
from mccoco_gym.comparator.cuts import Cuts
from mccoco_gym.comparator.region import Region

_INFINITY, _ERROR = highspy.kHighsInf, highspy.HighsStatus.kError
_LARGEST = 1e12
"""A row with a larger entry is scaled down to this. HiGHS refuses one of 1e15."""


class ComparatorError(ValueError):
    """The comparator could not be certified, so no regret is reported."""


class Relaxation:
    """Minimise `level`, or an exact quadratic, under rows `<= 0` and `<= level`."""

    def __init__(self, region: Region) -> None:
        self.region, self.dim = region, len(region.origin)
        self._longest = float(region.stretch.max()) or 1.0
        self._weights = region.stretch / self._longest
        self._curved = region.round
        self._objective: tuple[Array, float, float] | None = None
        self._rows: list[tuple[Any, Any, Any, Any]] = []
        self._n_columns, self._sent = self.dim + 2, 0
        self._highs: Any = None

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
        rows, columns = np.nonzero(dense)
        values = dense[rows, columns]
        if extra is not None:
            rows, columns = np.concatenate([rows, extra[0]]), np.concatenate([columns, extra[1]])
            values = np.concatenate([values, np.full(len(extra[0]), extra[2])])
            order = np.argsort(rows, kind="stable")
            rows, columns, values = rows[order], columns[order], values[order]
        if len(constants):
            sizes = np.maximum(abs(dense).max(axis=1) / _LARGEST, 1.0)
            self._rows.append((rows, columns, values / sizes[rows], -constants / sizes))

    def add_kinks(self, rest: Cuts, owners: Integers, rows: Cuts, below_level: bool) -> None:
        """As `add`, for the functions `rest[k] + sum of max(row, 0)` over the rows that k owns."""
        parts = self._n_columns + np.arange(len(owners))
        self._n_columns += len(owners)
        self.add(rows, False, (np.arange(len(owners)), parts, -1.0))
        self.add(rest, below_level, (owners, parts, 1.0))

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
        if self._highs is None:
            self._highs = self._new_highs()
        highs = self._highs
        added = self._n_columns - highs.getNumCol()
        highs.addVars(added, np.zeros(added), np.full(added, _INFINITY))
        for rows, columns, values, bounds in self._rows[self._sent :]:
            starts = np.searchsorted(rows, np.arange(len(bounds)))
            lows = np.full(len(bounds), -_INFINITY)
            if highs.addRows(len(bounds), lows, bounds, len(values), starts, columns, values) == _ERROR:
                raise ComparatorError(
                    "HiGHS refused this episode's numbers; pass score_regret=False to skip the comparator"
                )
        self._sent = len(self._rows)
        highs.run()
        if highs.getModelStatus() not in (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kInfeasible):
            self._curved = True
            return self._solve_conic()
        if highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
            return None
        return np.array(highs.getSolution().col_value), highs.getObjectiveValue()

    def _new_highs(self) -> Any:
        highs, size = highspy.Highs(), self.dim + 2
        highs.silent()
        tolerances = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
        for name, value in (tolerances | {"small_matrix_value": 1e-12, "presolve": "off"}).items():
            highs.setOptionValue(name, value)
        low = np.append(np.full(self.dim, self.region.floor), [-_INFINITY, 0])
        highs.addVars(size, low, np.append(np.ones(self.dim), [_INFINITY, 0]))
        highs.changeColsCost(size, np.arange(size), self._costs()[:size])
        equal, below = self.region.equalities, self.region.inequalities
        lows = np.append(equal.b, np.full(len(below.b), -_INFINITY))
        for row, least, most in zip([*equal.A, *below.A], lows, [*equal.b, *below.b], strict=True):
            [columns] = row.nonzero()
            highs.addRow(least, most, len(columns), columns, row[columns])
        return highs

    def _solve_conic(self) -> tuple[Array, float] | None:
        import clarabel
        from scipy import sparse

        dim, size, region = self.dim, self._n_columns, self.region
        u, parts = np.arange(dim), np.arange(dim + 2, size)
        equalities, inequalities = ((*A.nonzero(), A[A.nonzero()], b) for A, b in region[3:5])

        def picks(columns: Any, factors: Any, bound: float) -> tuple[Any, Any, Any, Any]:
            count = len(columns)
            return np.arange(count), columns, np.full(count, factors), np.full(count, bound)

        # Each entry (rows, columns, values, b) puts b - A @ variables in a cone.
        equal = [equalities] + [picks([dim], 1.0, 0)] * bool(self._objective)
        above = [
            *self._rows,
            inequalities,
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
