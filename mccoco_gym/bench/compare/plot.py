"""A comparison as curves."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from mccoco_gym.bench.display.palette import legend, styles

if TYPE_CHECKING:
    from mccoco_gym.bench.compare.comparison import Comparison

_KINDS = {True: "", False: " (infeasible episodes)", None: ""}


def figure(comparison: "Comparison") -> Figure:
    """Regret and the worst constraint's violation: the mean over the seeds, in a band from best to worst."""
    groups, looks = comparison.groups(), styles(comparison.results)
    violation = "Max CCV" if comparison.problem.benchmark == "pointwise" else "Max excess"
    drawn = Figure(figsize=(11, 0.4 + 3.6 * len(groups)), layout="constrained")
    drawn.suptitle(comparison.title, parse_math=False)
    handles = {}
    for row, (kind, results) in zip(drawn.subplots(len(groups), 2, squeeze=False), groups.items(), strict=True):
        for axes, name, title in zip(row, ("regret", "max_excess"), ("Regret", violation), strict=True):
            for label, runs in results.items():
                rounds = runs[0].curves.rounds
                curves = np.array([getattr(run.curves, name) for run in runs])
                [handles[label]] = axes.plot(rounds, curves.mean(axis=0), **looks[label])
                axes.fill_between(
                    rounds, curves.min(axis=0), curves.max(axis=0), color=looks[label]["color"], alpha=0.15, lw=0
                )
            axes.set(title=title + _KINDS[kind], xlabel="round")
            axes.grid(alpha=0.3)
        top = max(run.max_excess for runs in results.values() for run in runs)
        linear = 10 ** np.floor(np.log10(top) - 3) if top > 0 else 1.0
        row[1].set_yscale("symlog", linthresh=linear)
        row[1].set_ylim(-0.3 * linear, max(1.5 * top, linear))
    legend(drawn, handles)
    return drawn
