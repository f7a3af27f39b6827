"""Half-spaces that move every round around a feasible set."""

import math
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Box
from mccoco_gym.game.families import Affine
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws, fill_uniform, split, unit
from mccoco_gym.jit.vectors import add, dot, normalise
from mccoco_gym.play.compiled_adversary import CompiledAdversary


@record
class Walls(NamedTuple):
    mean_cost: Array
    normals: Array
    haven: Array
    """The centre of the ball that every constraint leaves free."""

    def draw(self, f: Array, g: Array, t: int, key: int) -> None:
        dim = len(f)
        noise = 1 / math.sqrt(dim)
        fill_uniform(f, split(key, -1), -noise, noise)
        add(f, 1.0, self.mean_cost)
        for k in range(len(g)):
            normal = g[k, :dim]
            fill_uniform(g[k], split(key, k), -0.3 * noise, 0.3 * noise)
            add(normal, 1.0, self.normals[k])
            normalise(normal, 1.0)
            g[k, dim] = -dot(normal, self.haven) - (0.2 + g[k, dim] / (3 * noise))


class Shifting(CompiledAdversary):
    """Affine constraints on a box that change every round around a real feasible set.

    Adversary: on [-1, 1]^d, the cost is linear: a fixed unit vector plus uniform noise. Each constraint
    has a unit normal that wobbles around its own direction, which opposes the cost, and passes at a
    distance from U(0.1, 0.3) of a hidden point. So a ball of radius 0.1 is always feasible; it need not
    hold the origin.

    Tests: constraints that are not known until the action has been played.

    Options:
        dim, n_constraints, horizon: d, K and T.

    Comparator: solved as a linear program.
    """

    def __init__(self, dim: int = 10, n_constraints: int = 5, horizon: int = 5000, **options: Any) -> None:
        root = math.sqrt(checks.integer("dim", dim, 1, checks.MAX_DIM))
        problem = Problem(
            Box(-1, np.ones(int(dim))),
            horizon,
            n_constraints,
            g=Affine(),
            f_range=(-2 * root, 2 * root),
            g_range=(-1.5 * root - 0.3, 1.5 * root),
            has_feasible_point=True,
            f_lipschitz=2,
            g_lipschitz=1,
        )
        super().__init__(problem, (2, root + 0.3), **options)

    def script(self, draws: Draws) -> Walls:
        count, dim = self.problem.n_constraints, self.problem.dim
        [cost] = draws.directions(1, dim)
        return Walls(cost, unit(0.9 * draws.directions(count, dim) - cost), draws.uniform(-0.5, 0.5, dim))
