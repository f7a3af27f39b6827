"""The RL view and the batched env, which need only Gymnasium."""

import copy
import itertools
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import mccoco_gym as mc
from mccoco_gym import rl
from mccoco_gym.game import episode
from mccoco_gym.rl.actions import Decoder
from tests import small
from tests.reference import plain
from tests.rl.test_policy import STORED

TURNCOAT = {"id": "MCCOCO-Turncoat-v0", "n_experts": 5, "n_constraints": 3, "horizon": 12}
SMOOTH = {"id": "MCCOCO-Smooth-v0", "dim": 3, "n_constraints": 2, "horizon": 12}
KNAPSACK = {"id": "MCCOCO-Knapsack-v0", "dim": 3, "n_constraints": 2, "horizon": 12}
BUDGET = {"id": "MCCOCO-Budget-v0", "dim": 3, "n_constraints": 2, "horizon": 12, "budgets": 0.1}
DECOY = {"id": "MCCOCO-Decoy-v0", "n_constraints": 3, "horizon": 12}
REWARDS = ["cost", "penalty", "lagrangian", "potential"]


def rollout(env, seed=0):
    """The actions, and then each of the five things that `step` returns."""
    actions = np.random.default_rng(1).uniform(-1, 1, (env.unwrapped.horizon, *env.action_space.shape))
    env.reset(seed=seed)
    return actions, *zip(*(env.step(action) for action in actions), strict=True)


def last_features(view):
    _, observations, _, _, _, infos = rollout(view)
    names = view.get_wrapper_attr("feature_names")
    return dict(zip(names, observations[-1].reshape(len(names), -1), strict=True)), infos


def recent(rows):
    mean = 0.0
    for t, row in enumerate(rows, 1):
        mean = mean + max(0.2, 1 / t) * (row - mean)
    return mean


def rms(x):
    return np.sqrt(np.mean(np.square(x)))


def common_features(slopes, queues):
    horizon = len(slopes)
    return {
        "progress": 1,
        "freshness": (1 + horizon) ** -0.5,
        "balance": np.arcsinh(queues.max()) / 2,
        "mean_cost": slopes.mean(0) / rms(slopes),
        "recent_cost": recent(slopes) / rms(slopes),
    }


def queue_weights(queues):
    return np.exp(0.2 * queues) / np.exp(0.2 * queues).sum()


def assert_features(found, expected):
    assert list(found) == list(expected)
    for name, row in found.items():
        np.testing.assert_allclose(row, np.broadcast_to(expected[name], row.shape), atol=1e-6, err_msg=name)


@pytest.mark.parametrize("affine", [False, True])
def test_features_on_a_simplex_by_numpy(affine):
    rng = np.random.default_rng(0)
    f, g = rng.uniform(0, 7, (9, 4)), rng.uniform(-1, 1, (9, 2, 4)) * [[3], [40]]
    g[:, :, 1] = -abs(g[:, :, 1])
    # On a simplex, (a - 2) @ x + 2 is the same function as a @ x.
    given = {"g": np.dstack([g - 2, np.full((9, 2), 2)]), "g_family": mc.Affine()} if affine else {"g": g}
    view = rl.make_view("MCCOCO-Trace-v0", f=f, g_scale=[3, 40], **given)
    found, infos = last_features(view)
    g, queues = g / [[3], [40]], infos[-1]["ccv"] / [3, 40]
    violations = g.max(axis=1).clip(0)
    expected = common_features(f - f.mean(1, keepdims=True), queues) | {
        "last_violation": violations[-1],
        "mean_violation": violations.mean(0),
        "worst_violation": violations.max(0),
        "never_violated": [0, 1, 0, 0],
        "pressure": queue_weights(queues) @ g.mean(0),
    }
    assert_features(found, expected)


