"""The best fixed point in hindsight.

`cuts` reads the episode in passes and gives lower models of its functions. `relaxation` minimises over
those models, which bounds the optimum from below. `search` stops only at a point that was checked on
every round and meets that bound. Memory does not grow with the horizon.
"""

from typing import NamedTuple

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.game.episode import Episode
from mccoco_gym.game.functions import Game
from mccoco_gym.jit import Kernel
from mccoco_gym.jit.vectors import add


class Comparator(NamedTuple):
    """The point, and whether it meets the benchmark."""

    point: Array
    feasible: bool


def solve(episode: Episode) -> Comparator:
    """The cheapest point that meets the benchmark, else the cheapest of those with the least excess."""
    expert = best_clean_expert(episode)
    if expert is not None:
        return Comparator(expert, True)
    from mccoco_gym.comparator.search import best_point

    return Comparator(*best_point(episode))


@Kernel
def _add_experts(game: Game, costs: Array, violations: Array, f: Array, g: Array) -> None:
    for t in range(len(f)):
        add(costs, 1.0, f[t])
        for k in range(g.shape[1]):
            add(violations, 1.0, g[t, k])


def best_clean_expert(episode: Episode) -> Array | None:
    """The one case with no solver: under non-negative pointwise constraints, the cheapest expert who
    never violates. None where the problem is of another kind, or no expert qualifies."""
    problem = episode.hindsight
    if not (problem.is_experts and problem.nonnegative and problem.benchmark == "pointwise"):
        return None
    costs, violations = np.zeros((2, problem.dim))
    for block in episode.blocks(keep=True):
        problem.call(_add_experts, costs, violations, block.f, block.g)
        if violations.all():
            return None
    return np.asarray(np.arange(problem.dim) == np.where(violations == 0, costs, np.inf).argmin(), float)
