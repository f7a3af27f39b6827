"""The Gymnasium contract, and scores against their definitions."""

import copy
import pickle
import subprocess
import sys
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest

import mccoco_gym as mc
from mccoco_gym.envs.decoy import Decoy
from tests import small
from tests.reference import plain

INFO = ["regret", "ccv", "max_ccv", "excess", "violation", "cost", "use", "loss", "action", "feasible"]


@pytest.mark.parametrize("id", ["MCCOCO-Mixture-v0", "MCCOCO-Budget-v0", "MCCOCO-Knapsack-v0", "MCCOCO-Trace-v0"])
def test_every_step_scores_by_the_definitions(id):
    env = small.make(id, **({"budgets": 0.05} if "Budget" in id else {}))
    (obs, first), (f, g), points = env.reset(seed=3), small.rounds(env, 3), env.problem.domain.sample(40, 1)
    assert list(first) == INFO
    assert not obs["f"].any()
    assert obs in env.observation_space
    for t, x in enumerate(points):
        obs, reward, terminated, truncated, info = env.step(x)
        regret, ccv, excess = plain.scores(
            env.problem, f[: t + 1], g[: t + 1], points[: t + 1], env.comparator(3).point
        )
        values = plain.evaluate(env.problem.g, g[t], x)[0]
        violation = np.maximum(values, 0)
        use = values if env.problem.benchmark == "average" else violation
        loss = plain.evaluate(env.problem.f, f[t], x)[0]
        for key, value in zip(
            INFO, (regret, ccv, ccv.max(), excess, violation, violation.sum(), use, loss), strict=False
        ):
            np.testing.assert_allclose(info[key], value, atol=1e-10, err_msg=key)
        assert np.array_equal(info["action"], x)
        assert np.array_equal(obs["g"], g[t])
        assert (reward, terminated, truncated) == (-info["loss"], t == 39, False)
        assert [(type(v), np.shape(v)) for v in info.values()] == [(type(v), np.shape(v)) for v in first.values()]
    assert info["excess"].any()


def test_other_points_are_projected():
    env = small.make("MCCOCO-Trace-v0")
    env.reset(seed=0)
    for action, point in ((np.zeros(4, np.float32), [0.25] * 4), ([1e308, 1e308, -1e308, 0], [0.5, 0.5, 0, 0])):
        np.testing.assert_array_equal(env.step(action)[4]["action"], point)


@pytest.mark.parametrize("action", [[np.nan, 1, 0, 0], [np.inf, 0, 0, 0], [1, 0], [[1, 0, 0, 0]], "up", None])
def test_a_bad_action_leaves_the_episode_intact(action):
    env, twin = small.make("MCCOCO-Trace-v0"), small.make("MCCOCO-Trace-v0")
    for each in (env, twin):
        each.reset(seed=0)
        each.step([1, 0, 0, 0])
    with pytest.raises(ValueError, match="action"):
        env.step(action)
    np.testing.assert_equal(env.step([0, 1, 0, 0]), twin.step([0, 1, 0, 0]))


def test_a_step_outside_an_episode_raises():
    env = small.make("MCCOCO-Decoy-v0", horizon=1)
    with pytest.raises(gym.error.ResetNeeded, match="not started"):
        env.step([1, 0, 0])
    env.reset()
    env.step([1, 0, 0])
    with pytest.raises(ValueError, match="ended after 1"):
        env.step([1, 0, 0])


def test_writing_to_what_was_returned_changes_no_score():
    data = small.options("MCCOCO-Trace-v0")
    env, infos = mc.make_env("MCCOCO-Trace-v0", **data), []
    for _ in range(2):
        env.reset(seed=0)
        for _ in range(40):
            obs, *_, info = env.step([0.25] * 4)
            infos.append(copy.deepcopy(info))
            for array in (*obs.values(), info["ccv"], info["excess"], info["action"], *data.values()):
                array[...] = 1e3
    np.testing.assert_equal(infos[:40], infos[40:])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_continues_identically_across_blocks(clone):
    env = mc.make_env("MCCOCO-Experts-v0", n_experts=500, horizon=60)
    env.reset(seed=1)
    for _ in range(10):
        env.step(env.problem.domain.centre)
    twin = clone(env)
    for x in env.problem.domain.sample(50, 0):
        np.testing.assert_equal(env.step(x), twin.step(x))


