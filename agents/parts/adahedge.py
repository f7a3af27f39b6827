"""AdaHedge (de Rooij, van Erven, Grunwald and Koolen, 2014)."""

import math
from typing import NamedTuple

from mccoco_gym.checks import Array
from mccoco_gym.game.functions import Game
from mccoco_gym.jit import Scalar, record
from mccoco_gym.jit.vectors import scale, smallest, softmin


@record
class AdaHedge(NamedTuple):
    """Exponential weights at the rate `ln N / gap`, where `gap` sums the learner's loss minus its mix loss."""

    losses: Array
    """Behind the leader."""
    gap: Scalar
    normaliser: Scalar
    """Of the current weights."""

    def rate(self) -> float:
        return math.log(len(self.losses)) / self.gap[0] if self.gap[0] > 1e-290 else math.inf

    def learn(self, p: Array, game: Game, loss: Array, unit: float, G: float) -> None:
        """As `Hedge.learn`, but it needs only the loss."""
        least = smallest(loss)
        paid = 0.0
        for i in range(len(p)):
            paid += p[i] * (loss[i] - least)
            self.losses[i] += loss[i] - least
        mix = lead = smallest(self.losses)
        for i in range(len(p)):
            self.losses[i] -= lead
        rate = self.rate()
        if 0 < rate < math.inf:
            mix -= math.log(softmin(p, rate, self.losses) / self.normaliser[0]) / rate
        self.gap[0] += max(paid - mix, 0.0)
        self.normaliser[0] = softmin(p, self.rate(), self.losses)

    def shrink(self, factor: float) -> None:
        """Multiply all past losses by `factor`."""
        scale(self.losses, factor)
        self.gap[0] *= factor
