"""The compiled pass: it sums each function over its windows, and hands the finished ones to a collector.

A window's sum at a point travels as one row `(*gradient, value, curvature)`.
"""

from typing import Any, NamedTuple

from mccoco_gym.checks import Array, Integers
from mccoco_gym.game.functions import Functions
from mccoco_gym.game.limits import ends_window
from mccoco_gym.jit import Kernel, compiled, record
from mccoco_gym.jit.vectors import add, copy, fill, scale

ROUNDING = 1e-14
"""A window whose whole size is a smaller share of its function's scale is taken for rounding."""


@Kernel
def scan(
    functions: Functions,
    windows: Integers,
    collector: Any,
    open_rows: Array,
    values: Array,
    rounds: Array,
    start: int,
    horizon: int,
    x: Array,
) -> None:
    """Take in (n, m, p) `rounds`. A function whose window is 0 is left out."""
    for i in range(len(rounds)):
        t = start + i + 1
        functions.values_at(values, rounds[i], x)
        for k, window in enumerate(windows):
            if window == 0 or (window == 1 and not collector.wants(k, t - 1, values[k])):
                continue
            row = open_rows[k]
            functions.add_gradient(row[: len(x)], 1.0, rounds[i], x, k)
            row[-2] += values[k]
            row[-1] += functions.curvature(rounds[i], k)
            if ends_window(t, window) or t == horizon:
                index = t - 1 if window == 1 else (t - 1) // window
                if window == 1 or collector.wants(k, index, row[-2]):
                    collector.take(k, index, row)
                fill(row, 0.0)


@record
class Sums(NamedTuple):
    """Adds up the windows, a negative one times `below[k]`. It lists those within `gaps[k]` of 0 instead."""

    totals: Array
    below: Array
    gaps: Array
    listed: Array
    owners: Integers
    n_listed: Integers

    def wants(self, k: int, index: int, value: float) -> bool:
        return bool(self.below[k] != 0 or value > 0 or -value <= self.gaps[k] or value != value)

    def take(self, k: int, index: int, row: Array) -> None:
        if abs(row[-2]) <= self.gaps[k]:
            copy(self.listed[self.n_listed[0]], row)
            self.owners[self.n_listed[0]] = k
            self.n_listed[0] += 1
        else:
            add(self.totals[k], 1.0 if row[-2] > 0 else self.below[k], row)


@compiled
def own_size(row: Array, x: Array, widths: Array) -> float:
    """What a window's scaled sum is measured against: its own size, where that is below the scale.

    It is never less than the size of the terms at `x`, whose rounding no solver can undercut.
    """
    terms = reach = abs(row[-2])
    for i in range(len(x)):
        terms += abs(row[i] * x[i])
        reach += abs(row[i] * widths[i])
    return max(terms, min(reach, 1.0)) if reach > ROUNDING else 1.0


@record
class Worst(NamedTuple):
    """Keeps the most violated window of each function in each residue class of windows, over its own size.

    The arrays are (classes, m), and `rows` has a further axis.
    """

    values: Array
    rows: Array
    sizes: Array
    indices: Integers
    two_sided: bool
    """Whether a negative sum is a violation too."""
    x: Array
    widths: Array

    def wants(self, k: int, index: int, value: float) -> bool:
        return not value <= 0 or (self.two_sided and value < 0)

    def take(self, k: int, index: int, row: Array) -> None:
        size = own_size(row, self.x, self.widths)
        slot, size = index % len(self.values), size if row[-2] > 0 else -size
        if not row[-2] / size <= self.values[slot, k]:
            self.values[slot, k], self.sizes[slot, k], self.indices[slot, k] = row[-2] / size, size, index
            copy(self.rows[slot, k], row)
            scale(self.rows[slot, k], 1 / size)