def test_a_bare_reset_draws_a_seed_that_replays():
    env = small.make("MCCOCO-Experts-v0")
    env.reset(seed=0)
    env.reset()
    seed, first = env.episode_seed, env.step(env.problem.domain.centre)
    assert 2**62 <= seed < 2**63
    env.reset(seed=seed)
    np.testing.assert_equal(env.step(env.problem.domain.centre), first)


def test_without_regret_the_keys_stay(monkeypatch):
    monkeypatch.setattr("mccoco_gym.comparator.Solution.comparator", None)
    env = small.make("MCCOCO-Mixture-v0", score_regret=False)
    env.reset(seed=0)
    info = env.step(env.action_space.sample())[4]
    assert list(info) == INFO
    assert np.isnan(info["regret"])
    assert info["feasible"] is None
    assert mc.run(env, mc.make_agent("uniform", env), 0).feasible is None


@pytest.mark.parametrize("id", ["MCCOCO-Experts-v0", "MCCOCO-Smooth-v0", "MCCOCO-Shifting-v0"])
def test_samples_lie_in_the_domain(id):
    env = small.shared(id)
    assert all(env.problem.domain.contains(env.action_space.sample()) for _ in range(20))


def test_rendering_shows_the_scores():
    env = small.make("MCCOCO-Trace-v0", render_mode="ansi", constraint_names=["a$", "_b"])
    result = mc.run(env, mc.make_agent("uniform", env), 0)
    assert f"round 40 of 40\nregret  {result.regret:.6g}" in env.render()
    env.render_mode = "rgb_array"
    last = env.render()
    env.reset(seed=0)
    assert last.shape == (320, 960, 3)
    assert (last != env.render()).any()


def test_a_wrapper_does_not_copy_the_trace():
    data = small.options("MCCOCO-Trace-v0")
    wrapped = gym.wrappers.RecordEpisodeStatistics(gym.make("MCCOCO-Trace-v0", **data))
    assert np.shares_memory(wrapped.spec.kwargs["g"], data["g"])


def test_an_id_needs_no_import_and_loads_no_solver():
    code = (
        "import gymnasium, sys; gymnasium.make('mccoco_gym:MCCOCO-Decoy-v0').reset(); print('highspy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "False\n"


@pytest.mark.parametrize("id", ["MCCOCO-Experts-v0", "MCCOCO-Shifting-v0"])
def test_memory_is_flat_in_the_horizon(id):
    peaks = []
    for horizon in (50, 40_000, 160_000):
        env = mc.make_env(id, horizon=horizon)
        agent = mc.make_agent("uniform", env)
        tracemalloc.start()
        mc.run(env, agent, 0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def spoil(name, index, value):
    data = small.options("MCCOCO-Trace-v0")
    data[name][index] = value
    return data


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (spoil("f", (7, 2), np.nan), "f in round 7 holds nan at index 2"),
        (spoil("g", (9, 1, 0), np.inf), "g in round 9, constraint 'g1', holds inf"),
        (
            spoil("f", (5, 1), 99) | {"f_range": (50, 80)},
            "f in round 5 holds 99.0 at index 1, outside the declared f_range",
        ),
        ({"f": np.ones((3, 2)), "g": np.ones((4, 1, 2))}, "f has 3 rounds but g has 4"),
        ({"f": np.ones((3, 2)), "g": np.ones((3, 1, 5))}, r"g in round 0 has shape \(1, 5\)"),
        ({"f": np.ones((3, 2)), "g": np.ones((3, 2))}, r"g must have shape \(T, K, N\)"),
        ({"f": [["a"]], "g": [[[0]]]}, "f must be an array of real numbers"),
        ({"f": [[1]], "g": [[[0]]], "horizon": 2}, "horizon"),
        ({"f": [[1]], "g": [[[0]]], "budgets": 1}, 'benchmark="budget"'),
        ({"f": [[1]], "g": [[[0]]], "constraint_names": ["a", "b"]}, "constraint_names must be 1"),
        ({"f": [[3]], "g": [[[0]]], "domain": mc.Ball(1), "f_range": (-1, 1)}, "f in round 0 spans"),
        ({"f": [[0, -1, 0]], "g": [[[0]]], "domain": mc.Ball(1), "f_family": mc.Quadratic()}, "parameter range"),
    ],
)
def test_a_bad_trace_names_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        mc.make_env("MCCOCO-Trace-v0", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 10**11}, "horizon must"),
        ({"horizon": 0}, "horizon must"),
        ({"n_experts": 10**9}, "n_experts must"),
        ({"n_constraints": 10**9}, "n_constraints must"),
        ({"n_constraints": 10**5, "n_experts": 10**5}, "n_constraints times"),
        ({"witness": "no"}, "witness must"),
        ({"n_expert": 3}, "Did you mean 'n_experts'"),
    ],
)
def test_bad_options_and_sizes_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mc.make_env("MCCOCO-Experts-v0", **options)


