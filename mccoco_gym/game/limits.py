"""What a limit means. Constraint k cuts the episode into consecutive windows of `window` rounds, and

    excess[k] = max(sum over the windows of max(sum of g_k in the window, 0) - budget, 0)

"pointwise" is a window of 1 with no budget, "budget" is a window of 1, and "average" is any window.
"""

from typing import Any

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.jit import compiled

BENCHMARKS = ("pointwise", "budget", "average")
WHOLE_EPISODE = checks.MAX_HORIZON
"""The window of an average that has none."""
PACE_WINDOW = 1000
"""By default, a point *keeps pace* if it uses at most each limit's even share on every window of this many rounds."""
LIMIT = np.dtype([("window", np.int64), ("budget", np.float64)])


@compiled
def ends_window(t: int, window: int) -> bool:
    """Whether round `t`, counting from 1, is the last of a window. The first two tests spare a slow division."""
    return window == 1 or (t >= window and t % window == 0)


def read_kinds(benchmark: Any, count: int) -> tuple[str, ...]:
    """Each constraint's benchmark, from one name or one for each."""
    if _is_single(benchmark):
        return (str(checks.choice("benchmark", benchmark, BENCHMARKS)),) * count
    return tuple(str(checks.choice("benchmark", name, BENCHMARKS)) for name in _one_each("benchmark", benchmark, count))


def read_window(window: Any, kinds: tuple[str, ...]) -> tuple[int | None, ...] | None:
    """Each constraint's window, with None for the default; None where all have the default."""
    if window is None:
        return None
    if _is_single(window):
        if "average" not in kinds:
            raise ValueError(f'window={window!r} needs benchmark="average"; under the others a window is one round')
        window = [window if kind == "average" else None for kind in kinds]
    windows: list[int | None] = []
    for k, (kind, given) in enumerate(zip(kinds, _one_each("window", window, len(kinds)), strict=True)):
        is_missing = given is None or (isinstance(given, float) and np.isnan(given))  # pandas holds None as NaN.
        rounds = None if is_missing else checks.integer("window", given, 1, WHOLE_EPISODE)
        if kind != "average" and rounds not in (None, 1):
            raise ValueError(f'window[{k}] is {given}, but its benchmark is "{kind}"; give None there, or "average"')
        windows.append(rounds if kind == "average" else None)
    return tuple(windows) if any(windows) else None


def read_budgets(budgets: Any, kinds: tuple[str, ...]) -> Array | None:
    if budgets is None:
        if "budget" in kinds:
            raise ValueError('benchmark="budget" needs budgets: the total violation that each constraint allows')
        return None
    if set(kinds) == {"pointwise"} and _is_single(budgets):
        raise ValueError('budgets need benchmark="budget": a pointwise constraint has none')
    if len(set(kinds)) > 1 and _is_single(budgets):
        raise ValueError(f"with mixed benchmarks, budgets must be {len(kinds)} numbers, 0 where there is none")
    if isinstance(budgets, list | tuple):
        budgets = [0 if each is None else each for each in budgets]
    totals = checks.each("budgets", budgets, len(kinds), 0)
    for k in np.flatnonzero(totals):
        if kinds[k] == "pointwise":
            raise ValueError(f'budgets[{k}] is {totals[k]:g}, but its benchmark is "pointwise"; give 0, or "budget"')
    return None if set(kinds) == {"pointwise"} else totals


def table(kinds: tuple[str, ...], window: tuple[int | None, ...] | None, budgets: Array | None) -> Any:
    """One read-only row of `LIMIT` for each constraint."""
    limits = np.zeros(len(kinds), LIMIT)
    limits["window"] = [
        rounds or (WHOLE_EPISODE if kind == "average" else 1)
        for kind, rounds in zip(kinds, window or [None] * len(kinds), strict=True)
    ]
    limits["budget"] = 0.0 if budgets is None else budgets
    limits.flags.writeable = False
    return limits


def _is_single(value: Any) -> bool:
    return not np.array(value, object).ndim


def _one_each(name: str, values: Any, count: int) -> list[Any]:
    if (shape := np.array(values, object).shape) != (count,):
        raise ValueError(f"{name} must be one value or {count} (one per constraint), not shape {shape}")
    return list(values)
