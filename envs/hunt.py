"""An adversary that condemns the expert whom the agent trusts most."""

from typing import Any, NamedTuple

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws
from mccoco_gym.jit.vectors import fill
from mccoco_gym.play.compiled_reactive_adversary import CompiledReactiveAdversary

from .parts.condemned import Condemned, forced_violation
from .parts.simplex_problem import experts_problem


@record
class Quarry(NamedTuple):
    condemned: Condemned

    def respond(self, f: Array, g: Array, x: Array, t: int, key: int) -> None:
        self.condemned.advance(f, x, t, key)
        for k, row in enumerate(g):
            fill(row, 0.0)
            for i, rank in enumerate(self.condemned.ranks):
                if rank >= 0 and (len(g) == 1 or rank % len(g) == k):
                    row[i] = 1.0


class Hunt(CompiledReactiveAdversary):
    """Reactive: the surviving expert with the most weight is the next to turn bad.

    Adversary: at even intervals over the first half of the episode, it condemns the heaviest survivor, until one
    is left. From that round on a condemned expert violates by 1, and the K constraints take them in turn. Survivors
    cost 0.75 and the condemned 0.25, with U(-0.1, 0.1) noise.

    Tests: whether an agent spreads its weight over all who might be safe. One that backs a single survivor pays N - 1.

    Floor: a total CCV of `H_N - 1 = 1/2 + ... + 1/N`. The heaviest of s survivors holds at least 1/s of their
    weight. Where T < N - 1, only the T smallest terms count.

    Options:
        n_experts, n_constraints, horizon: N, K and T.
        benchmark, window, budgets: As for `Problem`.

    Comparator: under pointwise limits, the last survivor.
    """

    def __init__(
        self,
        n_experts: int = 50,
        n_constraints: int = 1,
        horizon: int = 10_000,
        benchmark: Any = "pointwise",
        window: Any = None,
        budgets: Any = None,
        **options: Any,
    ) -> None:
        problem = experts_problem(
            n_experts, n_constraints, horizon, benchmark=benchmark, window=window, budgets=budgets
        )
        super().__init__(problem, **options)

    def script(self, draws: Draws) -> Quarry:
        return Quarry(Condemned(np.full(self.problem.dim, -1), 0, max(self.horizon // (2 * self.problem.dim), 1)))

    def proved_floors(self) -> dict[str, float]:
        total = forced_violation(self.problem)
        return {"max_ccv": total / self.problem.n_constraints, "total_ccv": total}
