"""The functions that the comparator minimises or keeps below 0, each read in one pass."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from mccoco_gym.checks import Array, Integers
from mccoco_gym.comparator.cuts import Cuts, Kinks, Oracle
from mccoco_gym.comparator.reader import Reader
from mccoco_gym.comparator.windows import Sums, Worst, scan
from mccoco_gym.game.domains import Ball
from mccoco_gym.game.families import Affine
from mccoco_gym.game.functions import Functions
from mccoco_gym.game.limits import WHOLE_EPISODE
from mccoco_gym.game.problem import Problem


def by_window(problem: Problem, horizon: int) -> Any:
    """Which constraints must hold in each of several windows. The others limit one total."""
    windows, budgets = problem.limits["window"], problem.limits["budget"]
    return (budgets == 0) & ((windows < horizon) | (windows == 1) | bool(problem.g.ridge))


def affine_part(problem: Problem, name: str) -> Functions:
    """The `r` of a ridge family, under the scale that gives the scaled function as its power."""
    family, scale = getattr(problem, name), np.atleast_1d(getattr(problem, f"{name}_scale"))
    return Functions.of(Affine(), problem.dim, scale ** (1 / family.ridge.power))


class _Windowed:
    """The functions of "f" or "g" that `which` marks, each summed over its windows.

    An absolute error is read as its affine part, whose kink is then known. With `unsquared`, so is a square: it is
    flat where it meets 0, so a tolerance on its value would be far too loose.
    """

    def __init__(self, reader: Reader, name: str, which: Any = True, unsquared: bool = False) -> None:
        problem = reader.problem
        family, self.functions = getattr(problem, name), getattr(problem.game, name)
        self.reader, self.name, self.length = reader, name, reader.passes.length(name)
        self.which = np.broadcast_to(which, self.functions.low.shape)
        self.is_quadratic: bool = family.is_quadratic
        self.is_affine_part = bool(family.ridge) and (unsquared or family.ridge.power == 1)
        self.two_sided = self.is_affine_part and family.ridge.two_sided
        if self.is_affine_part:
            self.functions, self.is_quadratic = affine_part(problem, name), True
        self.is_flat = self.functions.form.affine
        self.windows = self.which * (1 if name == "f" or family.ridge else problem.limits["window"])

    def scan(self, collector: Callable[[Array], Any], x: Array) -> Iterator[Any]:
        """One pass. Yields the collector, which is made for each piece of rounds, after that piece."""
        open_rows, values = np.zeros((len(self.windows), len(x) + 2)), np.zeros(len(self.windows))
        entry = None
        for start, rounds in self.reader.passes.of(self.name):
            args = self.functions, self.windows, collector(rounds), open_rows, values, rounds, start, self.length, x
            entry = entry or scan.bind(*args)
            entry(*args)
            yield args[2]


class Total(_Windowed):
    """`factor * (total - limits)`, where a total sums the positive parts of the windows.

    A single window needs no positive part, since no limit is below 0. Nor does a cost, or what cannot be negative.
    """

    def __init__(
        self, reader: Reader, name: str, factor: float, limits: Any = 0.0, which: Any = True, unsquared: bool = False
    ) -> None:
        super().__init__(reader, name, which, unsquared)
        horizon, is_square = reader.episode.horizon, bool(getattr(reader.problem, name).ridge)
        is_single = (self.windows >= horizon) & (self.windows > 1)
        is_signed = (is_single | (self.functions.low >= 0) | is_square | (name == "f")) & (not self.is_affine_part)
        self.windows = np.where(is_signed, WHOLE_EPISODE, self.windows) * self.which
        self.below = np.where(is_signed, 1.0, -float(self.two_sided))
        self.kinked = self.which & ~is_signed
        self.exact = self.is_quadratic and not self.kinked.any()
        self._latest: Cuts | None = None
        self.repeats = horizon // self.length
        self.factor, self.limits = factor, np.broadcast_to(limits, self.which.shape)

    def cuts(self, u: Array) -> Cuts:
        self._latest = self.split(
            u, np.full(len(self.below), -1.0), lambda owners, rows: (owners, rows, owners < 0)
        ).rest
        return self._latest

    def tracked(self, u: Array) -> Cuts:
        return self._latest.moved(u, self.reader.region.stretch) if self.exact and self._latest else self.cuts(u)

    def split(self, u: Array, gaps: Array, choose: Callable[[Integers, Array], tuple[Integers, Array, Any]]) -> Kinks:
        """The functions, with the windows within `gaps[k]` of a kink at `u` as rows of their own.

        After each piece, `choose(owners, rows)` gives them back, perhaps merged, with a mask of those that stay apart.
        It may narrow `gaps`.
        """
        width = len(u) + 2
        totals, owners, rows = np.zeros((len(gaps), width)), np.zeros(0, int), np.zeros((0, width))

        def collector(rounds: Array) -> Sums:
            room = len(rounds) * int((gaps >= 0).sum())
            return Sums(totals, self.below, gaps, np.empty((room, width)), np.empty(room, int), np.zeros(1, int))

        for sums in self.scan(collector, self.reader.x(u)):
            if count := sums.n_listed[0]:
                owners, rows, stays = choose(
                    np.append(owners, sums.owners[:count]), np.vstack([rows, sums.listed[:count]])
                )
                factors = np.where(rows[:, -2] > 0, 1.0, self.below[owners]) * ~stays
                np.add.at(totals, owners[factors != 0], (factors[:, None] * rows)[factors != 0])
                owners, rows = owners[stays], rows[stays]
        np.add.at(totals, owners, self.below[owners, None] * rows)  # abs(r) = -r + 2 max(r, 0)
        rest = self.reader.cuts(u, self.repeats * totals).scaled(self.factor, self.limits).take(self.which)
        kinks = self.reader.cuts(u, rows).scaled(self.factor * self.repeats * (1 + self.two_sided))
        return Kinks(rest, np.cumsum(self.which)[owners] - 1, kinks)

    def near_kinks(self, u: Array, count: int) -> Kinks:
        """`split` at the `count` windows nearest to a kink, among the functions near the top or near 0.

        For affine functions this model is exact wherever no other window changes sign, so it finishes
        what cuts alone would only approach.
        """
        gaps = np.where(self.kinked, np.inf, -1.0)
        if self.kinked.sum() > 1:
            totals = self.cuts(u)
            is_near = totals.values >= min(totals.values.max(), 0) - 0.05 * abs(totals.slopes).sum(axis=1)
            gaps[np.flatnonzero(self.which)[~is_near]] = -1.0

        def nearest(owners: Integers, rows: Array) -> tuple[Integers, Array, Any]:
            order = np.argsort(abs(rows[:, -2]), kind="stable")
            if len(order) >= count:
                np.minimum(gaps, np.nextafter(abs(rows[order[count - 1], -2]), -1), out=gaps)
            return owners[order], rows[order], np.arange(len(order)) < count

        return self.split(u, gaps, nearest)


def cost(reader: Reader) -> Total:
    """The mean scaled cost."""
    return Total(reader, "f", 1 / reader.episode.horizon)


def excess(reader: Reader, allowance: float = 0.0, which: Any = True) -> Total:
    """Each constraint's scaled total minus its budget, over the square root of the horizon, minus `allowance`.

    The root keeps a fixed tolerance both far below any score and above the rounding of a long sum.
    """
    problem, root = reader.problem, math.sqrt(reader.episode.horizon)
    return Total(reader, "g", 1 / root, problem.limits["budget"] / problem.g_scale + allowance * root, which)


class EveryWindow(_Windowed):
    """The sum of each window of the constraints that `which` marks. They are too many, so a pass gives the worst.

    Each is divided by its own size, so that windows with huge numbers do not loosen the others.
    """

    def __init__(self, reader: Reader, which: Any) -> None:
        super().__init__(reader, "g", which, unsquared=True)
        self.exact, self._wanted = self.is_quadratic, 3 * reader.problem.dim + 20
        self._classes = min(-(-self._wanted // int(self.which.sum())), self.length)
        self._seen: dict[tuple[int, int, bool], tuple[Cuts, float]] = {}
        """The first cut and the size of each (constraint, window, side) that was among the worst."""
        self._rounds: dict[tuple[int, int, bool], Array] = {}

    @property
    def n_tracked(self) -> int:
        return len(self._seen)

    def cuts(self, u: Array) -> Cuts:
        x, shape = self.reader.x(u), (self._classes, len(self.which))
        values, sizes, rows, indices = *np.zeros((2, *shape)), np.zeros((*shape, len(u) + 2)), np.zeros(shape, int)
        worst = Worst(values, rows, sizes, indices, self.two_sided, x, self.reader.region.stretch)
        for _ in self.scan(lambda rounds: worst, x):
            pass
        chosen: dict[bytes, tuple[int, int]] = {}
        for slot, k in zip(*np.unravel_index(np.argsort(-values, axis=None, kind="stable"), shape), strict=True):
            if values[slot, k] <= 0 or len(chosen) == self._wanted:
                break
            chosen.setdefault(rows[slot, k].tobytes(), (slot, k))
        cuts = self.reader.cuts(u, np.array([rows[place] for place in chosen.values()]).reshape(-1, len(u) + 2))
        for i, place in enumerate(chosen.values()):
            self._seen.setdefault((place[1], indices[place], sizes[place] > 0), (cuts.take([i]), sizes[place]))
        return cuts

    def tracked(self, u: Array) -> Cuts:
        none = self.reader.cuts(u, np.zeros((0, len(u) + 2)))
        if self.exact:
            return Cuts.joined([none, *(cut.moved(u, self.reader.region.stretch) for cut, _ in self._seen.values())])
        self._gather([key for key in self._seen if key not in self._rounds])
        return Cuts.joined([none, *(self._window(key, u).scaled(1 / size) for key, (_, size) in self._seen.items())])

    def _gather(self, keys: list[tuple[int, int, bool]]) -> None:
        """Keep the rounds of these windows, which a cut cannot stand for."""
        pieces: Iterable[tuple[int, Array]] = self.reader.passes.of("g") if keys else ()
        for start, rounds in pieces:
            for key in keys:
                k, index, _ = key
                first, stop = (max(edge * self.windows[k] - start, 0) for edge in (index, index + 1))
                if len(part := rounds[first:stop, k]):
                    self._rounds[key] = np.vstack([self._rounds.get(key, part[:0]), part])

    def _window(self, key: tuple[int, int, bool], u: Array) -> Cuts:
        family, rounds, x = self.reader.problem.g, self._rounds[key], self.reader.x(u)
        row = np.append(family.gradient(rounds, x).sum(axis=0), [family.value(rounds, x).sum(), 0.0])
        return self.reader.cuts(u, row[None] * self.functions.inverse_scale[key[0]])


class Boundary:
    """The distance to a domain that only its projection describes, in diameters.

    Inside the domain it is the last tangent plane, which gives SLSQP a slope there.
    """

    exact = is_flat = False

    def __init__(self, reader: Reader) -> None:
        self.reader, self.domain = reader, reader.episode.problem.domain
        self._plane = reader.cuts(reader.centre, np.zeros((1, reader.problem.dim + 2)))

    def cuts(self, u: Array) -> Cuts:
        x = self.reader.x(u)
        away = x - self.domain.project(x)
        if (distance := float(np.linalg.norm(away))) > 1e-3 * self.domain.tolerance:
            # A point further out along the same normal gives that normal to full precision.
            far = x + away * (self.domain.diameter / distance)
            normal = far - (nearest := self.domain.project(far))
            normal /= np.linalg.norm(normal) * self.reader.problem.domain.diameter
            self._plane = self.reader.cuts(u, np.append(normal, [normal @ (x - nearest), 0.0])[None])
        return self._plane.moved(u, self.reader.region.stretch)

    tracked = cuts


def boundary(reader: Reader) -> list[Oracle]:
    """What the reader's region leaves out of its domain."""
    whole = reader.episode.problem.domain
    return [] if whole.is_polyhedral or isinstance(whole, Ball) else [Boundary(reader)]
