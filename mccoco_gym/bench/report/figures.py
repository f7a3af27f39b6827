"""The figures of a report, drawn from stored rows."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mccoco_gym.bench.display.drawing import add_legend, draw_means, fit_scale, log_axis, panels, reach, size_axis
from mccoco_gym.bench.display.palette import fitted_apart
from mccoco_gym.bench.report import tables as words
from mccoco_gym.bench.report.samples import SIZES, Sample, Series, frontier
from mccoco_gym.bench.statistics import margin

Looks: TypeAlias = Mapping[str, Mapping[str, Any]]
MOST_CONSTRAINTS = 40
_MOST_PRINTED = 12


def _panels(group: list[Sample], count: int, height: float = 3.8) -> tuple[Figure, list[Axes]]:
    return panels(words.title(group[0]), count, height, words.footnote(group))


def curves_figure(group: list[Sample], curves: pd.DataFrame, looks: Looks) -> Figure:
    """Each score over the rounds. `curves` is indexed by `key`."""
    names = words.scores(group[0])
    if "CCV" not in names["max_excess"]:
        names["max_ccv"] = "max CCV"
    if group[0].feasible is None:
        names = {score: name for score, name in names.items() if score != "regret"}
    figure, row = _panels(group, len(names))
    handles = {}
    for axes, (score, name) in zip(row, names.items(), strict=True):
        ends, signed = [], score.endswith("regret")
        for i, sample in enumerate(group):
            stored, look = curves.loc[sample.runs["key"]], looks[sample.agent]
            rounds = min(stored["rounds"], key=lambda each: each[-1])  # A wrapper can end some episodes early.
            values = np.array([np.interp(rounds, *run) for run in zip(stored["rounds"], stored[score], strict=True)])
            values = sample.without_rounding(score, values)
            mean, half_width = values.mean(axis=0), margin(values)
            low, high = mean - half_width, mean + half_width
            spaced = (0.3 * (i + 1) / len(group), 0.3)
            [handles[sample.marked]] = axes.plot(rounds, mean, markevery=spaced, markersize=5, **look)
            if len(values) > 1:
                axes.fill_between(rounds, low if signed else low.clip(0), high, color=look["color"], alpha=0.2, lw=0)
                axes.plot(rounds, values[values[:, -1].argmax()], color=look["color"], lw=0.5, alpha=0.7)
            ends.append(mean[-1])
        axes.set(xlabel="round", ylabel=name)
        axes.locator_params(axis="x", nbins=5)
        fit_scale(axes, "y", [0, *ends])
    add_legend(figure, handles)
    return figure


def frontier_figure(group: list[Sample], looks: Looks) -> Figure:
    """Mean regret against mean violation, with a step line through the agents that none beats in both."""
    figure, [axes] = _panels(group, 1, 4.4)
    figure.set_figwidth(9)
    handles: dict[str, Any] = {}
    points = {}
    for sample in group:
        excess, regret, look = sample.mean("max_excess"), sample.mean("regret"), {**looks[sample.agent]}
        look["linestyle"] = "none"
        drawn = axes.errorbar(excess.value, regret.value, reach([regret]), reach([excess]), markersize=7, **look)
        handles[sample.marked], points[sample] = drawn.lines[0], (excess.value, regret.value)
        if len(sample.runs) > 1:
            seeds = np.array([sample.values("max_excess"), sample.values("regret")])
            look["fillstyle"] = "none"
            axes.plot(*seeds[:, seeds[0].argmax()], markersize=7, alpha=0.5, **look)
    front = np.array([points[sample] for sample in frontier(group)])
    axes.step(*front.T, where="post", color="0.6", lw=1, linestyle=":", zorder=1)
    axes.set(xlabel=f"max {words.violation(group[0])}", ylabel="regret")
    for which, values in zip("xy", np.transpose(list(points.values())), strict=True):
        fit_scale(axes, which, values)
    add_legend(figure, handles)
    return figure


def heat_map(group: list[Sample]) -> Figure:
    """Mean excess by agent and constraint. Colours compare across constraints, so they are in scaled units."""
    shown, means, names = words.most_exceeded(group, MOST_CONSTRAINTS)
    scaled = means / np.asarray(group[0].fact("g_scale"))[shown]
    agents, names = fitted_apart((sample.marked for sample in group), 50, 1), fitted_apart(names, 30, 1)
    longest = max(map(len, names))
    figure, [axes] = _panels(group, 1, max(2.6, 1.3 + 0.32 * len(group)))
    figure.set_size_inches(10, figure.get_figheight() + 0.07 * longest)
    top = scaled.max() or 1.0
    wide = top > 50 * np.maximum(scaled.max(axis=1), 1e-9 * top).min()
    norm = SymLogNorm(10 ** np.floor(np.log10(top) - 2), vmin=0, vmax=top) if wide else Normalize(0, top)
    mesh = axes.pcolormesh(
        np.arange(len(names)), np.arange(len(group)), scaled, cmap="cividis", norm=norm, edgecolors="w", lw=0.3
    )
    turned: dict[str, Any] = (
        {"rotation": 60, "ha": "right", "rotation_mode": "anchor"} if longest * len(names) > 70 else {}
    )
    axes.set_xticks(range(len(names)), names, parse_math=False, fontsize=9, **turned)
    axes.set_yticks(range(len(group)), agents, parse_math=False, fontsize=9)
    axes.set(xlim=(-0.5, len(names) - 0.5), ylim=(len(group) - 0.5, -0.5))
    axes.grid(False)
    for i, k in np.ndindex(means.shape) if len(names) <= _MOST_PRINTED else ():
        text = f"{means[i, k]:,.0f}" if 100 <= means[i, k] < 1e6 else f"{means[i, k]:.3g}"
        axes.text(k, i, text, ha="center", va="center", fontsize=8, color="k" if norm(scaled[i, k]) > 0.5 else "w")
    figure.colorbar(mesh, label=f"{words.violation(group[0])} / g_scale", format="{x:,g}")
    return figure


def comparator_figure(sample: Sample) -> Figure:
    coordinates = words.largest_coordinates(sample)
    figure, [axes] = panels(words.title(sample), 1, 1.4 + 0.3 * len(coordinates))
    axes.barh(range(len(coordinates)), list(coordinates.values()), color="0.45")
    axes.set_yticks(range(len(coordinates)), fitted_apart(coordinates, 40, 1), parse_math=False)
    axes.set(xlabel="coordinate of the comparator", ylim=(len(coordinates) - 0.3, -0.7))
    return figure


def bounds_figure(group: list[Sample], looks: Looks) -> Figure:
    """For each agent that claims a bound, a line from its worst run to that bound."""
    claims = {name: [sample.against_bound(score) for sample in group] for score, name in words.BOUNDED.items()}
    claims = {name: found for name, found in claims.items() if any(found)}
    agents = fitted_apart((sample.marked for sample in group), 50, 1)
    figure, row = _panels(group, len(claims), 1.8 + 0.3 * len(group))
    for axes, (name, found) in zip(row, claims.items(), strict=True):
        for i, (sample, pair) in enumerate(zip(group, found, strict=True)):
            if pair:
                axes.plot(pair, [i, i], color="0.7", lw=1)
                axes.plot(pair[0], i, "o", color=looks[sample.agent]["color"])
                axes.plot(pair[1], i, "k|", markersize=13, markeredgewidth=2)
        axes.set_yticks(range(len(group)), agents if axes is row[0] else [""] * len(group), parse_math=False)
        axes.set(xlabel=name, ylim=(len(group) - 0.4, -0.6))
        fit_scale(axes, "x", [pair for pair in found if pair])
    marks: Looks = {
        "worst run": {"marker": "o", "color": "0.4"},
        "bound": {"marker": "|", "color": "k", "ms": 13, "mew": 2},
    }
    add_legend(figure, {label: Line2D([], [], linestyle="none", **mark) for label, mark in marks.items()})
    return figure


def scaling_figure(family: list[Series], looks: Looks) -> Figure:
    """Mean scores against T or K."""
    head = family[0].head
    names = {score: name for score, name in words.scores(head).items() if head.feasible is not None or "max" in name}
    figure, row = panels(
        words.scaling_title(family), len(names), footnote=words.footnote([each.head for each in family])
    )
    handles = {}
    for axes, (score, name) in zip(row, names.items(), strict=True):
        values = []
        for each in family:
            means = [sample.mean(score) for sample in each.samples]
            handles[each.head.marked] = draw_means(axes, each.sizes, means, looks[each.head.agent])
            values += [mean.value for mean in means]
        size_axis(axes, SIZES[family[0].size], [size for each in family for size in each.sizes])
        axes.set_ylabel(name)
        if min(values) > 0:
            log_axis(axes)
        else:
            fit_scale(axes, "y", values)
    add_legend(figure, handles)
    return figure
