"""A table of people as features, labels and groups."""

import contextlib
import math
import re
import unicodedata
import warnings
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mccoco_gym import checks
from mccoco_gym.checks import Array, Integers
from mccoco_gym.data.extras import extra_error, is_id, refuse_counters
from mccoco_gym.data.numbers import floats, holds_numbers, numbers
from mccoco_gym.data.table import Table

MAX_FEATURES = 200
MAX_GROUPS = 200
_COMMON = 0.05
"""The share of the records that a category needs for a feature of its own."""
_CLIP = 3.0
_UNKNOWN = ("?", "na", "n/a", "#n/a", "nan", "null")
_QUANTITY = re.compile(r"([A-Z]{2,3}\W? |[^\w\s]*)[+-]?\d[\d.,'\s]*\D*")
"""A number, perhaps with a unit: 12.5 USD, EUR 12, 40%."""
_POSITIVE = ("1", "true", "yes", "y", ">50k")


class Records(NamedTuple):
    """`features` is (n, d), `labels` holds 1 or -1, and `groups` indexes `group_names`."""

    features: Array
    labels: Array
    groups: Integers
    feature_names: list[str]
    group_names: list[str]
    cells: Array
    """(n, columns): a number for each cell of the table, whichever columns are features."""
    longest: float
    """A bound on the norm of a record's features."""


def records(table: Table, label: str, positive: Any, groups: Any, features: Any, in_order: bool) -> Records:
    """Encode a table. The label's and the groups' columns are features only where `features` names them.

    Records that are played `in_order` are standardised by themselves and those before them, and others by all.
    """
    target, protected = table.column(str(label)), table.select("groups", groups)
    texts = [column for column in range(len(table.names)) if not holds_numbers(table, column)]
    table.restore_rows(texts, [target, *protected])
    rest = [column for column in range(len(table.names)) if column not in (target, *protected)]
    chosen = rest if features is None else table.select("features", features)
    table.refuse_duplicates(chosen, "features")
    if target in chosen:
        raise ValueError(f"features must not include the label {label!r}")
    labels, (group_names, members) = _labels(table, target, positive), _groups(table, protected)
    numeric, indicators = _features(table, chosen, listed=features is not None, in_order=in_order)
    encoded = _encoded(len(table), numeric, indicators, _running_mean if in_order else np.mean)
    largest_possible = math.sqrt(1 + _CLIP**2 * len(numeric) + len(indicators))
    longest = largest_possible if in_order else np.linalg.norm(encoded, axis=1).max()
    cells = np.column_stack([_as_numbers(table, column, column in texts) for column in range(len(table.names))])
    return Records(encoded, labels, members, ["intercept", *numeric, *indicators], group_names, cells, longest)


def _running_mean(values: Array) -> Any:
    return values.cumsum() / np.arange(1, len(values) + 1)


def _as_numbers(table: Table, column: int, is_text: bool) -> Any:
    """A column's plain numbers, or else a checksum of each text; 0 for an empty cell."""
    if not is_text:
        with contextlib.suppress(pa.ArrowException):
            return np.nan_to_num(floats(table.columns[column]), posinf=0, neginf=0)
    texts, codes = table.categories(column, str)
    return np.array([*(zlib.crc32(text.encode()) for text in texts), 0.0])[codes]


def _encoded(
    count: int, numeric: dict[str, Array], indicators: dict[str, Array], mean: Callable[[Array], Any]
) -> Array:
    """An intercept, numbers standardised and clipped, and centred indicators."""
    made = [np.ones(count)]
    for values in numeric.values():
        centred = values - mean(values)
        spread = np.sqrt(mean(centred**2))
        made.append(np.clip(centred / np.where(spread > 1e-12 * abs(values), spread, np.inf), -_CLIP, _CLIP))
    return np.column_stack([*made, *(values - mean(values) for values in indicators.values())])


def _folded(text: str) -> str:
    """Spellings of one category, such as 1 and 1.0; the Adult test file ends each label with a full stop."""
    return re.sub(r"^\+?(-?\d+)([.,]00?)?$", r"\1", unicodedata.normalize("NFKC", text).casefold().rstrip("."))


def _known(table: Table, column: int) -> tuple[list[str], Integers]:
    """As `Table.categories`, with -1 also for the usual spellings of "unknown"."""
    names, codes = table.categories(column, _folded)
    unknown = [i for i, name in enumerate(names) if name.casefold() in _UNKNOWN]
    return names, np.where(np.isin(codes, unknown), -1, codes)


