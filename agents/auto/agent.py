"""`auto`: one agent for every problem, with nothing to tune. docs/auto.md explains it."""

import math
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.game.functions import Game
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import outlined, record, remembers, scalar
from mccoco_gym.jit.vectors import add, copy, dot, fill, largest, normalise, scale, smallest, softmin, squared_distance
from mccoco_gym.play.compiled_agent import CompiledAgent

from ..parts.adahedge import AdaHedge
from ..parts.problems import origin
from .fence import CUTS, LIMITS, TOLERANCE, Fence, fence
from .pacing import ROUNDING, Pacing, pacing

TRACKER, LEADER, SHELTER = range(3)
CURVATURE, PAID, DUE, HITS, HIT_SQUARES, PUSHES, REACH, SHELTERED, MOVED = range(9)
_STRIDES = (1.0, 0.25)
"""The longest move that one gradient asks of the tracker and of the leader, in diameters."""
_FAR = 10.0
"""No target lies more diameters away."""
_PERIOD = 16
"""The most rounds between two moves."""
_IDLE = 0.7
"""A tracker with a smaller share moves only when the leader does."""
_DEFICIT = 10.0
"""The tracker's share never falls below about 2^-10, so it can come back."""
_FIRST_GAP = 1e-3
"""AdaHedge starts with this gap, so that rounding does not choose between equal points."""
_PUSH, _GAPS, _REACH_RATE, _LEAST_REACH = 0.3, 2.0, 0.5, 0.01


