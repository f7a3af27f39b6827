"""The leaderboard's arithmetic: from stored rows to scores, rivals, ranks and slopes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mccoco_gym.bench.leaderboard.trials import PUBLISHED
from mccoco_gym.bench.report.samples import grouped
from mccoco_gym.bench.statistics import Estimate, loglog_slope
from mccoco_gym.bench.suite import Case
from mccoco_gym.checks import Array
from mccoco_gym.game.limits import BENCHMARKS
from mccoco_gym.scoring.result import score_parts

INFEASIBLE = "infeasible"
GROUPS = (*BENCHMARKS, "windowed", "mixed", INFEASIBLE)
_CHALLENGES = {"budget": "budgets", "average": "average limits", "windowed": "windows", "mixed": "mixed limits"}


@dataclass(frozen=True)
class Cell:
    """One entry on one case: its feasible episodes, or its infeasible ones.

    Attributes:
        group: The case's benchmark, or "infeasible".
        entry: The name in tables.
        setting: The agent with its options.
        seeds, parts: The episodes, and (seeds, 2) their `score_parts`.
    """

    case: Case
    group: str
    entry: str
    setting: str
    tuned: bool
    seeds: tuple[int, ...]
    parts: Array
    seed_dependent: bool
    ignores_benchmark: bool

    @property
    def scores(self) -> Array:
        return np.asarray(1 + self.parts.sum(axis=1))

    @property
    def score(self) -> float:
        return float(self.scores.mean())

    @property
    def regret(self) -> float:
        return float(self.parts[:, 0].mean())

    @property
    def excess(self) -> float:
        return float(self.parts[:, 1].mean())


@dataclass(frozen=True)
class Contest:
    """The cells of one case and group, by entry."""

    case: Case
    group: str
    cells: dict[str, Cell]

    @property
    def rival(self) -> Cell | None:
        """The best published agent at its defaults."""
        return _best(cell for cell in self.cells.values() if cell.entry in PUBLISHED)

    @property
    def best_tuned(self) -> Cell | None:
        """The best tuned entry, or the rival where tuning on another episode has done worse."""
        tuned, rival = [cell for cell in self.cells.values() if cell.tuned], self.rival
        return _best([rival, *tuned] if rival and tuned else tuned)

    @property
    def challenges(self) -> tuple[str, ...]:
        limits = [_CHALLENGES[self.group]] if self.group in _CHALLENGES else []
        return () if self.group == INFEASIBLE else (*self.case.tags, *limits)


def _best(cells: Iterable[Cell]) -> Cell | None:
    return min(cells, key=lambda cell: cell.score, default=None)


class Summary(NamedTuple):
    """An entry over some contests. All means are geometric, and cover the contests that it played.

    Attributes:
        rank: None unless it played them all.
        regret, excess: The mean of 1 plus that part, minus 1: the score if the other part were 0, less its 1.
        over_rival, worst: The mean and the largest ratio of its score to the rival's.
    """

    entry: str
    rank: int | None
    played: int
    score: float
    regret: float
    excess: float
    over_rival: float
    worst: float
    ignores_benchmark: bool


def summarise(contests: Sequence[Contest]) -> list[Summary]:
    """Every entry that played: the ranked ones in order, and then the others by their ratio to the rival."""
    found = []
    for entry in dict.fromkeys(entry for contest in contests for entry in contest.cells):
        pairs = [(contest.cells[entry], contest.rival) for contest in contests if entry in contest.cells]
        cells, ratios = [cell for cell, _ in pairs], [cell.score / rival.score for cell, rival in pairs if rival]
        found.append(
            Summary(
                entry=entry,
                rank=None,
                played=len(cells),
                score=geometric_mean(cell.score for cell in cells),
                regret=geometric_mean(1 + cell.regret for cell in cells) - 1,
                excess=geometric_mean(1 + cell.excess for cell in cells) - 1,
                over_rival=geometric_mean(ratios) if ratios else math.nan,
                worst=max(ratios, default=math.nan),
                ignores_benchmark=any(cell.ignores_benchmark for cell in cells),
            )
        )
    full = sorted((each for each in found if each.played == len(contests)), key=lambda each: each.score)
    ranked = [each._replace(rank=1 + sum(other.score < each.score * (1 - 1e-9) for other in full)) for each in full]
    return ranked + sorted((each for each in found if each.played < len(contests)), key=lambda each: each.over_rival)


class Failure(NamedTuple):
    """The first failed run of an entry on a case."""

    entry: str
    case: str
    message: str


@dataclass(frozen=True)
class Standings:
    """The scores of a leaderboard.

    Attributes:
        cases, seeds: What was played.
        cells: An entry has none on a case that it does not fit, or where any of its runs failed.
        challengers: The entries that are neither published agents nor simple baselines.
    """

    cases: list[Case]
    seeds: list[int]
    cells: list[Cell]
    challengers: list[str]
    failures: list[Failure]

    @staticmethod
    def of(cases: list[Case], rows: pd.DataFrame, tuned_rows: pd.DataFrame | None = None) -> "Standings":
        """From the rows of sweeps whose envs are named after the cases.

        On a reactive case, a seed counts as infeasible for all entries if it is for any, so that they are ranked on
        the same seeds.
        """
        frames = [rows] if tuned_rows is None else [rows, tuned_rows]
        infeasible = _infeasible_seeds([row for frame in frames for row in frame.itertuples() if row.status == "ok"])
        named, cells, failures = {case.name: case for case in cases}, list[Cell](), []
        for tuned, frame in enumerate(frames):
            for (name, setting), runs in grouped(
                frame.itertuples(), lambda row: (row.env_label, row.agent_label)
            ).items():
                entry = f"{runs[0].agent}, tuned" if tuned else setting
                if failed := [run for run in runs if run.status == "failed"]:
                    failures.append(Failure(entry, name, failed[0].message))
                elif all(run.status == "ok" for run in runs):
                    cells += _cells(named[name], entry, setting, bool(tuned), runs, infeasible)
        growth = rows["env_label"].isin([case.name for case in cases if not case.ranked])
        seeds = sorted(set(rows["seed"].tolist()))
        return Standings(cases, seeds, cells, rows.loc[growth, "agent_label"].unique().tolist(), failures)

    def contests(self, group: str | None = None) -> list[Contest]:
        """The ranked contests, of one group or of all."""
        found: dict[tuple[str, str], Contest] = {}
        for cell in self.cells:
            if cell.case.ranked and group in (None, cell.group):
                contest = found.setdefault((cell.case.name, cell.group), Contest(cell.case, cell.group, {}))
                contest.cells[cell.entry] = cell
        return [found[case.name, each] for case in self.cases for each in GROUPS if (case.name, each) in found]

    def ranking(self, group: str) -> list[Summary]:
        """The table of "pointwise", "budget", "average", "windowed", "mixed" or "infeasible"."""
        return summarise(self.contests(group))

    def profile(self) -> dict[str, list[Contest]]:
        """The feasible contests that pose each challenge."""
        contests = self.contests()
        challenges = sorted({challenge for contest in contests for challenge in contest.challenges})
        return {each: [contest for contest in contests if each in contest.challenges] for each in challenges}

    def curves(self, entry: str) -> dict[str, list[Cell]]:
        """By scenario, the entry's feasible cells that differ only in the horizon, shortest first."""
        found: dict[str, list[Cell]] = {case.scenario: [] for case in self.cases}
        for cell in sorted(self.cells, key=lambda cell: cell.case.options["horizon"]):
            if cell.entry == entry and cell.group != INFEASIBLE and cell.case.size != "wide":
                found[cell.case.scenario].append(cell)
        return {scenario: cells for scenario, cells in found.items() if len(cells) > 1}

    def slopes(self, entry: str) -> dict[str, Estimate]:
        """By scenario, the slope of log score against log T, over the seeds that are feasible at every T."""
        slopes = {}
        for scenario, cells in self.curves(entry).items():
            if seeds := sorted(set(self.seeds).intersection(*(cell.seeds for cell in cells))):
                scores = np.column_stack([cell.scores[np.isin(cell.seeds, seeds)] for cell in cells])
                horizons = [cell.case.options["horizon"] for cell in cells]
                varies = any(cell.seed_dependent for cell in cells)
                slopes[scenario] = loglog_slope(horizons, scores, seed_dependent=varies)
        return slopes


