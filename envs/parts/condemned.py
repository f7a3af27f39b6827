"""Experts who are condemned one at a time, always the one that the agent trusts most."""

from typing import NamedTuple

import numpy as np

from mccoco_gym.checks import Array, Integers
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import fill_uniform

from .simplex_problem import WITNESS_COST

_CONDEMNED_COST = 0.25


@record
class Condemned(NamedTuple):
    ranks: Integers
    """Each expert's place in the order of condemnation, or -1 for a survivor."""
    first: int
    period: int
    """One is condemned in round `first`, and then after every `period` rounds."""

    def advance(self, f: Array, x: Array, t: int, key: int) -> bool:
        """Condemn the heaviest survivor if it is time to, and write the costs. Returns whether it was."""
        rank, wait = divmod(t - self.first, self.period)
        is_due = wait == 0 and 0 <= rank < len(x) - 1
        if is_due:
            heaviest = -1
            for i in range(len(x)):
                if self.ranks[i] < 0 and (heaviest < 0 or x[i] > x[heaviest]):
                    heaviest = i
            self.ranks[heaviest] = rank
        fill_uniform(f, key, -0.1, 0.1)
        for i in range(len(x)):
            f[i] += WITNESS_COST if self.ranks[i] < 0 else _CONDEMNED_COST
        return is_due


def forced_violation(problem: Problem) -> float:
    """The least weight on condemned experts, summed over the rounds that condemn one: `H_N - 1` if T >= N - 1.

    Of s survivors the heaviest holds at least 1 / s of their weight, and the rest of the weight is condemned already.
    """
    return float((1 / np.arange(problem.dim, 1, -1))[: problem.horizon].sum())
