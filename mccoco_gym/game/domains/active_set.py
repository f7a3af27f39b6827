"""The nearest point of a polytope, by Goldfarb and Idnani's dual active-set method.

It starts from the nearest point of the box, and takes in the most violated constraint until none is left. A constraint
whose multiplier falls to 0 on the way is let go. A coordinate at a bound is held there, so only rows are factored, and
only on the free coordinates. The point stays near the box however far the target is, since distance goes into the
multipliers alone. For a very far target this is the dual simplex method, which solves linear programs.
"""

import math
from typing import NamedTuple

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.jit import allocate, compiled, free, fused, outlined, record, view
from mccoco_gym.jit.vectors import add, dot, fill

PRECISION = 1e-13
"""A constraint holds where it is broken by at most this share of its size."""
LOOSEST = 1e-11
"""Constraints that conflict by at most this share of their sizes do so only through rounding."""
FAR = 1e30
"""The projection of a point this many diameters away along a slope maximises that slope, to rounding."""
_ROUNDING = 2e-15
_DRIFT = 1e-6
"""A smaller violation may be only the rounding of earlier steps."""
_PIVOT = 1e-12
_DEPENDENT = 1e-14
CONFLICT, STALLED = -1, -2


def sizes_of(low: Array, high: Array) -> Array:
    """What each coordinate's errors are measured against: its width, and more where it lies far from 0."""
    return high - low + 0.01 * np.maximum(abs(low), abs(high))


def table_of(A: Array, b: Array, low: Array, high: Array, sizes: Array) -> Array:
    """`A @ x <= b` and a box as one array: unit rows `(*a, b, size)`, then `low`, `high` and `sizes`. No row is 0."""
    rows = np.column_stack([A, b, (abs(A) * sizes).sum(axis=1)]) / abs(A).max(axis=1, keepdims=True)
    rows /= np.sqrt((rows[:, :-2] ** 2).sum(axis=1, keepdims=True))
    return np.vstack([rows, np.pad([low, high, sizes], ((0, 0), (0, 2)))])


@fused
def _rotate(first: Array, second: Array, along: float, across: float) -> None:
    """The Givens rotation of two vectors that turns `(along, across)` into `(its length, 0)`."""
    if abs(across) > 1e-140:
        inverse = 1 / math.sqrt(along * along + across * across)
        cos, sin = along * inverse, across * inverse
        for i in range(len(first)):
            first[i], second[i] = cos * first[i] + sin * second[i], cos * second[i] - sin * first[i]


