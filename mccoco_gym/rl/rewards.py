"""The rewards that a policy can be trained on. They read the scores and never change them.

With `f` the scaled cost, `Q_k` the scaled excess (the CCV, under the default benchmark) and `w` the weight:

    cost        -f
    penalty     -(f + w sum_k dQ_k)
    lagrangian  -(f + sum_k m_k u_k), and then m_k = max(m_k + w u_k, 0)
    potential   -(f + dS) / (1 + w S), where S = sum_k exp(w Q_k) is taken before the round

`u_k` is `info["use"][k] - budgets[k] / T`. The use is the round's violation; under the benchmark "average" it is the
signed value, or with windows the change in the positive part of the open window's sum.
"""

import math
from typing import NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.problem import Problem
from mccoco_gym.game.scales import Scales
from mccoco_gym.jit import record
from mccoco_gym.scoring.tally import Tally

DEFAULT_WEIGHTS = {"cost": 0.0, "penalty": 2.0, "lagrangian": 1.0, "potential": 0.2}
_COST, _PENALTY, _LAGRANGIAN, _POTENTIAL = range(4)
_LARGEST_EXPONENT = 30.0
"""Of one round's growth of the potential, so that a reward and its square fit in float32."""


@record
class Reward(NamedTuple):
    kind: int
    weight: float
    horizon: int
    before: Array
    """The last round's excess, in the user's units."""
    multipliers: Array

    def of_round(self, tally: Tally, loss: float, scales: Scales) -> float:
        """The reward for the round that `tally` has just scored and `scales` has measured, which cost `loss`."""
        count, weight, excess, before = len(self.before), self.weight, tally.excess, self.before
        f, inverse, charge = loss * scales.inverse[0], scales.inverse[1:], 0.0
        if self.kind == _PENALTY:
            for k in range(count):
                charge += weight * (excess[k] - before[k]) * inverse[k]
                before[k] = excess[k]
        elif self.kind == _LAGRANGIAN:
            for k in range(count):
                use = (tally.use[k] - tally.limits[k]["budget"] / self.horizon) * inverse[k]
                charge += self.multipliers[k] * use
                self.multipliers[k] = max(self.multipliers[k] + weight * use, 0.0)
        elif self.kind == _POTENTIAL:
            # Both sides of the fraction are divided by the largest term of S, which may overflow.
            top = potential = 0.0
            for k in range(count):
                top = max(top, weight * before[k] * inverse[k])
            for k in range(count):
                term = math.exp(weight * before[k] * inverse[k] - top)
                charge += term * math.expm1(min(weight * (excess[k] - before[k]) * inverse[k], _LARGEST_EXPONENT))
                potential += term
                before[k] = excess[k]
            unit = math.exp(-top)
            return float(-(unit * f + charge) / (unit + weight * potential))
        return float(-(f + charge))

    @staticmethod
    def start(problem: Problem, reward: str, weight: float | None) -> "Reward":
        kind = list(DEFAULT_WEIGHTS).index(checks.choice("reward", reward, DEFAULT_WEIGHTS))
        if kind == _COST and weight is not None:
            raise ValueError(f'the reward "cost" takes no weight, but weight is {weight!r}; choose another reward')
        weight = DEFAULT_WEIGHTS[reward] if weight is None else checks.positive("weight", weight)
        count = problem.n_constraints
        return Reward(kind, weight, problem.horizon or 1, np.zeros(count), np.zeros(count))
