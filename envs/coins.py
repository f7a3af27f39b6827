"""The oblivious adversary that forces regret and violation together."""

import math
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Box
from mccoco_gym.game.families import AbsoluteError, Affine
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws
from mccoco_gym.jit.vectors import copy, fill
from mccoco_gym.play.compiled_adversary import CompiledAdversary

_MAX_HORIZON = 10**5


@record
class Thresholds(NamedTuple):
    signs: Array
    """1 where a coordinate must be low, and -1 where it must be high."""
    levels: Array

    def draw(self, f: Array, g: Array, t: int, key: int) -> None:
        fill(f, 0.0)
        f[t], f[-1] = self.signs[t], -self.signs[t] * self.levels[t]
        copy(g[0], f)


class Coins(CompiledAdversary):
    """Each round asks about a new coordinate, so nothing can be learnt (after Sinha and Vaze, 2024).

    Adversary: on a box with d = T and sides of `1 / sqrt(d)`, round t asks coordinate t to lie in its lowest or its
    highest quarter, by the toss of a coin. The cost is the distance of that coordinate from the quarter's inner edge.

    Tests: that `sqrt(T)` is the best rate for regret and CCV together.

    Floor: `sqrt(T) / 4` of both, as a mean over seeds. Whatever is played, its distances from the two edges add up to
    at least half a side, and so do its two violations.

    Options:
        horizon: T, and so d; at most 100,000. An episode takes time in proportion to its square.

    Comparator: the edges that were asked for, at a cost of 0.
    """

    floors_are_means = True

    def __init__(self, horizon: int = 256, **options: Any) -> None:
        dim = checks.integer("horizon", horizon, 1, _MAX_HORIZON)
        self.side = side = 1 / math.sqrt(dim)
        problem = Problem(
            Box(0, np.full(dim, side)),
            horizon,
            1,
            f=AbsoluteError(),
            g=Affine(),
            f_range=(0, 0.75 * side),
            g_range=(-0.25 * side, 0.75 * side),
            f_scale=1,
            g_scale=1,
            has_feasible_point=True,
            f_lipschitz=1,
            g_lipschitz=1,
        )
        super().__init__(problem, (1, 1), **options)

    def script(self, draws: Draws) -> Thresholds:
        signs = np.sign(draws.uniform(-1, 1, self.horizon))
        return Thresholds(signs, self.side * (0.5 - signs / 4))

    def known_comparator(self, seed: int) -> Array:
        return np.array(self.script_of(seed).levels)

    def proved_floors(self) -> dict[str, float]:
        return dict.fromkeys(("regret", "max_ccv"), math.sqrt(self.horizon) / 4)
