"""What a domain is."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains.geometry import INSIDE, Geometry, address_of
from mccoco_gym.jit import Kernel
from mccoco_gym.jit.draws import split
from mccoco_gym.jit.vectors import is_finite


@Kernel
def _projection(geometry: Geometry, out: Array, point: Array) -> bool:
    """Returns whether the point and its projection are finite."""
    if not is_finite(point):
        return False
    geometry.project(out, point)
    return is_finite(out)


@Kernel
def _admits(geometry: Geometry, scratch: Array, point: Array) -> bool:
    return geometry.admit(scratch, point) == INSIDE


@Kernel
def _projections(geometry: Geometry, out: Array, points: Array) -> None:
    for i in range(len(out)):
        geometry.project(out[i], points[i])


@Kernel
def _samples(geometry: Geometry, out: Array, key: int) -> None:
    for i in range(len(out)):
        geometry.sample(out[i], split(key, i))


@Kernel
def _spans(geometry: Geometry, lows: Array, highs: Array, rows: Array) -> None:
    geometry.span(lows, highs, rows)


class Rows(NamedTuple):
    """Linear conditions on a point: `A @ x` against `b`."""

    A: Array
    b: Array


def read_bounds(low: Any, high: Any, dim: int) -> tuple[Array, Array]:
    """Bounds as new vectors, from numbers or vectors. None stands for no bound, and becomes infinite."""
    lows, highs = _read_bound("low", low, dim, -math.inf), _read_bound("high", high, dim, math.inf)
    for i in np.flatnonzero(lows > highs)[:1]:
        raise ValueError(f"low exceeds high at index {i} ({lows[i]:g} > {highs[i]:g}), so the domain is empty")
    return lows, highs


def _read_bound(name: str, value: Any, dim: int, missing: float) -> Array:
    if isinstance(value, list | tuple):
        value = [missing if each is None else each for each in value]
    bound = checks.floats(name, missing if value is None else value)
    if bound.shape not in ((), (dim,)):
        raise ValueError(f"{name} must be one number or {dim} (one per coordinate), not shape {bound.shape}")
    for wrong in bound[~(abs(bound) <= 1e100) & (bound != missing)][:1]:
        raise ValueError(
            f"{name} must hold numbers up to 1e100 in size, or None or {missing} for no bound, not {wrong}"
        )
    return np.full(dim, bound)


class Domain(ABC):
    """A compact convex set.

    Attributes:
        dim: Length of a point.
        diameter: Largest distance between two points, or an upper bound where the set has no closed form for it.
        centre: A point of the relative interior, which the `uniform` agent plays.
        low, high: The smallest box around the set.
    """

    formulas: tuple[Any, Any, Any, Any]
    """Compiled `project(out, z)`, `tangent(out, z, x)`, `sample(out, key)`, `span(slope, seen)`, each with `constants`.

    `span` may ignore the pair `seen`, which is what `Geometry.span_beyond` was given.
    """
    is_polyhedral: ClassVar[bool] = True
    """Whether `low`, `high`, `equalities()` and `inequalities()` describe the set exactly."""

    def __init__(self, centre: Array, low: Array, high: Array, diameter: float | None, constants: Array) -> None:
        """Without a `diameter`, an upper bound is worked out."""
        self.dim = len(centre)
        self.centre, self.low, self.high, self._constants = centre, low, high, constants
        for array in (centre, low, high, constants):
            array.flags.writeable = False
        self.diameter = self._diameter_bound() if diameter is None else diameter

    def _diameter_bound(self) -> float:
        """The least of four bounds. Seen from a corner of the box, no two points are more than a right angle apart."""
        squares = self.farthest(np.array([self.centre, self.low, self.high])) * [4, 2, 2]
        return math.sqrt(max(min(*squares, ((self.high - self.low) ** 2).sum()), 0.0))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            raise AttributeError(f"a domain is shared by all agents, so its {name} cannot be changed")
        super().__setattr__(name, value)

    @cached_property
    def tolerance(self) -> float:
        """How far outside a point may lie: 1e-9 diameters, or the rounding of a mean of the domain's points."""
        return float(max(1e-9 * self.diameter, 5e-14 * np.linalg.norm(np.maximum(abs(self.low), abs(self.high)))))

    @abstractmethod
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments in order, as JSON values."""

    def farthest(self, points: Array) -> Array:
        """An upper bound on the squared distance to the set's points, for points along the last axis.

        Between `low` and `high`, each coordinate's square lies below its chord, and the chords' sum is linear.
        """
        slopes = (self.low - points) + (self.high - points)
        rise = self.span(slopes)[1] - (slopes * self.low).sum(axis=-1)
        return np.asarray(((self.low - points) ** 2).sum(axis=-1) + rise)

    def equalities(self) -> Rows:
        """Rows with `A @ x == b` on the set."""
        return Rows(np.zeros((0, self.dim)), np.zeros(0))

    def inequalities(self) -> Rows:
        """Rows with `A @ x <= b` on the set, besides `low` and `high`."""
        return Rows(np.zeros((0, self.dim)), np.zeros(0))

    @cached_property
    def geometry(self) -> Geometry:
        return self._unsized._replace(diameter=self.diameter, tolerance=self.tolerance)

    @cached_property
    def _unsized(self) -> Geometry:
        """The formulas alone, which serve before the diameter is known."""
        return Geometry(address_of(self.formulas), self._constants, self.dim, math.nan, math.nan)

    @cached_property
    def _project_into(self) -> Callable[[Array, Array], bool]:
        return functools.partial(_projection.bind(self._unsized, self.centre, self.centre), self._unsized)

    @cached_property
    def _is_inside(self) -> Callable[[Array, Array], bool]:
        return functools.partial(_admits.bind(self.geometry, np.empty(self.dim), self.centre), self.geometry)

    def span(self, slopes: Array) -> tuple[Array, Array]:
        """The least and the greatest `slope[:dim] @ x` over the set, for slopes along the last axis."""
        lows, highs = np.empty((2, *slopes.shape[:-1], 1))
        rows = checks.floats("slopes", slopes).reshape(-1, slopes.shape[-1])
        _spans(self._unsized, lows.reshape(-1), highs.reshape(-1), rows)
        return lows[..., 0], highs[..., 0]

    def project(self, x: Any) -> Array:
        """The nearest point of the set, as a new array."""
        out = np.empty(self.dim)
        is_ready = type(x) is np.ndarray and x.dtype is out.dtype and x.shape == out.shape and x.flags.c_contiguous
        if not self._project_into(out, x if is_ready else checks.finite("x", x, out.shape)):
            checks.finite("x", x)
            raise ArithmeticError(f"the projection of {x} on {self} did not converge; please report this")
        return out

    def project_rows(self, points: Array) -> Array:
        """`project` along the last axis."""
        out, rows = np.empty(points.shape), checks.floats("points", points).reshape(-1, self.dim)
        _projections(self.geometry, out.reshape(rows.shape), rows)
        return out

    def contains(self, x: Any) -> bool:
        """Whether `x` is within 1e-9 diameters of the set."""
        point = checks.floats("x", x)
        return point.shape == (self.dim,) and self._is_inside(np.empty(self.dim), point)

    def sample(self, count: int, key: int) -> Array:
        """`count` random points, as rows, fixed by an integer key. They are uniform unless the class says otherwise."""
        out = np.empty((count, self.dim))
        _samples(self.geometry, out, key)
        return out

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self.arguments().values())

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.arguments() == other.arguments()

    def __hash__(self) -> int:
        return hash((type(self), self.dim, self.diameter))

    def __repr__(self) -> str:
        shown = (np.array2string(np.asarray(each), separator=", ", threshold=6) for each in self.arguments().values())
        return f"{type(self).__name__}({', '.join(shown)})"
