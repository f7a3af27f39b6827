"""The best points for a run of whole windows, at given prices of the episode's totals."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym.checks import Array, Integers
from mccoco_gym.comparator.sequence.hard_rounds import solve_hard_round
from mccoco_gym.comparator.sequence.mixing import Mixer
from mccoco_gym.comparator.sequence.rounds import ROUNDING, Descent, Terms, solve_rounds
from mccoco_gym.game.episode import Episode
from mccoco_gym.game.problem import Problem
from mccoco_gym.game.rounds import Block
from mccoco_gym.jit import Kernel, record
from mccoco_gym.jit.vectors import add, copy, dot, fill, scale, total

_MAX_SWEEPS = 300
_LEAST_CAP, _CAP_GROWTH = 0.5, 6.0
"""Prices from a few points are wild, so each is held below a cap that grows only when it binds."""


def windowed(problem: Problem, horizon: int) -> Integers:
    """The constraints whose windows need prices of their own, the shortest first."""
    windows = problem.limits["window"]
    [found] = np.nonzero((windows > 1) & (windows < horizon) & (not problem.g.ridge))
    return found[np.argsort(windows[found], kind="stable")]


def n_points(n_windowed: int) -> int:
    """The points kept for each round."""
    return min(n_windowed, 8) + 6


@record
class Candidates(NamedTuple):
    """What the points found for each round of a chunk cost and use, and their best mixture so far."""

    outcomes: Array
    """(n, points, 1 + K)."""
    weights: Array
    counts: Integers
    mixtures: Array
    """(n, 1 + K). A window's excess stands at its first round, as that constraint's use."""
    prices: Array
    """(n, K): those at which each round is solved next."""
    caps: Array
    """(longest windows, rows of the mixer), like `row_prices`."""
    row_prices: Array
    is_open: Any
    """Whether each row of the window at hand may have a price."""

    def admit(self, t: int, outcome: Array, tolerance: float) -> None:
        """Keep an outcome that beats the others at the round's prices."""
        outcomes, weights, count = self.outcomes[t], self.weights[t], self.counts[t]
        value = outcome[0] + dot(self.prices[t], outcome[1:])
        for j in range(count):
            if outcomes[j, 0] + dot(self.prices[t], outcomes[j, 1:]) <= value + tolerance:
                return
        if count == len(weights):  # Merge the two lightest, which keeps the present mixture within reach.
            for last in (count - 1, count - 2):
                lightest = last
                for j in range(last):
                    lightest = j if weights[j] < weights[lightest] else lightest
                weights[lightest], weights[last] = weights[last], weights[lightest]
                for i in range(len(outcome)):
                    outcomes[lightest, i], outcomes[last, i] = outcomes[last, i], outcomes[lightest, i]
            count -= 1
            share = weights[count] / (weights[count] + weights[count - 1])
            scale(outcomes[count - 1], 1 - share)
            add(outcomes[count - 1], share, outcomes[count])
        copy(outcomes[count], outcome)
        self.counts[t] = count + 1

    def mix(self, mixer: Mixer, i: int, ks: Integers, charges: Array, tolerance: float) -> None:
        """Find the best mixture in longest window `i`, and its prices. `charges` are those of the totals."""
        first = i * len(mixer.places)
        counts = self.counts[first : first + len(mixer.places)]
        highest = mixer.direction
        fill(highest, 0.0)
        for t, count in enumerate(counts):
            outcomes = self.outcomes[first + t]
            for q, k in enumerate(ks):
                self.prices[first + t, k], most = 0.0, outcomes[0, 1 + k]
                for j in range(count):
                    most = max(most, outcomes[j, 1 + k])
                highest[mixer.places[t, q]] += most
        for r, q in enumerate(mixer.kinds):
            # A window that no mixture can break, as under a huge "no limit" number, has a price of exactly 0.
            self.is_open[r] = highest[r] > 0 and charges[ks[q]] > 0
            mixer.caps[r] = min(self.caps[i, r], charges[ks[q]]) if self.is_open[r] else 1.0
        for t, count in enumerate(counts):
            for j in range(count):
                outcome = self.outcomes[first + t, j]
                mixer.costs[t, j] = outcome[0] + dot(self.prices[first + t], outcome[1:])
                for q, k in enumerate(ks):
                    mixer.uses[t, j, q] = outcome[1 + k] * self.is_open[mixer.places[t, q]]
        copy(mixer.prices, self.row_prices[i])
        mixer.solve(self.weights[first : first + len(counts)], counts, tolerance * len(counts))
        for r, price in enumerate(mixer.prices):
            self.row_prices[i, r] = price * self.is_open[r]
            if self.row_prices[i, r] > 0.4 * self.caps[i, r]:  # Above half its cap, the mixture breaks the window.
                self.caps[i, r] *= _CAP_GROWTH

    def settle(self, mixer: Mixer, i: int, ks: Integers, is_strict: Any) -> None:
        """Write the mixtures of longest window `i`, and its rounds' prices."""
        first, sums = i * len(mixer.places), mixer.direction
        counts = self.counts[first : first + len(mixer.places)]
        fill(sums, 0.0)
        for t, count in enumerate(counts):
            mixture, weights = self.mixtures[first + t], self.weights[first + t, :count]
            fill(mixture, 0.0)
            for j in range(count):
                add(mixture, weights[j] / total(weights), self.outcomes[first + t, j])
            for q, k in enumerate(ks):
                r = mixer.places[t, q]
                sums[r] += mixture[1 + k]
                mixture[1 + k], self.prices[first + t, k] = 0.0, self.row_prices[i, r]
        for r, q in enumerate(mixer.kinds):
            if sums[r] > ROUNDING * is_strict[1 + ks[q]]:
                self.mixtures[first + mixer.starts[r], 1 + ks[q]] = sums[r]


