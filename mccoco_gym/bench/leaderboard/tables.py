"""The leaderboard's tables. A score is never shown without its two parts."""

import math
from collections.abc import Mapping, Sequence
from operator import attrgetter

from mccoco_gym.bench.display.numbers import interval_text, score_text
from mccoco_gym.bench.display.tables import Table
from mccoco_gym.bench.leaderboard.standings import GROUPS, INFEASIBLE, Cell, Contest, Standings, Summary, summarise
from mccoco_gym.bench.statistics import mean_interval

SCORE = "Score = 1 + max(regret, 0) / f_scale + the largest excess / g_scale; lower is better."
_MARK = "The sign * marks a rule that ignores the benchmark."
_MEANS = "Means over cases are geometric, so the parts do not add up."
_BEST = {"the rival of each case": attrgetter("rival"), "the best tuned of each case": attrgetter("best_tuned")}


def _with_parts(scored: Cell | Summary) -> str:
    mark = " *" * scored.ignores_benchmark
    return f"{score_text(scored.score)} ({score_text(scored.regret)}, {score_text(scored.excess)}){mark}"


def _side_by_side(columns: Mapping[str, tuple[int, list[Summary]]]) -> dict[str, dict[str, str]]:
    """By entry, a row with a column for each set of contests, which is given by their number and their ranking."""
    rows: dict[str, dict[str, str]] = {}
    for heading, (count, summaries) in columns.items():
        for each in summaries:
            row = rows.setdefault(each.entry, {"agent": each.entry} | dict.fromkeys(columns, "-"))
            row[heading] = _with_parts(each) + ("" if each.played == count else f", on {each.played}")
    return rows


def headline(standings: Standings) -> Table:
    """Every entry in every group, with the best published agent of each case as a row of its own."""
    columns = {}
    for group in GROUPS:
        if contests := standings.contests(group):
            summaries = summarise(contests)
            for name, best in _BEST.items():
                summaries += summarise(
                    [Contest(cell.case, group, {name: cell}) for cell in map(best, contests) if cell]
                )
            columns[f"{group} ({len(contests)} cases)"] = len(contests), summaries
    rows, tuned = _side_by_side(columns), {cell.entry for cell in standings.cells if cell.tuned}
    order = [name for name in dict.fromkeys([*standings.challengers, *_BEST, *rows]) if name in rows.keys() - tuned]
    caption = (
        f"Score (regret part, excess part). {SCORE} {_MEANS} A case's rival is its best published agent at its "
        f'defaults. "On n": the agent fits only n of the cases, so its mean is not comparable. {_MARK}'
    )
    return Table("headline", caption, [rows[name] for name in order])


def ranking(standings: Standings, group: str) -> Table:
    contests = standings.contests(group)
    rows = [
        {
            "agent": each.entry + " *" * each.ignores_benchmark,
            "rank": str(each.rank or "-"),
            "score": score_text(each.score),
            "regret part": score_text(each.regret),
            "excess part": score_text(each.excess),
            "over rival": score_text(each.over_rival),
            "at worst": score_text(each.worst),
            "cases": f"{each.played} of {len(contests)}",
        }
        for each in summarise(contests)
    ]
    about = f"Feasible episodes under the {group} benchmark."
    if group == INFEASIBLE:
        about = "Infeasible episodes: regret is against the cheapest point of least excess, and some excess is forced."
    reading = "Only entries that played every case are ranked. Over rival: the mean ratio to each case's rival."
    return Table(f"ranking {group}", f"{about} {SCORE} {_MEANS} {reading} {_MARK}", rows)


def profile(standings: Standings) -> Table:
    columns = {f"{name} ({len(some)})": (len(some), summarise(some)) for name, some in standings.profile().items()}
    caption = f"Score (regret part, excess part) on the feasible cases that pose each challenge. {_MEANS} {_MARK}"
    return Table("profile", caption, list(_side_by_side(columns).values()))


def duels(standings: Standings, entry: str) -> Table:
    """A challenger beside the rival on every case."""
    rows = [_duel(contest, entry) for contest in standings.contests() if entry in contest.cells]
    caption = f"{entry} on each case: score (regret part, excess part), with the score's 95% interval over the seeds."
    return Table(f"cases {entry}", caption, rows, left=["benchmark", "rival", "best tuned"])


def _duel(contest: Contest, entry: str) -> dict[str, str]:
    cell = contest.cells[entry]
    _, low, high, _ = mean_interval(cell.scores, seed_dependent=cell.seed_dependent)
    interval = "-" if math.isnan(low) else f"{score_text(max(low, 1))} to {score_text(high)}"
    row = {"case": contest.case.name, "benchmark": contest.group, "score": _with_parts(cell), "interval": interval}
    for name, other in (("rival", contest.rival), ("best tuned", contest.best_tuned)):
        if other:
            ratio = score_text(cell.score / other.score)
            row |= {name: other.setting, f"{name}'s score": _with_parts(other), f"over {name}": ratio}
    return row


def losses(standings: Standings, entry: str) -> Table:
    """The cases where a challenger scores over 1% more than the rival, worst first."""
    lost = [
        (contest.cells[entry].score / contest.rival.score, contest)
        for contest in standings.contests()
        if contest.rival and entry in contest.cells and contest.cells[entry].score > 1.01 * contest.rival.score
    ]
    kept = ("case", "score", "rival", "rival's score", "over rival")
    duelled = (_duel(contest, entry) for _, contest in sorted(lost, key=lambda pair: -pair[0]))
    caption = (
        f"{entry} scores over 1% more than the rival on {len(lost)} of {len(standings.contests())} cases. "
        "Score (regret part, excess part)."
    )
    return Table(f"losses {entry}", caption, [{name: row[name] for name in kept} for row in duelled], left=["rival"])


def growth(standings: Standings, entry: str) -> Table:
    curves, rows = standings.curves(entry), []
    for scenario, slope in standings.slopes(entry).items():
        cells = curves[scenario]
        row = {"scenario": scenario, "T": " / ".join(f"{cell.case.options['horizon']:,}" for cell in cells)}
        rounded = [round(number, 6) for number in slope[:3]]
        rows.append(row | {"scores": " / ".join(map(_with_parts, cells)), "slope": interval_text(rounded)})
    caption = f"{entry} as T grows: score (regret part, excess part), and the log-log slope with its 95% interval."
    return Table(f"growth {entry}", caption, rows)


def scenario_table(name: str, contests: Sequence[Contest]) -> Table:
    """Every entry on each size of one scenario."""
    rows = []
    for each in summarise(contests):
        row = {"agent": each.entry}
        for contest in contests:
            heading, cell = f"{contest.case.size}, {contest.group}", contest.cells.get(each.entry)
            choice = cell.setting.removeprefix(each.entry.removesuffix(", tuned")) if cell and cell.tuned else ""
            row[heading] = f"{_with_parts(cell)} {choice.strip('()') and 'at ' + choice.strip('()')}" if cell else "-"
        rows.append(row)
    sizes = {contest.case.size: contest.case.options for contest in contests}
    options = "; ".join(f"{size}: {', '.join(f'{k}={v}' for k, v in given.items())}" for size, given in sizes.items())
    return Table(
        f"scenario {name}", f"{name} is {contests[0].case.id}. {options}. Score (regret part, excess part).", rows
    )
