"""The comparator against CVXPY on the whole problem, and against figures from independent solves."""

import itertools
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import mccoco_gym as mc
from mccoco_gym.comparator import clean_experts
from mccoco_gym.comparator.best_point import best_point
from mccoco_gym.comparator.highs import ComparatorError
from mccoco_gym.comparator.prices import prices
from mccoco_gym.comparator.reader import Passes, Reader
from tests.reference import convex, plain

CASES = list(itertools.product(convex.DOMAINS, convex.FAMILIES, ("pointwise", "budget", "average"), (0.1, -2.0)))


def trace(**options):
    return mc.make_env("MCCOCO-Trace-v0", **options)


def assert_matches_cvxpy(options):
    env = trace(**options)
    problem, f, g, found = env.episode(0).hindsight, options["f"], options["g"], env.comparator(0)
    feasible, least, cost = convex.comparator(problem, f, g)
    excess = plain.scores(problem, f, g, [found.point] * len(f), found.point)[2] / problem.g_scale
    assert found.feasible == feasible
    assert problem.domain.contains(found.point)
    assert excess.max() == pytest.approx(least, abs=1e-6)
    if feasible and problem.benchmark == "pointwise":
        assert (plain.evaluate(problem.g, g, found.point)[0] <= 1e-8 * problem.g_scale).all()
    # The reference's own allowance of 1e-9 on a curved least excess moves its cost by the square root.
    curved = problem.g.name not in ("Linear", "Affine") or isinstance(problem.domain, mc.Ball)
    tolerance = 1e-7 if feasible else 2e-4 if curved else 1e-6
    assert plain.evaluate(problem.f, f, found.point)[0].mean() / problem.f_scale == pytest.approx(cost, abs=tolerance)


