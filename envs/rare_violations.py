"""Experts who seldom violate."""

from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws, fill_uniform, split, uniform
from mccoco_gym.jit.vectors import add, fill
from mccoco_gym.play.compiled_adversary import CompiledAdversary

from .parts.simplex_problem import WITNESS_COST, experts_problem


@record
class Lapses(NamedTuple):
    mean_costs: Array
    rates: Array

    def draw(self, f: Array, g: Array, t: int, key: int) -> None:
        for k in range(len(g)):
            fill(g[k], 0.0)
        fill_uniform(f, split(key, -2), 0.0, 1.0)
        for i in range(len(f)):
            if f[i] < self.rates[i]:
                g[split(key, 2 * i) % len(g), i] = 0.5 + 0.5 * uniform(key, 2 * i + 1)
        fill_uniform(f, split(key, -1), -0.1, 0.1)
        add(f, 1.0, self.mean_costs)


class RareViolations(CompiledAdversary):
    """Cheap experts violate, but seldom; a costlier one never does.

    Adversary: each cheap expert has a mean cost in (0.1, 0.5). In each round, with probability `rate`,
    it violates one random constraint by U(0.5, 1). The witness has mean cost 0.75 and never violates.
    Costs carry U(-0.1, 0.1) noise.

    Tests: whether a thin stream of violations is enough to move an agent.

    Options:
        n_experts, n_constraints, horizon: N, K and T.
        rate: The chance of a violation, per expert and round.

    Comparator: the cheapest expert who never violated, which is the witness once T is well above 1 / rate.
    """

    def __init__(
        self, n_experts: int = 50, n_constraints: int = 5, horizon: int = 10_000, rate: float = 0.02, **options: Any
    ) -> None:
        self.rate = checks.number("rate", rate, 0, 1)
        super().__init__(experts_problem(n_experts, n_constraints, horizon), **options)

    def script(self, draws: Draws) -> Lapses:
        witness = draws.permutation(self.problem.dim) == 0
        costs = np.where(witness, WITNESS_COST, draws.uniform(0.1, 0.5, self.problem.dim))
        return Lapses(costs, np.where(witness, 0.0, self.rate))
