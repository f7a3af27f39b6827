"""Adaptive gradient descent."""

import math
from typing import NamedTuple

from mccoco_gym.checks import Array
from mccoco_gym.game.functions import Game
from mccoco_gym.jit import Scalar, record
from mccoco_gym.jit.vectors import add, dot


@record
class Descent(NamedTuple):
    """The base learner of MC-COCO's Algorithm 3, whose line numbers the comments give."""

    squares: Scalar
    """Sigma."""
    diameter: float

    def learn(self, x: Array, game: Game, gradient: Array, unit: float = 1.0, G: float = 1.0) -> None:
        """As `Hedge.learn`, but it needs only the gradient."""
        self.squares[0] += dot(gradient, gradient)  # 7
        if self.squares[0] > 0:
            eta = self.diameter / math.sqrt(2 * self.squares[0])  # 8
            add(x, -eta, gradient)  # 9
            game.domain.project(x, x)

    def shrink(self, factor: float) -> None:
        """Multiply all past gradients by `factor`."""
        self.squares[0] *= factor * factor
