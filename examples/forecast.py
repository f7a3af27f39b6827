"""Combine forecasts under three limits, and see what each limit costs. Writes forecast.png.

By default it combines simple forecasts of Houston's hourly power price in 2022, and the limits suit those $/MWh.
For your own data, give a CSV file whose columns are the date, the outcome and the forecasts, oldest row first:

    python forecast.py load.csv --week 7 --share 0.2 --shortfall 120000 --bias 2000
"""

import argparse
from importlib.resources import files

import numpy as np
import pandas as pd

import mccoco_gym as mc

AGENTS = ["auto", "drift-plus-penalty", "mosp", "recoo", "ogd", "uniform"]


def houston() -> pd.DataFrame:
    """Each hour's price, and forecasts of it from the same hour of earlier days."""
    price = pd.read_csv(str(files("mccoco_gym.envs.data") / "ercot_prices.csv.gz"), index_col=0)["houston"]
    month = pd.concat({days: price.shift(24 * days) for days in range(1, 29)}, axis=1)
    week = month.loc[:, :7]
    forecasts = {"week's mean": week.mean(axis=1), "week's low": week.min(axis=1), "week's high": week.max(axis=1)}
    forecasts |= {"yesterday": month[1], "a week ago": month[7], "month's median": month.median(axis=1)}
    return pd.DataFrame({"price": price} | forecasts).loc["2022":].iloc[: 52 * 168]


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("file", nargs="?")
parser.add_argument("--week", type=int, default=168, help="the rows in a week")
parser.add_argument("--share", type=float, default=0.1, help="the least weight of the first forecast")
parser.add_argument("--shortfall", type=float, default=100_000, help="the budget for all under-forecasting")
parser.add_argument(
    "--bias", type=float, default=10, help="the most that a week's forecasts may be too high on average"
)
limits = parser.parse_args()

table = pd.read_csv(limits.file, index_col=0) if limits.file else houston()
outcome, forecasts, names = table.iloc[:, :1].to_numpy(), table.iloc[:, 1:].to_numpy(), table.columns[1:]
errors = forecasts - outcome  # The weights sum to 1, so the combination's error is errors @ weights.


def combination(share: float) -> mc.Adversary:
    return mc.make_env(
        "MCCOCO-Trace-v0",
        f=np.hstack([forecasts, -outcome]),
        f_family=mc.AbsoluteError(),
        domain=mc.Simplex(len(names), low=[share] + [0] * (len(names) - 1)),
        g=np.stack([-errors, errors - limits.bias], axis=1),
        constraint_names=["shortfall", "weekly bias"],
        benchmark=["budget", "average"],
        window=[None, limits.week],
        budgets=[limits.shortfall, 0],
        action_names=names,
    )


comparison = mc.compare(combination(limits.share), AGENTS)
run = comparison.results["uniform"][0]
print(f"Scores are sums of absolute errors, in the outcome's units.\n\n{comparison}\n")

if run.feasible:
    [free] = mc.compare(combination(0), ["uniform"]).results["uniform"]
    saved = abs(errors @ run.comparator).sum() - abs(errors @ free.comparator).sum()
    shortfall, bias = run.prices
    print("The best fixed weights would have a smaller total error")
    print(f"  by {saved:z,.0f} without the minimum share of {limits.share:.0%} for {names[0]},")
    print(f"  by {shortfall:,.2f} for each unit added to the shortfall's budget of {limits.shortfall:,.0f},")
    print(f"  by {bias:,.2f} for each unit of error allowed beyond the weekly bias of {limits.bias:,g}.\n")
else:
    print("No fixed weights meet all the limits, so they have no prices. Raise --shortfall or --bias.\n")

mix = ", ".join(f"{name} {share:.0%}" for name, share in zip(names, run.comparator, strict=True) if share > 0.005)
print(f"The comparator weighs {mix}, for a mean absolute error of {abs(errors @ run.comparator).mean():,.3f}.")
comparison.plot("forecast.png")
