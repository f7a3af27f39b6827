"""The instance on which exponential and quadratic potentials separate."""

from typing import Any

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.play.adversary import Adversary

from .parts.simplex_problem import experts_problem

_DECOY_ROUNDS = 50


class Decoy(Adversary):
    """Many constraints are violated a little, and then one is violated for good.

    Adversary: three experts and no costs. Expert 0 never violates. In the first 50 rounds expert 1
    violates every constraint but the last by 1; from then on expert 2 violates only the last. The seed
    changes nothing.

    Tests: how the worst CCV grows with K. The K - 1 early queues drown the last one under a quadratic
    potential (CCV like sqrt K), but not under an exponential one with a tuned rate (like ln K).

    Options:
        n_constraints, horizon: K and T.

    Comparator: expert 0.
    """

    seed_dependent = False

    def __init__(self, n_constraints: int = 64, horizon: int = 2000, **options: Any) -> None:
        super().__init__(experts_problem(3, n_constraints, horizon), **options)

    def rounds(self, seed: int, start: int, stop: int) -> tuple[Array, Array]:
        g, early = np.zeros((stop - start, *self.problem.g_shape)), max(_DECOY_ROUNDS - start, 0)
        g[:early, :-1, 1] = g[early:, -1, 2] = 1
        return np.zeros((stop - start, 3)), g

    def known_comparator(self, seed: int) -> Array:
        return np.array([1.0, 0.0, 0.0])
