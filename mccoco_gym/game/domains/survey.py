"""What a polytope's rows imply: whether it is empty or unbounded, its box, its affine hull and its centre."""

import math
from typing import NamedTuple

import numpy as np

from mccoco_gym.checks import Array, Integers
from mccoco_gym.game.domains.active_set import CONFLICT, FAR, LOOSEST, PRECISION, active_set, sizes_of, table_of
from mccoco_gym.game.domains.domain import Rows
from mccoco_gym.jit import Kernel
from mccoco_gym.jit.vectors import copy

_REACH = 1e12
"""A coordinate is unbounded if it reaches this multiple of the largest intercept of any row or bound."""
_TINY = 1e-110
"""The box around the origin alone is narrowed no further than this."""
_RANK = 1e-9
"""Unit rows this near to dependent are dependent."""


class System(NamedTuple):
    """`A @ x <= b` between `low` and `high`, which may be infinite. No row is 0."""

    A: Array
    b: Array
    low: Array
    high: Array
    names: list[str]
    """Of the rows, for messages."""


class Survey(NamedTuple):
    """A polytope as independent equalities, and inequalities that are strict at `centre`."""

    low: Array
    high: Array
    equalities: Rows
    inequalities: Rows
    centre: Array
    axes: Array
    """Rows that span the affine hull's directions: the axes of an ellipsoid of about the polytope's shape."""


@Kernel
def _solve(table: Array, out: Array, z: Array, weights: Array) -> int:
    solver = active_set(table)
    outcome = solver.solve(z, -math.inf)
    copy(out, solver.x)
    if outcome == CONFLICT:
        solver.blame(weights)
    solver.release()
    return outcome


def units_of(low: Array, high: Array) -> Array:
    """Powers of two near the widths of a box. Dividing by them is exact, and evens out a linear program."""
    return np.asarray(np.ldexp(1.0, np.frexp(np.maximum(high - low, 1e-14 * sizes_of(low, high)))[1]))


def survey(system: System) -> Survey:
    """An empty or unbounded polytope is refused with the cause."""
    from threadpoolctl import threadpool_limits

    (A, b, given_low, given_high, _), (box, points) = system, _extremes(system)
    row_sizes = (abs(A) * sizes_of(*box)).sum(axis=1)
    with threadpool_limits(1):  # The last digits must not depend on the number of threads.
        doubtful = b - A @ points.mean(axis=0) < 1e-3 * row_sizes
        points = np.vstack([points, _maximisers(system, *box, -A[doubtful])])
        low, high, inner = points.min(axis=0), points.max(axis=0), points.mean(axis=0)
        is_flat = (b - (points @ A.T).min(axis=0) <= LOOSEST * row_sizes) | (b - A @ inner <= PRECISION * row_sizes)

        noise = max(PRECISION * abs(points).max(), _TINY)
        low, high = (np.where(abs(x - given) <= noise, given, x) for x, given in ((low, given_low), (high, given_high)))
        widths = np.where((high - low > noise) & (low < inner) & (inner < high), high - low, 0.0)
        widths *= _hull(A[is_flat], widths)[1].any(axis=0)
        independent, directions = _hull(A[is_flat], widths)
        is_free = directions.any(axis=0)
        inner = np.where(is_free, inner, np.where(low == given_low, low, np.where(high == given_high, high, inner)))
        low, high = np.where(is_free, low, inner), np.where(is_free, high, inner)

        is_strict = ~is_flat & A[:, is_free].any(axis=1)
        equalities, inequalities = (
            Rows(A[is_flat][independent], b[is_flat][independent]),
            Rows(A[is_strict], b[is_strict]),
        )
        normals = np.vstack([inequalities.A @ directions.T, directions.T[is_free], -directions.T[is_free]])
        # A wedge that is taken as flat loses its tip, and only the tight box then marks where it ends.
        for floor, ceiling in ((given_low, given_high), (low, high)):
            slacks = [(b - A @ inner)[is_strict], (ceiling - inner)[is_free], (inner - floor)[is_free]]
            move, axes = _analytic_centre(normals, np.concatenate(slacks))
            centre = inner + move @ directions
            if ((low < centre) & (centre < high))[is_free].all():
                break
        return Survey(low, high, equalities, inequalities, centre, axes @ directions)


