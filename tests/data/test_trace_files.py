"""Traces from files, and `mccoco export`."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import mccoco_gym as mc
from mccoco_gym.cli import app
from mccoco_gym.data import trace_export

TRACE = "MCCOCO-Trace-v0"
STORED = Path(__file__).parents[1] / "stored" / "6309eee" / "traces"
ENDINGS = (".csv", ".csv.gz", ".parquet", ".npz")
CSV = """round,function,east,west,constant
1,cost,3,1.5,
1,latency,80,140,-100
1,errors,0,2,-1
2,cost,2,2.5,
2,latency,90,120,-100
2,errors,0.5,1,-1
"""
F, G = [[3, 1.5], [2, 2.5]], [[[-20, 40], [-1, 1]], [[-10, 20], [-0.5, 0]]]
HEADER, *ROWS = CSV.splitlines()


def trace(folder, text=CSV, **options):
    (folder / "trace.csv").write_text(text if isinstance(text, str) else "\n".join(text), "utf-8")
    return mc.make_env(TRACE, data=str(folder / "trace.csv"), **options)


def with_settings(settings):
    return pd.read_csv(io.StringIO(CSV)).assign(settings=[json.dumps(settings)] + [None] * 5)


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        [HEADER, *ROWS[::-1]],
        [HEADER, *ROWS[3:], *ROWS[:3]],
        [HEADER, *(ROWS[i] for i in (0, 3, 1, 4, 2, 5))],
        CSV.replace("round,function", "Round,FUNCTION").replace("1,cost", "1,Cost"),
        "My trace\n\n" + CSV.replace(",", ";").replace(".", ",") + ";;;;\nTotal;;175,5;267;-202\n",
        CSV.replace("round", "date").replace("\n1,", "\n31.01.2024,").replace("\n2,", "\n01.02.2024,"),
        CSV + "Total,cost,5,4,\nTotal,latency,170,260,-200\n",
        CSV.replace("round", "time").replace("\n1,", "\n0.25,").replace("\n2,", "\n0.5,"),
        CSV.replace("round", "date").replace("\n1,", "\n20240131,").replace("\n2,", "\n20240201,"),
        CSV.replace("\n1,", "\n9,").replace("\n2,", "\n10,"),
    ],
)
def test_the_layout(tmp_path, text):
    env = trace(tmp_path, text)
    assert (env.f.tolist(), env.g.tolist()) == (F, G)
    assert env.problem.is_experts and not env.seed_dependent
    assert (env.problem.action_names, env.problem.constraint_names) == (("east", "west"), ("latency", "errors"))


@pytest.mark.parametrize("name", ["total", "Mean"])
def test_a_last_constraint_may_be_named_like_totals(tmp_path, name):
    rows = ["function,round,a,b", "cost,1,1,2", "cost,2,1,2", "peak,1,0,-1", "peak,2,0,-1"]
    rows += [f"{name},1,1,-1", f"{name},2,3,-1"]
    frame = pd.read_csv(io.StringIO("\n".join(rows)), index_col=[0, 1])
    for env in (trace(tmp_path, rows), trace(tmp_path, [*rows, "Sum,,6,0"]), mc.make_env(TRACE, data=frame)):
        assert env.problem.constraint_names == ("peak", name) and env.g[:, 1].tolist() == [[1, -1], [3, -1]]
    with pytest.raises(ValueError, match=r"line 8.*'round' is empty"):
        trace(tmp_path, [*rows, f"{name},,6,0"])


def test_extra_columns_are_no_experts():
    frame = pd.read_csv(io.StringIO(CSV))
    assert mc.make_env(TRACE, data=frame.reset_index()).problem.action_names == ("east", "west")
    for name in ("Total", "index", "Limit"):
        extended = frame.assign(**{name: [4, 220, 2, 4, 210, 1]})
        with pytest.raises(ValueError, match=f"'{name}' of the frame looks like"):
            mc.make_env(TRACE, data=extended)
        assert mc.make_env(TRACE, data=extended, action_names=["east", "west", name]).problem.dim == 3


@pytest.mark.parametrize("cells", [range(1, 10), np.repeat([0, 1, 2], 3)])
def test_a_counter_of_rows_or_rounds_is_no_expert(cells):
    frame = pd.read_csv(io.StringIO(CSV + "3,cost,1,1,\n3,latency,1,1,0\n3,errors,1,1,0\n")).assign(step=cells)
    with pytest.raises(ValueError, match=r"'step'.*counter.*columns="):
        mc.make_env(TRACE, data=frame)
    assert mc.make_env(TRACE, data=frame, columns=["east", "west"]).g[:2].tolist() == G


def test_reading_options_reach_the_command_line_and_sweeps(tmp_path):
    path = tmp_path / "trace.csv"
    rows = ["01/02/2024;cost;1,500;x", "01/02/2024;g;0;x", "02/01/2024;cost;2,250;x", "02/01/2024;g;0;x"]
    path.write_text("\n".join(["date;function;a;note", *rows]))
    options = {"data": str(path), "decimal": ",", "date_format": "%d/%m/%Y", "columns": "a", "horizon": 1}
    words = [word for name, value in options.items() for word in ("--set", f"{name}={value}")]
    printed = CliRunner().invoke(app, ["run", TRACE, *words, "--agent", "uniform", "--json"]).stdout
    spec = {"seeds": 1, "envs": [{"id": TRACE, "options": options}], "agents": [{"id": "uniform"}]}
    [row] = mc.sweep(spec, tmp_path / "results", progress=False).itertuples()
    assert json.loads(printed)["runs"][0]["total_loss"] == row.total_loss == 2.25
    with pytest.raises(ValueError, match="leave them out"):
        mc.make_env(TRACE, f=F, g=G, columns=["east"])


def test_a_table_reaches_a_pipe_that_lacks_its_letters(tmp_path):
    trace(tmp_path, CSV.replace("latency", "opóźnienie"))
    words = [sys.executable, "-m", "mccoco_gym", "run", TRACE, "--set", f"data={tmp_path}/trace.csv", "--agent=uniform"]
    done = subprocess.run(words, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert "opóźnienie" in done.stdout.decode()


def test_options_go_with_a_table(tmp_path):
    box = trace(tmp_path, domain={"Box": {"low": 0, "high": 2}}, benchmark="average", period=[0.5, 1])
    assert box.problem.domain == mc.Box(0, [2, 2]) and (box.problem.f, box.problem.g) == (mc.Linear(), mc.Affine())
    assert box.g.tolist() == [[[90, 120, -100], [0.5, 1, -1]]]
    turned = trace(tmp_path, action_names=["west", "east"], constraint_names=["errors", "latency"])
    assert np.array_equal(turned.g, np.array(G)[:, ::-1, ::-1])


def test_settings_are_defaults_and_follow_their_names():
    frame = with_settings({"benchmark": "budget", "budgets": [1, 30], "constraint_names": ["errors", "latency"]})
    env = mc.make_env(TRACE, data=frame)
    assert env.problem.budgets.tolist() == [1, 30] and env.g[0, 1].tolist() == [-20, 40]
    assert mc.make_env(TRACE, data=frame, budgets=5).problem.budgets.tolist() == [5, 5]
    assert mc.make_env(TRACE, data=frame, benchmark="average").problem.budgets is None
    unnamed = with_settings({"benchmark": "budget", "budgets": [30, 1], "g_range": [-50, 60]})
    problem = mc.make_env(TRACE, data=unnamed, constraint_names=["errors", "latency"]).problem
    assert problem.budgets.tolist() == [1, 30] and problem.g_range.tolist() == [[-50, 60]] * 2


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CSV.replace("2,latency,90", "2,latency,"), {}, "line 6 .*'east' is empty"),
        (CSV.replace("2,latency,90", "2,latency,slow"), {}, "line 6 .*'east' holds 'slow'"),
        (CSV.replace("120,-100", "120,"), {}, "line 6 .*'constant' is empty"),
        (CSV.replace("2,errors", "2,latency"), {}, "line 7 .*duplicate of line 6"),
        (CSV.replace("2,errors", "2,"), {}, "line 7 .*'function' is empty"),
        (CSV.replace("2,errors", ",errors"), {}, "line 7.*'round' is empty"),
        (CSV + "3,cost,1,1,\n3,latency,1,1,0\n", {}, "line 8.*no row for 'errors'"),
        (CSV + "3,cost,1,1,\n3,latency,1,1,0\n3,erors,1,1,0\n", {}, "line 10.*'erors'"),
        *(
            (
                CSV.replace("round", name).replace("\n1,", f"\n{first},").replace("\n2,", f"\n{second},"),
                {},
                "not a date",
            )
            for name, first, second in (
                ("date", "12.2023", "01.2024"),
                ("time", "12.2023", "01.2024"),
                ("date", "31.01", "01.02"),
                ("date", "31012024", "01022024"),
            )
        ),
        (CSV.replace("cost", "loss"), {}, "function is cost"),
        (CSV.replace("function", "kind"), {}, "needs the columns round and function"),
        (CSV, {"constraint_names": ["a", "b"]}, "constraint_names is"),
        (CSV, {"domain": mc.Simplex(3)}, "3 coordinates"),
        (CSV, {"domain": "box"}, "domain must be"),
        (CSV, {"domain": {"Box": {"low": 0}}}, "needs the option 'high'"),
        (CSV, {"domain": mc.Ball(2), "g_family": "Linear"}, "g_family must be Affine"),
        (CSV, {"f_family": "Quadratic"}, "other families need arrays"),
        (CSV, {"f_range": [0, 2]}, "f_range"),
        (CSV, {"f": F, "g": G}, "either data"),
    ],
)
def test_faults_are_named(tmp_path, text, options, message):
    with pytest.raises(ValueError, match=message):
        trace(tmp_path, text, **options)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"version": 3}, "version 3"), ({"budget": 1}, "'budgets'"), ([1], "JSON object"), ({"facts": {"f": 1}}, "fact")],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=f"row 0.*'settings'.*{message}"):
        mc.make_env(TRACE, data=with_settings(settings))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_npz(tmp_path):
    path = tmp_path / "trace.npz"
    np.savez(path, F=F, G=G, constraint_names=["latency", "errors"], settings='{"benchmark": "average"}')
    env = mc.make_env(TRACE, data=path)
    assert (env.g.tolist(), env.problem.benchmark, env.problem.constraint_names[0]) == (G, "average", "latency")

    assert mc.make_env(TRACE, data=path, constraint_names=["delay", "errors"]).g.tolist() == G

    whole = path.read_bytes()
    for arrays, message in (
        ({"f": F}, "needs the arrays f and g"),
        ({"f": F, "g": G, "budgets": [1, 2]}, "unknown array 'budgets'"),
        ({"f": F, "g": np.array([Trap(tmp_path / "sprung")])}, "nothing is unpickled"),
    ):
        np.savez(path, **arrays)
        with pytest.raises(ValueError, match=message):
            mc.make_env(TRACE, data=path)
    assert not (tmp_path / "sprung").exists()
    for damaged in (whole[:200], whole[:190] + b"\xff" * 8 + whole[198:], CSV.encode()):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="cannot be read"):
            mc.make_env(TRACE, data=path)


LINEAR = ("Experts", "Turncoat", "Lipschitz", "OnlineLP", "Shifting", "Knapsack", "Quota", "DataCenter")


@pytest.mark.parametrize("name", LINEAR)
def test_an_export_reads_back_to_the_same_scores_and_actions(tmp_path, name):
    env = mc.make_env(f"MCCOCO-{name}-v0", horizon=40)
    for ending in ENDINGS:
        mc.export_trace(env, tmp_path / f"trace{ending}", seed=3)
        copy = mc.make_env(TRACE, data=tmp_path / f"trace{ending}")
        assert copy.problem == env.problem
        assert all(map(np.array_equal, copy.rounds(0, 0, 40), env.rounds(3, 0, 40)))
    for agent in ("recoo", "sinha-vaze"):
        first, second = (mc.run(each, mc.make_agent(agent, each), 3, record_actions=True) for each in (env, copy))
        assert np.array_equal(first.actions, second.actions) and np.array_equal(first.excess, second.excess)
        assert first.regret == pytest.approx(second.regret, abs=1e-7 * env.problem.f_scale)


@pytest.mark.parametrize("ending", [".csv", ".npz"])
def test_a_files_settings_move_with_its_names(tmp_path, ending):
    rng, path = np.random.default_rng(0), tmp_path / f"trace{ending}"
    f, g = rng.normal(size=(5, 3)), rng.normal(size=(5, 3, 4))

    def made(k, i):
        return mc.make_env(
            TRACE,
            f=f[:, i],
            g=g[:, k][..., [*i, 3]],
            g_family="Affine",
            domain=mc.Box(0, np.array([1, 2, 3])[i]),
            benchmark="budget",
            budgets=np.array([2, 30, 400])[k],
            constraint_names=np.array(["a", "b", "c"])[k],
            action_names=np.array(["p", "q", "r"])[i],
            g_range=np.array([[-50, 50], [-60, 60], [-70, 70]])[k],
            f_range=(-40, 40),
        )

    mc.export_trace(made([0, 1, 2], [0, 1, 2]), path)
    names = {"constraint_names": ["b", "c", "a"], "action_names": ["r", "p", "q"]}
    env, expected = mc.make_env(TRACE, data=path, **names), made([1, 2, 0], [2, 0, 1])
    assert env.problem == expected.problem and np.array_equal(env.f, expected.f) and np.array_equal(env.g, expected.g)
    assert mc.make_env(TRACE, data=path, budgets=[1, 2, 3], **names).problem.budgets.tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="must agree"):
        mc.make_env(TRACE, data=path, constraint_names=["b", "x", "c"])


def test_an_export_declares_no_scale_that_its_env_lacks(tmp_path):
    mc.export_trace(mc.make_env(TRACE, f=F, g=G, g_scale=[50, 2]), tmp_path / "trace.csv")
    problem = mc.make_env(TRACE, data=tmp_path / "trace.csv").problem
    assert (problem.is_scaled("f"), problem.g_scale.tolist(), problem.g_range) == (False, [50, 2], None)


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_releases_exports_open_whole(ending):
    env = mc.make_env("MCCOCO-Knapsack-v0", horizon=5, dim=2, n_constraints=2)
    stored = mc.make_env(TRACE, data=STORED / f"knapsack{ending}")
    assert stored.problem == env.problem and stored.problem.f_lipschitz
    assert all(map(np.array_equal, stored.rounds(0, 0, 5), env.rounds(0, 0, 5)))


def test_the_releases_export_of_arrays_keeps_its_ranges():
    stored = mc.make_env(TRACE, data=STORED / "read_off.csv")
    assert (stored.f.tolist(), stored.g.tolist()) == ([[0, 1], [3, 2]], [[[4, 0]], [[-1, 0]]])
    assert stored.problem == mc.Problem(mc.Simplex(2), 2, 1, f_range=(0, 3), g_range=(-1, 4))


def test_an_export_in_many_pieces_survives_another_locale(tmp_path, monkeypatch):
    monkeypatch.setattr(trace_export, "_PIECE_NUMBERS", 1)
    env = mc.make_env("MCCOCO-Knapsack-v0", horizon=5000, dim=2, n_constraints=2)
    mc.export_trace(env, tmp_path / "first.csv")
    frame = pd.read_csv(tmp_path / "first.csv", converters=dict.fromkeys(["x0", "x1"], float))
    frame.iloc[::-1, ::-1].to_csv(tmp_path / "second.csv", sep=";", decimal=",", index=False)
    assert mc.make_env(TRACE, data=tmp_path / "second.csv").problem == env.problem


def test_facts_are_dropped_once_they_may_be_false(tmp_path):
    mc.export_trace(mc.make_env("MCCOCO-OnlineLP-v0", horizon=10), tmp_path / "trace.parquet")
    frame = pd.read_parquet(tmp_path / "trace.parquet")
    assert mc.make_env(TRACE, data=frame).problem.fixed_constraints
    for data, options in (
        (frame.assign(x0=frame.x0 * 0.5), {}),
        (frame.assign(settings=frame.settings.str.replace("pointwise", "average")), {}),
        (frame, {"horizon": 5}),
        (frame, {"benchmark": "average"}),
    ):
        problem = mc.make_env(TRACE, data=data, **options).problem
        assert not problem.has_feasible_point and problem.f_lipschitz is None and problem.f_range is not None


@pytest.mark.parametrize("ending", ENDINGS)
def test_names_stay_text(tmp_path, ending):
    names = ["=1+1", "cost", "Round", "constant", "'quoted", 'a,"b";\nc', "Zürich", "zürich", "-1", "12", "total"]
    f, g = np.ones((2, 11)), np.arange(242.0).reshape(2, 11, 11)
    env = mc.make_env(TRACE, f=f, g=g, action_names=names, constraint_names=names)
    mc.export_trace(env, tmp_path / f"trace{ending}")
    assert mc.make_env(TRACE, data=tmp_path / f"trace{ending}").problem == env.problem
    if ending == ".csv":
        frame = pd.read_csv(tmp_path / "trace.csv", dtype=str)
        assert not any(text[0] in "=+-@" for text in [*frame.columns, *frame.function])


def test_export_refuses_and_loses_nothing(tmp_path):
    env, path = mc.make_env("MCCOCO-Experts-v0", horizon=5), tmp_path / "kept.csv"
    path.write_text("mine")
    square = mc.PythonDomain(lambda z: z.clip(0, 1), [0, 0], 1)
    for arguments, message in (
        ((env, path), "exists"),
        ((env, tmp_path / "trace.xlsx"), "trace format"),
        ((env, tmp_path / "absent" / "trace.csv"), "folder"),
        ((gym.wrappers.TimeLimit(env, 2), tmp_path / "trace.csv"), "wrappers"),
        ((mc.make_env(TRACE, f=F, g=G, domain=square), tmp_path / "trace.csv"), "only the domains"),
        ((mc.make_env("MCCOCO-Smooth-v0"), tmp_path / "trace.csv"), "only the families Linear, Affine"),
        ((mc.make_env("MCCOCO-Experts-v0", horizon=10**9), tmp_path / "trace.csv"), "cells"),
        ((mc.make_env("MCCOCO-Experts-v0", horizon=10**9), tmp_path / "trace.npz"), "numbers"),
    ):
        with pytest.raises(ValueError, match=message):
            mc.export_trace(*arguments)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "mine"
    mc.export_trace(env, path, overwrite=True)
    assert path.read_text().startswith('"round"')


def test_export_then_run_and_sweep(tmp_path):
    def command(*words):
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout

    path, source = tmp_path / "trace.csv", ["MCCOCO-DataCenter-v0", "--set", "horizon=30"]
    command("export", *source, "--seed", "1", "--out", str(path))
    [_, first], [second] = (
        json.loads(command("run", *env, "--agent", "uniform", "--seeds", "2", "--json"))["runs"]
        for env in (source, [TRACE, "--set", f"data={path}"])
    )
    assert [first[score] for score in ("regret", "ccv", "excess")] == [second[s] for s in ("regret", "ccv", "excess")]
    assert "carbon" in command("run", TRACE, "--set", f"data={path}", "--agent", "uniform")

    spec = {"seeds": 1, "envs": [{"id": TRACE, "options": {"data": str(path)}}], "agents": [{"id": "uniform"}]}
    [row] = mc.sweep(spec, tmp_path / "results", progress=False).itertuples()
    assert (row.regret, row.constraint_names[0], row.action_names[0]) == (first["regret"], "demand", "aen")
