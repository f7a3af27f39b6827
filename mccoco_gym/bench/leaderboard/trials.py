"""The published agents, and the settings that the leaderboard tries when it tunes each."""

import math
from typing import Any

TRIALS = 8
"""Settings tried per agent and case. The first is always the defaults."""


def _each(name: str, *values: float, **fixed: Any) -> list[dict[str, Any]]:
    return [{name: value} | fixed for value in values]


def _grids(horizon: int) -> dict[str, list[dict[str, Any]]]:
    root = math.sqrt(horizon)
    over_experts = _each("lam", 0.03, 0.3, 3) + _each("lam", 0.01, 0.1, 1, 10, learner="adahedge")
    rates = _each("lam", 0.003, 0.01, 0.03, 0.1, 0.3, 1, 10)
    drifts = [(3, 0.3), (1, 0.1), (0.3, 0.01), (0.1, 0.1), (0.03, 0.01), (0.03, 0.001), (0.01, 0.001)]
    step, saddles = horizon ** (-1 / 3), [(0.3, 1), (1, 3), (3, 0.1), (3, 30), (10, 1), (10, 10), (10, 100)]
    return {
        "mc1": over_experts,
        "mc2": over_experts,
        "mc3": rates,
        "recoo": _each("c", 0.6, 0.7, 0.8, 0.95) + _each("eps", 0.2, 1) + _each("c", 0.7, eps=0.5),
        "recoo-tracking": _each("eps", 1e-6, 0.05, 0.1, 0.2, 0.3, 0.5, 1),
        "independent-average": rates,
        "independent-queues": _each("v", *(round(root * factor, 4) for factor in (3, 0.5, 0.2, 0.1, 0.03, 0.01, 1e-3))),
        "drift-plus-penalty": [{"v": round(v * root, 4), "alpha": round(a * horizon, 4)} for v, a in drifts],
        "mosp": [{"alpha": round(a * step, 6), "mu": round(m * step, 6)} for a, m in saddles],
        "sinha-vaze": _each("lam", 0.03, 0.1, 0.3, 1, 3, 10, 100),
        "nested-projection": _each("step", 0.003, 0.01, 0.03, 0.1, 0.3, 3, 10),
        "coldq": _each("c", 0, 0.25, 0.7) + _each("eps", 1e-5, 1e-4, 1e-3) + _each("c", 0.25, eps=1e-4),
    }


PUBLISHED = tuple(_grids(1))
"""The agents that come from papers on constrained online learning. The best on each case is its rival."""


def trials(id: str, horizon: int) -> list[dict[str, Any]]:
    """The `TRIALS` settings of a published agent.

    >>> trials("mc3", 1000)[:3]
    [{}, {'lam': 0.003}, {'lam': 0.01}]
    """
    return [{}, *_grids(horizon)[id]]
