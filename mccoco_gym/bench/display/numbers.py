"""Numbers as text, for every table, figure and message. A missing number is "-"."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np


def number_text(value: float, digits: int = 4) -> str:
    """A number to some significant digits, or from 1,000 up to the unit.

    >>> [number_text(value) for value in (2 / 3, 12345.6, 1.5e-7, -0.0, math.nan)]
    ['0.6667', '12,346', '1.5e-07', '0', '-']
    """
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{float(f'{value:.{digits}g}'):z,g}"


def list_text(values: Iterable[float], digits: int = 3) -> str:
    """Several numbers, with semicolons between them since each may hold commas."""
    return "; ".join(number_text(value, digits) for value in values)


def fixed_text(value: float, places: int) -> str:
    """A number with a fixed count of decimals."""
    return "-" if math.isnan(value) else f"{value:z,.{places}f}"


def score_text(value: float) -> str:
    """A score or a ratio of scores: three significant digits, and no more than two decimals."""
    return fixed_text(value, 0 if abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2)


def interval_text(estimate: Sequence[float], places: int | None = None) -> str:
    """A value and the ends of its interval, by default rounded to two digits of the interval's half-width.

    >>> interval_text((6676.54, 6640.2, 6713.9)), interval_text((0.93172, 0.9291, 0.9342))
    ('6,677 (6,640 to 6,714)', '0.9317 (0.9291 to 0.9342)')
    """
    value, low, high = estimate[:3]
    size, has_interval = max(abs(low), abs(high)), math.isfinite(value + low + high)
    if places is None and has_interval and high - low > 1e-9 * size and 1e-4 <= size < 1e12:
        places = max(min(1 - math.floor(math.log10((high - low) / 2)), 4 - math.floor(math.log10(size))), 0)
    texts = [number_text(each) if places is None else fixed_text(each, places) for each in (value, low, high)]
    return "{} ({} to {})".format(*texts) if has_interval else texts[0]


def share_text(share: float) -> str:
    """A share in per cent. Only none and all read as 0% and 100%.

    >>> [share_text(share) for share in (0, 1e-6, 0.4567, 0.99999, 1, math.nan)]
    ['0%', '0.0001%', '45.7%', '>99.9%', '100%', '-']
    """
    if math.isnan(share):
        return "-"
    return ">99.9%" if 0.999 < share < 1 else f"{number_text(100 * share, 3)}%"


def json_value(value: Any) -> Any:
    """A value as strict JSON can hold it: NaN is None, and an infinity is text.

    >>> json_value({"prices": np.array([2, math.nan, math.inf])})
    {'prices': [2.0, None, 'Infinity']}
    """
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f" and np.isfinite(value).all():
            return value.tolist()
        value = value.tolist()
    if isinstance(value, dict):
        return {key: json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "-" * (value < 0) + "Infinity"
    return value


def spread_text(values: Any, digits: int = 4) -> str:
    """The mean ± the standard deviation. A deviation that is only rounding is 0.

    >>> spread_text([10, 10, 10, 10, 20]), spread_text([0.1] * 3), spread_text([7])
    ('12 ± 4.5', '0.1 ± 0', '7')
    """
    mean = float(np.mean(values))
    if len(values) == 1 or not math.isfinite(mean):
        return number_text(mean, digits)
    deviation = float(np.std(values, ddof=1))
    return f"{number_text(mean, digits)} ± {number_text(deviation if deviation > 1e-12 * abs(mean) else 0, 2)}"


def rounds_text(played: Collection[int], horizon: int | None) -> str:
    """The rounds played, and the horizon if a wrapper ended some episode before it.

    >>> rounds_text([60], 60), rounds_text([10], 60), rounds_text([10, 60], 60)
    ('60', '10 of 60', '10 to 60 of 60')
    """
    least, most = min(played, default=horizon), max(played, default=horizon)
    text = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    return text if least == horizon else f"{text} of {horizon:,}"
