"""MC-COCO's experiments on experts: Table 2, Figures 1 to 4, and the decoy."""

import json

import numpy as np
from matplotlib.figure import Figure

from mccoco_gym.bench.display.drawing import add_legend, draw_means, log_axis, panels, reach, size_axis
from mccoco_gym.bench.display.page import Plot
from mccoco_gym.bench.display.palette import colour, marked_styles
from mccoco_gym.bench.display.tables import Table
from mccoco_gym.bench.paper.parts import Finding, along, draw_printed, draw_rate, means_of, pick, seeds_of, spread
from mccoco_gym.bench.paper.verdicts import (
    Claim,
    Printed,
    at_most,
    bounds_agree,
    grows_no_faster,
    listed,
    means_agree,
    slopes_agree,
    trend,
)
from mccoco_gym.bench.report.samples import Sample, Series
from mccoco_gym.bench.statistics import mean_interval

_WITNESS = (
    "The adversary has one expert, the witness, who never violates and costs 0.75. As the paper prints it there is "
    "no feasible point. The 0.75 is fitted to the paper's results, so agreement in regret is no independent check."
)


def _within_bound(what: str, group: list[Sample]) -> Claim:
    """Whether every seed and constraint keeps to the theorem."""
    return at_most(what, 1, [max((each.values("ccv") / each.values("ccv_bound")).max() for each in group)])


def _bound(sample: Sample) -> float:
    return float(np.max(sample.fact("ccv_bound")))


def table_2(found: list[Sample]) -> Finding:
    betas = (0.5, 0.7, 1.0)
    regret = [Printed(-3499, 3), Printed(-3499, 3), Printed(-175, 1)]
    ccv = [Printed(6282, 38), Printed(6153, 11), Printed(310, 1)]
    regret_bound, ccv_bound = (2272, 3599, 27022), (106354, 16856, 1064)
    ours = [pick(found, beta=beta)[0] for beta in betas]
    claims = [
        means_agree("Regret at β = 0.5, 0.7, 1", regret, seeds_of(ours, "regret")),
        means_agree("Max CCV at β = 0.5, 0.7, 1", ccv, seeds_of(ours, "max_ccv")),
        bounds_agree("Theorem 2's regret bound", regret_bound, means_of(ours, "regret_bound")),
        bounds_agree("Theorem 2's CCV bound", ccv_bound, list(map(_bound, ours))),
        _within_bound("CCV over its bound, worst run", ours),
    ]
    rows = []
    for i, sample in enumerate(ours):
        theirs = (regret[i], f"{regret_bound[i]:,}", ccv[i], f"{ccv_bound[i]:,}", ccv[i].mean / ccv_bound[i])
        mine = (
            spread(sample.values("regret")),
            listed([sample.fact("regret_bound")]),
            spread(sample.values("max_ccv")),
        )
        ratio = sample.mean("max_ccv").value / _bound(sample)
        for source, (*cells, share) in {"paper": theirs, "ours": (*mine, listed([_bound(sample)]), ratio)}.items():
            row = dict(zip(("regret", "regret bound", "max CCV", "CCV bound"), map(str, cells), strict=True))
            rows.append({"β": f"{betas[i]:g}", "source": source, **row, "CCV / bound": f"{share:.3f}"})
    caption = (
        f"MC-1 at N = 50, K = 5, T = 10,000. Mean ± standard deviation; 5 seeds in the paper, {len(ours[0].runs)} here."
    )
    return Finding(claims, [Table("table 2", caption, rows, ["source"]), _WITNESS])


