"""Problems stated whole in CVXPY, as an independent reference, and seeded random instances of them."""

import warnings

import cvxpy as cp
import numpy as np

import mccoco_gym as mc

FAMILIES = {"linear": mc.Linear(), "affine": mc.Affine(), "quadratic": mc.Quadratic(), "hinge": mc.SquaredHinge()}
ERRORS = {"absolute": mc.AbsoluteError(), "squared": mc.SquaredError()}
DOMAINS = ("simplex", "ball", "box")


def inside(domain, x):
    if isinstance(domain, mc.Simplex):
        return [x >= 0, cp.sum(x) == 1]
    return [cp.norm(x) <= domain.radius] if isinstance(domain, mc.Ball) else [x >= domain.low, x <= domain.high]


def values(family, params, x):
    """One expression per row of `params`."""
    if isinstance(family, mc.Linear):
        return params @ x
    if isinstance(family, mc.Quadratic):
        centres, weights, offsets = params[:, :-2], params[:, -2], params[:, -1]
        constants = weights / 2 * (centres**2).sum(axis=1) + offsets
        return weights / 2 * cp.sum_squares(x) - (weights[:, None] * centres) @ x + constants
    affine = params[:, :-1] @ x + params[:, -1]
    return affine if isinstance(family, mc.Affine) else cp.square(cp.pos(affine))


def minimum(objective, constraints, tolerance=1e-10):
    """The optimal value; None where the constraints are infeasible."""
    problem = cp.Problem(cp.Minimize(objective), constraints)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        problem.solve(solver="CLARABEL", tol_gap_abs=tolerance, tol_gap_rel=tolerance, tol_feas=tolerance)
    return problem.value if problem.status in ("optimal", "optimal_inaccurate") else None


def comparator(problem, f, g):
    """Feasibility, the least scaled excess, and the comparator's mean scaled cost."""
    x, columns = cp.Variable(problem.dim), range(problem.n_constraints)
    domain, cost = inside(problem.domain, x), cp.sum(values(problem.f, f, x)) / len(f) / problem.f_scale
    rows = [values(problem.g, g[:, k], x) / problem.g_scale[k] for k in columns]
    budgets = np.zeros(len(rows)) if problem.budgets is None else problem.budgets / problem.g_scale
    totals = [cp.sum(row if problem.benchmark == "average" else cp.pos(row)) for row in rows]
    excess = cp.maximum(0, *(total - budget for total, budget in zip(totals, budgets, strict=True)))
    least = minimum(excess, domain)
    if least > 1e-7:
        return False, least, minimum(cost, [*domain, excess <= least * (1 + 1e-9) + 1e-9], 1e-9)
    if isinstance(problem.g, mc.SquaredHinge) and not budgets.any():
        limits = [values(mc.Affine(), g[:, k], x) <= 0 for k in columns]
    elif problem.benchmark == "pointwise":
        limits = [row <= 0 for row in rows]
    else:
        limits = [total <= budget for total, budget in zip(totals, budgets, strict=True)]
    return True, 0.0, minimum(cost, domain + limits)


def random_domain(rng, kind, dim):
    if kind == "box":
        low = rng.uniform(-1, 0.5, dim)
        return mc.Box(low, low + rng.uniform(0.2, 2, dim))
    return mc.Simplex(dim) if kind == "simplex" else mc.Ball(dim, rng.uniform(0.5, 2))


def random_params(rng, family, shape, point, slack):
    """Functions with a common trend, whose values at `point` are about `-slack`."""
    slopes = rng.normal(size=(shape[-1], len(point))) + 0.5 * rng.normal(size=(*shape, len(point)))
    margins = slack * rng.uniform(0.5, 1.5, (*shape, 1))
    if isinstance(family, mc.Linear):
        return slopes - ((slopes @ point)[..., None] + margins) * point / (point @ point)
    if isinstance(family, mc.Quadratic):
        weights = rng.uniform(0.1, 2, (*shape, 1))
        offsets = -weights / 2 * ((point - slopes) ** 2).sum(axis=-1, keepdims=True) - margins
        return np.concatenate([slopes, weights, offsets], axis=-1)
    return np.concatenate([slopes, -(slopes @ point)[..., None] - margins], axis=-1)


def random_trace(seed, domain, f, g, benchmark="pointwise", slack=0.1, dim=4, count=3, horizon=40):
    """The options of a Trace env. A negative slack tends to make it infeasible."""
    rng = np.random.default_rng(seed)
    domain = random_domain(rng, domain, dim)
    point = (domain.centre + domain.project(rng.normal(size=dim))) / 2
    return {
        "f": random_params(rng, FAMILIES[f], (horizon, 1), point, -1.0)[:, 0],
        "g": random_params(rng, FAMILIES[g], (horizon, count), point, slack),
        "domain": domain,
        "f_family": FAMILIES[f],
        "g_family": FAMILIES[g],
        "benchmark": benchmark,
        "budgets": rng.uniform(0, 0.05 * horizon, count) if benchmark == "budget" else None,
    }
