"""Reinforcement learning against adversaries that react."""

import threading
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest

import mccoco_gym as mc
from mccoco_gym import rl
from mccoco_gym.game import episode
from mccoco_gym.jit import record
from tests import small
from tests.reacting import BUILT_IN, Grudge
from tests.rl.test_view import assert_equals_separate_envs, rollout

HUNT = {"n_experts": 4, "horizon": 16}


@record
class Echo(NamedTuple):
    total: np.ndarray

    def respond(self, f, g, x, t, key):
        self.total[0] += x[0]
        f[0], f[1], g[0, 0], g[0, 1] = self.total[0], x[1], x[0], 0.0


class Scripted(mc.CompiledReactiveAdversary):
    def __init__(self):
        super().__init__(mc.Problem(mc.Simplex(2), 12, 1))

    def script(self, draws):
        return Echo(np.zeros(1))


class Watchful(type(small.make("MCCOCO-Hunt-v0"))):
    """Overrides a built-in reply, and reads the running scores."""

    def respond(self, t, x, rng):
        f, g = super().respond(t, x, rng)
        return f / (1 + self.tally.ccv[0]), g


@pytest.mark.parametrize("view", [True, False])
@pytest.mark.parametrize("id", BUILT_IN)
def test_a_batch_equals_separate_envs(id, view, monkeypatch):
    monkeypatch.setattr(episode, "BLOCK_NUMBERS", 30 if "Lure" in id else 500)
    assert_equals_separate_envs(lambda: small.make(id, 12), view, 30)


@pytest.mark.parametrize("view", [True, False])
@pytest.mark.parametrize(
    "make", [lambda: Grudge(12), lambda: Grudge(12, score_regret=False), Scripted, lambda: Watchful(**HUNT)]
)
def test_a_batch_of_a_users_adversary_equals_separate_envs(make, view):
    assert_equals_separate_envs(make, view, 30)


@pytest.mark.parametrize("score_regret", [True, False])
@pytest.mark.parametrize("name", ["Hunt", "Knapsack", "Drifting"])
def test_a_batch_ends_with_dynamic_regret(name, score_regret):
    def make():
        return small.make(f"MCCOCO-{name}-v0", 6, score_dynamic=True, score_regret=score_regret)

    assert_equals_separate_envs(make, True, 14)
    batch = rl.BatchedEnv(make(), 2, view=False)
    batch.reset(seed=0)
    infos = [batch.step(np.zeros(batch.action_space.shape))[-1] for _ in range(6)]
    assert np.isfinite(infos[-1]["dynamic_regret"]).all()


def test_a_batch_scores_a_reactive_adversarys_own_optima():
    class Knowing(Grudge):
        def optima(self, block):
            return np.eye(3)[1 + block.f[:, 1:].argmin(axis=1)]

    assert_equals_separate_envs(lambda: Knowing(6, score_dynamic=True), False, 14)


@pytest.mark.parametrize("reward", ["penalty", "lagrangian", "potential"])
def test_hindsight_reaches_no_feature_or_reward(reward):
    scored, blind = (rollout(rl.make_view(Grudge(score_regret=flag), reward)) for flag in (True, False))
    np.testing.assert_equal(scored[1:3], blind[1:3])
    assert np.isfinite(scored[-1][-1]["regret"])


def test_a_failed_reply_ends_the_batchs_episodes():
    class Brittle(Grudge):
        def respond(self, t, x, rng):
            return [np.nan if x[0] == 1 else 0] * 3, np.zeros((2, 3))

    batch = rl.BatchedEnv(Brittle(), 2, view=False)
    batch.reset(seed=0)
    with pytest.raises(ValueError, match="f in round 0"):
        batch.step([[0, 1, 0], [1, 0, 0]])
    with pytest.raises(gym.error.ResetNeeded):
        batch.step([[0, 1, 0], [0, 1, 0]])


def test_an_adversary_that_cannot_be_copied_is_refused():
    env = Grudge()
    env.lock = threading.Lock()
    with pytest.raises(ValueError, match=r"gym\.make_vec"):
        rl.BatchedEnv(env, 2)


@pytest.mark.parametrize("id", ["MCCOCO-Hunt-v0", "MCCOCO-Lure-v0"])
def test_a_trained_policy_scores_as_in_the_step_loop(id):
    pytest.importorskip("stable_baselines3")
    options = HUNT if "Hunt" in id else {"horizon": 16}
    trained, env = rl.train(id, "a2c", steps=512, **options), mc.make_env(id, **options)
    assert np.isfinite(trained.training["score"])
    assert not len(trained.fingerprints)
    fast, stepped = (mc.run(each, mc.make_agent("policy", env, path=trained), 0) for each in (env, gym.Wrapper(env)))
    assert (fast.regret, fast.max_ccv) == (stepped.regret, stepped.max_ccv)


def test_a_model_scores_as_in_the_batch_that_trained_it():
    sb3 = pytest.importorskip("stable_baselines3")
    envs, callback = rl.BatchedVecEnv(Grudge(8), 2), rl.ScoreCallback(Grudge(8), [5, 6])
    model = sb3.PPO("MlpPolicy", envs, n_steps=8, batch_size=16, seed=0).learn(32, callback)
    envs.seed(5)
    observations = envs.reset()
    for _ in range(8):
        observations, _, _, infos = envs.step(model.predict(observations, deterministic=True)[0])
    for info, result in zip(infos, callback.evaluate(), strict=True):
        assert (info["regret"], info["feasible"]) == (pytest.approx(result.regret, abs=1e-5), result.feasible)
