"""Passes over an episode, which give the values of its functions at a point and lower models of them.

Solvers work on `u`, with `x = origin + stretch * u` (see `Region`), and on scaled values.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from mccoco_gym.checks import Array, Integers
from mccoco_gym.comparator.region import Region
from mccoco_gym.game.episode import KEPT_NUMBERS, Episode
from mccoco_gym.game.functions import Functions
from mccoco_gym.game.problem import Problem
from mccoco_gym.game.rounds import Block
from mccoco_gym.jit import Kernel, compiled
from mccoco_gym.jit.vectors import fill

_ROUNDING = 1e-14
"""A round whose whole size is a smaller share of its constraint's scale is taken for rounding."""


class Cuts(NamedTuple):
    """Lower models `value + slope @ (u - at) + curvature / 2 * |stretch * (u - at)|^2`, one a row."""

    at: Array
    values: Array
    slopes: Array
    curvatures: Array

    def take(self, rows: object) -> "Cuts":
        index = np.asarray(rows)
        return Cuts(self.at, self.values[index], self.slopes[index], self.curvatures[index])

    def scaled(self, factor: Array | float, minus: Array | float = 0.0) -> "Cuts":
        """The models of `factor * (function - minus)`."""
        return Cuts(self.at, factor * (self.values - minus), (factor * self.slopes.T).T, factor * self.curvatures)


class Oracle(Protocol):
    """Convex functions of `u`."""

    exact: bool
    """Whether a cut equals its function everywhere."""

    def cuts(self, u: Array) -> Cuts:
        """Cuts at `u`, whose largest value is the largest of all the functions."""

    def tracked(self, u: Array) -> Cuts:
        """Cuts of the functions that have mattered so far, in a fixed order."""


@Kernel
def _add_rounds(
    functions: Functions,
    sums: Array,
    slopes: Array,
    curvatures: Array,
    rounds: Array,
    x: Array,
    clip: bool,
    scratch: Array,
) -> None:
    """Add the values, gradients and curvatures over (n, m, p) `rounds`; with `clip`, of the positive parts."""
    for t in range(len(rounds)):
        functions.values_at(scratch, rounds[t], x)
        for k in range(len(sums)):
            if not clip or scratch[k] > 0 or functions.low[k] >= 0:
                sums[k] += scratch[k]
                functions.add_gradient(slopes[k], 1.0, rounds[t], x, k)
                curvatures[k] += functions.curvature(rounds[t], k)


@compiled
def _own_size(value: float, gradient: Array, x: Array, widths: Array) -> float:
    """What one round's scaled constraint is measured against: its own size, where that is below the scale.

    It is never less than the size of the terms at `x`, whose rounding no solver can undercut.
    """
    terms = reach = abs(value)
    for i in range(len(x)):
        terms += abs(gradient[i] * x[i])
        reach += abs(gradient[i] * widths[i])
    return max(terms, min(reach, 1.0)) if reach > _ROUNDING else 1.0


@Kernel
def _find_worst(
    functions: Functions,
    worst: Array,
    params: Array,
    rounds: Array,
    start: int,
    x: Array,
    widths: Array,
    scratch: Array,
) -> None:
    """Keep the worst round and its parameters, for each constraint in each residue class of rounds."""
    values, gradient = scratch[len(x) :], scratch[: len(x)]
    for t in range(len(rounds)):
        functions.values_at(values, rounds[t], x)
        slot = (start + t) % len(worst)
        for k, value in enumerate(values):
            if value > 0:
                fill(gradient, 0.0)
                functions.add_gradient(gradient, 1.0, rounds[t], x, k)
                value /= _own_size(value, gradient, x, widths)
            if value > worst[slot, k]:
                worst[slot, k] = value
                for j in range(rounds.shape[2]):
                    params[slot, k, j] = rounds[t, k, j]


@Kernel
def _own_sizes(out: Array, values: Array, slopes: Array, x: Array, widths: Array) -> None:
    for i in range(len(out)):
        out[i] = _own_size(values[i], slopes[i], x, widths)


