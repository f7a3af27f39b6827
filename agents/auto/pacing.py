"""How `auto` spreads what is left of each constraint's allowance over the rounds that are left."""

import math
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym.checks import Array, Integers
from mccoco_gym.game.functions import Game
from mccoco_gym.game.limits import WHOLE_EPISODE, ends_window
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import record, remembers, reordered
from mccoco_gym.jit.vectors import add, copy, dot, fill, multiply, scale, smallest, softmin

ROUNDING = 1e-9
"""A scaled value this near 0 counts as 0, so that rounding decides nothing."""
_RECENT = 0.05
"""The weight of the latest round among recent errors."""
_NOISE = 3 * _RECENT
"""Six times the share of their mean square that the mean of independent errors has."""
_AGILITY = 0.1
_MARGIN = 0.5
_WIDEST_MARGIN = 3.0
"""In standard deviations of a window's sum."""
_PENALTY = 4.0
_NEAR = 0.05
"""Points closer than this many diameters say little about curvature."""
VALUE, CURVATURE, ROUNDS, BIAS, VALUE_SQUARE, SLOPE_SQUARE, USUAL_PRICE, CLIPPED = range(8)


@reordered
def _errors(slope: Array, model: Array, bias: Array) -> tuple[float, float]:
    """Turn `slope` into the model's error, and average it into `bias`. Returns their squared lengths."""
    square = bias_square = 0.0
    for i in range(len(slope)):
        slope[i] -= model[i]
        bias[i] += _RECENT * (slope[i] - bias[i])
        square += slope[i] * slope[i]
        bias_square += bias[i] * bias[i]
    return square, bias_square


