"""The smooth adversary of the MC-COCO paper, repaired and as printed."""

import math
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Ball
from mccoco_gym.game.families import Quadratic, SquaredHinge
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record
from mccoco_gym.jit.draws import Draws, fill_normal, fill_uniform, split, unit
from mccoco_gym.jit.vectors import add, copy, normalise
from mccoco_gym.play.compiled_adversary import CompiledAdversary

_ROOT_HALF = math.sqrt(0.5)


@record
class Pulls(NamedTuple):
    pull: Array
    """Added to a standard normal vector to give the direction of the cost's centre."""
    constraints: Array
    jitter: float
    """0 for fixed constraints."""

    def draw(self, f: Array, g: Array, t: int, key: int) -> None:
        dim = len(self.pull)
        fill_normal(f[:dim], split(key, -1))
        add(f[:dim], 1.0, self.pull)
        normalise(f[:dim], 1.0)
        f[dim], f[dim + 1] = 1 / dim, 0.0
        for k in range(len(g)):
            if self.jitter > 0:
                fill_uniform(g[k, :dim], split(key, k), -self.jitter, self.jitter)
                add(g[k, :dim], 1.0, self.constraints[k])
                normalise(g[k, :dim], _ROOT_HALF)
                g[k, dim] = self.constraints[k, dim]
            else:
                copy(g[k], self.constraints[k])


def smooth_problem(dim: int, n_constraints: int, horizon: int, **facts: Any) -> Problem:
    """The repaired problem, with `facts` changed."""
    domain = Ball(dim)
    usual: dict[str, Any] = {
        "f": Quadratic(),
        "g": SquaredHinge(),
        "f_range": (0, 2 / domain.dim),
        "g_range": (0, 0.5),
        "f_scale": 1,
        "g_scale": 1,
        "has_feasible_point": True,
        "f_lipschitz": 2 / domain.dim,
        "g_lipschitz": 1,
        "f_smoothness": 1 / domain.dim,
        "g_smoothness": 1,
        "self_bounding": True,
        "strong_convexity": 1 / domain.dim,
    }
    return Problem(domain, horizon, n_constraints, **usual | facts)


def repaired_script(problem: Problem, draws: Draws) -> Pulls:
    count, dim = problem.n_constraints, problem.dim
    [heading] = draws.directions(1, dim)
    normals = unit(heading + 0.9 * draws.directions(count, dim))
    offsets = -_ROOT_HALF * draws.uniform(0.1, 0.3, count)
    return Pulls(2 * math.sqrt(dim) * heading, np.column_stack([normals, offsets]), 0.2 / math.sqrt(dim))


class Smooth(CompiledAdversary):
    """Quadratic costs that pull out of a feasible set with smooth walls (MC-COCO, section 5.1, repaired).

    Adversary: on the unit ball, the cost is `|x - v_t|^2 / (2 d)` for a unit vector `v_t` scattered
    around one heading. Constraint k is `max(a_kt @ x - tau_k, 0)^2 / 2`, where the unit vector `a_kt`
    leans towards that heading and wobbles each round, and `tau_k` is from U(0.1, 0.3).

    The paper's own version has no feasible point and no trade-off, since its costs average out to the
    origin. `paper=True` gives its closest fit: `v_t` uniform on the sphere, and fixed constraints
    `|x - c_k|^2 / 2` with `|c_k| = 0.1`, where the paper's clip at 1 never acts.

    Tests: agents for smooth problems; it meets the assumptions of MC-3's Theorem 4.

    Options:
        dim, n_constraints, horizon: d, K and T.
        paper: Play the paper's version.

    Comparator: solved for.
    """

    def __init__(
        self, dim: int = 10, n_constraints: int = 5, horizon: int = 10_000, paper: bool = False, **options: Any
    ) -> None:
        self.paper = checks.flag("paper", paper)
        facts = {"g": Quadratic(), "g_range": (0, 0.605), "g_lipschitz": 1.1, "fixed_constraints": True}
        facts = facts | {"has_feasible_point": False} if paper else {}
        super().__init__(smooth_problem(dim, n_constraints, horizon, **facts), (1.001, 1.001), **options)

    def script(self, draws: Draws) -> Pulls:
        if not self.paper:
            return repaired_script(self.problem, draws)
        count, dim = self.problem.n_constraints, self.problem.dim
        constraints = np.column_stack([0.1 * draws.directions(count, dim), np.ones(count), np.zeros(count)])
        return Pulls(np.zeros(dim), constraints, 0.0)
