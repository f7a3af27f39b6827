"""Saved agents under windows, mixed benchmarks and the forecast families."""

import numpy as np
import pytest

import mccoco_gym as mc
from tests import small
from tests.live.test_live import PROBLEM, STORED


def feed(agent, env, start, stop):
    actions = []
    for f, g in zip(*env.rounds(0, start, stop), strict=True):
        actions.append(agent.act())
        agent.observe({"f": f, "g": g})
    return actions


def assert_continues(id, env, path):
    agent = mc.make_agent(id, env)
    feed(agent, env, 0, 10)
    agent.save(path)
    twins = mc.load_agent(path), mc.load_agent(path, env)
    expected = feed(agent, env, 10, 40)
    for twin in twins:
        assert twin.problem == env.problem
        np.testing.assert_array_equal(feed(twin, env, 10, 40), expected)


@pytest.mark.parametrize("id", [id for id in mc.list_agents(small.limited().problem) if id != "policy"])
def test_every_agent_continues_in_the_middle_of_a_window(id, tmp_path):
    assert_continues(id, small.limited(), tmp_path / "agent")


@pytest.mark.parametrize("id", ["auto", "drift-plus-penalty", "mosp"])
@pytest.mark.parametrize("family", ["AbsoluteError", "SquaredError"])
def test_the_forecast_families_load(id, family, tmp_path):
    assert_continues(id, small.limited("one window and budgets", family), tmp_path / "agent")


@pytest.mark.parametrize("id", ["auto", "recoo"])
@pytest.mark.parametrize("domain", small.DOMAINS)
def test_known_limits_load(id, domain, tmp_path):
    assert_continues(id, small.limited(domain=small.DOMAINS[domain]), tmp_path / "agent")


@pytest.mark.parametrize(
    ("name", "value"),
    [("window", [8, None, None, None]), ("window", None), ("benchmark", ["average", "budget", "budget", "average"])],
)
def test_a_state_or_a_file_from_other_limits_is_refused(name, value, tmp_path):
    env = small.limited()
    agent, other = mc.make_agent("recoo", env), mc.make_agent("recoo", env.problem.replace(**{name: value}))
    feed(agent, env, 0, 10)
    agent.save(tmp_path / "agent")
    with pytest.raises(ValueError, match=f"differs in {name};"):
        other.restore(agent.state())
    with pytest.raises(ValueError, match=f"differs in {name};"):
        mc.load_agent(tmp_path / "agent", other.problem)
    assert other.rounds == 0


def test_a_file_of_format_1_has_no_window():
    assert mc.load_agent(STORED / "recoo.npz", PROBLEM).problem.window is None
    with pytest.raises(ValueError, match=r"differs in .*window"):
        mc.load_agent(STORED / "recoo.npz", PROBLEM.replace(benchmark="average", window=5))