@record
@remembers("used settled facts slopes biases")
class Pacing(NamedTuple):
    """A forecast of one round's use of each constraint at x, with `u = x - centre`:

        facts[k, VALUE] + slopes[k] @ u + facts[k, CURVATURE] / 2 * |u|^2

    It is the mean of the tangents at the points played, and forgets as fast as its errors show a bias.
    Under a budget with room left, a constraint that has been slack forgets only while it uses more than
    forecast: its use is 0 in quiet spells, and forgetting then would repeat the violation after each.

    The kinks of `max(g, 0)` enter as the curvature that explains the use at the learners' own points.
    Tangents alone would send the play to far corners, where they understate the use.
    """

    on_average: Any
    signed: Any
    """Whether each use is `g`, as on average once it may be negative, or `max(g, 0)`."""
    n_signed: Integers
    windows: Integers
    horizon: int
    unfunded: bool
    """Whether there is no budget at all."""
    budgets: Array
    """In the user's units; 0 where there is none."""
    used: Array
    settled: Array
    """The use of finished windows; empty where there are no windows."""
    room: Array
    """Each scaled budget less all use so far; in a window, that window's share of it."""
    spare: Array
    """The violation that one round may have: the room, or infinity where later slack can undo it."""
    facts: Array
    slopes: Array
    biases: Array
    trials: Array
    """(2, K): the round's values at the learners' points."""
    offset: Array
    slope: Array
    factor: Array

    def started(self) -> bool:
        return bool(self.facts[0, ROUNDS] > 0)

    def all_signed(self) -> bool:
        return bool(self.n_signed[0] == len(self.signed))

    def is_windowed(self, k: int) -> bool:
        return bool(self.signed[k] and self.windows[k] < WHOLE_EPISODE)

    def left(self, k: int, t: int) -> int:
        """The rounds over which constraint k's room is spread. With no horizon, as many are left as were played."""
        left = max(self.horizon - t, 1) if self.horizon else t
        if self.is_windowed(k):
            in_window = int(self.windows[k] - t % self.windows[k])
            return min(left, in_window) if self.horizon else in_window
        return left

    def charge(self, game: Game, values: Array, t: int) -> None:
        may_be_negative, self.n_signed[0] = smallest(game.g.low) < 0, 0
        for k in range(len(values)):
            self.signed[k] = self.on_average[k] and may_be_negative
            self.n_signed[0] += self.signed[k]
            self.used[k] += values[k] if self.signed[k] else max(values[k], 0.0)
            budget = self.budgets[k] * game.g.inverse_scale[k]
            if len(self.settled) and ends_window(t, self.windows[k]):
                self.used[k] = self.settled[k] = max(self.used[k], self.settled[k])
            self.room[k] = budget - self.used[k]
            if self.is_windowed(k):
                self.room[k] = self.window_share(k, budget - self.settled[k], t) - (self.used[k] - self.settled[k])
            self.spare[k] = math.inf if self.signed[k] else self.room[k]

    def window_share(self, k: int, unspent: float, t: int) -> float:
        """The open window's part of the budget. Past excess cannot be repaid, so it sets a safety margin instead."""
        window = self.windows[k]
        if unspent >= 0:
            return float(unspent / ((self.horizon - t if self.horizon else t) // window + 1))
        return max(
            unspent / math.sqrt(t / window + 1), -_WIDEST_MARGIN * math.sqrt(self.facts[k, VALUE_SQUARE] * window)
        )

    def rescale(self, f_ratio: float, g_ratios: Array) -> None:
        multiply(self.settled, g_ratios)
        for k, ratio in enumerate(g_ratios):
            self.used[k] *= ratio
            scale(self.slopes[k], ratio)
            scale(self.biases[k], ratio)
            for fact in (VALUE, CURVATURE, BIAS):
                self.facts[k, fact] *= ratio
            for fact in (VALUE_SQUARE, SLOPE_SQUARE):
                self.facts[k, fact] *= ratio * ratio
            self.facts[k, USUAL_PRICE] *= f_ratio / ratio

    def learn(self, game: Game, g: Array, x: Array, centre: Array, values: Array, spread: float) -> None:
        """Take in the round's constraints, which have these values at `x`.

        `spread` sums the squared distances from `x` to the learners' points.
        """
        offset, slope, functions = self.offset, self.slope, game.g
        copy(offset, x)
        add(offset, -1.0, centre)
        half_square = dot(offset, offset) / 2
        for k in range(len(g)):
            facts, model = self.facts[k], self.slopes[k]
            used, value, kinks = self.signed[k] or values[k] > -ROUNDING, 0.0, 0.0
            for who in range(0 if self.signed[k] else 2):
                kinks += max(self.trials[who, k], 0.0) - used * self.trials[who, k]
            curvature = 2 * kinks / (spread + (_NEAR * game.domain.diameter) ** 2)
            fill(slope, 0.0)
            if used:
                value = values[k]
                functions.add_gradient(slope, 1.0, g, x, k)
                curvature += functions.curvature(g, k)
            else:
                facts[CLIPPED] = 1.0
            if curvature > 0:
                add(slope, -curvature, offset)
            error = value - facts[VALUE] - dot(offset, model) - facts[CURVATURE] * half_square
            gain = 1.0
            if facts[ROUNDS] > 0:
                square, bias_square = _errors(slope, model, self.biases[k])
                facts[BIAS] += _RECENT * (error - facts[BIAS])
                facts[VALUE_SQUARE] += _RECENT * (error * error - facts[VALUE_SQUARE])
                facts[SLOPE_SQUARE] += _RECENT * (square - facts[SLOPE_SQUARE])
                of_value = facts[BIAS] ** 2 / (facts[VALUE_SQUARE] + ROUNDING**2)
                of_slope = bias_square / (facts[SLOPE_SQUARE] + (ROUNDING / game.domain.diameter) ** 2)
                gain = 1 / (facts[ROUNDS] + 1)
                if not facts[CLIPPED] or self.room[k] <= ROUNDING or facts[BIAS] > ROUNDING:
                    gain = max(gain, _AGILITY * (max(of_value, of_slope) - _NOISE))
            facts[ROUNDS] = 1 / gain
            add(model, gain, slope)
            facts[VALUE] += gain * (error - dot(offset, slope) - (curvature - facts[CURVATURE]) * half_square)
            facts[CURVATURE] += gain * (curvature - facts[CURVATURE])

    def overdraft(self) -> float:
        return max(-smallest(self.spare), 0.0)

    def allowance(self, k: int, t: int, overdraft: float) -> float:
        """Constraint k's use per round. Where use cannot be undone, the largest overdraft is free for all.

        With no budget, two standard errors are free too, or it would pay any price to chase noise.
        """
        noise, left = math.sqrt(self.facts[k, VALUE_SQUARE]), self.left(k, t)
        room = float(self.room[k] - _MARGIN * noise * math.sqrt(left))
        if self.signed[k]:
            return room / left
        return max(room + overdraft, 0.0) / left + self.unfunded * 2 * noise / math.sqrt(t)

    def ceiling(self, k: int, t: int) -> float:
        """The most cost worth paying now to save a unit of use that a cheaper round could make up for.

        It rises with the square of a debt that noise does not explain.
        """
        debt = max(-self.room[k], 0.0) ** 2 / (self.facts[k, VALUE_SQUARE] * t + ROUNDING**2)
        return float((1 + 2 * self.facts[k, USUAL_PRICE]) * (1 + debt))

    def penalty(self, game: Game, g: Array, x: Array, who: int) -> float:
        """The violation at a learner's point as a cost: at its usual price, and more where overdrawn for good."""
        values, overdraft, result = self.trials[who], self.overdraft(), 0.0
        game.g.values_at(values, g, x)
        if overdraft > ROUNDING:
            softmin(self.factor, 1 / math.sqrt(1 + overdraft), self.spare)
        for k in range(len(g)):
            surcharge = _PENALTY * self.factor[k] if self.spare[k] < -ROUNDING else 0.0
            if not self.signed[k]:
                result += (min(self.facts[k, USUAL_PRICE], _PENALTY) + surcharge) * max(values[k], 0.0)
        return result


def pacing(problem: Problem) -> Pacing:
    count, dim = problem.n_constraints, problem.dim
    return Pacing(
        on_average=problem.limits["window"] > 1,
        signed=np.zeros(count, bool),
        n_signed=np.zeros(1, np.int64),
        windows=problem.limits["window"].copy(),
        horizon=problem.horizon or 0,
        unfunded=problem.budgets is None or not problem.budgets.any(),
        budgets=problem.limits["budget"].copy(),
        used=np.zeros(count),
        settled=np.zeros(count if problem.window else 0),
        room=np.zeros(count),
        spare=np.zeros(count),
        facts=np.zeros((count, 8)),
        slopes=np.zeros((count, dim)),
        biases=np.zeros((count, dim)),
        trials=np.zeros((2, count)),
        offset=np.zeros(dim),
        slope=np.zeros(dim),
        factor=np.zeros(count),
    )