def test_features_on_a_box_by_numpy():
    rng = np.random.default_rng(0)
    f, g, reach, centre = rng.normal(size=(9, 2)), rng.normal(size=(9, 3, 3)), np.array([1, 3]), np.array([1, 1])
    g[-1, 0, -1] = 9
    options = {"domain": mc.Box(centre - reach, centre + reach), "g_family": mc.Affine(), "benchmark": "average"}
    found, infos = last_features(rl.make_view("MCCOCO-Trace-v0", f=f, g=g, g_scale=2, **options))
    points = np.array([info["action"] for info in infos])
    values, slopes = (np.einsum("tkd,td->tk", g[..., :2], points) + g[..., 2]) / 2, g[..., :2] * reach / 2
    queues, tightest = values.sum(0), slopes[-1, values[-1].argmax()]
    pressure = np.einsum("k,tk,tkd->d", queue_weights(queues), values.clip(0), slopes)
    expected = common_features(f * reach, queues) | {
        "position": (points[-1] - centre) / reach,
        "recent_position": recent((points - centre) / reach),
        "repair": -values[-1].max() * tightest / (tightest @ tightest),
        "tightest_slope": tightest / rms(tightest),
        "clearance": -values[-1].max() / np.linalg.norm(tightest) / np.sqrt(2),
        "pressure": pressure / rms(pressure),
    }
    assert_features(found, expected)


@pytest.mark.parametrize("options", [TURNCOAT, KNAPSACK, BUDGET])
@pytest.mark.parametrize("reward", REWARDS)
def test_rewards_by_numpy_and_scores_unchanged(options, reward):
    weight = None if reward == "cost" else 0.7
    _, _, rewards, _, _, infos = rollout(rl.make_view(mc.make_env(**options), reward, weight))
    base = mc.make_env(**options)
    problem, (_, before) = base.unwrapped.problem, base.reset(seed=0)
    multipliers = np.zeros(problem.n_constraints)
    for found, shown in zip(rewards, infos, strict=True):
        obs, _, _, _, info = base.step(shown["action"])
        assert data_equivalence(info, shown, exact=True)
        f, old, new = (
            info["loss"] / problem.f_scale,
            before["excess"] / problem.g_scale,
            info["excess"] / problem.g_scale,
        )
        use = problem.g.value(obs["g"], info["action"]) if problem.benchmark == "average" else info["violation"]
        use = (use - (0 if problem.budgets is None else problem.budgets / 12)) / problem.g_scale
        potential = np.exp(0.7 * old).sum()
        expected = {
            "cost": -f,
            "penalty": -f - 0.7 * (new - old).sum(),
            "lagrangian": -f - multipliers @ use,
            "potential": -(f + np.exp(0.7 * new).sum() - potential) / (1 + 0.7 * potential),
        }
        assert found == pytest.approx(expected[reward], abs=1e-12)
        before, multipliers = info, (multipliers + 0.7 * use).clip(0)
    assert before["excess"].any()


def test_the_potential_stays_finite():
    view = rl.make_view("MCCOCO-Trace-v0", "potential", 5, f=np.ones((400, 2)), g=np.ones((400, 1, 2)))
    assert rollout(view)[2][-1] == pytest.approx(-np.expm1(5) / 5)


def test_units_and_later_rounds_change_nothing_under_declared_ranges():
    rng = np.random.default_rng(0)
    f, g = rng.uniform(size=(10, 3)), rng.uniform(size=(10, 2, 3))
    ranges = {"f_range": (0, 1), "g_range": (0, 1)}
    _, observations, rewards, *_ = rollout(rl.make_view(mc.make_env("MCCOCO-Trace-v0", f=f, g=g, **ranges)))
    f[6:], g[6:] = f[6:, ::-1], 0
    other = mc.make_env("MCCOCO-Trace-v0", f=1e6 * f, g=1e-6 * g, f_range=(0, 1e6), g_range=(0, 1e-6))
    _, other_observations, other_rewards, *_ = rollout(rl.make_view(other))
    np.testing.assert_allclose(other_observations[:6], observations[:6], atol=1e-6)
    np.testing.assert_allclose(other_rewards[:6], rewards[:6])
    assert not np.allclose(other_observations[6], observations[6])


def test_actions_name_points():
    def point(options, action):
        view = rl.make_view(mc.make_env(**options))
        view.reset(seed=0)
        return view.step(action)[-1]["action"]

    weights = np.exp([10, 10, 0, -5, -10])
    np.testing.assert_allclose(point(TURNCOAT, [7, 1, 0, -0.5, -1]), weights / weights.sum())
    np.testing.assert_allclose(point(KNAPSACK, [-1, 0, 0.5]), [0, 0.5, 0.75])
    np.testing.assert_allclose(point(SMOOTH, [1, -1, 0]), [0.5**0.5, -(0.5**0.5), 0])


