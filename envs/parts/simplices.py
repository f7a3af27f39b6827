"""A product of simplices."""

import math
from typing import Any

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Domain, Rows
from mccoco_gym.game.domains.simplex import (
    project_on_simplex,
    sample_simplex,
    span_of_simplex,
    tangent_of_simplex,
)
from mccoco_gym.jit import compiled
from mccoco_gym.jit.draws import split


@compiled
def _project(out: Array, z: Array, constants: Array) -> None:
    size = int(constants[0])
    for i in range(0, len(out), size):
        project_on_simplex(out[i : i + size], z[i : i + size], constants)


@compiled
def _tangent(out: Array, z: Array, x: Array, constants: Array) -> None:
    size = int(constants[0])
    for i in range(0, len(out), size):
        tangent_of_simplex(out[i : i + size], z[i : i + size], x[i : i + size], constants)


@compiled
def _sample(out: Array, key: int, constants: Array) -> None:
    size = int(constants[0])
    for i in range(0, len(out), size):
        sample_simplex(out[i : i + size], split(key, i), constants)


@compiled
def _span(slope: Array, seen: tuple[float, float], constants: Array) -> tuple[float, float]:
    size, low, high = int(constants[0]), 0.0, 0.0
    for i in range(0, len(slope), size):
        least, greatest = span_of_simplex(slope[i : i + size], (math.inf, -math.inf), constants)
        low, high = low + least, high + greatest
    return low, high


class Simplices(Domain):
    """`count` probability vectors of length `size`, end to end.

    >>> Simplices(2, 2).project([2.0, 0.0, 0.5, 1.0])
    array([1.  , 0.  , 0.25, 0.75])
    """

    formulas = (_project, _tangent, _sample, _span)

    def __init__(self, count: int, size: int) -> None:
        self.count, self.size = checks.integer("count", count), checks.integer("size", size)
        dim = checks.integer("count times size", self.count * self.size, 1, checks.MAX_DIM)
        centre, constants = np.full(dim, 1 / self.size), np.array([float(self.size)])
        super().__init__(centre, np.zeros(dim), np.ones(dim), math.sqrt(2 * self.count) * (self.size > 1), constants)

    def arguments(self) -> dict[str, Any]:
        return {"count": self.count, "size": self.size}

    def farthest(self, points: Array) -> Array:
        return np.asarray((points**2).sum(axis=-1) + self.count - 2 * self.span(points)[0])

    def equalities(self) -> Rows:
        return Rows(np.repeat(np.eye(self.count), self.size, axis=1), np.ones(self.count))
