"""The part of a record that an adversary plays."""

import math
from typing import Any

from mccoco_gym import checks


def played(count: int, period: Any, horizon: int | None, per_round: int = 1) -> tuple[slice, int]:
    """The rows of `period`, a pair of fractions of `count` rows, and the horizon: by default all that they fill.

    Periods that meet at one fraction share no row and leave none out.

    >>> played(10, [0, 0.25], None), played(10, [0.25, 1], 3)
    ((slice(0, 2, None), 2), (slice(2, 10, None), 3))
    """
    ends = checks.finite("period", period)
    if ends.shape != (2,) or not 0 <= ends[0] < ends[1] <= 1:
        raise ValueError(f"period must be [start, stop] with 0 <= start < stop <= 1, such as [0, 0.5], not {period!r}")
    start, stop = (math.floor(round(end * count, 6)) for end in ends)
    most = (stop - start) // per_round
    if most == 0:
        raise ValueError(f"period {ends.tolist()} of the data holds no whole round; give more data or a longer period")
    rounds = most if horizon is None else checks.integer("horizon", horizon)
    if rounds > most:
        raise ValueError(f"horizon is {rounds:,}, but period {ends.tolist()} of the data holds only {most:,} rounds")
    return slice(start, stop), rounds
