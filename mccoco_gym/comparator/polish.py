"""Quasi-Newton steps towards the optimum, where cuts alone would crawl. Their result is only a proposal."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController

from mccoco_gym.checks import Array
from mccoco_gym.comparator.cuts import Cuts, Kinks, Oracle
from mccoco_gym.comparator.reader import Reader

_THREADS = ThreadpoolController()
"""On a busy machine, several BLAS threads make SLSQP's small matrices twenty times slower."""
Model: TypeAlias = Callable[[Array], Kinks]
"""Functions of `u`, always in the same order and with the same kinks."""


def tracking(oracle: Oracle) -> Model:
    """The functions that an oracle tracks, as if they were smooth."""

    def model(u: Array) -> Kinks:
        cuts = oracle.tracked(u)
        return Kinks(cuts, np.zeros(0, int), cuts.take(np.zeros(0, int)))

    return model


def frozen(kinks: Kinks, stretch: Array) -> Model:
    """Quadratic functions near a point, which take no further pass."""
    return lambda u: Kinks(kinks.rest.moved(u, stretch), kinks.owners, kinks.rows.moved(u, stretch))


class _Rows:
    """A model as smooth rows in the variables: `u`, a level, and a part above each kink, from column `first` on."""

    def __init__(self, model: Model, start: Array, first: int) -> None:
        self.dim, self.first = len(start), first
        # SciPy asks for values and gradients apart, and each would cost a pass.
        self._at = functools.lru_cache(1)(lambda u: model(np.frombuffer(u).copy()))
        self.start = self._at(start.tobytes())
        self.sizes = abs(self.start.rows.slopes).max(axis=1, initial=1e-300)
        self.columns = first + np.arange(len(self.sizes))

    def functions(self, v: Array) -> tuple[Array, Array]:
        """Their values and gradients."""
        rest, owners, _ = self._at(v[: self.dim].tobytes())
        slopes = _padded(rest.slopes, len(v))
        slopes[owners, self.columns] = self.sizes
        return rest.values + slopes[:, self.dim :] @ v[self.dim :], slopes

    def kinks(self, v: Array) -> tuple[Array, Array]:
        """How far each row lies above its part."""
        rows = self._at(v[: self.dim].tobytes()).rows.scaled(1 / self.sizes)
        slopes = _padded(rows.slopes, len(v))
        slopes[np.arange(len(slopes)), self.columns] = -1.0
        return rows.values - v[self.columns], slopes


class _Progress:
    """Stops SLSQP once its point stands still, or its line searches keep failing on kinks or on rounding."""

    def __init__(self, start: Array) -> None:
        self.path, self.n_trials, self.n_failures = [start + 1, start], 0, 0

    def check(self, v: Array) -> None:
        self.path = [*self.path[-2:], v[: len(self.path[0])].copy()]
        self.n_failures, self.n_trials = self.n_failures + 1 if self.n_trials > 4 else 0, 0
        is_at_rounding = self.n_failures and abs(self.path[-1] - self.path[-2]).max() < 1e-8
        if self.n_failures > 2 or is_at_rounding or np.ptp(self.path, axis=0).max() < 1e-9:
            raise StopIteration


def _padded(rows: Array, width: int) -> Array:
    return np.column_stack([rows, np.zeros((len(rows), width - rows.shape[1]))])


def polish(reader: Reader, objective: Model, limits: list[Model], start: Array, precision: float) -> Array:
    """Run SLSQP from `start` on the largest function of `objective`, under `limits <= 0`."""
    region, dim, models = reader.region, len(start), list[_Rows]()
    for model in (objective, *limits):
        models.append(_Rows(model, start, dim + 1 + sum(len(each.sizes) for each in models)))
    cost, first = models[0], models[0].start.rest
    variables = np.concatenate([start, [0.0], *(each.start.rows.values.clip(0) / each.sizes for each in models)])
    level, base = np.eye(1, len(variables), dim)[0], cost.functions(variables)[0].max()
    unit = max(_curvature(reader, objective, first), 0.1 * cost.sizes.max(initial=0)) or 1.0
    constraints: list[dict[str, Any]] = []

    def require(kind: str, rows: Callable[[Array], tuple[Array, Array]]) -> None:
        """`rows == 0` or `rows <= 0`."""
        values, slopes = rows(variables)
        size = abs(slopes).max(initial=0) or 1.0
        if len(values):
            constraints.append({"type": kind, "fun": lambda v: -rows(v)[0] / size, "jac": lambda v: -rows(v)[1] / size})

    def linear(A: Array, b: Array) -> Callable[[Array], tuple[Array, Array]]:
        return lambda v: (A @ v[:dim] - b, _padded(A, len(v)))

    def above_base(v: Array) -> tuple[Array, Array]:
        values, slopes = cost.functions(v)
        return (values - base) / unit, slopes / unit

    progress = _Progress(start)

    def goal(v: Array) -> tuple[float, Array]:
        progress.n_trials += 1
        values, slopes = above_base(v) if is_single else (v[dim:], level[None])
        return values[0], slopes[0]

    require("eq", linear(*region.equalities))
    require("ineq", linear(*region.inequalities))
    if region.round:
        require("ineq", lambda v: (np.array([v[:dim] @ v[:dim] - 1]), _padded(2 * v[None, :dim], len(v))))
    for each in models:
        require("ineq", each.kinks)
    for each in models[1:]:
        require("ineq", each.functions)
    is_single = len(first.values) == 1  # The level is then idle.
    if not is_single:
        require("ineq", lambda v: (above_base(v)[0] - v[dim], above_base(v)[1] - level))

    with warnings.catch_warnings(), _THREADS.limit(limits=1):
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            found = minimize(
                goal,
                variables,
                jac=True,
                method="SLSQP",
                bounds=[(region.floor, 1.0)] * dim + [(None, None)] + [(0, None)] * (len(variables) - dim - 1),
                constraints=constraints,
                callback=progress.check,
                options={"maxiter": 50 + 3 * dim, "ftol": precision},
            ).x[:dim]
        except StopIteration:  # An older SciPy lets it through.
            found = progress.path[-1]
        except ValueError:  # SLSQP stepped out of the domain, to where a function is not defined.
            return start
    return reader.inside(found) if np.isfinite(found).all() else start


def _curvature(reader: Reader, objective: Model, first: Cuts) -> float:
    """The objective's scale, such that SLSQP's first guess of its Hessian, the identity, is about right."""
    row = first.values.argmax()
    slope = first.slopes[row]
    other = reader.inside(first.at - 0.3 * slope / (np.linalg.norm(slope) or 1.0))
    step = other - first.at
    bend = (objective(other).rest.slopes[row] - slope) @ step / (step @ step or 1.0)
    return float(max(0.1 * bend, 0.1 * np.linalg.norm(slope)))