class Reader:
    """An episode in the solvers' coordinates, under the scales and the domain of `problem`."""

    def __init__(self, episode: Episode, problem: Problem) -> None:
        self.episode, self.problem = episode, problem
        self.region = Region.of(problem.domain)
        moving = self.region.stretch > 0
        self.shrink = np.divide(1, self.region.stretch, out=np.zeros(self.problem.dim), where=moving)
        self.centre = self.u(self.problem.domain.centre)

    def blocks(self) -> Iterable[Block]:
        """One of many passes over the episode."""
        return self.episode.blocks(keep=True)

    def x(self, u: Array) -> Array:
        return self.region.origin + self.region.stretch * u

    def u(self, x: Array) -> Array:
        return (x - self.region.origin) * self.shrink

    def inside(self, u: Array) -> Array:
        """A solver's point, rid of its small trespasses on the domain."""
        return self.u(self.problem.domain.project(self.x(u)))

    def sum(self, functions: Functions, pieces: Iterable[Array], u: Array, clip: bool) -> Cuts:
        """Cuts of each function's sum over an iterable of (n, m, p) arrays."""
        count, x = len(functions.inverse_scale), self.x(u)
        sums, curvatures, scratch = np.zeros((3, count))
        slopes = np.zeros((count, len(u)))
        entry = _add_rounds.bind(functions, sums, slopes, curvatures, slopes[None], x, clip, scratch)
        for rounds in pieces:
            entry(functions, sums, slopes, curvatures, rounds, x, clip, scratch)
        if not (np.isfinite(sums).all() and np.isfinite(slopes).all()):
            raise ValueError(f"the episode's functions are not finite at x={x}, a point of the domain")
        return Cuts(u, sums, slopes * self.region.stretch, curvatures)

    def rows(self, functions: Functions, ks: Integers, params: Array, u: Array) -> Cuts:
        """Cuts of single functions: `params[i]` under the scale of constraint `ks[i]`."""
        chosen = functions._replace(inverse_scale=functions.inverse_scale[ks], low=functions.low[ks])
        return self.sum(chosen, [params[None]], u, False)


