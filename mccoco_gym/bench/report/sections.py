"""The report of a folder of results."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mccoco_gym import checks
from mccoco_gym.bench.display import words
from mccoco_gym.bench.display.numbers import rounds_text
from mccoco_gym.bench.display.page import Details, Notice, Part, Plot, Section, write_page
from mccoco_gym.bench.display.palette import styles
from mccoco_gym.bench.display.tables import Table
from mccoco_gym.bench.report import figures, tables
from mccoco_gym.bench.report.samples import Sample, Series, by_kind, frontier, grouped, samples, series
from mccoco_gym.bench.store.folder import lacks_metric, load_curves, load_results

MAX_ENVS = 200
MOST_DRAWN = 24
_MOST_LISTED = 10
_NO_METRIC = "metric failed"

_READING = (
    "Regret is the cost paid minus that of the best fixed point that meets the benchmark. An agent that ignores the "
    "constraints makes it very negative, so read it beside the violation. CCV is a constraint's cumulative violation, "
    "and excess is the part beyond what the benchmark allows; max is over the constraints. Lower is better in all."
)


def report(
    folder: str | Path,
    out: str | Path | None = None,
    *,
    baseline: str | None = None,
    envs: Iterable[str] | None = None,
    agents: Iterable[str] | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Path:
    """Write the page, figures and tables for the results of sweeps, and return the page's path.

    Args:
        folder: What `sweep` wrote.
        out: The folder to write; by default `report` inside `folder`.
        baseline: The label of the agent that the others are compared with.
        envs, agents: Labels or ids to report on; by default all.
        progress: Called with the number of figures drawn and their total.
    """
    results = _chosen(_chosen(load_results(folder), "env", envs), "agent", agents)
    if results.empty:
        raise ValueError(f"{folder} holds no such runs; `mccoco sweep FILE --out {folder}` makes them")
    if (count := results["env_label"].nunique()) > MAX_ENVS:
        raise ValueError(f"a report takes at most {MAX_ENVS} environments, not {count:,}; choose some with --env")
    if baseline is not None:
        checks.choice("baseline", baseline, results["agent_label"].unique())
    found = samples(results)
    curves = load_curves(folder).drop_duplicates("key").set_index("key")
    looks = styles({sample.agent: sample.agent_id for sample in found})

    sections = [Section("Overview", list(_overview(results, found)))]
    statuses = results["status"].mask(lacks_metric(results), _NO_METRIC)
    if (statuses != "ok").any():
        sections.append(Section("Failed and skipped runs", list(_unfinished(results.assign(status=statuses)))))
    for (env, _), group in by_kind(found).items():
        present = {sample.agent for sample in group}
        absent = list({each.agent: each for each in found if each.env == env and each.agent not in present}.values())
        sections.append(Section(tables.title(group[0]), list(_scores(group, absent, curves, looks, baseline))))
    families = grouped(series(found), lambda each: tables.scaling_title([each]))
    sections += [Section(name, _scaling(family, looks)) for name, family in families.items()]
    out = Path(folder) / "report" if out is None else out
    return write_page(out, f"Results in {Path(folder).resolve().name}", sections, progress=progress)


def _chosen(results: pd.DataFrame, column: str, names: Iterable[str] | None) -> pd.DataFrame:
    if names is None or results.empty:
        return results
    labels, ids = results[f"{column}_label"], results[column]
    valid = dict.fromkeys([*labels.unique(), *ids.unique()])
    chosen = [checks.choice(column, name, valid) for name in ([names] if isinstance(names, str) else names)]
    return results[labels.isin(chosen) | ids.isin(chosen)]


def _overview(results: pd.DataFrame, found: list[Sample]) -> Iterator[Part]:
    counts = results["status"].value_counts()
    yield (
        f"Runs: {counts.get('ok', 0):,} finished, {counts.get('failed', 0):,} failed, {counts.get('skipped', 0):,} "
        f"skipped. Environments: {results['env_label'].nunique():,}. Agents: {results['agent_label'].nunique():,}."
    )
    if "failed" in counts:
        yield Notice("Some runs failed. They are in no mean, and their agents are marked † wherever they appear.")
    if any(sample.feasible is False for sample in found):
        yield Notice("Some episodes are infeasible. They have sections of their own, and are in no other mean.")
    if any(sample.feasible is False and sample.reactive for sample in found):
        yield Notice(words.UNEVEN_SEEDS)
    yield _READING
    rows = []
    for group in by_kind(found).values():
        first = group[0]
        sizes = {"K": "n_constraints", "dimension": "dim"}
        row = {"environment": tables.title(first), "benchmark": first.fact("benchmark")}
        played = {rounds for each in group for rounds in each.runs["rounds"]}
        row["T"] = rounds_text(played, int(first.fact("horizon")))
        row |= {symbol: f"{int(first.fact(column)):,}" for symbol, column in sizes.items()}
        rows.append(row | {"agents": str(len(group)), "seeds": f"{max(len(each.runs) for each in group):,}"})
    yield Table("environments", "The environments.", rows, ["benchmark"])
    made = results[["env_label", "env", "env_options"]].drop_duplicates().itertuples(index=False)
    played = results[["agent_label", "agent", "options"]].drop_duplicates().itertuples(index=False)
    yield Details("Ids and options", "\n".join(f"{label}: {id} {options}" for label, id, options in (*made, *played)))
    yield Details("Versions that made the runs", "\n".join(results["versions"].dropna().unique()))


def _unfinished(results: pd.DataFrame) -> Iterator[Part]:
    """A table of the failed and skipped runs, and one traceback for each pair that failed."""
    rest, rows, tracebacks = results[results["status"] != "ok"], [], []
    for (status, env, agent), runs in rest.groupby(["status", "env_label", "agent_label"]):
        seeds, messages = sorted(runs["seed"]), [str(message).strip() for message in runs["message"]]
        reasons = list(dict.fromkeys(message.rpartition("\n")[2] for message in messages))
        listed = ", ".join(map(str, seeds[:_MOST_LISTED])) + ", …" * (len(seeds) > _MOST_LISTED)
        others = f" (and {len(reasons) - 1:,} other messages)" * (len(reasons) > 1)
        row = {"environment": env, "agent": agent, "status": status, "runs": f"{len(runs):,}", "seeds": listed}
        rows.append(row | {"reason": reasons[0][:300] + others})
        if status != "skipped":
            tracebacks.append(Details(f"{agent} on {env}, seed {runs['seed'].iloc[0]}", messages[0]))
    caption = "Runs without scores. A pair is skipped where the agent does not fit the environment."
    if (rest["status"] == _NO_METRIC).any():
        caption += " A run whose metric failed keeps its other scores."
    yield Table("failed and skipped", caption, rows, ("agent", "status", "seeds", "reason"))
    yield from tracebacks


def _drawn(group: list[Sample]) -> tuple[list[Sample], str]:
    """As many samples as a figure can show, the frontier's first, and the end of its caption."""
    if len(group) <= MOST_DRAWN:
        return group, tables.notes(group)
    front = frontier(group)
    spaced = [front[i] for i in np.linspace(0, len(front) - 1, min(len(front), MOST_DRAWN)).round().astype(int)]
    kept = set(list(dict.fromkeys(spaced + group))[:MOST_DRAWN])
    shown = [sample for sample in group if sample in kept]
    return shown, f" {MOST_DRAWN} of {len(group):,} agents are drawn, those on the frontier first.{tables.notes(shown)}"


