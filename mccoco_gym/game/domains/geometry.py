"""A domain as compiled code sees it."""

import math
from typing import Any, NamedTuple

from mccoco_gym.checks import Array
from mccoco_gym.jit import call, compiled, expect_input, expect_output, pointer, record, view
from mccoco_gym.jit.vectors import copy, is_finite, squared_distance

_PROJECT, _TANGENT, _SAMPLE, _SPAN, _SPAN_BEYOND = range(5)
_project: Any = None
_tangent: Any = None
_sample: Any = None
_span: Any = None


def _serve(job: int, constants: Any, n_constants: int, out: Any, z: Any, x: Any, dim: int, n: int, p: int) -> float:
    """The function behind a domain's pointer; each domain binds its own four formulas."""
    fixed = view(constants, (n_constants,))
    if job == _PROJECT:
        _project(view(out, (dim,)), view(z, (dim,)), fixed)
    elif job == _TANGENT:
        _tangent(view(out, (dim,)), view(z, (dim,)), view(x, (dim,)), fixed)
    elif job == _SAMPLE:
        _sample(view(out, (dim,)), n, fixed)
    else:
        for k, row in enumerate(view(z, (n, p))):
            seen = (math.inf, -math.inf) if job == _SPAN else (out[k], x[k])
            out[k], x[k] = _span(row[:dim], seen, fixed)
    return 0.0


def address_of(formulas: tuple[Any, Any, Any, Any]) -> int:
    """The pointer that serves a domain's `formulas`."""
    names = ("_project", "_tangent", "_sample", "_span")
    return pointer(_serve, "int array int array array array int int int", **dict(zip(names, formulas, strict=True)))


@compiled
def _ask(domain: Any, job: int, out: Array, z: Array, x: Array, n: int) -> None:
    call(domain.address, (job, domain.constants, len(domain.constants), out, z, x, domain.dim, n, z.shape[-1]))


@record
class Geometry(NamedTuple):
    """A domain's formulas and sizes."""

    address: Any
    """An integer, unless the domain is written in Python."""
    constants: Array
    dim: int
    diameter: float
    tolerance: float

    def project(self, out: Array, z: Array) -> None:
        """The nearest point to `z`; `out` may be `z`."""
        expect_output(out, (self.dim,), "out of project")
        expect_input(z, (self.dim,), "z of project")
        _ask(self, _PROJECT, out, z, z, 0)

    def tangent(self, out: Array, z: Array, x: Array) -> None:
        """Multiply `out` by the derivative of the projection at `z`, whose projection is `x`."""
        expect_output(out, (self.dim,), "out of tangent")
        expect_input(z, (self.dim,), "z of tangent")
        expect_input(x, (self.dim,), "x of tangent")
        _ask(self, _TANGENT, out, z, x, 0)

    def sample(self, out: Array, key: int) -> None:
        """A random point, as in `Domain.sample`."""
        expect_output(out, (self.dim,), "out of sample")
        _ask(self, _SAMPLE, out, out, out, key)

    def span(self, lows: Array, highs: Array, rows: Array) -> None:
        """The least and the greatest `row[:dim] @ x` over the domain, for each row."""
        expect_output(lows, (len(rows),), "lows of span")
        expect_output(highs, (len(rows),), "highs of span")
        expect_input(rows, (len(rows), max(rows.shape[1], self.dim)), "rows of span")
        _ask(self, _SPAN, lows, rows, highs, len(rows))

    def span_beyond(self, lows: Array, highs: Array, rows: Array) -> None:
        """A quicker `span`, for a caller that needs it only where it passes what `lows` and `highs` hold.

        An end that does not may come back as any number between it and the one held.
        """
        _ask(self, _SPAN_BEYOND, lows, rows, highs, len(rows))

    def admit(self, out: Array, action: Array) -> int:
        """Write the point that `action` plays, and say whether it is INSIDE, OUTSIDE or NOT_FINITE."""
        if not is_finite(action):
            return NOT_FINITE
        self.project(out, action)
        if not math.sqrt(squared_distance(out, action)) <= self.tolerance:
            return OUTSIDE
        copy(out, action)
        return INSIDE


INSIDE, OUTSIDE, NOT_FINITE = range(3)
