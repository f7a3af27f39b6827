"""Quasi-Newton steps towards the optimum, where cuts alone would crawl. Their result is only a proposal."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from mccoco_gym.checks import Array
from mccoco_gym.comparator.cuts import Cuts, Oracle, Reader


def _remembering(oracle: Oracle, dim: int) -> Callable[[Array], Cuts]:
    """SciPy asks for values and gradients apart, and each would cost a pass."""
    last: list[Cuts] = []

    def cuts(variables: Array) -> Cuts:
        if not last or not np.array_equal(last[0].at, variables[:dim]):
            last[:] = [oracle.tracked(variables[:dim].copy())]
        return last[0]

    return cuts


def polish(reader: Reader, objective: Oracle, limits: list[Oracle], start: Array, steps: int) -> Array:
    """Run SLSQP from `start` on the largest function of `objective`, under `limits <= 0`.

    The last variable is the level that several functions stay below; it is idle where there is one.
    """
    region, dim = reader.region, len(start)
    cost = _remembering(objective, dim)
    first = cost(start)
    unit = _curvature(reader, objective, first)

    def padded(rows: Array, last: float = 0.0) -> Array:
        return np.column_stack([rows, np.full(len(rows), last)])

    constraints: list[dict[str, Any]] = []

    def require(kind: str, values: Callable[[Array], Any], slopes: Callable[[Array], Array]) -> None:
        constraints.append({"type": kind, "fun": values, "jac": slopes})

    equal, below = region.equalities, region.inequalities
    if len(equal.b):
        require("eq", lambda v: equal.A @ v[:dim] - equal.b, lambda v: padded(equal.A))
    if len(below.b):
        require("ineq", lambda v: below.b - below.A @ v[:dim], lambda v: padded(-below.A))
    if region.round:
        require("ineq", lambda v: 1 - v[:dim] @ v[:dim], lambda v: padded(-2 * v[None, :dim]))

    def require_below_zero(limit: Callable[[Array], Cuts]) -> None:
        size = abs(limit(start).slopes).max() or 1.0
        require("ineq", lambda v: -limit(v).values / size, lambda v: padded(-limit(v).slopes / size))

    for oracle in limits:
        require_below_zero(_remembering(oracle, dim))

    base = first.values.max()
    if len(first.values) > 1:
        require("ineq", lambda v: v[dim] - (cost(v).values - base) / unit, lambda v: padded(-cost(v).slopes / unit, 1))

    def goal(v: Array) -> tuple[float, Array]:
        if len(first.values) > 1:
            return v[dim], np.append(np.zeros(dim), 1.0)
        return (cost(v).values[0] - base) / unit, np.append(cost(v).slopes[0] / unit, 0.0)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            found = minimize(
                goal,
                np.append(start, 0.0),
                jac=True,
                method="SLSQP",
                bounds=[(region.floor, 1.0)] * dim + [(None, None)],
                constraints=constraints,
                options={"maxiter": steps, "ftol": 1e-13},
            ).x[:dim]
        except ValueError:  # SLSQP stepped out of the domain, to where a function is not defined.
            return start
    return reader.inside(found) if np.isfinite(found).all() else start


def _curvature(reader: Reader, objective: Oracle, first: Cuts) -> float:
    """The objective's scale, such that SLSQP's first guess of its Hessian, the identity, is about right."""
    row = first.values.argmax()
    slope = first.slopes[row]
    other = reader.inside(first.at - 0.3 * slope / (np.linalg.norm(slope) or 1.0))
    step = other - first.at
    bend = (objective.tracked(other).slopes[row] - slope) @ step / (step @ step or 1.0)
    return float(max(0.1 * bend, 0.1 * np.linalg.norm(slope))) or 1.0
