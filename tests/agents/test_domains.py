"""Agents on bounded simplices, polytopes and domains written in Python."""

import cvxpy as cp
import numpy as np
import pytest

import mccoco_gym as mc
from tests.agents import test_prox
from tests.reference import convex, polytopes

EXPERTS_ONLY = ("hedge", "mc1")


def trace(domain, seed=0, horizon=30, slack=0.1, **options):
    """Random rounds that a point of the domain meets with this slack."""
    rng = np.random.default_rng(seed)
    f, slopes = rng.normal(size=(horizon, domain.dim)) + 1, rng.normal(size=(horizon, 3, domain.dim))
    g = np.dstack([slopes, -slopes @ domain.sample(1, seed)[0] - slack])
    return mc.make_env("MCCOCO-Trace-v0", f=f, g=g, domain=domain, g_family=mc.Affine(), score_regret=False, **options)


def shares():
    return mc.Simplex(4, low=0.05, high=[0.5, 0.4, 1, 1])


def polytope():
    return polytopes.random_domain(np.random.default_rng(0), "implied", 5)


@pytest.mark.parametrize("build", [shares, polytope])
def test_every_agent_that_serves_a_box_conforms(build):
    env = trace(build())
    assert mc.list_agents(env) == mc.list_agents(trace(mc.Box(0, [1, 1])))
    for id in mc.list_agents(env):
        mc.check_agent(mc.make_agent(id, env), env)


@pytest.mark.parametrize("id", EXPERTS_ONLY)
def test_agents_for_experts_refuse_bounds(id):
    with pytest.raises(mc.UnfitError, match="Simplex without bounds"):
        mc.make_agent(id, mc.Problem(shares(), 10, 1))


@pytest.mark.parametrize("kind", polytopes.KINDS)
def test_steps_stay_inside_on_feasible_and_infeasible_rounds(kind):
    domain = polytopes.random_domain(np.random.default_rng(1), kind, 6)
    for env in (trace(domain, horizon=100), trace(domain, horizon=100, slack=-0.5)):
        for id in ("auto", "recoo", "coldq", "nested-projection"):
            actions = mc.run(env, mc.make_agent(id, env), 0, record_actions=True).actions
            assert polytopes.violation(domain, actions) <= 1e-10


@pytest.mark.parametrize("family", convex.FAMILIES)
@pytest.mark.parametrize("kind", ["shares", "general", "implied", "degenerate"])
def test_recoos_step_matches_a_general_solver(kind, family):
    rng, family = np.random.default_rng(2), convex.FAMILIES[family]
    domain, x = polytopes.random_domain(rng, kind, 5), cp.Variable(5)
    for count, slack in ((3, 0.05), (20, 0.05), (6, -1.0)):
        problem, point = mc.Problem(domain, 1, count, g=family), domain.sample(1, count)[0]
        target, weights = point + rng.normal(size=5), 10 ** rng.uniform(-2, 2, count)
        params = convex.random_params(rng, family, (count,), point, slack)
        penalty = weights @ cp.pos(convex.values(family, params, x))
        least = convex.minimum(cp.sum_squares(x - target) / 2 + penalty, polytopes.inside(domain, x))
        ours = test_prox.step(problem, target, weights, params)
        assert test_prox.objective(problem, target, weights, params, ours) == pytest.approx(least, rel=1e-7)
        assert polytopes.violation(domain, ours) <= 1e-11 and abs(ours - x.value).max() <= 1e-4


def test_agents_play_a_python_domain_as_they_do_its_compiled_twin():
    twin = mc.Ball(3, 2)
    own = mc.PythonDomain(twin.project, twin.low, twin.high, twin.centre, twin.diameter)
    env = trace(twin, horizon=12)
    f, g = env.rounds(0, 0, 12)
    other = mc.make_env("MCCOCO-Trace-v0", f=f, g=g, domain=own, g_family=mc.Affine(), score_regret=False)
    for id in mc.list_agents(env):
        ours, theirs = (mc.run(each, mc.make_agent(id, each), 0, record_actions=True).actions for each in (other, env))
        assert all(map(twin.contains, ours))
        if id not in ("mc2", "random"):  # They draw samples, which differ.
            np.testing.assert_allclose(ours, theirs, atol=1e-6, err_msg=id)
    mc.check_agent(mc.make_agent("recoo", other), other)


@pytest.mark.parametrize("build", [shares, polytope, lambda: mc.PythonDomain(shares().project, 0, np.ones(4))])
def test_a_saved_agent_continues(build, tmp_path):
    env, path = trace(build()), tmp_path / "agent.npz"
    agent, (f, g) = mc.make_agent("recoo", env), env.rounds(0, 0, 2)
    agent.observe({"f": f[0], "g": g[0]})
    agent.save(path)
    if isinstance(env.problem.domain, mc.PythonDomain):
        with pytest.raises(ValueError, match="pass it again as problem="):
            mc.load_agent(path)
        loaded = mc.load_agent(path, problem=trace(build()))
    else:
        loaded = mc.load_agent(path)
    for each in (agent, loaded):
        each.observe({"f": f[1], "g": g[1]})
    np.testing.assert_array_equal(loaded.act(), agent.act())
