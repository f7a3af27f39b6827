"""A base learner that ignores the constraints."""

from typing import Any, NamedTuple

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.compiled_agent import CompiledAgent
from mccoco_gym.game import Game
from mccoco_gym.jit import Scalar, compiled, member, record, scalar, stack
from mccoco_gym.problem import Problem
from mccoco_gym.vectors import add, copy, dot, fill, largest, multiply, scale, softmin, squared_distance, total


@record
class CostsAlone(NamedTuple):
    x: Array
    learner: Any
    gradient: Array

    STATE = ("x", "learner")  # type: ignore[misc]

    def update(self, game: Game, f: Array, g: Array, t: int) -> None:
        fill(self.gradient, 0.0)
        game.f.add_gradient(self.gradient, 1.0, f, self.x)
        self.learner.learn(self.x, game, self.gradient, 1.0, 1.0)

    def rescale(self, f_ratio: float, g_ratios: Array) -> None:
        self.learner.shrink(f_ratio)
