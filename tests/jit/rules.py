"""A user's compiled agent, as the first release's manual wrote it."""

from typing import NamedTuple

import numpy as np

import mccoco_gym as mc
from mccoco_gym.jit import record


@record
class Penalty(NamedTuple):
    x: np.ndarray
    weights: np.ndarray
    moved: np.ndarray

    def update(self, game, f, g, t):
        game.g.values_at(self.weights, g, self.x)
        for k in range(len(g)):
            self.weights[k] = -5 / t**0.5 if self.weights[k] > 0 else 0.0
        for i in range(len(self.x)):
            self.moved[i] = self.x[i]
        game.g.add_gradients(self.moved, self.weights, g, self.x)
        self.weights[0] = -1 / t**0.5
        game.f.add_gradients(self.moved, self.weights, f, self.x)
        game.domain.project(self.x, self.moved)


class FastPenalty(mc.CompiledAgent):
    def build(self, problem, horizon):
        return Penalty(problem.domain.centre.copy(), np.zeros(problem.n_constraints), np.zeros(problem.dim))
