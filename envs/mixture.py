"""Signed constraints that only a mixture of experts meets."""

from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array, Integers
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws, fill_uniform, split, uniform
from mccoco_gym.jit.vectors import add, fill
from mccoco_gym.play.compiled_adversary import CompiledAdversary

from .parts.simplex_problem import experts_problem


@record
class Loads(NamedTuple):
    mean_costs: Array
    groups: Integers
    n_groups: int
    limit: float

    def draw(self, f: Array, g: Array, t: int, key: int) -> None:
        fill_uniform(f, split(key, -1), -0.1, 0.1)
        add(f, 1.0, self.mean_costs)
        for k in range(len(g)):
            fill(g[k], -self.limit)
        for i, group in enumerate(self.groups):
            load = 0.8 + 0.2 * uniform(key, i)
            first = (group + t) % self.n_groups if len(g) < self.n_groups else group
            for k in range(first, len(g), self.n_groups):
                g[k, i] += load


class Mixture(CompiledAdversary):
    """Signed constraints: no single expert is feasible, but a mixture is.

    Adversary: the experts fall into G = min(N, max(K, 2)) groups, and cheaper groups are larger. Each
    constraint limits the load on one group to 1.25 / G, where a member's weight loads it by U(0.8, 1).
    With K = 1 the constraint watches the two groups in turn. Equal weight on every group is feasible;
    equal weight on every expert is not, by default. Mean costs rise from 0.1 to 0.9 across the groups,
    with U(-0.1, 0.1) noise.

    Tests: whether an agent can hold a mixture, where discarding violators discards everyone.

    Options:
        n_experts, n_constraints, horizon: N, K and T. One expert is feasible alone.

    Comparator: solved as a linear program.
    """

    def __init__(self, n_experts: int = 50, n_constraints: int = 5, horizon: int = 10_000, **options: Any) -> None:
        count = checks.integer("n_constraints", n_constraints)
        self.n_groups = min(checks.integer("n_experts", n_experts), max(count, 2))
        self.limit = 1.25 / self.n_groups if self.n_groups > 1 else 1.0
        g_range = (-self.limit, 1 - self.limit + 1e-12)
        super().__init__(experts_problem(n_experts, count, horizon, g_range=g_range), **options)

    def script(self, draws: Draws) -> Loads:
        size, n_groups = self.problem.dim, self.n_groups
        rest = (n_groups * draws.uniform(0, 1, size - n_groups) ** 3).astype(np.int64)
        ranks = np.append(np.arange(n_groups), rest)[draws.permutation(size)]
        costs = 0.1 + 0.6 * ranks / max(n_groups - 1, 1) + draws.uniform(0, 0.2, size)
        return Loads(costs, draws.permutation(n_groups)[ranks], n_groups, self.limit)
