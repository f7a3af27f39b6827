"""What a sweep plays, what its rows say, and what it refuses."""

import csv
import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import mccoco_gym as mc
from mccoco_gym.bench.store import parquet
from mccoco_gym.bench.sweep import progress as sweep_progress
from mccoco_gym.bench.sweep import task as sweep_task
from mccoco_gym.cli import app
from tests.bench.sweeping import EXPERTS, assert_same_runs, spec, sweep, users_folder

VERSION_1 = Path(__file__).parents[1] / "stored" / "sweep-v1"
TRACE = {"id": "MCCOCO-Trace-v0", "options": {"f": [[0, 1]] * 40, "g": [[[1, 0]]] * 40}}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(users_folder(tmp_path / "home").parent)


def test_rows_and_curves_equal_single_runs(tmp_path):
    env = {"id": "MCCOCO-Drifting-v0", "grid": {"horizon": [20, 40]}}
    frame = sweep(
        [spec("mc3", "random", env=env, seeds=[7, 2]), spec({"id": "mc1", "grid": {"c": [10, 12]}})], tmp_path
    )
    curves = mc.load_curves(tmp_path).set_index("key")
    assert len(frame) == frame["key"].nunique() == 2 * 2 * 2 + 2 * 3
    for row in frame.itertuples():
        made = mc.make_env(row.env, **json.loads(row.env_options))
        agent = mc.make_agent(row.agent, made, **json.loads(row.options))
        result = mc.run(made, agent, row.seed)
        for name in ("regret", "max_ccv", "total_ccv", "max_excess", "total_loss", "ccv", "excess", "comparator"):
            np.testing.assert_array_equal(getattr(row, name), getattr(result, name))
        np.testing.assert_array_equal(row.dynamic_regret, result.dynamic_regret or np.nan)
        np.testing.assert_array_equal(row.regret_bound, agent.bounds().get("regret", np.nan))
        np.testing.assert_array_equal(row.ccv_bound, agent.bounds().get("ccv"))
        assert (row.status, row.feasible, row.horizon) == ("ok", result.feasible, made.unwrapped.horizon)
        for name in curves.columns:
            np.testing.assert_array_equal(curves.loc[row.key, name], getattr(result.curves, name))
    assert frame["dynamic_regret"].notna().any() and frame["ccv_bound"].notna().any()


def test_an_episode_is_drawn_and_solved_once_for_all_agents(tmp_path, monkeypatch):
    from mccoco_gym.comparator import clean_experts

    solved, drawn = [], []
    cls, solve = type(mc.make_env("MCCOCO-Experts-v0")), clean_experts.best
    rounds = cls.rounds
    monkeypatch.setattr(clean_experts, "best", lambda episode: solved.append(episode.seed) or solve(episode))
    monkeypatch.setattr(
        cls, "rounds", lambda self, seed, *span: drawn.append((seed, *span)) or rounds(self, seed, *span)
    )
    unsolved = {"id": "MCCOCO-Experts-v0", "options": {"horizon": 30, "n_constraints": 1}}
    sweep([spec("mc1", "uniform", env=unsolved), spec("hedge", env=unsolved)], tmp_path)
    assert solved == [seed for seed, _, stop in drawn if stop == 30] == [0, 1, 2]


def test_an_infeasible_episode_claims_no_bound(tmp_path):
    [row] = sweep(spec("mc1", env=EXPERTS | {"grid": {"witness": [False]}}, seeds=1), tmp_path).itertuples()
    assert not row.feasible and np.isnan(row.regret_bound) and row.ccv_bound is None


def test_small_diagnostics_are_kept(tmp_path):
    diagnostics = json.loads(sweep(spec("mc2", seeds=1), tmp_path)["diagnostics"][0])
    assert len(diagnostics["queues"]) == 2 and "net" not in diagnostics


@pytest.mark.parametrize("seeds", [1, 3])
def test_only_a_seed_that_matters_makes_samples(tmp_path, seeds):
    frame = sweep([spec("mc1", "random", env=TRACE, seeds=seeds), spec("uniform", seeds=seeds)], tmp_path)
    assert frame["seed_dependent"].tolist() == [False] * seeds + [True] * 2 * seeds


