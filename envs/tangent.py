"""An adversary that cuts off the point played."""

import math
from typing import Any, NamedTuple

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Ball
from mccoco_gym.game.families import Affine
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws
from mccoco_gym.jit.vectors import add, copy, dot, fill, normalise
from mccoco_gym.play.compiled_reactive_adversary import CompiledReactiveAdversary

_SLOWER = 0.37
"""The second plane turns at this share of the first one's speed, so that the cost does not soon repeat."""


@record
class Turning(NamedTuple):
    radius: float
    speed: float

    def respond(self, f: Array, g: Array, x: Array, t: int, key: int) -> None:
        fill(f, 0.0)
        for plane in range(min(len(x) // 2, 2)):
            angle = t * self.speed * _SLOWER**plane
            f[2 * plane], f[2 * plane + 1] = -math.cos(angle), -math.sin(angle)
        normalise(f, 1.0)
        for row in g:
            fill(row, 0.0)
            row[-1] = -self.radius
        normal = g[t % len(g), : len(x)]
        if dot(x, x) > 1e-18:
            copy(normal, x)
        else:
            add(normal, -1.0, f)
        normalise(normal, 1.0)


class Tangent(CompiledReactiveAdversary):
    """Reactive: a hidden ball is feasible, and each round shows only its tangent that faces the agent.

    Adversary: on the unit ball, the constraint is `u @ x - radius`, where `u` is the direction of the point played.
    The K constraints take this role in turn, and the others hold. The cost pulls outwards along a unit vector that
    turns in two planes.

    Tests: agents that remember a limited number of cuts. A ball has more tangents than any memory holds.

    Options:
        dim, n_constraints, horizon: d (at least 2), K and T.
        radius: Of the hidden ball, from 0 to 1.
        cycle: The rounds in one turn of the cost; by default `2 sqrt(T)`.
        benchmark, window, budgets: As for `Problem`.

    Comparator: solved for.
    """

    seed_dependent = False

    def __init__(
        self,
        dim: int = 8,
        n_constraints: int = 1,
        horizon: int = 10_000,
        radius: float = 0.3,
        cycle: float | None = None,
        benchmark: Any = "pointwise",
        window: Any = None,
        budgets: Any = None,
        **options: Any,
    ) -> None:
        self.radius = checks.number("radius", radius, 0, 1)
        usual = 2 * math.sqrt(checks.integer("horizon", horizon))
        self.cycle = usual if cycle is None else checks.number("cycle", cycle, 1)
        problem = Problem(
            Ball(checks.integer("dim", dim, 2, checks.MAX_DIM)),
            horizon,
            n_constraints,
            g=Affine(),
            benchmark=benchmark,
            window=window,
            budgets=budgets,
            f_range=(-1, 1),
            g_range=(-1 - self.radius, 1 - self.radius),
            has_feasible_point=True,
            f_lipschitz=1,
            g_lipschitz=1,
        )
        super().__init__(problem, (1.001, 1.001), **options)

    def script(self, draws: Draws) -> Turning:
        return Turning(self.radius, 2 * math.pi / self.cycle)
