"""The search itself: explore at short horizons, confirm the worst at longer ones, and simplify it."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import differential_evolution

from mccoco_gym import checks
from mccoco_gym.bench.attack.finding import Finding
from mccoco_gym.bench.attack.growth import Contender, Growth, is_feasible, is_winnable, measure
from mccoco_gym.bench.attack.instance import Instance
from mccoco_gym.bench.attack.simpler import simpler
from mccoco_gym.bench.attack.space import Space, Style
from mccoco_gym.checks import Array
from mccoco_gym.game.limits import PACE_WINDOW

TRIALS, HORIZON = 400, 1_024_000
_GENERATIONS = 4
_SURVIVORS = (24, 6, 2)
"""The finds that go on to each longer horizon, for the default number of trials."""
_MAX_SIMPLER = 80
_SLOPE_LOST, _SCORE_KEPT = 0.03, 0.25
"""What a simpler problem may lose of the slope, and must keep of the score."""
_FRESH_SEEDS = 3


def attack(
    agent: Any,
    benchmark: Any = "pointwise",
    seed: int = 0,
    *,
    window: Any = None,
    domain: Any = None,
    dim: int | None = None,
    n_constraints: int | None = None,
    winnable: bool = True,
    trials: int = TRIALS,
    horizon: int = HORIZON,
    progress: Callable[[float], object] | None = None,
) -> Finding:
    """Search small feasible problems for the one on which an agent's score grows fastest with the horizon.

    On Ctrl-C it returns the worst so far. If the agent breaks a bound that it claims, or raises an error, this raises
    `mc.Breach`, whose `instance`, `horizon` and `seed` give the episode.

    Args:
        agent: An id, "module:Class", a class, an agent, or `{"id": ..., "options": {...}}`.
        benchmark, window: The kind of limit, as for `Problem`. The search chooses the budgets.
        seed: Fixes the search.
        domain: "simplex", "box", "ball" or a domain; by default the first three.
        dim, n_constraints: By default up to 4 and 2, and up to 16 dimensions for the reactive rules.
        winnable: Keep to problems whose comparator keeps each limit's pace on every window of 1,000 rounds.
            On the others no agent can always be sublinear.
        trials: The problems to try.
        horizon: The longest. The problems are first tried at 1/256 and 1/64 of it.
        progress: Called with the share of the search that is done.
    """
    space = Space(benchmark, window, domain, dim, n_constraints, winnable)
    trials, horizon = checks.integer("trials", trials, 20, 10**6), checks.integer("horizon", horizon, 2560, 10**8)
    search = _Search(
        Contender.of(agent), space, checks.integer("seed", seed, 0), horizon, progress or (lambda share: None)
    )
    is_confirmed = False
    with contextlib.suppress(KeyboardInterrupt):
        search.explore(trials)
        search.confirm(trials)
        search.simplify()
        is_confirmed = True
    if search.worst is None:
        raise KeyboardInterrupt
    return Finding(search.contender, search.worst, search.seeds[-_FRESH_SEEDS:], search.n_tried, is_confirmed)


class _Search:
    """`horizons` are five, each four times the last. Every stage plays under seeds of its own."""

    def __init__(
        self, contender: Contender, space: Space, seed: int, horizon: int, progress: Callable[[float], object]
    ) -> None:
        self.contender, self.space, self.progress, self.rng = contender, space, progress, np.random.default_rng(seed)
        rounds = [horizon // 4**i for i in range(4, -1, -1)]
        self.horizons = [each - each % PACE_WINDOW or each for each in rounds]  # Cycles then end with the episode.
        self.seeds: list[int] = self.rng.integers(2**31, size=3 + _FRESH_SEEDS).tolist()
        self.tried: dict[str, Growth | None] = {}
        self.worst: Growth | None = None
        self.n_tried = 0

    def measure(self, instance: Instance, stage: int) -> Growth | None:
        """Stages 0 to 2 play two horizons under one seed. Stage 3 plays the longest three under several."""
        horizons = self.horizons[stage : stage + 2] if stage < 3 else self.horizons[2:]
        seeds = self.seeds[stage : stage + 1] if stage < 3 else self.seeds[3:]
        return measure(self.contender, instance, horizons, seeds, is_winnable if self.space.winnable else is_feasible)

    def styles(self) -> list[Style]:
        """Those that the agent can play."""
        fit, refusal = list[Style](), None
        for style, gene in itertools.product(self.space.styles, (0.9, 0.45, 0.2)):  # The genes set the sizes.
            if style in fit:
                continue
            try:
                self.contender(self.space.instance(np.full(self.space.n_genes, gene), [style]).env(self.horizons[0]))
                fit.append(style)
            except checks.UnfitError as error:
                refusal = refusal or error
        if refusal and not fit:
            raise checks.UnfitError(
                f"no problem of this search fits, so choose another domain, dim or n_constraints: {refusal}"
            )
        return fit

    def explore(self, trials: int) -> None:
        """Differential evolution. Its first generation, and every trial's mutated genes, are random."""
        styles, size = self.styles(), trials // _GENERATIONS

        def mildness(point: Array) -> float:
            instance = self.space.instance(point, styles)
            if instance.key not in self.tried:
                self.tried[instance.key] = grown = self.measure(instance, 0)
                self.worst = _worst([self.worst, grown], 1)[0] if grown else self.worst
            self.n_tried += 1
            self.progress(0.55 * self.n_tried / trials)
            return -grown.severity if (grown := self.tried[instance.key]) else 1.0

        options: dict[str, Any] = {"strategy": "rand1bin", "recombination": 0.3, "tol": 0, "atol": -1, "polish": False}
        bounds, first = [(0, 1)] * self.space.n_genes, self.rng.random((size, self.space.n_genes))
        try:
            differential_evolution(mildness, bounds, maxiter=_GENERATIONS - 1, init=first, seed=self.rng, **options)
        except RuntimeError as error:  # SciPy wraps a ValueError of the function.
            raise error.__cause__ or error from None

    def confirm(self, trials: int) -> None:
        """Slow learning looks linear for a while, so fewer and fewer finds are played at longer and longer horizons."""
        found = list(self.tried.values())
        for stage, count in enumerate(_SURVIVORS, 1):
            waiting, found = _worst(found, len(found)), []
            count = round(count * max(trials / TRIALS, 1) ** 0.5)
            for each in waiting:
                found += filter(None, [self.measure(each.instance, stage)])
                self.progress(0.55 + 0.1 * (stage - 1 + len(found) / count))
                if len(found) == count:
                    break
            if not found:
                raise ValueError("no problem that was tried is feasible and can be won; give more trials")
            [self.worst] = _worst(found, 1)

    def simplify(self) -> None:
        """Take each step to a simpler problem that keeps the growth, and then the last one that is confirmed."""
        assert self.worst is not None
        start, steps, seen = self.measure(self.worst.instance, 1), [self.worst.instance], set[str]()
        while start and len(seen) < _MAX_SIMPLER:
            instance = next((each for each in simpler(steps[-1], self.space) if each.key not in seen), None)
            if instance is None:
                break
            seen.add(instance.key)
            steps += [instance] * _keeps(self.measure(instance, 1), start)
            self.progress(0.85 + 0.1 * len(seen) / _MAX_SIMPLER)
        while len(steps) > 1 and not _keeps(grown := self.measure(steps[-1], 3), self.worst):
            del steps[(len(steps) + 1) // 2 :]
        self.worst = grown if len(steps) > 1 else self.worst
        self.progress(1.0)


def _worst(growths: Sequence[Growth | None], count: int) -> list[Growth]:
    return sorted(filter(None, growths), key=lambda each: -each.severity)[:count]


def _keeps(growth: Growth | None, of: Growth) -> bool:
    is_steep = growth is not None and growth.slope >= min(of.slope, 1) - _SLOPE_LOST
    return bool(growth and is_steep and growth.scores[-1] >= _SCORE_KEPT * of.scores[-1])
