"""MC-2: MC-1 over a net of points."""

from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Simplex
from mccoco_gym.game.functions import Game
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record, remembers
from mccoco_gym.jit.draws import Draws
from mccoco_gym.jit.vectors import add, dot, fill, scale, squared_distance

from .mc1 import Algorithm1, OverExperts

MAX_NET_NUMBERS = checks.MAX_ROUND


@record
@remembers("x experts")
class Algorithm2(NamedTuple):
    """The comments give the paper's line numbers."""

    x: Array
    experts: Algorithm1
    net: Array
    experts_game: Game
    table: Array
    """(1 + K, N): the scaled cost and clipped constraints at each point of the net."""

    def update(self, game: Game, f: Array, g: Array, t: int) -> None:
        p, costs, violations = self.experts.x, self.table[:1], self.table[1:]
        game.f.formula.tabulate(costs, f, self.net)  # 8: f(x_j) and max(g_k(x_j), 0)
        game.g.formula.tabulate(violations, g, self.net)
        scale(costs[0], game.f.inverse_scale[0])
        for k in range(len(g)):
            row, factor = violations[k], game.g.inverse_scale[k]
            for j in range(len(row)):
                row[j] = max(row[j] * factor, 0.0)
        if squared_distance(game.played, self.x) > 0:  # Another point was played, so its violation is queued.
            for k in range(len(g)):
                self.experts.queues[k] += max(game.g.value_at(g, game.played, k), 0.0) - dot(p, violations[k])
        self.experts_game.f.low[0] = game.f.low[0]
        self.experts.update(self.experts_game, costs, violations, t)

        fill(self.x, 0.0)  # The next round's 6: x = sum_j p_j x_j
        for j in range(len(self.net)):
            add(self.x, p[j], self.net[j])

    def rescale(self, f_ratio: float, g_ratios: Array) -> None:
        self.experts.rescale(f_ratio, g_ratios)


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
    >>> agent = MC2(mc.Problem(mc.Box([-1], [1]), 100, 1, f_scale=1, g_scale=1), net=[[-1], [1]], lam=1)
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
        self.seed_dependent = net is None or type(self).seed_dependent
        self._experts = Problem(Simplex(self.net_size), None, problem.n_constraints)
        super().__init__(problem, **options)

    def build(self, problem: Problem, horizon: int) -> Algorithm2:
        size, domain, game = self.net_size, problem.domain, self._experts.game
        net = domain.sample(size, Draws(self.seed).key()) if self.net is None else self.net
        experts, table = self.over(size, horizon), np.zeros((1 + problem.n_constraints, size))
        game = game._replace(f=game.f._replace(low=np.zeros(1)), played=experts.x)
        return Algorithm2(net.mean(axis=0) if domain.diameter else domain.centre.copy(), experts, net, game, table)

    def diagnostics(self) -> dict[str, Any]:
        experts = self.rule.experts
        return {"queues": self.in_problem_scale(experts.queues), "lam": experts.lam, "net": self.rule.net.copy()}