@pytest.mark.parametrize("domain", [*small.DOMAINS.values(), mc.Simplex(3, low=[0.2, 0.3, 0.5])], ids=str)
def test_actions_fill_a_domain_with_known_limits_and_stay_in_it(domain):
    problem = small.limited(domain=domain).problem
    decoder, grid = Decoder.of(problem), itertools.product(np.linspace(-1, 1, 21), repeat=3)
    points = np.array([decoder.point(problem, action) for action in grid])
    np.testing.assert_allclose(domain.project_rows(points), points, atol=1e-12)
    np.testing.assert_allclose(decoder.point(problem, np.zeros(3)), domain.centre, atol=1e-12)
    np.testing.assert_allclose([points.min(axis=0), points.max(axis=0)], [domain.low, domain.high], atol=0.1)
    assert_equals_separate_envs(lambda: small.limited(domain=domain), True, 45)


@pytest.mark.parametrize("options", [TURNCOAT, SMOOTH])
@pytest.mark.parametrize("score_regret", [{}, {"score_regret": True}])
def test_gymnasium_accepts_the_view(options, score_regret):
    options = options | score_regret
    with pytest.warns(UserWarning, match="unwrapped") as caught:
        check_env(rl.make_view(options.pop("id"), **options))
    assert len(caught) == 1


def test_a_bad_action_or_a_copy_leaves_the_view_on_course():
    view = rl.make_view(mc.make_env(**TURNCOAT), "lagrangian")
    actions, observations, rewards, *_ = rollout(view)
    view.reset(seed=0)
    for action in actions[:-1]:
        view.step(action)[0][:] = 9
    for bad in (np.full(5, np.nan), np.full(5, np.inf), np.zeros(4)):
        with pytest.raises(ValueError, match="action"):
            view.step(bad)
    for twin in (copy.deepcopy(view), pickle.loads(pickle.dumps(view)), view):
        assert data_equivalence(twin.step(actions[-1])[:2], (observations[-1], rewards[-1]), exact=True)


def test_the_safe_step():
    _, _, rewards, costs, terminated, truncated, infos = rollout(
        rl.SafeStep(rl.make_view(mc.make_env(**TURNCOAT), "cost"))
    )
    assert rewards == pytest.approx([-info["loss"] for info in infos])
    assert (sum(costs) > 0, terminated.index(True), any(truncated)) == (True, 11, False)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("benchmark", ["pointwise", "budget", "average"])
@pytest.mark.parametrize("level", [-0.3, 0.3])
def test_safe_costs_add_up_to_what_the_limit_counts(level, benchmark, count):
    g = np.random.default_rng(0).normal(level, 1, (60, count, 2))
    budgets = np.arange(1.0, count + 1) if benchmark == "budget" else None
    env = mc.make_env("MCCOCO-Trace-v0", f=np.ones((60, 2)), g=g, benchmark=benchmark, budgets=budgets)
    single, vector = (rl.SafeStep(rl.make_view(env, "cost"), vector=flag) for flag in (False, True))
    costs, (*_, each, _, _, infos) = rollout(single)[3], rollout(vector)
    values = np.einsum("tkn,tn->tk", g, [info["action"] for info in infos])
    counted = (values if benchmark == "average" else values.clip(0)).cumsum(axis=0)
    assert np.cumsum(each, axis=0) == pytest.approx(counted)
    assert np.cumsum(costs) == pytest.approx(counted.max(axis=1) if benchmark == "average" else counted.sum(axis=1))
    assert (np.sum(each, axis=0) - vector.cost_limit).clip(0) == pytest.approx(infos[-1]["excess"])
    assert single.cost_limit == vector.cost_limit.sum() == (0 if budgets is None else budgets.sum())


@pytest.mark.parametrize("limits", small.LIMITS)
def test_safe_costs_add_up_to_the_excess_under_any_limits(limits):
    env = small.limited(limits)
    single, vector = (rl.SafeStep(rl.make_view(env, "cost"), vector=flag) for flag in (False, True))
    rollout(single)  # The next episode starts from nothing.
    costs, (*_, each, _, _, infos) = rollout(single)[3], rollout(vector)
    values = plain.constraint_values(env.problem, env.g, [info["action"] for info in infos])
    excess = np.array([plain.excess(env.problem, values[: t + 1]) for t in range(40)])
    assert (np.cumsum(each, axis=0) - vector.cost_limit).clip(0) == pytest.approx(excess)
    assert np.cumsum(costs) - single.cost_limit == pytest.approx(excess.sum(axis=1))
    assert excess[-1].any()


