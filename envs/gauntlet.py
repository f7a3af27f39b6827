"""An adversary that gets harder with the number of constraints."""

from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws
from mccoco_gym.jit.vectors import fill
from mccoco_gym.play.compiled_reactive_adversary import CompiledReactiveAdversary

from .parts.condemned import Condemned, forced_violation
from .parts.simplex_problem import experts_problem


@record
class Spread(NamedTuple):
    condemned: Condemned
    half: int

    def respond(self, f: Array, g: Array, x: Array, t: int, key: int) -> None:
        is_shared = self.condemned.advance(f, x, t, key) or t >= self.half
        for row in g:
            fill(row, 0.0)
        for i, rank in enumerate(self.condemned.ranks):
            if rank >= 0:
                g[0 if is_shared or len(g) == 1 else 1 + (t + rank) % (len(g) - 1), i] = 1.0


class Gauntlet(CompiledReactiveAdversary):
    """Reactive: violation is spread thinly over K constraints, and then all lands on one.

    Adversary: `Hunt` on K + 1 experts, one of whom is condemned after every T / (K + 1) rounds.
    In the first half, each condemned expert's violation moves on to another of constraints 1 to K - 1 in every round,
    so that their queues share it. In the rounds that condemn one, and in the second half, it all falls on constraint 0.

    Tests: how the largest CCV grows with K. Short queues let the condemned build a lead in cost, which one queue must
    then outweigh alone. The experts grow with K because they must: on N experts, playing evenly over those who have
    never violated has a CCV below `H_N`, however many constraints there are.

    Floor: a CCV of `H_(K+1) - 1`, about `ln K`, on constraint 0, as for `Hunt` and if T >= K.

    Options:
        n_constraints, horizon: K and T.

    Comparator: the last survivor.
    """

    def __init__(self, n_constraints: int = 16, horizon: int = 10_000, **options: Any) -> None:
        count = checks.integer("n_constraints", n_constraints, 1, checks.MAX_CONSTRAINTS)
        super().__init__(experts_problem(count + 1, count, horizon), **options)

    def script(self, draws: Draws) -> Spread:
        period = self.horizon // self.problem.dim
        return Spread(Condemned(np.full(self.problem.dim, -1), period, max(period, 1)), self.horizon // 2)

    def proved_floors(self) -> dict[str, float]:
        return {"max_ccv": forced_violation(self.problem)}
