"""Drift-plus-penalty, for constraints that hold on average."""

import math
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.compiled_agent import CompiledAgent
from mccoco_gym.game import Game
from mccoco_gym.jit import record
from mccoco_gym.problem import Problem
from mccoco_gym.vectors import add, dot, fill

from .learners import origin


@record
class Drift(NamedTuple):
    x: Array
    queues: Array
    v: float
    alpha: float
    allowances: Array
    """Each budget's share of one round; empty without budgets."""
    values: Array
    gradients: Array
    step: Array

    def update(self, game: Game, f: Array, g: Array, t: int) -> None:
        x, values, gradients, step = self.x, self.values, self.gradients, self.step
        fill(step, 0.0)
        values[0] = self.v
        game.f.add_gradients(step, values, f, x)
        game.g.linearise(values, gradients, g, x)
        for k in range(len(g)):
            if len(self.allowances):
                if values[k] <= 0:
                    fill(gradients[k], 0.0)
                values[k] = max(values[k], 0.0) - self.allowances[k]
            add(step, self.queues[k], gradients[k])

        for i in range(len(x)):
            step[i] = x[i] - step[i] / (2 * self.alpha)
        game.domain.project(step, step)
        for i in range(len(x)):
            x[i], step[i] = step[i], step[i] - x[i]
        for k in range(len(g)):
            self.queues[k] = max(self.queues[k] + values[k] + dot(step, gradients[k]), 0.0)


class DriftPlusPenalty(CompiledAgent):
    """Virtual queues that slack can drain (Yu, Neely and Wei, 2017).

        x' = project(x - (V grad f + sum_k Q_k grad g_k) / (2 alpha))
        Q_k = max(Q_k + g_k(x) + <grad g_k, x' - x>, 0)

    It sees signed constraints, so it aims at the "average" benchmark; under budgets it sees
    `max(g_k, 0) - budgets[k] / T`. Its paper's guarantee is for stochastic constraints with a strictly
    feasible point, which a `Problem` does not declare, so it claims no bound.

    Options:
        v: V, by default `sqrt(T)`.
        alpha: By default T.

    >>> import mccoco_gym as mc
    >>> agent = DriftPlusPenalty(mc.Problem(mc.Box([-1], [1]), 100, 1))
    >>> agent.observe({"f": [-1], "g": [[2]]})
    >>> agent.act(), agent.diagnostics()["queues"]
    (array([0.05]), array([0.1]))
    """

    benchmarks = ("budget", "average")
    seed_dependent = False

    def __init__(self, problem: Problem, v: float | None = None, alpha: float | None = None) -> None:
        self.v = None if v is None else checks.positive("v", v)
        self.alpha = None if alpha is None else checks.positive("alpha", alpha)
        self.needs_horizon = v is None or alpha is None
        super().__init__(problem)

    @classmethod
    def refusal(cls, problem: Problem) -> str | None:
        unpaced = problem.benchmark == "budget" and problem.horizon is None
        return 'needs a horizon to pace the benchmark "budget"' if unpaced else None

    def build(self, problem: Problem, horizon: int) -> Drift:
        count, dim = problem.n_constraints, problem.dim
        return Drift(
            x=origin(problem),
            queues=np.zeros(count),
            v=self.v or math.sqrt(horizon),
            alpha=self.alpha or float(horizon),
            allowances=np.zeros(0) if problem.budgets is None else problem.budgets / problem.g_scale / horizon,
            values=np.zeros(count),
            gradients=np.zeros((count, dim)),
            step=np.zeros(dim),
        )

    def diagnostics(self) -> dict[str, Any]:
        return {"queues": self.rule.queues.copy()}
