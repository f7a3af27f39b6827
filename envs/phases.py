"""A few rounds that repeat: the small problems that `mc.attack` searches."""

from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array, Integers
from mccoco_gym.data import trace_settings
from mccoco_gym.game.families import Affine, Linear, SquaredHinge
from mccoco_gym.game.problem import Problem
from mccoco_gym.game.rounds import check_rounds
from mccoco_gym.jit import compiled, record
from mccoco_gym.jit.draws import Draws, uniform
from mccoco_gym.jit.vectors import fill
from mccoco_gym.play.compiled_adversary import CompiledAdversary

SCHEDULES = ("cycle", "switch", "random")
_CYCLE, _SWITCH, _RANDOM = range(3)


@compiled
def _blend(out: Array, first: Array, second: Array, share: float) -> None:
    for i in range(len(out)):
        low, high = min(first[i], second[i]), max(first[i], second[i])
        out[i] = min(max(first[i] + share * (second[i] - first[i]), low), high)


@record
class Timetable(NamedTuple):
    f: Array
    g: Array
    starts: Array
    """Of each phase, and then the end of the last."""
    schedule: int
    drift: bool
    horizon: int
    ends: Integers
    """The round from which each constraint is 0."""

    def draw(self, f: Array, g: Array, t: int, key: int) -> None:
        starts, phase = self.starts, 0
        if self.schedule == _CYCLE:
            time = t % starts[-1]
        else:
            time = starts[-1] * (t / self.horizon if self.schedule == _SWITCH else uniform(key, 0))
        while phase < len(self.f) - 1 and time >= starts[phase + 1]:
            phase += 1
        share = (time - starts[phase]) / (starts[phase + 1] - starts[phase]) if self.drift else 0.0
        following = (phase + 1) % len(self.f)
        _blend(f, self.f[phase], self.f[following], share)
        for k in range(len(g)):
            _blend(g[k], self.g[phase, k], self.g[following, k], share)
            if t >= self.ends[k]:
                fill(g[k], 0.0)


class Phases(CompiledAdversary):
    """A few fixed rounds, the phases, in a pattern that you state. `mc.attack` writes its finds in this form.

    Adversary: under the schedule "cycle", phase i lasts `lengths[i]` rounds and the phases repeat. Under "switch" one
    such cycle is stretched over the episode. Under "random" each round draws a phase, in proportion to `lengths`.
    In an unfinished last cycle, the constraints under a budget or an average are 0, since the slack that would repay
    them never comes.

    Tests: an agent on a problem small enough to read. The ranges and constants that theorems need are declared.

    Options:
        f, g: (P, p) and (P, K, p) parameters of the P phases.
        lengths: Whole numbers: one, or one for each phase.
        schedule: "cycle", "switch" or "random".
        drift: Each phase turns steadily into the next.
        domain: As for `Trace`; by default the simplex.
        f_family, g_family: "Linear", "Affine" or "SquaredHinge".
        benchmark, window: As for `Problem`.
        paces: The budgets over the horizon.
        has_feasible_point: Declare it only if it is true.
        horizon: T.

    Comparator: solved for.
    """

    def __init__(
        self,
        f: Any = ((0, 1), (0, 0.5)),
        g: Any = (((1, -1),), ((-1, 0),)),
        lengths: Any = 50,
        schedule: str = "cycle",
        drift: bool = False,
        domain: Any = None,
        f_family: str = "Linear",
        g_family: str = "Linear",
        benchmark: Any = "pointwise",
        window: Any = None,
        paces: Any = None,
        has_feasible_point: bool = False,
        horizon: int = 10_000,
        **options: Any,
    ) -> None:
        self.f, self.g = checks.finite("f", f).copy(), checks.finite("g", g).copy()
        if (self.f.ndim, self.g.ndim) != (2, 3) or len(self.f) != len(self.g) or not self.f.size * self.g.size:
            raise ValueError(f"f and g must have shapes (P, p) and (P, K, p), not {self.f.shape} and {self.g.shape}")
        if np.shape(lengths) not in ((), (len(self.f),)):
            raise ValueError(f"lengths must be one number or {len(self.f)} (one per phase), not {lengths!r}")
        self.lengths = [checks.integer("lengths", each) for each in np.broadcast_to(lengths, len(self.f)).tolist()]
        self.schedule, self.drift = checks.choice("schedule", schedule, SCHEDULES), checks.flag("drift", drift)
        self.seed_dependent = schedule == "random"
        families = {kind.__name__: kind() for kind in (Linear, Affine, SquaredHinge)}
        of_f, of_g = (families[checks.choice("family", str(name), families)] for name in (f_family, g_family))
        problem = Problem(
            trace_settings.domain(domain, self.f.shape[1] - of_f.n_params(0)),
            horizon,
            self.g.shape[1],
            f=of_f,
            g=of_g,
            benchmark=benchmark,
            window=window,
            budgets=None if paces is None else checks.finite("paces", paces) * checks.integer("horizon", horizon),
            has_feasible_point=has_feasible_point,
            self_bounding=bool(of_f.ridge and of_g.ridge),
        )
        check_rounds(problem, 0, self.f, self.g)
        facts = _facts(problem, "f", self.f[:, None]) | _facts(problem, "g", self.g)
        super().__init__(problem.replace(**facts), **options)

    def script(self, draws: Draws) -> Timetable:
        is_cut_short = (np.array(self.problem.kinds) != "pointwise") & (self.schedule == "cycle")
        ends = self.horizon - self.horizon % sum(self.lengths) * is_cut_short
        starts = np.cumsum([0.0, *self.lengths])
        return Timetable(self.f, self.g, starts, SCHEDULES.index(self.schedule), self.drift, self.horizon, ends)


def _facts(problem: Problem, name: str, phases: Array) -> dict[str, Any]:
    """The range and the constants of (P, m, p) phases. They also hold between phases, and for a constraint of 0."""
    family = getattr(problem, name)
    low, high = family.extremes(phases, problem.domain)
    low = low.min(axis=0, initial=0 if name == "g" or family.ridge else np.inf)
    high = high.max(axis=0, initial=0 if name == "g" else -np.inf)
    slope = np.linalg.norm(phases[..., : problem.dim], axis=-1).max(axis=0)
    facts = {"range": np.column_stack([low, high]), "lipschitz": 2 * np.sqrt(high) * slope if family.ridge else slope}
    facts |= {"smoothness": 2 * slope**2} if family.ridge else {}
    return {f"{name}_{fact}": value[0] if name == "f" else value for fact, value in facts.items()}
