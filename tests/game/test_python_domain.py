"""A domain written in Python against the built-in domain of the same set."""

import pickle

import numpy as np
import pytest

import mccoco_gym as mc
from tests.game.test_known_limits import jacobian

SLIVER = [[-1, 1], [2, -3], [3, -2]], [0, 0, 1]
"""A triangle whose coordinates all have their extremes on one side."""
TWINS = {
    "ball": lambda: mc.Ball(3, 2),
    "simplex": lambda: mc.Simplex(3, low=0.1),
    "sliver": lambda: mc.Polytope(*SLIVER),
    "point": lambda: mc.Polytope(low=[1, 2], high=[1, 2]),
}


def disc(z):
    return z / max(1, np.linalg.norm(z))


@pytest.mark.parametrize("name", TWINS)
def test_all_is_derived_from_the_projection(name):
    twin, rng = TWINS[name](), np.random.default_rng(0)
    own, slopes = mc.PythonDomain(twin.project, twin.low - 1000, twin.high + 1), rng.normal(size=(10, twin.dim))
    np.testing.assert_allclose([own.low, own.high], [twin.low, twin.high], atol=1e-5)
    np.testing.assert_allclose(own.span(slopes), twin.span(slopes), atol=1e-8)
    assert twin.diameter / 2 <= own.diameter <= 2 * twin.diameter
    np.testing.assert_allclose(jacobian(own, own.centre), jacobian(twin, twin.centre), atol=1e-8)
    for z in twin.centre + slopes:
        np.testing.assert_allclose(jacobian(own, z), jacobian(twin, z), atol=1e-7)
    points = own.sample(50, 0)
    assert all(map(twin.contains, points)) and (np.ptp(points, axis=0) >= (twin.high - twin.low) / 2).all()


def test_it_pickles_and_compares_by_its_function():
    own = mc.PythonDomain(disc, [-1, -1], 1, centre=[0, 0], diameter=2)
    assert pickle.loads(pickle.dumps(own)) == own != mc.PythonDomain(lambda z: disc(z), [-1, -1], 1, [0, 0], 2)
    assert (own.diameter, own.centre.tolist(), own.is_polyhedral) == (2, [0, 0], False)


def test_a_projection_may_write_to_its_argument():
    own, z = mc.PythonDomain(lambda z: np.clip(z, 0, 1, out=z), [0, 0], 1), np.array([2.0, -1.0])
    assert (own.project(z).tolist(), z.tolist()) == ([1, 0], [2, -1])


@pytest.mark.parametrize(
    ("project", "options", "message"),
    [
        (None, {}, "project must be a function"),
        (lambda z: z[:1], {}, r"must have shape \(2,\)"),
        (lambda z: z * np.nan, {}, "must be finite"),
        (lambda z: z, {}, "outside low and high"),
        (np.tanh, {}, "moves its own answer"),
        (lambda z: z / max(1, abs(z).sum()), {}, "nearest point in Euclidean distance"),
        (lambda z: np.where(z > 0, 1.0, -1.0), {}, "must be convex"),
        (disc, {"diameter": 1}, "has points 2 apart"),
        (disc, {"centre": [1, 0]}, "on its edge"),
    ],
)
def test_a_wrong_description_is_refused(project, options, message):
    with pytest.raises(ValueError, match=message):
        mc.PythonDomain(project, [-1, -1], 1, **options)
