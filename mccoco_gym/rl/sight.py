"""The RL view's observation, as an agent works it out with no env."""

from typing import Any, NamedTuple

from mccoco_gym.checks import Array
from mccoco_gym.game.functions import Game
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record, remembers
from mccoco_gym.rl.features import Statistics, first_observation
from mccoco_gym.scoring.tally import Tally


@record
@remembers("observation statistics tally.used")
class Sight(NamedTuple):
    observation: Any
    statistics: Statistics
    tally: Tally
    """The agent's own, which has no comparator."""

    def update(self, game: Game, f: Array, g: Array, x: Array) -> None:
        """Take in a round, with `f` as (1, p), in which `x` was played."""
        self.tally.score(game.formulas(), f, g, x, x[:0])
        self.statistics.update(game, self.tally, f, g)
        self.statistics.write(self.observation)

    @staticmethod
    def start(problem: Problem, horizon: int) -> "Sight":
        statistics, tally = Statistics.start(problem, horizon), Tally.start(problem, None, curves=False)
        return Sight(first_observation(statistics), statistics, tally)
