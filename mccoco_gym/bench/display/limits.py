"""Each limit by name: what kind it is, and what it costs."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mccoco_gym.bench.display.numbers import number_text
from mccoco_gym.bench.display.tables import Table
from mccoco_gym.checks import Array
from mccoco_gym.game.problem import Problem

MOST_LIMITS = 8
_PRICE = "Price: the total cost that the best fixed point would save for each unit of the limit added to its budget."


def limit_facts(problem: Problem) -> dict[str, Any]:
    """Each constraint's name, kind, window and budget. A window that spans the episode is the horizon."""
    return {
        "constraint_names": problem.constraint_names,
        "kinds": problem.kinds,
        "windows": np.minimum(problem.limits["window"], problem.horizon or problem.limits["window"]),
        "budgets": np.array(problem.limits["budget"]),
    }


def limit_tables(
    name: str,
    facts: Mapping[str, Any],
    prices: Array | Mapping[str, Array],
    g_scale: Array,
    excess: Array,
    text: Callable[[Array], str],
) -> list[Table]:
    """All limits, or of many the dearest. Prices in different units are compared as price times `g_scale`.

    Args:
        facts: As `limit_facts` gives them.
        prices: (episodes, K). Where each agent has its own episodes, those by agent, which get a second table.
        g_scale: (episodes, K), for all those episodes in their order.
        excess: (K,) in scaled units. It orders the limits of equal price.
        text: Writes the prices of one limit.
    """
    pooled = np.vstack([*prices.values()]) if isinstance(prices, Mapping) else prices
    costs, count, names = (pooled * g_scale).mean(axis=0), pooled.shape[1], facts["constraint_names"]
    order = np.lexsort((-excess, -np.where(np.isnan(costs), 0, costs)))
    shown = list(range(count) if count <= MOST_LIMITS else order[:MOST_LIMITS])
    rows = [
        {
            "limit": str(names[k]),
            "kind": str(facts["kinds"][k]),
            "window": f"{facts['windows'][k]:,}",
            "budget": number_text(facts["budgets"][k]),
        }
        for k in shown
    ]
    said = [_PRICE]
    if np.isnan(costs).any():
        said.append("There is none (-) if an episode is infeasible or not scored, or its price could not be certified.")
    if np.isinf(costs).any():
        said.append("inf: the first bit of budget saves more than any fixed rate.")
    selection = []
    if count > MOST_LIMITS:
        priced = "" if np.isnan(costs).all() else f" Prices above 0: {(costs > 0).sum():,}."
        selection = [f"{MOST_LIMITS} of {count:,} limits, the dearest for their scale, then the most exceeded.{priced}"]
    if not isinstance(prices, Mapping):
        rows = [row | {"price": text(prices[:, k])} for k, row in zip(shown, rows, strict=True)]
        return [Table(f"{name} limits", "\n".join(said + selection), rows, ["kind"])]
    own = [{"agent": agent} | {f"{names[k]} price": text(each[:, k]) for k in shown} for agent, each in prices.items()]
    return [
        Table(f"{name} limits", "\n".join(selection or ["The limits."]), rows, ["kind"]),
        Table(f"{name} prices", "\n".join(said), own),
    ]