def figure_1(found: list[Sample]) -> Finding:
    mc1, baseline = (along("n_constraints", pick(found, id)) for id in ("mc1", "independent-average"))
    ratios = np.divide(means_of(baseline.samples, "max_ccv"), means_of(mc1.samples, "max_ccv")).tolist()
    claims = [
        trend("MC-1's max CCV at K = 2, 5, 10, 20, 50, 100", "falls", means_of(mc1.samples, "max_ccv")),
        at_most("MC-1's max CCV over the baseline's, at the worst K", 1, [1 / min(ratios)]),
        trend("The gap, the baseline's max CCV over MC-1's, as K grows", "rises", ratios),
        means_agree(
            'The size of the gap at K = 2 and 100, reading "over 5" as about 5',
            [Printed(1.5), Printed(5)],
            [ratios[0], ratios[-1]],
        ),
    ]

    def draw() -> Figure:
        figure, (left, right) = panels("Figure 1: max CCV against K, at β = 0.9", 2)
        looks, places = marked_styles({id: id for id in ("mc1", "independent-average")}), np.arange(len(ratios))
        handles = {}
        for shift, (id, each) in zip((-0.2, 0.2), {"mc1": mc1, "independent-average": baseline}.items(), strict=True):
            means = [sample.mean("max_ccv") for sample in each.samples]
            bars = left.bar(places + shift, [mean.value for mean in means], 0.4, yerr=reach(means), color=colour(id))
            handles[id] = draw_means(right, each.sizes, means, looks[id])
        left.bar_label(bars, [f"{ratio:.1f}x" for ratio in ratios], fontsize=9)
        left.set_xticks(places, map(str, mc1.sizes))
        left.set(xlabel="K", ylabel="max CCV")
        [handles["Theorem 2's bound"]] = right.plot(mc1.sizes, list(map(_bound, mc1.samples)), "k--", lw=1)
        ends = [means_of(mc1.samples, "max_ccv")[i] * ratio for i, ratio in ((0, 1.5), (-1, 5))]
        handles["baseline, at the paper's ratios"] = draw_printed(right, [mc1.sizes[0], mc1.sizes[-1]], ends)
        size_axis(right, "K", mc1.sizes)
        log_axis(right)
        add_legend(figure, handles)
        return figure

    caption = "N = 50, T = 10,000. Means with 95% intervals; over each pair of bars, the baseline's ratio to MC-1."
    reason = (
        "A cheap expert violates K - 1 constraints at once, and their penalties add up. So this adversary gets easier "
        "as K grows, and cannot tell ln K from any other growth; the decoy can."
    )
    return Finding(claims, [Plot("figure 1", caption, draw), reason])


def figure_2(found: list[Sample]) -> Finding:
    lines = {beta: along("horizon", pick(found, beta=beta)) for beta in (0.5, 0.7, 0.9)}
    ccv, regret = ([each.slope(*score) for each in lines.values()] for score in (("max_ccv", 1), ("regret", -1)))
    claims = [
        slopes_agree("Slope of max CCV in T at β = 0.5, 0.7, 0.9", [1 - beta for beta in lines], ccv),
        slopes_agree("|Regret| grows only at β = 0.9: its slope at 0.5, 0.7", [0, 0], regret[:2]),
        _within_bound("CCV over its bound, worst run", found),
    ]

    def draw() -> Figure:
        figure, (left, right) = panels("Figure 2: scaling in T, at K = 10", 2)
        looks, handles = marked_styles({f"mc1, β = {beta}": "mc1" for beta in lines}), {}
        for (label, look), (beta, each) in zip(looks.items(), lines.items(), strict=True):
            draw_means(left, each.sizes, [mean_interval(abs(one)) for one in seeds_of(each.samples, "regret")], look)
            means = [sample.mean("max_ccv") for sample in each.samples]
            handles[label] = draw_means(right, each.sizes, means, look)
            rate = draw_rate(right, each.sizes, np.power(each.sizes, 1 - beta), means[0].value)
            right.annotate(f" {1 - beta:.1f}", (each.sizes[-1], rate.get_ydata()[-1]), color="0.3", va="center")
        for axes, name in ((left, "|regret|"), (right, "max CCV")):
            size_axis(axes, "T", each.sizes)
            log_axis(axes)
            axes.set_ylabel(name)
        add_legend(figure, handles | {"the paper's slopes": rate})
        return figure

    later = along("horizon", lines[0.9].samples[1:]).slope("max_ccv")
    caption = "N = 50. Means with 95% intervals. Regret is negative throughout, as in the paper's Table 2."
    reason = (
        "Theorem 2 is an upper bound, and it holds. At β = 0.5 and 0.7 the penalty is so weak at these horizons that "
        "MC-1 stays with the cheap experts for most of the episode, so its CCV grows almost linearly. At β = 0.9 "
        f"it does so only at T = 500; from T = 1,000 on the slope is {later.value:.2f}."
    )
    return Finding(claims, [Plot("figure 2", caption, draw), reason])


