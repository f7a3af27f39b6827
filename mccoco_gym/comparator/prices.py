"""What each limit costs: the rate at which the comparator's cost falls as a budget grows from its present value.

That rate is the least Lagrange multiplier of the limit. It is found on the tangents at the comparator, from a linear
program in a step away from it:

    minimise the cost's slope along the step, while limit k's total grows by at most 1 and no other tight one grows

The step's bounds are wide, and only absorb the comparator's own small error.
"""

import contextlib
import itertools
from typing import Any

import numpy as np

from mccoco_gym.checks import Array, Integers
from mccoco_gym.comparator import oracles
from mccoco_gym.comparator.cuts import Cuts, Kinks
from mccoco_gym.comparator.highs import ComparatorError, LinearProgram, Sparse
from mccoco_gym.comparator.oracles import Total
from mccoco_gym.comparator.reader import Reader
from mccoco_gym.comparator.windows import ROUNDING

_TIGHT = (1e-8, 1e-6)
"""A limit, a window or a face of the domain is tight within this distance in `u`. The second is for a rough point."""
_REACH = 1e4
_PROBE = 1e-6
"""The distance at which slopes are read beside the comparator."""
_RESIDUAL = 1e-5
"""The most of the cost's scaled slope that the prices may leave unexplained."""
_MAX_PROBES, _MAX_PROBED_ROUNDS = 300, 3 * 10**6
_USUAL_KINK_NUMBERS, _MAX_KINK_NUMBERS = 3 * 10**5, 2 * 10**6
"""Of the kinks that the program holds. Further ones are found by probing."""


def prices(reader: Reader, x: Array) -> Array:
    """(K,), in the user's units, at a feasible comparator `x`. They are NaN where they cannot be certified."""
    problem, whole = reader.problem, reader.episode.problem.domain
    # The step may need more of a steep coordinate than a narrowed domain gives it.
    readers = [reader] if problem.domain is whole else [reader, Reader(reader.passes, problem.replace(domain=whole))]
    for each, tight in itertools.product(readers, _TIGHT):
        with contextlib.suppress(ComparatorError):
            step = _Step(each, each.u(x), tight)
            scaled = step.least_multipliers() * problem.f_scale / problem.g_scale
            if problem.g.ridge and problem.g.ridge.power == 2:  # A budget b frees a step of sqrt(b).
                is_unfunded = problem.limits["budget"] == 0
                scaled[is_unfunded] = np.where(scaled * problem.g_scale > 1e-7 * problem.f_scale, np.inf, 0.0)[
                    is_unfunded
                ]
            return scaled
    return np.full(problem.n_constraints, np.nan)


