"""The convex sets that agents play in."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.jit import (
    Kernel,
    call,
    compiled,
    expect_input,
    expect_output,
    pointer,
    record,
    reordered,
    view,
    without_nan,
)
from mccoco_gym.jit.draws import fill_normal, fill_uniform, split, uniform
from mccoco_gym.jit.vectors import add, copy, dot, largest, normalise, scale, squared_distance, total

_PROJECT, _TANGENT, _SAMPLE, _SPAN = range(4)
_project: Any = None
_tangent: Any = None
_sample: Any = None
_span: Any = None


def _serve(job: int, constants: Any, n_constants: int, out: Any, z: Any, x: Any, dim: int, n: int, p: int) -> float:
    """The function behind a domain's pointer; each domain binds its own four formulas."""
    fixed = view(constants, (n_constants,))
    if job == _PROJECT:
        _project(view(out, (dim,)), view(z, (dim,)), fixed)
    elif job == _TANGENT:
        _tangent(view(out, (dim,)), view(z, (dim,)), view(x, (dim,)), fixed)
    elif job == _SAMPLE:
        _sample(view(out, (dim,)), n, fixed)
    else:
        for k, row in enumerate(view(z, (n, p))):
            out[k], x[k] = _span(row[:dim], fixed)
    return 0.0


@compiled
def _ask(domain: Any, job: int, out: Array, z: Array, x: Array, n: int) -> None:
    call(domain.address, (job, domain.constants, len(domain.constants), out, z, x, domain.dim, n, z.shape[-1]))


@record
class Geometry(NamedTuple):
    """A domain as compiled code sees it."""

    address: int
    constants: Array
    dim: int
    diameter: float
    tolerance: float

    def project(self, out: Array, z: Array) -> None:
        """The nearest point to `z`; `out` may be `z`."""
        expect_output(out, (self.dim,), "out of project")
        expect_input(z, (self.dim,), "z of project")
        _ask(self, _PROJECT, out, z, z, 0)

    def tangent(self, out: Array, z: Array, x: Array) -> None:
        """Multiply `out` by the derivative of the projection at `z`, whose projection is `x`."""
        expect_output(out, (self.dim,), "out of tangent")
        expect_input(z, (self.dim,), "z of tangent")
        expect_input(x, (self.dim,), "x of tangent")
        _ask(self, _TANGENT, out, z, x, 0)

    def sample(self, out: Array, key: int) -> None:
        """A uniform point."""
        expect_output(out, (self.dim,), "out of sample")
        _ask(self, _SAMPLE, out, out, out, key)

    def span(self, lows: Array, highs: Array, rows: Array) -> None:
        """The least and the greatest `row[:dim] @ x` over the domain, for each row."""
        expect_output(lows, (len(rows),), "lows of span")
        expect_output(highs, (len(rows),), "highs of span")
        expect_input(rows, (len(rows), max(rows.shape[1], self.dim)), "rows of span")
        _ask(self, _SPAN, lows, rows, highs, len(rows))

    def admit(self, out: Array, action: Array) -> int:
        """Write the point that `action` plays, and say whether it is INSIDE, OUTSIDE or NOT_FINITE."""
        if not math.isfinite(total(action)):
            for i in range(len(action)):
                if not math.isfinite(action[i]):
                    return NOT_FINITE
        self.project(out, action)
        if math.sqrt(squared_distance(out, action)) > self.tolerance:
            return OUTSIDE
        copy(out, action)
        return INSIDE


INSIDE, OUTSIDE, NOT_FINITE = range(3)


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


