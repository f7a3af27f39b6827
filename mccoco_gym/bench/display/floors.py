"""The scores that an env proves no agent can get below, as tables and stored rows hold them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mccoco_gym import checks
from mccoco_gym.bench.display.numbers import number_text
from mccoco_gym.checks import Array

HEADINGS = {"regret": "regret", "max_ccv": "max CCV", "total_ccv": "total CCV", "regret_or_excess": "regret or excess"}
"""The scores that can have a floor."""


def floors_of(env: Any) -> dict[str, float]:
    """An adversary's `proved_floors`, checked. They hold only for a run that reaches the horizon."""
    return {
        checks.choice("score in proved_floors", score, HEADINGS): float(
            checks.finite(f"the floor of {score}", floor, ())
        )
        for score, floor in env.proved_floors().items()
    }


def floored(score: str, values: Callable[[str], Array]) -> Array:
    """One of `HEADINGS` in each run, from the `values` of the scores that runs hold."""
    return np.maximum(values("regret"), values("max_excess")) if score == "regret_or_excess" else values(score)


def floor_row(floors: Mapping[str, float]) -> dict[str, str]:
    """The last row of a table of scores."""
    return {"agent": "proved floor"} | {HEADINGS[score]: number_text(floor) for score, floor in floors.items()}


def floor_note(floors: Mapping[str, float], are_means: bool) -> str:
    """What `floor_row` means."""
    note = "Proved floor: no agent can score less, on any seed."
    if are_means:
        note = "Proved floor: it holds only as a mean over all seeds, so a run or the mean of a few can be below it."
    return note + " Regret or excess: the larger of regret and max excess in each run." * ("regret_or_excess" in floors)