@Kernel
def _improve(
    candidates: Candidates,
    mixer: Mixer,
    outcomes: Array,
    which: Integers,
    ks: Integers,
    charges: Array,
    is_strict: Any,
    tolerances: Array,
) -> None:
    """Take in new outcomes for the rounds of the longest windows in `which`, and mix each anew."""
    length = len(mixer.places)
    for i in which:
        for t in range(i * length, min((i + 1) * length, len(outcomes))):
            candidates.admit(t, outcomes[t], 0.01 * tolerances[i])
        candidates.mix(mixer, i, ks, charges, tolerances[i])
        candidates.settle(mixer, i, ks, is_strict)


class Chunks:
    """Solves an episode under the scales of `problem`. The use of a constraint that `is_strict` must be 0."""

    def __init__(self, episode: Episode, problem: Problem, is_strict: Any) -> None:
        self.episode, self.problem = episode, problem
        self.descent = Descent.start(problem, Terms.of(problem, is_strict))
        self.ks = windowed(problem, episode.horizon)
        self.mixer = Mixer.start(problem.limits["window"][self.ks], n_points(len(self.ks))) if len(self.ks) else None
        self.length = len(self.mixer.places) if self.mixer else 1
        """Of the longest window."""

    def solve(self, charges: Array, tolerance: float) -> Iterator[tuple[int, Array, float]]:
        """One pass. Yields a first round, each round's cost and uses, and a lower bound on their charged sum."""
        for start, f, g in self._blocks():
            count = len(f)
            points, prices = np.tile(self.problem.domain.centre, (count, 1)), np.tile(charges, (count, 1))
            if self.mixer:
                yield start, *self._mixed(self.mixer, points, f, g, prices, tolerance)
            else:
                outcomes, values = np.empty((count, 1 + len(charges))), np.empty((count, 2))
                self._solve_rounds(outcomes, values, points, f, g, prices, np.arange(count), tolerance)
                yield start, outcomes, float(values[:, 1].sum())

    def _blocks(self) -> Iterator[Block]:
        """The episode in blocks of whole longest windows."""
        start, held = 0, list[Block]()
        for block in self.episode.blocks(keep=True):
            stop = block.start + len(block.f)
            count = stop - start if stop == self.episode.horizon else (stop - start) // self.length * self.length
            if count == len(block.f) and not held:
                yield block
            else:
                held.append(Block(block.start, block.f.copy(), block.g.copy()))  # `rounds` may reuse a buffer.
                if count:
                    f, g = np.concatenate([each.f for each in held]), np.concatenate([each.g for each in held])
                    yield Block(start, f[:count], g[:count])
                    held = [Block(start + count, f[count:], g[count:])] if count < len(f) else []
            start += count

    def _solve_rounds(
        self,
        outcomes: Array,
        values: Array,
        points: Array,
        f: Array,
        g: Array,
        prices: Array,
        which: Integers,
        tolerance: float,
    ) -> None:
        self.problem.call(solve_rounds, self.descent, outcomes, values, points, f, g, prices, which, tolerance)
        gaps = values[which, 0] - values[which, 1]
        for t in which[~(gaps <= 100 * tolerance + 1e-9 * abs(values[which, 0]) + 1e-10 * prices[which].sum(axis=1))]:
            outcomes[t], values[t] = solve_hard_round(self.episode, self.problem, self.descent, f[t], g[t], prices[t])

    def _mixed(
        self, mixer: Mixer, points: Array, f: Array, g: Array, prices: Array, tolerance: float
    ) -> tuple[Array, float]:
        (count, width), charges = (len(f), 1 + prices.shape[1]), prices[0].copy()
        starts, room = np.arange(0, count, self.length), mixer.costs.shape[1]
        lengths, rows = np.diff(starts, append=count), (len(starts), len(mixer.caps))
        prices[:, self.ks] = 0.0
        found = Candidates(
            outcomes=np.empty((count, room, width)),
            weights=np.empty((count, room)),
            counts=np.zeros(count, int),
            mixtures=np.zeros((count, width)),
            prices=prices,
            caps=np.full(rows, _LEAST_CAP),
            row_prices=np.zeros(rows),
            is_open=np.zeros(rows[1], bool),
        )
        outcomes, values = np.empty((count, width)), np.empty((count, 2))
        bounds, is_open = np.full(len(starts), -np.inf), np.ones(len(starts), bool)
        aims = np.full(len(starts), 1e-3)
        for _ in range(_MAX_SWEEPS):
            which = np.flatnonzero(np.repeat(is_open, lengths))
            before = found.mixtures @ np.append(1, charges)
            self._solve_rounds(outcomes, values, points, f, g, prices, which, tolerance / 4)
            bounds = np.maximum(bounds, np.add.reduceat(values[:, 1], starts))
            gaps = (
                (np.add.reduceat(before, starts) - bounds) / lengths
                if found.counts[0]
                else np.full(len(starts), np.inf)
            )
            is_open = gaps > tolerance + 1e-13 * abs(bounds) / lengths
            if not is_open.any():
                break
            aims = np.minimum(gaps / 100, aims / 2).clip(1e-13)
            _improve(
                found, mixer, outcomes, np.flatnonzero(is_open), self.ks, charges, self.descent.terms.is_strict, aims
            )
        return found.mixtures, float(bounds.sum())
