"""The problems that the search may try. A point of the unit cube, read gene by gene, picks one.

Each is built around a witness, a point that meets its limits. Numbers are round and often 0, since ties, idle
coordinates and tight constraints are where rules fail.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mccoco_gym import checks
from mccoco_gym.bench.attack.instance import PHASES, Instance
from mccoco_gym.checks import Array
from mccoco_gym.data import trace_settings
from mccoco_gym.game.domains import Ball, Box, Domain, Polytope, Simplex
from mccoco_gym.game.problem import Problem

T = TypeVar("T")
_SHAPES = ("simplex", "box", "ball")
_MAX_PHASES, _MAX_DIM, _MAX_CONSTRAINTS, _MAX_NUMBERS = 4, 3, 2, 400
_PERIODS = (4, 10, 40, 100, 200, 250, 500, 500, 1000, 1000)
_PATTERNS = (*[("cycle", False)] * 6, ("cycle", True), ("switch", False), ("switch", True), ("random", False))
_REACTIVE_SHARE = 0.1


class Style(NamedTuple):
    """A kind of domain and of functions. Between them, the styles meet the assumptions of every claimed bound."""

    shape: str
    form: str
    """"signed", "non-negative" (experts) or "smooth" (squared hinges)."""


class Genes:
    """Numbers in [0, 1], handed out in order."""

    def __init__(self, genes: Array) -> None:
        self._genes: Iterator[float] = iter(genes.tolist())

    def take(self, *shape: int) -> Array:
        return np.fromiter(itertools.islice(self._genes, math.prod(shape)), float).reshape(shape)

    def pick(self, choices: Sequence[T]) -> T:
        return choices[min(int(self.take() * len(choices)), len(choices) - 1)]

    def sparse(self, *shape: int) -> Array:
        """Tenths in [-1, 1], of which a third are 0."""
        signed = 3 * self.take(*shape) - 1.5
        return np.asarray((np.sign(signed) * (abs(signed) - 0.5).clip(0)).round(1) + 0.0)


class Space:
    """The arguments are those of `attack`."""

    def __init__(
        self, benchmark: Any, window: Any, domain: Any, dim: int | None, n_constraints: int | None, winnable: bool
    ) -> None:
        self.winnable = checks.flag("winnable", winnable)
        self.dim = None if dim is None else checks.integer("dim", dim, 1, _MAX_NUMBERS)
        self.domain: Domain | None = None
        shapes: Sequence[str] = _SHAPES
        if isinstance(domain, str):
            shapes = [checks.choice("domain", domain.lower(), _SHAPES)]
        elif domain is not None:
            self.domain = trace_settings.domain(domain, self.dim or _MAX_DIM)
            if not isinstance(self.domain, Simplex | Box | Ball | Polytope):
                raise ValueError(f"a find is a file, so domain must be a Simplex, Box, Ball or Polytope, not {domain}")
            if self.dim not in (None, self.domain.dim):
                raise ValueError(f"dim is {dim}, but the domain has {self.domain.dim} coordinates; leave dim out")
            self.dim, shapes = self.domain.dim, ["simplex" if self.domain == Simplex(self.domain.dim) else "given"]
        listed = [len(each) for each in (benchmark, window) if isinstance(each, list | tuple)]
        self.count = n_constraints if n_constraints is not None else next(iter(listed), None)
        self.most_constraints = _MAX_CONSTRAINTS if self.count is None else checks.integer("n_constraints", self.count)
        self.most_dim = self.dim or _MAX_DIM + 1
        size = (self.most_dim + 1) * (self.most_constraints + 1)
        checks.integer("the search is for small problems: (dim + 1) times (n_constraints + 1)", size, 1, _MAX_NUMBERS)
        self.limits = {"benchmark": benchmark} | ({} if window is None else {"window": window})
        is_funded = np.isin(benchmark, "budget")
        Problem(
            Simplex(1), 1, self.most_constraints, **self.limits, budgets=1.0 * is_funded if is_funded.any() else None
        )
        self.is_funded = is_funded
        forms = {shape: ["signed", "non-negative" if shape == "simplex" else "smooth"] for shape in shapes}
        self.styles = [Style(shape, form) for shape in shapes for form in forms[shape]]
        self.n_genes = 12 + self.most_dim + _MAX_PHASES * (size + 1)

    def instance(self, point: Array, styles: Sequence[Style]) -> Instance:
        genes = Genes(point)
        style = genes.pick([each for each in styles for _ in range(3 if each.form == "signed" else 1)])
        is_reactive, count = genes.take() < _REACTIVE_SHARE, genes.pick(range(1, self.most_constraints + 1))
        reactive = self._reactive(Genes(point[3:]), style, self.count or count) if is_reactive else None
        return reactive or self._phases(genes, style, self.count or count)

    def _reactive(self, genes: Genes, style: Style, count: int) -> Instance | None:
        """One of the built-in reactive rules, if any has this style."""
        size, pace = genes.pick([2, 3, 4, 8, 16]), genes.pick([0.001, 0.01, 0.1])
        size = self.dim or size
        options = {"n_constraints": count} | self.limits | self._paces(np.full(count, pace))
        if not self.winnable and options["benchmark"] == "average" and "window" not in options and genes.take() < 0.3:
            fits = style.shape == "box" and self.dim in (None, 1) and self.count in (None, 1)
            return Instance("MCCOCO-Lure-v0", {}) if fits else None
        if style.shape == "simplex":
            return Instance(genes.pick(["MCCOCO-Chase-v0", "MCCOCO-Hunt-v0"]), {"n_experts": size} | options)
        if size < 2 or not (style.shape == "ball" or self.domain == Ball(size)):
            return None
        if genes.take() < 0.25:
            return Instance("MCCOCO-Sideways-v0", {"dim": size} | options)
        turn = {"radius": round(float(genes.take()), 1), "cycle": genes.pick([None, *_PERIODS])}
        return Instance("MCCOCO-Tangent-v0", {"dim": size} | turn | options)

    def _phases(self, genes: Genes, style: Style, count: int) -> Instance:
        n_phases, dim = genes.pick([2, 2, 2, 3, 3, _MAX_PHASES]), genes.pick(range(1, _MAX_DIM + 1))
        dim, (schedule, drift) = self.dim or dim + (style.shape == "simplex"), genes.pick(_PATTERNS)
        period, is_even = genes.pick(_PERIODS), genes.take() < 0.5
        shares = (1 if is_even else 1000 if schedule == "random" else 30) ** genes.take(_MAX_PHASES)[:n_phases]
        total = period if schedule == "cycle" else 1000
        lengths = 1 + np.diff((np.cumsum([0, *shares]) / shares.sum() * (total - n_phases)).round().astype(int))
        domain = self.domain or {"simplex": Simplex(dim), "box": Box(0, np.ones(dim)), "ball": Ball(dim)}[style.shape]
        f, g, witness = self._functions(genes, style, domain, n_phases, count)

        g_family = "SquaredHinge" if style.form == "smooth" else "Linear" if style.shape == "simplex" else "Affine"
        options: dict[str, Any] = {"lengths": lengths.tolist(), "schedule": schedule, "drift": drift}
        options |= {"domain": {type(domain).__name__: domain.arguments()}, "g_family": g_family}
        options |= {"f_family": "SquaredHinge" if style.form == "smooth" else "Linear"}
        # Where slack or a budget pays for violation, the witness need not meet every phase.
        is_paced = bool(genes.take() < 0.7) and (schedule == "cycle" or not self.winnable) and schedule != "random"
        g, paces = self._met(
            g, witness, style, lengths, _round_shares(lengths, drift and schedule == "cycle"), is_paced
        )
        options |= {"f": f.tolist(), "g": (g.round(3) + 0.0).tolist(), "has_feasible_point": True}
        return Instance(PHASES, options | self.limits | self._paces(paces))

    def _functions(
        self, genes: Genes, style: Style, domain: Domain, n_phases: int, count: int
    ) -> tuple[Array, Array, Array]:
        """Costs, constraints with their slack in the last column, and a witness."""
        dim, widths = domain.dim, np.where(domain.high > domain.low, domain.high - domain.low, 1.0)
        witness = domain.project(domain.centre + widths * genes.sparse(self.most_dim)[:dim])
        rows = genes.sparse(_MAX_PHASES, 1 + self.most_constraints, self.most_dim + 1)[:n_phases, : 1 + count]
        f, g = rows[:, 0, : dim + (style.form == "smooth")], rows[:, 1:, : dim + 1].copy()
        g[..., -1] = g[..., -1].clip(0) / 2
        if style.form == "non-negative":
            f, g, witness = abs(f), abs(g[..., :-1]), np.eye(dim)[witness.argmax()]
        return f, g, witness

    def _met(
        self, g: Array, witness: Array, style: Style, lengths: Array, shares: Array, is_paced: bool
    ) -> tuple[Array, Array]:
        """Constraints that the witness meets, and their budgets' paces. `shares` are the phases' parts of a cycle."""
        kinds = np.broadcast_to(self.limits["benchmark"], g.shape[1])
        is_budget = is_paced & (kinds == "budget")
        if style.form == "non-negative":
            g = g * (1 - witness * ~is_budget[:, None])
            return g, _up(shares @ (g @ witness))
        values = g[..., :-1] @ witness
        holds_cycles = [
            not window or window % lengths.sum() == 0
            for window in np.broadcast_to(self.limits.get("window", 0), g.shape[1])
        ]
        is_average = is_paced & (kinds == "average") & holds_cycles & (style.form == "signed")
        offsets = np.where(is_budget, values / 2, values + g[..., -1])
        offsets = _up(np.where(is_average, shares @ (values - g[..., -1]) + g[..., -1], offsets))
        paces = _up(shares @ (values - offsets).clip(0) ** (2 if style.form == "smooth" else 1))
        if style.shape == "simplex" and style.form == "signed":
            return g[..., :-1] - offsets[..., None], paces
        return np.concatenate([g[..., :-1], -offsets[..., None]], axis=-1), paces

    def _paces(self, paces: Array) -> dict[str, Any]:
        return {"paces": (paces * self.is_funded).tolist()} if self.is_funded.any() else {}


def _round_shares(lengths: Array, drift: bool) -> Array:
    """Each phase's weight in the mean of a cycle's rounds."""
    weights = (lengths + np.roll(lengths, 1)) / 2 if drift else lengths
    return np.asarray(weights / weights.sum())


def _up(values: Array) -> Array:
    """Rounded up to thousandths."""
    return np.ceil(1000 * values - 1e-9) / 1000 + 0.0