@record
class ActiveSet(NamedTuple):
    """A polytope's table, and the state of one solve. Methods take `k`, the number of active rows.

    Constraint `p` is row p of the table, or from the number of rows on, a bound of a coordinate.
    """

    rows: Array
    low: Array
    high: Array
    sizes: Array
    x: Array
    sides: Array
    """1 where a coordinate is held at `high`, -1 at `low`, and 0 where it is free."""
    bound_multipliers: Array
    bound_rates: Array
    normal: Array
    """Of the entering constraint."""
    residual: Array
    """The part of `normal` along which `x` can move while the active constraints hold."""
    active: Array
    multipliers: Array
    rates: Array
    """With `bound_rates`, the rest of `normal` as a sum of active normals: how fast their multipliers fall."""
    factors: Array
    """`[Q | R]`, where `R.T @ Q` is the active rows on the free coordinates. Row and column k are scratch space."""
    excused: Array
    """How far each constraint may be broken, where rounding made it conflict with others."""
    memory: Array

    def release(self) -> None:
        free(self.memory)

    @outlined
    def solve(self, z: Array, enough: float) -> int:
        """Put the projection of `z` in `x`. Returns the number of active rows, CONFLICT or STALLED.

        `z @ x` falls with each step for a very far `z`, and the solve ends early once it is at most `enough`.
        """
        x, k, n_free, has_drifted = self.x, 0, 0, False
        fill(self.excused, 0.0)
        for i in range(len(x)):
            x[i] = min(max(z[i], self.low[i]), self.high[i])
            is_fixed = self.low[i] == self.high[i]
            self.sides[i] = 1.0 if is_fixed or z[i] > x[i] else -1.0 if z[i] < x[i] else 0.0
            self.bound_multipliers[i] = math.inf if is_fixed else abs(z[i] - x[i])
            n_free += self.sides[i] == 0
        for _ in range(100 + 50 * (len(x) + len(self.rows))):
            if enough > -math.inf and dot(x, z) <= enough:
                return k
            p, violation, size = self.most_violated()
            if p < 0:
                return k
            if has_drifted and violation < _DRIFT * size:
                self.return_to_rows(k)
                has_drifted = False
                continue
            multiplier = 0.0
            while True:
                square = self.decompose(k, k < n_free)
                full = violation / square if square > 0 else math.inf
                leaving, step = self.first_to_leave(k, full, _PIVOT * size)
                if square == multiplier == 0 and not has_drifted and violation <= _ROUNDING * self.active_size(k):
                    step = math.inf  # The active constraints imply this one, to rounding.
                if step == math.inf:
                    break
                self.advance(k, step, square > 0)
                multiplier, violation = multiplier + step, max(violation - step * square, 0.0)
                if leaving < 0:
                    break
                if leaving < k:
                    self.drop_row(k, leaving)
                    k -= 1
                else:
                    self.free_coordinate(k, leaving - k)
                    n_free += 1
            if step == math.inf:
                if multiplier > 0 or violation > LOOSEST * (size + self.active_size(k)):
                    self.active[k], self.active[k + 1] = p, -1.0
                    return CONFLICT
                self.excused[p] = 2 * violation
                continue
            has_drifted = True
            if p < len(self.rows):
                self.add_row(k, square)
                self.active[k], self.multipliers[k] = p, multiplier
                k += 1
            else:
                self.hold_coordinate(k, p - len(self.rows), square, multiplier)
                n_free -= 1
        return STALLED

    def most_violated(self) -> tuple[int, float, float]:
        """The constraint that `x` is farthest outside, or -1, with that distance and its size. Sets `normal`."""
        x, d, m, worst, distance = self.x, len(self.x), len(self.rows), -1, 0.0
        for p in range(m):
            violation = dot(x, self.rows[p]) - self.rows[p, d]
            if violation > max(distance, PRECISION * self.rows[p, d + 1], self.excused[p]):
                worst, distance = p, violation
        for i in range(d):
            violation = max(x[i] - self.high[i], self.low[i] - x[i])
            if violation > max(distance, PRECISION * self.sizes[i], self.excused[m + i]):
                worst, distance = m + i, violation
        if worst < 0:
            return -1, 0.0, 0.0
        if worst < m:
            for i in range(d):
                self.normal[i] = self.rows[worst, i]
            return worst, distance, self.rows[worst, d + 1]
        fill(self.normal, 0.0)
        self.normal[worst - m] = 1.0 if x[worst - m] > self.high[worst - m] else -1.0
        return worst, distance, self.sizes[worst - m]

    def return_to_rows(self, k: int) -> None:
        """Move `x` the least that makes the active rows hold exactly."""
        d = len(self.x)
        for j in range(k):
            row = self.rows[int(self.active[j])]
            add(self.x, (row[d] - dot(self.x, row)) / self.factors[j, d + j], self.factors[j])

    def orthogonalise(self, k: int, can_move: bool) -> float:
        """Set `residual`, and column k of R, from `normal` by Gram-Schmidt. Returns the residual's square."""
        residual, factors, column = self.residual, self.factors, len(self.x) + k
        for i in range(len(residual)):
            residual[i] = self.normal[i] if self.sides[i] == 0 else 0.0
        for j in range(k):
            factors[j, column] = dot(residual, factors[j])
        if not can_move:
            return 0.0
        before = dot(residual, residual)
        for j in range(k):
            add(residual, -factors[j, column], factors[j])
        square = dot(residual, residual)
        if square < 0.25 * before:  # Cancellation has left it short of orthogonal.
            for j in range(k):
                overlap = dot(residual, factors[j])
                add(residual, -overlap, factors[j])
                factors[j, column] += overlap
            square = dot(residual, residual)
        return square

    def decompose(self, k: int, can_move: bool) -> float:
        """Split `normal` into the rates and `residual`. Returns the residual's square, or 0 if it is only rounding."""
        square, d, weight = self.orthogonalise(k, can_move), len(self.x), 1.0
        for i in range(d):
            self.bound_rates[i] = self.normal[i]
        for j in range(k - 1, -1, -1):
            rate = self.factors[j, d + k]
            for later in range(j + 1, k):
                rate -= self.factors[j, d + later] * self.rates[later]
            self.rates[j] = rate = rate / self.factors[j, d + j]
            add(self.bound_rates, -rate, self.rows[int(self.active[j])])
            weight += abs(rate)
        for i in range(d):
            self.bound_rates[i] *= self.sides[i]
        return square if square > (_DEPENDENT * weight) ** 2 else 0.0

    def first_to_leave(self, k: int, step: float, least: float) -> tuple[int, float]:
        """The active row j, or k plus the coordinate, whose multiplier is first to reach 0 within `step`, and when."""
        leaving, d = -1, len(self.x)
        for j in range(k):
            rate = self.rates[j]
            if rate * self.rows[int(self.active[j]), d + 1] > least and self.multipliers[j] < step * rate:
                leaving, step = j, self.multipliers[j] / rate
        for i in range(d):
            rate = self.bound_rates[i]
            if (rate * self.sizes[i] > least) & (self.bound_multipliers[i] < step * max(rate, 1e-300)):
                leaving, step = k + i, self.bound_multipliers[i] / rate
        return leaving, step

    def active_size(self, k: int) -> float:
        """The sum of the sizes of the active constraints, weighted by their rates."""
        d, size = len(self.x), 0.0
        for j in range(k):
            size += abs(self.rates[j]) * self.rows[int(self.active[j]), d + 1]
        for i in range(d):
            size += abs(self.bound_rates[i]) * self.sizes[i]
        return size

    def advance(self, k: int, step: float, moves: bool) -> None:
        """Raise the entering constraint's multiplier by `step`."""
        if moves:
            add(self.x, -step, self.residual)
        for j in range(k):
            self.multipliers[j] = max(self.multipliers[j] - step * self.rates[j], 0.0)
        for i in range(len(self.x)):
            self.bound_multipliers[i] = max(self.bound_multipliers[i] - step * self.bound_rates[i], 0.0)

    def add_row(self, k: int, square: float) -> None:
        """Extend the factors by the `normal` that was last orthogonalised."""
        d, length, new = len(self.x), math.sqrt(square), self.factors[k]
        fill(new[: d + k], 0.0)
        add(new[:d], 1 / length, self.residual)
        new[d + k] = length

    def drop_row(self, k: int, leaving: int) -> None:
        d, factors = len(self.x), self.factors
        for j in range(leaving, k - 1):
            self.active[j], self.multipliers[j] = self.active[j + 1], self.multipliers[j + 1]
            for row in range(k):
                factors[row, d + j] = factors[row, d + j + 1]
        for j in range(leaving, k - 1):
            _rotate(factors[j, : d + k - 1], factors[j + 1], factors[j, d + j], factors[j + 1, d + j])
            factors[j + 1, d + j] = 0.0

    def hold_coordinate(self, k: int, i: int, square: float, multiplier: float) -> None:
        """Put coordinate i at its bound, and rotate it out of Q."""
        self.sides[i], self.bound_multipliers[i] = self.normal[i], multiplier
        self.x[i] = self.high[i] if self.normal[i] > 0 else self.low[i]
        self.add_row(k, square)
        extra = self.factors[k, : len(self.x) + k]
        for j in range(k - 1, -1, -1):
            _rotate(extra, self.factors[j], extra[i], self.factors[j, i])
            self.factors[j, i] = 0.0

    def free_coordinate(self, k: int, i: int) -> None:
        """Let coordinate i move, and rotate its entries of the active rows into R."""
        d = len(self.x)
        extra = self.factors[k, : d + k]
        fill(extra, 0.0)
        self.sides[i], extra[i] = 0.0, 1.0
        for j in range(k):
            extra[d + j] = self.rows[int(self.active[j]), i]
        for j in range(k):
            _rotate(self.factors[j, : d + k], extra, self.factors[j, d + j], extra[d + j])
            extra[d + j] = 0.0

    def blame(self, out: Array) -> None:
        """After a CONFLICT, write each row's weight in it, then each coordinate's: positive for `high`."""
        m, d, k = len(self.rows), len(self.x), 0
        fill(out, 0.0)
        while self.active[k + 1] >= 0:
            out[int(self.active[k])] = -self.rates[k] * self.rows[int(self.active[k]), d + 1]
            k += 1
        for i in range(d):
            out[m + i] = -self.bound_rates[i] * self.sides[i] * self.sizes[i]
        p = int(self.active[k])
        out[p] = self.rows[p, d + 1] if p < m else self.normal[p - m] * self.sizes[p - m]


@compiled
def active_set(table: Array) -> ActiveSet:
    """A solver for a `table_of`, which the caller must `release`."""
    m, d = table.shape[0] - 3, table.shape[1] - 2
    most = min(m, d) + 2
    memory = allocate(6 * d + 3 * most + most * (d + most) + m + d)
    points, lists = view(memory, (6, d)), view(memory[6 * d :], (3, most))
    return ActiveSet(
        rows=table[:m],
        low=table[m, :d],
        high=table[m + 1, :d],
        sizes=table[m + 2, :d],
        x=points[0],
        sides=points[1],
        bound_multipliers=points[2],
        bound_rates=points[3],
        normal=points[4],
        residual=points[5],
        active=lists[0],
        multipliers=lists[1],
        rates=lists[2],
        factors=view(memory[6 * d + 3 * most :], (most, d + most)),
        excused=memory[len(memory) - m - d :],
        memory=memory,
    )
