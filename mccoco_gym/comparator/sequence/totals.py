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


class Search:
    """The rounds are cut into groups, and each pass offers a cost and uses for each. A linear program mixes them.

    Its columns are the largest excess, an overdraft for each limit, and the offers. An overdraft costs a cap, which
    keeps the first prices from being wild and grows when it binds.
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
        self.budgets = (problem.limits["budget"] / problem.g_scale / self.horizon)[~is_strict]
        ratios = episode.hindsight.g_scale / problem.g_scale  # Excesses are compared under the episode's scales.
        self.ratios = (ratios / ratios.min()).clip(max=1e9)[~is_strict]
        self.caps, self.unit = np.full(len(self.budgets), 1.0), max(penalty / 1e3, 1.0)
        self.offers: list[tuple[Array, Array]] = []
        self.program, count = LinearProgram(), len(self.budgets)
        self.program.add_rows(-np.inf, self.budgets, Sparse.of(np.zeros((0, 0))))
        self.program.add_rows(1, np.ones(len(self.groups)), Sparse.of(np.zeros((0, 0))))
        self.program.add_columns(
            np.array([penalty / self.unit]), 0, np.inf if penalty else 0, Sparse.of(-self.ratios[None])
        )
        self.overdrafts = self.program.add_columns(
            self.caps / self.unit, 0, np.inf, Sparse(np.arange(count), np.arange(count), -np.ones(count))
        )

    def run(self, highest: float, usual: float) -> Sequence | None:
        """None where a limit is still broken at the highest price.

        `usual` is the size of a usual scaled cost. The gap is measured against that, or the mean cost if it is larger.
        """
        prices, gap = (
            np.full(len(self.budgets), self.penalty / max(self.ratios.sum(), 1)),
            1.0 if len(self.budgets) else 0.0,
        )
        self.caps[:] = np.inf if self.penalty else 1.0
        best, bound, stalls, unit = prices, -np.inf, 0, usual
        for passes in range(_MAX_PASSES):
            aim = AIM * unit + 1e-11 * self.penalty + 1e-14
            if (found := self.offer(prices, highest, max(min(gap, 1e-2) / 30, aim / 3))) is None:
                return None
            best, bound = (prices, found) if found > bound else (best, bound)
            unit = min(max(usual, abs(bound)), 1.0)
            self.program.set_costs(self.overdrafts, np.minimum(self.caps, 10 * self.penalty or np.inf) / self.unit)
            if (mixture := self.program.solve()) is None:
                break
            duals, is_overdrawn = (
                mixture.duals[: len(prices)].clip(0) * self.unit,
                mixture.point[self.overdrafts] > 1e-12,
            )
            gap, before = mixture.value * self.unit - bound, gap
            stalls = stalls + 1 if gap > 0.999 * before else 0
            if not is_overdrawn.any():
                size = self.penalty + abs(bound)
                if gap <= (aim + 1e-13 * size if stalls < 8 else _LAST_GAP * unit + 1e-9 * size):
                    return self.sequence(mixture.point)
            if (self.caps[is_overdrawn] >= highest).any():
                return None
            self.caps[is_overdrawn] *= 4 if gap < 0.01 * self.caps.max(initial=0) or passes < 3 else 1.5
            prices = duals if stalls % 2 or is_overdrawn.any() else (duals + best) / 2
            if stalls > 30 and not is_overdrawn.any():
                break
        raise ComparatorError(
            f"the best sequence was not certified: its cost may be {gap:.1e} scales a round too high. "
            "Leave score_dynamic out"
        )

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
            _add_stretches(totals, self.groups, start, outcomes)
            bound += least
        self.offers.append((costs, totals))
        uses = totals[:, 1:][:, ~self.is_strict].clip(-1e9 * self.horizon) / self.horizon
        entries = Sparse.of(np.column_stack([uses, np.eye(len(totals))]))
        self.program.add_columns(totals[:, 0] / self.horizon / self.unit, 0, np.inf, entries)
        return float(bound / self.horizon - prices @ self.budgets)

    def sequence(self, solution: Array) -> Sequence:
        weights = solution[1 + len(self.budgets) :].reshape(len(self.offers), -1)
        weights = (weights / weights.sum(axis=0))[:, np.searchsorted(self.groups, self.bins, "right") - 1]
        costs = (weights * [costs for costs, _ in self.offers]).sum(axis=0).cumsum()
        return Sequence(costs[np.searchsorted(self.bins, self.marks) - 1] * self.problem.f_scale, float(solution[0]))


def _add_stretches(sums: Array, firsts: Integers, start: int, rounds: Array) -> None:
    """Add the rounds from `start` to the sums of the stretches that begin at `firsts`."""
    low, high = np.searchsorted(firsts, [start, start + len(rounds) - 1], "right")
    sums[low - 1 : high] += np.add.reduceat(rounds, (firsts[low - 1 : high] - start).clip(0))
