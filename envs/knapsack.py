"""Random resource use, limited on average."""

import math
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Box
from mccoco_gym.game.families import Affine
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws, fill_uniform, split
from mccoco_gym.play.compiled_adversary import CompiledAdversary


@record
class Items(NamedTuple):
    rewards: Array
    uses: Array
    """The greatest reward of each item, and its greatest use of each resource."""
    limit: float

    def draw(self, f: Array, g: Array, t: int, key: int) -> None:
        fill_uniform(f, split(key, -1), 0.0, 1.0)
        for i in range(len(f)):
            f[i] *= -self.rewards[i]
        for k in range(len(g)):
            row, uses = g[k], self.uses[k]
            fill_uniform(row, split(key, k), 0.0, 1.0)
            for i in range(len(f)):
                row[i] *= uses[i]
            row[-1] = -self.limit


class Knapsack(CompiledAdversary):
    """Items with random rewards and random use of K resources, which are limited on average.

    Adversary: `x` in [0, 1]^d takes a share of each item. The item's reward and its use of each resource
    are U(0, m) / d, for seeded maxima m from U(0.1, 1). The cost is minus the reward, and each constraint
    is a resource's use minus `limit`. The benchmark is "average": slack in one round pays for excess in
    another, so read `excess`, not `ccv`.

    Tests: pacing. An agent that avoids every single violation leaves reward behind.

    Options:
        dim, n_constraints, horizon: d, K and T.
        limit: The mean use allowed per round; taking everything uses about 0.275.

    Comparator: solved as a linear program.
    """

    def __init__(
        self, dim: int = 10, n_constraints: int = 5, horizon: int = 10_000, limit: float = 0.1, **options: Any
    ) -> None:
        dim, self.limit = checks.integer("dim", dim, 1, checks.MAX_DIM), checks.number("limit", limit, 0, 1)
        problem = Problem(
            Box(0, np.ones(dim)),
            horizon,
            n_constraints,
            g=Affine(),
            benchmark="average",
            f_range=(-1, 0),
            g_range=(-self.limit, 1 - self.limit),
            has_feasible_point=True,
            f_lipschitz=1 / math.sqrt(dim),
            g_lipschitz=1 / math.sqrt(dim),
        )
        super().__init__(problem, (1, 1), **options)

    def script(self, draws: Draws) -> Items:
        count, dim = self.problem.n_constraints, self.problem.dim
        return Items(draws.uniform(0.1, 1, dim) / dim, draws.uniform(0.1, 1, count, dim) / dim, self.limit)
