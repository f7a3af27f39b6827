"""Reactive adversaries as a user would write them, and the ids of the built-in ones."""

import numpy as np

import mccoco_gym as mc

BUILT_IN = [f"MCCOCO-{name}-v0" for name in ("Chase", "Hunt", "Sideways", "Tangent", "Lure", "Gauntlet")]


class Grudge(mc.ReactiveAdversary):
    """Three experts and no declared scales. Weight on `a` raises the costs, and much of it makes all infeasible."""

    def __init__(self, horizon=20, **options):
        problem = mc.Problem(mc.Simplex(3), horizon, 2, action_names=list("abc"), constraint_names=["heat", "agent"])
        super().__init__(problem, **options)
        self.weights = np.zeros(3)

    def start(self, rng):
        self.weights[:], self.patience = 0, rng.uniform(0.2, 0.9)

    def respond(self, t, x, rng):
        self.weights += x
        g = np.zeros((2, 3))
        g[0, 0], g[1] = 1 + 9 * x[0], float(x[0] > self.patience)
        return (1 + x[0]) * self.weights / (t + 1) + [0, 1, 1] + rng.random(3) / 100, g


class Leaning(mc.Agent):
    """Always plays one point."""

    seed_dependent = False

    def __init__(self, problem, point=(0.1, 0.8, 0.1)):
        super().__init__(problem)
        self.point = np.array(point)

    def act(self):
        return self.point

    def observe(self, obs):
        pass
