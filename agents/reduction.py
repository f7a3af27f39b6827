"""The reduction behind MC-1, MC-2, MC-3 and the queue baselines: a potential over a base learner."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.compiled_agent import CompiledAgent
from mccoco_gym.game import Game
from mccoco_gym.jit import record
from mccoco_gym.problem import Problem
from mccoco_gym.vectors import fill

from .learners import Learner
from .potentials import SIZE, UNIT, Potential


@record
class Reduction(NamedTuple):
    x: Array
    potential: Potential
    learner: Learner
    values: Array
    weights: Array
    surrogate: Array

    def update(self, game: Game, f: Array, g: Array, t: int) -> None:
        potential, values, weights = self.potential, self.values, self.weights
        game.g.values_at(values, g, self.x)
        for k in range(len(g)):
            potential.queues[k] += max(values[k], 0.0)
        shrink = potential.weigh(weights)
        if shrink != 1:
            self.learner.shrink(shrink)

        for k in range(len(g)):
            if values[k] <= 0 and game.g.low[k] < 0:  # The subgradient of max(g, 0) is 0 where g holds.
                weights[k] = 0.0
        fill(self.surrogate, 0.0)
        game.g.add_gradients(self.surrogate, weights, g, self.x)
        weights[0] = unit = potential.totals[UNIT]
        game.f.add_gradients(self.surrogate, weights, f, self.x)

        floor = unit * game.f.low[0] if math.isfinite(game.f.low[0]) else 0.0
        self.learner.learn(self.x, game, self.surrogate, floor, potential.totals[SIZE], potential.growth)


def reduction(start: Array, potential: Potential, learner: Learner) -> Reduction:
    count = len(potential.queues)
    return Reduction(start.copy(), potential, learner, np.zeros(count), np.zeros(count), np.zeros(len(start)))


class ReductionAgent(CompiledAgent):
    """An agent whose rule has a `potential`."""

    benchmarks: ClassVar[tuple[str, ...]] = ("pointwise",)
    seed_dependent = False

    def diagnostics(self) -> dict[str, Any]:
        return {"queues": self.rule.potential.queues.copy()}


def not_experts(problem: Problem) -> str | None:
    """The refusal of an agent that plays only linear functions on the simplex."""
    if problem.is_experts:
        return None
    return f"needs Linear f and g on a Simplex, not {problem.f} and {problem.g} on {problem.domain}"


def in_unit_range(problem: Problem) -> bool:
    """Whether the scaled cost spans at most 1 and the scaled constraints stay below 1, as MC-COCO assumes."""
    if problem.f_range is None or problem.g_range is None:
        return False
    return bool(np.ptp(problem.f_range) <= problem.f_scale and (problem.g_range[:, 1] <= problem.g_scale).all())
