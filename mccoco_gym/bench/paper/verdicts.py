"""A paper's claim beside our measure of it. The rules are the same for every claim."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym.bench.display.numbers import fixed_text, interval_text, list_text, number_text
from mccoco_gym.bench.statistics import Estimate

HOLDS, NOISE, FAILS = "Holds", "Holds within noise", "Does not hold"
_PARTLY = "Holds for"
UNSEEN = "Not seen at these sizes"
"""For an upper rate, which a steeper slope over a finite range does not refute."""
TOLERANCE = 0.1
STEP_TOLERANCE = 0.01
SLOPE_TOLERANCE = 0.05
CLOSE = f"Holds within {TOLERANCE:.0%}"
RULES = (
    f"A measured number holds if it is within {TOLERANCE:.0%} of the paper's. Failing that, it holds within noise if "
    "the paper prints a deviation and the two means are at most two standard errors apart. A bound must round to the "
    f"printed one. A trend must go the stated way from first to last, with no step over {STEP_TOLERANCE:.0%} the other "
    f"way. A slope must be within {SLOPE_TOLERANCE} of the paper's. An upper rate holds if the score ends at or below "
    f"0 or its slope is at most {SLOPE_TOLERANCE} above the rate's, and is inconclusive if only part of the slope's "
    "interval is."
)


class Claim(NamedTuple):
    """What is claimed, the paper's figures and ours as text, and the verdict computed from them."""

    what: str
    paper: str
    ours: str
    verdict: str

    @property
    def holds(self) -> bool:
        return self.verdict in (HOLDS, CLOSE, NOISE)


class Printed(NamedTuple):
    """A mean in a paper, with the standard deviation over its seeds where that is printed."""

    mean: float
    deviation: float | None = None
    seeds: int = 5

    def __str__(self) -> str:
        return " ± ".join(number_text(each, 6) for each in (self.mean, self.deviation) if each is not None)


def _verdict(passed: Sequence[bool]) -> str:
    return HOLDS if all(passed) else f"{_PARTLY} {sum(passed)} of {len(passed)}" if any(passed) else FAILS


def means_agree(what: str, paper: Sequence[Printed], ours: Sequence[Any]) -> Claim:
    """Compare each printed mean with ours, which is a number or one value per seed.

    >>> means_agree("CCV", [Printed(100), Printed(200)], [[104, 106], [250, 260]])
    Claim(what='CCV', paper='100; 200', ours='105; 255', verdict='Holds for 1 of 2')
    """
    close, near = [], []
    for printed, values in zip(paper, ours, strict=True):
        gap, noise = abs(np.mean(values) - printed.mean), 0.0
        if printed.deviation is not None and np.size(values) > 1:
            noise = 2 * math.sqrt(printed.deviation**2 / printed.seeds + np.var(values, ddof=1) / np.size(values))
        close.append(bool(gap <= TOLERANCE * abs(printed.mean)))
        near.append(close[-1] or bool(gap <= noise))
    verdict = CLOSE if all(close) else NOISE if all(near) else _verdict(near)
    return Claim(what, "; ".join(map(str, paper)), list_text(map(np.mean, ours)), verdict)


def bounds_agree(what: str, paper: Sequence[float], ours: Sequence[float], places: int = 0) -> Claim:
    """Compare a theorem's values with those printed to `places` decimals."""
    same = [bool(round(value, places) == printed) for printed, value in zip(paper, ours, strict=True)]
    texts = ("; ".join(fixed_text(value, places) for value in values) for values in (paper, ours))
    return Claim(what, next(texts), next(texts), _verdict(same))


def slopes_agree(what: str, paper: Sequence[float], ours: Sequence[Estimate]) -> Claim:
    close = [abs(slope.value - printed) <= SLOPE_TOLERANCE for printed, slope in zip(paper, ours, strict=True)]
    return Claim(what, list_text(paper), "; ".join(interval_text(slope, 2) for slope in ours), _verdict(close))


def grows_no_faster(what: str, rate: str, exponent: float, slope: Estimate, means: Sequence[float]) -> Claim:
    """Compare growth with an upper rate, whose own log-log slope over the same sizes is `exponent`."""
    paper = f"{rate}: slope at most {fixed_text(exponent, 2)}"
    if means[-1] <= 0:
        return Claim(what, paper, f"ends at or below 0: {list_text(means)}", HOLDS)
    limit = exponent + SLOPE_TOLERANCE
    verdict = (
        HOLDS if slope.value <= limit else "Inconclusive" if slope.low <= limit or math.isnan(slope.value) else UNSEEN
    )
    return Claim(what, paper, f"slope {interval_text(slope, 2)}", verdict)


def trend(what: str, direction: str, ours: Sequence[float]) -> Claim:
    """Whether the values move as `direction`, "rises" or "falls", says."""
    sign = {"rises": 1, "falls": -1}[direction]
    steady = all(sign * (after - before) >= -STEP_TOLERANCE * abs(before) for before, after in pairwise(ours))
    return Claim(what, direction, list_text(ours), _verdict([steady and sign * (ours[-1] - ours[0]) > 0]))


def at_most(what: str, limit: float, ours: Sequence[float]) -> Claim:
    digits = 4 if any(0 < value - limit < 0.01 * limit for value in ours) else 3
    return Claim(
        what, f"at most {limit:g}", list_text(ours, digits), _verdict([bool(value <= limit) for value in ours])
    )


def overall(claims: Sequence[Claim]) -> str:
    """The verdict on a whole table or figure."""
    whole, partly = sum(claim.holds for claim in claims), sum(claim.verdict.startswith(_PARTLY) for claim in claims)
    if whole == len(claims) or not whole + partly:
        return HOLDS if whole else FAILS
    return f"{whole} of {len(claims)} claims hold" + f", and {partly} in part" * bool(partly)
