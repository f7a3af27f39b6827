"""Projections against a solver, gradients against finite differences, and the frozen `Problem`."""

import pickle

import cvxpy as cp
import numpy as np
import pytest

import mccoco_gym as mc
from mccoco_gym.jit.draws import Draws
from mccoco_gym.jit.vectors import decay
from tests.reference import convex, plain


def test_decay_is_the_exponential_to_its_stated_precision():
    for x in np.concatenate([np.linspace(-700, 599.9, 3001), np.random.default_rng(0).uniform(-1, 1, 3000)]):
        assert abs(decay(x) / np.exp(-x) - 1) <= (2 + abs(x)) * 2e-16
    assert [decay(x) for x in (0.0, 600.0, np.inf)] == [1, 0, 0]


def test_a_permutation_has_no_ties_for_the_sort_to_break():
    assert len(np.unique(Draws(3).uniform(0, 1, 500_000))) == 500_000


@pytest.mark.parametrize("kind", convex.DOMAINS)
@pytest.mark.parametrize("dim", [1, 2, 7])
def test_projection_is_the_nearest_point(kind, dim):
    rng = np.random.default_rng(dim)
    domain, x = convex.random_domain(rng, kind, dim), cp.Variable(dim)
    z = 2 * rng.normal(size=dim)
    distance = convex.minimum(cp.sum_squares(x - z), convex.inside(domain, x))
    assert ((domain.project(z) - z) ** 2).sum() == pytest.approx(distance, abs=1e-8)
    for z in rng.normal(size=(100, dim)) * 10.0 ** rng.integers(-12, 100, (100, 1)):
        np.testing.assert_allclose(domain.project(z), plain.project(domain, z), atol=1e-12)
    assert not np.shares_memory(domain.project(domain.centre), domain.centre)


def test_the_simplex_keeps_its_digits_far_from_the_origin():
    np.testing.assert_array_equal(mc.Simplex(3).project(2.0**50 + np.array([0.5, 0, -1])), [0.75, 0.25, 0])


@pytest.mark.parametrize(("domain", "variance"), [(mc.Simplex(3), 1 / 18), (mc.Ball(3, 2), 4 / 5), (mc.Box(0, [6]), 3)])
def test_samples_are_uniform(domain, variance):
    points = domain.sample(20_000, 0)
    np.testing.assert_allclose(points.mean(axis=0), domain.centre, atol=0.03 * variance**0.5)
    np.testing.assert_allclose(points.var(axis=0), variance, rtol=0.04)


@pytest.mark.parametrize("name", convex.FAMILIES)
@pytest.mark.parametrize("kind", convex.DOMAINS)
def test_values_gradients_and_extremes(name, kind):
    rng, family = np.random.default_rng(0), convex.FAMILIES[name]
    domain = convex.random_domain(rng, kind, 2)
    [x] = domain.sample(1, 0)
    params = convex.random_params(rng, family, (4,), x, -0.5)
    np.testing.assert_allclose(family.value(params, x), plain.evaluate(family, params, x)[0], atol=1e-12)
    slopes = [(family.value(params, x + step) - family.value(params, x - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(family.gradient(params, x), np.transpose(slopes), atol=1e-7)
    points = domain.project_rows(domain.centre + 2 * (domain.sample(3000, 1) - domain.centre))
    values = np.array([plain.evaluate(family, params, point)[0] for point in points])
    low, high = family.extremes(params, domain)
    np.testing.assert_allclose([low, high], [values.min(axis=0), values.max(axis=0)], atol=0.02)


def test_a_problem_is_frozen_and_pickles():
    problem = mc.Problem(mc.Simplex(2), 5, 2, f_range=(3, 3), g_range=[(-4, 1), (0, 0)])
    assert (problem.f_scale, problem.g_scale.tolist()) == (1, [4, 1])
    with pytest.raises(AttributeError, match="frozen"):
        problem.horizon = 6
    with pytest.raises(ValueError, match="read-only"):
        problem.g_scale[0] = 2
    assert pickle.loads(pickle.dumps(problem)) == problem != problem.replace(horizon=6)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: mc.Box([0, 2], [1, 1]), "low exceeds high at index 1"),
        (lambda: mc.Box([0, 0], [1, 1, 1]), "one length"),
        (lambda: mc.Ball(2, -1), "radius"),
        (lambda: mc.Simplex(2).project([np.nan, 0]), "x must be finite"),
        (lambda: mc.Affine().value([1, 2], [1, 2]), "takes 3 parameters"),
        (lambda: mc.Problem("simplex", 5, 1), "domain must"),
        (lambda: mc.Problem(mc.Ball(1), 5, 1, g_range=(1, 0)), "g_range must"),
        (lambda: mc.Problem(mc.Ball(1), 5, 1, benchmark="averge"), "Did you mean 'average'"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(ValueError, match=message):
        build()
