"""Columns that hold no data of their own: totals, ids and counters."""

import re
from collections.abc import Sequence

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.data.table import TOTALS, Table, key

_ID = r"^(id|row|record)_?(no|num|number)?\d*$|^id_|(^|[_.])(ids?|idx|uid|uuid|no|nr|number|seq|counter|#)\.?$"
_LONG = 25
"""From this many rows on, no measurement rises or falls in every one by a whole number."""


def is_id(name: str) -> bool:
    """Whether a name is that of an id or of row numbers. `Index` may be a stock index.

    >>> [is_id(name) for name in ("id", "CustomerID", "Row No.", "index", "Index", "Madrid", "MADRID")]
    [True, True, True, True, False, False, False]
    """
    return name in ("", "index", "level_0") or bool(re.search(_ID, key(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))))


def counts(values: Array) -> bool:
    """Whether these are distinct whole numbers that run from 0 or 1, or many that are in order or evenly spaced."""
    if len(values) < 3 or len(np.unique(values[:_LONG])) < len(values[:_LONG]) or (values != values.round()).any():
        return False
    steps, gaps = np.diff(values), np.diff(np.sort(values))
    if len(values) < _LONG:
        return bool(values.min() in (0, 1) and (gaps == 1).all())
    return bool((steps > 0).all() or (steps < 0).all() or np.ptp(gaps) == 0)


def extra_error(table: Table, column: int, what: str, option: str = "columns") -> ValueError:
    return ValueError(
        f"the column {table.names[column]!r} of {table.source} looks like {what}: remove it, or list the columns "
        f"to read in {option}=, with this one if it holds data"
    )


def refuse_counters(
    table: Table, columns: Sequence[int], values: Array, option: str, names: Sequence[str] = ()
) -> None:
    """Refuse a column of `values` that counts the rows, or has whole numbers under an id's name or one of `names`."""
    for column, cells in zip(columns, values.T, strict=False):
        named = is_id(table.names[column]) or key(table.names[column]) in names
        if (cells == cells.round()).all() if named else counts(cells):
            raise extra_error(table, column, "an id or a counter", option)


def refuse_totals(table: Table, columns: Sequence[int]) -> None:
    """Refuse a column that is named like a summary of the others."""
    for column in columns:
        if re.match(TOTALS, table.names[column], re.IGNORECASE):
            raise extra_error(table, column, "a summary of the others")
