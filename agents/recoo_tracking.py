"""RECOO with expert tracking, for a comparator that moves."""

import math
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.functions import Game
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record, remembers
from mccoco_gym.jit.vectors import add, copy, dot, fill, multiply, softmin
from mccoco_gym.prox import Prox, prox

from .parts.problems import origin
from .recoo import RectifiedAgent, rectify


@record
@remembers("x points queues multipliers penalties weights")
class Tracking(NamedTuple):
    x: Array
    points: Array
    queues: Array
    multipliers: Array
    """One row for each expert: its point, its queues, and the multipliers that its next step starts from."""
    penalties: Array
    """Minus the logarithms of the experts' weights."""
    weights: Array
    first_penalties: Array
    prox: Prox
    eps: float
    kappa: float
    values: Array
    gradient: Array

    def update(self, game: Game, f: Array, g: Array, t: int) -> None:
        fill(self.gradient, 0.0)
        game.f.add_gradient(self.gradient, self.kappa, f, self.x)
        game.g.values_at(self.values, g, game.played)
        self.prox.load(game.g, g, self.x)
        gamma, paid = t ** (0.5 + self.eps), dot(self.gradient, self.x)
        for i in range(len(self.points)):
            alpha, eta = math.sqrt(t) / (1 << i), math.sqrt(t) * (1 << i)
            self.penalties[i] += dot(self.gradient, self.points[i]) - paid  # kappa <grad f(x), x_i - x>
            rectify(self.queues[i], self.values, gamma, eta)
            copy(self.prox.multipliers, self.multipliers[i])
            self.prox.step_loaded(self.points[i], game, f, self.queues[i], gamma, alpha)
            copy(self.multipliers[i], self.prox.multipliers)

        softmin(self.weights, 1.0, self.penalties)
        fill(self.x, 0.0)
        for i in range(len(self.points)):
            add(self.x, self.weights[i], self.points[i])

    def rescale(self, f_ratio: float, g_ratios: Array) -> None:
        for i in range(len(self.points)):
            multiply(self.queues[i], g_ratios)
            self.penalties[i] += (f_ratio - 1) * (self.penalties[i] - self.first_penalties[i])


class RECOOTracking(RectifiedAgent):
    """Hedge over copies of RECOO with doubling step sizes (Appendix F of the RECOO paper).

    There are `N = floor(log2(1 + T) / 2) + 1` copies; copy i has `alpha_t = sqrt(t) / 2^(i - 1)`,
    `eta_t = 2^(i - 1) sqrt(t)` and first weight `(N + 1) / (i (i + 1) N)`. The agent plays their weighted
    mean, whose violation feeds every queue. The weights learn the linearised cost at rate `1 / sqrt(T)`.

    Guarantee (Corollary 2), given a point that is feasible in all rounds and a declared path length P:
    dynamic regret `O(sqrt(P T))`; and CCV `O(log T)`, for fixed constraints only. It beats RECOO only
    where the optimum moves slowly.

    Options:
        eps: As for RECOO.

    >>> import mccoco_gym as mc
    >>> RECOOTracking(mc.Problem(mc.Ball(2, 1), 15, 1)).diagnostics()["weights"].round(3)
    array([0.667, 0.222, 0.111])
    """

    needs_horizon = True

    def __init__(self, problem: Problem, eps: float = 0.01) -> None:
        self.eps = checks.number("eps", eps, 1e-9, 1)
        super().__init__(problem)

    def build(self, problem: Problem, horizon: int) -> Tracking:
        size, count = int(math.log2(1 + horizon) / 2) + 1, problem.n_constraints
        ranks = np.arange(1, size + 1)
        weights = (size + 1) / (ranks * (ranks + 1) * size)
        return Tracking(
            x=origin(problem),
            points=np.tile(origin(problem), (size, 1)),
            queues=np.zeros((size, count)),
            multipliers=np.zeros((size, count)),
            penalties=-np.log(weights),
            weights=weights,
            first_penalties=-np.log(weights),
            prox=prox(count, problem.dim, problem.g),
            values=np.zeros(count),
            gradient=np.zeros(problem.dim),
            eps=self.eps,
            kappa=1 / math.sqrt(horizon),
        )

    def diagnostics(self) -> dict[str, Any]:
        return {"queues": self.in_problem_scale(self.rule.queues), "weights": self.rule.weights.copy()}

    def bounds(self) -> dict[str, Any]:
        problem, constants = self.problem, self.constants()
        if constants is None:
            return {}
        horizon, f, d = constants
        bounds: dict[str, Any] = {}
        if problem.fixed_constraints:
            bounds |= self.fixed_bound(2 * f * d * (1 + 1 / self.eps) + f**2 * (1 + math.log(1 + horizon)) + 2 * d**2)
        if problem.path_length is not None and problem.f_range is not None and d > 0:
            # The paper's C bounds the costs; its proof also needs the linearised costs to span at most 2 C.
            size = max(abs(problem.f_range).max() / problem.f_scale, f * d / 2)
            reach = 1 + problem.path_length / d
            rate = (2 * f**2 + 4 * d**2) * math.sqrt(reach) + size**2 / 2 + 2 * math.log(int(math.log2(reach) / 2) + 2)
            bounds["dynamic_regret"] = rate * math.sqrt(horizon + 1) * problem.f_scale
        return bounds
