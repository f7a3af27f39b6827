"""What the figures of reports share: their frame, scales and marks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mccoco_gym.bench.display.palette import fitted, legend
from mccoco_gym.bench.statistics import Estimate

_WIDE_RANGE = 50


def panels(title: str, count: int, height: float = 3.8, footnote: str = "") -> tuple[Figure, list[Axes]]:
    """A titled figure with `count` panels side by side."""
    figure = Figure(figsize=(max(8.0, 3 + 4.0 * count), height), layout="constrained")
    figure.suptitle(fitted(title, 90, 2), parse_math=False, fontsize=11)
    if footnote:
        figure.supxlabel(footnote, fontsize=8, color="0.3")
        figure.set_figheight(height + 0.2)
    row = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return figure, row


def add_legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    """A legend to the right, in a figure made tall enough for it."""
    lines = sum(fitted(label).count("\n") + 1 for label in handles)
    figure.set_figheight(max(figure.get_figheight(), 1.3 + 0.215 * lines))
    legend(figure, handles)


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
        if which == "x":
            axes.tick_params(axis="x", labelrotation=60, labelsize=9)
    axis = getattr(axes, f"{which}axis")
    axis.set_major_formatter(_plain)
    axis.set_minor_locator(ticker.NullLocator())
    axes.autoscale(axis="x" if which == "x" else "y")  # The margins were made for the linear scale.


def _plain(value: float, _place: float) -> str:
    return f"{value:z,g}".replace("-", "\N{MINUS SIGN}")


def size_axis(axes: Axes, symbol: str, sizes: Sequence[float]) -> None:
    """A logarithmic x axis with ticks at the sizes played."""
    ticks = sorted(set(sizes))
    axes.set(xscale="log", xlabel=symbol)
    if len(ticks) <= 7:
        axes.set_xticks(ticks, [f"{size:,}" for size in ticks], fontsize=9)
        axes.xaxis.set_minor_locator(ticker.NullLocator())


def log_axis(axes: Axes) -> None:
    """A logarithmic y axis in plain numbers. Call it after drawing."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    if high < 8 * low:
        axes.yaxis.set_major_locator(ticker.MaxNLocator(5))
    elif high < 1000 * low:
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(_plain)
    axes.yaxis.set_minor_locator(ticker.NullLocator())


def reach(estimates: Sequence[Estimate]) -> Any:
    """How far the intervals reach below and above, as `errorbar` takes it."""
    return np.nan_to_num([[each.value - each.low, each.high - each.value] for each in estimates]).T.clip(0)


def draw_means(axes: Axes, places: Sequence[float], estimates: Sequence[Estimate], look: Mapping[str, Any]) -> Any:
    """A line through means with their intervals. Returns its handle for a legend."""
    values = [each.value for each in estimates]
    return axes.errorbar(places, values, reach(estimates), markersize=5, capsize=2, **look).lines[0]
