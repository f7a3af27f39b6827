"""Windows, budgets and mixed benchmarks: every way to score them, against the formula."""

import pickle

import numpy as np
import pandas as pd
import pytest

import mccoco_gym as mc
from mccoco_gym import rl
from tests import small
from tests.reference import plain

POINTS = np.random.default_rng(1).dirichlet(np.ones(3), 40)


def assert_scores(found, problem, values):
    np.testing.assert_allclose(found.excess, plain.excess(problem, values), atol=1e-12)
    np.testing.assert_allclose(found.ccv, values.clip(0).sum(axis=0), atol=1e-12)
    np.testing.assert_allclose(found.worst_violation, values.max(axis=0).clip(0), atol=1e-12)
    np.testing.assert_allclose(found.violated_share, (values > 0).mean(axis=0))


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"benchmark": "pointwise"}, 9),
        ({"benchmark": "budget", "budgets": 2}, 7),
        ({"benchmark": "average"}, 0),
        ({"benchmark": "average", "window": 1}, 9),
        ({"benchmark": "average", "window": 2}, 2 + 0 + 1 + 4),
        ({"benchmark": "average", "window": 3}, 0 + 0 + 4),
        ({"benchmark": "average", "window": 2, "budgets": 5}, 2),
        ({"benchmark": "average", "window": 8}, 0),
    ],
)
def test_the_excess_by_arithmetic(limits, expected):
    board = mc.Scoreboard(mc.Problem(mc.Simplex(1), None, 1, **limits), score_regret=False)
    assert (board.worst_violation, board.violated_share) == (0, 0)
    for value in (3, -1, -6, -3, 2, -1, 4):
        board.record([1], {"f": [0], "g": [[value]]})
    assert (board.excess, board.ccv, board.worst_violation, board.violated_share) == (expected, 9, 4, 3 / 7)


@pytest.mark.parametrize("limits", small.LIMITS)
def test_a_run_and_its_curves(limits):
    env = small.limited(limits)
    result = mc.run(env, mc.make_agent("random", env), 0, record_actions=True)
    values = plain.constraint_values(env.problem, env.g, result.actions)
    assert_scores(result, env.problem, values)
    expected = [plain.excess(env.problem, values[:t]) for t in result.curves.rounds]
    np.testing.assert_allclose(result.curves.excess, expected, atol=1e-12)
    assert result.excess.any()


@pytest.mark.parametrize("limits", small.LIMITS)
def test_the_step_loop_the_batch_and_the_scoreboard_after_each_round(limits):
    env, batch = small.limited(limits), rl.BatchedEnv(small.limited(limits), 2, view=False)
    problem, board = env.problem, mc.Scoreboard(env.problem.replace(horizon=None))
    values, mirrored = (plain.constraint_values(problem, env.g, points) for points in (POINTS, POINTS[:, ::-1]))
    env.reset(seed=0), batch.reset(seed=0)
    used = 0 if problem.budgets is None else -problem.budgets
    for t, x in enumerate(POINTS, 1):
        (obs, *_, info), infos = env.step(x), batch.step([x, x[::-1]])[-1]
        board.record(x, obs)
        board, used = pickle.loads(pickle.dumps(board)), used + info["use"]
        assert_scores(board, problem, values[:t])
        expected = [plain.excess(problem, each[:t]) for each in (values, mirrored)]
        np.testing.assert_allclose(infos["excess"], expected, atol=1e-12)
        np.testing.assert_allclose([info["excess"], used.clip(0)], [expected[0]] * 2, atol=1e-12)
        np.testing.assert_allclose(info["violation"], values[t - 1].clip(0), atol=1e-12)
    assert board.regret() == pytest.approx(info["regret"], abs=1e-5) == infos["regret"][0]


def problem(**limits):
    return mc.Problem(mc.Simplex(2), 10, 2, **limits)


def test_spellings_of_the_same_limits_are_equal():
    mixed = problem(benchmark=["budget", "average"], window=5, budgets=[3, 0], constraint_names=["a", "b"])
    frame = pd.DataFrame({"benchmark": ["average", "budget"], "window": [5, None], "budgets": [0, 3]}, ["b", "a"])
    assert problem(**frame, constraint_names=["a", "b"]) == mixed == pickle.loads(pickle.dumps(mixed))
    assert mixed.replace(window=[1, 5]) == mixed != mixed.replace(window=6)
    assert problem(benchmark=["pointwise"] * 2, window=[None, None], budgets=[0, 0]) == problem()


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"benchmark": ["average"]}, "benchmark must be one value or 2"),
        ({"benchmark": ["average", "budgets"]}, "Did you mean 'budget'"),
        ({"benchmark": ["average", None]}, "unknown benchmark None"),
        ({"benchmark": ["average", ["budget"]]}, "unknown benchmark"),
        ({"window": 5}, 'window=5 needs benchmark="average"'),
        ({"benchmark": ["average", "pointwise"], "window": [5, 5]}, r'window\[1\] is 5, but .* "pointwise"'),
        ({"benchmark": "average", "window": [5, 5, 5]}, "window must be one value or 2"),
        *(
            ({"benchmark": "average", "window": window}, "window must be a whole number")
            for window in (0, -1, 2.5, "5", True, np.inf, [5, 0], [5, "5"], [5, [5, 5]])
        ),
        ({"benchmark": ["average", "budget"]}, "needs budgets"),
        ({"benchmark": ["average", "budget"], "budgets": 3}, "must be 2 numbers, 0 where there is none"),
        ({"benchmark": ["average", "budget"], "budgets": [float("nan"), 3]}, "budgets must be finite"),
        ({"benchmark": ["pointwise", "budget"], "budgets": [1, 3]}, r'budgets\[0\] is 1, but .* "pointwise"'),
        ({"benchmark": "average", "budgets": [-1, 3]}, "budgets must be at least 0"),
        ({"budgets": 3}, 'budgets need benchmark="budget"'),
        ({"budgets": [0, 3]}, r'budgets\[1\] is 3, but .* "pointwise"'),
    ],
)
def test_bad_limits_are_named(limits, message):
    with pytest.raises(ValueError, match=message):
        problem(**limits)