def _scores(
    group: list[Sample], absent: list[Sample], curves: pd.DataFrame, looks: figures.Looks, baseline: str | None
) -> Iterator[Part]:
    first, (shown, notes) = group[0], _drawn(group)
    title, spread = tables.title(first), any(len(sample.runs) > 1 for sample in group)
    if first.feasible is False:
        yield Notice(words.INFEASIBLE)
    yield tables.score_table(group, absent)
    caption = "Scores over the rounds." + " The mean in its 95% band; a thin line is the seed that ends worst." * spread
    yield Plot(f"{title} curves", caption + notes, partial(figures.curves_figure, shown, curves, looks))
    if first.feasible is not None and len(group) > 1:
        caption = "Regret against violation. The dotted line joins the agents whose means no other beats in both."
        caption += " Bars are 95% intervals, and a hollow mark is the seed that violates most." * spread
        yield Plot(f"{title} frontier", caption + notes, partial(figures.frontier_figure, shown, looks))
    yield tables.difference_table(group, baseline, tables.scores(first), "differences")

    count, is_current = first.fact("n_constraints"), all(sample.runs["kinds"].notna().all() for sample in group)
    if is_current:
        yield tables.rounds_table(group)
        yield tables.difference_table(group, baseline, tables.other_scores(group), "rounds differences")
        yield from tables.limit_tables(group)
    else:
        yield "An earlier version stored these runs without prices, worst rounds or rounds violated; sweep again."
    caption = f"Mean {tables.violation(first)} by constraint. Colours are scaled; any numbers are in its own units."
    caption += tables.selection(min(count, figures.MOST_CONSTRAINTS), count)
    yield Plot(f"{title} constraints", caption + notes, partial(figures.heat_map, shown))
    yield tables.constraint_table(group)
    if is_current and count > 1:
        yield from (tables.constraint_table(group, score) for score in words.ROUNDS)

    if bounded := [each for each in group if any(map(each.against_bound, words.BOUNDED))]:
        shown, notes = _drawn(bounded)
        caption = "Measured against bound, for the agents that claim one here."
        yield Plot(f"{title} bounds", caption + notes, partial(figures.bounds_figure, shown, looks))
        yield tables.bound_table(bounded)
    named = list(first.fact("action_names")) != [f"x{i}" for i in range(first.fact("dim"))]
    shown = _drawn(group)[0] if first.reactive else group
    if named and first.feasible is not None and tables.largest_coordinates(shown):
        draw = figures.own_comparators_figure if first.reactive else figures.comparator_figure
        yield Plot(f"{title} comparator", tables.comparator_caption(shown), partial(draw, shown))
        yield tables.comparator_table(group)


def _scaling(family: list[Series], looks: figures.Looks) -> list[Part]:
    shown, notes = _drawn([each.head for each in family])
    agents = {sample.agent for sample in shown}
    draw = partial(figures.scaling_figure, [each for each in family if each.head.agent in agents], looks)
    return [Plot(tables.scaling_title(family), f"Means with 95% intervals.{notes}", draw), tables.slope_table(family)]
