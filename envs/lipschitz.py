"""The Lipschitz adversary of the MC-COCO paper."""

from typing import Any, NamedTuple

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Ball
from mccoco_gym.game.families import Affine
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws, fill_normal
from mccoco_gym.jit.vectors import copy, normalise
from mccoco_gym.play.compiled_adversary import CompiledAdversary


@record
class Directions(NamedTuple):
    constraints: Array

    def draw(self, f: Array, g: Array, t: int, key: int) -> None:
        fill_normal(f[:-1], key)
        normalise(f[:-1], 0.5)
        f[-1] = 0.5
        for k in range(len(g)):
            copy(g[k], self.constraints[k])


class Lipschitz(CompiledAdversary):
    """Random linear costs under fixed half-spaces, on the unit ball (MC-COCO, section 5.8).

    Adversary: the cost is `(1 + w_t @ x) / 2` for a fresh unit vector `w_t`. Constraint k is
    `w_k @ x - tau_k`, with a fixed unit vector and `tau_k` from U(0.1, 0.3). The origin is feasible.

    Tests: agents for non-smooth problems. The costs have no trend, so staying at the origin does well.

    Options:
        dim, n_constraints, horizon: d, K and T.

    Comparator: solved for.
    """

    def __init__(self, dim: int = 3, n_constraints: int = 5, horizon: int = 10_000, **options: Any) -> None:
        problem = Problem(
            Ball(dim),
            horizon,
            n_constraints,
            f=Affine(),
            g=Affine(),
            f_range=(0, 1),
            g_range=(-1.3, 0.9),
            g_scale=1,
            has_feasible_point=True,
            f_lipschitz=0.5,
            g_lipschitz=1,
            fixed_constraints=True,
        )
        super().__init__(problem, (1.001, 1.001), **options)

    def script(self, draws: Draws) -> Directions:
        count = self.problem.n_constraints
        normals = draws.directions(count, self.problem.dim)
        return Directions(np.column_stack([normals, -draws.uniform(0.1, 0.3, count)]))