def one_constraint(values, reward="penalty", **limits):
    """The observations and rewards of a single expert that costs nothing."""
    g = np.reshape(values, (-1, 1, 1))
    view = rl.make_view("MCCOCO-Trace-v0", reward, f=0 * g[:, 0], g=g, g_scale=1, benchmark="average", **limits)
    _, observations, rewards, *_ = rollout(view)
    return dict(zip(view.get_wrapper_attr("feature_names"), np.transpose(observations), strict=True)), rewards


def test_a_policy_sees_the_open_window_and_the_budget_left():
    features, _ = one_constraint([2, -1, 0, -3, 1, 0, 4, 0, 0, -1], window=3, budgets=2)
    assert np.sinh(2 * features["balance"]) == pytest.approx([0, -1, -1, -4, -3, -1, 3, 3, 0, -1], abs=1e-5)
    assert 3 * features["progress"] == pytest.approx([1, 2, 0, 1, 2, 0, 1, 2, 0, 1])


@pytest.mark.parametrize(
    ("reward", "expected"), [("lagrangian", [0, 0, 0, 0, -1, 2, 0, -1]), ("penalty", [0, 0, 0, -2, -2, 2, 0, -2])]
)
def test_no_reward_lets_one_windows_slack_pay_for_another(reward, expected):
    assert one_constraint([-5, -5, -5, 1, 1, -1, -9, 10], reward, window=3)[1] == pytest.approx(expected)


@pytest.mark.parametrize("limits", ["windows", "mixed"])
@pytest.mark.parametrize("view", [True, False])
def test_a_batch_equals_separate_envs_under_any_limits(limits, view):
    assert_equals_separate_envs(lambda: small.limited(limits), view, 50, **{"reward": "lagrangian"} if view else {})


@pytest.mark.parametrize("steps", [1, 12])
def test_a_batch_refuses_a_thread_whose_episode_another_replaced(steps):
    batch, actions = rl.BatchedEnv(mc.make_env(**TURNCOAT), 2), np.zeros((2, 5))
    batch.reset(seed=0)
    with ThreadPoolExecutor(1) as other:
        other.submit(lambda: [batch.reset(seed=5), *(batch.step(actions) for _ in range(steps))]).result()
    with pytest.raises(ValueError, match="another thread"):
        batch.step(actions)


def test_an_id_skips_the_comparator():
    for made in (rl.make_view("MCCOCO-Smooth-v0"), rl.BatchedEnv("MCCOCO-Smooth-v0", 2, horizon=5)):
        assert np.isnan(made.reset(seed=0)[1]["regret"]).all()


def assert_equals_separate_envs(make, view, steps, seed=5, **choice):
    batch = rl.BatchedEnv(make(), 3, view=view, **choice)
    separate = gym.vector.SyncVectorEnv([lambda: rl.make_view(make(), **choice) if view else make()] * 3)
    assert (batch.observation_space, batch.action_space) == (separate.observation_space, separate.action_space)
    kept = [(batch.reset(seed=seed), separate.reset(seed=seed))]
    for actions in np.random.default_rng(0).normal(size=(steps, *batch.action_space.shape)):
        kept.append((batch.step(actions), separate.step(actions)))
    assert batch.episode_seeds == list(separate.get_attr("episode_seed"))
    kept.append((batch.reset(seed=[None, 4, None]), separate.reset(seed=[None, 4, None])))
    assert batch.episode_seeds == list(separate.get_attr("episode_seed"))
    for ours, theirs in kept:
        np.testing.assert_equal(ours, theirs)
        assert {key: part.dtype for key, part in ours[-1].items()} == {
            key: part.dtype for key, part in theirs[-1].items()
        }


@pytest.mark.parametrize("view", [True, False])
@pytest.mark.parametrize(
    ("options", "reward"),
    [(TURNCOAT, "potential"), (SMOOTH, "penalty"), (KNAPSACK, "lagrangian"), (BUDGET, "penalty"), (DECOY, "cost")],
)
def test_a_batch_equals_separate_envs(options, reward, view, monkeypatch):
    monkeypatch.setattr(episode, "BLOCK_NUMBERS", 100)  # Several blocks, and a short last one.
    assert_equals_separate_envs(lambda: mc.make_env(**options), view, 30, **{"reward": reward} if view else {})


