"""The general-purpose function families. In each, `a` and `centre` have the length of the point `x`."""

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Domain
from mccoco_gym.game.family import CompiledFamily, Ridge
from mccoco_gym.jit import compiled
from mccoco_gym.jit.vectors import add, dot, squared_distance


@compiled
def _linear(params: Array, x: Array, constants: Array) -> float:
    return dot(x, params)


@compiled
def _add_slope(out: Array, weight: float, params: Array, x: Array, constants: Array) -> None:
    add(out, weight, params)


class Linear(CompiledFamily):
    """`a @ x`, with parameters `a`. On the simplex they are the experts' values.

    >>> Linear().value([[1, 2], [0, -4]], [0.5, 0.5])
    array([ 1.5, -2. ])
    """

    formulas = (_linear, _add_slope)
    is_quadratic = True

    def n_params(self, dim: int) -> int:
        return dim

    def extremes(self, params: Array, domain: Domain) -> tuple[Array, Array]:
        return domain.span(params)


@compiled
def _affine(params: Array, x: Array, constants: Array) -> float:
    return float(dot(x, params) + params[len(x)])


class Affine(CompiledFamily):
    """`a @ x + b`, with parameters `(*a, b)`.

    >>> float(Affine().value([1, 2, -1], [0.5, 0.5]))
    0.5
    """

    formulas = (_affine, _add_slope)
    is_quadratic = True

    def n_params(self, dim: int) -> int:
        return dim + 1

    def extremes(self, params: Array, domain: Domain) -> tuple[Array, Array]:
        low, high = domain.span(params)
        return low + params[..., -1], high + params[..., -1]


@compiled
def _quadratic(params: Array, x: Array, constants: Array) -> float:
    return float(params[len(x)] / 2 * squared_distance(x, params) + params[len(x) + 1])


@compiled
def _add_quadratic_gradient(out: Array, weight: float, params: Array, x: Array, constants: Array) -> None:
    factor = weight * params[len(x)]
    for i in range(len(x)):
        out[i] += factor * (x[i] - params[i])


class Quadratic(CompiledFamily):
    """`weight / 2 * |x - centre|^2 + offset`, with parameters `(*centre, weight, offset)` and weight >= 0.

    >>> float(Quadratic().value([0, 0, 2, -1], [3, 4]))
    24.0
    """

    formulas = (_quadratic, _add_quadratic_gradient)
    is_quadratic = True

    def n_params(self, dim: int) -> int:
        return dim + 2

    def param_range(self, dim: int) -> tuple[Array, Array]:
        low, high = super().param_range(dim)
        low[dim] = 0
        return low, high

    def curvature(self, dim: int) -> int:
        return dim

    def extremes(self, params: Array, domain: Domain) -> tuple[Array, Array]:
        centres, weights, offsets = params[..., :-2], params[..., -2], params[..., -1]
        nearest = ((domain.project_rows(centres) - centres) ** 2).sum(axis=-1)
        farthest = np.maximum(domain.farthest(centres), nearest)
        return weights / 2 * nearest + offsets, weights / 2 * farthest + offsets


@compiled
def _squared_hinge(params: Array, x: Array, constants: Array) -> float:
    return max(_affine(params, x, constants), 0.0) ** 2


@compiled
def _add_hinge_gradient(out: Array, weight: float, params: Array, x: Array, constants: Array) -> None:
    add(out, 2 * weight * max(_affine(params, x, constants), 0.0), params)


class SquaredHinge(CompiledFamily):
    """`max(a @ x + b, 0)^2`, with parameters `(*a, b)`: smooth, and zero on a half-space.

    >>> SquaredHinge().value([[1, 1, 1], [1, 1, -5]], [1, 1])
    array([9., 0.])
    """

    formulas = (_squared_hinge, _add_hinge_gradient)
    ridge = Ridge(power=2, two_sided=False)

    def n_params(self, dim: int) -> int:
        return dim + 1

    def extremes(self, params: Array, domain: Domain) -> tuple[Array, Array]:
        low, high = Affine().extremes(params, domain)
        return np.maximum(low, 0) ** 2, np.maximum(high, 0) ** 2


@compiled
def _absolute_error(params: Array, x: Array, constants: Array) -> float:
    return abs(_affine(params, x, constants))


@compiled
def _add_absolute_gradient(out: Array, weight: float, params: Array, x: Array, constants: Array) -> None:
    add(out, weight * np.sign(_affine(params, x, constants)), params)


class AbsoluteError(CompiledFamily):
    """`abs(a @ x + b)`, with parameters `(*a, b)`. To combine forecasts `a` of an outcome `y`, give `b = -y`.

    >>> float(AbsoluteError().value([100, 120, -115], [0.5, 0.5]))
    5.0
    """

    formulas = (_absolute_error, _add_absolute_gradient)
    ridge = Ridge(power=1, two_sided=True)

    def n_params(self, dim: int) -> int:
        return dim + 1

    def extremes(self, params: Array, domain: Domain) -> tuple[Array, Array]:
        low, high = Affine().extremes(params, domain)
        return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)


@compiled
def _squared_error(params: Array, x: Array, constants: Array) -> float:
    return _affine(params, x, constants) ** 2


@compiled
def _add_squared_gradient(out: Array, weight: float, params: Array, x: Array, constants: Array) -> None:
    add(out, 2 * weight * _affine(params, x, constants), params)


class SquaredError(CompiledFamily):
    """`(a @ x + b)^2`, with parameters `(*a, b)`.

    >>> float(SquaredError().value([100, 120, -115], [0.5, 0.5]))
    25.0
    """

    formulas = (_squared_error, _add_squared_gradient)
    ridge = Ridge(power=2, two_sided=True)

    def n_params(self, dim: int) -> int:
        return dim + 1

    def extremes(self, params: Array, domain: Domain) -> tuple[Array, Array]:
        low, high = AbsoluteError().extremes(params, domain)
        return low**2, high**2
