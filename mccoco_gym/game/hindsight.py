"""Scales read off rounds that are known. A whole episode's serve the comparator and tables, never an agent."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.game.problem import Problem
from mccoco_gym.game.rounds import Block, check_rounds, in_order

_SAMPLED_ROUNDS = 200
_SAMPLED_POINTS = 16


def read_off(problem: Problem, blocks: Iterable[Block], count: int, of_zero: float = 1.0) -> dict[str, Any]:
    """The scales of `count` rounds, for f and g where the problem has none; also the range, if the family can tell."""
    names, domain = problem.unscaled, problem.domain
    stride, ends, found = -(-count // _SAMPLED_ROUNDS), dict[str, Array](), dict[str, Any]()
    for block in blocks if names else ():
        for name in names:
            family, rounds = getattr(problem, name), block.f[:, None] if name == "f" else block.g
            values = family.extremes(rounds, domain)
            exact = values is not None
            if not exact:
                points = [domain.centre, *domain.sample(_SAMPLED_POINTS, 0)]
                values = [family.value(rounds[-block.start % stride :: stride], x) for x in points]
            values = np.concatenate([*values, ends[name]] if name in ends else values)
            low, high = ends[name] = np.array([values.min(axis=0), values.max(axis=0)])
            size = high[0] - low[0] if name == "f" else np.maximum(-low, high)
            found[f"{name}_scale"] = np.where(size > 0, size, of_zero).clip(1e-100, 1e100)[()]
            found[f"{name}_range"] = ends[name].T if exact else None
    return found


def scaled_by_sample(problem: Problem, f: Any, g: Any) -> Problem:
    """The problem with `f_scale` and `g_scale` fixed at the sizes of past rounds, (n, p) and (n, K, p).

    It declares no range, so later rounds may be larger. A declared range or scale is left as it is.
    If the cost has no width in the sample, or any constraint is all 0, then f or g keeps its running scales.

    >>> import mccoco_gym as mc
    >>> problem = scaled_by_sample(mc.Problem(mc.Simplex(2), None, 1), [[10, 40]], [[[-8, 2]]])
    >>> problem.f_scale, problem.g_scale, problem.f_range
    (30.0, array([8.]), None)
    """
    block = check_rounds(problem, 0, *in_order(problem, f, g))
    if not len(block.f):
        raise ValueError("f and g must hold at least one round")
    stride = -(-len(block.f) // _SAMPLED_ROUNDS)
    found = read_off(problem, [Block(0, block.f[::stride], block.g[::stride])], 1, of_zero=np.nan)
    scales = {name: value for name, value in found.items() if name.endswith("_scale")}
    return problem.replace(**{name: value for name, value in scales.items() if not np.isnan(value).any()})