def test_a_batch_serves_a_python_family():
    distance = mc.PythonFamily(lambda p, x: abs(x - p).sum(), lambda p, x: np.sign(x - p), n_params=2)
    rng = np.random.default_rng(0)
    options = {
        "f": rng.normal(size=(4, 2)),
        "g": rng.normal(size=(4, 2, 2)),
        "domain": mc.Ball(2),
        "f_family": distance,
    }
    assert_equals_separate_envs(lambda: mc.make_env("MCCOCO-Trace-v0", score_regret=False, **options), True, 6)


def test_the_view_serves_a_python_domain():
    box = mc.PythonDomain(lambda z: z.clip(0, 4), [0, 0, 0], 4, centre=[1, 2, 3])
    problem = small.limited(domain=box).problem
    assert Decoder.of(problem).point(problem, [1, 0, -1]) == pytest.approx([4, 2, 0], abs=1e-6)
    assert_equals_separate_envs(lambda: small.limited(domain=box, score_regret=False), True, 6)


def test_a_bad_action_plays_in_no_copy():
    batch = rl.BatchedEnv(mc.make_env(**TURNCOAT), 2)
    with pytest.raises(gym.error.ResetNeeded):
        batch.step(np.zeros((2, 5)))
    batch.reset(seed=0)
    first = batch.step(np.zeros((2, 5)))
    batch.reset(seed=0)
    with pytest.raises(ValueError, match="actions must be finite"):
        batch.step([[0] * 5, [np.nan] * 5])
    np.testing.assert_equal(batch.step(np.zeros((2, 5))), first)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda env: rl.make_view(env, "penality"), "Did you mean 'penalty'"),
        (lambda env: rl.make_view(env, "cost", 2), "takes no weight"),
        (lambda env: rl.make_view(env, weight=-1), "weight"),
        (lambda env: rl.make_view(env, horizon=5), "already made"),
        (lambda env: rl.make_view(gym.make("CartPole-v1")), "MCCOCO"),
        (lambda env: rl.make_view(rl.make_view(env)), "below other observation wrappers"),
        (lambda env: rl.BatchedEnv(gym.wrappers.TimeLimit(env, 3), 2), "bypass"),
        (lambda env: rl.BatchedEnv(env, 10**9), "num_envs"),
        (lambda env: rl.BatchedEnv(env, 2, view=False, reward="cost"), "view=True"),
        (lambda env: rl.BatchedEnv(env, 2).reset(seed=[1]), "one per copy"),
        (lambda env: rl.BatchedEnv(env, 2).reset(options={"reset_mask": [True, False]}), "together"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make(mc.make_env(**TURNCOAT))


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_make_vec_with_gymnasiums_wrappers(mode):
    wrappers = [gym.wrappers.FlattenObservation, gym.wrappers.RecordEpisodeStatistics]
    envs = gym.make_vec(num_envs=2, vectorization_mode=mode, wrappers=wrappers, **TURNCOAT)
    envs.reset(seed=3)
    for _ in range(12):
        observations, _, terminated, _, info = envs.step(np.full((2, 5), 0.2))
    envs.close()
    env = mc.make_env(**TURNCOAT)
    runs = [mc.run(env, mc.make_agent("uniform", env), seed) for seed in (3, 4)]
    assert (observations.shape, terminated.all()) == ((2, 20), True)
    np.testing.assert_allclose(info["regret"], [run.regret for run in runs])
    np.testing.assert_allclose(info["episode"]["r"], [-run.total_loss for run in runs])


def test_without_the_extra(tmp_path):
    code = f"""
import sys
sys.modules["torch"] = sys.modules["stable_baselines3"] = None
import mccoco_gym as mc
from mccoco_gym import cli
from mccoco_gym import rl
rl.BatchedEnv, rl.ModelAgent, rl.make_view
env = mc.make_env(**{TURNCOAT})
print(mc.run(env, mc.make_agent("policy", env, path={str(STORED)!r})).rounds)
sys.argv = ["mccoco", "train", "MCCOCO-Turncoat-v0"]
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "12\n"), done.stderr
    assert done.stderr.endswith('pip install "mccoco-gym[rl]"\n')
