"""The part of the domain that `auto` still plays in, and the projection on it."""

import math
from typing import NamedTuple

import numpy as np

from mccoco_gym.checks import Array, Integers
from mccoco_gym.game.functions import Functions, Game
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import outlined, record, remembers
from mccoco_gym.jit.vectors import add, copy, dot, fill, largest, smallest, total
from mccoco_gym.prox import Prox, prox

from .pacing import CURVATURE, ROUNDING, USUAL_PRICE, VALUE, Pacing

TOLERANCE = 1e-3
"""A scaled violation of at most `TOLERANCE / t` in round t is ignored."""
MAX_CUTS = 256
_PASSES, _CUTS_PER_PASS = 3, 8
_CUT_WEIGHT, _LIMIT_WEIGHT = 1e4, 100.0
"""The greatest pull of a cut and of a limit, in diameters."""
_CONFLICT = 1e-7
_SEARCH = 20_000
"""Further iterations times rows that a hard projection may take."""
_SOON, _LONGEST_PAUSE = 16, 256
_RELIEF, _RELIEF_RATE = 0.9, 0.1
"""A faster rate makes the relief swing chaotically."""
LIMITS, CUTS, PAUSE, RESUME, PRICED = range(5)


@record
@remembers("step.values step.slopes step.curvatures step.weights step.norms counts last_tight prices relief banned")
class Fence(NamedTuple):
    """The rows of `step` are `counts[LIMITS]` paced limits (none, or K), and then `counts[CUTS]` cuts.

    A cut is the tangent of a constraint that a proposed point violated by more than all its room.
    """

    step: Prox
    counts: Integers
    last_tight: Integers
    prices: Array
    """Each proposer's own, to start its next projection from."""
    relief: Array
    """What is added to every allowance while no point meets them all."""
    banned: Array
    """1 for each expert who violated a constraint that no other expert offsets; empty elsewhere."""
    values: Array
    normal: Array
    one: Array

    def paced(self) -> bool:
        return bool(self.counts[LIMITS] > 0)

    def gradient(self, out: Array, game: Game, functions: Functions, weights: Array, params: Array, x: Array) -> None:
        """A weighted sum of gradients, less the part that points off the domain's plane."""
        fill(out, 0.0)
        functions.add_gradients(out, weights, params, x)
        game.domain.tangent(out, self.step.at, self.step.at)

    @outlined
    def forget(self) -> None:
        """No point meets all the cuts: drop them, and pace the constraints from now on."""
        if not self.paced():
            fill(self.step.weights, 0.0)  # The limits hold nothing back until `limit` sets them.
        self.counts[LIMITS], self.counts[CUTS] = len(self.values), 0
        fill(self.banned, 0.0)
        for prices in self.prices:
            fill(prices, 0.0)

    def ban(self, game: Game, g: Array, t: int) -> bool:
        """Ban experts, which is the exact cut of a non-negative constraint. Returns whether any was."""
        banned, before = self.banned, total(self.banned)
        for k in range(len(g) if len(banned) else 0):
            if game.g.inverse_scale[k] == 0:
                continue
            row, least, negative = g[k], TOLERANCE / t / game.g.inverse_scale[k], 0
            for i in range(len(row)):
                negative += row[i] < 0
            for i in range(0 if negative else len(row)):
                banned[i] = 1.0 if row[i] > least else banned[i]
        after = total(banned)
        if before < after == len(banned):
            self.forget()
        return after > before

    def limit(self, game: Game, pacing: Pacing, t: int, unit: float) -> None:
        """Limit each constraint's forecast to its allowance. `unit` is the weight of a price of 1, or 0."""
        step, diameter, overdraft = self.step, game.domain.diameter, pacing.overdraft()
        for k in range(len(self.values)):
            slope = step.slopes[k]
            copy(slope, pacing.slopes[k])
            game.domain.tangent(slope, step.at, step.at)
            step.values[k] = pacing.facts[k, VALUE] - pacing.allowance(k, t, overdraft) - self.relief[0]
            step.curvatures[k] = pacing.facts[k, CURVATURE]
            step.norms[k] = norm = math.sqrt(dot(slope, slope)) + step.curvatures[k] * diameter
            size = max(norm, abs(step.values[k]) / diameter)
            step.weights[k] = _LIMIT_WEIGHT * diameter / size if norm * diameter > ROUNDING else 0.0
            if pacing.signed[k] and not pacing.is_windowed(k) and unit > 0:
                step.weights[k] = min(step.weights[k], unit * pacing.ceiling(k, t))

    def review(self, pacing: Pacing, unit: float) -> None:
        """After a projection on the limits alone: allow most of the use it could not avoid, and note its prices."""
        unavoidable = max(self.relief[0] + largest(self.step.gains[: len(self.values)]), 0.0)
        self.relief[0] += _RELIEF_RATE * (_RELIEF * unavoidable - self.relief[0])
        if unit > 0:
            self.counts[PRICED] += 1
            for k in range(len(self.values)):
                facts = pacing.facts[k]
                facts[USUAL_PRICE] += (
                    (self.step.multipliers[k] / unit - facts[USUAL_PRICE]) * 2 / (self.counts[PRICED] + 1)
                )

    def solve(self, x: Array, game: Game, who: int, count: int) -> None:
        """Project `step.target` on the first `count` rows. A search that runs long goes on at the next call."""
        step, prices = self.step, self.prices[who]
        for k in range(count):
            step.multipliers[k] = min(prices[k], step.weights[k])
        step.settle(x, game.domain, count, 40 + 4 * min(count, len(x)) + _SEARCH // (1 + count))
        copy(prices[:count], step.multipliers)

    @outlined
    def project(self, x: Array, game: Game, g: Array, room: Array, who: int, t: int) -> None:
        """Project `step.target` on all rows, adding cuts while the result violates the round's constraints."""
        step, counts, diameter = self.step, self.counts, game.domain.diameter
        if total(self.banned) > 0:
            out_of_reach = smallest(step.target) - 2
            for i in range(len(x)):
                step.target[i] = out_of_reach if self.banned[i] else step.target[i]
        for passes in range(_PASSES + 1):
            self.solve(x, game, who, counts[LIMITS] + counts[CUTS])
            worst = 0.0
            for row in range(counts[LIMITS], counts[LIMITS] + counts[CUTS]):
                worst = max(worst, step.gains[row])
                if step.gains[row] > -_CONFLICT * diameter:
                    self.last_tight[row] = t
            if worst > _CONFLICT * diameter:
                counts[PAUSE] = min(2 * counts[PAUSE] + 1, _LONGEST_PAUSE) if t < counts[RESUME] + _SOON else 0
                counts[RESUME] = t + counts[PAUSE]
                self.forget()
            elif passes == _PASSES or t < counts[RESUME] or not self.cut(x, game, g, room, t):
                return

    @outlined
    def cut(self, x: Array, game: Game, g: Array, room: Array, t: int) -> bool:
        """Add cuts at `x` for the most violated constraints. Returns whether there are any."""
        step, values, normal, counts, added = self.step, self.values, self.normal, self.counts, False
        game.g.values_at(values, g, x)
        for k in range(len(g)):
            values[k] -= max(room[k], 0.0)
        for _ in range(_CUTS_PER_PASS):
            top, k = largest(values), 0
            if top <= TOLERANCE / t:
                break
            while values[k] < top * (1 - ROUNDING):
                k += 1
            value, values[k] = values[k], 0.0
            self.gradient(normal, game, game.g.only(k), self.one, g[k : k + 1], x)
            norm = math.sqrt(dot(normal, normal))
            if value > norm * game.domain.diameter * (1 + _CONFLICT):  # The whole domain violates it.
                if not self.paced():
                    self.forget()
                continue
            row = counts[LIMITS] + counts[CUTS]
            if counts[CUTS] < len(self.last_tight) - len(g):
                counts[CUTS] += 1
            else:
                end, row = row, counts[LIMITS]
                for other in range(counts[LIMITS], end):
                    row = other if self.last_tight[other] < self.last_tight[row] else row
            fill(step.slopes[row], 0.0)
            add(step.slopes[row], 1 / norm, normal)
            step.values[row] = (value + dot(normal, step.at) - dot(normal, x)) / norm
            step.norms[row], step.weights[row] = 1.0, _CUT_WEIGHT * game.domain.diameter
            self.last_tight[row], added = t + 1, True
            for prices in self.prices:
                prices[row] = 0.0
        return added


def fence(problem: Problem, proposers: int, paced: bool) -> Fence:
    count, dim = problem.n_constraints, problem.dim
    rows = count + min(4 * dim + 16, MAX_CUTS)
    step = prox(rows, dim)
    step.at[:] = problem.domain.centre
    return Fence(
        step=step,
        counts=np.array([count if paced else 0, 0, 0, 0, 0], np.int64),
        last_tight=np.zeros(rows, np.int64),
        prices=np.zeros((proposers, rows)),
        relief=np.zeros(1),
        banned=np.zeros(dim if problem.is_experts else 0),
        values=np.zeros(count),
        normal=np.zeros(dim),
        one=np.ones(1),
    )