@pytest.mark.parametrize("declared", [True, False])
def test_declarations_and_not_scores_say_whether_the_seed_matters(tmp_path, declared):
    class Odd(mc.Agent):
        """Its runs differ exactly where it declares that they do not."""

        seed_dependent = declared

        def reset(self, seed=None):
            self.x = np.array([0.5, 0.5]) if declared else np.random.default_rng(seed).dirichlet([1, 1])

        def act(self):
            return self.x

        def observe(self, obs):
            pass

    frame = sweep(spec({"id": Odd}, env=TRACE), tmp_path)
    assert frame["seed_dependent"].tolist() == [declared] * 3
    assert mc.summarise(frame)["seeds"].tolist() == [3 if declared else 1]


def test_rows_of_format_1_that_scored_differently_stay_samples(tmp_path):
    old = shutil.copytree(VERSION_1, tmp_path / "old")
    [part] = parquet.paths(old)
    table = pq.read_table(part)
    losses = pa.array(np.arange(len(table), dtype=float), mask=table["total_loss"].is_null().to_numpy())
    pq.write_table(table.set_column(table.column_names.index("total_loss"), "total_loss", losses), part)
    assert mc.load_results(old)["seed_dependent"][:2].all()
    sweep(spec("hedge"), old)
    parquet.merge(parquet.paths(old), part.with_name("000000099.parquet"))
    assert mc.load_results(old)["seed_dependent"][:2].all()


def test_a_wrapper_is_honoured_and_remembers_no_other_run(tmp_path, monkeypatch):
    class Tiring(gym.Wrapper):
        steps = 0

        def step(self, action):
            self.steps += 1
            obs, reward, done, _, info = self.env.step(action)
            return obs, reward, done, self.steps >= 5, info

    monkeypatch.setitem(
        gym.registry,
        "Tiring-v0",
        gym.envs.registration.EnvSpec("Tiring-v0", lambda: Tiring(mc.make_env("MCCOCO-Decoy-v0", horizon=20))),
    )
    assert sweep(spec("mc1", "uniform", env="Tiring-v0"), tmp_path)["rounds"].tolist() == [5] * 6


@pytest.mark.usefixtures("home")
def test_failures_and_misfits_get_rows_and_the_rest_goes_on(tmp_path):
    faulty = {"id": "my_module:Leaning", "grid": {"fault": ["raise", "nan", "exit"]}}
    ball = {"id": "MCCOCO-Lipschitz-v0", "options": {"horizon": 10}}
    with pytest.warns(UserWarning, match="6 of 18 runs failed"):
        frame = sweep([spec(faulty, "mc1", {"id": "mc1", "options": {"beta": 7}}), spec("mc1", env=ball)], tmp_path)
    assert frame["status"].tolist() == ["ok", "failed", "ok"] * 3 + ["ok"] * 3 + ["failed"] * 3 + ["skipped"] * 3
    raised, nan, exited, bad_value = frame["message"][[1, 4, 7, 12]]
    assert 'raise RuntimeError("my own fault")' in raised and "my_module.py" in raised
    assert "nan" in nan and "SystemExit" in exited and "beta" in bad_value
    assert "needs Linear" in frame["message"][17]
    unplayed = frame[frame["status"] != "ok"]
    assert unplayed["regret"].isna().all() and unplayed["feasible"].isna().all()
    assert mc.load_curves(tmp_path)["rounds"].isna().tolist() == (frame["status"] != "ok").tolist()


def test_an_agent_trained_on_the_episode_is_skipped(tmp_path):
    class Trained(mc.Agent):
        def check_unseen(self, env):
            raise mc.UnfitError("it saw this data")

    frame = sweep(spec({"id": Trained}, "uniform", seeds=1), tmp_path)
    assert frame[["status", "message"]].values.tolist() == [["skipped", "it saw this data"], ["ok", ""]]


def test_a_task_that_runs_long_is_stored_early_and_the_rest_is_played(tmp_path, monkeypatch):
    sweep(spec("mc1", "random", seeds=12), tmp_path / "whole")
    monkeypatch.setattr(sweep_task, "TASK_SECONDS", 0)
    counts = []
    sweep(spec("mc1", "random", seeds=12), tmp_path / "cut", progress=counts.append)
    assert counts == [2] * 12
    assert_same_runs(tmp_path / "whole", tmp_path / "cut")


