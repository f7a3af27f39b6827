"""A comparison as plain text."""

import textwrap
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from mccoco_gym.game.problem import Problem
from mccoco_gym.play.agent import Agent
from mccoco_gym.scoring.result import Result

if TYPE_CHECKING:
    from mccoco_gym.bench.compare.comparison import Comparison

_BOUNDS = {"regret": "regret bound", "ccv": "CCV bound", "dynamic_regret": "dynamic bound"}
_HEADINGS = {
    True: "",
    False: "INFEASIBLE: no fixed point meets the benchmark. Regret is against the cheapest point of least excess.",
    None: "Regret and feasibility were not scored.",
}


def figure_text(value: float) -> str:
    """Four significant digits or more, in plain notation where that is short."""
    if np.isnan(value):
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"


def rounds_text(played: Collection[int], horizon: int | None) -> str:
    """The rounds played, and the horizon if a wrapper ended some episode before it.

    >>> rounds_text([60], 60), rounds_text([10], 60), rounds_text([10, 60], 60)
    ('60', '10 of 60', '10 to 60 of 60')
    """
    least, most = min(played, default=horizon), max(played, default=horizon)
    return f"{least:,}" + f" to {most:,}" * (least != most) + f" of {horizon:,}" * (least != horizon)


def _spread(values: list[Any]) -> str:
    mean = figure_text(float(np.mean(values)))
    if len(values) == 1 or mean == "-":
        return mean
    deviation = np.std(values, ddof=1)
    return f"{mean} ± {float(f'{deviation:.2g}') * (deviation > 1e-12 * abs(values[0])):,g}"


def _row(problem: Problem, label: str, agent: Agent, runs: list[Result], uneven: bool) -> dict[str, str]:
    bounds = {} if runs[0].feasible is False else agent.bounds()
    row = {"agent": label + " *" * agent.ignores_benchmark, "runs": str(len(runs))}
    if uneven:
        row["rounds"] = _spread([run.rounds for run in runs])
    row["regret"] = _spread([run.regret for run in runs])
    if runs[0].dynamic_regret is not None:
        row["dynamic regret"] = _spread([run.dynamic_regret for run in runs])
    row["max CCV"] = _spread([run.max_ccv for run in runs])
    if problem.benchmark != "pointwise":
        row["max excess"] = _spread([run.max_excess for run in runs])
    if len(runs) > 1:
        row["worst seed"] = figure_text(max(run.max_excess for run in runs))
    if problem.declares("constraint_names"):
        excess = np.mean([run.excess for run in runs], axis=0)
        k = np.mean([run.excess / run.g_scale for run in runs], axis=0).argmax()
        row["most exceeded"] = f"{problem.constraint_names[k]} by {figure_text(excess[k])}" if excess.any() else "-"
    for name, heading in _BOUNDS.items():
        if name in bounds:
            row[heading] = figure_text(float(np.max(bounds[name])))
    return row


def _aligned(rows: list[dict[str, str]]) -> list[str]:
    found = dict.fromkeys(key for row in rows for key in row)
    headings = [key for key in found if key not in _BOUNDS.values()] + [key for key in _BOUNDS.values() if key in found]
    cells = [headings, *([" ".join(row.get(key, "-").split()) for key in headings] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return ["  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in cells]


def table(comparison: "Comparison") -> str:
    """One block of rows per kind of episode, and the notes that they need."""
    problem, agents = comparison.problem, comparison.agents
    played = {run.rounds for runs in comparison.results.values() for run in runs}
    size = f"{'N' if problem.is_experts else 'd'}={problem.dim:,}, K={problem.n_constraints:,}"
    lines = [f"{comparison.title}: {size}, T={rounds_text(played, problem.horizon)}, {problem.benchmark} benchmark"]
    for kind, results in comparison.groups().items():
        rows = [_row(problem, label, agents[label], runs, len(played) > 1) for label, runs in results.items() if runs]
        lines += ["", *textwrap.wrap(_HEADINGS[kind], 110), *_aligned(rows)]
    lines.append("")
    if played - {problem.horizon}:
        lines.append("Scores cover the rounds played. The comparator, feasibility and bounds are the whole horizon's.")
    if any(len(runs) > 1 for runs in comparison.results.values()):
        violation = "CCV" if problem.benchmark == "pointwise" else "excess"
        lines.append(f"Mean ± standard deviation over the seeds; the worst seed is by max {violation}.")
    if problem.declares("constraint_names") and any(np.ptp(runs[0].g_scale) for runs in comparison.results.values()):
        lines.append("Most exceeded: relative to each constraint's scale. The max, in raw units, may be another's.")
    if any(agent.ignores_benchmark for agent in agents.values()):
        lines.append(f"* The rule takes no account of the {problem.benchmark} benchmark.")
    return "\n".join(lines).rstrip()
