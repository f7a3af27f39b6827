"""How an action in the symmetric box [-1, 1]^d names a point of the domain."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Geometry
from mccoco_gym.game.functions import Game
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import Kernel, record
from mccoco_gym.jit.vectors import softmin
from mccoco_gym.rl.features import reach_of

SHARPNESS = 10.0
"""On a simplex, the point is `softmax(SHARPNESS * action)`."""


@record
class Decoder(NamedTuple):
    """The action is clipped to its box. Off the simplex, that box is stretched over the domain's own."""

    centre: Array
    reach: Array

    def decode(self, domain: Geometry, out: Array, action: Array) -> None:
        for i in range(len(out)):
            out[i] = -min(max(action[i], -1.0), 1.0)
        if len(self.reach):
            for i in range(len(out)):
                out[i] = self.centre[i] - self.reach[i] * out[i]
            domain.project(out, out)
        else:
            softmin(out, SHARPNESS, out)

    @staticmethod
    def of(problem: Problem) -> "Decoder":
        return Decoder(problem.domain.centre, reach_of(problem))

    def point(self, problem: Problem, action: Any) -> Array:
        """`decode` from Python, with the action checked."""
        out = np.empty(problem.dim)
        problem.call(_decode, self, out, checks.finite("action", action, out.shape))
        return out


@Kernel
def _decode(game: Game, decoder: Decoder, out: Array, action: Array) -> None:
    decoder.decode(game.domain, out, action)


def action_space(problem: Problem) -> gym.spaces.Box:
    return gym.spaces.Box(-1.0, 1.0, (problem.dim,), np.float32)