@pytest.mark.parametrize("case", range(len(CASES)), ids=lambda i: "-".join(map(str, CASES[i])))
def test_every_domain_family_and_benchmark(case):
    domain, g, benchmark, slack = CASES[case]
    f = list(convex.FAMILIES)[(case + case // 4) % 4]
    assert_matches_cvxpy(convex.random_trace(case, domain, f, g, benchmark, slack))


@pytest.mark.parametrize("benchmark", ["pointwise", "budget"])
def test_many_kinks(benchmark):
    rng = np.random.default_rng(0)
    budgets = 40 if benchmark == "budget" else None
    options = {"f": rng.random((300, 20)), "g": rng.normal(size=(300, 3, 20)), "budgets": budgets}
    assert_matches_cvxpy(options | {"benchmark": benchmark})


def test_a_zero_budget_holds_round_by_round():
    options = convex.random_trace(0, "ball", "affine", "hinge", "budget") | {"budgets": [0.0, 5.0, 5.0]}
    point = trace(**options).comparator(0).point
    assert mc.Affine().value(options["g"][:, 0], point).max() <= 1e-8


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("seed", range(4))
def test_the_clean_expert_shortcut_equals_the_solver(seed, count):
    rng = np.random.default_rng(seed)
    g = rng.random((30, count, 8)) * (rng.random((30, count, 8)) < 0.1) * (np.arange(8) % 3 > 0)
    episode = trace(f=rng.random((30, 8)), g=g).episode(0)
    point, feasible, reader = best_point(Reader(Passes(episode), episode.hindsight))
    assert feasible
    np.testing.assert_allclose(clean_experts.best(episode), point, atol=1e-9)
    np.testing.assert_allclose(clean_experts.prices(episode, point.round()), prices(reader, point), atol=1e-7)


def test_one_small_violation_in_a_long_episode_is_infeasible():
    g = np.zeros((200_000, 1, 2))
    g[0], g[1], g[-1] = [[0, 1]], [[0, 1]], [[1e-6, 0]]
    assert not trace(f=np.zeros((200_000, 2)), g=g).comparator(0).feasible


def test_a_single_feasible_point_is_found():
    g = [[[1, -3, 0], [-1, 3, 0], [0, 0, 1]]] * 5
    found = trace(f=[[1, 2, 0]] * 5, g=g).comparator(0)
    assert found.feasible
    np.testing.assert_allclose(found.point, [0.75, 0.25, 0], atol=1e-9)


def test_ties_in_least_excess_go_to_the_cheapest_point():
    found = trace(f=[[3, 1, 0]] * 4, g=[[[1, 1, 2]]] * 4).comparator(0)
    assert not found.feasible
    np.testing.assert_allclose(found.point, [0, 1, 0], atol=1e-8)


@pytest.mark.parametrize("size", [1e-6, 1e6])
def test_the_size_and_place_of_a_box_do_not_matter(size):
    options = convex.random_trace(3, "box", "linear", "affine")
    box, stretch = options["domain"], np.array([size, 1, 1, size])
    moved = options | {"f": options["f"] / stretch, "g": options["g"] / np.append(stretch, 1)}
    found = trace(**moved | {"domain": mc.Box(box.low * stretch, box.high * stretch)}).comparator(0)
    np.testing.assert_allclose(found.point / stretch, trace(**options).comparator(0).point, atol=1e-7)


def test_a_python_family_gets_a_true_comparator():
    rng = np.random.default_rng(0)
    distance = mc.PythonFamily(lambda p, x: abs(x - p).sum(), lambda p, x: np.sign(x - p), 2)
    f, limit = rng.normal(size=(31, 2)), np.tile([[1.0, 0, 0.7]], (31, 1, 1))
    env = trace(f=f, g=limit, domain=mc.Box([-2, -2], 2), f_family=distance, g_family=mc.Affine())
    np.testing.assert_allclose(env.comparator(0).point, [-0.7, np.median(f[:, 1])], atol=1e-6)


def test_a_concave_family_is_refused():
    concave = mc.PythonFamily(lambda p, x: -((x - p) ** 2).sum(), lambda p, x: -2 * (x - p), 1)
    env = trace(f=[[0.1]], g=[[[0.0]]], domain=mc.Box([-1], [1]), f_family=concave)
    with pytest.raises(ComparatorError, match="not convex"):
        env.reset(seed=0)


def test_it_is_solved_once_however_many_agents_play(monkeypatch):
    solves = []
    monkeypatch.setattr(
        "mccoco_gym.comparator.best_point.best_point",
        lambda reader: solves.append(reader.episode.seed) or best_point(reader),
    )
    env = mc.make_env("MCCOCO-Knapsack-v0", horizon=30)
    for agent, seed in itertools.product(("ogd", "uniform"), (0, 1)):
        mc.run(env, mc.make_agent(agent, env), seed)
    assert solves == [0, 1]


def test_power_purchases_match_an_independent_linear_program():
    prices = pd.read_csv(files("mccoco_gym.envs.data") / "ercot_prices.csv.gz", index_col=0).to_numpy()
    premium = prices - prices.mean(axis=1, keepdims=True)
    for g, feasible, mean in ((premium - 10, True, 105.387), (0 * prices, True, 104.329), (prices - 500, False, None)):
        found = trace(f=prices, g=g[:, None]).comparator(0)
        assert found.feasible == feasible
        assert mean is None or (prices @ found.point).mean() == pytest.approx(mean, abs=5e-4)


@pytest.mark.parametrize("size", [1e2, 1e5, 1e8])
@pytest.mark.parametrize("shape", ["box", "ball", "python"])
def test_a_needlessly_wide_domain_costs_no_accuracy(size, shape):
    square = mc.PythonFamily(lambda p, x: ((x - p[:2]) ** 2).sum() / 2, lambda p, x: x - p[:2], 4)
    env = trace(
        f=np.tile([1.0, 1, 1, 0], (5, 1)),
        g=np.tile([1.0, 1, -1], (5, 1, 1)),
        domain=mc.Ball(2, size) if shape == "ball" else mc.Box(-size, [size, size]),
        f_family=square if shape == "python" else mc.Quadratic(),
        g_family=mc.Affine(),
    )
    assert mc.run(env, mc.make_agent("uniform", env), 0).regret == pytest.approx(5 * 0.75, abs=1e-4)


@pytest.mark.parametrize("budgets", [None, 5])
@pytest.mark.parametrize("outlier", [1e5, 1e8, 1e10])
def test_an_outlier_does_not_loosen_the_other_rounds(outlier, budgets):
    rng = np.random.default_rng(0)
    f, g = 0.2 * rng.random((1000, 4)) + [0, 0.3, 0.6, 0.9], 0.1 * rng.random((1000, 1, 4)) + [0.5, 0.1, -0.5, -0.6]
    g[0, 0, 3] = outlier
    rules = {"benchmark": "budget", "budgets": budgets} if budgets else {}
    found, without = trace(f=f, g=g, **rules).comparator(0), trace(f=f[:, :3], g=g[..., :3], **rules).comparator(0)
    assert found.feasible
    np.testing.assert_allclose(found.point[:3], without.point, atol=1e-4)


@pytest.mark.parametrize("benchmark", ["pointwise", "budget", "average"])
@pytest.mark.parametrize("size", [1e7, 1e9, 1e12])
@pytest.mark.parametrize("cause", ["cost", "constraint", "range", "offset"])
@pytest.mark.parametrize("on_box", [False, True])
def test_a_huge_number_that_decides_nothing_moves_nothing(on_box, cause, size, benchmark):
    rng, rules = np.random.default_rng(1), {"benchmark": benchmark, "budgets": 1 if benchmark == "budget" else None}
    f, g = rng.integers(64, size=(80, 4)) / 64 - [1, 2, 3, 0], rng.uniform(0.8, 1.2, (80, 1, 4)) * [-0.4, 0.1, 0.5, 1]
    g[:40] = 0

    def solved(f, g, **options):
        domain = mc.Box(0, np.ones(f.shape[1])) if on_box else mc.Simplex(f.shape[1])
        return trace(f=f, g=g, domain=domain, **rules | options).comparator(0)

    expected = solved(f[:, :3], g[..., :3]).point
    f[:, 3], g[40:, 0, 3] = size if cause == "cost" else 1, size if cause == "constraint" else 1
    f += min(size, 1e10) * (cause == "offset" and not on_box)
    found = solved(f, g, **{"f_range": (-size, size), "g_range": (-size, size)} if cause == "range" else {})
    assert found.feasible
    np.testing.assert_allclose(found.point, [*expected, 0], atol=1e-5)


@pytest.mark.parametrize("budgets", [None, 1])
@pytest.mark.parametrize("outlier", [1e7, 1e9, 1e12])
def test_one_very_slack_round_frees_no_other(outlier, budgets):
    rng, rules = np.random.default_rng(0), {"benchmark": "budget", "budgets": budgets} if budgets else {}
    f, g = rng.uniform(0.5, 1.5, (300, 3)) * [3, 2, 1], rng.uniform(0.8, 1.2, (300, 1, 3)) * [0.6, 0.9, 1.5] - 1
    g[:100] = 0
    expected = trace(f=f, g=g, **rules).comparator(0).point
    g[50, 0, 0] = -outlier
    np.testing.assert_allclose(trace(f=f, g=g, **rules).comparator(0).point, expected, atol=1e-5)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_scales_left_at_1_cost_no_accuracy(unit):
    options = convex.random_trace(0, "simplex", "linear", "linear")
    scaled = options | {"f": unit * options["f"], "g": unit * options["g"], "f_scale": 1, "g_scale": 1}
    np.testing.assert_allclose(trace(**scaled).comparator(0).point, trace(**options).comparator(0).point, atol=1e-7)


def test_a_logistic_cost_on_a_wide_ball_is_certified():
    assert mc.make_env("MCCOCO-FairClassification-v0", horizon=100, radius=10).comparator(0).feasible


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(("budgets", "share"), [(None, 1 / 3), (0.1, 1 / 2)])
@pytest.mark.parametrize("no_limit", [1, 1e8, 1e12, 1e30, 1e99])
def test_rounds_with_no_limit_free_no_other(no_limit, budgets, share, declared):
    """An error rate of 3% may average 1% in 20 of 240 rounds, or 1.5% with the budget."""
    limits = np.where(np.arange(240) % 24 < 2, 0.01, no_limit)
    options = {"benchmark": "budget", "budgets": budgets} if budgets else {}
    options |= {"g_range": (-no_limit, 1)} if declared else {}
    found = trace(f=np.tile([3, 1], (240, 1)), g=([0, 0.03] - limits[:, None])[:, None], **options).comparator(0)
    assert found.feasible
    np.testing.assert_allclose(found.point, [1 - share, share], atol=1e-8)


@pytest.mark.parametrize("budgets", [None, 0.001])
def test_one_impossible_round_among_those_with_no_limit_is_infeasible(budgets):
    g = np.full((5000, 1, 2), -1e12)
    g[1234] = [0.01, 0.02]
    options = {"benchmark": "budget", "budgets": budgets} if budgets else {}
    found = trace(f=np.tile([3, 1], (5000, 1)), g=g, **options).comparator(0)
    assert not found.feasible
    np.testing.assert_allclose(found.point, [1, 0], atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_each_round_may_have_a_size_of_its_own(seed):
    options = convex.random_trace(seed, "box", "linear", "affine")
    sizes = 10.0 ** np.random.default_rng(seed).integers(-5, 7, (40, 3, 1))
    expected = trace(**options).comparator(0).point
    np.testing.assert_allclose(trace(**options | {"g": sizes * options["g"]}).comparator(0).point, expected, atol=1e-7)


def test_a_round_of_pure_rounding_is_no_violation():
    g = np.tile([[1.0, -1.0]], (50, 1, 1))
    g[7] = 0.1 + 0.2 - 0.3
    assert trace(f=np.tile([0, 1], (50, 1)), g=g).comparator(0).feasible


@pytest.mark.parametrize("benchmark", ["pointwise", "average"])
def test_entries_beyond_what_highs_takes(benchmark):
    env = trace(f=[[0, 1]] * 2, g=[[[1e16, -1e16]]] * 2, g_scale=1, benchmark=benchmark)
    np.testing.assert_allclose(env.comparator(0).point, [0.5, 0.5])


@pytest.mark.parametrize("size", [1e9, 1e10])
@pytest.mark.parametrize("seed", range(4))
def test_a_round_that_is_impossible_by_far_hides_no_other(seed, size):
    rng = np.random.default_rng(seed)
    f, g = rng.uniform(0.5, 1.5, (48, 3)) * [1, 2, 3], rng.integers(32, 96, (48, 1, 3)) / 64 * [2, 1.25, 0.5] - 1
    near, far = (trace(f=f, g=g + by * (np.arange(48) == 5)[:, None, None]).comparator(0) for by in (8, size))
    assert not far.feasible
    np.testing.assert_allclose(far.point, near.point, atol=1e-4)
