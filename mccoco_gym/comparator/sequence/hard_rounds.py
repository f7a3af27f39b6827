"""A round on which gradient steps fail, such as one with kinks of a user's own, goes to the comparator's cuts."""

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.comparator.cuts import Cuts
from mccoco_gym.comparator.highs import ComparatorError
from mccoco_gym.comparator.reader import Passes, Reader
from mccoco_gym.comparator.search import Search
from mccoco_gym.comparator.sequence.rounds import Descent, priced_sum
from mccoco_gym.game.episode import Episode
from mccoco_gym.game.problem import Problem


class _Round:
    """The priced sum of one round, as the search's objective."""

    exact, is_flat = False, True
    """A round needs its cost and not its point, which is therefore left as it is found."""

    def __init__(self, reader: Reader, descent: Descent, f: Array, g: Array) -> None:
        self.reader, self.descent, self.round = reader, descent, (f[None], g)
        self.unit = 1 + descent.prices[~descent.terms.is_strict].sum() / 100

    def cuts(self, u: Array) -> Cuts:
        row = np.zeros(len(u) + 2)
        row[-2] = self.reader.problem.call(priced_sum, self.descent, row[: len(u)], *self.round, self.reader.x(u))
        return self.reader.cuts(u, row[None] / self.unit)

    tracked = cuts


def solve_hard_round(
    episode: Episode, problem: Problem, descent: Descent, f: Array, g: Array, prices: Array
) -> tuple[Array, tuple[float, float]]:
    """The round's cost and uses at its best point, and their priced sum beside a lower bound."""
    descent.prices[1:] = prices
    objective = _Round(reader := Reader(Passes(episode), problem), descent, f, g)
    search = Search(reader, objective, [])
    if (u := search.run()) is None:
        raise ComparatorError("the solvers failed on a round of the best sequence; leave score_dynamic out")
    value = objective.cuts(u).values[0]
    return descent.uses.copy(), (value * objective.unit, min(search.bound, value) * objective.unit)