class _Step:
    """The linear program. Its columns are the step, a level above each function's slope along it, and the kinks."""

    def __init__(self, reader: Reader, u: Array, tight: float) -> None:
        self.reader, self.u, self.tight, self.program = reader, u, tight, LinearProgram()
        problem, horizon = reader.problem, reader.episode.horizon
        self.is_complete, self.n_probes = True, 0
        self._add_domain()

        budgets = problem.limits["budget"] / problem.g_scale / horizon
        groups = [
            (which, unsquared) for which, unsquared in ((budgets > 0, False), (budgets == 0, True)) if which.any()
        ]
        self.totals = [oracles.cost(reader)]
        self.totals += [Total(reader, "g", 1 / horizon, budgets * horizon, *group) for group in groups]
        self.levels = self.program.add_columns(np.eye(1, 1 + len(budgets))[0], -np.inf, np.inf)
        self.units = np.ones(len(self.levels))
        """A level counts in these, so that the step has a size near 1."""
        self.places = [np.zeros(1, int), *(1 + np.flatnonzero(which) for which, _ in groups)]
        self.is_tight = np.zeros(len(self.levels), bool)
        self.rows: list[tuple[Integers, Integers]] = []
        for total, places in zip(self.totals, self.places, strict=True):
            self._add_model(self._kinks(total), places)

    def _add_domain(self) -> None:
        region, u, tight = self.reader.region, self.u, self.tight
        is_fixed = region.stretch == 0
        at_low, at_high = (not region.round) & (u <= region.floor + tight), (not region.round) & (u >= 1 - tight)
        self.program.add_columns(np.zeros(len(u)), -_REACH * ~(at_low | is_fixed), _REACH * ~(at_high | is_fixed))
        self.program.add_rows(0, np.zeros(len(region.equalities.b)), Sparse.of(region.equalities.A))
        A, b = region.inequalities
        self._add_faces(A[A @ u >= b - tight])
        if region.round and u @ u >= 1 - tight:
            self._add_faces(u[None])

    def _add_faces(self, normals: Array) -> None:
        self.program.add_rows(-np.inf, np.zeros(len(normals)), Sparse.of(normals))

    def _kinks(self, total: Total) -> Kinks:
        """A function's windows with the same direction are merged, since they share one multiplier."""
        stretch, dim = self.reader.region.stretch, len(self.u)
        most = min(2 * dim + _USUAL_KINK_NUMBERS // (100 + dim), _MAX_KINK_NUMBERS // dim + 1)
        gaps = np.where(total.kinked, 1e3 * self.tight * np.minimum(total.windows, total.length), -1.0)

        def tight_ones(owners: Integers, rows: Array) -> tuple[Integers, Array, Any]:
            reach = abs(rows[:, :-2]) @ stretch
            is_tight = (abs(rows[:, -2]) <= self.tight * reach) & (reach > ROUNDING)
            directions = (rows[is_tight, :-2] * stretch / reach[is_tight, None]).round(11) + 0.0
            keys = np.column_stack([owners[is_tight], directions])
            _, firsts, groups = np.unique(keys.view(f"V{8 * keys.shape[1]}")[:, 0], True, True)
            merged = np.zeros((len(firsts), rows.shape[1]))
            np.add.at(merged, groups, rows[is_tight])
            if len(merged) > most:
                self.is_complete, gaps[:] = False, -1.0
            owners, rows = np.append(owners[is_tight][firsts], owners[~is_tight]), np.vstack([merged, rows[~is_tight]])
            return owners, rows, np.arange(len(rows)) < min(len(merged), most)

        return total.split(self.u, gaps, tight_ones)

    def _add_model(self, kinks: Kinks, places: Integers) -> None:
        """Put the levels in `places` above the slopes of these functions."""
        (rest, owners, rows), region = kinks, self.reader.region
        slopes, normals = region.levelled(rest.slopes), region.levelled(rows.slopes)
        sizes, own_sizes = abs(slopes).max(axis=1), abs(normals).max(axis=1, initial=0)
        self.is_tight[places] = rest.values >= -self.tight * (
            abs(rest.slopes).sum(axis=1) + np.bincount(owners, own_sizes, len(places))
        )
        units = np.where(sizes > 0, sizes, np.inf)
        np.minimum.at(units, owners, np.where(own_sizes > 0, own_sizes, np.inf))
        np.maximum.at(sizes, owners, own_sizes)
        self.units[places] = np.where(sizes > 0, np.maximum(units, (1e-9 if places[0] else 1) * sizes), 1.0)
        parts = self.program.add_columns(np.zeros(len(owners)), 0, np.inf)
        directions = normals / np.where(own_sizes > 0, own_sizes, 1.0)[:, None]
        self.program.add_rows(
            -np.inf, np.zeros(len(parts)), Sparse.of(directions).plus(np.arange(len(parts)), parts, -1.0)
        )
        self._add_slopes(slopes, places, owners, parts, own_sizes / self.units[places][owners])

    def _add_slopes(self, slopes: Array, places: Integers, *more: Any) -> None:
        entries = Sparse.of(slopes / self.units[places, None]).plus(np.arange(len(places)), self.levels[places], -1.0)
        rows = self.program.add_rows(-np.inf, np.zeros(len(places)), entries.plus(*more) if more else entries)
        self.rows.append((rows, places))

    def least_multipliers(self) -> Array:
        """Only a limit whose multiplier is above 0 in every solution so far needs a solve of its own."""
        self.is_tight[0] = False
        least = self._multipliers(self.is_tight)
        for place in np.flatnonzero(least) if self.is_tight.sum() > 1 else ():
            if least[place] > 0:
                least = np.minimum(least, self._multipliers(np.arange(len(least)) == place))
        return np.asarray(least[1:] * self.units[0] / self.units[1:])

    def _multipliers(self, grows: Any) -> Array:
        """A valid multiplier for each level, with the least sum over those that may grow."""
        self.program.set_bounds(self.levels[self.is_tight], -np.inf, grows[self.is_tight])
        while (found := self.program.solve()) is not None:
            multipliers = np.zeros(len(self.levels))
            for rows, places in self.rows:
                multipliers[places] += found.duals[rows] * self.is_tight[places]
            residual = (-found.value - multipliers @ grows) / _REACH
            is_explained = residual <= max(_RESIDUAL / self.units[0], 1e-10)
            if (is_explained and (self.is_complete or not multipliers.any())) or not self._probe(found.point):
                if is_explained:
                    return np.where(multipliers > 1e-10, multipliers, 0.0)
                break
        raise ComparatorError("the tangents do not show that the point is optimal")

    def _probe(self, solution: Array) -> bool:
        """Add the slopes just along the step, which show kinks that the model lacks. Returns whether any did."""
        step, self.n_probes = solution[: len(self.u)], self.n_probes + 1
        length = abs(step).max()
        if self.n_probes > min(_MAX_PROBES, max(_MAX_PROBED_ROUNDS // self.reader.episode.horizon, 20)):
            raise ComparatorError("too many kinks meet at the point")
        if length == 0:
            return False
        beside, is_new = self.u + _PROBE * step / length, False
        for boundary in oracles.boundary(self.reader):
            if (plane := boundary.cuts(beside)).values[0] > 1e-5 * _PROBE:
                self._add_faces(plane.slopes)
                is_new = True
        for total, places in zip(self.totals, self.places, strict=True):
            cuts: Cuts = total.cuts(self.reader.inside(beside))
            slopes = self.reader.region.levelled(cuts.slopes)
            along, level = slopes @ step / self.units[places], solution[self.levels[places]]
            is_above = (along > level + 1e-7 * (abs(slopes) @ abs(step)) / self.units[places]) & (
                self.is_tight[places] | (places == 0)
            )
            self._add_slopes(slopes[is_above], places[is_above])
            is_new |= is_above.any()
        return is_new
