"""Daily rebalancing under limits on concentration and loss."""

import math
from typing import Any

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.data.series import price_table, series
from mccoco_gym.data.table import key
from mccoco_gym.game.domains import Domain, Simplex
from mccoco_gym.game.families import Linear
from mccoco_gym.game.family import CompiledFamily
from mccoco_gym.game.problem import Problem
from mccoco_gym.jit import compiled
from mccoco_gym.jit.vectors import add, dot
from mccoco_gym.play.adversary import Adversary

from .data import shipped
from .parts.period import played


@compiled
def _negative_log_return(returns: Array, x: Array, constants: Array) -> float:
    return -math.log1p(dot(x, returns))


@compiled
def _add_gradient(out: Array, weight: float, returns: Array, x: Array, constants: Array) -> None:
    add(out, -weight / (1 + dot(x, returns)), returns)


class NegativeLogReturn(CompiledFamily):
    """`-log(1 + returns @ x)`, with the assets' simple returns as parameters: 0.01 is a rise of 1%.

    >>> round(float(NegativeLogReturn().value([0.3, -0.1], [0.5, 0.5])), 4)
    -0.0953
    """

    formulas = (_negative_log_return, _add_gradient)

    def n_params(self, dim: int) -> int:
        return dim

    def param_range(self, dim: int) -> tuple[Array, Array]:
        return np.full(dim, np.nextafter(-1, 0)), np.full(dim, np.inf)

    def extremes(self, params: Array, domain: Domain) -> tuple[Array, Array]:
        worst, best = Linear().extremes(params, domain)
        return -np.log1p(best), -np.log1p(worst)


class Portfolio(Adversary):
    """Weights on assets, chosen before each day's prices are known, with no trading costs.

    Adversary: replays recorded prices; by default 1,257 daily returns of 10 US stocks, 2013 to 2018. The
    cost is minus the log return, so `exp(-total_loss)` is the final wealth. There is one constraint for
    each risky asset, its weight minus `max_weight`, and one for the day's loss minus `max_daily_loss`.
    The seed changes nothing.

    Tests: fixed limits beside one that binds on a few days and without warning.

    Options:
        data: A path or a frame with a date column and one column of prices for each asset.
        columns: The assets' columns; by default all. A field, such as "Adj Close", takes it for every stock.
        decimal, date_format: The decimal mark, "." or ",", and a format such as "%d/%m/%Y", for a file that
            can be read in two ways.
        relatives: True if each number is a price over the one before, False if it is a price. By default they
            are prices, and a table that could hold either is refused.
        period: [start, stop], the fractions of the data to play.
        horizon: Play only the period's first rounds; by default all of them.
        max_weight: A fraction; 1 switches it off. By default 2.5 times an equal share of the risky assets.
        max_daily_loss: A fraction of wealth; 1 switches it off.
        cash: Add a last asset, "cash", with no return and no limit on its weight.
        return_range: (low, high) of any asset's daily return. Without it agents know no range, and claim no bound.

    Attributes:
        dates: (T,) the day on which each round's return is realised.
        returns: (T, d) the assets' simple returns.
        data_rows: The risky assets' returns, by which a policy recognises its training data.

    Comparator: the best constant-rebalanced portfolio that keeps both limits on every day.
    """

    seed_dependent = False

    def __init__(
        self,
        data: Any = None,
        period: Any = (0, 1),
        horizon: int | None = None,
        max_weight: float | None = None,
        max_daily_loss: float = 0.045,
        cash: bool = False,
        return_range: Any = None,
        columns: Any = None,
        decimal: str | None = None,
        date_format: str | None = None,
        relatives: bool | None = None,
        **options: Any,
    ) -> None:
        table = price_table(shipped("stock_prices.csv.gz") if data is None else data, decimal, date_format)
        times, assets, values = series(table, positive=True, columns=columns)
        if relatives is None and _may_be_relatives(values):
            raise ValueError(
                f"the numbers in {table.source} stay near 1, as ratios of each price to the one before do: "
                "give relatives=True if they are such ratios, or relatives=False if they are prices"
            )
        if relatives is None or not checks.flag("relatives", relatives):
            times, values = times[1:], values[1:] / values[:-1]
        risky, cash = len(assets), checks.flag("cash", cash)
        if cash and "cash" in map(key, assets):
            raise ValueError("the data already has a column named cash: rename it, or leave cash=False")
        self.max_weight = checks.number("max_weight", min(2.5 / risky, 1) if max_weight is None else max_weight, 0, 1)
        self.max_daily_loss = checks.number("max_daily_loss", max_daily_loss, 0, 1)
        days, horizon = played(len(values), period, horizon)
        self.dates = times[days][:horizon]
        self.returns = np.pad((values - 1)[days][:horizon], [(0, 0), (0, int(cash))])
        names = assets + ["cash"] * cash
        self.returns.flags.writeable = False
        self.data_rows = self.returns[:, :risky]
        problem = Problem(
            Simplex(len(names)),
            horizon,
            risky + 1,
            f=NegativeLogReturn(),
            constraint_names=[f"{asset} weight" for asset in assets] + ["daily loss"],
            action_names=names,
            has_feasible_point=cash,
        )
        if return_range is None:
            super().__init__(problem, **options)
            return
        low, high = self._range(return_range, names)
        move, dim = max(-low, high), len(names)
        even = self.max_weight * risky >= 1 and -self.returns.mean(axis=1).min() <= self.max_daily_loss
        problem = problem.replace(
            f_range=(-math.log1p(high), -math.log1p(low)),
            g_range=[(-self.max_weight, 1 - self.max_weight)] * risky
            + [(-high - self.max_daily_loss, -low - self.max_daily_loss)],
            has_feasible_point=bool(cash or even),
            f_lipschitz=math.sqrt(risky) * move / (1 + low),
            g_lipschitz=[math.hypot(1 - self.max_weight, math.sqrt(dim - 1) * self.max_weight)] * risky
            + [math.sqrt(dim) * (move + self.max_daily_loss)],
        )
        super().__init__(problem, (move, 1 + move), **options)

    def _range(self, declared: Any, names: list[str]) -> tuple[float, float]:
        low, high = checks.finite("return_range", declared, (2,)).tolist()
        if not -1 < low <= high:
            raise ValueError(f"return_range must be (low, high) with -1 < low <= high, not {(low, high)}")
        for t, i in np.argwhere((self.returns < low) | (self.returns > high))[:1]:
            day = np.datetime_as_string(self.dates[t], "auto")
            raise ValueError(f"{names[i]} returns {self.returns[t, i]:g} on {day}, outside return_range; widen it")
        return low, high

    def rounds(self, seed: int, start: int, stop: int) -> tuple[Array, Array]:
        # The weights sum to 1, so a limit is subtracted from every entry.
        g = np.empty((stop - start, *self.problem.g_shape))
        g[:] = np.eye(*self.problem.g_shape) - self.max_weight
        g[:, -1] = -self.returns[start:stop] - self.max_daily_loss
        return self.returns[start:stop], g


def _may_be_relatives(values: Array) -> bool:
    """Whether all columns lie around 1 and do not wander as prices do.

    The mean squared step is twice the variance for independent ratios, and about 6 / T of it for a random walk.
    """
    logs = np.log(values)
    if len(logs) < 2 or not logs.any() or abs(np.median(logs, axis=0)).max() > math.log(1.5):
        return False
    return bool(np.mean(np.diff(logs, axis=0) ** 2) >= (logs - logs[0]).var(axis=0).mean() / 2)
