"""Options that close without warning."""

import math
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array, Integers
from mccoco_gym.game.domains import Box
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws, fill_uniform, split
from mccoco_gym.jit.vectors import fill
from mccoco_gym.play.compiled_adversary import CompiledAdversary


@record
class Closures(NamedTuple):
    order: Integers
    """The coordinates that close, first to last."""
    pace: float
    """Closures per round."""

    def draw(self, f: Array, g: Array, t: int, key: int) -> None:
        fill_uniform(f, split(key, -1), -1 / len(f), 0.0)
        closed = min(int(self.pace * (t + 1)), len(self.order))
        for k in range(len(g)):
            fill(g[k], 0.0)
            if closed:
                g[k, self.order[split(key, k) % closed]] = 1.0


class Ambush(CompiledAdversary):
    """Every coordinate pays, but most of them are closed, one after another and without warning.

    Adversary: on [0, 1]^d, the cost is linear with entries from U(-1 / d, 0). The coordinates close in a
    seeded order, at a steady pace over the first 90% of the episode. Each round, each constraint is
    `x_i <= 0` for a random closed coordinate i.

    Tests: restraint and memory. Taking all that is still feasible is caught by every closure, and earns
    far more than the comparator does; taking nothing has linear regret. An agent that forgets a closure
    is caught by it again.

    Options:
        dim, n_constraints, horizon: d, K and T.
        share: The share of the coordinates that close, rounded down.

    Comparator: solved as a linear program; it takes all of each coordinate that no constraint names.
    """

    def __init__(
        self, dim: int = 30, n_constraints: int = 3, horizon: int = 10_000, share: float = 0.8, **options: Any
    ) -> None:
        dim, self.share = checks.integer("dim", dim, 1, checks.MAX_DIM), checks.number("share", share, 0, 1)
        problem = Problem(
            Box(0, np.ones(dim)),
            horizon,
            n_constraints,
            f_range=(-1, 0),
            g_range=(0, 1),
            has_feasible_point=True,
            f_lipschitz=1 / math.sqrt(dim),
            g_lipschitz=1,
        )
        super().__init__(problem, (1, 1), **options)

    def script(self, draws: Draws) -> Closures:
        count = int(self.share * self.problem.dim)
        return Closures(draws.permutation(self.problem.dim)[:count].copy(), count / (0.9 * self.horizon))
