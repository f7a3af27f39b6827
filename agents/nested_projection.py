"""Gradient descent inside the set that every constraint so far allows."""

import math
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array, Integers
from mccoco_gym.game.families import Affine
from mccoco_gym.game.functions import Functions, Game
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import Scalar, compiled, outlined, record, remembers, scalar
from mccoco_gym.jit.vectors import add, copy, dot, fill, largest, scale, smallest, squared_distance
from mccoco_gym.prox import Prox, prox

from .parts.problems import origin, scaled_lipschitz
from .recoo import RectifiedAgent

_PENALTY = 1e4
"""The penalty on each cut, in diameters per unit of distance. It is exact unless the set is a sliver."""
_OUTSIDE = 1e-8
"""A projection that misses a cut by this many diameters shows that the set is empty."""
_WINDOW = 300
"""How far to look for a cut's twin, so that the search stays linear in K. A missed twin is only stored twice."""


@compiled
def _mark(normal: Array) -> float:
    result = 0.0
    for i in range(len(normal)):
        result += normal[i] * (i + math.pi)
    return result


@record
@remembers("prox.values prox.slopes prox.curvatures starts marks")
class Cuts(NamedTuple):
    """Constraints with unit normals, in the first rows of `prox`.

    Row 0 is the weight on barred experts: a non-negative constraint on the simplex bars those who
    violate it, so one row serves for all such constraints.
    """

    prox: Prox
    starts: Array
    """The multipliers of the last projection of a gradient step, from which the next one starts."""
    marks: Array
    """A number that equal normals share, and others seldom do."""
    walls: Functions
    """The simplest functions that are at most 0 where the constraints are."""

    @outlined
    def take(self, game: Game, g: Array, count: int, merge: bool) -> int:
        """Add a round's constraints to the first `count` rows, less the redundant ones. Returns the new count."""
        prox, first, diameter = self.prox, count, game.domain.diameter
        self.walls.linearise(prox.values[first:], prox.slopes[first:], g, prox.at)
        for k in range(len(g)):
            row = first + k
            if game.g.form.by_entry and (largest(g[k]) <= 0 or (merge and smallest(g[k]) >= 0)):
                for i in range(len(g[k])):
                    prox.slopes[0, i] = 1.0 if g[k, i] > 0 else prox.slopes[0, i]
                continue
            curvature = self.walls.curvature(g, k)
            norm = math.sqrt(dot(prox.slopes[row], prox.slopes[row])) + curvature * diameter
            if norm == 0 or prox.values[row] + norm * diameter <= 0:
                continue
            scale(prox.slopes[row], 1 / norm)
            prox.values[row], prox.curvatures[row], self.starts[row] = prox.values[row] / norm, curvature / norm, 0.0
            self.marks[row] = _mark(prox.slopes[row])
            twin = self.parallel(row, first, k)
            if twin:
                prox.values[twin] = max(prox.values[twin], prox.values[row])
            else:
                self.move(count, row)
                count += 1
        prox.values[0] = dot(prox.slopes[0], prox.at)
        return count

    def parallel(self, row: int, count: int, near: int) -> int:
        """One of the first `count` rows, around row `near`, that differs from `row` only by a constant, or 0."""
        slopes, curvatures, marks = self.prox.slopes, self.prox.curvatures, self.marks
        for other in range(max(1, near - _WINDOW), min(count, near + _WINDOW)):
            alike = marks[other] == marks[row] and curvatures[other] == curvatures[row]
            if alike and squared_distance(slopes[other], slopes[row]) == 0:
                return other
        return 0

    def move(self, to: int, row: int) -> None:
        prox = self.prox
        copy(prox.slopes[to], prox.slopes[row])
        prox.values[to], prox.curvatures[to], prox.gains[to] = prox.values[row], prox.curvatures[row], prox.gains[row]
        self.starts[to], self.marks[to] = self.starts[row], self.marks[row]

    def meets(self, x: Array, game: Game, count: int) -> bool:
        """Project the step's target into `x`. Returns whether the set has a point."""
        fill(self.prox.multipliers, 0.0)
        self.prox.solve(x, game.domain, count)
        return largest(self.prox.gains[:count]) <= _OUTSIDE * game.domain.diameter

    def prune(self, count: int, limit: int) -> int:
        """Drop the cuts farthest from the last projection, down to `limit` besides row 0."""
        gains = self.prox.gains
        if count > limit + 64:  # Bisect for a distance beyond which all go at once.
            low, high = smallest(gains[1:count]), largest(gains[1:count])
            for _ in range(40):
                middle, kept = (low + high) / 2, 0
                for row in range(1, count):
                    kept += gains[row] >= middle
                low, high = (middle, high) if kept >= limit else (low, middle)
            for row in range(count - 1, 0, -1):
                if gains[row] < low:
                    count -= 1
                    self.move(row, count)
        while count > limit + 1:
            farthest = 1
            for row in range(2, count):
                farthest = row if gains[row] < gains[farthest] else farthest
            count -= 1
            self.move(farthest, count)
        return count