def _infeasible_seeds(runs: list[Any]) -> set[tuple[str, int]]:
    """The cases and seeds on which some run was infeasible. Scores in units that depend on the entry are refused."""
    episodes = grouped(runs, lambda run: (run.env_label, run.seed))
    for (case, _), alike in episodes.items():
        if len({(run.f_scale, *run.g_scale) for run in alike if getattr(run, "reactive", False)}) > 1:
            raise ValueError(
                f"the scales of {case} are read off rounds that differ by agent, so its scores cannot be ranked: "
                "declare ranges or scales in its Problem, or set its hindsight_scales"
            )
    return {episode for episode, alike in episodes.items() if not all(run.feasible for run in alike)}


def _cells(
    case: Case, entry: str, setting: str, tuned: bool, runs: list[Any], infeasible: set[tuple[str, int]]
) -> Iterator[Cell]:
    by_seed = sorted(runs, key=lambda run: run.seed)
    for feasible, rows in grouped(by_seed, lambda run: (case.name, run.seed) not in infeasible).items():
        yield Cell(
            case=case,
            group=rows[0].benchmark if feasible else INFEASIBLE,
            entry=entry,
            setting=setting,
            tuned=tuned,
            seeds=tuple(row.seed for row in rows),
            parts=np.array([score_parts(row) for row in rows]),
            seed_dependent=any(row.seed_dependent for row in rows),
            ignores_benchmark=rows[0].ignores_benchmark,
        )
