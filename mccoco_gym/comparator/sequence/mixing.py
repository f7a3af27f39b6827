"""The best mixture of the points found so far for each round of one longest window, and the windows' prices.

    minimise  sum of weight * cost + sum over windows of cap * max(sum of weight * use, 0)

The weights of each round sum to 1. A primal-dual interior-point method solves this linear program. It is written out
because there is one for each window: HiGHS would spend longer on the call than this does on the solve. Since windows
nest, each meets only one window of every longer kind, so Newton's equations are eliminated without fill-in.
"""

import math
from typing import NamedTuple

import numpy as np

from mccoco_gym.checks import Array, Integers
from mccoco_gym.jit import compiled, outlined, record
from mccoco_gym.jit.vectors import add, dot, fill, total

_MAX_ITERATIONS = 80


@compiled
def _longest(length: float, value: float, change: float) -> float:
    """The longest step up to `length` that keeps a value positive."""
    return -value / change if value + length * change < 0 else length


@record
class Mixer(NamedTuple):
    """There is one row for each window of each of the Q windowed constraints, the shortest kind first.

    A row's sum is `over - under`. Its price lies between 0 and its cap, by `prices` and by `headroom`.
    """

    places: Integers
    """(rounds, Q): the rows that each round belongs to."""
    kinds: Integers
    starts: Integers
    """Each row's constraint and first round."""
    costs: Array
    """(rounds, points): the caller fills this in, and `uses` (rounds, points, Q) and `caps`."""
    uses: Array
    caps: Array
    prices: Array
    headroom: Array
    over: Array
    under: Array
    slacks: Array
    """Each point's priced cost above its round's least."""
    changes: Array
    """(2, rounds, points): of the weights and the slacks."""
    means: Array
    matrix: Array
    """(rows, Q): each row's entries with the rows that hold it."""
    direction: Array
    spread: Array

    @outlined
    def solve(self, weights: Array, counts: Integers, tolerance: float) -> None:
        """Write the (n, points) weights of the first `counts[t]` points of each round, and set `prices`."""
        pairs, shrink = self.begin(weights, counts), 0.3
        for _ in range(_MAX_ITERATIONS):
            gap = dot(self.under, self.prices) + dot(self.over, self.headroom)
            for t, count in enumerate(counts):
                gap += dot(weights[t, :count], self.slacks[t]) if count > 1 else 0.0
            if not gap > tolerance:
                break
            target = shrink * gap / pairs
            self.assemble(weights, counts, target)
            self.eliminate()
            shrink = min(max((1 - self.advance(weights, counts, target)) ** 2, 0.01), 0.5)

    def begin(self, weights: Array, counts: Integers) -> int:
        """Start from a feasible interior point. Returns the number of complementary pairs."""
        sums, pairs, size = self.direction, 2 * len(self.caps), 1e-3
        for r, cap in enumerate(self.caps):
            self.prices[r] = min(max(self.prices[r], 0.05 * cap), 0.9 * cap)
            self.headroom[r], sums[r] = cap - self.prices[r], 0.0
        for t, count in enumerate(counts):
            slacks, least, most = self.slacks[t, :count], math.inf, -math.inf
            for j in range(count):
                weights[t, j], slacks[j] = 1 / count, self.costs[t, j]
                for q, r in enumerate(self.places[t]):
                    slacks[j] += self.prices[r] * self.uses[t, j, q]
                    sums[r] += self.uses[t, j, q] / count
                least, most = min(least, slacks[j]), max(most, slacks[j])
            for j in range(count):
                slacks[j] -= least
            pairs, size = pairs + (count if count > 1 else 0), size + (most - least) / len(counts)
        for t, count in enumerate(counts):
            for j in range(count):
                self.slacks[t, j] += size
        for r in range(len(sums)):
            margin = 0.3 * abs(sums[r]) + size / self.headroom[r]
            self.over[r], self.under[r] = max(sums[r], 0.0) + margin, max(-sums[r], 0.0) + margin
        return pairs

    def assemble(self, weights: Array, counts: Integers, target: float) -> None:
        """Newton's equations for the prices, with the weights eliminated. `direction` is their right side."""
        matrix, side, spread = self.matrix, self.direction, self.spread
        for r in range(len(side)):
            fill(matrix[r], 0.0)
            matrix[r, self.kinds[r]] = self.under[r] / self.prices[r] + self.over[r] / self.headroom[r]
            side[r] = target / self.prices[r] - target / self.headroom[r]
        for t, count in enumerate(counts):
            places, mean, mass = self.places[t], self.means[t], 0.0
            fill(mean, 0.0)
            for j in range(count):
                ratio = weights[t, j] / self.slacks[t, j]
                mass += ratio
                for q in range(len(places)):
                    mean[q] += ratio * self.uses[t, j, q]
            for q, r in enumerate(places):
                mean[q] /= mass
                side[r] += mean[q]
            for j in range(count if count > 1 else 0):
                inverse = 1 / self.slacks[t, j]
                for q in range(len(places)):
                    spread[q] = self.uses[t, j, q] - mean[q]
                for q, r in enumerate(places):
                    side[r] += target * inverse * spread[q]
                    factor = weights[t, j] * inverse * spread[q]
                    for p in range(q, len(places)):
                        matrix[r, p] += factor * spread[p]

    def eliminate(self) -> None:
        """Solve Newton's equations into `direction`."""
        matrix, side, n_kinds = self.matrix, self.direction, self.matrix.shape[1]
        for r in range(len(side)):
            matrix[r, self.kinds[r]] *= 1 + 1e-13
        for r, q in enumerate(self.kinds):
            holders = self.places[self.starts[r]]
            for p in range(q + 1, n_kinds):
                factor = matrix[r, p] / matrix[r, q]
                add(matrix[holders[p], p:], -factor, matrix[r, p:])
                side[holders[p]] -= factor * side[r]
        for r in range(len(side) - 1, -1, -1):
            q, holders = self.kinds[r], self.places[self.starts[r]]
            for p in range(q + 1, n_kinds):
                side[r] -= matrix[r, p] * side[holders[p]]
            side[r] /= matrix[r, q]

    def advance(self, weights: Array, counts: Integers, target: float) -> float:
        """Step the primal and the dual variables most of the way to their bounds. Returns the shorter step."""
        primal = dual = 1 / 0.99
        changes, step = self.changes, self.direction
        for t, count in enumerate(counts):
            if count > 1:
                mass = pull = 0.0
                for j in range(count):
                    mass += weights[t, j] / self.slacks[t, j]
                    pull += target / self.slacks[t, j]
                for j in range(count):
                    change = (pull - 1) / mass
                    for q, r in enumerate(self.places[t]):
                        change += (self.uses[t, j, q] - self.means[t, q]) * step[r]
                    weight, slack = weights[t, j], self.slacks[t, j]
                    changes[0, t, j], changes[1, t, j] = (target - weight * change) / slack - weight, change
                    primal, dual = _longest(primal, weight, changes[0, t, j]), _longest(dual, slack, change)
        for r in range(len(step)):
            under, over = self.row_changes(r, target)
            primal = _longest(_longest(primal, self.under[r], under), self.over[r], over)
            dual = _longest(_longest(dual, self.prices[r], step[r]), self.headroom[r], -step[r])
        primal, dual = 0.99 * primal, 0.99 * dual
        if not math.isfinite(total(step)):
            return 0.0
        for t, count in enumerate(counts):
            if count > 1:
                for j in range(count):
                    weights[t, j] += primal * changes[0, t, j]
                    self.slacks[t, j] += dual * changes[1, t, j]
        for r in range(len(step)):
            under, over = self.row_changes(r, target)
            self.under[r], self.over[r] = self.under[r] + primal * under, self.over[r] + primal * over
            self.prices[r], self.headroom[r] = self.prices[r] + dual * step[r], self.headroom[r] - dual * step[r]
        return min(primal, dual)

    def row_changes(self, r: int, target: float) -> tuple[float, float]:
        step, under, over = self.direction[r], self.under[r], self.over[r]
        return (target - under * step) / self.prices[r] - under, (target + over * step) / self.headroom[r] - over

    @staticmethod
    def start(windows: Integers, n_points: int) -> "Mixer":
        """For these ascending, nested windows."""
        length, n_kinds = int(windows[-1]), len(windows)
        counts = length // windows
        rows = {name: np.zeros(counts.sum()) for name in ("caps", "prices", "headroom", "over", "under", "direction")}
        return Mixer(
            places=np.cumsum(counts) - counts + np.arange(length)[:, None] // windows,
            kinds=np.repeat(np.arange(n_kinds), counts),
            starts=np.concatenate([np.arange(0, length, window) for window in windows]),
            costs=np.zeros((length, n_points)),
            uses=np.zeros((length, n_points, n_kinds)),
            slacks=np.zeros((length, n_points)),
            changes=np.zeros((2, length, n_points)),
            means=np.zeros((length, n_kinds)),
            matrix=np.zeros((counts.sum(), n_kinds)),
            spread=np.zeros(n_kinds),
            **rows,
        )
