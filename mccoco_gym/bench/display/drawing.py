"""What all figures share: their frame, scales and marks."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mccoco_gym.bench.display.numbers import number_text
from mccoco_gym.bench.display.palette import fitted, fitted_apart

_WIDE_RANGE = 50


class Line(NamedTuple):
    """Means at some sizes. Each is a value and the ends of its interval, and `style` is as Matplotlib takes it."""

    label: str
    sizes: Sequence[float]
    means: Sequence[Sequence[float]]
    style: Mapping[str, Any]


def panels(title: str, count: int, height: float = 3.8, footnote: str = "", rows: int = 1) -> tuple[Figure, list[Axes]]:
    """A titled figure with `count` panels side by side, in each of its rows."""
    figure = Figure(figsize=(max(8.0, 3 + 4.0 * count), height * rows), layout="constrained")
    figure.suptitle(fitted(title, 90, 2), parse_math=False, fontsize=11)
    if footnote:
        figure.supxlabel(footnote, fontsize=8, color="0.3")
        figure.set_figheight(height * rows + 0.2)
    for axes in figure.subplots(rows, count, squeeze=False).flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return figure, figure.axes


def add_legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    """A legend to the right, in a figure made tall enough for it."""
    lines = sum(fitted(label).count("\n") + 1 for label in handles)
    figure.set_figheight(max(figure.get_figheight(), 1.3 + 0.215 * lines))
    # Matplotlib would drop a label that starts with an underscore, and read one with dollars as TeX.
    legend = figure.legend(
        handles.values(), [" "] * len(handles), loc="outside right center", frameon=False, handlelength=3
    )
    for text, label in zip(legend.get_texts(), fitted_apart(handles), strict=True):
        text.set(text=label, parse_math=False)


def fit_scale(axes: Axes, which: str, values: Any) -> None:
    """Make the axis "x" or "y" logarithmic where the values span a wide range; about 0 it stays linear."""
    if not getattr(axes.dataLim, f"interval{which}").any():  # All is 0.
        axes.set(**{f"{which}lim": (-0.05, 1)})
    numbers = np.asarray(values, float)
    numbers = numbers[np.isfinite(numbers)]
    sizes = abs(numbers[numbers != 0])
    if not len(sizes) or sizes.max() < _WIDE_RANGE * sizes.min():
        return
    scale = getattr(axes, f"set_{which}scale")
    if numbers.min() > 1e-5 * sizes.max():
        scale("log")
    else:
        scale("symlog", linthresh=10 ** np.floor(np.log10(max(sizes.min(), 1e-3 * sizes.max()))))
        axes.update_datalim([(0, 0)], which == "x", which == "y")  # Without its 0, the linear part would mislead.
        if which == "x":
            axes.tick_params(axis="x", labelrotation=60, labelsize=9)
    axis = getattr(axes, f"{which}axis")
    axis.set_major_formatter(_plain)
    axis.set_minor_locator(ticker.NullLocator())
    axes.autoscale(axis="x" if which == "x" else "y")  # The margins were made for the linear scale.


def _plain(value: float, _place: float) -> str:
    return number_text(value, 6).replace("-", "\N{MINUS SIGN}")


def reach(estimates: Sequence[Sequence[float]]) -> Any:
    """How far the intervals reach below and above, as `errorbar` takes it."""
    return np.nan_to_num([[value - low, high - value] for value, low, high, *_ in estimates]).T.clip(0)


def draw_scaling(axes: Axes, symbol: str, name: str, lines: Sequence[Line]) -> dict[str, Any]:
    """Lines of the score `name` against the size `symbol`, log-log where all are above 0. Returns their handles."""
    handles, values = {}, []
    for label, sizes, means, style in lines:
        points = [mean[0] for mean in means]
        bars = reach(means) if reach(means).any() else None  # Else the caps would show.
        handles[label] = axes.errorbar(sizes, points, bars, **{"markersize": 5, "capsize": 2, **style}).lines[0]
        values += points
    axes.set(xscale="log", xlabel=symbol, ylabel=name)
    if len(ticks := sorted({size for line in lines for size in line.sizes})) <= 7:
        axes.set_xticks(ticks, map(number_text, ticks), fontsize=9)
        axes.xaxis.set_minor_locator(ticker.NullLocator())
    if min(values) > 0:
        _log_axis(axes)
    else:
        fit_scale(axes, "y", values)
    return handles


def _log_axis(axes: Axes) -> None:
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    if high < 8 * low:
        axes.yaxis.set_major_locator(ticker.MaxNLocator(5))
    elif high < 1000 * low:
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(_plain)
    axes.yaxis.set_minor_locator(ticker.NullLocator())


def scaling_figure(title: str, symbol: str, scores: Mapping[str, Sequence[Line]], footnote: str = "") -> Figure:
    """A panel of `draw_scaling` for each score, and one legend."""
    figure, row = panels(title, len(scores), footnote=footnote)
    handles: dict[str, Any] = {}
    for axes, (name, lines) in zip(row, scores.items(), strict=True):
        handles |= draw_scaling(axes, symbol, name, lines)
    add_legend(figure, handles)
    return figure


def draw_heat_map(
    axes: Axes, values: Any, rows: Sequence[str], texts: Mapping[tuple[int, int], str], **colours: Any
) -> Any:
    """A coloured cell for each value, with any text in a colour that shows on it. Returns it for a colour bar."""
    height, width = values.shape
    mesh = axes.pcolormesh(
        np.arange(width + 1) - 0.5, np.arange(height + 1) - 0.5, values, edgecolors="w", lw=0.3, **colours
    )
    axes.set_yticks(range(height), fitted_apart(rows, 50, 1), parse_math=False, fontsize=9)
    axes.invert_yaxis()
    axes.grid(False)
    brightness = mesh.to_rgba(values)[..., :3] @ [0.3, 0.6, 0.1]
    for (i, j), text in texts.items():
        axes.text(j, i, text, ha="center", va="center", fontsize=8, color="k" if brightness[i, j] > 0.48 else "w")
    return mesh
