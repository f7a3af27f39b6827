"""`auto`: its bound, its invariances, and its scores on traces that are in no suite."""

import numpy as np
import pytest

import mccoco_gym as mc
from tests.reference.convex import random_trace
from tests.stress import TRACES

BENCHMARKS = ("pointwise", "budget", "average")
RIVALS = ("mc1", "recoo", "coldq", "nested-projection", "drift-plus-penalty", "mosp")


def trace(**options):
    return mc.make_env("MCCOCO-Trace-v0", score_regret=False, **options)


def stress(name, horizon):
    return TRACES[name](np.random.default_rng(7), horizon)


def played(env, problem=None):
    return mc.run(env, mc.make_agent("auto", problem or env), 0, record_actions=True).actions


@pytest.mark.parametrize("name", TRACES)
def test_stress_scores_stay_within_twice_the_best_rival(name):
    env = mc.make_env("MCCOCO-Trace-v0", **stress(name, 1000))
    agents = [mc.make_agent(id, env) for id in ("auto", *RIVALS) if id in mc.list_agents(env)]
    ours, *theirs = (result.score for result in mc.run_many(env, agents, 0))
    assert ours <= (0.5 if name.endswith("steady") else 2) * min(theirs)


def test_a_quiet_season_is_not_taken_for_a_lasting_change():
    env = mc.make_env("MCCOCO-Seasons-v0", benchmark="budget", cycle=500, horizon=64_000, score_regret=False)
    assert mc.run(env, mc.make_agent("auto", env), 0).max_excess < 1


@pytest.mark.parametrize("name", [name for name in TRACES if "loose" not in name])
def test_units_change_no_action(name):
    given = stress(name, 600)
    factors = np.resize([1e-6, 1e6, 1], given["g"].shape[1])
    f, g = given["f"] * 1e6, given["g"] * factors[:, None]
    if isinstance(given.get("f_family"), mc.Quadratic):
        f[:, :-2], g[..., :-2] = given["f"][:, :-2], given["g"][..., :-2]
    changed = given | {"f": f, "g": g} | ({"budgets": given["budgets"] * factors} if "budgets" in given else {})
    env = trace(**given)
    np.testing.assert_allclose(played(trace(**changed)), played(env), rtol=0, atol=1e-6 * env.problem.domain.diameter)


@pytest.mark.parametrize("n", [2, 5, 30])
def test_the_bound_holds_against_an_adversary_who_strikes_the_favourite(n):
    problem = mc.Problem(mc.Simplex(n), 600, 1, f_range=(0, 1), g_range=(0, 3), has_feasible_point=True)
    agent, struck, ccv = mc.make_agent("auto", problem), np.zeros(n), 0.0
    for t in range(600):
        x = agent.act()
        if t % 20 == 19:
            struck[np.argmax(x[:-1])] = 3
        ccv += struck @ x
        agent.observe({"f": np.linspace(0, 1, n), "g": struck[None]})
    assert 2 < ccv <= agent.bounds()["ccv"][0] < 3 * (n - 1) + 0.03
    assert agent.act()[struck > 0].sum() == 0
    assert mc.make_agent("auto", problem.replace(has_feasible_point=False)).bounds() == {}


def test_a_declared_feasible_point_changes_no_action():
    env = trace(**stress("switching_costs", 300))
    declared, not_declared = (env.problem.replace(has_feasible_point=flag) for flag in (True, False))
    assert np.array_equal(played(env, declared), played(env, not_declared))


@pytest.mark.parametrize("name", ["collapsing", "budget_steady", "average_steady"])
def test_no_horizon_is_needed_and_memory_is_flat(name):
    env = trace(**stress(name, 2000))
    agent = mc.make_agent("auto", env.problem.replace(horizon=None))
    size = sum(array.size for array in agent.state().values())
    result = mc.run(env, agent, 0)
    assert (result.excess / result.g_scale).max() < 1
    assert sum(array.size for array in agent.state().values()) == size


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("slack", [0.1, -1.0])
@pytest.mark.parametrize("benchmark", BENCHMARKS)
def test_a_python_family_plays_as_the_compiled_one(benchmark, slack):
    given = random_trace(2, "box", "linear", "affine", benchmark, slack, horizon=40)
    given |= {"f_scale": 3, "g_scale": 2}
    family = mc.PythonFamily(lambda p, x: p[:-1] @ x + p[-1], lambda p, x: p[:-1], 5)
    np.testing.assert_allclose(played(trace(**given | {"g_family": family})), played(trace(**given)), atol=1e-7)


@pytest.mark.parametrize("benchmark", BENCHMARKS)
@pytest.mark.parametrize(("horizon", "count", "n"), [(1, 1, 1), (1, 2, 3), (20, 1, 1), (20, 10_000, 3)])
@pytest.mark.parametrize("size", [0, 1])
def test_extreme_sizes_conform(horizon, count, n, size, benchmark):
    rng, budgets = np.random.default_rng(0), 1 if benchmark == "budget" else None
    f, g = size * rng.random((horizon, n)), size * rng.normal(size=(horizon, count, n))
    env = trace(f=f, g=g, benchmark=benchmark, budgets=budgets)
    mc.check_agent(mc.make_agent("auto", env), env)
