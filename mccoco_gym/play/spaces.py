"""The Gymnasium spaces of a problem."""

from typing import Any

import gymnasium as gym
import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Domain
from mccoco_gym.game.problem import Problem
from mccoco_gym.game.validity import LARGEST


class DomainSpace(gym.spaces.Box):
    """The box around a domain, whose samples lie in the domain itself."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain.low.copy(), domain.high.copy(), dtype=np.float64)
        self.domain = domain

    def sample(self, mask: None = None, probability: None = None) -> Array:
        point: Array = self.domain.sample(1, int(self.np_random.integers(2**63)))[0]
        return point


def observation_space(problem: Problem, limits: tuple[Any, Any]) -> gym.spaces.Dict:
    """Boxes for `f` and `g` that hold every round, and the zeros that `reset` gives."""
    f_low, f_high = _corners(problem, "f", limits[0])
    g_low, g_high = _corners(problem, "g", limits[1])
    f = gym.spaces.Box(f_low[0], f_high[0], dtype=np.float64)
    return gym.spaces.Dict({"f": f, "g": gym.spaces.Box(g_low, g_high, dtype=np.float64)})


def _corners(problem: Problem, name: str, limit: Any) -> tuple[Array, Array]:
    allowed, param_range = getattr(problem.validity, name)
    ends = allowed if getattr(problem.game, name).form.by_entry else np.full_like(allowed.T, [-LARGEST, LARGEST]).T
    low = np.minimum(np.maximum(np.maximum(ends[0][:, None], param_range[0]), -limit), 0)
    high = np.maximum(np.minimum(np.minimum(ends[1][:, None], param_range[1]), limit), 0)
    return low, np.where(high > low, high, 1.0)
