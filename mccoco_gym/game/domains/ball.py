"""The Euclidean ball."""

import math
from typing import Any

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains.domain import Domain
from mccoco_gym.jit import compiled
from mccoco_gym.jit.draws import fill_normal, uniform
from mccoco_gym.jit.vectors import add, copy, dot, normalise, scale


@compiled
def _project_on_ball(out: Array, z: Array, radius: Array) -> None:
    copy(out, z)
    square = dot(out, out)
    if square > 1e300:
        scale(out, 1e-160)
        normalise(out, radius[0])
    elif square > radius[0] ** 2:
        scale(out, radius[0] / math.sqrt(square))


@compiled
def _tangent_of_ball(out: Array, z: Array, x: Array, radius: Array) -> None:
    norm = math.sqrt(dot(z, z))
    if norm > radius[0]:
        add(out, -dot(out, x) / radius[0] ** 2, x)
        scale(out, radius[0] / norm)


@compiled
def _sample_ball(out: Array, key: int, radius: Array) -> None:
    fill_normal(out, key)
    normalise(out, radius[0] * uniform(key, -2) ** (1 / len(out)))


@compiled
def _span_of_ball(slope: Array, seen: tuple[float, float], radius: Array) -> tuple[float, float]:
    reach = radius[0] * math.sqrt(dot(slope, slope))
    return -reach, reach


class Ball(Domain):
    """The points within `radius` of the origin.

    >>> Ball(2, 5).project([6.0, 8.0])
    array([3., 4.])
    """

    formulas = (_project_on_ball, _tangent_of_ball, _sample_ball, _span_of_ball)
    is_polyhedral = False

    def __init__(self, dim: int, radius: float = 1.0) -> None:
        self.radius = checks.number("radius", radius, 1e-100, 1e100)
        high = np.full(checks.integer("dim", dim, 1, checks.MAX_DIM), self.radius)
        super().__init__(0 * high, -high, high, 2 * self.radius, high[:1].copy())

    def arguments(self) -> dict[str, Any]:
        return {"dim": self.dim, "radius": self.radius}

    def farthest(self, points: Array) -> Array:
        return np.asarray((np.linalg.norm(points, axis=-1) + self.radius) ** 2)
