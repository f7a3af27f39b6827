"""RECOO's rates. Its appendix prints bounds but no measures, so these environments are our choice."""

from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from mccoco_gym.bench.display.drawing import add_legend, draw_means, fit_scale, log_axis, panels, size_axis
from mccoco_gym.bench.display.page import Plot
from mccoco_gym.bench.display.palette import marked_styles
from mccoco_gym.bench.display.tables import Table
from mccoco_gym.bench.paper.parts import Finding, along, draw_rate, means_of, pick
from mccoco_gym.bench.paper.verdicts import at_most, grows_no_faster
from mccoco_gym.bench.report.samples import Sample
from mccoco_gym.bench.report.tables import BOUNDED, estimate_text
from mccoco_gym.bench.statistics import loglog_slope
from mccoco_gym.checks import Array


class _Rate(NamedTuple):
    name: str
    shape: Array


def rates(convex: list[Sample], strongly_convex: list[Sample], tracking: list[Sample]) -> Finding:
    horizons = np.array(sorted({sample.fact("horizon") for sample in convex}), float)
    root, constant = _Rate("√T", horizons**0.5), _Rate("constant", horizons**0)
    cases = {
        "Fixed constraints": (pick(convex, "MCCOCO-OnlineLP-v0"), root, constant),
        "Changing constraints": (pick(convex, "MCCOCO-Shifting-v0"), root, _Rate("T^(3/4)", horizons**0.75)),
        "Strongly convex costs": (pick(strongly_convex), _Rate("ln T", 1 + np.log(horizons)), constant),
    }
    scores, claims, rows = {"regret": "regret", "max_ccv": "max CCV"}, [], []
    for case, (group, *promised) in cases.items():
        for (score, name), rate in zip(scores.items(), promised, strict=True):
            exponent, slope = loglog_slope(horizons, rate.shape).value, along("horizon", group).slope(score)
            claims.append(grows_no_faster(f"{case}: {name}", rate.name, exponent, slope, means_of(group, score)))
        for sample in group:
            row = {"case": case, "environment": sample.env_id, "T": f"{sample.fact('horizon'):,}"}
            rows.append(row | {name: estimate_text(sample.mean(score)) for score, name in scores.items()})

    paths = sorted({sample.env_options["path_length"] for sample in tracking})
    movers = {id: [pick(tracking, id, path_length=path)[0] for path in paths] for id in ("recoo", "recoo-tracking")}
    moving = [
        {"path length": f"{path:,}"}
        | {
            f"{name}, {id}": estimate_text(group[i].mean(score))
            for score, name in {"dynamic_regret": "dynamic regret", "max_ccv": "max CCV"}.items()
            for id, group in movers.items()
        }
        for i, path in enumerate(paths)
    ]
    for (id, group), order, exponent in zip(movers.items(), ("P", "√P"), (1, 0.5), strict=True):
        slope = loglog_slope(paths, np.column_stack([sample.values("dynamic_regret") for sample in group]))
        what = f"Dynamic regret of {id} in the path length P"
        claims.append(grows_no_faster(what, order, exponent, slope, means_of(group, "dynamic_regret")))
    plain, tracked = (means_of(group, "dynamic_regret") for group in movers.values())
    what = "Tracking improves on RECOO: their ratio at P = " + ", ".join(f"{path:,}" for path in paths)
    claims.append(at_most(what, 1, np.divide(tracked, plain).tolist()))
    bounded = [each.against_bound(score) for each in convex + strongly_convex + tracking for score in BOUNDED]
    claims.append(
        at_most("Every score over its bound, worst run", 1, [max(pair[0] / pair[1] for pair in bounded if pair)])
    )
    looks = marked_styles({id: id for id in movers})

    def draw_case(case: str) -> Figure:
        (group, *promised), handles = cases[case], {}
        figure, row = panels(f"RECOO, {case.lower()}: {group[0].env_id}", 2, 3.3)
        for axes, (score, name), rate in zip(row, scores.items(), promised, strict=True):
            means = [sample.mean(score) for sample in group]
            handles[group[0].agent] = draw_means(axes, list(horizons), means, looks["recoo"])
            if min(mean.value for mean in means) > 0:
                handles["the bound's rate"] = draw_rate(axes, list(horizons), rate.shape, means[0].value)
            if min(mean.low for mean in means) > 0:
                log_axis(axes)
            elif score == "max_ccv":
                fit_scale(axes, "y", means_of(group, score))
            size_axis(axes, "T", horizons.astype(int).tolist())
            axes.set_ylabel(f"{name} (bound: {rate.name})")
        add_legend(figure, handles)
        return figure

    def draw_tracking() -> Figure:
        figure, row = panels("RECOO with and without tracking: MCCOCO-Drifting-v0, T = 10,000", 2, 3.3)
        for axes, (score, name) in zip(
            row, {"dynamic_regret": "dynamic regret", "max_ccv": "max CCV"}.items(), strict=True
        ):
            handles = {
                id: draw_means(axes, paths, [each.mean(score) for each in group], looks[id])
                for id, group in movers.items()
            }
            size_axis(axes, "path length P", paths)
            axes.set_ylabel(name)
        log_axis(row[0])
        fit_scale(row[1], "y", [mean for group in movers.values() for mean in means_of(group, "max_ccv")])
        add_legend(figure, handles)
        return figure

    about = (
        "These are upper bounds from RECOO's Corollaries 1 and 2 and Theorems 2 and 3, played on environments of our "
        "choice. A slope above a bound's rate does not refute the bound, which the last claim checks with its "
        "constants."
    )
    means = "Means with 95% intervals."
    return Finding(
        claims,
        [
            about,
            *(Plot(f"recoo {case}", means, partial(draw_case, case)) for case in cases),
            Table("recoo rates", "RECOO as T grows. Mean (95% interval).", rows, ["environment"]),
            Plot("recoo tracking", means, draw_tracking),
            Table("recoo tracking", "MCCOCO-Drifting-v0 at T = 10,000. Mean (95% interval).", moving),
        ],
    )
