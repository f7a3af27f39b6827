"""Strongly convex costs whose optimum moves."""

import math
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Box
from mccoco_gym.game.families import Affine, Quadratic
from mccoco_gym.game.functions import Game
from mccoco_gym.game.problem import Problem
from mccoco_gym.game.rounds import Block
from mccoco_gym.jit import Kernel, record
from mccoco_gym.jit.draws import Draws, fill_uniform
from mccoco_gym.jit.vectors import add, copy, fill
from mccoco_gym.play.compiled_adversary import CompiledAdversary
from mccoco_gym.prox import Prox, prox

_RADIUS = 0.8
_OFFSET = 0.8


@record
class Orbit(NamedTuple):
    offset: Array
    """The coordinates of the cost's centre that stay put."""
    constraints: Array
    phase: float
    angle: float
    noise: float

    def draw(self, f: Array, g: Array, t: int, key: int) -> None:
        dim = len(f) - 2
        fill_uniform(f[:dim], key, -self.noise, self.noise)
        f[0] += _RADIUS * math.cos(self.phase + t * self.angle)
        f[1] += _RADIUS * math.sin(self.phase + t * self.angle)
        add(f[2:dim], 1.0, self.offset)
        f[dim], f[dim + 1] = 1.0, 0.0
        for k in range(len(g)):
            copy(g[k], self.constraints[k])


@Kernel
def _project_centres(game: Game, step: Prox, out: Array, f: Array, g: Array) -> None:
    fill(step.weights, math.inf)
    step.load(game.g, g[0], step.at)
    for t in range(len(f)):
        copy(step.target, f[t])
        step.solve(out[t], game.domain, g.shape[1])


class Drifting(CompiledAdversary):
    """Strongly convex costs whose optimum circles along a wall of the feasible set.

    Adversary: on [-1, 1]^d, the cost is `|x - c_t|^2 / 2`. The first two coordinates of `c_t` go round a
    circle of radius 0.8 at a steady speed. The others stay beyond fixed affine constraints, which involve
    only them, so each round's constrained optimum travels exactly `path_length` in all.

    Tests: `dynamic_regret`, against those optima; with `path_length=0` and noise, logarithmic regret.

    Options:
        dim, n_constraints, horizon: d (at least 3), K and T.
        path_length: At most 1.6 (T - 1); by default `sqrt(T - 1)`, to the nearest whole number.
        noise: Each coordinate of `c_t` gets U(-noise, noise). Noise moves the optima, so the problem
            declares a path length only without it.

    Comparator: solved for; each round's optimum is the projection of `c_t` on the feasible set.
    """

    def __init__(
        self,
        dim: int = 5,
        n_constraints: int = 3,
        horizon: int = 10_000,
        path_length: float | None = None,
        noise: float = 0.0,
        **options: Any,
    ) -> None:
        dim, steps = checks.integer("dim", dim, 3, checks.MAX_DIM), checks.integer("horizon", horizon) - 1
        path_length = round(math.sqrt(steps)) if path_length is None else path_length
        length = checks.number("path_length", path_length, 0, 2 * _RADIUS * steps)
        self.angle = 2 * math.asin(min(length / (2 * _RADIUS * max(steps, 1)), 1))
        self.noise = checks.number("noise", noise, 0, 100)
        reach = math.sqrt(dim) * (1 + self.noise) + math.hypot(_RADIUS, _OFFSET)
        problem = Problem(
            Box(-1, np.ones(dim)),
            horizon,
            n_constraints,
            f=Quadratic(),
            g=Affine(),
            f_range=(0, reach**2 / 2),
            g_range=(-math.sqrt(dim) - 0.3, math.sqrt(dim)),
            f_scale=1,
            g_scale=1,
            has_feasible_point=True,
            f_lipschitz=reach,
            g_lipschitz=1,
            f_smoothness=1,
            g_smoothness=0,
            strong_convexity=1,
            fixed_constraints=True,
            path_length=None if self.noise else length,
        )
        super().__init__(problem, (1 + self.noise, 1.001), **options)

    def script(self, draws: Draws) -> Orbit:
        count, rest = self.problem.n_constraints, self.problem.dim - 2
        [heading] = draws.directions(1, rest)
        normals = heading + 0.7 * draws.directions(count, rest)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        rows = np.column_stack([np.zeros((count, 2)), normals, -draws.uniform(0.1, 0.3, count)])
        return Orbit(_OFFSET * heading, rows, float(draws.uniform(0, 2 * math.pi)), self.angle, self.noise)

    def optima(self, block: Block) -> Array:
        out = np.empty((len(block.f), self.problem.dim))
        self.problem.call(_project_centres, prox(self.problem.n_constraints, self.problem.dim), out, block.f, block.g)
        return out
