"""The leaderboard's tables. A score is never shown without its two parts."""

import math
from collections.abc import Sequence

from mccoco_gym.bench.display.tables import Table, interval_text
from mccoco_gym.bench.leaderboard.standings import GROUPS, INFEASIBLE, Cell, Contest, Standings, Summary, summarise
from mccoco_gym.bench.leaderboard.targets import targets

SCORE = "Score = 1 + max(regret, 0) / f_scale + the largest excess / g_scale; lower is better."
_MARK = "The sign * marks a rule that ignores the benchmark."
_MEANS = "Means over cases are geometric, so the parts do not add up."


def _number(value: float) -> str:
    """Three significant digits, and no more than two decimals."""
    if math.isnan(value):
        return "-"
    return f"{value:z,.{0 if abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2}f}"


def _with_parts(scored: Cell | Summary) -> str:
    mark = " *" * scored.ignores_benchmark
    return f"{_number(scored.score)} ({_number(scored.regret)}, {_number(scored.excess)}){mark}"


def headline(standings: Standings) -> Table:
    """Every entry in every group, with the best published agent of each case as a row of its own."""
    names = dict.fromkeys([*standings.challengers, "the rival of each case"])
    rows: dict[str, dict[str, str]] = {name: {} for name in names}
    for group in GROUPS:
        if not (contests := standings.contests(group)):
            continue
        heading, ranking = f"{group} ({len(contests)} cases)", summarise(contests)
        for name, best in (
            ("the rival of each case", [contest.rival for contest in contests]),
            ("the best tuned of each case", [contest.best_tuned for contest in contests]),
        ):
            ranking += summarise([Contest(cell.case, group, {name: cell}) for cell in best if cell])
        tuned = {cell.entry for cell in standings.cells if cell.tuned}
        for each in ranking:
            if each.entry not in tuned:
                share = f", on {each.played}" * (each.played < len(contests))
                rows.setdefault(each.entry, {})[heading] = _with_parts(each) + share
    order = sorted(rows, key=lambda name: (name not in standings.challengers, not name.endswith(" of each case")))
    caption = (
        f"Score (regret part, excess part). {SCORE} {_MEANS} A case's rival is its best published agent at its "
        f'defaults. "On n": the agent fits only n of the cases, so its mean is not comparable. {_MARK}'
    )
    headings = dict.fromkeys(
        heading for group in GROUPS for row in rows.values() for heading in row if group in heading
    )
    shown = [{"agent": name} | {each: rows[name].get(each, "-") for each in headings} for name in order if rows[name]]
    return Table("headline", caption, shown)


def ranking(standings: Standings, group: str) -> Table:
    contests = standings.contests(group)
    rows = [
        {
            "agent": each.entry + " *" * each.ignores_benchmark,
            "rank": str(each.rank or "-"),
            "score": _number(each.score),
            "regret part": _number(each.regret),
            "excess part": _number(each.excess),
            "over rival": _number(each.over_rival),
            "at worst": _number(each.worst),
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
    challenges = standings.profile()
    rows: dict[str, dict[str, str]] = {}
    for challenge, contests in challenges.items():
        for each in summarise(contests):
            share = f", on {each.played}" * (each.played < len(contests))
            rows.setdefault(each.entry, {})[challenge] = _with_parts(each) + share
    caption = f"Score (regret part, excess part) on the feasible cases that pose each challenge. {_MEANS} {_MARK}"
    shown = [
        {"agent": entry} | {f"{name} ({len(some)})": row.get(name, "-") for name, some in challenges.items()}
        for entry, row in rows.items()
    ]
    return Table("profile", caption, shown)


def verdicts(standings: Standings, entry: str) -> Table:
    rows = [
        {
            "target": target.what,
            "cases": str(target.cases) + f" of {target.cases + target.missing}" * bool(target.missing),
            "measured": f"{target.value:.3f}" if target.cases else "-",
            "at most": f"{target.limit:g}",
            "met": "yes" if target.met else "NO",
            "highest": f"{target.worst[0]}: {_number(target.worst[1])}" if target.worst else "-",
        }
        for target in targets(standings, entry)
    ]
    caption = f"Targets for {entry}. Ratios of scores over several cases are geometric means."
    return Table(f"targets {entry}", caption, rows, left=["met", "highest"])


def duels(standings: Standings, entry: str) -> Table:
    """A challenger beside the rival on every case."""
    rows = [_duel(contest, entry) for contest in standings.contests() if entry in contest.cells]
    caption = f"{entry} on each case: score (regret part, excess part), with the score's 95% interval over the seeds."
    return Table(f"cases {entry}", caption, rows, left=["benchmark", "rival", "best tuned"])


def _duel(contest: Contest, entry: str) -> dict[str, str]:
    cell = contest.cells[entry]
    _, low, high, _ = cell.estimate()
    interval = "-" if math.isnan(low) else f"{_number(max(low, 1))} to {_number(high)}"
    row = {"case": contest.case.name, "benchmark": contest.group, "score": _with_parts(cell), "interval": interval}
    for name, other in (("rival", contest.rival), ("best tuned", contest.best_tuned)):
        if other:
            ratio = _number(cell.score / other.score)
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
        rows.append(row | {"scores": " / ".join(map(_with_parts, cells)), "slope": interval_text(*rounded)})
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
