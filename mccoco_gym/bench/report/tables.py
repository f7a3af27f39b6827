"""The tables of a report, and the words that must go with them."""

from collections.abc import Sequence

import numpy as np

from mccoco_gym.bench.display import words
from mccoco_gym.bench.display.numbers import interval_text, number_text
from mccoco_gym.bench.display.tables import Table
from mccoco_gym.bench.report.samples import SIZES, Sample, Series, pairs
from mccoco_gym.checks import Array, Integers

MOST_PAIRED = 6
"""With more agents than this, each is compared with the first alone."""
_MOST_COLUMNS = 8
_MOST_COORDINATES = 10


def title(sample: Sample, env: str | None = None) -> str:
    return (env or sample.env) + words.KINDS[sample.feasible]


def violation(sample: Sample) -> str:
    return words.violation(sample.fact("benchmark"))


def scores(sample: Sample, with_ccv: bool = False) -> dict[str, str]:
    """The names of the scores that stand side by side. `with_ccv` adds the CCV where it is not the excess."""
    dynamic = {} if np.isnan(sample.values("dynamic_regret")).all() else {"dynamic_regret": "dynamic regret"}
    ccv = {"max_ccv": "max CCV"} if with_ccv and violation(sample) != "CCV" else {}
    return {"regret": "regret", **dynamic, "max_excess": f"max {violation(sample)}", **ccv}


def notes(group: Sequence[Sample]) -> str:
    """What a reader of these samples must be told, to end a caption."""
    said = [words.INFEASIBLE] if group[0].feasible is False else []
    if any(sample.ignores_benchmark for sample in group):
        said.append(words.ignoring(group[0].fact("benchmark")))
    if any(sample.failed for sample in group):
        said.append("† Some of its runs failed. Its figures cover only those that finished, which may flatter it.")
    return "".join(" " + sentence for sentence in said)


def footnote(group: Sequence[Sample]) -> str:
    """The key to the marks, for a figure that travels without its caption."""
    ignores = "* ignores the benchmark" * any(sample.ignores_benchmark for sample in group)
    return (ignores + "    † some runs failed and are left out" * any(sample.failed for sample in group)).strip()


def score_table(group: list[Sample], absent: list[Sample]) -> Table:
    """Regret beside violation. `absent` are the agents that finished no run of this kind."""
    first, rows = group[0], []
    unfinished = [name for name in ("failed", "skipped") if any(getattr(each, name) for each in group + absent)]
    names = scores(first, with_ccv=True)
    for sample in group + absent:
        count = "0" if sample in absent else f"{len(sample.runs):,}" if sample.varies else "any"
        row = {"agent": sample.marked, "seeds": count}
        row |= {name: str(getattr(sample, name)) for name in unfinished}
        for score, name in names.items() if sample not in absent else ():
            row[name] = interval_text(sample.mean(score))
            if score in ("regret", "max_excess") and any(len(each.runs) > 1 for each in group):
                row[f"worst {name}"] = number_text(sample.values(score).max())
        rows.append(row)
    caption = f"{title(first)}."
    if any(len(sample.runs) > 1 for sample in group):
        caption += " Mean over the seeds (95% interval), and the worst seed."
    if not all(sample.varies for sample in group):
        caption += " Any: the seed does not change the run, so it has no interval."
    if np.ptp(first.values("g_scale"), axis=1).any():
        caption += " The constraints have different scales, and a max is taken in their own units."
    return Table(f"{title(first)} scores", caption + notes(group + absent), rows)


def difference_table(group: list[Sample], baseline: str | None) -> Table:
    first, rows, names = group[0], [], scores(group[0])
    for sample, base in pairs(group, baseline, MOST_PAIRED):
        differences = {name: sample.minus(base, score) for score, name in names.items()}
        varies, count = sample.varies or base.varies, differences["regret"].n
        row = {"agent": sample.marked, "minus": base.marked, "seeds": str(count) if varies else "any"}
        row |= {name: interval_text(estimate) for name, estimate in differences.items()}
        signs = {name: each.sign if varies else np.sign(each.value) for name, each in differences.items()}
        clear = [f"{'less' if sign < 0 else 'more'} {name}" for name, sign in signs.items() if abs(sign) == 1]
        rows.append(row | {"the agent has": ", ".join(clear) or "no clear difference"})
    caption = (
        f"{title(first)}. Mean difference on the same episodes (95% interval). A difference is clear where its "
        "interval leaves out 0; the intervals are not corrected for the number of pairs."
    )
    return Table(f"{title(first)} differences", caption + notes(group), rows, ("minus", "the agent has"))


