"""How an agent's score on one instance grows with the horizon."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym import checks
from mccoco_gym.bench.attack.instance import Instance
from mccoco_gym.bench.statistics import loglog_slope
from mccoco_gym.comparator.highs import ComparatorError
from mccoco_gym.play.adversary import Adversary
from mccoco_gym.play.agent import Agent
from mccoco_gym.play.agent_registry import agent_class, agent_id
from mccoco_gym.play.conformance import broken_bounds, keeps_pace
from mccoco_gym.play.making import agent_options, construct
from mccoco_gym.play.runner import run, seed_matters
from mccoco_gym.play.shield import Shield
from mccoco_gym.scoring.result import Result, score_parts

_FAR = 1e9
"""The horizon at which growths are compared, so that a steep one beats one that is only large."""


class Contender(NamedTuple):
    """An agent that can be made anew for each problem."""

    cls: Any
    options: dict[str, Any]

    @staticmethod
    def of(agent: Any) -> "Contender":
        """From an id, "module:Class", a class, an agent, or a sweep's `{"id": ..., "options": ...}`."""
        if isinstance(agent, Agent):
            return Contender(type(agent.agent if isinstance(agent, Shield) else agent), dict(agent.options))
        entry = dict(agent) if isinstance(agent, Mapping) else {"id": agent}
        checks.options("the agent", entry, {"id": checks.REQUIRED, "options": {}, "name": None})
        cls = agent_class(entry["id"]) if isinstance(entry["id"], str) else entry["id"]
        if not (isinstance(cls, type) and issubclass(cls, Agent)):
            raise ValueError(f"agent must be an id, a subclass of mc.Agent or an instance of one, not {agent!r}")
        options = dict(entry.get("options", {}))
        checks.options(agent_id(cls), options, agent_options(cls))
        return Contender(cls, options)

    def __call__(self, env: Adversary) -> Agent:
        return construct(self.cls, env.problem, copy.deepcopy(self.options))

    def __str__(self) -> str:
        options = ", ".join(f"{name}={value!r:.40}" for name, value in self.options.items())
        return agent_id(self.cls) + (f"({options})" if options else "")


class Growth(NamedTuple):
    """`regrets` and `excesses` are the scaled parts of the score, (seeds, horizons)."""

    instance: Instance
    horizons: tuple[int, ...]
    regrets: Any
    excesses: Any

    @property
    def scores(self) -> Any:
        """The mean over the seeds, at each horizon."""
        return 1 + (self.regrets + self.excesses).mean(axis=0)

    @property
    def slope(self) -> float:
        return float(loglog_slope(self.horizons, self.scores[None]).value)

    @property
    def severity(self) -> float:
        """The logarithm of the score that the last two horizons foretell for a far one. None grows faster than T."""
        (short, long), (before, last) = self.horizons[-2:], self.scores[-2:]
        slope = min(max(math.log(last / before) / math.log(long / short), 0.0), 1.0)
        return math.log(last) + slope * math.log(max(_FAR / long, 1))


class Breach(Exception):
    """The agent broke a bound that it claims, or raised an error, on this instance."""

    def __init__(self, what: str, instance: Instance, horizon: int, seed: int) -> None:
        super().__init__(f"{what}, at T={horizon:,} with the seed {seed}")
        self.instance, self.horizon, self.seed = instance, horizon, seed


def measure(
    contender: Contender,
    instance: Instance,
    horizons: Sequence[int],
    seeds: Sequence[int],
    is_fair: Callable[[Adversary, Result], bool],
) -> Growth | None:
    """None where the agent does not fit the instance, or an episode is not fair. One seed serves if none matters."""
    parts = []
    for horizon in horizons:
        env, row = instance.env(horizon, score_prices=False), []
        try:
            agent = contender(env)
        except checks.UnfitError:
            return None
        except Exception as error:
            raise Breach(f"making {contender} raised {error!r}", instance, horizon, seeds[0]) from error
        for seed in seeds if seed_matters(env, agent) else seeds[:1]:
            try:
                result = run(env, agent, seed)
            except ComparatorError:
                return None
            except Exception as error:
                raise Breach(f"{contender} raised {error!r}", instance, horizon, seed) from error
            for name, measured, bound in broken_bounds(agent, result, env):
                raise Breach(f"{contender} claims {name} <= {bound}, but has {measured}", instance, horizon, seed)
            if not is_fair(env, result):
                return None
            row.append(score_parts(result))
        parts.append(row)
    return Growth(instance, tuple(horizons), *np.transpose(parts))


def is_feasible(env: Adversary, result: Result) -> bool:
    return bool(result.feasible)


def is_winnable(env: Adversary, result: Result) -> bool:
    return is_feasible(env, result) and keeps_pace(env.episode(result.seed), result.comparator)
