"""An agent in plain Python, checked and then compared with the built-in ones."""

import gymnasium as gym
import numpy as np

import mccoco_gym as mc


class Penalised(mc.Agent):
    """Gradient descent on the cost plus a fixed penalty on each violation."""

    benchmarks = ("pointwise",)
    seed_dependent = False

    def __init__(self, problem, penalty=5.0):
        self.penalty = penalty
        super().__init__(problem)

    def reset(self, seed=None):
        self.x, self.t = self.problem.domain.centre.copy(), 0

    def act(self):
        return self.x.copy()

    def observe(self, obs):
        problem, played = self.problem, obs.get("action", self.x)
        violated = problem.g.value(obs["g"], played) > 0
        direction = problem.f.gradient(obs["f"], self.x) / problem.f_scale
        direction += self.penalty * (violated / problem.g_scale) @ problem.g.gradient(obs["g"], played)
        self.t += 1
        self.x = problem.domain.project(self.x - direction / np.sqrt(self.t))


if __name__ == "__main__":
    mc.register_agent("penalised", Penalised)
    env = gym.make("MCCOCO-Shifting-v0", horizon=500)
    mc.check_agent(mc.make_agent("penalised", env), env)
    print(mc.compare(env, ["penalised", "recoo", "mc3"], seeds=3))
