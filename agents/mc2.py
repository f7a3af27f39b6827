"""MC-2: MC-1 over a net of points."""

from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.domains import Simplex
from mccoco_gym.draws import Draws
from mccoco_gym.game import Game
from mccoco_gym.jit import record
from mccoco_gym.problem import Problem
from mccoco_gym.vectors import add, fill, scale

from .mc1 import OverExperts
from .reduction import Reduction

MAX_NET_NUMBERS = checks.MAX_ROUND


@record
class Net(NamedTuple):
    x: Array
    points: Array
    experts: Reduction
    experts_game: Game
    table: Array
    """(1 + K, N): the scaled cost and clipped constraints at each point."""

    def update(self, game: Game, f: Array, g: Array, t: int) -> None:
        game.f.formula.tabulate(self.table[:1], f, self.points)
        game.g.formula.tabulate(self.table[1:], g, self.points)
        scale(self.table[0], game.f.inverse_scale[0])
        for k in range(len(g)):
            row, factor = self.table[1 + k], game.g.inverse_scale[k]
            for j in range(len(row)):
                row[j] = max(row[j] * factor, 0.0)
        self.experts.update(self.experts_game, self.table[:1], self.table[1:], t)
        fill(self.x, 0.0)
        for j in range(len(self.points)):
            add(self.x, self.experts.x[j], self.points[j])


class MC2(OverExperts):
    """MC-1 with the points of a net as experts, for any convex problem (MC-COCO, Algorithm 2).

    Each point's expert loses `f(point)` and violates by `max(g_k(point), 0)`; the agent plays the
    points' weighted mean. The queues take the mean violation of the points, which is at least that
    of the point played, so they overstate the CCV.

    It claims no bound. Theorem 3 gives orders only, regret `O(sqrt(d T ln T) + T^beta + K)` and CCV
    `O(d T^(1 - beta) ln T ln(K + T))`, for a true epsilon-net and a far smaller lambda than Algorithm 2's.

    Options:
        net_size: The number of uniform random points, drawn from the agent's seed. The paper used 150.
        net: The points themselves, (N, d), in place of random ones.
        beta, c, lam, priorities, learner: As for MC-1.

    >>> import mccoco_gym as mc
    >>> agent = MC2(mc.Problem(mc.Box([-1], [1]), 100, 1), net=[[-1], [1]], lam=1)
    >>> agent.observe({"f": [0], "g": [[1]]})
    >>> agent.act().round(3)
    array([-0.148])
    """

    def __init__(self, problem: Problem, *, net_size: int = 150, net: Any = None, **options: Any) -> None:
        problem = self.admitted(problem)
        self.net = None if net is None else checks.finite("net", net).copy()
        if self.net is not None and (self.net.ndim != 2 or self.net.shape[1] != problem.dim or not len(self.net)):
            raise ValueError(f"net must have shape (N, {problem.dim}), not {self.net.shape}")
        self.net_size = checks.integer("net_size", net_size, 1, 10**300) if self.net is None else len(self.net)
        fits = min(MAX_NET_NUMBERS // (problem.dim + problem.n_constraints + 1), checks.MAX_DIM)
        if self.net_size > fits:
            raise ValueError(f"a net of {self.net_size:,} points would not fit in memory; net_size={fits} would")
        for j, point in enumerate(() if self.net is None else self.net):
            if not problem.domain.contains(point):
                raise ValueError(f"net[{j}] is {point}, which is outside {problem.domain}")
        self.seed_dependent = net is None
        low = None if problem.f_range is None else problem.f_range / problem.f_scale
        self._experts = Problem(Simplex(self.net_size), None, problem.n_constraints, f_range=low, f_scale=1)
        super().__init__(problem, **options)

    def build(self, problem: Problem, horizon: int) -> Net:
        size, count = self.net_size, problem.n_constraints
        points = problem.domain.sample(size, Draws(self.seed).key()) if self.net is None else self.net
        experts, table = self.over(size, horizon), np.zeros((1 + count, size))
        return Net(points.mean(axis=0), points, experts, self._experts.game, table)

    def diagnostics(self) -> dict[str, Any]:
        potential = self.rule.experts.potential
        return {"queues": potential.queues.copy(), "lam": potential.rate, "net": self.rule.points.copy()}
