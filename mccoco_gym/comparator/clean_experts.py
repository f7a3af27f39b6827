"""The one case with no solver: experts under non-negative pointwise constraints, of whom some never violate."""

from collections.abc import Iterator

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.game.episode import Episode
from mccoco_gym.game.functions import Game
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import Kernel
from mccoco_gym.jit.vectors import add


def applies(problem: Problem) -> bool:
    return problem.is_experts and problem.nonnegative and problem.benchmark == "pointwise"


@Kernel
def _add_rounds(game: Game, costs: Array, violations: Array, f: Array, g: Array) -> None:
    for t in range(len(f)):
        add(costs, 1.0, f[t])
        for k in range(g.shape[1]):
            add(violations[k], 1.0, g[t, k])


def _totals(episode: Episode) -> Iterator[tuple[Array, Array]]:
    """Each expert's cost (N,) and violations (K, N), after each block."""
    problem = episode.problem
    costs, violations = np.zeros(problem.dim), np.zeros(problem.g_shape)
    for block in episode.blocks(keep=True):
        problem.call(_add_rounds, costs, violations, block.f, block.g)
        yield costs, violations


def best(episode: Episode) -> Array | None:
    """The cheapest expert who never violates; None where there is none."""
    for costs, violations in _totals(episode):  # noqa: B007
        if (is_banned := violations.any(axis=0)).all():
            return None
    return np.asarray(np.arange(len(costs)) == np.where(is_banned, np.inf, costs).argmin(), float)


def prices(episode: Episode, point: Array) -> Array:
    """A budget buys weight on the experts who violate that constraint alone, at their saving per unit of violation."""
    for costs, violations in _totals(episode):  # noqa: B007
        counts = np.count_nonzero(violations, axis=0)
        if (counts[point == 0] > 1).all():
            return np.zeros(len(violations))
    rates = np.zeros_like(violations)
    np.divide(costs @ point - costs, violations, out=rates, where=(violations > 0) & (counts == 1))
    return np.asarray(rates.max(axis=1).clip(0))
