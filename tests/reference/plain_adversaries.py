"""Plain NumPy transcriptions of the reactive adversaries, which share no code with the package.

Each returns a function that takes `(t, x)` and gives `(f, g)`. It draws from `rng` at most once a round.
"""

import numpy as np


def chase(problem, rng):
    g = np.zeros(problem.g_shape)

    def respond(t, x):
        f = np.zeros(len(x))
        f[np.argsort(-x, kind="stable")[: (len(x) + 1) // 2]] = 1
        return f, g

    return respond


def _condemning(problem, rng, rows, first, period):
    """`rows(t, is_due, ranks)` gives the constraint that each condemned expert violates."""
    n, order = problem.dim, []
    period, means = max(period, 1), np.full(n, 0.75)
    condemned = ranks = np.zeros(0, int)

    def respond(t, x):
        nonlocal condemned, ranks
        if is_due := t >= first and (t - first) % period == 0 and len(order) < n - 1:
            order.append(np.where(means == 0.75, x, -np.inf).argmax())
            condemned, ranks = np.array(order), np.arange(len(order))
            means[condemned] = 0.25
        g = np.zeros(problem.g_shape)
        g[rows(t, is_due, ranks), condemned] = 1
        return means + rng.uniform(-0.1, 0.1, n), g

    return respond


def hunt(problem, rng):
    return _condemning(
        problem, rng, lambda t, is_due, ranks: ranks % problem.n_constraints, 0, problem.horizon // (2 * problem.dim)
    )


def gauntlet(problem, rng):
    others, half = problem.n_constraints - 1, problem.horizon // 2

    def rows(t, is_due, ranks):
        return 0 if is_due or t >= half or not others else 1 + (t + ranks) % others

    return _condemning(problem, rng, rows, problem.horizon // problem.dim, problem.horizon // problem.dim)


def sideways(problem, rng):
    total, g = np.zeros(problem.dim), np.zeros(problem.g_shape)
    g[:, -1] = -1

    def respond(t, x):
        f = rng.normal(size=len(x))
        if t:
            f -= f @ total / (total @ total) * total
        f /= np.sqrt(f @ f)
        f = -f if f @ x < -1e-12 else f
        total[:] += f
        return f, g

    return respond


def tangent(problem, rng, radius=0.3, cycle=None):
    speed = 2 * np.pi / (cycle or 2 * np.sqrt(problem.horizon))
    speeds = np.array([speed, 0.37 * speed])[: problem.dim // 2]
    planes = len(speeds)

    def respond(t, x):
        f, g = np.zeros(len(x)), np.zeros(problem.g_shape)
        f[0 : 2 * planes : 2], f[1 : 2 * planes : 2] = np.cos(t * speeds), np.sin(t * speeds)
        f /= -(planes**0.5)
        length = np.sqrt(x @ x)
        g[t % len(g), :-1], g[:, -1] = x / length if length > 1e-9 else -f, -radius
        return f, g

    return respond


def lure(problem, rng):
    half, taken = problem.horizon // 2, 0.0

    def respond(t, x):
        nonlocal taken
        if t < half:
            taken += x[0]
            return np.array([-1.0]), np.array([[1, -0.5]])
        return np.zeros(1), np.array([[0, 0 if taken > 3 / 4 * half else -0.5]])

    return respond


ADVERSARIES = {f"MCCOCO-{each.__name__.title()}-v0": each for each in (chase, hunt, sideways, tangent, lure, gauntlet)}
