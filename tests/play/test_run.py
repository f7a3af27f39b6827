"""`mc.run` with users' own agents, wrappers and overrides, and seeded properties of its scores."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mccoco_gym as mc
from mccoco_gym.agents.mc1 import MC1
from mccoco_gym.envs.experts import Experts
from tests import small
from tests.reference import convex, plain


class Fixed(mc.Agent):
    def __init__(self, problem, action=None, start=0):
        self.action, self.start = action, start
        super().__init__(problem)

    def reset(self, seed=None):
        self.t = 0

    def act(self):
        return self.action if self.t >= self.start else self.problem.domain.centre

    def observe(self, obs):
        self.t += 1
        obs["f"][:] = obs["g"][:] = 0


def test_an_override_of_act_is_honoured():
    class First(MC1):
        def act(self):
            return np.eye(self.problem.dim)[0]

    env = small.make("MCCOCO-Experts-v0")
    assert (mc.run(env, First(env.problem), 0, record_actions=True).actions[:, 0] == 1).all()


def test_overrides_of_observe_and_step_and_wrappers_are_honoured():
    class Blind(MC1):
        def observe(self, obs):
            super().observe({"f": obs["f"], "g": 0 * obs["g"]})

    class Hiding(Experts):
        def step(self, action):
            obs, *rest = super().step(action)
            return {"f": obs["f"], "g": 0 * obs["g"]}, *rest

    env = Experts(horizon=60)
    wrapped = gym.wrappers.TransformObservation(env, lambda obs: {"f": obs["f"], "g": 0 * obs["g"]}, None)
    pairs = ((env, Blind), (Hiding(horizon=60), MC1), (wrapped, MC1), (env, MC1))
    blind, hidden, through, seeing = (mc.run(e, a(env.problem, lam=1), 0, record_actions=True) for e, a in pairs)
    for result in (hidden, through):
        np.testing.assert_array_equal(result.actions, blind.actions)
        np.testing.assert_array_equal(result.curves.ccv, blind.curves.ccv)
    assert seeing.max_ccv < blind.max_ccv - 1


def test_a_wrapper_may_end_the_episode_early():
    env = gym.wrappers.TimeLimit(small.make("MCCOCO-Experts-v0", horizon=1000), 17)
    result = mc.run(env, mc.make_agent("mc1", env), 0, record_actions=True)
    assert result.rounds == len(result.actions) == result.curves.rounds[-1] == 17


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper])
@pytest.mark.parametrize("action", [np.ones(4), np.full(4, np.nan), np.ones(1), 0.25])
def test_leaving_the_domain_is_an_error_that_names_the_round(action, wrap):
    env = wrap(small.make("MCCOCO-Trace-v0"))
    with pytest.raises(ValueError, match="in round 6"):
        mc.run(env, Fixed(env.unwrapped.problem, action, start=6), 0)


def test_agents_on_one_episode_do_not_touch_each_other():
    env = small.make("MCCOCO-Trace-v0")
    agents = [Fixed(env.problem, np.ones(4)), Fixed(env.problem, np.full(4, 0.25)), mc.make_agent("mc1", env)]
    failed, scribbler, last = mc.run_many(env, agents, 0)
    assert isinstance(failed, ValueError)
    for result, alone in ((scribbler, "uniform"), (last, "mc1")):
        assert result.regret == mc.run(env, mc.make_agent(alone, env), 0).regret


@pytest.mark.parametrize("change", [{"horizon": 41}, {"n_constraints": 4}, {"n_experts": 3}])
def test_an_agent_built_for_another_problem_is_refused(change):
    with pytest.raises(mc.UnfitError, match="was built for"):
        mc.run(small.shared("MCCOCO-Experts-v0"), mc.make_agent("mc1", small.make("MCCOCO-Experts-v0", **change)), 0)


def test_curves_are_bounded_and_end_at_the_scores():
    env = mc.make_env("MCCOCO-Drifting-v0", horizon=20_001)
    result = mc.run(env, mc.make_agent("ogd", env), 0)
    curves = result.curves
    assert len(curves.rounds) <= 160
    assert (curves.rounds[-1], curves.regret[-1], curves.max_ccv[-1]) == (20_001, result.regret, result.max_ccv)
    assert curves.dynamic_regret[-1] == result.dynamic_regret


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    domain=st.sampled_from(convex.DOMAINS),
    families=st.tuples(*[st.sampled_from(list(convex.FAMILIES))] * 2),
    benchmark=st.sampled_from(["pointwise", "budget", "average"]),
    slack=st.sampled_from([0.5, 0.0, -1.0]),
    sizes=st.tuples(st.integers(1, 5), st.integers(1, 4), st.integers(1, 25)),
    exponents=st.tuples(st.integers(-9, 9), st.integers(-9, 9)),
)
def test_scores_equal_a_plain_recomputation(seed, domain, families, benchmark, slack, sizes, exponents):
    options = convex.random_trace(seed, domain, *families, benchmark, slack, *sizes)
    for name, family, exponent in zip("fg", families, exponents, strict=True):
        columns = slice(-2, None) if family == "quadratic" else slice(None)
        options[name][..., columns] *= 10.0 ** (exponent / 2 if family == "hinge" else exponent)
    if benchmark == "budget":
        options["budgets"] *= 10.0 ** exponents[1]
    env = mc.make_env("MCCOCO-Trace-v0", **options)
    problem, agents = env.episode(0).hindsight, [mc.make_agent(id, env) for id in mc.list_agents(env)]
    for agent, result in zip(agents, mc.run_many(env, agents, 0, record_actions=True), strict=True):
        assert isinstance(result, mc.Result), (agent, result)
        regret, ccv, excess = plain.scores(problem, options["f"], options["g"], result.actions, result.comparator)
        assert abs(result.regret - regret) <= 1e-9 * abs(problem.f_range).max()
        assert (abs(result.ccv - ccv) <= 1e-9 * problem.g_scale).all()
        assert (abs(result.excess - excess) <= 1e-9 * problem.g_scale).all()
        assert all(np.allclose(x, plain.project(problem.domain, x), atol=1e-8) for x in result.actions[-3:])
