"""The prices of the limits on the whole episode, and the mixture of passes that keeps those limits."""

from typing import Any, NamedTuple

import numpy as np

from mccoco_gym.checks import Array, Integers
from mccoco_gym.comparator.highs import ComparatorError, LinearProgram, Sparse
from mccoco_gym.comparator.sequence.chunks import Chunks
from mccoco_gym.game.episode import Episode
from mccoco_gym.game.problem import Problem

AIM = 1e-7
"""The gap between the mixture's mean scaled cost and the lower bound at which the search stops."""
_LAST_GAP = 1e-6
"""The gap that it accepts where the solvers can go no further."""
_GROUPS = 24
_MAX_PASSES = 1000


class Sequence(NamedTuple):
    costs: Array
    """Its total cost up to each mark, in the user's units."""
    excess: float
    """The largest, scaled, as a mean over the rounds."""


class _Master:
    """The linear program that mixes the offers for each group of rounds, in means over the episode.

    Its columns are the largest excess, an overdraft for each limit, and the offers. The excess costs `penalty`, and is
    0 without one. An overdraft costs its cap, which keeps the first prices from being wild.
    """

    def __init__(self, budgets: Array, ratios: Array, n_groups: int, penalty: float) -> None:
        self.program, limits = LinearProgram(), np.arange(len(budgets))
        self.unit = max(penalty / 1e3, 1.0)
        """HiGHS sees costs in these, since its tolerances are absolute."""
        self.caps = np.full(len(budgets), 10 * penalty or 1.0)
        self.program.add_rows(-np.inf, budgets)
        self.program.add_rows(1, np.ones(n_groups))
        excess = Sparse.of(-ratios[None])
        self.program.add_columns(np.array([penalty / self.unit]), 0, np.inf if penalty else 0, excess)
        self.overdrafts = self.program.add_columns(self.caps, 0, np.inf, Sparse(limits, limits, -np.ones(len(limits))))

    def add(self, costs: Array, uses: Array) -> None:
        """One offer for each group."""
        entries = Sparse.of(np.column_stack([uses.clip(-1e9), np.eye(len(costs))]))
        self.program.add_columns(costs / self.unit, 0, np.inf, entries)

    def solve(self) -> "_Mixture":
        self.program.set_costs(self.overdrafts, self.caps / self.unit)
        if (found := self.program.solve()) is None:
            raise ComparatorError("HiGHS found no mixture, though overdrafts allow any")
        (point, value, duals), count = found, len(self.caps)
        prices = duals[:count].clip(0) * self.unit
        return _Mixture(value * self.unit, point[0], point[self.overdrafts] > 1e-12, point[1 + count :], prices)


class _Mixture(NamedTuple):
    value: float
    excess: float
    is_overdrawn: Any
    weights: Array
    prices: Array


class Search:
    """The rounds are cut into groups, and each pass offers a cost and uses for each, at the master's latest prices.

    A limit that `is_strict` has no such price. It is charged so much that no offer uses any of it.
    """

    def __init__(
        self, episode: Episode, problem: Problem, marks: Integers, is_strict: Any, penalty: float = 0.0
    ) -> None:
        self.chunks, self.problem, self.marks = Chunks(episode, problem, is_strict), problem, marks
        self.horizon, self.is_strict, self.penalty = episode.horizon, is_strict, penalty
        windows = -(-self.horizon // self.chunks.length)
        self.groups = np.unique(np.arange(_GROUPS) * windows // _GROUPS) * self.chunks.length
        self.bins = np.union1d(self.groups, marks[:-1])
        """The first rounds of the groups, and of the stretches whose costs are kept."""
        self.offered_costs: list[Array] = []
        self.budgets = (problem.limits["budget"] / problem.g_scale / self.horizon)[~is_strict]
        ratios = episode.hindsight.g_scale / problem.g_scale  # Excesses are compared under the episode's scales.
        self.ratios = (ratios / ratios.min()).clip(max=1e9)[~is_strict]
        self.master = _Master(self.budgets, self.ratios, len(self.groups), penalty)

    def run(self, highest: float, usual: float) -> Sequence | None:
        """None where a limit is still broken at the highest price.

        `usual` is the size of a usual scaled cost. The gap is measured against that, or the mean cost if it is larger.
        """
        best = prices = np.full(len(self.budgets), self.penalty / max(self.ratios.sum(), 1))
        gap, bound, stalls, unit, caps = float(len(prices) > 0), -np.inf, 0, usual, self.master.caps
        for passes in range(_MAX_PASSES):
            aim = AIM * unit + 1e-11 * self.penalty + 1e-14
            if (found := self.offer(prices, highest, max(min(gap, 1e-2) / 30, aim / 3))) is None:
                return None
            best, bound = (prices, found) if found > bound else (best, bound)
            unit, mixture = min(max(usual, abs(bound)), 1.0), self.master.solve()
            gap, stalls = mixture.value - bound, stalls + 1 if mixture.value - bound > 0.999 * gap else 0
            prices, size = mixture.prices, self.penalty + abs(bound)
            if mixture.is_overdrawn.any():
                if caps[mixture.is_overdrawn].max() >= highest:
                    return None
                caps[mixture.is_overdrawn] *= 4 if gap < 0.01 * caps.max() or passes < 3 else 1.5
            elif gap <= (aim + 1e-13 * size if stalls < 8 else _LAST_GAP * unit + 1e-9 * size):
                return self.sequence(mixture)
            elif stalls > 30:
                break
            elif stalls % 2 == 0:  # Prices near the best so far gain more than the master's own, which swing.
                prices = (prices + best) / 2
        raise ComparatorError(f"the best sequence's cost may be {gap:.1e} scales a round too high")

    def offer(self, prices: Array, highest: float, tolerance: float) -> float | None:
        """Make a pass at these prices. Returns its lower bound, or None where a strict limit is broken."""
        charges = np.full(len(self.is_strict), highest * (1 + prices.sum()))
        charges[~self.is_strict] = prices
        costs, totals, bound = np.zeros(len(self.bins)), np.zeros((len(self.groups), 1 + len(charges))), 0.0
        for start, outcomes, least in self.chunks.solve(charges, tolerance):
            fines = outcomes[:, 1:] @ (charges * self.is_strict)
            if fines.sum() > 10 * tolerance * len(outcomes):
                return None
            _add_stretches(costs, self.bins, start, outcomes[:, 0])
            outcomes[:, 0] += fines
            _add_stretches(totals, self.groups, start, outcomes / self.horizon)
            bound += least / self.horizon
        self.offered_costs.append(costs)
        self.master.add(totals[:, 0], totals[:, 1:][:, ~self.is_strict])
        return float(bound - prices @ self.budgets)

    def sequence(self, mixture: _Mixture) -> Sequence:
        weights = mixture.weights.reshape(len(self.offered_costs), -1)
        weights = (weights / weights.sum(axis=0))[:, np.searchsorted(self.groups, self.bins, "right") - 1]
        costs = (weights * self.offered_costs).sum(axis=0).cumsum()
        return Sequence(costs[np.searchsorted(self.bins, self.marks) - 1] * self.problem.f_scale, mixture.excess)


def _add_stretches(sums: Array, firsts: Integers, start: int, rounds: Array) -> None:
    """Add the rounds from `start` to the sums of the stretches that begin at `firsts`."""
    low, high = np.searchsorted(firsts, [start, start + len(rounds) - 1], "right")
    sums[low - 1 : high] += np.add.reduceat(rounds, (firsts[low - 1 : high] - start).clip(0))
