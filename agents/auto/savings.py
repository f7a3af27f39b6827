"""Negative regret, spent on standing further from the constraints."""

from typing import Any, NamedTuple

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.game.functions import Game
from mccoco_gym.jit import record, remembers
from mccoco_gym.jit.vectors import copy, largest

from .ledger import ROUNDING, Ledger
from .pacing import Pacing
from .region import SAFE, TOLERANCE, Region

SUMS = np.dtype([(name, np.float64) for name in ("charged", "hits", "hit_squares", "share")])
"""`charged` is the leader's cost plus what safety has cost. `share` is the safe point's part of the play."""


@record
@remembers("x start sums")
class Savings(NamedTuple):
    """Conservative play (Wu, Shariff, Lattimore and Szepesvari, 2016), with the roles of cost and safety exchanged.

    A cut can raise the best feasible cost above what the leader has paid. These savings are negative regret, which no
    score rewards. So the play moves towards the safe point, the start's projection on the region, by

        share = savings / (its extra cost per round * the rounds until two more violations are due)

    What the tracker gains on drifting costs is kept, since the next change may take it back.
    """

    x: Array
    """The safe point."""
    start: Array
    sums: Any
    """One row of `SUMS`."""

    def learn(self, values: Array, paid: float, at_leader: float, at_mix: float, t: int) -> bool:
        """Take in the constraints and the cost of the play, and two other costs. Returns whether the play violated."""
        sums, hit = self.sums[0], largest(values)
        sums["charged"] += at_leader + (paid - at_mix if sums["share"] else 0.0)
        if hit > TOLERANCE / t:
            sums["hits"] += hit
            sums["hit_squares"] += hit * hit
        return hit > TOLERANCE / t

    def spend(
        self,
        x: Array,
        game: Game,
        g: Array,
        leader: Array,
        ledger: Ledger,
        pacing: Pacing,
        region: Region,
        is_due: bool,
        t: int,
    ) -> None:
        sums, least = self.sums[0], ledger.value(ledger.cost, leader)
        savings = least - max(sums["charged"], pacing.paid[0])
        if savings <= ROUNDING * t or region.status[0]["conflicts"] or not sums["hits"] + region.status[0]["bans"]:
            sums["share"] = 0.0
            return
        if is_due or not sums["share"]:
            copy(region.step.target, self.start)
            region.project(self.x, game, game.domain, g, pacing.ceilings, SAFE, len(g), t)
        n_hits = sums["hits"] ** 2 / sums["hit_squares"] if sums["hits"] else 0.0
        rounds = max(min(pacing.left(t), 2 * t / (1 + n_hits)), 1.0)
        extra = (ledger.value(ledger.cost, self.x) - least) / t
        sums["share"] = share = savings / max(extra * rounds, savings)
        for i in range(len(x)):
            x[i] += share * (self.x[i] - x[i])

    def rescale(self, f_ratio: float) -> None:
        self.sums[0]["charged"] *= f_ratio


def savings(start: Array) -> Savings:
    return Savings(start.copy(), start.copy(), np.zeros(1, SUMS))
