"""What the experiments of the papers share: picking their samples, and showing the paper's numbers beside ours."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from mccoco_gym.bench.display.page import Part
from mccoco_gym.bench.paper.verdicts import Claim, listed
from mccoco_gym.bench.report.samples import Sample, Series


class Finding(NamedTuple):
    """What an experiment shows."""

    claims: list[Claim]
    parts: list[Part]


def pick(found: Sequence[Sample], id: str | None = None, **options: Any) -> list[Sample]:
    """The samples with an agent's or environment's id and these options, by rising K, T and dimension."""

    def fits(sample: Sample) -> bool:
        given = sample.env_options | json.loads(sample.fact("options"))
        return id in (None, sample.agent_id, sample.env_id) and all(given.get(key) == options[key] for key in options)

    return sorted(
        filter(fits, found), key=lambda each: (each.fact("n_constraints"), each.fact("horizon"), each.fact("dim"))
    )


def along(size: str, group: list[Sample]) -> Series:
    return Series(group[0].env_id, size, group, 0)


def seeds_of(group: Sequence[Sample], score: str) -> list[Any]:
    return [sample.values(score) for sample in group]


def means_of(group: Sequence[Sample], score: str) -> list[float]:
    return [float(sample.values(score).mean()) for sample in group]


def spread(values: Any) -> str:
    """Mean ± standard deviation, as the paper prints them."""
    deviation = np.std(values, ddof=1)
    return f"{listed([np.mean(values)])} ± {float(f'{deviation:.2g}'):,g}"


def draw_printed(axes: Axes, places: Sequence[float], values: Sequence[float]) -> Any:
    """Mark numbers that a paper states. Returns their handle for a legend."""
    return axes.plot(places, values, "k*", markersize=11, fillstyle="none", zorder=5)[0]


def draw_rate(axes: Axes, sizes: Sequence[float], shape: Any, first: float) -> Any:
    """A claimed rate, as a thin line through the first measure."""
    return axes.plot(sizes, first * np.asarray(shape) / shape[0], color="0.45", linestyle=(0, (2, 2)), lw=1)[0]
