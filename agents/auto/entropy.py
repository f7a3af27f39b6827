"""The simplex's own geometry, in which a projection is exponential weighting."""

from mccoco_gym.checks import Array
from mccoco_gym.game.domains.geometry import Geometry, address_of
from mccoco_gym.game.domains.simplex import sample_simplex, span_of_simplex
from mccoco_gym.jit import compiled
from mccoco_gym.jit.vectors import decay, dot, largest, scale, smallest, total

LONGEST_STEP = 2.0
"""Of `reweigh`, in the logarithm of the ratio of two weights."""
LEAST_SHARE = 1e-3
"""This much weight is shared out evenly, so that a coordinate of 0 can grow."""


@compiled
def _softmax(out: Array, z: Array, constants: Array) -> None:
    top = largest(z)
    for i in range(len(out)):
        out[i] = decay(top - z[i])
    scale(out, 1 / total(out))


@compiled
def _times_jacobian(out: Array, z: Array, x: Array, constants: Array) -> None:
    mean = dot(out, x)
    for i in range(len(out)):
        out[i] = x[i] * (out[i] - mean)


def entropic(simplex: Geometry) -> Geometry:
    """Its `project` maximises `z @ x + entropy(x)`. A `Prox` needs nothing else to project on affine rows in it."""
    return simplex._replace(address=address_of((_softmax, _times_jacobian, sample_simplex, span_of_simplex)))


@compiled
def reweigh(x: Array, gradient: Array, rate: float, t: int) -> None:
    """A step of exponentiated gradient (Kivinen and Warmuth, 1997)."""
    least, shared = smallest(gradient), LEAST_SHARE / (t * len(x))
    for i in range(len(x)):
        x[i] = (x[i] + shared) * decay(rate * (gradient[i] - least))
    scale(x, 1 / total(x))


@compiled
def variance(gradient: Array, x: Array) -> float:
    """The gradient's squared length in this geometry, near `x`."""
    mean, result = dot(gradient, x), 0.0
    for i in range(len(x)):
        result += x[i] * (gradient[i] - mean) ** 2
    return result
