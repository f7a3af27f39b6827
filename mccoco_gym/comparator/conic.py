"""The relaxation with a ball or a curvature, for Clarabel. Its variables are those of `relaxation`."""

from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from mccoco_gym.checks import Array
from mccoco_gym.comparator.highs import Sparse
from mccoco_gym.comparator.region import Region

_ATTEMPTS = ((1e-11, 0.99), (1e-10, 0.8), (1e-9, 0.9), (1e-8, 0.7))
"""Tolerances and step fractions. Asked for more digits than it can reach, Clarabel may lose those it had."""


def stacked(pieces: list[tuple[Sparse, Array]], width: int) -> tuple[Any, Array]:
    """Groups of rows with their bounds, as one matrix and one vector."""
    starts = np.cumsum([0, *(len(bounds) for _, bounds in pieces)])
    lines = np.concatenate([entries.lines + start for (entries, _), start in zip(pieces, starts, strict=False)])
    places, values = (np.concatenate([entries[field] for entries, _ in pieces]) for field in (1, 2))
    matrix = sparse.csr_array((values, (lines, places)), shape=(starts[-1], width))
    return matrix, np.concatenate([bounds for _, bounds in pieces], dtype=float)


def _picks(columns: Any, factors: Any, bound: Any) -> tuple[Sparse, Array]:
    count = len(columns)
    return Sparse(np.arange(count), np.asarray(columns), np.full(count, factors)), np.full(count, bound)


class ConicProgram:
    """Minimise `costs @ variables + curvatures @ u^2 / 2` on the region. With `curvatures`, the level is idle."""

    def __init__(self, region: Region, weights: Array, costs: Array, curvatures: Array | None) -> None:
        dim, size = len(weights), len(costs)
        u, level, square, parts = np.arange(dim), [dim], [dim + 1], np.arange(dim + 2, size)
        # Each group (A, b) puts b - A @ variables in a cone. The last says that square >= |weights * (u - centre)|^2.
        equal = [(Sparse.of(region.equalities.A), region.equalities.b)]
        equal += [] if curvatures is None else [_picks(level, 1.0, 0)]
        cone = [
            _picks(square, -1.0, 1),
            _picks(square, -1.0, -1),
            _picks(u, -2 * weights, -2 * weights * region.centre),
        ]
        above = [_picks(parts, -1.0, 0), _picks(square, 1.0, 1 if region.round else dim + 1)]
        above += [] if region.round else [_picks(u, -1.0, -region.floor), _picks(u, 1.0, 1)]
        self._fixed = stacked(equal + cone + above, size)
        self._n_equal, self._n_cone = sum(len(bounds) for _, bounds in equal), dim + 2
        diagonal = np.pad(np.zeros(dim) if curvatures is None else curvatures, (0, size - dim))
        self._objective = sparse.csc_array((diagonal, np.arange(size), np.arange(size + 1))), costs

    def solve(self, rows: Any, bounds: Array, is_rough: bool = False) -> tuple[Array, float] | None:
        """The minimiser under `rows @ variables <= bounds`, and a lower bound; None where it finds no point."""
        matrix, limits = sparse.vstack([self._fixed[0], rows]).tocsc(), np.append(self._fixed[1], bounds)
        cones = [clarabel.ZeroConeT(self._n_equal), clarabel.SecondOrderConeT(self._n_cone)]
        cones.append(clarabel.NonnegativeConeT(len(limits) - self._n_equal - self._n_cone))
        settings, status, rough = clarabel.DefaultSettings(), clarabel.SolverStatus, []
        settings.verbose, settings.max_threads = False, 1
        settings.reduced_tol_gap_abs = settings.reduced_tol_gap_rel = settings.reduced_tol_feas = 1e-9
        for tolerance, settings.max_step_fraction in ((1e-6, 0.99), *_ATTEMPTS) if is_rough else _ATTEMPTS:
            settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = tolerance
            answer = clarabel.DefaultSolver(*self._objective, matrix, limits, cones, settings).solve()
            if answer.status in (status.Solved, status.AlmostSolved):
                return np.array(answer.x), answer.obj_val_dual
            if answer.status == status.PrimalInfeasible:
                return None
            if answer.r_dual <= 1e-9 and np.isfinite([*answer.x, answer.obj_val_dual]).all():
                rough.append(answer)
        # A feasible dual still bounds the minimum, and the caller checks every point itself.
        answer = min(rough, key=lambda each: each.r_prim, default=None)
        return None if answer is None else (np.array(answer.x), answer.obj_val_dual)


class WorkingSet:
    """The rows that matter. An interior-point method pays for every row, which is slow where they are many and long.

    Rough solves find those rows, at most `step` at a time, and an exact one ends the search.
    """

    def __init__(self, step: int) -> None:
        self.step, self.is_in = step, np.zeros(0, bool)
        self.latest: tuple[Array, float] | None = None

    def solve(self, program: ConicProgram, rows: Any, bounds: Array) -> tuple[Array, float] | None:
        """As `program.solve`, for rows that only grow from call to call."""
        is_in = self.is_in = np.pad(self.is_in, (0, len(bounds) - len(self.is_in)))
        is_rough = True
        while True:
            before = self.latest
            misses = rows @ before[0] - bounds if before else np.ones(len(bounds))
            missed = np.flatnonzero((misses > (1e-6 if is_rough else 1e-10)) & ~is_in)
            if before and not len(missed) and not is_rough:
                return before
            is_rough = is_rough and len(missed) > 0
            is_in[missed[np.argsort(-misses[missed], kind="stable")[: self.step]]] = True
            if not is_rough:
                is_in |= misses > -1e-4 * abs(misses).max(initial=0)
            self.latest = found = program.solve(rows[is_in], bounds[is_in], is_rough)
            if found is None:
                return None
            if before and found[1] > before[1] + 1e-5:  # Rows leave only as the bound rises, so that none cycles.
                slacks = (bounds - rows @ found[0])[is_in]
                is_in[is_in] = slacks <= max(0.05 * slacks.max(initial=0), 1e-5)
