"""What the synthetic experts adversaries share."""

import math
from typing import Any

from mccoco_gym import checks
from mccoco_gym.game.domains import Simplex
from mccoco_gym.game.problem import Problem

WITNESS_COST = 0.75
"""The mean cost of the expert who never violates."""


def experts_problem(n_experts: int, n_constraints: int, horizon: int, **facts: Any) -> Problem:
    """Costs and constraints in [0, 1] with a feasible point, unless `facts` says otherwise."""
    domain = Simplex(checks.integer("n_experts", n_experts, 1, checks.MAX_DIM))
    norm = math.sqrt(domain.dim)
    usual: dict[str, Any] = {
        "f_range": (0, 1),
        "g_range": (0, 1),
        "has_feasible_point": True,
        "f_lipschitz": norm,
        "g_lipschitz": norm,
    }
    return Problem(domain, horizon, n_constraints, **usual | facts)
