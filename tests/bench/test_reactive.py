"""Comparisons, sweeps and reports where each agent has its own rounds, and the floors beside the scores."""

import json

import gymnasium as gym
import numpy as np
import pytest

import mccoco_gym as mc
from mccoco_gym.bench.display.numbers import number_text, spread_text
from mccoco_gym.bench.report import tables
from mccoco_gym.bench.report.samples import samples, scaled_means
from tests import small
from tests.reacting import BUILT_IN, Grudge, Leaning

POINTS = {"on b": [0.1, 0.8, 0.1], "on c": [0.0, 0.2, 0.8], "bold": [0.6, 0.2, 0.2]}
SEEDS = 6
HUNT = {"n_experts": 4, "n_constraints": 2, "horizon": 40}


def compared(**options):
    env = Grudge()
    return mc.compare(env, {label: Leaning(env, point) for label, point in POINTS.items()}, SEEDS, **options)


def paid(run):
    return (run.f * run.actions).sum()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    agents = [{"id": Leaning, "name": name, "options": {"point": point}} for name, point in POINTS.items()]
    mc.sweep({"seeds": SEEDS, "envs": [{"id": Grudge}], "agents": agents}, out, metrics={"paid": paid}, progress=False)
    return out


def cells(text, first):
    return next(line for line in text.splitlines() if line.startswith(first))[len(first) :].split()


def test_a_metric_reads_its_own_agents_rounds_even_later():
    kept = []
    comparison = compared(metrics={"paid": paid, "kept": lambda run: kept.append(run) or 0})
    for run, measures in comparison.measures.items():
        assert measures.values["paid"] == pytest.approx(run.total_loss)
    for run in kept:
        assert (run.env.rounds(run.seed, 0, 20)[0] * run.actions).sum() == pytest.approx(run.total_loss)


def test_a_sweep_and_a_comparison_equal_single_runs(folder):
    rows, comparison = mc.load_results(folder), compared()
    assert rows["reactive"].all()
    assert len(rows) == 3 * SEEDS
    for row in rows.itertuples():
        alone = mc.run(env := Grudge(), Leaning(env, POINTS[row.agent_label]), row.seed)
        for name in ("regret", "feasible", "prices", "comparator", "f_scale", "g_scale"):
            np.testing.assert_equal(getattr(row, name), getattr(alone, name))
            np.testing.assert_equal(getattr(comparison.results[row.agent_label][row.seed], name), getattr(alone, name))
        assert row.paid == pytest.approx(alone.total_loss)


def test_a_comparison_shows_each_agents_prices_and_feasibility(tmp_path):
    comparison = compared()
    groups, text = comparison.groups(), comparison.table()
    assert not groups[False]["on b"]
    assert 0 < len(groups[False]["bold"]) < SEEDS
    prices = {label: spread_text([run.prices[0] for run in runs]) for label, runs in groups[True].items()}
    assert len(set(prices.values())) == 3
    for label, price in prices.items():
        assert cells(text.partition("heat price")[2], label)[:3] == price.split()
    assert "may cover different seeds" in text
    comparison.plot(tmp_path / "curves.png")
    assert (tmp_path / "curves.png").stat().st_size


def test_differences_cover_the_seeds_of_one_feasibility_for_both(folder):
    rows = mc.load_results(folder).set_index(["agent_label", "seed"], drop=False).rename_axis([None, None])
    bold, other = rows.loc["bold"], rows.loc["on b"]
    found = mc.paired_differences(rows, "on b").set_index("agent_label").loc["bold"]
    assert found["seeds"] == bold["feasible"].sum() < SEEDS
    assert found["regret"] == pytest.approx((bold["regret"] - other["regret"])[bold["feasible"]].mean())


