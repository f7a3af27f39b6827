"""Both comparators and the prices under windows and budgets, stated whole in CVXPY, and seeded mixed problems."""

import warnings
from typing import NamedTuple

import cvxpy as cp
import numpy as np

import mccoco_gym as mc
from tests.reference import convex

FAMILIES = convex.FAMILIES | convex.ERRORS
DOMAINS = (*convex.DOMAINS, "bounded", "polytope")


class Best(NamedTuple):
    feasible: bool
    excess: float
    """The least, scaled."""
    cost: float
    """The mean, scaled."""
    multipliers: np.ndarray | None
    """Each limit's, in the user's units; without a budget, the largest among its windows."""


def inside(domain, points):
    """Conditions on each row of `points`."""
    if isinstance(domain, mc.Ball):
        return [cp.norm(points, axis=1) <= domain.radius]
    (A_eq, b_eq), (A, b) = domain.equalities(), domain.inequalities()
    rows = [points @ A_eq.T == b_eq[None]] if len(b_eq) else []
    return [
        points >= domain.low[None],
        points <= domain.high[None],
        *rows,
        *([points @ A.T <= b[None]] if len(b) else []),
    ]


def values(family, params, points):
    """Round t's function at row t of `points`, or at its only row."""
    dim = points.shape[1]
    products = cp.sum(cp.multiply(params[:, :dim], points), axis=1)
    if isinstance(family, mc.Linear):
        return products
    if isinstance(family, mc.Quadratic):
        squares = cp.sum(cp.square(points), axis=1) - 2 * products + (params[:, :dim] ** 2).sum(axis=1)
        return cp.multiply(params[:, -2] / 2, squares) + params[:, -1]
    shapes = {"AbsoluteError": cp.abs, "SquaredError": cp.square, "SquaredHinge": lambda r: cp.square(cp.pos(r))}
    return shapes.get(family.name, lambda r: r)(products + params[:, -1])


def windows_of(problem, horizon):
    """Each constraint's (windows, T) matrix of sums."""
    lengths = [
        1 if kind != "average" else (problem.window and problem.window[k]) or horizon
        for k, kind in enumerate(problem.kinds)
    ]
    return [np.arange(horizon) // length == np.arange(-(-horizon // length))[:, None] for length in lengths]


def solve(problem, f, g, dynamic=False, budgets=None):
    """The best fixed point, or the best sequence."""
    points = cp.Variable((len(f) if dynamic else 1, problem.dim), bounds=[-9, 9])
    domain, cost = inside(problem.domain, points), cp.sum(values(problem.f, f, points)) / len(f) / problem.f_scale
    if budgets is None:
        budgets = np.zeros(problem.n_constraints) if problem.budgets is None else problem.budgets
    excesses, limits = [], []
    for k, windows in enumerate(windows_of(problem, len(f))):
        sums = windows.astype(float) @ values(problem.g, g[:, k], points) / problem.g_scale[k]
        excesses.append(cp.sum(cp.pos(sums)) - budgets[k] / problem.g_scale[k])
        if budgets[k] > 0:
            limits.append(excesses[-1] <= 0)
        elif problem.g.name in ("SquaredHinge", "SquaredError", "AbsoluteError"):
            residuals = values(mc.Affine(), g[:, k], points)
            limits.append(residuals <= 0 if problem.g.name == "SquaredHinge" else residuals == 0)
        else:
            limits.append(sums <= 0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Broadcasting takes CVXPY's slower back end.
        excess = cp.maximum(0, *excesses)
        least = convex.minimum(excess, domain)
        if least > 1e-7 and cost.is_pwl() and excess.is_pwl() and not isinstance(problem.domain, mc.Ball):
            exact = cp.Problem(cp.Minimize(excess), domain).solve("HIGHS")
            return Best(False, exact, cp.Problem(cp.Minimize(cost), [*domain, excess <= exact]).solve("HIGHS"), None)
        if least > 1e-7:
            # More excess a saves about sqrt(a) or a, and a solver needs some. Three allowances give the limit at 0.
            costs = [convex.minimum(cost, [*domain, excess <= least + 1e-6 * a], 1e-12) for a in (1, 4, 16)]
            return Best(False, least, np.dot([8, -6, 1], costs) / 3, None)
        cheapest = convex.minimum(cost, domain + limits, 1e-12) or convex.minimum(cost, domain + limits)
    multipliers = np.array([np.max(limit.dual_value) for limit in limits])
    return Best(True, 0.0, cheapest, multipliers * len(f) * problem.f_scale / problem.g_scale)


def price(problem, f, g, k, step):
    """The total cost saved per unit of `step` more budget for constraint k, in the user's units."""
    budgets = np.zeros(problem.n_constraints) if problem.budgets is None else problem.budgets
    before, after = (
        solve(problem, f, g, budgets=budgets + more * (np.arange(len(budgets)) == k))[2] for more in (0, step)
    )
    return (before - after) * len(f) * problem.f_scale / step


def random_domain(rng, kind, dim):
    if kind == "bounded":
        return mc.Simplex(dim, low=rng.uniform(0, 0.6 / dim, dim), high=rng.uniform(1.3 / dim, 2.5 / dim, dim))
    if kind == "polytope":
        equal = {"A_eq": rng.normal(size=(1, dim)), "b_eq": [0.1]} if rng.random() < 0.5 else {}
        return mc.Polytope(rng.normal(size=(dim, dim)), rng.uniform(0.5, 1.5, dim), low=-1, high=1, **equal)
    return convex.random_domain(rng, kind, dim)


def random_trace(seed, domain, f, g, slack=0.1, dim=4, count=3, horizon=40, lengths=(3, 6, 12, None)):
    """The options of a Trace env with constraints of random kinds. A negative slack tends to make it infeasible."""
    rng = np.random.default_rng(seed)
    domain = random_domain(rng, domain, dim)
    point = (domain.centre + domain.project(rng.normal(size=dim))) / 2
    kinds = rng.choice(["pointwise", "budget", "average", "average"], count).tolist()
    if g in convex.ERRORS and slack > 0:  # No error is 0 in every round.
        kinds = [kind.replace("pointwise", "budget") for kind in kinds]
    is_funded = [
        kind == "budget" or (kind == "average" and (g in convex.ERRORS or rng.random() < 0.4)) for kind in kinds
    ]
    budgets = rng.uniform(0.4 if g in convex.ERRORS else 0, 1, count) * (0.3 if g in convex.ERRORS else 0.05) * horizon
    return {
        "f": convex.random_params(rng, FAMILIES[f], (horizon, 1), point, -1.0)[:, 0],
        "g": convex.random_params(rng, FAMILIES[g], (horizon, count), point, slack),
        "domain": domain,
        "f_family": FAMILIES[f],
        "g_family": FAMILIES[g],
        "benchmark": kinds,
        "window": [lengths[rng.integers(len(lengths))] if kind == "average" else None for kind in kinds],
        "budgets": budgets * is_funded if any(is_funded) else None,
    }
