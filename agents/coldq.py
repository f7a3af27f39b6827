"""COLDQ: RECOO's step under queues that are bounded above and below."""

from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.functions import Game
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record, remembers
from mccoco_gym.jit.vectors import multiply
from mccoco_gym.prox import Prox, prox

from .parts.problems import origin
from .recoo import RectifiedAgent


@record
@remembers("x queues prox")
class DoublyBounded(NamedTuple):
    x: Array
    queues: Array
    prox: Prox
    decay: float
    floor: float
    c: float
    values: Array

    def update(self, game: Game, f: Array, g: Array, t: int) -> None:
        Q = self.queues
        game.g.values_at(self.values, g, game.played)
        for k in range(len(g)):
            Q[k] = max(self.decay * Q[k] + max(self.values[k], 0.0), self.floor)
        self.prox.step(self.x, game, f, g, Q, gamma=1.0, alpha=t**self.c)

    def rescale(self, f_ratio: float, g_ratios: Array) -> None:
        multiply(self.queues, g_ratios)


class COLDQ(RectifiedAgent):
    """Constrained online learning with a doubly-bounded queue (Wang, Yan and Liu, 2025).

    From the projection of 0 and `Q_k = eps T`, after round t:

        Q_k = max((1 - 1 / T) Q_k + max(g_k(x), 0), eps T)
        x' = argmin <grad f(x), x' - x> + sum_k Q_k max(g_k(x'), 0) + t^c |x' - x|^2

    Its paper's bounds grow with how much the constraints vary, which a `Problem` does not declare,
    so it claims none.

    Options:
        eps: Above 0. The paper wants it below the largest scaled `|g|`, which is usually 1.
        c: In [0, 1]. 0.5 suits a fixed comparator, and less suits one that moves.

    >>> import mccoco_gym as mc
    >>> agent = COLDQ(mc.Problem(mc.Box([-1], [1]), 100, 1, g=mc.Affine(), f_scale=1, g_scale=1))
    >>> agent.observe({"f": [-1], "g": [[1, -0.25]]})
    >>> agent.act().round(9), agent.diagnostics()["queues"]
    (array([0.25]), array([50.]))
    """

    needs_horizon = True

    def __init__(self, problem: Problem, eps: float = 0.5, c: float = 0.5) -> None:
        self.eps, self.c = checks.number("eps", eps, 1e-12, 1e6), checks.number("c", c, 0, 1)
        super().__init__(problem)

    def build(self, problem: Problem, horizon: int) -> DoublyBounded:
        count, floor = problem.n_constraints, self.eps * horizon
        queues, solver = np.full(count, floor), prox(count, problem.dim, problem.g)
        return DoublyBounded(origin(problem), queues, solver, 1 - 1 / horizon, floor, self.c, np.zeros(count))

    def diagnostics(self) -> dict[str, Any]:
        return {"queues": self.in_problem_scale(self.rule.queues)}