class Cost:
    """The mean scaled cost."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.exact = reader, reader.problem.f.is_quadratic
        # The costs may be small enough to keep where the constraints are not, and SLSQP reads them often.
        small = reader.episode.horizon * reader.problem.f_shape[0] <= KEPT_NUMBERS
        self._kept = [np.concatenate([rounds.copy() for rounds in self._drawn()])] if small and not self.exact else []

    def _drawn(self) -> Iterable[Array]:
        return (block.f[:, None] for block in self.reader.blocks())

    def cuts(self, u: Array) -> Cuts:
        reader, rounds = self.reader, self._kept or self._drawn()
        return reader.sum(reader.problem.game.f, rounds, u, False).scaled(1 / reader.episode.horizon)

    tracked = cuts


class Excess:
    """Each constraint's scaled total minus its budget and `allowance`, over the square root of the horizon.

    The root keeps a fixed tolerance both far below any score and above the rounding of a long sum.
    """

    def __init__(self, reader: Reader, allowance: float = 0.0) -> None:
        problem = reader.problem
        self.reader, self.functions = reader, problem.game.g
        self.clip = problem.benchmark != "average"
        self.kinked = self.clip & (self.functions.low < 0) & (problem.g.inner() is problem.g)
        self.exact = problem.g.is_quadratic and not self.kinked.any()
        self.factor = 1 / math.sqrt(reader.episode.horizon)
        budgets = 0.0 if problem.budgets is None else problem.budgets / problem.g_scale
        self.limits = budgets + allowance / self.factor

    def cuts(self, u: Array) -> Cuts:
        rounds = (block.g for block in self.reader.blocks())
        return self.reader.sum(self.functions, rounds, u, self.clip).scaled(self.factor, self.limits)

    tracked = cuts

    def near_kinks(self, u: Array, count: int) -> tuple[Cuts, Integers, Cuts]:
        """The totals split into `rest + sum of max(row, 0)`, over the `count` rows that are nearest to 0 at `u`.

        For affine constraints this model is exact wherever no other row changes sign, so it finishes
        what cuts alone would only approach. Returns `rest`, each row's constraint, and the rows.
        """
        problem, totals = self.reader.problem, self.cuts(u)
        x, shape = self.reader.x(u), problem.g_shape
        spread = np.abs(totals.slopes).sum(axis=1)
        relevant = self.kinked & (totals.values >= min(totals.values.max(), 0) - 0.05 * spread)
        gaps, ks, params = np.zeros(0), np.zeros(0, int), np.zeros((0, shape[1]))
        for block in self.reader.blocks():
            gap = np.where(relevant, abs(problem.g.value(block.g, x)) / problem.g_scale, np.inf)
            ts, found = np.nonzero(gap < (gaps.max() if len(gaps) == count else np.inf))
            gaps, ks = np.concatenate([gaps, gap[ts, found]]), np.concatenate([ks, found])
            keep = np.argsort(gaps, kind="stable")[:count]
            gaps, ks, params = gaps[keep], ks[keep], np.concatenate([params, block.g[ts, found]])[keep]
        rows = self.reader.rows(self.functions, ks, params, u).scaled(self.factor)
        counted = rows.values > 0
        for total, part in zip(totals[1:], rows[1:], strict=True):
            np.subtract.at(total, ks[counted], part[counted])
        return totals._replace(curvatures=np.maximum(totals.curvatures, 0)), ks, rows


class EveryRound:
    """Every round of the scaled constraints that `which` marks. T x K rows do not fit, so a pass gives the worst.

    Each is divided by its own size, so that rounds with huge numbers do not loosen the others.
    """

    def __init__(self, reader: Reader, which: Any = True) -> None:
        problem = reader.problem
        self.reader, self.functions = reader, problem.game.g
        inner = problem.g.inner()
        if inner is not problem.g:
            # A squared hinge is flat where it meets 0, so a tolerance on its value would be far too loose.
            self.functions = Functions.of(inner, problem.dim, np.sqrt(problem.g_scale))
        self.functions = self.functions._replace(inverse_scale=self.functions.inverse_scale * which)
        self.exact = inner.is_quadratic
        self._wanted = 3 * problem.dim + 20
        slots = 1 if problem.fixed_constraints else -(-self._wanted // problem.n_constraints)
        self._slots = min(slots, reader.episode.horizon)
        self._seen: dict[bytes, tuple[int, Array, float]] = {}

    def cuts(self, u: Array) -> Cuts:
        count, length = self.reader.problem.g_shape
        worst, params = np.full((self._slots, count), -np.inf), np.zeros((self._slots, count, length))
        x, widths, scratch = self.reader.x(u), self.reader.region.stretch, np.empty(count + len(u))
        entry = _find_worst.bind(self.functions, worst, params, params, 0, x, widths, scratch)
        for block in self.reader.blocks():
            entry(self.functions, worst, params, block.g, block.start, x, widths, scratch)
        order = np.argsort(-worst, axis=None, kind="stable")
        chosen: dict[bytes, tuple[int, Array]] = {}
        for slot, k in zip(*np.unravel_index(order, worst.shape), strict=True):
            if chosen and (worst[slot, k] <= 0 or len(chosen) == self._wanted):
                break
            chosen.setdefault(params[slot, k].tobytes(), (k, params[slot, k].copy()))
        ks, rows = map(np.array, zip(*chosen.values(), strict=True))
        cuts, sizes = self.reader.rows(self.functions, ks, rows, u), np.empty(len(ks))
        _own_sizes(sizes, cuts.values, cuts.slopes * self.reader.shrink, x, widths)
        for key, seen in zip(chosen, zip(ks, rows, sizes, strict=True), strict=True):
            self._seen.setdefault(key, seen)
        return cuts.scaled(1 / sizes)

    def tracked(self, u: Array) -> Cuts:
        ks, rows, sizes = map(np.array, zip(*self._seen.values(), strict=True))
        return self.reader.rows(self.functions, ks, rows, u).scaled(1 / sizes)

    @property
    def n_tracked(self) -> int:
        return len(self._seen)
