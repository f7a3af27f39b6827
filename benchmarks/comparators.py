"""The comparators against general solvers, and against themselves at ten times the horizon.

python -m benchmarks.comparators
"""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import mccoco_gym as mc
from mccoco_gym.checks import Array

KINDS: dict[str, dict[str, Any]] = {
    "pointwise": {},
    "budget": {"benchmark": "budget", "budgets": 0.01},
    "average": {"benchmark": "average"},
    "windows of 60": {"benchmark": "average", "window": 60},
    "mixed": {
        "benchmark": ["pointwise", "budget", "average", "average", "average"],
        "window": [None, None, 60, 60, None],
        "budgets": [0, 0.01, 0, 0, 0],
    },
}
"""Budgets are per round here."""


class Providers(mc.Adversary):
    """Ten experts, of whom the cheaper use more of five limits."""

    def __init__(self, horizon: int, kind: str) -> None:
        limits = KINDS[kind] | (
            {"budgets": horizon * np.array(KINDS[kind]["budgets"])} if "budgets" in KINDS[kind] else {}
        )
        super().__init__(mc.Problem(mc.Simplex(10), horizon, 5, f_range=(0, 1), g_range=(-1, 1), **limits))

    def rounds(self, seed: int, start: int, stop: int) -> tuple[Array, Array]:
        rng, rank = np.random.default_rng([seed, start]), np.linspace(0, 0.5, 10)
        f, g = rng.random((stop - start, 10)) / 2 + rank, rng.random((stop - start, 5, 10)) / 2 - rank
        return f, g


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    return (lambda found: (time.perf_counter() - began, found))(work())


def whole_program(env: mc.Adversary) -> Callable[[], float]:
    """The best sequence as one linear program, with a variable above each window that has a budget."""
    problem, blocks = env.problem, list(env.episode(0).blocks())
    f, g = np.concatenate([block.f for block in blocks]), np.concatenate([block.g for block in blocks])
    (horizon, dim), rows, bounds, parts = f.shape, [], [], []
    for k, (window, budget) in enumerate(problem.limits):
        sums = sparse.csr_array((g[:, k].ravel(), (np.arange(f.size) // dim // window, np.arange(f.size))))
        count = sums.shape[0]
        rows.append(sparse.vstack([sums, sparse.csr_array((1, f.size))]) if budget else sums)
        parts.append(sparse.vstack([-sparse.eye_array(count), np.ones((1, count))]) if budget else np.zeros((count, 0)))
        bounds += [0.0] * count + [budget] * bool(budget)
    A = sparse.hstack([sparse.vstack(rows), sparse.block_diag(parts)])
    A_eq = sparse.csr_array((np.ones(f.size), (np.arange(f.size) // dim, np.arange(f.size))), (horizon, A.shape[1]))
    costs = np.append(f, np.zeros(A.shape[1] - f.size))
    return lambda: float(linprog(costs, A, bounds, A_eq, np.ones(horizon)).fun)


def against_highs() -> None:
    print(
        "| Best sequence, T=10,000, N=10, K=5 | Seconds | HiGHS's over ours | Difference a round |\n|---|--:|--:|--:|"
    )
    for kind in KINDS:
        env = Providers(10_000, kind)
        ours, costs = timed(lambda env=env: env.solution_of(0).sequence_costs)  # type: ignore[misc]
        theirs, cost = timed(whole_program(env))
        print(f"| {kind} | {ours:.2f} | {theirs / ours:.1f}x | {(costs[-1] - cost) / env.horizon:.0e} |", flush=True)


def in_the_horizon() -> None:
    print("| Windows of 60 | Seconds at T=10^5 | At 10^6, over that | Peak MB at each |\n|---|--:|--:|--:|")
    for title, name in (("Best point and its prices", "prices"), ("Best sequence", "sequence_costs")):
        seconds, peaks = [], []
        for horizon in (10**5, 10**6):
            tracemalloc.start()
            solution = Providers(horizon, "windows of 60").solution_of(0)
            seconds.append(timed(lambda: getattr(solution, name))[0])  # noqa: B023
            peaks.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}")
            tracemalloc.stop()
        print(f"| {title} | {seconds[0]:.2f} | {seconds[1] / seconds[0]:.1f}x | {', '.join(peaks)} |", flush=True)


def against_cvxpy() -> None:
    print("| Best point, d=300, 1,000 quadratics | Seconds | CVXPY's over ours | Difference |\n|---|--:|--:|--:|")
    rng, dim = np.random.default_rng(0), 300
    for title, domain in (("Ball", mc.Ball(dim)), ("Box", mc.Box(-1, np.ones(dim)))):
        centres, slope = rng.normal(size=(1000, dim)) / dim**0.5, rng.normal(size=dim)
        squares = (centres**2).sum(axis=1)
        g = np.column_stack([centres, np.full(1000, 2), -squares - rng.uniform(0.1, 0.3, 1000)])
        env: Any = mc.make_env("MCCOCO-Trace-v0", f=[slope], g=[g], domain=domain, g_family=mc.Quadratic())
        ours, found = timed(lambda: env.comparator(0))  # noqa: B023
        x = cp.Variable(dim)
        inside = cp.norm(x) <= 1 if title == "Ball" else cp.abs(x) <= 1
        whole = cp.Problem(
            cp.Minimize(slope @ x), [inside, cp.sum_squares(x) - 2 * centres @ x + squares + g[:, -1] <= 0]
        )
        theirs, cost = timed(lambda: whole.solve(solver="CLARABEL"))  # noqa: B023
        print(f"| {title} | {ours:.2f} | {theirs / ours:.1f}x | {slope @ found.point - cost:.0e} |", flush=True)


def main() -> None:
    for kind in KINDS:  # Compile first.
        assert len(Providers(200, kind).solution_of(0).sequence_costs)
    for table in (against_highs, against_cvxpy, in_the_horizon):
        table()
        print()


if __name__ == "__main__":
    main()
