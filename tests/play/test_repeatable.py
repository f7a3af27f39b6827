"""An adversary whose rounds are not fixed by the seed would get a false regret, so it is refused."""

import gymnasium as gym
import numpy as np
import pytest

import mccoco_gym as mc


class Base(mc.Adversary):
    def __init__(self, horizon=100):
        self.last, self.calls = 0, 0
        super().__init__(mc.Problem(mc.Simplex(2), horizon, 1, f_range=(0, 1), g_range=(0, 1)))


class RareGlobal(Base):
    def round(self, seed, t, rng):
        return [0, 1], [[t >= 10 and np.random.rand() < 1e-9, 0]]  # noqa: NPY002


class Tiring(Base):
    """Its first draws agree, and later passes do not."""

    def rounds(self, seed, start, stop):
        self.calls += 1
        return np.tile([self.calls > 2, 0.5], (stop - start, 1)), np.zeros((stop - start, 1, 2))


class Chaser(Base):
    def round(self, seed, t, rng):
        return np.eye(2)[self.last if t > 50 else 0], [[0, 0]]


class SteppingChaser(Chaser):
    def step(self, action):
        self.last = np.argmax(action)
        return super().step(action)


class Telling(gym.ActionWrapper):
    def action(self, action):
        self.unwrapped.last = np.argmax(action)
        return action


@pytest.mark.parametrize("make", [RareGlobal, Tiring, SteppingChaser, lambda: Telling(Chaser())])
def test_it_is_refused(make):
    env = make()
    with pytest.raises(ValueError, match="must depend only on the arguments"):
        for seed in (0, 1, 0):
            mc.run(env, mc.make_agent("feasible-leader", env), seed)


def test_a_cache_and_a_reseeded_global_generator_are_no_fault():
    class Tidy(Base):
        def round(self, seed, t, rng):
            self.calls += 1
            np.random.seed([seed, t])  # noqa: NPY002
            return np.random.rand(2), [[0, 0]]  # noqa: NPY002

    env = Tidy()
    f, _ = env.rounds(3, 0, 100)
    for played in (env, gym.Wrapper(env)):
        assert mc.run(played, mc.make_agent("uniform", env), 3).regret == pytest.approx(f.sum() / 2 - f.sum(0).min())


def test_a_subclass_of_a_deterministic_agent_may_be_random():
    class Noisy(type(mc.make_agent("mc1", Base()))):
        pass

    assert (Noisy(Base()).seed_dependent, mc.make_agent("mc1", Base()).seed_dependent) == (True, False)


def test_no_agent_can_move_the_shared_domain():
    with pytest.raises(AttributeError, match="shared"):
        Base().problem.domain.centre = np.array([1.0, 0])
