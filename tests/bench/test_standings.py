"""The leaderboard's arithmetic, on rows whose scores are simple to work out."""

import math

import numpy as np
import pandas as pd
import pytest

from benchmarks.targets import targets
from mccoco_gym.bench import suite
from mccoco_gym.bench.leaderboard import tables as leaderboard_tables
from mccoco_gym.bench.leaderboard.standings import Standings

CASES = suite.cases(["experts", "knapsack"])


def row(case, agent, score=1.0, seed=0, **changes):
    """A run whose score is all excess, on the second of two constraints with different scales."""
    return {
        "env_label": case,
        "agent": agent,
        "agent_label": agent,
        "seed": seed,
        "status": "ok",
        "regret": -7.0,
        "excess": np.array([50 * (score - 1), 2 * (score - 1)]),
        "f_scale": 4.0,
        "g_scale": np.array([100.0, 2.0]),
        "feasible": True,
        "benchmark": "average" if case.startswith("knapsack") else "pointwise",
        "seed_dependent": True,
        "ignores_benchmark": False,
        "message": "",
    } | changes


def standings(rows, tuned=None):
    return Standings.of(CASES, pd.DataFrame(rows), tuned and pd.DataFrame(tuned))


def table(scores):
    return [row(case, agent, score) for case, some in scores.items() for agent, score in some.items()]


def test_each_run_is_scored_before_seeds_are_averaged():
    [cell] = standings([row("experts/base", "a", 4, regret=8.0), row("experts/base", "a", 2, 1, regret=-800.0)]).cells
    assert (cell.score, cell.regret, cell.excess) == (4, 1, 2)


def test_infeasible_episodes_of_a_case_are_kept_apart():
    found = standings([row("experts/base", "a", 3), row("experts/base", "a", 900, 1, feasible=False)])
    assert [found.ranking(group)[0].score for group in ("pointwise", "infeasible")] == pytest.approx([3, 900])
    assert found.ranking("average") == []


def test_ranks_go_by_the_geometric_mean_and_need_every_case():
    scores = {
        "experts/base": {"mc3": 1, "a": 12, "b": 12, "c": 13, "partial": 1},
        "experts/wide": {"mc3": 100, "a": 12, "b": 12, "c": 13},
        "experts/growth": {"a": 1e6},
    }
    ranking = standings([*table(scores), row("experts/wide", "partial", status="skipped")]).ranking("pointwise")
    assert [(each.entry, each.rank) for each in ranking] == [
        ("mc3", 1),
        ("a", 2),
        ("b", 2),
        ("c", 4),
        ("partial", None),
    ]
    assert (ranking[1].over_rival, ranking[1].worst) == pytest.approx((1.2, 12))


def measured():
    scores = {
        "experts/base": {"mc3": 10, "recoo": 20, "uniform": 1, "mine": 2},
        "experts/long": {"mc3": 30, "recoo": 5, "mine": 4},
        "experts/wide": {"mc3": 4, "mine": 6},
        "experts/growth": {"mine": 8},
        "knapsack/base": {"mc3": 8, "mine": 3},
        "knapsack/long": {"mc3": 8, "mine": 12},
        "knapsack/growth": {"mine": 48},
    }
    spoilt = [row("knapsack/wide", agent, score, feasible=False) for agent, score in (("mc3", 10), ("mine", 30))]
    return table(scores) + spoilt


def test_targets():
    tuned = table({"experts/base": {"mc3": 8, "recoo": 4}, "knapsack/base": {"mc3": 24}})
    found = standings(measured(), [each | {"agent_label": each["agent"] + "(x=1)"} for each in tuned])
    assert found.challengers == ["mine"]
    verdicts = targets(found, "mine")
    assert [each.value for each in verdicts] == pytest.approx([0.4, 0.75, 1.5, 3, math.sqrt(2 / 4 * 3 / 8), 1])
    assert [each.met for each in verdicts] == [True, False, False, False, True, False]
    assert verdicts[3].worst[0] == "knapsack/wide (infeasible)"
    assert found.slopes("mine")["experts"].value == pytest.approx(0.5)
    lost = leaderboard_tables.losses(found, "mine").rows
    assert [each["case"] for each in lost] == ["knapsack/wide", "experts/wide", "knapsack/long"]


@pytest.mark.parametrize("status", ["failed", "skipped"])
def test_a_case_that_was_not_finished_cannot_help_to_meet_a_target(status):
    found = standings([*measured(), row("experts/long", "mine", seed=1, status=status)])
    first = targets(found, "mine")[0]
    assert (first.value, first.missing, first.met) == (pytest.approx(0.2), 1, False)
    assert len(found.failures) == (status == "failed")


def test_linear_growth_from_a_score_near_1_is_not_called_sublinear():
    horizons = {case.name: case.options["horizon"] for case in CASES if case.scenario == "experts"}
    found = standings(table({name: {"mc3": 2, "mine": 1 + horizon / 500} for name, horizon in horizons.items()}))
    slope = targets(found, "mine")[-1]
    assert slope.value == pytest.approx(math.log(65 / 5) / math.log(16))
    assert not slope.met


def test_the_profile_holds_feasible_cases_by_challenge():
    profile = {name: [each.case.name for each in some] for name, some in standings(measured()).profile().items()}
    assert profile == {
        "average limits": ["knapsack/base", "knapsack/long"],
        "long horizon": ["experts/long", "knapsack/long"],
        "many constraints": ["experts/wide"],
    }


def test_the_headline_has_a_row_for_the_rivals():
    rows = {each["agent"]: each for each in leaderboard_tables.headline(standings(measured())).rows}
    assert rows["the rival of each case"]["pointwise (3 cases)"] == "5.85 (0.00, 4.85)"
    assert rows["recoo"]["pointwise (3 cases)"] == "10.0 (0.00, 9.00), on 2"


def test_entries_on_a_reactive_case_are_ranked_on_the_same_seeds():
    rows = [row("experts/base", agent, seed=seed, reactive=True) for agent in ("mc1", "mine") for seed in (0, 1)]
    rows[-1]["feasible"] = False
    seeds = [[cell.seeds for cell in contest.cells.values()] for contest in standings(rows).contests()]
    assert seeds == [[(0,), (0,)], [(1,), (1,)]]


def test_scales_that_depend_on_the_entry_are_not_ranked():
    rows = [row("experts/base", agent, reactive=True, f_scale=scale) for agent, scale in (("mc1", 1.0), ("mine", 2.0))]
    with pytest.raises(ValueError, match="declare ranges or scales"):
        standings(rows)