@record
@remembers("x points fence pacing referee shares stiffness pending slope pull refuge totals")
class Ensemble(NamedTuple):
    """The cost so far is modelled as `slope @ u + totals[CURVATURE] / 2 * |u|^2`, with `u = x - centre`.

    `totals[PAID]` is the cost paid, less the constant that the model leaves out.
    """

    x: Array
    points: Array
    """The tracker, the leader and the shelter."""
    fence: Fence
    pacing: Pacing
    referee: AdaHedge
    shares: Array
    stiffness: Array
    """The inverse steps of the tracker and the leader."""
    pending: Array
    """Their gradients, summed since each last moved."""
    slope: Array
    pull: Array
    """The leader's past offsets from the centre, weighted by the stiffness that it gained at each."""
    refuge: Array
    totals: Array
    horizon: int
    is_mixed: bool
    """Whether pointwise constraints come with others. Their cuts then hold the leader too."""
    values: Array
    losses: Array
    gradients: Array
    work: Array

    def update(self, game: Game, f: Array, g: Array, t: int) -> None:
        if game.domain.diameter == 0:
            return
        x, points, totals, fence = self.x, self.points, self.totals, self.fence
        left = max(self.horizon - t, 1) if self.horizon else t
        played = game.played
        game.g.values_at(self.values, g, played)
        self.pacing.charge(game, self.values, t)
        if self.pacing.n_signed[0] and not fence.paced():
            fence.forget()
        self.judge(game, f, g)

        due = t >= totals[DUE]
        if not fence.paced():
            due |= fence.ban(game, g, t)
        hit = largest(self.values)
        if not fence.paced() and hit > TOLERANCE / t:
            self.recoil(game, g, hit)
            due = True
        if due:
            soonest = min(t, left)
            for k in range(len(self.pacing.settled)):
                soonest = min(soonest, self.pacing.left(k, t))
            totals[DUE] = t + min(_PERIOD, soonest // 16)
        if fence.paced():
            spread = squared_distance(played, points[TRACKER]) + squared_distance(played, points[LEADER])
            self.pacing.learn(game, g, played, fence.step.at, self.values, spread)
        for who in range(2 if due else 1 if self.shares[TRACKER] > _IDLE else 0):
            self.move(game, g, who, t)

        for i in range(len(x)):
            x[i] = points[LEADER, i] + self.shares[TRACKER] * (points[TRACKER, i] - points[LEADER, i])
        if not fence.paced():
            self.retreat(game, g, t, left, due)

    def rescale(self, f_ratio: float, g_ratios: Array) -> None:
        for sums in (self.stiffness, self.pending[TRACKER], self.pending[LEADER], self.slope, self.pull):
            scale(sums, f_ratio)
        self.totals[CURVATURE] *= f_ratio
        self.totals[PAID] *= f_ratio
        self.referee.shrink(f_ratio)
        self.fence.relief[0] *= smallest(g_ratios)
        self.pacing.rescale(f_ratio, g_ratios)

    def judge(self, game: Game, f: Array, g: Array) -> None:
        """Share the play between tracker and leader by their losses, and add the round to the cost's model."""
        points, losses, gradients, fence, totals = self.points, self.losses, self.gradients, self.fence, self.totals
        centre, leader, referee = fence.step.at, points[LEADER], self.referee
        totals[PAID] += game.f.value_at(f, game.played)
        for who in range(2):
            losses[who] = game.f.value_at(f, points[who])
            fence.gradient(gradients[who], game, game.f, fence.one, f, points[who])
            add(self.pending[who], 1.0, gradients[who])

        apart, curvature, constant = squared_distance(points[TRACKER], leader), 0.0, losses[LEADER]
        if apart > (1e-6 * game.domain.diameter) ** 2:
            for i in range(len(leader)):
                curvature += (gradients[TRACKER, i] - gradients[LEADER, i]) * (points[TRACKER, i] - leader[i])
            curvature = max(curvature / apart, 0.0)
        for i in range(len(leader)):
            offset = leader[i] - centre[i]
            self.slope[i] += gradients[LEADER, i] - curvature * offset
            constant -= (gradients[LEADER, i] - curvature / 2 * offset) * offset
        totals[CURVATURE] += curvature
        totals[PAID] -= constant

        for who in range(2 if fence.paced() and not self.pacing.all_signed() else 0):
            losses[who] += self.pacing.penalty(game, g, points[who], who)
        referee.learn(self.shares, game, losses, 1.0, 1.0)
        if referee.losses[TRACKER] > _DEFICIT * referee.gap[0]:
            referee.losses[TRACKER] = _DEFICIT * referee.gap[0]
            referee.normaliser[0] = softmin(self.shares, referee.rate(), referee.losses)

    def stiffen(self, who: int, amount: float) -> None:
        self.stiffness[who] += amount
        if who == LEADER:
            for i in range(len(self.pull)):
                self.pull[i] += amount * (self.points[LEADER, i] - self.fence.step.at[i])

    def aim(self, who: int, stiffness: float, diameter: float, t: int) -> float:
        """Set the target: down the tracker's latest gradients, or towards the leader's least cost so far.

        Returns how far a gradient of 1 in every round would move it.
        """
        point, target, centre, unit = self.points[who], self.fence.step.target, self.fence.step.at, 0.0
        fill(target, 0.0)
        if self.stiffness[who] > 0 and who == TRACKER:
            add(target, -1 / stiffness, self.pending[who])
            unit = (t - self.totals[MOVED]) / stiffness
        elif self.stiffness[who] > 0:
            for i in range(len(point)):
                target[i] = centre[i] - point[i] + (self.pull[i] - self.slope[i]) / stiffness
            shrink = 1 / max(math.sqrt(dot(target, target)) / (_FAR * diameter), 1.0)
            scale(target, shrink)
            unit = shrink * t / stiffness
        add(target, 1.0, point)
        self.totals[MOVED] = t
        return unit

    @outlined
    def move(self, game: Game, g: Array, who: int, t: int) -> None:
        """Project the target on the fence, and stiffen by what moving sooner would have saved."""
        fence, pacing, diameter = self.fence, self.pacing, game.domain.diameter
        point, pending, before = self.points[who], self.pending[who], self.work
        norm = math.sqrt(dot(pending, pending))
        if norm * diameter > ROUNDING:
            self.stiffen(who, max(norm / (_STRIDES[who] * diameter) - self.stiffness[who], 0.0))
        stiffness = self.stiffness[who] + (self.totals[CURVATURE] if who == LEADER else 0.0)
        unit = self.aim(who, stiffness, diameter, t)

        copy(before, point)
        if pacing.started():
            fence.limit(game, pacing, t, unit)
        is_cut = not pacing.all_signed() and (who == TRACKER or not fence.paced() or self.is_mixed)
        if is_cut:
            fence.project(point, game, g, pacing.spare, who, t)
        elif pacing.started():
            fence.solve(point, game, who, len(g))
        if who == LEADER and pacing.started() and (self.is_mixed or not is_cut):
            fence.review(pacing, unit)
        add(before, -1.0, point)
        missed = dot(pending, before) - stiffness / 2 * dot(before, before)
        if self.stiffness[who] > 0:
            self.stiffen(who, max(missed, 0.0) / diameter**2)
        fill(pending, 0.0)

    def cost(self, point: Array) -> float:
        centre = self.fence.step.at
        linear = dot(self.slope, point) - dot(self.slope, centre)
        return float(linear + self.totals[CURVATURE] / 2 * squared_distance(point, centre))

    @outlined
    def recoil(self, game: Game, g: Array, hit: float) -> None:
        """Count a violation by the point played, whose size is `hit`, and push the refuge away from it."""
        totals, work, diameter = self.totals, self.work, game.domain.diameter
        totals[HITS] += hit
        totals[HIT_SQUARES] += hit * hit
        totals[PUSHES] += 1
        for k in range(len(g)):
            self.values[k] = max(self.values[k], 0.0) / hit
        self.fence.gradient(work, game, game.g, self.values, g, game.played)
        if math.sqrt(dot(work, work)) * diameter > ROUNDING:
            normalise(work, _PUSH * diameter / math.sqrt(totals[PUSHES]))
            add(self.refuge, -1.0, work)
            game.domain.project(self.refuge, self.refuge)

    def retreat(self, game: Game, g: Array, t: int, left: int, due: bool) -> None:
        """Spend negative regret on safety: move the play towards the shelter.

        The shelter lies downhill of the refuge, about as far as the savings could pay for until two more hits.
        """
        fence, totals, refuge, shelter = self.fence, self.totals, self.refuge, self.points[SHELTER]
        centre, diameter = fence.step.at, game.domain.diameter
        least = self.cost(self.points[LEADER])
        # What the tracker has gained on the leader is kept: the next change of costs may take it back.
        savings = least - totals[PAID] - self.referee.losses[LEADER]
        if savings <= ROUNDING * t:
            return
        if due or totals[SHELTERED] != t - 1:
            target = fence.step.target
            for i in range(len(target)):
                target[i] = -self.slope[i] - totals[CURVATURE] * (refuge[i] - centre[i])
            normalise(target, totals[REACH] * diameter if math.sqrt(dot(target, target)) * diameter > ROUNDING else 0.0)
            add(target, 1.0, refuge)
            fence.project(shelter, game, g, self.pacing.spare, SHELTER, t)
        totals[SHELTERED] = t

        hits = totals[HITS] ** 2 / totals[HIT_SQUARES] if totals[PUSHES] else 0.0
        price = max(self.cost(shelter) - least, 0.0) / t * max(min(left, _GAPS * t / (1 + hits)), 1.0)
        if due:
            # Sums below one round's swing in cost steer it less, or the reach would swing chaotically.
            swing = math.sqrt(dot(self.gradients[LEADER], self.gradients[LEADER])) * diameter / 2
            growth = math.exp(_REACH_RATE * (price - savings) / (price + savings + swing))
            totals[REACH] = min(max((totals[REACH] + _LEAST_REACH) * growth - _LEAST_REACH, 0.0), _FAR)
        share = savings / max(price, savings)
        for i in range(len(shelter)):
            self.x[i] += share * (shelter[i] - self.x[i])


class Auto(CompiledAgent):
    """Stays where the benchmark can still be met, and learns the cost there. For every problem.

    It keeps a fence: tangents of the constraints that were violated, and under budgets, on average or
    once no point is feasible, a forecast of each constraint's use, limited to an even share of what
    is left of its budget or its window. Inside the fence, AdaHedge mixes a tracker (adaptive gradient
    descent) with a leader (the regularised best point so far). While a point is feasible in all rounds, it
    spends negative regret on moving towards a safer point.

    Guarantee, on N experts with non-negative constraints and a point that is feasible in all rounds:
    `ccv[k] <= (N - 1) max g_k + 0.001 (1 + ln T) g_scale[k]`. All else, regret included, is measured
    and not proved; see docs/auto.md.

    With no horizon it paces as if as many rounds were left as have been played.

    >>> import mccoco_gym as mc
    >>> agent = Auto(mc.Problem(mc.Box([-1], [1]), 100, 1, g=mc.Affine()))
    >>> agent.observe({"f": [-1], "g": [[1, -0.25]]})
    >>> agent.act().round(9)
    array([0.25])
    """

    seed_dependent = False

    def build(self, problem: Problem, horizon: int) -> Ensemble:
        start, dim, pacer = origin(problem), problem.dim, pacing(problem)
        return Ensemble(
            x=start.copy(),
            points=np.tile(start, (3, 1)),
            fence=fence(problem, 3, not pacer.unfunded),
            pacing=pacer,
            referee=AdaHedge(np.zeros(2), scalar(_FIRST_GAP), scalar(2.0)),
            shares=np.full(2, 0.5),
            stiffness=np.zeros(2),
            pending=np.zeros((2, dim)),
            slope=np.zeros(dim),
            pull=np.zeros(dim),
            refuge=start.copy(),
            totals=np.zeros(9),
            horizon=problem.horizon or 0,
            is_mixed=problem.benchmark_name == "mixed" and "pointwise" in problem.kinds,
            values=np.zeros(problem.n_constraints),
            losses=np.zeros(2),
            gradients=np.zeros((2, dim)),
            work=np.zeros(dim),
        )

    def diagnostics(self) -> dict[str, Any]:
        rule, counts = self.rule, self.rule.fence.counts
        return {
            "room": rule.pacing.budgets / self.problem.g_scale - self.in_problem_scale(rule.pacing.used),
            "paced": bool(counts[LIMITS]),
            "cuts": int(counts[CUTS]),
            "tracker_share": float(rule.shares[TRACKER]),
        }

    def bounds(self) -> dict[str, Any]:
        problem = self.problem
        applies = problem.is_experts and problem.nonnegative and problem.benchmark == "pointwise"
        if not (applies and problem.has_feasible_point and problem.horizon) or problem.g_range is None:
            return {}
        ignored = TOLERANCE * (1 + math.log(problem.horizon)) * problem.g_scale
        return {"ccv": (problem.dim - 1) * problem.g_range[:, 1] + ignored}