def figure_3(found: list[Sample]) -> Finding:
    by_name = {sample.agent: sample for sample in found}
    ours = [by_name[name] for name in ("uniform priorities", "geometric priorities", "one low priority")]
    uniform, geometric, one_low = (sample.values("ccv").mean(axis=0) for sample in ours)
    claims = [
        means_agree("Equal priorities: least and largest CCV", [Printed(970)] * 2, [uniform.min(), uniform.max()]),
        trend("Halving priorities: CCV at 1, 0.5, 0.25", "rises", geometric[:3]),
        means_agree("It then saturates: CCV at 0.0625 over that at 0.25", [Printed(1)], [geometric[4] / geometric[2]]),
        means_agree("CCV at priority 0.5 over that at 1", [Printed(2.26)], [geometric[1] / geometric[0]]),
        means_agree(
            "CCV at priority 0.01, and of the rest", [Printed(1208), Printed(1026)], [one_low[-1], one_low[:-1].mean()]
        ),
        _within_bound("CCV over Theorem 5's bound, worst run", ours),
    ]

    def draw() -> Figure:
        figure, row = panels("Figure 3: CCV by constraint under priorities, at β = 0.9", 3)
        stated = [(range(5), [970] * 5), ([1], [2.26 * geometric[0]]), (range(5), [1026] * 4 + [1208])]
        for axes, sample, (places, values) in zip(row, ours, stated, strict=True):
            means = [mean_interval(column) for column in sample.values("ccv").T]
            bars = axes.bar(range(5), [mean.value for mean in means], yerr=reach(means), color=colour("mc1"), alpha=0.6)
            axes.set_xticks(range(5), [f"{each:g}" for each in json.loads(sample.fact("options"))["priorities"]])
            axes.set(
                title=sample.agent,
                xlabel="priority of each constraint",
                ylim=(0, 1.1 * np.max([uniform, geometric, one_low])),
            )
            handles = {"mc1": bars[0], "the paper": draw_printed(axes, places, values)}
        row[0].set_ylabel("CCV")
        figure.set_figwidth(12)
        add_legend(figure, handles)
        return figure

    caption = "N = 50, K = 5, T = 10,000. Means with 95% intervals. The middle star is 2.26 times our first bar."
    return Finding(claims, [Plot("figure 3", caption, draw), "The paper gives no β here. Its numbers come out at 0.9."])


def figure_4(by_beta: list[Sample], by_count: list[Sample]) -> Finding:
    betas = {json.loads(sample.fact("options"))["beta"]: sample for sample in by_beta}
    ordered, counted = [betas[beta] for beta in sorted(betas)], along("n_constraints", pick(by_count))
    sizes = [mean_interval(abs(values)) for values in seeds_of(ordered, "regret")]
    totals = [sample.mean("total_ccv") for sample in ordered]
    products = [
        mean_interval(abs(each.values("regret")) * each.values("total_ccv") / (count * each.fact("horizon")))
        for count, each in zip(counted.sizes, counted.samples, strict=True)
    ]
    every_other = slice(None, None, 2)
    claims = [
        trend("Left: total CCV at β = 0.5, 0.7, 0.8, 0.9, 1", "falls", [each.value for each in totals[every_other]]),
        trend(
            "Left: |regret| at those β, as on a curve of constant product",
            "rises",
            [each.value for each in sizes[every_other]],
        ),
        trend(
            "Right: |regret| x total CCV / (K T) at K = 2, 5, 10, 20, 50, 100",
            "falls",
            [each.value for each in products],
        ),
    ]

    def draw() -> Figure:
        figure, (left, right) = panels("Figure 4: regret against total CCV", 2)
        points = np.array([[each.value for each in sizes], [each.value for each in totals]])
        left.errorbar(points[0], points[1], reach(totals), reach(sizes), color="0.5", linestyle="--", lw=1, zorder=1)
        figure.colorbar(left.scatter(points[0], points[1], c=sorted(betas), cmap="cividis", edgecolors="k"), label="β")
        left.set(title="K = 10", xlabel="|regret|", ylabel="total CCV")
        values = [each.value for each in products]
        bars = right.bar(list(map(str, counted.sizes)), values, yerr=reach(products), color=colour("mc1"))
        right.bar_label(bars, [listed([value]) for value in values], fontsize=9)
        right.set(title="β = 1", xlabel="K", ylabel="|regret| x total CCV / (K T)")
        return figure

    reason = (
        "Regret is negative at every β, since violating is cheaper than the witness. So signed regret rises as the "
        "CCV falls, which is a trade-off, but |regret| falls with it: there is no curve of constant product."
    )
    return Finding(claims, [Plot("figure 4", "MC-1 at N = 50, T = 10,000. Means with 95% intervals.", draw), reason])


