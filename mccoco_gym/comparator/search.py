"""Cutting planes that end in a certificate: a point checked on every round, whose cost meets a lower bound."""

import math

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.comparator import oracles
from mccoco_gym.comparator.cuts import Cuts, Oracle
from mccoco_gym.comparator.highs import ComparatorError
from mccoco_gym.comparator.oracles import EveryWindow, Total
from mccoco_gym.comparator.reader import Reader
from mccoco_gym.comparator.relaxation import Relaxation

AIM = 1e-9
"""The violation, and the gap to the lower bound, that a search aims for, in scaled units."""
TOLERANCE = 1e-8
"""The most that it accepts once the solvers' own precision stops it."""
_LAST_GAP = 1e-6
"""The gap that it accepts where the solvers can go no further."""
_MAX_PASSES, _MAX_LOOK_PASSES = 3000, 100
_MAX_POLISHED_DIM, _MAX_SHARPENED_DIM = 1000, 100
_MAX_KINK_NUMBERS = 10**6


class Search:
    """Minimise the largest function of `objective`, subject to `limits <= 0`."""

    def __init__(self, reader: Reader, objective: Oracle, limits: list[Oracle], start: Array | None = None) -> None:
        self.reader, self.objective, self.limits = reader, objective, limits
        self.is_cost = not isinstance(objective, Total) or objective.name == "f"
        self.boundary = oracles.boundary(reader)
        self.relaxation = Relaxation(reader.region)
        self.anchor = reader.centre if start is None else start
        self.best = {AIM: (math.inf, self.anchor), TOLERANCE: (math.inf, self.anchor)}
        """The cheapest point seen, for each violation allowed."""
        self.model: Cuts | None = None
        """The objective itself, where it is one quadratic."""
        self.latest: Cuts | None = None
        self.bound = -math.inf
        if objective.exact and self.is_cost:
            cut = objective.cuts(self.anchor)
            cut = cut._replace(slopes=reader.region.levelled(cut.slopes))
            size = abs(cut.slopes).max() + cut.curvatures[0] * reader.region.stretch.max() ** 2
            self.model = cut.scaled(1 / (size or 1.0), cut.values)
            self.relaxation.set_objective(self.model)
        self.probe(self.anchor)

    def probe(self, u: Array) -> tuple[float, float]:
        """Read the episode at `u`, keep the cuts and perhaps the point. Returns its violation and cost."""
        violation = 0.0
        for limit in self.limits:
            cuts = limit.cuts(u)
            violation = cuts.values.max(initial=violation)
            self.relaxation.add(_most_useful(cuts, 0.0), False)
        if self.model is None:
            cuts = self.objective.cuts(u)
            cost = cuts.values.max()
            self.relaxation.add(_most_useful(cuts, cost), True)
            self.check_convexity(cuts)
        else:
            cost = self.model.moved(u, self.reader.region.stretch).values[0]
        for allowed, (cheapest, _) in self.best.items():
            if violation <= allowed and cost < cheapest:
                self.best[allowed] = cost, u
        return violation, cost

    def inside(self, u: Array) -> Array:
        """The nearest point of the domain. Where only projections describe it, `u` is cut off."""
        for boundary in self.boundary:
            self.relaxation.add(_most_useful(boundary.cuts(u), 0.0), False)
        return self.reader.inside(u)

    def run(self) -> Array | None:
        """The minimiser; None where the solver finds no point, or no new one."""
        is_exact = all(each.exact for each in (self.objective, *self.limits, *self.boundary))
        next_polish: float = math.inf if is_exact else 12
        if self.model is None and self.is_cost:
            next_polish = 0
        polishes, stalls, previous = 0, 0, None
        first_look = self.reader.problem is self.reader.episode.hindsight
        most = _MAX_PASSES if first_look else _MAX_LOOK_PASSES
        for passes in range(most):
            solved = self.relaxation.solve()
            if solved is None or stalls > 10:
                cost, point = self.best[TOLERANCE]
                return self.sharpened(point, cost) if cost - self.bound <= _LAST_GAP else None
            u, self.bound = self.inside(solved[0]), max(self.bound, solved[1])
            stalled = previous is not None and abs(solved[0] - previous).max() < 1e-10
            previous, stalls = solved[0], stalls + 1 if stalled else 0
            self.probe(u)
            if polishes:
                # Cuts that surround a good point raise the bound faster than those at far vertices.
                self.probe(self.inside(self.anchor + (1e-4, 1e-2, 0.3)[passes % 3] * (solved[0] - self.anchor)))
            for allowed in (AIM, TOLERANCE) if stalled or polishes or passes > 30 else (AIM,):
                cost, point = self.best[allowed]
                if cost - self.bound <= allowed + 1e-13 * abs(self.bound):
                    return self.sharpened(point, cost)
            if passes >= next_polish or (stalled and not polishes):
                self.polish(u, polishes)
                polishes, next_polish = polishes + 1, 2 * passes + 8
        raise ComparatorError(
            f"the comparator was not certified in {most} passes: its cost may be "
            f"{self.best[TOLERANCE][0] - self.bound:.1e} scales a round too high. Pass score_regret=False to skip it"
        )

    def polish(self, fallback: Array, earlier: int) -> None:
        """Move the anchor near the optimum, and refine the model around it."""
        from mccoco_gym.comparator.polish import polish, tracking

        cost, point = self.best[TOLERANCE]
        self.anchor = point if math.isfinite(cost) else fallback
        dim, by_window = len(self.anchor), [each for each in self.limits if isinstance(each, EveryWindow)]
        for _ in range(30 if dim <= _MAX_POLISHED_DIM else 0):
            objective, *limits = map(tracking, (self.objective, *self.limits, *self.boundary))
            self.anchor = polish(self.reader, objective, limits, self.anchor, 1e-13)
            known = [each.n_tracked for each in by_window]
            if self.probe(self.anchor)[0] <= AIM or known == [each.n_tracked for each in by_window]:
                break
        for each in by_window:
            self.relaxation.add(_most_useful(each.tracked(self.anchor), 0.0), False)
        self.add_kinks(self.anchor, earlier)

    def add_kinks(self, u: Array, doublings: int) -> bool:
        """Give the relaxation the kinks nearest to `u`. Returns whether there are any."""
        count = max(min((10 * len(u) + 200) << doublings, _MAX_KINK_NUMBERS // len(u)), 1)
        kinked = [each for each in (self.objective, *self.limits) if isinstance(each, Total) and each.kinked.any()]
        for oracle in kinked:
            self.relaxation.add_kinks(oracle.near_kinks(u, count), oracle is self.objective)
        return bool(kinked)

    def sharpened(self, u: Array, cost: float) -> Array:
        """A cost within 1e-9 can leave the point 1e-4 off, or beside its kinks. Prices and least excesses need more."""
        everything, dim = (self.objective, *self.limits), len(u)
        if self.reader.episode.problem.domain.is_polyhedral and all(each.is_flat for each in everything):
            solved = self.relaxation.solve() if abs(cost - self.bound) > 1e-13 and self.add_kinks(u, 0) else None
            if solved is None:
                return u
            finer = self.inside(solved[0])
        elif dim <= _MAX_SHARPENED_DIM:
            from mccoco_gym.comparator.polish import frozen, polish, tracking

            objective, *limits = (
                frozen(each.near_kinks(u, dim + 10), self.reader.region.stretch)
                if isinstance(each, Total) and each.is_quadratic and not each.exact
                else tracking(each)
                for each in (*everything, *self.boundary)
            )
            finer = polish(self.reader, objective, limits, u, 1e-16)
        else:
            return u
        violation, finer_cost = self.probe(finer)
        return finer if violation <= TOLERANCE and finer_cost <= cost + 10 * TOLERANCE else u

    def check_convexity(self, cuts: Cuts) -> None:
        """A lower bound from cuts is worth nothing if a function dips below one of them."""
        for first, second in ((self.latest, cuts), (cuts, self.latest)):
            if first is not None and second is not None:
                tangents = first.values + first.slopes @ (second.at - first.at)
                if (second.values < tangents - 1e-6 * (1 + abs(tangents))).any():
                    name = "f" if self.is_cost else "g"
                    raise ComparatorError(
                        f"{name} lies below its own tangents: it is not convex, or its gradient is wrong"
                    )
        self.latest = cuts


def _most_useful(cuts: Cuts, level: float) -> Cuts:
    """The cuts that reach `level` within a short step, the highest first, and not too many."""
    reach = cuts.values + 1e-3 * abs(cuts.slopes).sum(axis=1)
    order = np.argsort(-cuts.values, kind="stable")
    return cuts.take(order[reach[order] >= level][: 3 * len(cuts.at) + 20])
