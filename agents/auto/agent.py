"""The default agent."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.functions import Game
from mccoco_gym.game.limits import PACE_WINDOW
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import Kernel
from mccoco_gym.play.agent import CHECKSUMS, checksums
from mccoco_gym.play.compiled_agent import CompiledAgent

from ..parts.potential import priorities_of
from ..parts.problems import origin
from . import guarantee
from .ensemble import ensemble
from .guard import AGENT, PLAYERS, REGRET, Guard, guard
from .ledger import ROUNDING
from .region import CERTIFICATE, TOLERANCE
from .settings import Settings


@Kernel
def _certified_regret(game: Game, rule: Guard, multipliers: Array, t: int) -> float:
    least_cost, least_debt = rule.certificate.least(game, rule.ensemble, multipliers, t)
    return math.nan if least_debt > ROUNDING * t else float(rule.ensemble.pacing.paid[0] - least_cost)


class Auto(CompiledAgent):
    """Two learners inside what the constraints have not ruled out, behind a shield. For every problem.

    AdaHedge mixes a regularised leader, which wins on steady problems, with primal-dual gradient descent, which wins on
    drifting ones. Both stay inside the cuts of past constraints, and pace what is left of each budget. If their
    certified regret or their debt ever passes an allowance, a rule with a proof takes over. See docs/auto.md.

    Guarantee (docs/shield.md), at every round and against any adversary: with a feasible point, regret `O(sqrt T)` and
    CCV `O(sqrt(T) log(K T))`. Under budgets and averages, regret and excess `O(T^(3/4) log(K T))` against every point
    that keeps each limit's pace. On N experts with non-negative pointwise constraints, also
    `ccv[k] <= (N - 1) max g_k + 0.001 (1 + ln T) g_scale[k]`.

    With no horizon it paces as if as many rounds were left as have been played.

    Options:
        priorities: One positive weight per constraint. Where the limits conflict, higher is stricter.
        start: The first point, such as today's practice. By default it is the projection of 0.

    >>> import mccoco_gym as mc
    >>> agent = Auto(mc.Problem(mc.Box([-1], [1]), 100, 1, g=mc.Affine()))
    >>> agent.observe({"f": [-1], "g": [[1, -0.25]]})
    >>> agent.act().round(9)
    array([0.25])
    """

    seed_dependent = False
    settings = Settings()
    has_agent = False
    """Whether it shields another agent."""

    def __init__(self, problem: Problem, priorities: Any = None, start: Any = None) -> None:
        problem = self.admitted(problem)
        self.priorities = priorities_of(priorities, problem.constraint_names)
        self.start = origin(problem) if start is None else _read_start(problem, start)
        in_order = {"priorities": self.priorities.tolist(), "start": self.start.tolist()}
        self.options |= {name: in_order[name] for name in in_order if hasattr(self.options.get(name), "iloc")}
        super().__init__(problem)

    def build(self, problem: Problem, horizon: int) -> Guard:
        return guard(problem, ensemble(problem, self.start, self.priorities, self.settings), self.has_agent)

    def restore(self, state: Mapping[str, Any]) -> None:
        """Under other budgets, the cuts and the checks so far no longer hold."""
        with self._turn_lock:
            super().restore(state)
            if np.any(state.get(CHECKSUMS, own := checksums(self.problem)) != own):
                self.rule.ensemble.region.clear()
                self.rule.fallback.take_over(self.rule.x)
                self.rule.status["is_unproved"], self.rule.status["unavoidable"] = True, 0.0

    def diagnostics(self) -> dict[str, Any]:
        with self._turn_lock:
            problem, learners, status = self.problem, self.rule.ensemble, self.rule.status[0]
            reason = "regret" if status["reason"] == REGRET else problem.constraint_names[status["reason"]]
            takeovers = {"first_takeover": int(status["first"]), "last_takeover": int(status["last"]), "reason": reason}
            return {
                "room": problem.limits["budget"] / problem.g_scale - self.in_problem_scale(learners.pacing.used),
                "paced": bool(self.rule.terms.is_paced or problem.window or learners.region.status["conflicts"]),
                "cuts": int(learners.region.status[0]["cuts"]),
                "tracker_share": learners.share(),
                "certified_regret": self._certified_regret(),
                "player": PLAYERS[status["player"]],
                "takeovers": int(status["takeovers"]),
            } | (takeovers if status["takeovers"] else dict.fromkeys(takeovers))

    def _certified_regret(self) -> float:
        if self.rule.status["is_unproved"] or self.rule.ensemble.region.status["conflicts"]:
            return math.nan
        problem, scales = self.problem, self._running_scales
        game = scales.applied(problem.game) if scales else problem.game
        if not (self.rounds and problem.domain.diameter and game.f.inverse_scale[0]):
            return 0.0
        multipliers = self.rule.ensemble.region.multipliers[CERTIFICATE].copy()
        scaled = _certified_regret(game, self.rule, multipliers, self.rounds)
        return float(scaled / (game.f.inverse_scale[0] * problem.f_scale))

    def bounds(self, pace_window: int = PACE_WINDOW) -> dict[str, Any]:
        """At the horizon; with none, after the rounds so far. See docs/shield.md.

        Args:
            pace_window: "paced_regret" and "paced_excess" hold against each point that meets the limits, and keeps
                their pace in each consecutive stretch of this many rounds, rounded up to a multiple of L.
        """
        problem, pace_window = self.problem, checks.integer("pace_window", pace_window, 1, checks.MAX_HORIZON)
        rounds = problem.horizon or max(self.rounds, 1)
        found = {} if self.rule.status["is_unproved"] else guarantee.bounds(problem, rounds, pace_window)
        if "ccv" in found and problem.is_experts and problem.nonnegative and not self.has_agent:
            assert problem.g_range is not None
            ignored = TOLERANCE * (1 + math.log(rounds)) * problem.g_scale
            found["ccv"] = np.minimum(found["ccv"], (problem.dim - 1) * problem.g_range[:, 1] + ignored)
        return found


class Guardian(Auto):
    """`auto` as `mc.shield` uses it: it watches another agent, and says when that one may play."""

    has_agent = True

    def trusts_agent(self) -> bool:
        return bool(self.rule.status["player"][0] == AGENT)

    def rounds_to_check(self) -> int:
        """For this many rounds, `trusts_agent` stays as it is."""
        return max(int(self.rule.status["due"][0]) - self.rounds, 1)


def _read_start(problem: Problem, start: Any) -> Array:
    point = checks.finite("start", checks.by_name("start", start, problem.action_names), (problem.dim,))
    if not problem.domain.contains(point):
        raise ValueError(f"start is {point}, which is outside {problem.domain}; give problem.domain.project(start)")
    return point.copy()