class Domain(ABC):
    """A compact convex set.

    Attributes:
        dim: Length of a point.
        diameter: Largest distance between two points.
        centre: What the `uniform` agent plays.
        low, high: The smallest box around the set.
    """

    formulas: ClassVar[tuple[Any, Any, Any, Any]]
    """Compiled `project(out, z)`, `tangent(out, z, x)`, `sample(out, key)` and `span(slope)`, each with `constants`."""
    is_polyhedral: ClassVar[bool] = True
    """Whether `low`, `high`, `equalities()` and `inequalities()` describe the set exactly."""

    def __init__(self, centre: Array, low: Array, high: Array, diameter: float, constants: Array) -> None:
        self.dim, self.diameter = len(centre), diameter
        self.centre, self.low, self.high, self._constants = centre, low, high, constants
        for array in (centre, low, high, constants):
            array.flags.writeable = False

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

    @abstractmethod
    def farthest(self, points: Array) -> Array:
        """The largest squared distance to the set's points, for points along the last axis."""

    def equalities(self) -> Rows:
        """Rows with `A @ x == b` on the set."""
        return Rows(np.zeros((0, self.dim)), np.zeros(0))

    def inequalities(self) -> Rows:
        """Rows with `A @ x <= b` on the set, besides `low` and `high`."""
        return Rows(np.zeros((0, self.dim)), np.zeros(0))

    @cached_property
    def geometry(self) -> Geometry:
        formulas = dict(zip(("_project", "_tangent", "_sample", "_span"), self.formulas, strict=True))
        address = pointer(_serve, "int array int array array array int int int", **formulas)
        return Geometry(address, self._constants, self.dim, self.diameter, self.tolerance)

    def span(self, slopes: Array) -> tuple[Array, Array]:
        """The least and the greatest `slope[:dim] @ x` over the set, for slopes along the last axis."""
        lows, highs = np.empty((2, *slopes.shape[:-1], 1))
        rows = checks.floats("slopes", slopes).reshape(-1, slopes.shape[-1])
        _spans(self.geometry, lows.reshape(-1), highs.reshape(-1), rows)
        return lows[..., 0], highs[..., 0]

    def project(self, x: Any) -> Array:
        """The nearest point of the set, as a new array."""
        return self.project_rows(checks.finite("x", x, (self.dim,)))

    def project_rows(self, points: Array) -> Array:
        """`project` along the last axis."""
        out, rows = np.empty(points.shape), checks.floats("points", points).reshape(-1, self.dim)
        _projections(self.geometry, out.reshape(rows.shape), rows)
        return out

    def contains(self, x: Any) -> bool:
        """Whether `x` is within 1e-9 diameters of the set."""
        point = checks.floats("x", x)
        if point.shape != (self.dim,) or not np.isfinite(point).all():
            return False
        return math.dist(self.project(point), point) <= self.tolerance

    def sample(self, count: int, key: int) -> Array:
        """`count` uniform points, as rows, fixed by an integer key."""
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


@reordered
def _above(x: Array, level: float) -> tuple[float, int]:
    mass, count = 0.0, 0
    for i in range(len(x)):
        mass += x[i] if x[i] > level else 0.0
        count += x[i] > level
    return mass, count


@compiled
def project_on_simplex(out: Array, z: Array, constants: Array) -> None:
    """Michelot's method, after subtracting the maximum so that large inputs keep their digits."""
    top = largest(z)
    for i in range(len(out)):
        out[i] = z[i] - top
    level, kept = -1.0, len(out) + 1
    while True:
        mass, count = _above(out, level)
        if count >= kept or count == 0:
            break
        level, kept = (mass - 1) / count, count
    for i in range(len(out)):
        out[i] = max(out[i] - level, 0.0)


@reordered
def tangent_of_simplex(out: Array, z: Array, x: Array, constants: Array) -> None:
    mass, count = 0.0, 0
    for i in range(len(out)):
        mass += out[i] if x[i] > 0 else 0.0
        count += x[i] > 0
    mean = mass / count
    for i in range(len(out)):
        out[i] = out[i] - mean if x[i] > 0 else 0.0


@compiled
def sample_simplex(out: Array, key: int, constants: Array) -> None:
    fill_uniform(out, key, 0.0, 1.0)
    for i in range(len(out)):
        out[i] = -math.log(out[i])
    scale(out, 1 / total(out))


@without_nan
def span_of_simplex(slope: Array, constants: Array) -> tuple[float, float]:
    low = high = slope[0]
    for i in range(len(slope)):
        low, high = slope[i] if slope[i] < low else low, slope[i] if slope[i] > high else high
    return low, high


class Simplex(Domain):
    """The probability vectors over `n` experts.

    >>> Simplex(3).project([2.0, 0.0, 1.5])
    array([0.75, 0.  , 0.25])
    """

    formulas = (project_on_simplex, tangent_of_simplex, sample_simplex, span_of_simplex)

    def __init__(self, n: int) -> None:
        n = checks.integer("n", n, 1, checks.MAX_DIM)
        super().__init__(np.full(n, 1 / n), np.zeros(n), np.ones(n), math.sqrt(2) * (n > 1), np.zeros(0))

    @cached_property
    def tolerance(self) -> float:
        return 1e-9 * math.sqrt(2)

    def arguments(self) -> dict[str, Any]:
        return {"n": self.dim}

    def farthest(self, points: Array) -> Array:
        return np.asarray((points**2).sum(axis=-1) + 1 - 2 * points.min(axis=-1))

    def equalities(self) -> Rows:
        return Rows(np.ones((1, self.dim)), np.ones(1))


