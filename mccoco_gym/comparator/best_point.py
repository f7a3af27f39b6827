"""Which searches give the best fixed point: under what scales, and what to do where none is feasible."""

import contextlib

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.comparator import oracles
from mccoco_gym.comparator.cuts import Oracle
from mccoco_gym.comparator.focus import Patch, focused
from mccoco_gym.comparator.highs import ComparatorError
from mccoco_gym.comparator.oracles import EveryWindow
from mccoco_gym.comparator.reader import Reader
from mccoco_gym.comparator.search import AIM, TOLERANCE, Search

_LOOKS = 6


def best_point(reader: Reader) -> tuple[Array, bool, Reader]:
    """The comparator, whether it meets the benchmark, and the reader whose scales suit its neighbourhood."""
    episode = reader.episode
    x, feasible = _solve(reader)
    for _ in range(_LOOKS if episode.hindsight.domain.diameter else 0):
        if (found := _look(reader, x, feasible)) is None:
            break  # The last answer keeps its certificate.
        reader, finer, still_feasible = found
        if feasible and not still_feasible and np.ptp(np.log(reader.problem.g_scale / episode.hindsight.g_scale)) > 1:
            return x, False, reader  # `finer` has the least excess under other ratios of the scales.
        x, feasible = finer, feasible and still_feasible
    return x, feasible, reader


def _look(reader: Reader, x: Array, feasible: bool) -> tuple[Reader, Array, bool] | None:
    """A narrower problem around `x` whose answer holds for the whole domain, and that answer."""
    found = None
    for problem in focused(reader, x, feasible):
        with contextlib.suppress(ComparatorError):
            finer, still_feasible = _solve(narrow := Reader(reader.passes, problem))
            if not (isinstance(problem.domain, Patch) and problem.domain.holds_back(finer)):
                found = narrow, finer, still_feasible
                if still_feasible or not feasible:  # Else try the whole domain: a patch may lack the feasible points.
                    break
    return found


def _solve(reader: Reader) -> tuple[Array, bool]:
    limits = _limits(reader)
    if reader.problem.domain.diameter == 0:
        u = least = reader.centre
    elif (found := Search(reader, oracles.cost(reader), limits).run()) is not None:
        return reader.problem.domain.project(reader.x(found)), True
    else:
        u, least = _cheapest_of_least_excess(reader)
    feasible = any(all(each.cuts(at).values.max(initial=0) <= TOLERANCE for each in limits) for at in (u, least))
    return reader.problem.domain.project(reader.x(u)), feasible


def _cheapest_of_least_excess(reader: Reader) -> tuple[Array, Array]:
    """That point, and the first point of least excess that was found."""
    least = Search(reader, oracles.excess(reader), []).run()
    curved = not (oracles.excess(reader).is_flat and reader.episode.problem.domain.is_polyhedral)
    if least is not None:
        excess = oracles.excess(reader).cuts(least)
        allowance = max(excess.values.max(), 0.0)
        if allowance > TOLERANCE and excess.curvatures[excess.values > allowance * (1 - 1e-6)].all():
            return least, least  # A strongly convex excess is least at one point.
        # These points form a set with no interior, which a solver may take for an empty one.
        for margin in (0.0, 0.1 * AIM, AIM, TOLERANCE, 10 * TOLERANCE):
            limit = oracles.excess(reader, allowance + margin * np.clip(allowance, 1, 1e3))
            u = Search(reader, oracles.cost(reader), [limit], least).run()
            if u is not None:
                # Around a single point, a tolerance of 1e-8 on a curved excess frees a step of about 1e-4.
                return least if curved and abs(u - least).max() < 1e-3 else u, least
    raise ComparatorError("the solvers failed on this episode's comparator; pass score_regret=False to skip it")


def _limits(reader: Reader) -> list[Oracle]:
    """What the benchmark asks of the comparator."""
    each = oracles.by_window(reader.problem, reader.episode.horizon)
    totals: list[Oracle] = [] if each.all() else [oracles.excess(reader, which=~each)]
    return [*totals, EveryWindow(reader, each)] if each.any() else totals
