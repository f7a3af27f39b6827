"""Agents for the shield to protect."""

import numpy as np

import mccoco_gym as mc


class WorstVertex(mc.Agent):
    """Plays the extreme point at which the summed tangents of the cost and of every constraint are greatest."""

    def reset(self, seed=None):
        self.slope = np.zeros(self.problem.dim)

    def act(self):
        domain = self.problem.domain
        return domain.project(domain.centre + 1e3 * domain.diameter * self.slope / (np.linalg.norm(self.slope) or 1))

    def observe(self, obs):
        problem, centre = self.problem, self.problem.domain.centre
        self.slope = self.slope + problem.f.gradient(obs["f"], centre) / problem.f_scale
        self.slope += (1 / problem.g_scale) @ problem.g.gradient(obs["g"], centre)


class Flaky(mc.Agent):
    """Plays the centre, but fails in another way in each of the rounds 3 to 7."""

    def reset(self, seed=None):
        self.t = 0

    def act(self):
        centre = self.problem.domain.centre
        if self.t == 3:
            raise RuntimeError("no answer")
        return {4: centre * np.nan, 5: centre + 1e3, 6: None}.get(self.t, centre)

    def observe(self, obs):
        self.t += 1
        if self.t == 8:
            raise KeyError("lost")
