"""Experts who draw on limited resources."""

from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws, fill_uniform, split
from mccoco_gym.jit.vectors import add
from mccoco_gym.play.compiled_adversary import CompiledAdversary

from .parts.simplex_problem import experts_problem


@record
class Appetites(NamedTuple):
    mean_costs: Array
    uses: Array
    """(K, N): each expert's greatest use of each resource."""
    allowance: float

    def draw(self, f: Array, g: Array, t: int, key: int) -> None:
        fill_uniform(f, split(key, -1), -0.1, 0.1)
        add(f, 1.0, self.mean_costs)
        for k in range(len(g)):
            row, uses = g[k], self.uses[k]
            fill_uniform(row, split(key, k), 0.0, 1.0)
            for i in range(len(f)):
                row[i] = row[i] * uses[i] - self.allowance


class Quota(CompiledAdversary):
    """Cheaper experts use more of K resources, which are limited over the whole episode.

    Adversary: each expert has an appetite s from U(0, 1); one has 0. Its mean cost is `0.9 - 0.8 q sqrt(s)`
    for a quality q from U(0.6, 1), with U(-0.1, 0.1) noise. Each round it uses U(0, m s) of each resource,
    for a seeded m from U(0.2, 1).

    Tests: spending a limit evenly. Returns diminish, so both keeping to the expert who never violates
    and playing the cheapest until the limit is spent have linear regret.

    Options:
        n_experts, n_constraints, horizon: N, K and T.
        limit: The mean use allowed per round. The cheapest experts use about 0.3.
        benchmark: With "budget", g is the use and the budgets are `limit * T`. With "average", g is the
            use minus `limit`.

    Comparator: solved as a linear program.
    """

    def __init__(
        self,
        n_experts: int = 50,
        n_constraints: int = 5,
        horizon: int = 10_000,
        limit: float = 0.08,
        benchmark: str = "budget",
        **options: Any,
    ) -> None:
        limit = checks.number("limit", limit, 0, 1)
        on_average = checks.choice("benchmark", benchmark, ["budget", "average"]) == "average"
        self.allowance = limit * on_average
        problem = experts_problem(
            n_experts,
            n_constraints,
            horizon,
            benchmark=benchmark,
            budgets=None if on_average else limit * checks.integer("horizon", horizon),
            g_range=(0 - self.allowance, 1 - self.allowance),
        )
        super().__init__(problem, **options)

    def script(self, draws: Draws) -> Appetites:
        count, size = self.problem.g_shape
        appetites = draws.uniform(0, 1, size) * (draws.permutation(size) > 0)
        costs = 0.9 - 0.8 * draws.uniform(0.6, 1, size) * np.sqrt(appetites)
        return Appetites(costs, appetites * draws.uniform(0.2, 1, count, size), self.allowance)
