"""The agents that take each constraint's kind into account."""

import numpy as np
import pytest

import mccoco_gym as mc

AWARE = ["auto", "drift-plus-penalty", "mosp"]
MIXED = {
    "benchmark": ["pointwise", "budget", "average", "average"],
    "window": [None, None, 20, None],
    "budgets": [0, 0.02, 0, 0],
}


def providers(horizon, **limits):
    """Cheaper experts use more of each limit."""
    rng, rank = np.random.default_rng(0), np.linspace(0, 0.5, 6)
    f, g = rng.random((horizon, 6)) / 2 + rank, rng.random((horizon, 4, 6)) / 2 - rank
    limits |= {"budgets": horizon * np.array(limits["budgets"])} if "budgets" in limits else {}
    return mc.make_env("MCCOCO-Trace-v0", f=f, g=g, f_range=(0, 1), g_range=(-1, 1), **limits)


@pytest.mark.parametrize("id", AWARE)
def test_an_agent_that_knows_the_windows_keeps_them_better(id):
    env = providers(40_000, benchmark="average", window=20)
    aware = mc.run(env, mc.make_agent(id, env), 0)
    blind = providers(40_000, benchmark="average")
    actions = mc.run(blind, mc.make_agent(id, blind), 0, record_actions=True).actions
    sums = np.einsum("tkn,tn->tk", env.g, actions).reshape(-1, 20, 4).sum(axis=1)
    assert aware.max_excess < 0.6 * sums.clip(0).sum(axis=0).max()


@pytest.mark.parametrize("id", AWARE)
def test_excess_under_mixed_kinds_is_sublinear(id):
    short, long = (mc.run(env, mc.make_agent(id, env), 0) for env in (providers(T, **MIXED) for T in (4000, 64_000)))
    assert long.score < 16**0.85 * short.score


def test_mosp_under_mixed_kinds_equals_a_plain_transcription():
    env = providers(200, **MIXED)
    actions = mc.run(env, mc.make_agent("mosp", env, alpha=0.1, mu=0.2), 0, record_actions=True).actions
    x, prices, window = np.full(6, 1 / 6), np.zeros(4), 0.0
    for t, (f, g) in enumerate(zip(env.f, env.g, strict=True)):
        np.testing.assert_allclose(actions[t], x, atol=1e-12)
        values, before = g @ x, window if t % 20 else 0.0
        window = before + values[2]
        uses = [max(values[0], 0), max(values[1], 0) - 0.02, max(window, 0) - max(before, 0), values[3]]
        prices = np.maximum(prices + 0.2 * np.array(uses), 0)
        x = env.problem.domain.project(x - 0.1 * (f + (prices * [values[0] > 0, values[1] > 0, window > 0, 1]) @ g))


@pytest.mark.parametrize("id", AWARE)
def test_they_pass_the_conformance_checks_on_mixed_kinds(id):
    env = providers(90, **MIXED)
    mc.check_agent(mc.make_agent(id, env), env)


def test_tables_mark_the_others():
    env = providers(10, **MIXED)
    assert [id for id in [*AWARE, "recoo", "mc1", "ogd"] if not mc.make_agent(id, env).ignores_benchmark] == AWARE
