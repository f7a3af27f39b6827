"""A domain as the solvers see it."""

from typing import NamedTuple

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Ball, Domain, Rows


class Region(NamedTuple):
    """`x = origin + stretch * u`, with `u` between `floor` and 1, and rows on `u` whose largest entries are 1."""

    origin: Array
    stretch: Array
    floor: float
    centre: Array
    """The domain's, as `u`."""
    equalities: Rows
    inequalities: Rows
    round: bool
    """Whether `|u| <= 1` as well."""

    def levelled(self, slopes: Array) -> Array:
        """Rows of slopes less the part that all points of the domain share, which would drown their differences."""
        for row in self.equalities.A:
            slopes = slopes - np.outer(np.median(slopes[:, row != 0] / row[row != 0], axis=1), row)
        return slopes

    @staticmethod
    def of(domain: Domain) -> "Region":
        is_ball = isinstance(domain, Ball)
        origin = domain.centre if is_ball else domain.low
        stretch = domain.high - origin
        centre = (domain.centre - origin) / np.where(stretch > 0, stretch, 1.0)

        def moved(rows: Rows) -> Rows:
            sizes = abs(rows.A * stretch).max(axis=1)
            A, b, sizes = rows.A[sizes > 0], rows.b[sizes > 0], sizes[sizes > 0]
            return Rows(A * stretch / sizes[:, None], (b - A @ origin) / sizes)

        return Region(
            origin, stretch, -float(is_ball), centre, moved(domain.equalities()), moved(domain.inequalities()), is_ball
        )
