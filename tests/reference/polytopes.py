"""Seeded bounded simplices and polytopes, the awkward kinds included, and their statement for other solvers."""

import cvxpy as cp
import numpy as np
from scipy.optimize import linprog

import mccoco_gym as mc

SIMPLICES = ("floors", "caps", "shares")
POLYTOPES = ("general", "no box", "equalities", "implied", "repeated", "scaled rows", "degenerate", "integer", "point")
KINDS = SIMPLICES + POLYTOPES


def random_domain(rng, kind, dim):
    if kind in SIMPLICES:
        point = rng.dirichlet(np.full(dim, 3.0))
        low, high = point * rng.choice([0, 0.3, 0.9, 1], dim), point + rng.choice([0, 0.05, 0.3, 1], dim)
        return mc.Simplex(dim, *{"floors": (0.5 / dim,), "caps": (None, min(2 / dim, 1)), "shares": (low, high)}[kind])
    return mc.Polytope(**random_arguments(rng, kind, dim))


def random_arguments(rng, kind, dim):
    count, point = int(rng.integers(1, 3 * dim + 1)), rng.normal(size=dim)
    A, slack = rng.normal(size=(count, dim)), rng.random(count)
    box, planes = {"low": point - rng.random(dim), "high": point + rng.random(dim)}, {}
    if kind in ("no box", "point"):
        A = rng.normal(size=(dim + count, dim))
        A, box = np.vstack([A, -A.sum(axis=0)]), {}
        slack = rng.random(len(A)) * (kind == "no box")
    if kind == "equalities":
        A_eq = rng.normal(size=(max(dim // 3, 1), dim))
        A_eq = np.vstack([A_eq, A_eq.sum(axis=0)])
        planes = {"A_eq": A_eq, "b_eq": A_eq @ point}
    if kind == "implied":
        flat = rng.normal(size=(max(dim // 3, 1), dim))
        A, slack = np.vstack([A, flat, -flat.sum(axis=0)]), np.append(slack, np.zeros(len(flat) + 1))
    if kind == "repeated":
        A, slack = np.vstack([A, A, 3 * A, A + A[::-1]]), np.concatenate([slack, slack, 4 * slack, slack + slack[::-1]])
    if kind == "scaled rows":
        factors = 10 ** rng.uniform(-12, 12, count)
        A, slack = A * factors[:, None], slack * factors
    if kind == "degenerate":
        A = rng.normal(size=(4 * dim, dim))
        A, slack = A * np.sign(A.sum(axis=1, keepdims=True)), np.zeros(len(A))
    if kind == "integer":
        A, point = rng.integers(-1, 2, (count, dim)).astype(float), rng.integers(0, 2, dim)
        slack, box = rng.integers(0, 2, count), {"low": 0, "high": 1}
    return {"A": A, "b": A @ point + slack} | box | planes


def statement(domain):
    """`A, b, A_eq, b_eq, low, high` from what the constructor was given, with unit rows."""
    given, dim = domain.arguments(), domain.dim
    if isinstance(domain, mc.Simplex):
        given = {"A": [], "b": [], "A_eq": np.ones(dim), "b_eq": [1], "low": 0, "high": 1} | given
    parts = []
    for matrix, ends in (("A", "b"), ("A_eq", "b_eq")):
        rows = np.reshape(given[matrix], (-1, dim))
        norms = np.where(rows.any(axis=1), np.linalg.norm(rows, axis=1), 1)
        parts += [rows / norms[:, None], given[ends] / norms]
    low, high = (np.full(dim, np.array(given[name], float)) for name in ("low", "high"))
    return *parts, np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)


def all_rows(domain):
    """The whole domain as `A @ x <= b`."""
    A, b, A_eq, b_eq, low, high = statement(domain)
    A, b = np.vstack([A, A_eq, -A_eq, np.eye(domain.dim), -np.eye(domain.dim)]), np.r_[b, b_eq, -b_eq, high, -low]
    return A[np.isfinite(b)], b[np.isfinite(b)]


def violation(domain, points):
    A, b = all_rows(domain)
    return (points @ A.T - b).max()


def inside(domain, x):
    A, b, A_eq, b_eq, low, high = statement(domain)
    limits = [cp.Constant(A) @ x <= b] if len(A) else []
    limits += [cp.Constant(A_eq) @ x == b_eq] if len(A_eq) else []
    return limits + [
        sign * x[i] <= sign * ends[i]
        for sign, ends in ((-1, low), (1, high))
        if (i := np.flatnonzero(np.isfinite(ends))).size
    ]


def greatest(domain, slope):
    A, b = all_rows(domain)
    tolerances = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    return -linprog(-slope, A, b, bounds=(None, None), options=tolerances).fun
