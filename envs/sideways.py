"""The adversary that forces the least possible regret on a ball."""

import math
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Ball
from mccoco_gym.game.families import Affine
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws, fill_normal
from mccoco_gym.jit.vectors import add, dot, fill, normalise, scale
from mccoco_gym.play.compiled_reactive_adversary import CompiledReactiveAdversary

_TIE = 1e-12
"""Gradient descent plays along the sum, where every cost is 0. Rounding must not choose the sign there."""


@record
class RightAngles(NamedTuple):
    total: Array

    def respond(self, f: Array, g: Array, x: Array, t: int, key: int) -> None:
        fill_normal(f, key)
        for _ in range(2 if t else 0):  # The second projection removes the rounding of the first.
            add(f, -dot(f, self.total) / dot(self.total, self.total), self.total)
        normalise(f, 1.0)
        if dot(f, x) < -_TIE:
            scale(f, -1.0)
        add(self.total, 1.0, f)
        for row in g:
            fill(row, 0.0)
            row[-1] = -1.0


class Sideways(CompiledReactiveAdversary):
    """Reactive: each cost is at right angles to all before it, and never favours the agent.

    Adversary: on the unit ball, the cost is `c_t @ x` for a random unit vector `c_t` at right angles to the sum of
    the earlier ones. Its sign makes the agent's cost at least 0. The constraints always hold.

    Tests: how near an agent's regret is to the least that is possible.

    Floor: regret `sqrt(T)`. The sum of the `c_t` has that length, so the best point pays `-sqrt(T)`.

    Options:
        dim, n_constraints, horizon: d (at least 2), K and T.
        benchmark, window, budgets: As for `Problem`.

    Comparator: the unit vector against the sum of the costs.
    """

    def __init__(
        self,
        dim: int = 8,
        n_constraints: int = 1,
        horizon: int = 10_000,
        benchmark: Any = "pointwise",
        window: Any = None,
        budgets: Any = None,
        **options: Any,
    ) -> None:
        problem = Problem(
            Ball(checks.integer("dim", dim, 2, checks.MAX_DIM)),
            horizon,
            n_constraints,
            g=Affine(),
            benchmark=benchmark,
            window=window,
            budgets=budgets,
            f_range=(-1, 1),
            g_range=(-1, 1),
            has_feasible_point=True,
            f_lipschitz=1,
            g_lipschitz=1,
            fixed_constraints=True,
        )
        super().__init__(problem, (1.001, 1.001), **options)

    def script(self, draws: Draws) -> RightAngles:
        return RightAngles(np.zeros(self.problem.dim))

    def known_comparator(self, seed: int) -> Array:
        total: Array = self.current_script.total
        return -total / np.linalg.norm(total)

    def proved_floors(self) -> dict[str, float]:
        return {"regret": math.sqrt(self.horizon)}