def most_exceeded(group: list[Sample], most: int) -> tuple[Integers, Array, list[str]]:
    """The constraints with the largest scaled excess, the (agents, those) mean excess, and their names."""
    means = np.array([sample.values("excess").mean(axis=0) for sample in group])
    scaled = np.max([sample.scaled_excess() for sample in group], axis=0)
    shown = np.sort(np.argsort(-scaled, kind="stable")[:most])
    names = group[0].fact("constraint_names")
    return shown, means[:, shown], [str(names[k]) for k in shown]


def selection(shown: int, count: int) -> str:
    return f" The {shown} most exceeded of {count:,} constraints." if shown < count else ""


def constraint_table(group: list[Sample]) -> Table:
    first = group[0]
    _, means, names = most_exceeded(group, _MOST_COLUMNS)
    # The heading of the first column must not be taken by a constraint.
    corner = next(heading for spaces in range(len(names) + 1) if (heading := "agent" + " " * spaces) not in names)
    rows = [
        {corner: sample.marked} | dict(zip(names, map(number_text, mean), strict=True))
        for sample, mean in zip(group, means, strict=True)
    ]
    caption = f"{title(first)}. Mean {violation(first)} of each constraint, in its own units."
    caption += selection(len(names), first.fact("n_constraints"))
    return Table(f"{title(first)} constraints", caption + notes(group), rows)


def largest_coordinates(sample: Sample) -> dict[str, float]:
    """The largest coordinates of the comparator of the first seed, by name."""
    point, names = np.asarray(sample.fact("comparator"), float), sample.fact("action_names")
    order = np.argsort(-abs(point), kind="stable")[:_MOST_COORDINATES]
    return {str(names[i]): point[i] for i in order if abs(point[i]) > 1e-8 * abs(point).max()}


def comparator_caption(group: list[Sample]) -> str:
    first = group[0]
    return (
        f"{title(first)}. The point that regret is measured against, on seed {first.runs.index[0]}: its largest "
        f"coordinates (at most {_MOST_COORDINATES}) that are not 0."
        + f" {words.INFEASIBLE}"
        * (first.feasible is False)
    )


def comparator_table(group: list[Sample]) -> Table:
    rows = [{"coordinate": name, "value": number_text(value)} for name, value in largest_coordinates(group[0]).items()]
    return Table(f"{title(group[0])} comparator", comparator_caption(group), rows)


def bound_table(group: list[Sample]) -> Table:
    rows = []
    for sample in group:
        for score, name in words.BOUNDED.items():
            if pair := sample.against_bound(score):
                measured, bound = pair
                row = {"agent": sample.marked, "score": name, "worst run": number_text(measured)}
                row |= {"bound": number_text(bound), "ratio": number_text(measured / bound, 2) if bound else "-"}
                rows.append(row | {"status": "within" if measured <= bound else "EXCEEDS THE BOUND"})
    caption = f"{title(group[0])}. Each bound that an agent claims, beside the seed and constraint nearest to it."
    return Table(f"{title(group[0])} bounds", caption + notes(group), rows, ("score", "status"))


def scaling_title(family: list[Series]) -> str:
    return f"{title(family[0].head, family[0].env)}, scaling in {SIZES[family[0].size]}"


def slope_table(family: list[Series]) -> Table:
    rows, names = [], scores(family[0].head)
    for each in family:
        slopes = {f"slope of {name}": each.slope(score) for score, name in names.items()}
        count = str(slopes["slope of regret"].n) if any(sample.varies for sample in each.samples) else "any"
        row = {"agent": each.head.marked, SIZES[each.size]: f"{each.sizes[0]:,} to {each.sizes[-1]:,}"}
        row |= {"sizes": str(len(each.sizes)), "seeds": count}
        rows.append(row | {name: interval_text(slope) for name, slope in slopes.items()})
    caption = (
        f"{scaling_title(family)}. Log-log slope of the mean (95% interval), on the seeds that finished at every "
        "size. A mean that is not above 0 at every size has no slope, and one too near 0 no interval."
    )
    return Table(f"{scaling_title(family)} slopes", caption + notes([each.head for each in family]), rows)
