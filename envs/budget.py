"""The smooth adversary under long-term budgets."""

import math
from typing import Any

from mccoco_gym import checks
from mccoco_gym.jit.draws import Draws
from mccoco_gym.play.compiled_adversary import CompiledAdversary

from .smooth import Pulls, repaired_script, smooth_problem


class Budget(CompiledAdversary):
    """The rounds of `Smooth`, where each constraint may be violated up to a budget (MC-COCO, Theorem 6).

    Adversary: as `Smooth`, with the same episode for the same seed.

    Tests: whether an agent spends its budgets. One that treats them as 0 pays in regret.

    Options:
        dim, n_constraints, horizon: d, K and T.
        budgets: One number, or one per constraint; by default `sqrt(T)`, which binds from T of about 100.

    Comparator: solved for.
    """

    def __init__(
        self, dim: int = 10, n_constraints: int = 5, horizon: int = 10_000, budgets: Any = None, **options: Any
    ) -> None:
        budgets = math.sqrt(checks.integer("horizon", horizon)) if budgets is None else budgets
        problem = smooth_problem(dim, n_constraints, horizon, benchmark="budget", budgets=budgets)
        super().__init__(problem, (1.001, 1.001), **options)

    def script(self, draws: Draws) -> Pulls:
        return repaired_script(self.problem, draws)
