"""Resource use that rises and falls."""

import math
from typing import Any, NamedTuple

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws
from mccoco_gym.jit.vectors import scale
from mccoco_gym.play.compiled_adversary import CompiledAdversary

from .knapsack import Items, Knapsack


@record
class Tides(NamedTuple):
    items: Items
    phases: Array
    cycle: float

    def draw(self, f: Array, g: Array, t: int, key: int) -> None:
        self.items.draw(f, g, t, key)
        for k in range(len(g)):
            scale(g[k, : len(f)], 0.6 + 0.4 * math.sin(2 * math.pi * (t / self.cycle + self.phases[k])))


class Seasons(CompiledAdversary):
    """The rounds of `Knapsack`, where each resource is scarce in a season of its own.

    Adversary: the use of resource k is multiplied by `0.6 + 0.4 sin(2 pi t / cycle + phase_k)`, for a
    seeded phase.

    Tests: pacing when the resource that binds keeps changing. Prices learnt in one season are wrong in
    the next.

    Options:
        dim, n_constraints, horizon: d, K and T.
        cycle: The rounds in a year.
        limit: The use allowed per round; taking everything uses about 0.165 on average.
        benchmark: "average", "pointwise", or "budget", where the total use above the limit is bounded; or one
            of them for each constraint.
        budgets: With "budget": one number, or one per constraint; by default `sqrt(T) / 2`.
        window: With "average", the rounds in a window, as for `Problem`.

    Comparator: solved for.
    """

    def __init__(
        self,
        dim: int = 10,
        n_constraints: int = 5,
        horizon: int = 10_000,
        cycle: float = 1000,
        limit: float = 0.06,
        benchmark: Any = "average",
        budgets: Any = None,
        window: Any = None,
        **options: Any,
    ) -> None:
        self.cycle = checks.number("cycle", cycle, 1)
        self.steady = Knapsack(dim, n_constraints, horizon, limit)
        if budgets is None and benchmark == "budget":
            budgets = math.sqrt(self.steady.horizon) / 2
        super().__init__(
            self.steady.problem.replace(benchmark=benchmark, budgets=budgets, window=window), (1, 1), **options
        )

    def script(self, draws: Draws) -> Tides:
        return Tides(self.steady.script(draws), draws.uniform(0, 1, self.problem.n_constraints), self.cycle)
