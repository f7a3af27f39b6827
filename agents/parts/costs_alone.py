"""A base learner that ignores the constraints."""

from typing import Any, NamedTuple

from mccoco_gym.checks import Array
from mccoco_gym.game.functions import Game
from mccoco_gym.jit import record, remembers
from mccoco_gym.jit.vectors import fill


@record
@remembers("x learner")
class CostsAlone(NamedTuple):
    x: Array
    learner: Any
    gradient: Array

    def update(self, game: Game, f: Array, g: Array, t: int) -> None:
        fill(self.gradient, 0.0)
        game.f.add_gradient(self.gradient, 1.0, f, self.x)
        self.learner.learn(self.x, game, self.gradient, 1.0, 1.0)

    def rescale(self, f_ratio: float, g_ratios: Array) -> None:
        self.learner.shrink(f_ratio)
