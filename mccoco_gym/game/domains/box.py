"""The box."""

from typing import Any

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains.domain import Domain
from mccoco_gym.jit import compiled, reordered
from mccoco_gym.jit.draws import fill_uniform


@compiled
def _project_on_box(out: Array, z: Array, corners: Array) -> None:
    low, high = corners[: len(out)], corners[len(out) :]
    for i in range(len(out)):
        out[i] = min(max(z[i], low[i]), high[i])


@compiled
def _tangent_of_box(out: Array, z: Array, x: Array, corners: Array) -> None:
    for i in range(len(out)):
        out[i] = out[i] if z[i] == x[i] else 0.0


@compiled
def _sample_box(out: Array, key: int, corners: Array) -> None:
    fill_uniform(out, key, 0.0, 1.0)
    for i in range(len(out)):
        out[i] = corners[i] + out[i] * (corners[len(out) + i] - corners[i])


@reordered
def _span_of_box(slope: Array, seen: tuple[float, float], corners: Array) -> tuple[float, float]:
    low = high = 0.0
    for i in range(len(slope)):
        first, second = slope[i] * corners[i], slope[i] * corners[len(slope) + i]
        low, high = low + min(first, second), high + max(first, second)
    return low, high


def read_corners(low: Any, high: Any) -> tuple[Array, Array]:
    """A box's corners as new vectors. One may be given as a single number."""
    low, high = np.atleast_1d(checks.finite("low", low), checks.finite("high", high))
    if max(low.ndim, high.ndim) > 1 or (len(low) != len(high) and 1 not in (len(low), len(high))):
        raise ValueError(f"low and high must be vectors of one length, not {low.shape} and {high.shape}")
    low, high = (corner.copy() for corner in np.broadcast_arrays(low, high))
    checks.integer("the length of low and high", len(low), 1, checks.MAX_DIM)
    if (low > high).any():
        raise ValueError(f"low exceeds high at index {np.argmax(low > high)}")
    return low, high


class Box(Domain):
    """The points between two corners. One corner may be a single number.

    >>> Box(0, [1, 2]).project([3.0, -1.0])
    array([1., 0.])
    """

    formulas = (_project_on_box, _tangent_of_box, _sample_box, _span_of_box)

    def __init__(self, low: Any, high: Any) -> None:
        low, high = read_corners(low, high)
        diameter = float(np.linalg.norm(high - low))
        super().__init__((low + high) / 2, low, high, diameter, np.concatenate([low, high]))

    def arguments(self) -> dict[str, Any]:
        return {"low": self.low.tolist(), "high": self.high.tolist()}

    def farthest(self, points: Array) -> Array:
        return np.asarray((np.maximum(points - self.low, self.high - points) ** 2).sum(axis=-1))
