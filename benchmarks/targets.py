"""What `auto` must do to beat the published agents without tuning: `python -m benchmarks.targets [DIR]`.

DIR is the folder of `mccoco leaderboard --tune`, whose runs are reused. See targets.md.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from statistics import geometric_mean
from typing import NamedTuple

import mccoco_gym as mc
from mccoco_gym.bench.display.numbers import fixed_text, score_text
from mccoco_gym.bench.display.tables import Table
from mccoco_gym.bench.leaderboard.standings import INFEASIBLE, Cell, Contest, Standings
from mccoco_gym.game.limits import BENCHMARKS

HARD = 4.0
"""A case is hard where its rival scores above this."""
SUBLINEAR = 0.9
"""The steepest slope that counts as sublinear. A score of `1 + c T` always has a slope below 1."""


class Target(NamedTuple):
    """A measured figure, which should be at most `limit`.

    Attributes:
        cases: How many the figure covers.
        missing: Those that it should cover, but the challenger did not play to the end.
        worst: The case with the highest value, and that value.
    """

    what: str
    value: float
    limit: float
    cases: int
    missing: int
    worst: tuple[str, float] | None

    @property
    def met(self) -> bool:
        return self.value <= self.limit and not self.missing


def targets(standings: Standings, entry: str) -> list[Target]:
    """Each target for which the standings have a case."""
    return [target for target in _targets(standings, entry) if target.cases + target.missing]


def _targets(standings: Standings, entry: str) -> Iterator[Target]:
    def over(opponents: Iterable[tuple[Contest, Cell | None]]) -> dict[str, float | None]:
        return {
            contest.case.name + " (infeasible)" * (contest.group == INFEASIBLE): (
                contest.cells[entry].score / other.score if entry in contest.cells else None
            )
            for contest, other in opponents
            if other
        }

    rivals = [(contest, contest.rival) for contest in standings.contests()]
    feasible = [(contest, rival) for contest, rival in rivals if rival and contest.group != INFEASIBLE]
    for benchmark in BENCHMARKS:
        hard = over(pair for pair in feasible if pair[0].group == benchmark and pair[1].score > HARD)
        yield _target(f"Over the rival, {benchmark} cases where it scores above {HARD:g}", hard, geometric_mean, 0.5)
    easy = over(pair for pair in feasible if pair[1].score <= HARD)
    yield _target("Over the rival, the other feasible cases", easy, geometric_mean, 1.25)
    yield _target("Over the rival, the worst case, infeasible ones included", over(rivals), max, 2.0)
    tuned = over((contest, contest.best_tuned) for contest, _ in feasible)
    yield _target("Over the best tuned published agent, feasible cases", tuned, geometric_mean, 1.0)

    failed = {failure.case for failure in standings.failures if failure.entry == entry}
    spoilt = {case.scenario for case in standings.cases if case.name in failed}
    fitted = {name: slope.value for name, slope in standings.slopes(entry).items() if name not in spoilt}
    slopes = {contest.case.scenario: fitted.get(contest.case.scenario) for contest, _ in feasible}
    yield _target("Slope of log score in log T, the steepest feasible scenario", slopes, max, SUBLINEAR)


def _target(
    what: str, values: Mapping[str, float | None], combine: Callable[[Iterable[float]], float], limit: float
) -> Target:
    known = {name: value for name, value in values.items() if value is not None}
    worst = max(known.items(), key=lambda item: item[1], default=None)
    value = combine(known.values()) if known else float("nan")
    return Target(what, value, limit, len(known), len(values) - len(known), worst)


def table(standings: Standings, entry: str) -> Table:
    rows = [
        {
            "target": target.what,
            "cases": str(target.cases) + f" of {target.cases + target.missing}" * bool(target.missing),
            "measured": fixed_text(target.value, 3),
            "at most": f"{target.limit:g}",
            "met": "yes" if target.met else "NO",
            "highest": f"{target.worst[0]}: {score_text(target.worst[1])}" if target.worst else "-",
        }
        for target in targets(standings, entry)
    ]
    caption = f"Targets for {entry}. Ratios of scores over several cases are geometric means."
    return Table(f"targets {entry}", caption, rows, left=["met", "highest"])


if __name__ == "__main__":
    folder = sys.argv[1] if len(sys.argv) > 1 else "leaderboard"
    print(table(mc.leaderboard(folder, tune=True, jobs=-1), "auto").markdown())
