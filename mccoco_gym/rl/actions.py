"""How an action in the symmetric box [-1, 1]^d names a point of the domain."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Geometry, Simplex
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
    low: Array
    """The least shares of a bounded simplex; empty elsewhere."""

    def decode(self, domain: Geometry, out: Array, action: Array) -> None:
        for i in range(len(out)):
            out[i] = -min(max(action[i], -1.0), 1.0)
        if len(self.reach):
            for i in range(len(out)):
                out[i] = self.centre[i] - self.reach[i] * out[i]
            domain.project(out, out)
        else:
            softmin(out, SHARPNESS, out)
            if len(self.low):
                self.share_out(out)
                domain.project(out, out)

    def share_out(self, weights: Array) -> None:
        """Share what the least shares leave, in proportion to the weights and to what the centre has above them."""
        spare = mass = 0.0
        for i in range(len(weights)):
            weights[i] *= self.centre[i] - self.low[i]
            spare += self.centre[i] - self.low[i]
            mass += weights[i]
        for i in range(len(weights)):
            weights[i] = self.low[i] + (spare * weights[i] / mass if mass > 0 else 0.0)

    @staticmethod
    def of(problem: Problem) -> "Decoder":
        domain = problem.domain
        is_bounded = isinstance(domain, Simplex) and domain.is_bounded
        return Decoder(domain.centre, reach_of(problem), domain.low if is_bounded else domain.low[:0])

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