def test_an_adversary_that_does_not_follow_its_seed_is_refused():
    class Stateful(mc.Adversary):
        rng = np.random.default_rng(0)

        def round(self, seed, t, rng):
            return self.rng.random(2), [[0, 0]]

    with pytest.raises(ValueError, match="different rounds for one seed"):
        Stateful(mc.Problem(mc.Simplex(2), 10, 1)).reset(seed=0)


def test_a_subclass_with_other_rounds_does_not_inherit_the_closed_form():
    class Mirrored(Decoy):
        def rounds(self, seed, start, stop):
            f, g = super().rounds(seed, start, stop)
            return f, g[..., ::-1]

    assert Mirrored(horizon=60).comparator(0).point.tolist() == [0, 0, 1]


def test_a_round_that_would_be_ignored_is_refused():
    with pytest.raises(ValueError, match="never be called"):
        type("Changed", (Decoy,), {"round": lambda *_: None})


def test_gym_make_names_the_nearest_option_too():
    with pytest.raises(ValueError, match="Did you mean 'horizon'"):
        gym.make("MCCOCO-Experts-v0", horizn=5)


def test_rounds_may_reuse_a_buffer():
    class Thrifty(mc.Adversary):
        f, g = np.zeros((4096, 2)), np.zeros((4096, 1, 2))

        def rounds(self, seed, start, stop):
            self.f[:] = [0, 2] if start == 0 else [1, 0]
            return self.f[: stop - start], self.g[: stop - start]

    env = Thrifty(mc.Problem(mc.Simplex(2), 8192, 1))
    assert mc.run(env, mc.make_agent("uniform", env), 0).regret == 2048


def test_a_family_that_raises_leaves_the_totals_alone():
    fussy = mc.PythonFamily(lambda p, x: np.inf if x[0] == 0.123 else -1.0, lambda p, x: 0 * x, 1)
    env = mc.make_env("MCCOCO-Trace-v0", f=[[1.0]], g=[[[0.0]]], domain=mc.Box(0, [1]), g_family=fussy)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="must be finite"):
        env.step([0.123])
    assert env.step([0.0])[4]["regret"] == 0


def test_a_users_adversary_may_use_common_words_for_its_own_attributes():
    class Planted(mc.Adversary):
        def round(self, seed, t, rng):
            return self.prices, [self.solution]

    env = Planted(mc.Problem(mc.Simplex(2), 5, 1))
    env.prices, env.solution = [0, 1], [1, -1]
    env.result = env.hindsight = env.limits = env.window = None
    assert mc.run(env, mc.make_agent("uniform", env), 0).prices == pytest.approx([1 / 2])  # Weight saves 1 and uses 2.
