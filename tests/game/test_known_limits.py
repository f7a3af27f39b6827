"""Bounded simplices and polytopes against CVXPY, SciPy and the optimality conditions."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.stats import ks_2samp

import mccoco_gym as mc
from mccoco_gym.jit import Kernel
from tests.reference import convex, polytopes


@Kernel
def _tangents(geometry, out, z, x):
    for i in range(len(out)):
        geometry.tangent(out[i], z, x)


def jacobian(domain, z):
    out = np.eye(domain.dim)
    _tangents(domain.geometry, out, z, domain.project(z))
    return out


@pytest.fixture(scope="module", params=[(kind, dim) for kind in polytopes.KINDS for dim in (2, 6, 20)], ids=str)
def domain(request):
    kind, dim = request.param
    return polytopes.random_domain(np.random.default_rng([dim, polytopes.KINDS.index(kind)]), kind, dim)


def test_projection_matches_a_general_solver(domain):
    z, x = domain.centre + np.random.default_rng(0).normal(size=domain.dim), cp.Variable(domain.dim)
    distance = convex.minimum(cp.sum_squares(x - z), polytopes.inside(domain, x))
    assert ((domain.project(z) - z) ** 2).sum() == pytest.approx(distance, abs=1e-6)


def test_projections_from_any_distance_meet_the_optimality_conditions(domain):
    rng, (A, b) = np.random.default_rng(1), polytopes.all_rows(domain)
    offsets = rng.normal(size=(8, 4, domain.dim)) * 10.0 ** np.array([-2, 0, 0, 1, 6, 12, 100, 300])[:, None, None]
    targets = np.vstack([domain.centre + offsets.reshape(32, -1), np.round(offsets[1]), 1e12 * A[:4]])
    for z, x in zip(targets, domain.project_rows(targets), strict=True):
        assert domain.contains(x) and (A @ x - b).max() <= 1e-11
        assert (domain.low <= x).all() and (x <= domain.high).all()
        normals = np.vstack([A[A @ x - b > -1e-10], np.zeros(domain.dim)])
        assert nnls(normals.T, (z - x) / max(abs(z - x).max(), 1), maxiter=10_000)[1] <= 1e-10


def test_spans_and_sizes_match_linear_programs(domain):
    rng, axis = np.random.default_rng(2), np.eye(domain.dim)[-1]
    for slope in (rng.normal(size=domain.dim), polytopes.all_rows(domain)[0][0], axis):
        ends = -polytopes.greatest(domain, -slope), polytopes.greatest(domain, slope)
        assert domain.span(slope) == pytest.approx(ends, abs=1e-8)
    assert (domain.low[-1], domain.high[-1]) == pytest.approx(ends, abs=1e-8)
    corners = domain.project_rows(1e9 * rng.normal(size=(60, domain.dim)))
    squares = ((corners[:, None] - corners) ** 2).sum(axis=-1)
    assert (squares.max(axis=1) <= domain.farthest(corners) + 1e-11).all()
    assert squares.max() - 1e-11 <= domain.diameter**2 <= 4 * squares.max() * np.sqrt(domain.dim)


def test_the_tangent_is_the_derivative_of_the_projection(domain):
    z, steps = domain.centre + 0.3 * np.random.default_rng(3).normal(size=domain.dim), 1e-6 * np.eye(domain.dim)
    differences = (domain.project_rows(z + steps) - domain.project_rows(z - steps)) / 2e-6
    np.testing.assert_allclose(jacobian(domain, z), differences, atol=1e-6)


def test_the_tangent_at_the_centre_keeps_exactly_the_affine_hull(domain):
    corners = domain.project_rows(1e3 * np.random.default_rng(4).normal(size=(300, domain.dim)))
    points = np.vstack([corners, domain.sample(30, 0)])
    assert polytopes.violation(domain, np.vstack([points, domain.centre])) <= 1e-11
    _, spreads, directions = np.linalg.svd(points - domain.centre, full_matrices=False)
    hull = directions[spreads > 1e-8]
    np.testing.assert_allclose(jacobian(domain, domain.centre), hull.T @ hull, atol=1e-8)
    planes = np.vstack([domain.equalities().A, np.eye(domain.dim)[domain.low == domain.high]])
    assert np.linalg.matrix_rank(planes / np.linalg.norm(planes, axis=1, keepdims=True)) == domain.dim - len(hull)


def test_running_scales_are_the_exact_extremes(domain):
    rng = np.random.default_rng(5)
    f, g = rng.normal(size=(60, domain.dim)), rng.normal(size=(60, 2, domain.dim + 1))
    agent = mc.make_agent("drift-plus-penalty", mc.Problem(domain, 60, 2, g=mc.Affine()))
    for t in range(60):
        agent.observe({"f": f[t], "g": g[t]})
    lows, highs = np.dstack([np.array(domain.span(f))[..., None], mc.Affine().extremes(g, domain)])
    np.testing.assert_allclose(agent.state()["scales.extremes"], [lows.min(axis=0), highs.max(axis=0)], atol=1e-12)


def test_a_domain_is_rebuilt_from_its_arguments(domain):
    for copy in (
        pickle.loads(pickle.dumps(domain)),
        type(domain)(**json.loads(json.dumps(domain.arguments(), allow_nan=False))),
    ):
        assert copy == domain and hash(copy) == hash(domain)
        np.testing.assert_array_equal(copy.sample(2, 0), domain.sample(2, 0))


@pytest.mark.parametrize(("low", "high"), [(0.1, 1), (0, 0.3), ([0.2, 0, 0, 0.05], [0.3, 0.9, 0.5, 0.1])])
def test_samples_are_uniform(low, high):
    whole = np.random.default_rng(0).dirichlet(np.ones(4), 400_000)
    kept = whole[((whole >= low) & (whole <= high)).all(axis=1)]
    for domain in (mc.Simplex(4, low, high), mc.Polytope(low=low, high=high, A_eq=[[1, 1, 1, 1]], b_eq=1)):
        assert ks_2samp(domain.sample(3000, 0), kept).pvalue.min() > 1e-3


def test_bounds_that_cut_nothing_give_the_plain_simplex():
    for plain in (mc.Simplex(3, low=0, high=1), mc.Simplex(3, [-1, None, 0], np.inf)):
        assert (plain, repr(plain), plain.arguments()) == (mc.Simplex(3), "Simplex(3)", {"n": 3})
        assert mc.Problem(plain, 5, 1).is_experts
    bounded = mc.Problem(mc.Simplex(3, low=0.1), 5, 1)
    assert not (bounded.is_experts or bounded.game.f.form.by_entry or bounded.game.g.form.by_entry)
    assert bounded.domain.diameter == pytest.approx(0.7 * 2**0.5)


@pytest.mark.parametrize(
    ("build", "point"),
    [
        (lambda: mc.Simplex(10, low=0.1), [0.1] * 10),
        (lambda: mc.Simplex(3, high=1 / 3), [1 / 3] * 3),
        (lambda: mc.Simplex(3, [0.1, 0.2, 0], [0.1, 0.2, 1]), [0.1, 0.2, 0.7]),
        (lambda: mc.Polytope([[1, 1]], 0, low=0), [0, 0]),
        (lambda: mc.Polytope([[1, 0], [0, 1], [-1, -1]], [0, 0, 0]), [0, 0]),
        (lambda: mc.Polytope(A_eq=[[1, 1], [1, -1]], b_eq=[0.3, 0.1]), [0.2, 0.1]),
        (lambda: mc.Polytope(low=[1, 2], high=[1, 2]), [1, 2]),
    ],
)
def test_a_single_point(build, point):
    domain = build()
    assert domain.diameter == 0 and not jacobian(domain, domain.centre).any()
    for x in (domain.centre, domain.project(np.arange(domain.dim) * 1e12), domain.sample(1, 0)[0]):
        np.testing.assert_allclose(x, point, atol=1e-15)


@pytest.mark.parametrize(("units", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e6), (np.geomspace(1e-4, 1e4, 5), 0)])
@pytest.mark.parametrize("kind", ["no box", "implied"])
def test_a_polytope_in_other_units(kind, units, shift):
    rng = np.random.default_rng(6)
    given, slopes = polytopes.random_arguments(rng, kind, 5), rng.normal(size=(20, 5))
    A, bounds = given["A"] / units, {name: given[name] * units + shift for name in ("low", "high") if name in given}
    usual, other = mc.Polytope(**given), mc.Polytope(A, given["b"] + A.sum(axis=1) * shift, **bounds)
    np.testing.assert_allclose((other.centre - shift) / units, usual.centre, atol=1e-7)
    np.testing.assert_allclose(other.span(slopes / units) - (slopes * shift).sum(axis=1), usual.span(slopes), atol=1e-7)
    points = other.project_rows(other.centre + other.diameter * slopes * np.geomspace(0.01, 1e12, 20)[:, None])
    assert all(map(other.contains, points)) and polytopes.violation(usual, (points - shift) / units) < 1e-7


@pytest.mark.parametrize("angle", [1e-4, 1e-8, 1e-11, 1e-12, 1e-15])
def test_a_thin_wedge_holds_its_own_points(angle):
    wedge = mc.Polytope([[1, -1], [-1 - angle, 1]], 0, low=-3, high=1)
    points = np.vstack([wedge.centre, wedge.sample(5, 0), wedge.project_rows(np.array([[-9.0, 1], [1e12, 0], [0, 1]]))])
    assert all(map(wedge.contains, points)) and polytopes.violation(wedge, points) < 1e-10


@pytest.mark.parametrize("seed", [124, 384, 668, 804])
def test_many_rows_through_one_corner_of_the_cube_are_not_taken_for_a_conflict(seed):
    rng = np.random.default_rng([seed, 5])
    corner = polytopes.random_domain(rng, "integer", int(rng.choice([3, 8, 20, 30])))
    assert corner.diameter == 0 and polytopes.violation(corner, corner.centre) < 1e-12


def test_threads_share_a_polytope():
    rng = np.random.default_rng(7)
    domain, targets = polytopes.random_domain(rng, "general", 20), rng.normal(size=(4, 200, 20))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(domain.project_rows, targets)), domain.project_rows(targets))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: mc.Simplex(3, low=0.4), "empty: low sums to 1.2;"),
        (lambda: mc.Simplex(3, high=0.3), "empty: high sums to 0.9;"),
        (lambda: mc.Simplex(2, high=[1, -1]), "empty: high is -1 at index 1"),
        (lambda: mc.Simplex(2, [0, 0.6], 0.5), "low exceeds high at index 1"),
        (lambda: mc.Simplex(3, low=[0, 0]), "low must be one number or 3"),
        (lambda: mc.Simplex(3, high=np.nan), "high must hold numbers"),
        (lambda: mc.Polytope([[1, 0], [0, 1], [-1, 0]], [1, 5, -2]), r"empty: no point meets all of A\[0\], A\[2\];"),
        (lambda: mc.Polytope([[1, 0, 1]], 1, low=0.6, high=1), r"all of A\[0\], low\[0\], low\[2\];"),
        (lambda: mc.Polytope([[1, 1]], 1 - 1e-8, low=0, A_eq=[[1, 1]], b_eq=1), r"all of A\[0\], A_eq\[0\];"),
        (lambda: mc.Polytope([[0, 0]], -1, 0, 1), r"A\[0\] is all 0"),
        (lambda: mc.Polytope([[1, 0]], 1, low=0), r"unbounded: x\[1\] can grow"),
        (lambda: mc.Polytope([[1, -1], [-1, 1]], 1, high=5), r"unbounded: x\[0\] can fall"),
        (lambda: mc.Polytope(None, None, 0, 1), "dimension is unknown"),
        (lambda: mc.Polytope([1, 1], 1, 0), "A must be a matrix"),
        (lambda: mc.Polytope([[1, 1]], [1, 2], 0), "b must have one number for each of the 1 rows"),
        (lambda: mc.Polytope([[1, np.nan]], 1, 0), "A must be finite"),
        (lambda: mc.Polytope([[1, 1]], 1, 0, A_eq=[[1]], b_eq=1), "A_eq must have 2 columns"),
        (lambda: mc.Polytope(np.ones((1, 501)), 1, 0), "dimension must be a whole number from 1 to 500"),
        (lambda: mc.Polytope(np.ones((501, 100)), 1, 0), "entries in A and A_eq"),
    ],
)
def test_refusals_give_the_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()
