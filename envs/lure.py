"""The adversary that nobody can beat under an average limit."""

from typing import Any, NamedTuple

from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Box
from mccoco_gym.game.families import Affine
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import Scalar, record, scalar
from mccoco_gym.jit.draws import Draws
from mccoco_gym.play.compiled_reactive_adversary import CompiledReactiveAdversary


@record
class Halves(NamedTuple):
    half: int
    taken: Scalar

    def respond(self, f: Array, g: Array, x: Array, t: int, key: int) -> None:
        if t < self.half:
            self.taken[0] += x[0]
            f[0], g[0, 0], g[0, 1] = -1.0, 1.0, -0.5
        else:
            f[0], g[0, 0], g[0, 1] = 0.0, 0.0, 0.0 if self.taken[0] > 0.75 * self.half else -0.5


class Lure(CompiledReactiveAdversary):
    """Reactive: slack comes later only if the agent did not count on it (after Mannor, Tsitsiklis and Yu, 2009).

    Adversary: on [0, 1], under an average limit. In the first half `f = -x` and `g = x - 1/2`. In the second `f = 0`,
    and `g` is 0 if the mean play passed 3/4, and -1/2 if it did not.

    Tests: nothing that an agent can win. It shows why no rule is sublinear against every average limit, and why
    guarantees are for points that keep the limit's pace over shorter windows.

    Floor: T/8 of regret or of excess, or (T - 1)/8 for odd T. A mean play above 3/4 is never repaid, and one
    below it trails `x = 1`.

    Options:
        horizon: T.

    Comparator: solved for.
    """

    seed_dependent = False

    def __init__(self, horizon: int = 10_000, **options: Any) -> None:
        facts: dict[str, Any] = {"f_range": (-1, 0), "g_range": (-0.5, 0.5), "f_lipschitz": 1, "g_lipschitz": 1}
        problem = Problem(Box([0], [1]), horizon, 1, g=Affine(), benchmark="average", has_feasible_point=True, **facts)
        super().__init__(problem, (1, 1), **options)

    def script(self, draws: Draws) -> Halves:
        return Halves(self.horizon // 2, scalar(0.0))

    def proved_floors(self) -> dict[str, float]:
        return {"regret_or_excess": self.horizon // 2 / 4}
