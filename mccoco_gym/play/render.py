"""Pictures and text of an episode in progress."""

from typing import Any

import numpy as np

from mccoco_gym.game.problem import Problem
from mccoco_gym.scoring import tally as scoring
from mccoco_gym.scoring.result import Curves

_SHOWN = 5


def _title(name: str, problem: Problem, tally: scoring.Tally) -> str:
    return f"{name}, round {tally.total('rounds'):,} of {problem.horizon:,}"


def text(name: str, problem: Problem, tally: scoring.Tally) -> str:
    """The scores, the most violated constraints and the largest coordinates played."""
    ccv, action = tally.ccv, tally.action

    def largest(values: Any, labels: tuple[str, ...]) -> str:
        order = np.argsort(-abs(values), kind="stable")[:_SHOWN]
        return "  ".join(f"{labels[i]}={values[i]:.4g}" for i in order) + "  ..." * (len(values) > _SHOWN)

    return (
        f"{_title(name, problem, tally)}\n"
        f"regret  {tally.total('regret'):.6g}\n"
        f"CCV     {largest(ccv, problem.constraint_names)}\n"
        f"action  {largest(action, problem.action_names)}\n"
    )


def image(name: str, problem: Problem, tally: scoring.Tally) -> Any:
    """Regret and CCV over time beside the last action, as (height, width, 3) bytes."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    curves = Curves.of(tally)
    ccv, action = tally.ccv, tally.action
    figure = Figure(figsize=(9.6, 3.2), dpi=100, layout="constrained")
    figure.suptitle(_title(name, problem, tally), parse_math=False)
    regret, violation, played = figure.subplots(1, 3)

    regret.plot(curves.rounds, curves.regret)
    regret.set(title="Regret" if len(tally.comparator) else "Regret (not scored)")
    worst = np.argsort(-ccv, kind="stable")[:_SHOWN]
    lines = violation.plot(curves.rounds, curves.ccv[:, worst])
    legend = violation.legend(lines, [problem.constraint_names[k] for k in worst], fontsize=8, loc="lower right")
    for label in legend.get_texts():
        label.set_parse_math(False)
    violation.set(title="CCV" if len(ccv) <= _SHOWN else f"CCV, worst {_SHOWN} of {len(ccv):,}")
    violation.set_ylim(bottom=0)
    for axes in (regret, violation):
        axes.set(xlabel="round", xlim=(0, problem.horizon))
    played.stairs(action, np.arange(problem.dim + 1) - 0.5, fill=True)
    played.set(title="Last action", xlabel="coordinate")
    played.xaxis.get_major_locator().set_params(integer=True)

    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
