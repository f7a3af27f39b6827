"""Experts who behave, and then do not."""

from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array, Integers
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws, fill_uniform, split, uniform
from mccoco_gym.jit.vectors import add, fill
from mccoco_gym.play.compiled_adversary import CompiledAdversary

from .parts.simplex_problem import WITNESS_COST, experts_problem


@record
class Turns(NamedTuple):
    mean_costs: Array
    turns: Integers
    """The first round in which each expert violates."""
    targets: Integers
    """The constraint that it violates."""

    def draw(self, f: Array, g: Array, t: int, key: int) -> None:
        fill_uniform(f, split(key, -1), -0.1, 0.1)
        add(f, 1.0, self.mean_costs)
        for k in range(len(g)):
            fill(g[k], 0.0)
        for i in range(len(f)):
            if t >= self.turns[i]:
                g[self.targets[i], i] = 0.5 + 0.5 * uniform(key, i)


class Turncoat(CompiledAdversary):
    """Cheap experts turn bad one after another; a costlier one never does.

    Adversary: each cheap expert has a mean cost in (0.1, 0.5) and a seeded time in the first 90% of the
    episode. From then on it violates one constraint by U(0.5, 1). The witness has mean cost 0.75 and
    never violates. Costs carry U(-0.1, 0.1) noise.

    Tests: how fast an agent leaves an expert with a good record.

    Options:
        n_experts, n_constraints, horizon: N, K and T.
        leader_first: The experts turn in order of cost, so it is always the leader who turns next.

    Comparator: the witness.
    """

    def __init__(
        self,
        n_experts: int = 50,
        n_constraints: int = 5,
        horizon: int = 10_000,
        leader_first: bool = False,
        **options: Any,
    ) -> None:
        self.leader_first = checks.flag("leader_first", leader_first)
        super().__init__(experts_problem(n_experts, n_constraints, horizon), **options)

    def script(self, draws: Draws) -> Turns:
        size, places = self.problem.dim, draws.permutation(self.problem.dim)
        costs, turns = draws.uniform(0.1, 0.5, size - 1), draws.uniform(0, 0.9 * self.horizon, size - 1)
        if self.leader_first:
            costs, turns = np.sort(costs), np.sort(turns)
        costs, turns = np.append(costs, WITNESS_COST), np.append(turns, self.horizon)
        return Turns(costs[places], turns[places].astype(np.int64), places % self.problem.n_constraints)

    def known_comparator(self, seed: int) -> Array:
        return np.asarray(self.script_of(seed).turns == self.horizon, float)
