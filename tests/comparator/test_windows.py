"""Both comparators and the prices under windows and mixed kinds, against CVXPY and against arithmetic."""

import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import mccoco_gym as mc
from tests.reference import convex, windowed

NAMES = list(windowed.FAMILIES)
FLAT = ("linear", "affine", "absolute")
CASES = [(windowed.DOMAINS[i % 5], NAMES[i % 6], NAMES[i // 6 % 6], -2.0 if i % 7 == 3 else 0.1) for i in range(48)]


def trace(**options):
    return mc.make_env("MCCOCO-Trace-v0", **options)


def run(env):
    return mc.run(env, mc.make_agent("uniform", env), 0)


@pytest.mark.parametrize("case", range(len(CASES)), ids=lambda i: "-".join(map(str, CASES[i])))
def test_mixed_problems_match_cvxpy(case):
    domain, f_name, g_name, _ = CASES[case]
    options = windowed.random_trace(case, *CASES[case], horizon=26)
    env, f, g = trace(**options, score_dynamic=True), options["f"], options["g"]
    result, problem = run(env), env.episode(0).hindsight
    fixed, moving = (windowed.solve(problem, f, g, dynamic) for dynamic in (False, True))
    is_flat = domain != "ball" and f_name in FLAT and g_name in FLAT

    assert result.feasible == fixed.feasible
    for regret, best in ((result.regret, fixed), (result.dynamic_regret, moving)):
        # Where a least excess is curved, 1e-10 of it moves the cost by 1e-5, in the reference too.
        tolerance = 2e-7 if best.feasible else 1e-6 if is_flat else 1e-4
        assert (result.total_loss - regret) / len(f) / problem.f_scale == pytest.approx(best.cost, abs=tolerance)

    if not fixed.feasible:
        assert np.isnan(result.prices).all()
        return
    for k, unit in enumerate(problem.f_scale / problem.g_scale):
        if g_name in ("hinge", "squared") and not problem.limits["budget"][k]:
            assert result.prices[k] == (np.inf if fixed.multipliers[k] > 1e-5 * unit else 0)
        elif problem.limits["budget"][k]:
            assert result.prices[k] == pytest.approx(fixed.multipliers[k], abs=(1e-6 if is_flat else 5e-5) * unit)
        else:
            saving = windowed.price(problem, f, g, k, 1e-5 * problem.g_scale[k])
            assert result.prices[k] == pytest.approx(saving, rel=1e-3, abs=1e-4 * unit)


def test_the_three_benchmarks_are_windows():
    options = convex.random_trace(0, "box", "linear", "affine", "budget")
    for benchmark, budgets, window in (("pointwise", None, 1), ("budget", 1.0, 1), ("average", None, 40)):
        named = run(trace(**options | {"benchmark": benchmark, "budgets": budgets}, score_dynamic=True))
        stated = run(trace(**options | {"benchmark": "average", "budgets": budgets}, window=window, score_dynamic=True))
        for score in ("regret", "dynamic_regret", "excess", "prices"):
            np.testing.assert_allclose(getattr(stated, score), getattr(named, score), atol=1e-5)


@pytest.mark.parametrize("repeats", [1, 50, 20_000])
def test_equal_rounds_share_their_price(repeats):
    """The cheap expert saves 2 and adds 0.03 of error, so a unit of error saves 2 / 0.03 in whichever round."""
    result = run(trace(f=[[3, 1]] * repeats, g=[[[-0.01, 0.02]]] * repeats))
    assert result.prices == pytest.approx([2 / 0.03])


def test_a_limit_that_another_repeats_has_no_price():
    assert run(trace(f=[[3, 1]] * 5, g=[[[-1, 2], [-2, 4]]] * 5)).prices == pytest.approx([0, 0], abs=1e-9)


def test_a_price_buys_the_expert_who_breaks_that_limit_alone():
    g = np.zeros((10, 2, 4))
    g[3, 0, 1], g[4, :, 2], g[5:7, 1, 3] = 0.5, 1.0, 0.25
    assert run(trace(f=np.tile([4, 3, 0, 2], (10, 1)), g=g)).prices == pytest.approx([10 / 0.5, 20 / 0.5])


def test_a_price_where_every_round_is_tight():
    """All rounds pass through the origin, and there are more of them than the prices' program holds."""
    slopes = np.random.default_rng(0).normal(size=(9000, 1, 2))
    result = run(trace(f=np.tile([-1.0, 0], (9000, 1)), g=slopes, domain=mc.Box(-1, [1, 1])))
    least = minimize_scalar(lambda y: (slopes @ [1, y]).clip(0).sum(), (-1, 1), tol=1e-12).fun
    assert result.prices == pytest.approx([9000 / least], rel=1e-5)


def test_a_python_familys_kinks_are_priced_and_solved_round_by_round():
    rng, distance = (
        np.random.default_rng(0),
        mc.PythonFamily(lambda p, x: abs(x - p).sum(), lambda p, x: np.sign(x - p), 2),
    )
    f, g = rng.normal(size=(7, 2)), np.tile([[1.0, 0, 1.0]], (7, 1, 1))
    domain = mc.Box([-3, -3], 3)
    result = run(trace(f=f, g=g, domain=domain, f_family=distance, g_family=mc.Affine(), score_dynamic=True))
    assert result.total_loss - result.dynamic_regret == pytest.approx((f[:, 0] + 1).clip(0).sum(), abs=1e-6)
    assert result.prices == pytest.approx([np.sign(f[:, 0] + 1).mean()])


@pytest.mark.parametrize("case", [("ball", "linear", "affine"), ("bounded", "squared", "quadratic")])
def test_a_python_domain_gives_the_same_answers(case):
    options = windowed.random_trace(1, *case, horizon=9)
    domain = options["domain"]
    known = run(trace(**options, score_dynamic=True))
    own = run(
        trace(**options | {"domain": mc.PythonDomain(domain.project, domain.low, domain.high)}, score_dynamic=True)
    )
    for score in ("regret", "dynamic_regret"):
        assert own.total_loss - getattr(own, score) == pytest.approx(known.total_loss - getattr(known, score), abs=1e-5)
    assert own.prices == pytest.approx(known.prices, rel=1e-4, abs=1e-6)


def test_windows_may_span_blocks_and_end_short():
    rng = np.random.default_rng(0)
    f, g = rng.uniform([1, 0], [2, 1], (9000, 2)), rng.uniform([-1, 0], [0, 1], (9000, 1, 2))
    result = run(trace(f=f, g=g, benchmark="average", window=5000, score_dynamic=True))
    sums = np.add.reduceat(g[:, 0], [0, 5000])
    assert result.comparator[1] == pytest.approx((sums[:, 0] / (sums[:, 0] - sums[:, 1])).min())
    best = 0.0
    for rows in (slice(5000), slice(5000, None)):  # A fractional knapsack in each window.
        savings, uses = -np.diff(f[rows])[:, 0], np.diff(g[rows, 0])[:, 0]
        order = np.argsort(-savings / uses)
        best += f[rows, 0].sum() - np.interp(-g[rows, 0, 0].sum(), uses[order].cumsum(), savings[order].cumsum())
    assert result.total_loss - result.dynamic_regret == pytest.approx(best, abs=9000 * 2e-7)


@pytest.mark.parametrize("limits", [{}, {"budgets": 0.1}, {"window": 2}, {"window": 2, "budgets": 0.1}])
@pytest.mark.parametrize("no_limit", [1e8, 1e30])
def test_rounds_with_no_limit_free_no_other_in_the_best_sequence(no_limit, limits):
    """In 20 of 240 rounds the cheap expert, who saves 2, may have a third; a budget of 0.1 buys 0.1 / 0.03 more."""
    g = ([0, 0.03] - np.where(np.arange(240) % 24 < 2, 0.01, no_limit)[:, None])[:, None]
    options = {"benchmark": "average", "window": 1} | limits
    result = run(trace(f=np.tile([3, 1], (240, 1)), g=g, **options, score_dynamic=True))
    bought = limits.get("budgets", 0) / 0.03
    assert result.total_loss - result.dynamic_regret == pytest.approx(220 + 20 * (3 - 2 / 3) - 2 * bought, abs=1e-4)


@pytest.mark.parametrize("id", mc.list_envs()[:-1])
def test_every_env_has_dynamic_regret(id):
    result = run(mc.make_env(id, horizon=30, score_dynamic=True))
    assert np.isfinite(result.curves.dynamic_regret).all()
    assert not result.feasible or result.dynamic_regret >= result.regret - 30 * 1e-6 * result.f_scale


def test_the_best_sequence_equals_a_closed_form():
    env = mc.make_env("MCCOCO-Drifting-v0", horizon=300, noise=0.2)
    result = run(env)
    np.testing.assert_allclose(
        result.total_loss - result.dynamic_regret, env.solution_of(0).sequence_costs[-1], atol=1e-5
    )


def test_the_curve_and_the_step_loop_have_dynamic_regret():
    f = np.random.default_rng(0).random((500, 3))
    env = trace(f=f, g=-np.ones((500, 1, 3)), score_dynamic=True)
    curves, expected = run(env).curves, (f.mean(axis=1) - f.min(axis=1)).cumsum()
    np.testing.assert_allclose(curves.dynamic_regret, expected[curves.rounds - 1], atol=1e-5)
    env.reset(seed=0)
    infos = [env.step(np.full(3, 1 / 3))[-1] for _ in f]
    assert infos[-1]["dynamic_regret"] == pytest.approx(expected[-1])
    assert run(gym.wrappers.TimeLimit(env, 499)).dynamic_regret is None


def test_windows_that_do_not_nest_are_refused():
    options = {"f": np.zeros((30, 2)), "g": np.zeros((30, 2, 2)), "benchmark": "average", "window": [4, 6]}
    assert run(trace(**options)).feasible
    with pytest.raises(ValueError, match="4 does not divide 6"):
        trace(**options, score_dynamic=True)


def test_memory_is_flat_under_windows():
    peaks = []
    for horizon in (100, 40_000, 120_000):
        env = mc.make_env("MCCOCO-Seasons-v0", horizon=horizon, window=60, score_dynamic=True)
        tracemalloc.start()
        run(env)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_constraints_that_are_wrongly_declared_fixed_are_all_read():
    class Mistaken(mc.Adversary):
        def round(self, seed, t, rng):
            return [1, 0], [[-1, 3 if t == 7 else 1]]

    assert Mistaken(mc.Problem(mc.Simplex(2), 10, 1, fixed_constraints=True)).comparator(0).point == pytest.approx(
        [0.75, 0.25]
    )


@pytest.mark.parametrize("slack", [0.1, -30.0])
def test_many_long_curved_constraints(slack):
    options = windowed.random_trace(0, "box", "linear", "quadratic", slack, dim=64, count=120, horizon=1)
    env = trace(**options | {"benchmark": "pointwise", "window": None, "budgets": None})
    problem, found = env.episode(0).hindsight, env.comparator(0)
    feasible, least, cost = convex.comparator(problem, options["f"], options["g"])
    assert found.feasible == feasible
    assert max((problem.g.value(options["g"][0], found.point) / problem.g_scale).max(), 0) == pytest.approx(
        least, abs=1e-7
    )
    assert options["f"][0] @ found.point / problem.f_scale == pytest.approx(cost, abs=1e-7 if feasible else 1e-4)


@pytest.mark.parametrize("is_possible", [True, False])
@pytest.mark.parametrize(("unit", "spike", "f_scale"), [(1, 1e9, None), (1e6, 2, 1)])
def test_the_best_sequence_pays_any_cost_that_a_limit_forces(unit, spike, f_scale, is_possible):
    """Only the dearer expert of each round is allowed, so no fixed point is."""
    f, g = np.tile([[1.0, 2], [2, 1]], (5, 1)), np.tile([[[1.0, 0]], [[0, 1.0]]], (5, 1, 1))
    f[4, 1], g[7] = spike, g[7] + (not is_possible)
    result = run(trace(f=unit * f, g=g, f_scale=f_scale, score_dynamic=True))
    assert result.total_loss - result.dynamic_regret == pytest.approx(unit * (18 + spike), rel=1e-8)


def test_a_limit_that_forces_a_prohibitive_cost_has_its_price():
    assert run(trace(f=[[1, 2, 1e9]] * 5, g=[[[2, 1, -1]]] * 5, benchmark="average")).prices == pytest.approx([5e8])


def test_an_absolute_error_with_no_features_in_a_round():
    f = np.array([[0, 0, 3], [1, 0, -0.5], [1, 2, 1], [0, 1, 0.2], [1, 1, 0]])
    result = run(trace(f=f, g=np.zeros((5, 1, 2)), domain=mc.Ball(2), f_family="AbsoluteError"))
    best = windowed.solve(mc.Problem(mc.Ball(2), 5, 1, f=mc.AbsoluteError()), f, np.zeros((5, 1, 2)))
    assert result.total_loss - result.regret == pytest.approx(5 * best.cost)
