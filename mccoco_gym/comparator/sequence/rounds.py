"""One round's best point at given prices: the minimiser of the scaled `f + sum_k prices[k] * use_k`.

That sum is a smooth part plus weighted hinges `max(row, 0)` or their squares. Proximal gradient steps treat the
hinges exactly, with Barzilai-Borwein step sizes. The hinges' multipliers give a lower bound, which says when to stop.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym.checks import Array, Integers
from mccoco_gym.comparator.oracles import affine_part
from mccoco_gym.game.functions import Functions, Game
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import Kernel, Scalar, outlined, record, scalar
from mccoco_gym.jit.vectors import add, copy, dot, fill, largest, scale, squared_distance
from mccoco_gym.prox import Prox, prox

ROUNDING = 1e-9
"""A limit without a budget holds if it is broken by no more than this share of its size."""
_MAX_STEPS = 1000
_LONGEST, _LONGEST_ON_A_HINGE = 1e13, 1e5
"""The length of a gradient step in diameters. The proximal step keeps to a hinge to 1e-16 of that length."""


class Terms(NamedTuple):
    """How each function enters, with the cost first: as itself, or as the hinges of its `inner` function."""

    is_smooth: Any
    is_strict: Any
    """Whether it only matters where the use is 0. Its hinges are then divided by their own slopes."""
    inner_f: Functions
    inner_g: Functions
    owners: Integers
    signs: Array
    """Hinge i is `max(signs[i] * inner function of owners[i], 0)`."""
    n_squared: int
    """The hinges that are squared come first."""

    @staticmethod
    def of(problem: Problem, is_strict: Any) -> "Terms":
        """`is_strict` (K,) marks the constraints whose use must be 0."""
        is_strict, ridges = np.append(False, is_strict), [problem.f.ridge] + [problem.g.ridge] * len(is_strict)
        is_hinged = np.append(False, problem.limits["window"] == 1) | [bool(ridge) for ridge in ridges]
        squared, plain = list[tuple[int, int]](), list[tuple[int, int]]()
        for owner in np.flatnonzero(is_hinged).tolist():
            power, two_sided = ridges[owner] or (1, False)
            hinges = squared if power == 2 and not is_strict[owner] else plain
            hinges += [(owner, 1), (owner, -1)] if two_sided else [(owner, 1)]
        owners, signs = np.array(squared + plain, int).reshape(-1, 2).T
        f, g = (
            affine_part(problem, name) if getattr(problem, name).ridge else getattr(problem.game, name) for name in "fg"
        )
        return Terms(~is_hinged, is_strict, f, g, owners.copy(), signs.astype(float), len(squared))


@record
class Descent(NamedTuple):
    """The terms, and the state of a search. `prices` and `uses` have the cost first, at a price of 1."""

    terms: Terms
    is_linear: bool
    """Whether the smooth part and the hinges' rows are affine, so that their slopes are read once."""
    step: Prox
    multipliers: Array
    factors: Array
    """What each hinge's inner function is multiplied by."""
    stride: Scalar
    """The last step's length in diameters, from which the next round starts."""
    prices: Array
    weights: Array
    uses: Array
    slope: Array
    """Of the smooth part."""
    tangents: Array
    """(2, d): the Lagrangian's slope before and after a step."""
    points: Array
    """(2, d): the point before and after a step."""
    merits: Array
    """Of the latest points. A step must improve on the worst of them."""
    ends: Array

    def solve(self, out: Array, best: Array, game: Game, f: Array, g: Array, tolerance: float) -> tuple[float, float]:
        """Move `best` to the minimiser, and write its cost and uses. Returns its value and a lower bound."""
        x, y, diameter = self.points[0], self.points[1], game.domain.diameter
        copy(x, best)
        least, bound = self.evaluate(game, f, g, x, True), -math.inf
        copy(out, self.uses)
        if diameter == 0:
            return least, least
        fill(self.merits, math.inf)
        size = self.stride[0] * diameter / self.pull(diameter)
        for n in range(_MAX_STEPS):
            norm, is_on_hinge = self.pull(diameter), len(self.multipliers) > 0 and largest(self.multipliers) > 0
            size = min(size, (_LONGEST_ON_A_HINGE if is_on_hinge else _LONGEST) * diameter / norm)
            if not size * norm > 1e-20 * diameter:
                break
            if not self.move(y, x, game, size):
                size /= 30
                continue
            known_curvature = self.tangent(self.tangents[0])
            value = self.evaluate(game, f, g, y, not self.is_linear)
            self.tangent(self.tangents[1])
            game.domain.span(self.ends[:1], self.ends[1:], self.tangents[1:])
            lagrangian, merit = self.lagrangian()
            bound = max(bound, lagrangian + self.ends[0] - dot(y, self.tangents[1]))
            if value < least:
                least = value
                copy(best, y)
                copy(out, self.uses)
            if least - bound <= tolerance + 1e-14 * abs(least) + 1e-12 * norm * diameter:
                stride = size * norm / diameter / (1 if n else 1.1)
                self.stride[0] = min(max(stride, 10.0 if self.is_linear else 1e-4), _LONGEST_ON_A_HINGE / 10)
                break
            bend, length = 0.0, squared_distance(x, y)
            for i in range(len(x)):
                bend += (self.tangents[1, i] - self.tangents[0, i]) * (y[i] - x[i])
            bend -= known_curvature * length
            longer = min(length / bend if bend > 0 else math.inf, 30 * size)
            if self.is_linear and lagrangian - bound < tolerance / 2:
                longer = size / 30  # The point is the best, and only the rounding of a long step lifts its hinges.
            if self.is_linear or merit <= largest(self.merits) + 1e-14 * abs(merit):
                copy(x, y)
                fill(self.merits[n % len(self.merits) : n % len(self.merits) + 1 if n else len(self.merits)], merit)
                size = longer
            else:
                size = min(max(longer, size / 30), size / 3)
                self.evaluate(game, f, g, x, True)
        return least, bound

    def pull(self, diameter: float) -> float:
        """The summed lengths of the Lagrangian's slopes, which sets the size of a step's rounding."""
        return max(math.sqrt(dot(self.slope, self.slope)) + dot(self.multipliers, self.step.norms), 1e-3 / diameter)

    def evaluate(self, game: Game, f: Array, g: Array, x: Array, with_slopes: bool) -> float:
        """Set the uses and the hinges' values at `x`, and perhaps all slopes. Returns the priced sum."""
        terms, step, uses = self.terms, self.step, self.uses
        uses[0] = game.f.value_at(f, x)
        game.g.values_at(uses[1:], g, x)
        if with_slopes:
            for i in range(len(uses)):
                self.weights[i] = self.prices[i] * terms.is_smooth[i]
            fill(self.slope, 0.0)
            game.f.add_gradient(self.slope, self.weights[0], f, x)
            game.g.add_gradients(self.slope, self.weights[1:], g, x)
        for i, owner in enumerate(terms.owners):
            if owner == 0:
                self.load(i, terms.inner_f, f, 0, x, with_slopes, game.domain.diameter)
            else:
                self.load(i, terms.inner_g, g, owner - 1, x, with_slopes, game.domain.diameter)
            uses[owner] = 0.0
        for i, owner in enumerate(terms.owners):
            if step.values[i] > ROUNDING * terms.is_strict[owner]:
                uses[owner] += step.values[i] ** 2 if i < terms.n_squared else step.values[i]
        return dot(uses, self.prices)

    def load(
        self, i: int, inner: Functions, params: Array, k: int, x: Array, with_slope: bool, diameter: float
    ) -> None:
        """Hinge i's row."""
        step, value = self.step, inner.value_at(params, x, k)
        if with_slope:
            slope, factor, curvature = step.slopes[i], self.terms.signs[i], inner.curvature(params, k)
            fill(slope, 0.0)
            inner.add_gradient(slope, 1.0, params, x, k)
            if self.terms.is_strict[self.terms.owners[i]]:
                size = math.sqrt(dot(slope, slope)) * diameter
                factor /= size if 1e-14 < size < 1 and inner.form.affine else 1.0
            scale(slope, factor)
            self.factors[i], step.curvatures[i] = factor, factor * curvature
        step.values[i] = self.factors[i] * value

    @outlined
    def move(self, y: Array, x: Array, game: Game, size: float) -> bool:
        """One proximal gradient step from `x`. Returns whether it was solved."""
        step, count = self.step, len(self.multipliers)
        for i in range(len(x)):
            step.target[i] = x[i] - size * self.slope[i]
        if count == 0:
            game.domain.project(y, step.target)
            return True
        copy(step.at, x)
        for i, owner in enumerate(self.terms.owners):
            step.weights[i], step.multipliers[i] = size * self.prices[owner], size * self.multipliers[i]
        is_solved = step.attempt(y, game.domain, count)
        for i, owner in enumerate(self.terms.owners):
            multiplier, price = step.multipliers[i] / size, self.prices[owner]
            if step.norms[i] == 0 and step.values[i] > 0:  # A constant, which the step leaves out.
                multiplier = 2 * price * step.values[i] if i < step.n_squared else price
            self.multipliers[i] = multiplier if is_solved else 0.0
        return is_solved

    def tangent(self, out: Array) -> float:
        """The Lagrangian's slope. Returns the curvature that the proximal step already takes into account."""
        copy(out, self.slope)
        for i, multiplier in enumerate(self.multipliers):
            if multiplier > 0:
                add(out, multiplier, self.step.slopes[i])
        return dot(self.multipliers, self.step.curvatures)

    def lagrangian(self) -> tuple[float, float]:
        """Its value, and the merit of the point, in which a hinge weighs no more than it needs to."""
        value = merit = dot(self.weights, self.uses)
        for i, multiplier in enumerate(self.multipliers):
            price, row = self.prices[self.terms.owners[i]], self.step.values[i]
            if i < self.terms.n_squared:
                value += multiplier * (row - multiplier / (4 * price)) if multiplier > 0 else 0.0
                merit += price * max(row, 0.0) ** 2
            else:
                value += multiplier * row
                merit += min(price, 2 * multiplier + 1) * max(row, 0.0)
        return value, merit

    @staticmethod
    def start(problem: Problem, terms: Terms) -> "Descent":
        dim, count, hinges = problem.dim, 1 + problem.n_constraints, len(terms.owners)
        game, is_smooth = problem.game, terms.is_smooth
        of_f = (game.f if is_smooth[0] else terms.inner_f).form.affine
        of_g = (game.g if is_smooth[1:].any() else terms.inner_g).form.affine
        return Descent(
            terms=terms,
            is_linear=of_f and of_g,
            step=prox(hinges, dim)._replace(n_squared=terms.n_squared),
            multipliers=np.zeros(hinges),
            factors=np.ones(hinges),
            stride=scalar(10.0),
            prices=np.ones(count),
            weights=np.zeros(count),
            uses=np.zeros(count),
            slope=np.zeros(dim),
            tangents=np.zeros((2, dim)),
            points=np.zeros((2, dim)),
            merits=np.zeros(10),
            ends=np.zeros(2),
        )


@Kernel
def solve_rounds(
    game: Game,
    descent: Descent,
    outcomes: Array,
    values: Array,
    points: Array,
    f: Array,
    g: Array,
    prices: Array,
    which: Integers,
    tolerance: float,
) -> None:
    """For each round in `which`: its point, its cost and uses (1 + K,), and their priced sum beside a lower bound."""
    for t in which:
        copy(descent.prices[1:], prices[t])
        values[t, 0], values[t, 1] = descent.solve(outcomes[t], points[t], game, f[t : t + 1], g[t], tolerance)


@Kernel
def priced_sum(game: Game, descent: Descent, slope: Array, f: Array, g: Array, x: Array) -> float:
    """A round's priced sum at `x`, of which it also writes a subgradient."""
    descent.evaluate(game, f, g, x, True)
    for i, owner in enumerate(descent.terms.owners):
        row = max(descent.step.values[i], 0.0)
        descent.multipliers[i] = descent.prices[owner] * (2 * row if i < descent.terms.n_squared else row > 0)
    descent.tangent(slope)
    return descent.lagrangian()[0]