@compiled
def _project_on_ball(out: Array, z: Array, radius: Array) -> None:
    copy(out, z)
    square = dot(out, out)
    if square > 1e300:
        scale(out, 1e-160)
        normalise(out, radius[0])
    elif square > radius[0] ** 2:
        scale(out, radius[0] / math.sqrt(square))


@compiled
def _tangent_of_ball(out: Array, z: Array, x: Array, radius: Array) -> None:
    norm = math.sqrt(dot(z, z))
    if norm > radius[0]:
        add(out, -dot(out, x) / radius[0] ** 2, x)
        scale(out, radius[0] / norm)


@compiled
def _sample_ball(out: Array, key: int, radius: Array) -> None:
    fill_normal(out, key)
    normalise(out, radius[0] * uniform(key, -2) ** (1 / len(out)))


@compiled
def _span_of_ball(slope: Array, radius: Array) -> tuple[float, float]:
    reach = radius[0] * math.sqrt(dot(slope, slope))
    return -reach, reach


class Ball(Domain):
    """The points within `radius` of the origin.

    >>> Ball(2, 5).project([6.0, 8.0])
    array([3., 4.])
    """

    formulas = (_project_on_ball, _tangent_of_ball, _sample_ball, _span_of_ball)
    is_polyhedral = False

    def __init__(self, dim: int, radius: float = 1.0) -> None:
        self.radius = checks.number("radius", radius, 1e-100, 1e100)
        high = np.full(checks.integer("dim", dim, 1, checks.MAX_DIM), self.radius)
        super().__init__(0 * high, -high, high, 2 * self.radius, high[:1].copy())

    def arguments(self) -> dict[str, Any]:
        return {"dim": self.dim, "radius": self.radius}

    def farthest(self, points: Array) -> Array:
        return np.asarray((np.linalg.norm(points, axis=-1) + self.radius) ** 2)


@compiled
def _project_on_box(out: Array, z: Array, corners: Array) -> None:
    low, high = corners[: len(out)], corners[len(out) :]
    for i in range(len(out)):
        out[i] = min(max(z[i], low[i]), high[i])


@compiled
def _tangent_of_box(out: Array, z: Array, x: Array, corners: Array) -> None:
    for i in range(len(out)):
        out[i] = out[i] if z[i] == x[i] else 0.0


@compiled
def _sample_box(out: Array, key: int, corners: Array) -> None:
    fill_uniform(out, key, 0.0, 1.0)
    for i in range(len(out)):
        out[i] = corners[i] + out[i] * (corners[len(out) + i] - corners[i])


@reordered
def _span_of_box(slope: Array, corners: Array) -> tuple[float, float]:
    low = high = 0.0
    for i in range(len(slope)):
        first, second = slope[i] * corners[i], slope[i] * corners[len(slope) + i]
        low, high = low + min(first, second), high + max(first, second)
    return low, high


class Box(Domain):
    """The points between two corners. One corner may be a single number.

    >>> Box(0, [1, 2]).project([3.0, -1.0])
    array([1., 0.])
    """

    formulas = (_project_on_box, _tangent_of_box, _sample_box, _span_of_box)

    def __init__(self, low: Any, high: Any) -> None:
        low, high = np.atleast_1d(checks.finite("low", low), checks.finite("high", high))
        if max(low.ndim, high.ndim) > 1 or (len(low) != len(high) and 1 not in (len(low), len(high))):
            raise ValueError(f"low and high must be vectors of one length, not {low.shape} and {high.shape}")
        low, high = (corner.copy() for corner in np.broadcast_arrays(low, high))
        checks.integer("the length of low and high", len(low), 1, checks.MAX_DIM)
        if (low > high).any():
            raise ValueError(f"low exceeds high at index {np.argmax(low > high)}")
        diameter = float(np.linalg.norm(high - low))
        super().__init__((low + high) / 2, low, high, diameter, np.concatenate([low, high]))

    def arguments(self) -> dict[str, Any]:
        return {"low": self.low.tolist(), "high": self.high.tolist()}

    def farthest(self, points: Array) -> Array:
        return np.asarray((np.maximum(points - self.low, self.high - points) ** 2).sum(axis=-1))
