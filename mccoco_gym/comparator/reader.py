"""An episode as the solvers read it: in passes, of which no more than a block is in memory."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.comparator.cuts import Cuts
from mccoco_gym.comparator.region import Region
from mccoco_gym.game.episode import KEPT_NUMBERS, Episode
from mccoco_gym.game.problem import Problem

_KEPT_COSTS = 2 * KEPT_NUMBERS


class Passes:
    """The rounds of "f" or "g" as pairs of a first round and an (n, m, p) array.

    Drawing is most of a pass. So constraints that are declared fixed, and prove to be, are read as one round that
    counts T times. Costs that are small are kept, if they are read often or many such constraints come with them.
    """

    def __init__(self, episode: Episode) -> None:
        self.episode = episode

    @cached_property
    def _kept(self) -> dict[str, Array]:
        episode, problem = self.episode, self.episode.problem
        is_fixed = problem.fixed_constraints
        is_read_often = not problem.f.is_quadratic or (is_fixed and problem.n_constraints > 20)
        is_small = is_read_often and episode.horizon * problem.f_shape[0] <= _KEPT_COSTS
        costs, first = [], None
        for block in episode.blocks(keep=True) if is_fixed or is_small else ():
            costs += [block.f[:, None].copy()] if is_small else []
            first = block.g[:1].copy() if first is None else first
            is_fixed = is_fixed and bool((block.g == first).all())
        kept = {"f": np.concatenate(costs)} if is_small else {}
        return kept | ({"g": first} if is_fixed and first is not None else {})

    def of(self, name: str) -> Iterable[tuple[int, Array]]:
        if name in self._kept:
            return [(0, self._kept[name])]
        return ((start, f[:, None] if name == "f" else g) for start, f, g in self.episode.blocks(keep=True))

    def length(self, name: str) -> int:
        """The number of rounds in a pass."""
        return len(self._kept[name]) if name in self._kept else self.episode.horizon


class Reader:
    """Passes under the scales and the domain of `problem`."""

    def __init__(self, passes: Passes, problem: Problem) -> None:
        self.passes, self.episode, self.problem = passes, passes.episode, problem
        self.region = Region.of(problem.domain)
        moving = self.region.stretch > 0
        self.shrink = np.divide(1, self.region.stretch, out=np.zeros(problem.dim), where=moving)
        self.centre = self.region.centre

    def x(self, u: Array) -> Array:
        return self.region.origin + self.region.stretch * u

    def u(self, x: Array) -> Array:
        return (x - self.region.origin) * self.shrink

    def inside(self, u: Array) -> Array:
        """A solver's point, rid of its small trespasses on the domain."""
        return self.u(self.problem.domain.project(self.x(u)))

    def cuts(self, u: Array, rows: Array) -> Cuts:
        """Cuts from rows `(*gradient, value, curvature)` at `x(u)`."""
        if not np.isfinite(rows).all():
            raise ValueError(f"the episode's functions are not finite at x={self.x(u)}, a point of the domain")
        return Cuts(u, rows[:, -2].copy(), rows[:, :-2] * self.region.stretch, rows[:, -1].copy())