def _extremes(system: System) -> tuple[tuple[Array, Array], Array]:
    """A near box around the polytope, and the points at which each coordinate is least and greatest.

    The solver's precision is relative to its box, so a vast box is narrowed until it is not much too large.
    """
    A, b, given_low, given_high, _ = system
    bounds = abs(np.concatenate([given_low, given_high]))
    intercepts = abs(b) / np.where(A != 0, abs(A), np.inf).min(axis=1)
    size = min(max(intercepts.max(initial=0), bounds[bounds < np.inf].max(initial=0)) or 1.0, 1e100)
    low, high = np.maximum(given_low, -_REACH * size), np.minimum(given_high, _REACH * size)
    axes = np.vstack([-np.eye(len(low)), np.eye(len(low))])
    while True:
        points = _maximisers(system, low, high, axes)
        least, greatest = points.min(axis=0), points.max(axis=0)
        for i in np.flatnonzero(np.maximum(-least, greatest) > _REACH * size / 2)[:1]:
            _refuse_if_empty(system, np.maximum(low, -size), np.minimum(high, size))
            way, bound = ("grow", "high") if greatest[i] > _REACH * size / 2 else ("fall", "low")
            raise ValueError(
                f"the polytope is unbounded: x[{i}] can {way} without limit; give it a row of A or a {bound}"
            )
        margin = _margin(A, least, greatest, 10 * LOOSEST * sizes_of(low, high))
        narrower = np.maximum(low, least - margin), np.minimum(high, greatest + margin)
        if (narrower[1] - narrower[0] >= 0.1 * (high - low)).all():
            return (low, high), points
        low, high = narrower


def _margin(A: Array, least: Array, greatest: Array, noise: Array) -> Array:
    """Room around a box, in proportion to each coordinate's rows, so that their rounding never swamps a thin one."""
    sizes = greatest - least + np.maximum(abs(least), abs(greatest))
    sizes = np.where(sizes > noise, sizes, 0.0)
    row_sizes = (abs(A) * sizes).sum(axis=1, keepdims=True)
    reaches = np.divide(row_sizes, abs(A), out=np.full(A.shape, np.inf), where=(A != 0) & (row_sizes > 0))
    reach = reaches.min(axis=0, initial=np.inf)
    return np.asarray(0.01 * np.where(reach < np.inf, reach, sizes.max()) + np.maximum(noise, _TINY))


def _maximisers(system: System, low: Array, high: Array, slopes: Array) -> Array:
    """For each slope, a point of the polytope within a box at which it is greatest."""
    units, points = units_of(low, high), np.empty(slopes.shape)
    table = table_of(system.A * units, system.b, low / units, high / units, sizes_of(low, high) / units)
    weights, middle = np.empty(sum(system.A.shape)), (low + high) / 2 / units
    for point, slope in zip(points, slopes * units, strict=True):
        if _solve(table, point, middle + FAR * (slope / abs(slope).max()), weights) < 0:
            _refuse_if_empty(system, low, high)
            raise ValueError(
                "the polytope is empty, or too thin for rounding to tell; loosen b, or state equalities in A_eq"
            )
    return np.clip(points * units, low, high)


def _refuse_if_empty(system: System, low: Array, high: Array) -> None:
    """Name a set of constraints that conflict, if there is one. The box gives only the scale of rounding."""
    units, (count, dim) = units_of(low, high), system.A.shape
    table = table_of(system.A * units, system.b, system.low / units, system.high / units, sizes_of(low, high) / units)
    weights = np.empty(count + dim)
    if _solve(table, np.empty(dim), (low + high) / 2 / units, weights) == CONFLICT:
        culprits = np.flatnonzero(abs(weights) > 1e-11 * abs(weights).max())
        names = [
            system.names[p] if p < count else f"{'high' if weights[p] > 0 else 'low'}[{p - count}]" for p in culprits
        ]
        listed = ", ".join(names[:12]) + f" and {len(names) - 12} more" * (len(names) > 12)
        raise ValueError(f"the polytope is empty: no point meets all of {listed}; loosen one of them")


def _hull(A: Array, widths: Array) -> tuple[Integers, Array]:
    """The indices of independent rows, and as rows the directions that keep `A @ x`. No width means no movement."""
    from scipy.linalg import qr

    rows = (A * widths)[:, widths > 0]
    rows /= np.maximum(abs(rows).max(axis=1, keepdims=True, initial=0), 1e-300)
    basis, triangle, order = qr(rows.T, pivoting=True)
    rank = np.count_nonzero(abs(np.diag(triangle)) > _RANK)
    directions = np.zeros((len(basis) - rank, len(widths)))
    directions[:, widths > 0] = basis[:, rank:].T
    return np.sort(order[:rank]), directions * widths * (np.linalg.norm(directions, axis=0) > _RANK)


def _analytic_centre(normals: Array, slacks: Array) -> tuple[Array, Array]:
    """The `u` with the greatest product of `slacks - normals @ u`, by damped Newton steps, and Dikin's axes there."""
    u = np.zeros(normals.shape[1])
    for _ in range(200):
        left, values, right = np.linalg.svd(normals / (slacks - normals @ u)[:, None], full_matrices=False)
        axes, gradient = right / values[:, None], left.sum(axis=0)
        if np.linalg.norm(gradient) < 1e-13:
            break
        u -= gradient @ axes / (1 + max(-(left @ gradient).min(), 0.0))
        if np.linalg.norm(gradient) < 1e-7:
            break
    return u, axes