def test_a_crowd_of_agents_on_one_episode_is_stored_in_parts(tmp_path):
    counts, crowd = [], {"id": "mc1", "grid": {"c": range(10, 310)}}
    frame = sweep(spec(crowd, seeds=1), tmp_path, progress=counts.append)
    assert counts == [256, 44] and [json.loads(text)["c"] for text in frame["options"]] == list(range(10, 310))
    assert frame["regret"].nunique() == 300


def test_labels(tmp_path):
    agents = [{"id": "mc1", "name": "Ours", "options": {"c": 9}, "grid": {"beta": [0.5]}}, "mc1", {"id": "mc1"}]
    agents += [{"id": "mc1", "options": {"beta": 0.5, "c": 9}}, {"id": "mc1", "options": {"learner": "adahedge"}}]
    frame = sweep(spec(*agents, seeds=1), tmp_path)
    assert frame["agent_label"].tolist() == ["Ours(beta=0.5)", "mc1", "mc1(learner=adahedge)"]
    assert json.loads(frame["options"][0]) == {"beta": 0.5, "c": 9}


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (spec("mc1") | {"seed": 3}, "Did you mean 'seeds'"),
        (spec({"id": "mc1", "gird": {}}), "Did you mean 'grid'"),
        (spec({"id": "mc1", "seeds": 2}), "above the first table"),
        (spec({"id": "mc1", "grid": {"betta": [1]}}), "Did you mean 'beta'"),
        (spec("mc1", env={"id": "MCCOCO-Experts-v0", "options": {"horizn": 5}}), "Did you mean 'horizon'"),
        (spec("mc1", env="MCCOCO-Expert-v0"), "Did you mean 'MCCOCO-Experts-v0'"),
        (spec("mc11"), "Did you mean 'mc1'"),
        (spec("no_such_module:Agent"), "No module named"),
        (spec("mc1", env="no_such_module:Env"), "No module named"),
        (spec({"name": "a"}), "needs an id"),
        (spec(), "agents must list"),
        (spec({"id": "mc1", "grid": {"beta": 0.5}}), "must list one or more values"),
        (spec({"id": "mc1", "grid": {"c": [8]}, "options": {"c": 9}}), "both options and grid"),
        (spec({"id": "mc1", "name": "a"}, {"id": "hedge", "name": "a"}), "a name of its own"),
        (spec({"id": "mc1", "name": "a"}, {"id": "mc1", "name": "b"}), "the same id and options"),
        (spec("mc1", seeds=0), "seeds must be"),
        (spec("mc1", seeds=[1, 1]), "more than once"),
        (spec("mc1", seeds=[-1]), "each of seeds"),
        (spec("mc1", seeds=10**12), "1,000,000"),
        (spec("mc1", "hedge", seeds=10**6), "limits are 1,000,000 runs"),
        (spec({"id": "mc1", "grid": dict.fromkeys(["beta", "c", "lam"], range(10**4))}), "100,000 pairs"),
        ("missing.toml", "cannot read the sweep file"),
        ([], "spec must be"),
    ],
)
def test_a_bad_spec_is_refused_before_anything_is_written(tmp_path, bad, words):
    with pytest.raises(ValueError, match=words):
        sweep(bad, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_bad_value_of_an_env_stops_all_work_and_hides_no_row(tmp_path):
    sweep(spec("mc1", env=EXPERTS | {"name": "mine"}), tmp_path)
    bad = {"id": "MCCOCO-Experts-v0", "name": "mine", "options": {"horizon": -1}}
    with pytest.raises(ValueError, match="cannot build mine: horizon"):
        sweep([spec("mc1", env=TRACE), spec("mc1", env=bad)], tmp_path)
    assert len(mc.load_results(tmp_path)) == 3


@pytest.mark.usefixtures("home")
def test_the_command_counts_runs_and_fails_if_one_did(tmp_path, monkeypatch):
    monkeypatch.setattr("mccoco_gym.bench.sweep.workers.prepare_to_fork", set)
    monkeypatch.setattr("gc.freeze", lambda: None)
    arguments = ["sweep", "sweep.toml", "--out", str(tmp_path / "out")]
    first = CliRunner().invoke(app, arguments)
    assert first.exit_code == 0 and "72 ok (72 new, 0 already stored)" in first.output
    with open("sweep.toml", "a") as file:
        file.write('[[agents]]\nid = "my_module:Leaning"\nname = "a\\u001b[2J"\noptions = { fault = "raise" }\n')
    for new in (24, 1):
        again = CliRunner().invoke(app, arguments)
        assert again.exit_code == 1 and f"95 ok, 1 failed ({new} new" in again.output
        assert "my own fault" in again.output and "\x1b" not in again.output


def test_progress_in_a_log_estimates_the_time_left(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(sweep_progress, "time", type("Clock", (), {"monotonic": lambda: now}))
    reporter = sweep_progress.Reporter(True, total=1000, done=100)
    for seconds, runs in ((50, 100), (10, 100), (1, 1)):
        now += seconds
        reporter.advance(runs)
    assert capsys.readouterr().err.splitlines() == ["200 of 1,000 runs", "300 of 1,000 runs, about 0:01:10 left"]


def test_csv_keeps_text_as_text_and_numbers_exact(tmp_path):
    risky = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "007", "1e5", "3/4", "TRUE", "Mar 1", "SEPT2"]
    plain = ['a,"b"\n=c', "été 法", "marginal", "mc1;=1"]
    agents = [{"id": "mc1", "name": name, "options": {"c": 8 + i}} for i, name in enumerate(risky + plain)]
    frame = sweep(spec(*agents, seeds=1), tmp_path)
    assert CliRunner().invoke(app, ["csv", str(tmp_path), str(tmp_path / "all.csv")]).exit_code == 0
    with open(tmp_path / "all.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["agent_label"] for row in rows] == [f"'{name}" for name in risky] + plain
    assert [float(row["regret"]) for row in rows] == frame["regret"].tolist()
    assert json.loads(rows[0]["ccv"]) == frame["ccv"][0].tolist() and rows[0]["dynamic_regret"] == ""
    with pytest.raises(ValueError, match=r"\.csv file"):
        mc.export_csv(tmp_path, tmp_path / "sweep.json")


def test_csv_replaces_a_file_only_on_request(tmp_path):
    sweep(spec({"id": "mc1"}, seeds=1), tmp_path / "out")
    (path := tmp_path / "notes.csv").write_text("mine")
    line = ["csv", str(tmp_path / "out"), str(path)]
    assert CliRunner().invoke(app, line).exit_code != 0 and path.read_text() == "mine"
    assert CliRunner().invoke(app, [*line, "--overwrite"]).exit_code == 0 and "regret" in path.read_text()


def test_format_version_1_is_read():
    """The folder holds two seeds on ten rounds in which expert 0 costs 0 and violates by 1, and expert 1 costs 1."""
    frame, curves = mc.load_results(VERSION_1), mc.load_curves(VERSION_1)
    assert frame["agent_label"].tolist() == ["uniform"] * 2 + ["broken"] * 2 + ["unfit"] * 2
    assert frame["status"].tolist() == ["ok"] * 2 + ["failed"] * 2 + ["skipped"] * 2
    row = frame.iloc[1]
    assert (row.env_label, row.seed, row.regret, row.max_ccv, row.feasible) == ("two experts", 1, -5, 5, True)
    assert row.comparator.tolist() == [0, 1] and not row.seed_dependent
    np.testing.assert_array_equal(curves["max_ccv"][1], curves["rounds"][1] / 2)


def test_format_version_1_can_be_added_to(tmp_path):
    old = shutil.copytree(VERSION_1, tmp_path / "old")
    sweep(spec("hedge"), old)
    assert len(mc.load_results(old)) == 9
    assert mc.load_results(VERSION_1).dtypes.equals(sweep(spec("hedge"), tmp_path / "new").dtypes)


def test_a_folder_that_cannot_be_trusted_is_refused(tmp_path):
    with pytest.raises(ValueError, match="holds no sweep"):
        mc.load_results(tmp_path)
    out = shutil.copytree(VERSION_1, tmp_path / "out")
    [part, *_] = (out / "runs").iterdir()
    part.write_bytes(part.read_bytes()[:-100])
    with pytest.raises(ValueError, match=f"{part.name}.*Remove it"):
        mc.load_results(out)
    (out / "sweep.json").write_text('{"format": 3}')
    for use in (mc.load_results, lambda out: sweep(spec("mc1"), out)):
        with pytest.raises(ValueError, match="has format 3"):
            use(out)
    assert (out / "sweep.json").read_text() == '{"format": 3}'
