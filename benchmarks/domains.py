"""What known limits cost: `python -m benchmarks.domains`."""

from functools import partial

import cvxpy as cp
import numpy as np

import mccoco_gym as mc
from benchmarks.timing import best_times, report

AGENTS = ("auto", "recoo", "drift-plus-penalty", "ogd")
BOUNDS = {"floors": {"low": 0.02}, "floors and caps": {"low": 0.02, "high": 0.3}}


def bounded_simplex(n: int = 10, count: int = 5, horizon: int = 20_000) -> None:
    """Without the comparator, which is solved once an episode however many agents play."""
    rng = np.random.default_rng(0)
    f = (rng.random((horizon, n)) + rng.random(n)) / 2
    g = (rng.random((horizon, count, n)) + rng.random((count, n))) / 2 - 0.55
    for scales, ranges in {"declared": {"f_range": (0, 1), "g_range": (-1, 1)}, "running": {}}.items():
        options = {"f": f, "g": g, "benchmark": "average", "score_regret": False} | ranges
        envs = [
            mc.make_env("MCCOCO-Trace-v0", domain=mc.Simplex(n, **each), **options) for each in ({}, *BOUNDS.values())
        ]
        for agent in AGENTS:
            plain, *bounded = best_times(*(partial(mc.run, env, mc.make_agent(agent, env), 0) for env in envs))
            ratios = ", ".join(f"{name} {time / plain:.2f}x" for name, time in zip(BOUNDS, bounded, strict=True))
            report(f"`mc.run` of `{agent}` with {scales} scales, against the plain simplex", ratios, "At most 2x")


def polytope(dim: int = 20, count: int = 20, calls: int = 200) -> None:
    """Random rows through the unit cube, and targets of which about a third of the coordinates lie outside it."""
    rng = np.random.default_rng(0)
    A = rng.normal(size=(count, dim))
    b, targets = A @ np.full(dim, 0.5) + rng.random(count), rng.normal(0.5, 0.5, (calls, dim))
    domain, x, z = mc.Polytope(A, b, low=0, high=1), cp.Variable(dim), cp.Parameter(dim)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - z)), [A @ x <= b, x >= 0, x <= 1])

    def solve() -> None:
        for z.value in targets:
            problem.solve()

    theirs, from_python, compiled, spans = best_times(
        solve,
        lambda: [domain.project(target) for target in targets],
        partial(domain.project_rows, targets),
        partial(domain.span, targets - 0.5),
    )
    for what, ours in (("from Python", from_python), ("in compiled code", compiled)):
        measured = f"{theirs / ours:.0f}x ({ours / calls * 1e6:.1f} µs)"
        report(f"Projection on a polytope {what}, d={dim} with {count} rows, against CVXPY", measured, "100x")
    report("A linear function's least and greatest value on it", f"{spans / calls * 1e6:.1f} µs")


if __name__ == "__main__":
    print("| What | Measured | Target |\n|---|---|---|")
    bounded_simplex()
    polytope()
