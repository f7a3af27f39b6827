"""Windows, mixed benchmarks, known limits and the forecast families in trace files."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import mccoco_gym as mc
from mccoco_gym.cli import app
from tests import small
from tests.data.test_trace_files import ENDINGS, STORED, TRACE, with_settings


def settings_of(path):
    return json.loads(pd.read_csv(path).settings[0])


def assert_reads_back(env, folder):
    first = mc.run(env, mc.make_agent("recoo", env), 0, record_actions=True)
    for ending in ENDINGS:
        mc.export_trace(env, folder / f"trace{ending}")
        copy = mc.make_env(TRACE, data=folder / f"trace{ending}")
        assert copy.problem == env.problem and np.array_equal(copy.f, env.f) and np.array_equal(copy.g, env.g)
        second = mc.run(copy, mc.make_agent("recoo", copy), 0, record_actions=True)
        assert np.array_equal(first.actions, second.actions) and np.array_equal(first.excess, second.excess)
        assert (first.regret, first.feasible) == (pytest.approx(second.regret), second.feasible)
    assert settings_of(folder / "trace.csv")["version"] == 2


@pytest.mark.parametrize("limits", small.LIMITS)
def test_limits_read_back(limits, tmp_path):
    assert_reads_back(small.limited(limits), tmp_path)


@pytest.mark.parametrize("family", ["AbsoluteError", "SquaredError", "SquaredHinge"])
def test_families_with_a_constant_read_back(family, tmp_path):
    assert_reads_back(small.limited(f_family=family, benchmark="pointwise", window=None, budgets=None), tmp_path)


@pytest.mark.parametrize("domain", small.DOMAINS)
def test_known_limits_read_back(domain, tmp_path):
    assert_reads_back(small.limited("windows", domain=small.DOMAINS[domain], window=None), tmp_path)


@pytest.mark.parametrize("ending", [".csv", ".npz"])
@pytest.mark.parametrize("name", small.DOMAINS)
def test_known_limits_move_with_their_names(name, ending, tmp_path):
    env, order = small.limited(f_family="SquaredError", domain=small.DOMAINS[name]), [2, 0, 1]
    mc.export_trace(env, tmp_path / f"trace{ending}")
    moved = mc.make_env(TRACE, data=tmp_path / f"trace{ending}", action_names=list("rpq"))
    assert np.array_equal(moved.f, env.f[:, [*order, 3]])
    points = np.random.default_rng(0).normal(0, 2, (50, 3))
    expected = env.problem.domain.project_rows(points)[:, order]
    np.testing.assert_allclose(moved.problem.domain.project_rows(points[:, order]), expected, atol=1e-9)


def test_an_export_with_nothing_new_has_the_settings_of_version_1(tmp_path):
    mc.export_trace(mc.make_env("MCCOCO-Knapsack-v0", horizon=5, dim=2, n_constraints=2), tmp_path / "trace.csv")
    assert settings_of(tmp_path / "trace.csv") == settings_of(STORED / "knapsack.csv")


def test_the_checksum_covers_the_windows(tmp_path):
    env = small.limited()
    env.problem = env.problem.replace(f_lipschitz=9)
    mc.export_trace(env, tmp_path / "trace.parquet")
    frame = pd.read_parquet(tmp_path / "trace.parquet")
    edited = frame.assign(settings=frame.settings.str.replace('"window":[7', '"window":[8'))
    assert [mc.make_env(TRACE, data=data).problem.f_lipschitz for data in (frame, edited)] == [9, None]


@pytest.mark.parametrize("ending", [".csv", ".npz"])
def test_limits_move_with_their_names(ending, tmp_path):
    mc.export_trace(small.limited(), path := tmp_path / f"trace{ending}")
    problem = mc.make_env(TRACE, data=path, constraint_names=list("cdab")).problem
    assert problem.kinds == ("budget", "average", "average", "pointwise")
    assert (problem.window, problem.budgets.tolist()) == ((None, None, 7, None), [2, 0, 0.25, 0])
    kinds = pd.Series({"a": "average", "b": "average", "c": "pointwise", "d": "average"})
    problem = mc.make_env(TRACE, data=path, constraint_names=list("cdab"), benchmark=kinds).problem
    assert (problem.window, problem.budgets.tolist()) == ((None, None, 7, None), [0, 0, 0.25, 0])


STATED = {"benchmark": ["average", "budget"], "window": 2, "budgets": [3, 4]}


@pytest.mark.parametrize(
    ("stated", "given", "window", "budgets"),
    [
        (STATED, {}, (2, None), [3, 4]),
        (STATED, {"benchmark": ["average", "budget"]}, (2, None), [3, 4]),
        (STATED, {"window": 5}, (5, None), [3, 4]),
        (STATED, {"window": [None, None]}, None, [3, 4]),
        (STATED, {"benchmark": "pointwise"}, None, None),
        (STATED, {"benchmark": "average"}, (2, None), [3, 0]),
        (STATED, {"benchmark": "average", "window": 5}, (5, 5), [3, 0]),
        (STATED, {"benchmark": ["pointwise", "budget"]}, None, [0, 4]),
        (STATED, {"benchmark": "budget", "budgets": 9}, None, [9, 9]),
        ({"budgets": [3, 4]}, {"benchmark": "budget"}, None, [3, 4]),
        ({"budgets": [3, 4]}, {"benchmark": "average"}, None, None),
        ({"window": 2}, {"benchmark": "average"}, (2, 2), None),
    ],
)
def test_a_constraint_keeps_its_window_and_budget_while_it_keeps_its_kind(stated, given, window, budgets):
    problem = mc.make_env(TRACE, data=with_settings(stated), **given).problem
    assert problem.window == window and np.array_equal(problem.budgets, budgets)


@pytest.mark.parametrize(
    ("given", "message"),
    [({"benchmark": "budget"}, "needs budgets"), ({"benchmark": ["average"] * 3}, "benchmark must be one value or 2")],
)
def test_no_budget_is_guessed(given, message):
    with pytest.raises(ValueError, match=message):
        mc.make_env(TRACE, data=with_settings(STATED), **given)


@pytest.mark.parametrize(
    ("stated", "swapped"),
    [
        ({"Box": {"low": 0, "high": [1, 2]}}, mc.Box(0, [2, 1])),
        ({"Simplex": {"low": [0.1, 0.3]}}, mc.Simplex(2, low=[0.3, 0.1])),
        ({"Polytope": {"A": [[1, 2], [3, 1]], "b": [4, 5], "low": 0}}, mc.Polytope([[2, 1], [1, 3]], [4, 5], low=0)),
    ],
)
def test_a_domain_follows_the_columns_chosen(stated, swapped):
    frame = with_settings({"domain": stated})
    assert mc.make_env(TRACE, data=frame, columns=["west", "east"]).problem.domain == swapped
    with pytest.raises(ValueError, match=r"2 coordinates|low must be"):
        mc.make_env(TRACE, data=frame, columns=["west"])


@pytest.mark.parametrize(
    ("family", "n_params"),
    [
        *{"Linear": 3, "Affine": 4, "AbsoluteError": 4, "SquaredError": 4, "SquaredHinge": 4, "Quadratic": 5}.items(),
        *((mc.PythonFamily(lambda p, x: x.sum(), lambda p, x: 0 * x + 1, n_params=n), n) for n in (1, 7)),
    ],
)
def test_the_default_simplex_fits_every_family(family, n_params):
    env = mc.make_env(TRACE, f=np.ones((2, n_params)), g=np.ones((2, 1, 3)), f_family=family)
    assert env.problem.domain == mc.Simplex(3)


def test_limits_on_the_command_line(tmp_path):
    mc.export_trace(small.limited("windows", "AbsoluteError"), tmp_path / "first.npz")
    options = [f"data={tmp_path}/first.npz", "benchmark=[average,pointwise,budget,average]", "budgets=[0.25,0,2,0]"]
    words = [word for option in [*options, "window=[7,null,null,null]"] for word in ("--set", option)]
    CliRunner().invoke(app, ["export", TRACE, *words, "--out", f"{tmp_path}/second.csv"], catch_exceptions=False)
    assert mc.make_env(TRACE, data=tmp_path / "second.csv").problem == small.limited("mixed", "AbsoluteError").problem
