"""What each synthetic adversary claims to be."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import stats

import mccoco_gym as mc
from mccoco_gym.comparator.best_point import best_point
from mccoco_gym.comparator.reader import Passes, Reader
from mccoco_gym.jit.draws import Draws
from tests import small
from tests.reference import convex

CONVEX = ("Lipschitz", "Smooth", "Budget", "OnlineLP", "Shifting", "Drifting", "Knapsack")


@pytest.mark.parametrize("name", ["Experts", "Turncoat", "RareViolations", "Mixture", *CONVEX])
def test_the_default_constraints_are_feasible_and_bind(name):
    env = mc.make_env(f"MCCOCO-{name}-v0")
    problem, (f, _), found = env.problem, small.rounds(env), env.comparator(0)
    x = cp.Variable(problem.dim)
    free = convex.minimum(cp.sum(convex.values(problem.f, f, x)), convex.inside(problem.domain, x))
    assert found.feasible
    assert problem.f.value(f, found.point).sum() > free + 1


@pytest.mark.parametrize("name", ["Experts", "Turncoat", "RareViolations", "Decoy"])
@pytest.mark.parametrize("count", [1, 2, 60])
def test_closed_forms_equal_the_solver(name, count):
    env = small.make(f"MCCOCO-{name}-v0", n_constraints=count)
    (f, g), used = small.rounds(env), env.comparator(0)
    solved, feasible, _ = best_point(Reader(Passes(env.episode(0)), env.episode(0).hindsight))
    assert used.feasible
    assert feasible
    assert not (g @ used.point).any()
    assert f.sum(axis=0) @ used.point == pytest.approx(f.sum(axis=0) @ solved, abs=1e-7)


def test_the_papers_adversaries_as_printed_are_infeasible():
    assert not small.make("MCCOCO-Experts-v0", witness=False).comparator(0).feasible
    assert not small.make("MCCOCO-Smooth-v0", paper=True).comparator(0).feasible


@pytest.mark.parametrize(("n_experts", "count"), [(50, 5), (2, 1), (3, 10), (20, 1), (100, 40)])
def test_only_a_mixture_is_feasible(n_experts, count):
    env = small.make("MCCOCO-Mixture-v0", n_experts=n_experts, n_constraints=count)
    assert (small.rounds(env)[1].max(axis=(0, 1)) > 0.1).all()
    assert env.comparator(0).feasible


def test_the_witness_moves_with_the_seed():
    env = small.make("MCCOCO-Experts-v0")
    assert len({env.comparator(seed).point.argmax() for seed in range(20)}) > 10


def test_turncoats_turn_for_good_and_the_leader_first_on_request():
    f, g = small.rounds(small.make("MCCOCO-Turncoat-v0", 3000, n_experts=6, leader_first=True))
    bad = g.any(axis=1)
    assert (np.diff(bad.astype(int), axis=0) >= 0).all()
    assert np.argsort(-bad.sum(axis=0)).tolist() == np.argsort(f.mean(axis=0)).tolist()


def test_violations_are_as_rare_as_asked():
    g = small.rounds(small.make("MCCOCO-RareViolations-v0", 2000, rate=0.05))[1]
    assert g.any(axis=1).sum() / (2000 * 49) == pytest.approx(0.05, rel=0.1)


def test_online_lp_has_its_phases_and_as_many_signs_up_as_down():
    f = small.rounds(mc.make_env("MCCOCO-OnlineLP-v0", dim=400))[0].mean(axis=1)
    t = np.arange(1, 5001)
    signs = f - np.where((t <= 1500) | ((t >= 2000) & (t <= 3500)) | (t >= 4000), -0.5, 0.5)
    np.testing.assert_allclose(abs(signs), 1, atol=0.35)
    assert np.sign(signs).sum() == 0
    assert abs(np.corrcoef(signs[1:], signs[:-1])[0, 1]) < 0.05


@pytest.mark.parametrize("noise", [0.0, 0.5])
def test_drifting_optima_and_dynamic_regret(noise):
    env = small.make("MCCOCO-Drifting-v0", 12, path_length=7, noise=noise)
    (f, g), x = small.rounds(env), cp.Variable(5)
    limits = [*convex.inside(env.problem.domain, x), convex.values(env.problem.g, g[0], x) <= 0]
    best = sum(convex.minimum(cp.sum_squares(x - row[:5]) / 2, limits) for row in f)
    result = mc.run(env, mc.make_agent("ogd", env), 0)
    assert result.dynamic_regret == pytest.approx(result.total_loss - best, abs=1e-7)
    travelled = np.linalg.norm(np.diff(env.optima(env.episode(0).block(0)), axis=0), axis=1).sum()
    assert env.problem.path_length is None if noise else travelled == pytest.approx(env.problem.path_length) == 7


def test_draws_follow_their_distributions_and_are_uncorrelated():
    draws = Draws(0)
    uniform, other = draws.uniform(0, 1, 2, 100_000)[0], draws.uniform(0, 1, 100_000)
    assert stats.kstest(uniform, "uniform").pvalue > 0.01
    assert stats.kstest(draws.normal(100_001), "norm").pvalue > 0.01
    for pair in ((uniform, other), (uniform[1:], uniform[:-1]), (uniform[8:], uniform[:-8])):
        assert stats.chisquare(np.histogram2d(*pair, bins=16)[0].ravel()).pvalue > 0.001
