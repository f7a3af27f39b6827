"""The prices of the limits on the whole episode, and the mixture of passes that keeps those limits."""

import contextlib
import itertools
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array, Integers
from mccoco_gym.comparator import oracles
from mccoco_gym.comparator.highs import ComparatorError, LinearProgram, Sparse
from mccoco_gym.comparator.sequence.chunks import Chunks, n_points, windowed
from mccoco_gym.game.episode import Episode
from mccoco_gym.game.problem import Problem

AIM = 1e-7
"""The gap between the mixture's mean scaled cost and the lower bound at which the search stops."""
_LAST_GAP = 1e-6
"""The gap that it accepts where the solvers can go no further."""
_HIGHEST_PRICES = (1e4, 1e8)
_PENALTIES = (1e6, 1e5, 1e4)
"""Weights of the largest scaled excess against the cost. A heavy one finds the least excess, and blurs the cost."""
_GROUPS = 24
_MAX_PASSES = 1000
_MAX_WINDOW_NUMBERS = 10**8


def check_windows(problem: Problem) -> None:
    """Refuse windows for which the best sequence cannot be found."""
    ks = windowed(problem, problem.horizon or 0)
    windows = np.unique(problem.limits["window"][ks]).tolist()
    for short, long in itertools.pairwise(windows):
        if long % short:
            raise ValueError(f"score_dynamic needs windows that nest, but {short} does not divide {long}")
    if windows:
        per_round = (problem.n_constraints + 1) * (problem.g_shape[1] + 2 * n_points(len(ks))) + len(
            ks
        ) ** 2 // windows[0]
        name = "with score_dynamic, the longest window times the numbers kept for a round"
        checks.integer(name, windows[-1] * per_round, 1, _MAX_WINDOW_NUMBERS)


class Sequence(NamedTuple):
    costs: Array
    """Its total cost up to each mark, in the user's units."""
    excess: float
    """The largest, scaled, as a mean over the rounds."""


def best_sequence(episode: Episode, problem: Problem, marks: Integers, is_feasible: bool) -> Sequence:
    """The cheapest sequence with no excess, else the cheapest of those with the least.

    Args:
        problem: The episode's, with scales that suit its usual rounds.
        marks: Numbers of rounds, of which the last is the horizon.
        is_feasible: Whether some sequence is known to have no excess.
    """
    is_strict = oracles.by_window(problem, episode.horizon)
    if found := _Search(episode, problem, marks, is_strict).run(_HIGHEST_PRICES[0]):
        return found
    nearest = None if is_feasible else _least_excess(episode, problem, marks)
    if nearest and nearest.excess > 1e-8:
        return nearest
    found = _Search(episode, problem, marks, is_strict).run(_HIGHEST_PRICES[1])
    if found := found or nearest:
        return found
    raise ComparatorError("the solvers failed on this episode's best sequence; leave score_dynamic out")


def _least_excess(episode: Episode, problem: Problem, marks: Integers) -> Sequence | None:
    """Minimise the cost plus a penalty on the largest excess: the lightest that does as well as the heaviest."""
    least = None
    for penalty in _PENALTIES:
        with contextlib.suppress(ComparatorError):
            found = _Search(episode, problem, marks, np.zeros(problem.n_constraints, bool), penalty).run(np.inf)
            if least and not (found and found.excess <= least.excess + 1e-10):
                break
            least = found
    return least


class _Search:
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

    def run(self, highest: float) -> Sequence | None:
        """None where a limit is still broken at the highest price."""
        prices, gap = (
            np.full(len(self.budgets), self.penalty / max(self.ratios.sum(), 1)),
            1.0 if len(self.budgets) else 0.0,
        )
        self.caps[:] = np.inf if self.penalty else 1.0
        best, bound, stalls, aim = prices, -np.inf, 0, AIM + 1e-11 * self.penalty
        for passes in range(_MAX_PASSES):
            if (found := self.offer(prices, highest, max(min(gap, 1e-2) / 30, aim / 3))) is None:
                return None
            best, bound = (prices, found) if found > bound else (best, bound)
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
                if gap <= (aim + 1e-13 * size if stalls < 8 else _LAST_GAP + 1e-9 * size):
                    return self.sequence(mixture.point)
            if (self.caps[is_overdrawn] >= highest).any():
                return None
            self.caps[is_overdrawn] *= 4 if gap < 0.01 * self.caps.max() or passes < 3 else 1.5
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
