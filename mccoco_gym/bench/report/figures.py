"""The figures of a report, drawn from stored rows."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mccoco_gym.bench.display import drawing, words
from mccoco_gym.bench.display.drawing import Line, add_legend, draw_heat_map, fit_scale, panels, reach
from mccoco_gym.bench.display.numbers import number_text
from mccoco_gym.bench.display.palette import fitted_apart
from mccoco_gym.bench.report import tables
from mccoco_gym.bench.report.samples import SIZES, Sample, Series, frontier, scaled_means
from mccoco_gym.bench.statistics import margin

Looks: TypeAlias = Mapping[str, Mapping[str, Any]]
MOST_CONSTRAINTS = 40
_MOST_PRINTED = 12


def _panels(group: list[Sample], count: int, height: float = 3.8) -> tuple[Figure, list[Axes]]:
    return panels(tables.title(group[0]), count, height, tables.footnote(group))


def _scored(sample: Sample, with_ccv: bool = False) -> dict[str, str]:
    names = tables.scores(sample, with_ccv)
    return {score: name for score, name in names.items() if score != "regret" or sample.feasible is not None}


def curves_figure(group: list[Sample], curves: pd.DataFrame, looks: Looks) -> Figure:
    """Each score over the rounds. `curves` is indexed by `key`."""
    names = _scored(group[0], with_ccv=True)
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
    axes.set(xlabel=f"max {tables.violation(group[0])}", ylabel="regret")
    for which, values in zip("xy", np.transpose(list(points.values())), strict=True):
        fit_scale(axes, which, values)
    add_legend(figure, handles)
    return figure


def _grid(group: list[Sample], names: list[str]) -> tuple[Figure, Axes]:
    """Room for a row for each agent, and a column for each name."""
    figure, [axes] = _panels(group, 1, max(2.6, 1.3 + 0.32 * len(group)))
    figure.set_size_inches(10, figure.get_figheight() + 0.07 * max(map(len, names)))
    return figure, axes


def _name_columns(axes: Axes, names: list[str]) -> None:
    axes.set_xticks(range(len(names)), names, parse_math=False, fontsize=9)
    if max(map(len, names)) * len(names) > 70:
        for label in axes.get_xticklabels():
            label.set(rotation=60, ha="right", rotation_mode="anchor")


def heat_map(group: list[Sample]) -> Figure:
    """Mean excess by agent and constraint. Colours compare across constraints, so they are in scaled units."""
    shown, means, names = tables.most_exceeded(group, MOST_CONSTRAINTS)
    scaled = scaled_means(group, "excess")[:, shown]
    names = fitted_apart(names, 30, 1)
    figure, axes = _grid(group, names)
    top = scaled.max() or 1.0
    wide = top > 50 * np.maximum(scaled.max(axis=1), 1e-9 * top).min()
    norm = SymLogNorm(10 ** np.floor(np.log10(top) - 2), vmin=0, vmax=top) if wide else Normalize(0, top)
    texts = {(i, k): number_text(mean, 3) for (i, k), mean in np.ndenumerate(means) if len(names) <= _MOST_PRINTED}
    mesh = draw_heat_map(axes, scaled, [sample.marked for sample in group], texts, cmap="cividis", norm=norm)
    _name_columns(axes, names)
    figure.colorbar(mesh, label=f"{tables.violation(group[0])} / g_scale", format="{x:,g}")
    return figure


def own_comparators_figure(group: list[Sample]) -> Figure:
    """The comparators of agents that each have their own, as a heat map."""
    coordinates = tables.largest_coordinates(group)
    names, points = fitted_apart(coordinates, 30, 1), np.column_stack([*coordinates.values()])
    figure, axes = _grid(group, names)
    texts = {(i, j): number_text(value, 3) for (i, j), value in np.ndenumerate(points)}
    mesh = draw_heat_map(axes, points, tables.comparator_owners(group), texts, cmap="cividis")
    _name_columns(axes, names)
    figure.colorbar(mesh, label="coordinate of the comparator")
    return figure


def comparator_figure(group: list[Sample]) -> Figure:
    coordinates = {name: values[0] for name, values in tables.largest_coordinates(group).items()}
    figure, [axes] = panels(tables.title(group[0]), 1, 1.4 + 0.3 * len(coordinates))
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
    scores = {
        name: [Line(each.head.marked, each.sizes, each.means(score), looks[each.head.agent]) for each in family]
        for score, name in _scored(family[0].head).items()
    }
    footnote = tables.footnote([each.head for each in family])
    return drawing.scaling_figure(tables.scaling_title(family), SIZES[family[0].size], scores, footnote)
