"""The online linear program of the RECOO literature."""

import math
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Box
from mccoco_gym.game.families import Affine
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws, permuted, uniform
from mccoco_gym.jit.vectors import copy
from mccoco_gym.play.compiled_adversary import CompiledAdversary


@record
class Phases(NamedTuple):
    constraints: Array
    horizon: int
    order: int
    """The key of the permutation of the rounds."""

    def draw(self, f: Array, g: Array, t: int, key: int) -> None:
        tenths, horizon = 10 * (t + 1), self.horizon
        falling = tenths <= 3 * horizon or 4 * horizon <= tenths <= 7 * horizon or tenths >= 8 * horizon
        sign = 1.0 if permuted(self.order, t, horizon) % 2 else -1.0
        spread = (t + 1) ** 0.1
        for i in range(len(f)):
            f[i] = spread * (2 * uniform(key, 2 * i) - 1) + (uniform(key, 2 * i + 1) - falling) + sign
        for k in range(len(g)):
            copy(g[k], self.constraints[k])


class OnlineLP(CompiledAdversary):
    """Noisy linear costs under fixed linear constraints (Yu and Neely, as used since RECOO).

    Adversary: on the box [0, 1]^d, the constraints are `A x <= b` with A from U(0.1, 0.5) and b from
    U(0, 0.3). Each cost entry sums U(-t^0.1, t^0.1); U(-1, 0) in the first 30% of the rounds, from 40% to
    70% and from 80% on, and U(0, 1) otherwise; and a sign `(-1)^p(t)` for a random permutation p.

    Tests: fixed constraints, on which CCV can level off.

    Options:
        dim, n_constraints, horizon: d, K and T.

    Comparator: solved as a linear program.
    """

    def __init__(self, dim: int = 2, n_constraints: int = 3, horizon: int = 5000, **options: Any) -> None:
        dim = checks.integer("dim", dim, 1, checks.MAX_DIM)
        size = checks.integer("horizon", horizon) ** 0.1 + 2
        problem = Problem(
            Box(0, np.ones(dim)),
            horizon,
            n_constraints,
            g=Affine(),
            f_range=(-size * dim, size * dim),
            g_range=(-0.3, 0.5 * dim),
            f_scale=1,
            g_scale=1,
            has_feasible_point=True,
            f_lipschitz=size * math.sqrt(dim),
            g_lipschitz=0.5 * math.sqrt(dim),
            fixed_constraints=True,
        )
        super().__init__(problem, (size, 0.5), **options)

    def script(self, draws: Draws) -> Phases:
        count = self.problem.n_constraints
        rows = np.column_stack([draws.uniform(0.1, 0.5, count, self.problem.dim), -draws.uniform(0, 0.3, count)])
        return Phases(rows, self.horizon, draws.key())
