"""Lower models of convex functions, in the solvers' coordinates `u` (see `Region`) and in scaled units."""

from typing import NamedTuple, Protocol

import numpy as np

from mccoco_gym.checks import Array, Integers


class Cuts(NamedTuple):
    """Lower models `value + slope @ (u - at) + curvature / 2 * |stretch * (u - at)|^2`, one a row."""

    at: Array
    values: Array
    slopes: Array
    curvatures: Array

    def take(self, rows: object) -> "Cuts":
        index = np.asarray(rows)
        return Cuts(self.at, self.values[index], self.slopes[index], self.curvatures[index])

    def scaled(self, factor: Array | float, minus: Array | float = 0.0) -> "Cuts":
        """The models of `factor * (function - minus)`."""
        return Cuts(self.at, factor * (self.values - minus), (factor * self.slopes.T).T, factor * self.curvatures)

    def moved(self, u: Array, stretch: Array) -> "Cuts":
        """The same models, written around `u`."""
        step = u - self.at
        pull = stretch**2 * step
        values = self.values + self.slopes @ step + self.curvatures / 2 * (pull @ step)
        return Cuts(u, values, self.slopes + np.outer(self.curvatures, pull), self.curvatures)

    @staticmethod
    def joined(parts: list["Cuts"]) -> "Cuts":
        """Cuts at one point, as one."""
        return Cuts(parts[0].at, *(np.concatenate(fields) for fields in list(zip(*parts, strict=True))[1:]))


class Kinks(NamedTuple):
    """Function k is `rest[k]` plus the sum of `max(row, 0)` over the rows that it owns."""

    rest: Cuts
    owners: Integers
    rows: Cuts


class Oracle(Protocol):
    """Convex functions of `u`."""

    exact: bool
    """Whether a cut equals its function everywhere."""
    is_flat: bool
    """Whether the functions are piecewise linear."""

    def cuts(self, u: Array) -> Cuts:
        """Cuts at `u`, whose largest value is the largest of all the functions."""

    def tracked(self, u: Array) -> Cuts:
        """Cuts of the functions that have mattered so far, in a fixed order."""