def test_a_report_has_each_agents_prices_and_comparator_on_one_scale(folder):
    group = [sample for sample in samples(mc.load_results(folder)) if sample.feasible]
    _, prices = tables.limit_tables(group)
    assert len({row["heat price"] for row in prices.rows}) == 3
    best = {row["coordinate"]: row for row in tables.comparator_table(group).rows}
    assert (best["c"]["on b, seed 0"], best["b"]["on b, seed 0"], best["b"]["on c, seed 0"]) == ("1", "0", "1")
    assert scaled_means(group, "excess")[:, 0] == pytest.approx(np.array([0.1 * 1.9, 0, 0.6 * 6.4]) * 20 / 6.4)
    page = mc.report(folder).read_text()
    assert "on the same seeds" in page
    assert "on the same episodes" not in page


def test_a_sweep_keeps_runs_apart_and_replays_an_edited_reply(tmp_path):
    def swept(cost):
        class Careless(mc.ReactiveAdversary):
            def __init__(self):
                super().__init__(mc.Problem(mc.Simplex(2), 5, 1))
                self.replies = 0

            def respond(self, t, x, rng):
                self.replies += 1
                return [cost * self.replies] * 2, [[0, 0]]

        spec = {"seeds": 2, "envs": [{"id": Careless}], "agents": ["uniform", "random"]}
        return mc.sweep(spec, tmp_path, progress=False)

    first = swept(1)
    assert first["total_loss"].tolist() == pytest.approx([15] * 4)
    assert swept(1)["finished"].equals(first["finished"])
    assert swept(2)["total_loss"].tolist() == pytest.approx([30] * 4)


@pytest.mark.parametrize("id", [*BUILT_IN, "MCCOCO-Coins-v0"])
def test_floors_reach_tables_records_and_stored_rows(id, tmp_path):
    env = small.make(id)
    floors, comparison = env.proved_floors(), mc.compare(env, ["uniform", "random"], 2)
    for record in json.loads(json.dumps(comparison.records())):
        assert (record["floors"], record["floors_are_means"]) == (floors, env.floors_are_means)
    spec = {"seeds": 2, "envs": [{"id": id, "options": small.options(id)}], "agents": ["uniform", "random"]}
    rows = mc.sweep(spec, tmp_path, progress=False)
    assert rows.filter(like="_floor").iloc[0].dropna().to_dict() == {f"{name}_floor": floors[name] for name in floors}
    for text in (comparison.table(), tables.score_table(samples(rows), []).text()):
        assert ("proved floor" in text) == bool(floors)
        assert ("only as a mean" in text) == env.floors_are_means
        if floors:
            assert sorted(set(cells(text, "proved floor")) - {"-"}) == sorted(set(map(number_text, floors.values())))


def test_a_floor_stands_under_the_score_that_it_bounds(tmp_path):
    envs = [{"id": "MCCOCO-Hunt-v0", "options": HUNT}, {"id": "MCCOCO-Lure-v0", "options": {"horizon": 40}}]
    rows = mc.sweep({"seeds": 1, "envs": envs, "agents": ["uniform"]}, tmp_path, progress=False)
    (agent, floor), (lured, lure_floor) = (tables.score_table([sample], []).rows for sample in samples(rows))
    assert floor == {"agent": "proved floor", "max CCV": "0.5417", "total CCV": "1.083"}
    assert agent["total CCV"] == number_text(rows["total_ccv"][0])
    assert (lured["regret or excess"], lure_floor["regret or excess"]) == ("10", "5")


def test_a_run_that_is_cut_short_has_no_floor():
    comparison = mc.compare(gym.wrappers.TimeLimit(mc.make_env("MCCOCO-Hunt-v0", **HUNT), 2), ["uniform"], 1)
    assert "floor" not in comparison.table()
    assert comparison.records()[0]["floors"] == {}


def test_a_floor_of_an_unknown_score_is_refused():
    class Misspelt(Grudge):
        def proved_floors(self):
            return {"regrets": 1}

    with pytest.raises(ValueError, match="Did you mean 'regret'"):
        mc.compare(Misspelt(), ["uniform"])
