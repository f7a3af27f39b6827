"""The exponential potential `sum_k exp(lambda_k Q_k)`, kept finite, and the surrogate's treatment of signs.

A learner is unchanged by a common factor of all its losses. So the surrogate is divided by `exp(shift)`, and the
shift follows the largest exponent whenever that has risen by 50.
"""

import math
from typing import Any

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.jit import Scalar, compiled
from mccoco_gym.jit.vectors import decay, multiply


@compiled
def _top(lams: Array, queues: Array) -> float:
    top = 0.0
    for k in range(len(queues)):
        top = max(top, lams[k] * queues[k])
    return top


@compiled
def exponentials(out: Array, lams: Array, queues: Array, shift: Scalar, learner: Any) -> float:
    """Write `exp(lams[k] queues[k])`, and return 1, both divided by `exp(shift)`. A new shift reaches the learner."""
    top = _top(lams, queues)
    if top > shift[0] + 50:
        learner.shrink(math.exp(shift[0] - top))
        shift[0] = top
    elif top < shift[0] - 50:  # Only a fall of lambda does this.
        shift[0] = top
    for k in range(len(queues)):
        out[k] = decay(shift[0] - lams[k] * queues[k])
    return decay(shift[0]) if shift[0] else 1.0


@compiled
def rescale_queues(queues: Array, ratios: Array, lams: Array, shift: Scalar) -> None:
    """The shift falls with the largest exponent, so that the past keeps its weight beside the present."""
    before = _top(lams, queues)
    multiply(queues, ratios)
    shift[0] -= before - _top(lams, queues)


@compiled
def enters(value: float, least: float) -> bool:
    """Whether a constraint enters a surrogate: where it is violated, or always if it is never negative."""
    return bool(value > 0 or least >= 0)


def priorities_of(priorities: Any, names: tuple[str, ...]) -> Array:
    """An agent's `priorities` option, divided by its maximum."""
    given = checks.by_name("priorities", 1.0 if priorities is None else priorities, names)
    given = checks.each("priorities", given, len(names), 1e-100)
    return np.asarray(given / given.max())