def decoy(found: list[Sample]) -> Finding:
    counts = sorted({sample.fact("n_constraints") for sample in found})
    tried = [pick(found, "independent-queues", n_constraints=count) for count in counts]
    lines = {
        "independent-queues, best V": [min(group, key=lambda sample: sample.fact("max_ccv")) for group in tried],
        "mc1, λ = 1": pick(found, lam=1.0),
        "mc1, β = 1": pick(found, beta=1.0),
    }
    quadratic, tuned, stock = (along("n_constraints", group) for group in lines.values())
    logarithm = float(np.polyfit(np.log(counts), np.log(np.log(counts)), 1)[0])

    def logarithmic(what: str, each: Series) -> Claim:
        return grows_no_faster(what, "ln K", logarithm, each.slope("max_ccv"), means_of(each.samples, "max_ccv"))

    last = quadratic.samples[-1].fact("max_ccv")
    claims = [
        slopes_agree(
            "Quadratic queues grow linearly in K: slope of max CCV at the best V", [1], [quadratic.slope("max_ccv")]
        ),
        logarithmic("MC-1 with λ = 1: max CCV", tuned),
        logarithmic("MC-1 with β = 1: max CCV", stock),
        at_most(
            f"MC-1 with λ = 1 over quadratic queues, K = {counts[-1]:,}", 1, [tuned.samples[-1].fact("max_ccv") / last]
        ),
        at_most(
            f"MC-1 with β = 1 over quadratic queues, K = {counts[-1]:,}", 1, [stock.samples[-1].fact("max_ccv") / last]
        ),
    ]
    rows = [
        {"agent": label} | {f"K = {each.fact('n_constraints'):,}": f"{each.fact('max_ccv'):.1f}" for each in group}
        for label, group in lines.items()
    ]

    def draw() -> Figure:
        figure, [axes] = panels("The decoy: max CCV against K", 1)
        looks = marked_styles({label: group[0].agent_id for label, group in lines.items()})
        handles = {
            label: draw_means(axes, counts, [each.mean("max_ccv") for each in lines[label]], look)
            for label, look in looks.items()
        }
        handles["√K"] = draw_rate(axes, counts, np.sqrt(counts), quadratic.samples[0].fact("max_ccv"))
        size_axis(axes, "K", counts)
        log_axis(axes)
        axes.set_ylabel("max CCV")
        add_legend(figure, handles)
        return figure

    about = (
        "The paper's Table 1 sets ln K for its exponential potential against linear growth for quadratic queues, but "
        "none of its experiments plays them. On this instance, which is not in the paper, they separate: as √K "
        "against ln K, and only with a λ far above the paper's."
    )
    caption = "Max CCV on the decoy, N = 3, T = 2,000. The seed changes nothing, so there are no intervals."
    return Finding(claims, [about, Table("decoy", caption, rows), Plot("decoy", caption, draw)])