@record
@remembers("x cuts n_rows emptied lipschitz")
class Nested(NamedTuple):
    x: Array
    cuts: Cuts
    n_rows: Integers
    emptied: Integers
    """The number of rounds that emptied the set."""
    lipschitz: Scalar
    """G: the declared constant, or the longest gradient so far."""
    stride: float
    max_cuts: int
    gradient: Array

    def update(self, game: Game, f: Array, g: Array, t: int) -> None:
        x, cuts, prox, count = self.x, self.cuts, self.cuts.prox, self.n_rows[0]
        fill(self.gradient, 0.0)
        game.f.add_gradient(self.gradient, 1.0, f, x)
        G = self.lipschitz[0] = max(self.lipschitz[0], math.sqrt(dot(self.gradient, self.gradient)))
        copy(prox.target, x)  # Project the gradient step on S_(t-1).
        if G > 0:
            add(prox.target, -self.stride / (G * math.sqrt(t)), self.gradient)
        copy(prox.multipliers[:count], cuts.starts)
        prox.solve(x, game.domain, count)
        copy(cuts.starts[:count], prox.multipliers)

        copy(prox.target, x)  # Project that on S_t.
        count = cuts.take(game, g, count, True)
        if not cuts.meets(x, game, count):
            self.emptied[0] += 1
            fill(prox.slopes[0], 0.0)
            count = cuts.take(game, g, 1, False)
            count = count if cuts.meets(x, game, count) else 1
        self.n_rows[0] = cuts.prune(count, self.max_cuts)

    def rescale(self, f_ratio: float, g_ratios: Array) -> None:
        self.lipschitz[0] *= f_ratio


class NestedProjection(RectifiedAgent):
    """Projected gradient descent on shrinking feasible sets (Vaze and Sinha, 2025).

    `S_t` is the domain cut by all constraints up to round t. From the projection of 0:

        x = project on S_t (project on S_(t-1) (x - grad f(x) D / (G sqrt t)))

    D is the diameter. G is the cost's Lipschitz constant or, where none is declared, its longest
    gradient so far.

    Guarantee, given a point that is feasible in all rounds and a declared G: regret `1.5 G D sqrt T`.
    The paper's bound on the CCV depends on the shapes of the sets, so none is claimed.

    Departures: repeated and loosened cuts are stored once, and past `max_cuts` those farthest from the
    point are forgotten. The paper assumes that `S_t` is never empty. When it is, the set starts again from
    round t's constraints; if they conflict too, the agent plays the point of least summed distance to them.

    Options:
        step: Multiplies the step size.
        max_cuts: The cuts remembered, by default `max(256, 2 K)`. A round takes time in proportion.

    >>> import mccoco_gym as mc
    >>> agent = NestedProjection(mc.Problem(mc.Box([-1], [1]), 100, 1, g=mc.Affine()))
    >>> agent.observe({"f": [-1], "g": [[1, -0.25]]})
    >>> agent.observe({"f": [-1], "g": [[1, -0.75]]})
    >>> agent.act().round(9)
    array([0.25])
    """

    def __init__(self, problem: Problem, step: float = 1.0, max_cuts: int | None = None) -> None:
        problem = self.admitted(problem)
        self.step, usual = checks.number("step", step, 1e-12, 1e3), max(256, 2 * problem.n_constraints)
        most = max(usual, checks.MAX_ROUND // problem.dim)
        self.max_cuts = usual if max_cuts is None else checks.integer("max_cuts", max_cuts, 1, most)
        super().__init__(problem)

    def build(self, problem: Problem, horizon: int) -> Nested:
        domain, count = problem.domain, problem.n_constraints
        solver = prox(rows := 1 + self.max_cuts + count, problem.dim)
        solver.at[:], solver.weights[:] = domain.centre, _PENALTY * domain.diameter
        walls = Functions.of(Affine() if problem.g.ridge else problem.g, problem.dim, np.ones(count))
        return Nested(
            x=origin(problem),
            cuts=Cuts(solver, np.zeros(rows), np.zeros(rows), walls),
            n_rows=np.array([1]),
            emptied=np.array([0]),
            lipschitz=scalar(scaled_lipschitz(problem)[0]),
            gradient=np.zeros(problem.dim),
            stride=self.step * domain.diameter,
            max_cuts=self.max_cuts,
        )

    def diagnostics(self) -> dict[str, Any]:
        rows, emptied = self.rule.n_rows.item(), self.rule.emptied.item()
        return {"cuts": rows - 1, "emptied": emptied, "lipschitz": float(self.rule.lipschitz[0])}

    def bounds(self) -> dict[str, Any]:
        if (constants := self.constants()) is None:
            return {}
        horizon, lipschitz, diameter = constants
        factor = self.step + 1 / (2 * self.step)
        return {"regret": factor * lipschitz * diameter * math.sqrt(horizon) * self.problem.f_scale}