def _labels(table: Table, column: int, positive: Any) -> Array:
    names, codes = _known(table, column)
    table.require(codes >= 0, [column], "every record needs a label")
    usual = np.argsort(-np.bincount(codes), kind="stable")[:2]
    both = " and ".join(repr(names[i]) for i in usual)
    table.require(np.isin(codes, usual), [column], f"there must be two labels, and the most common are {both}")
    wanted = _POSITIVE if positive is None else (_folded(str(positive)),)
    found = [i for i in usual if _folded(names[i]) in wanted]
    if len(found) != 1:
        given = "" if positive is None else f", not {positive!r}"
        raise ValueError(f"set positive to the favourable label; {table.names[column]!r} holds {both}{given}")
    return np.where(codes == found[0], 1.0, -1.0)


def _groups(table: Table, columns: list[int]) -> tuple[list[str], Integers]:
    names, members = [""], np.zeros(len(table), np.int64)
    for column in columns:
        levels, codes = _known(table, column)
        table.require(codes >= 0, [column], "every record needs a group")
        pairs, members = np.unique(members * len(levels) + codes, return_inverse=True)
        checks.integer(f"the number of groups in {table.source}", len(pairs), 1, MAX_GROUPS)
        names = [f"{names[pair // len(levels)]} {levels[pair % len(levels)]}".strip() for pair in pairs]
    order = np.argsort([name.casefold() for name in names], kind="stable")
    return [names[i] for i in order], order.argsort()[members]


def _features(
    table: Table, columns: list[int], listed: bool, in_order: bool
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The numbers that vary, and the indicators of the common categories, each by name."""
    numeric = [column for column in columns if holds_numbers(table, column)]
    read = numbers(table, numeric)
    if not listed:
        refuse_counters(table, numeric, read, "features")
    varying, indicators = {}, {}
    for column, values in zip(numeric, read.T, strict=True):
        if np.ptp(values) > 0:
            varying[table.names[column]] = values
        else:
            _warn_unused(table, column)
    for column in (column for column in columns if column not in numeric):
        names, codes = _known(table, column)
        sizes = np.bincount(codes + 1, minlength=len(names) + 1)[1:]
        _require_categories(table, column, names, codes, sizes, listed)
        shares = sizes / len(table)
        common = sorted(
            np.flatnonzero(shares >= _COMMON), key=lambda i: (0 if in_order else -shares[i], names[i].casefold())
        )
        if len(common) == 1 and shares[common[0]] > 1 - _COMMON:
            _warn_unused(table, column)
        # Where the common categories cover nearly everyone, the last follows from the others.
        for i in common[: -1 if shares[common].sum() > 1 - _COMMON else None]:
            indicators[f"{table.names[column]}={names[i]}"] = 1.0 * (codes == i)
    if (count := 1 + len(varying) + len(indicators)) > MAX_FEATURES:
        raise ValueError(f"{table.source} gives {count} features, above {MAX_FEATURES}; choose some with features=")
    return varying, indicators


def _require_categories(
    table: Table, column: int, names: list[str], codes: Integers, sizes: Integers, listed: bool
) -> None:
    """Refuse a column of text whose indicators would lose what it holds."""
    if not listed and is_id(table.names[column]) and len(names) == len(table):
        raise extra_error(table, column, "an id", "features")
    rare, advice = sizes / len(table) < _COMMON, "or leave the column out by listing the others in features="
    quantities = np.array([bool(_QUANTITY.fullmatch(name)) for name in names], bool)
    if 2 * sizes[quantities].sum() > sizes.sum() and 2 * (quantities & (rare | (sizes == 1))).sum() > len(names):
        problem = f"write a plain number in every cell, with any unit in the header, {advice}"
        table.require(~np.isin(codes, np.flatnonzero(quantities)), [column], problem)
    if rare.all():
        problem = f"no value is shared by {_COMMON:.0%} of the records, so it gives no feature; merge values, {advice}"
        raise table.error(0, column, problem)


def _warn_unused(table: Table, column: int) -> None:
    name = table.names[column]
    warnings.warn(f"{table.source}: {name!r} gives no feature, as nearly all records have one value", stacklevel=2)
