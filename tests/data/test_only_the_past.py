"""On recorded data with nothing declared, no player can tell the later rows or the units."""

import numpy as np
import pandas as pd
import pytest

import mccoco_gym as mc
from mccoco_gym import rl
from tests.rl.test_policy import random_policy
from tests.rl.test_view import REWARDS, rollout

ROWS, SAME = 40, 25
"""The rounds before `SAME` are never changed."""


def values(seed, columns, later):
    rows = np.random.default_rng(seed).uniform(1, 2, (ROWS, columns))
    rows[SAME:] *= np.linspace(1, later, columns)[::-1]
    return rows


def dated(rows):
    return pd.DataFrame(rows, pd.date_range("2024-01-01", periods=len(rows), freq="h"), list("abc"))


def trace(later, unit, benchmark):
    g = (values(1, 6, later).reshape(ROWS, 2, 3) - 1.6) * [[1 / unit], [unit]]
    budgets = [1 / unit, unit] if benchmark == "budget" else None
    return "Trace", {"f": values(0, 3, later) * unit, "g": g, "benchmark": benchmark, "budgets": budgets}


def portfolio(later, unit):
    prices = np.vstack([np.ones(3), (values(0, 3, later) / 10 + 0.85).cumprod(axis=0)]) * [50, 50 * unit, 50]
    return "Portfolio", {"data": dated(prices), "max_weight": 0.5, "max_daily_loss": 0.01}


def data_center(later, unit, benchmark, demand):
    table = dated(values(0, 3, later) * 30 / unit**2)
    table = table.assign(demand=values(1, 2, later)[:, 0] * 8 * unit) if demand else table
    return "DataCenter", {"data": table, "capacity": 10 * unit, "benchmark": benchmark}


def people(later, unit):
    table = pd.DataFrame(values(0, 2, later) * [unit, 1], columns=["pay", "age"])
    table = table.assign(sex=["f", "m"] * (ROWS // 2), income=(values(1, 2, later)[:, 0] > 1.5).astype(int))
    table = table.loc[table.index.repeat(2)].reset_index(drop=True)
    table.loc[::2, ["sex", "age"]] = "f", 1.5
    return "FairClassification", {"data": table, "groups": "sex", "batch_size": 2, "shuffle": False, "max_gap": 0.05}


CASES = [
    *((trace, benchmark) for benchmark in ("pointwise", "budget", "average")),
    (portfolio,),
    *((data_center, benchmark, demand) for benchmark in ("pointwise", "average") for demand in (False, True)),
    (people,),
]


@pytest.fixture(params=CASES, ids=lambda case: "-".join(map(str, [case[0].__name__, *case[1:]])))
def envs(request):
    """An env, one with other later rows, and one in other units. A power of two changes no rounding."""
    build, *options = request.param
    made = [build(later, unit, *options) for later, unit in ((1, 1), (30, 1), (1, 1024))]
    return [mc.make_env(f"MCCOCO-{name}-v0", score_regret=False, **given) for name, given in made]


def test_the_problem_and_the_spaces_are_the_same(envs):
    env, changed, _ = envs
    assert env.problem == changed.problem
    assert (env.observation_space, env.action_space) == (changed.observation_space, changed.action_space)


def test_every_agent_acts_the_same(envs):
    agents = {id: {} for id in mc.list_agents(envs[0])} | {
        "policy": {"path": random_policy(envs[0]), "in_sample": True}
    }
    moved = set()
    for id, options in agents.items():
        runs = [mc.run(env, mc.make_agent(id, env, **options), 0, record_actions=True) for env in envs]
        played, changed, converted = (run.actions for run in runs)
        np.testing.assert_array_equal(changed[: SAME + 1], played[: SAME + 1], id)
        np.testing.assert_allclose(converted, played, atol=1e-7, err_msg=id)
        if not np.array_equal(changed, played):
            moved.add(id)
    assert {"auto", "policy"} <= moved


@pytest.mark.parametrize("reward", REWARDS)
def test_the_view_shows_and_rewards_the_same(envs, reward):
    steps = (rollout(rl.make_view(env, reward))[1:3] for env in envs)
    for played, changed, converted in zip(*steps, strict=True):
        np.testing.assert_array_equal(changed[:SAME], played[:SAME])
        np.testing.assert_allclose(converted, played, atol=1e-6)
        assert not np.array_equal(changed[SAME:], played[SAME:])
