"""The RL view of an env, as Gymnasium wrappers. None of them changes a score or `info`."""

from typing import Any

import gymnasium as gym
import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.functions import Game
from mccoco_gym.game.scales import Scales
from mccoco_gym.jit import Kernel
from mccoco_gym.play.adversary import Adversary
from mccoco_gym.play.env_registry import make_env
from mccoco_gym.rl import actions, features
from mccoco_gym.rl.rewards import Reward
from mccoco_gym.scoring.tally import Tally

Env = gym.Env[Any, Any]
Step = tuple[Any, Any, bool, bool, dict[str, Any]]


def env_of(env: Env | str, options: dict[str, Any], score_regret: bool = False) -> Env:
    """An env as it is, or one made from an id. Training resets often, so by default that skips the comparator."""
    if isinstance(env, str):
        return make_env(env, **{"score_regret": score_regret} | options)
    if options:
        raise ValueError(f"options such as {next(iter(options))!r} go with an id, but env is already made")
    adversary_of(env)
    return env


def adversary_of(env: Any) -> Adversary:
    base = getattr(env, "unwrapped", None)
    if not isinstance(base, Adversary):
        raise ValueError(f"env must be an MCCOCO environment, not {env!r}")
    return base


def layers_of(env: Env) -> list[Env]:
    """The base env, and then each wrapper around it."""
    return [*layers_of(env.env), env] if isinstance(env, gym.Wrapper) else [env]


class _Wrapper(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    def __init__(self, env: Env, **options: Any) -> None:
        self._base = adversary_of(env)
        gym.utils.RecordConstructorArgs.__init__(self, **options)
        gym.Wrapper.__init__(self, env)


@Kernel
def _observe(game: Game, statistics: features.Statistics, tally: Tally, f: Array, g: Array, out: Any) -> None:
    statistics.update(game, tally, f, g, out)


class RunningStatistics(_Wrapper):
    """Observe flat float32 statistics of all rounds so far, in place of the last round.

    `observation.reshape(-1, dim)` has one row for each of `feature_names`.
    """

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        if not isinstance(env.observation_space, gym.spaces.Dict):
            raise ValueError(
                'env must still observe {"f", "g"}: put RunningStatistics below other observation wrappers'
            )
        self.feature_names = features.feature_names(self._base.problem)
        self.observation_space = features.observation_space(self._base.problem)
        self._start()

    def _start(self) -> Any:
        self._statistics = features.Statistics.start(self._base.problem, self._base.horizon)
        return features.first_observation(self._statistics)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        return self._start(), info

    def step(self, action: Any) -> Step:
        obs, reward, terminated, truncated, info = self.env.step(action)
        problem, out = self._base.problem, np.empty(self._statistics.rows.size, np.float32)
        f, g = checks.finite("f", obs["f"], problem.f_shape), checks.finite("g", obs["g"], problem.g_shape)
        problem.call(_observe, self._statistics, self._base.tally, f[None], g, out)
        return out, reward, terminated, truncated, info


class SymmetricAction(_Wrapper):
    """Take actions in [-1, 1]^d, where 0 is the domain's centre.

    On a simplex the point played is `softmax(10 a)`; with bounds, that shares out what the least shares leave.
    Elsewhere the box is stretched over the domain's bounding box. The point is then projected.
    """

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.action_space = actions.action_space(self._base.problem)
        self._decoder = actions.Decoder.of(self._base.problem)

    def step(self, action: Any) -> Step:
        return self.env.step(self._decoder.point(self._base.problem, action))


@Kernel
def _shape(game: Game, reward: Reward, scales: Scales, tally: Tally, f: Array, g: Array, loss: float) -> float:
    scales.measure(game, f, g, tally.action)
    return reward.of_round(tally, loss, scales)


class ShapedReward(_Wrapper):
    """Reward "cost", "penalty", "lagrangian" or "potential", in scaled units. See `mccoco_gym.rl.rewards`."""

    def __init__(self, env: Env, reward: str = "penalty", weight: float | None = None) -> None:
        super().__init__(env, reward=reward, weight=weight)
        self._choice = reward, weight
        self._start()

    def _start(self) -> None:
        self._reward, self._scales = Reward.start(self._base.problem, *self._choice), Scales.start(self._base.problem)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        started = self.env.reset(seed=seed, options=options)
        self._start()
        return started

    def step(self, action: Any) -> Step:
        obs, reward, terminated, truncated, info = self.env.step(action)
        base, (f, g) = self._base, self._base.last_round()
        shaped = base.problem.call(_shape, self._reward, self._scales, base.tally, f[None], g, -float(reward))
        return obs, shaped, terminated, truncated, info


class SafeStep(_Wrapper):
    """The step of safe-RL libraries: `obs, reward, cost, terminated, truncated, info`. Put it outermost.

    `cost` is in the user's units. It is the round's summed violation, except under the benchmark "average". There it
    is the change in the largest of the constraints' signed totals, which for one constraint is its signed value.
    With windows or mixed benchmarks it is the change in the summed excess, in which the budgets are already counted.

    Args:
        vector: Give `info["use"]` instead, which has one cost for each constraint.

    Attributes:
        cost_limit: What an episode's costs may add up to. With `vector` it is the budgets; without, their sum under
            the benchmark "budget", and else 0.

    >>> env = SafeStep(make_view("MCCOCO-Decoy-v0", reward="cost", n_constraints=4))
    >>> _ = env.reset(seed=0)
    >>> obs, reward, cost, terminated, truncated, info = env.step([0, 0, 0])
    >>> cost
    1.0
    """

    def __init__(self, env: Env, vector: bool = False) -> None:
        super().__init__(env, vector=vector)
        problem, self.vector = self._base.problem, checks.flag("vector", vector)
        limits = np.zeros(problem.n_constraints) if problem.budgets is None else problem.budgets.copy()
        self.cost_limit = limits if vector else float(limits.sum()) if problem.benchmark == "budget" else 0.0
        self._excess = 0.0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        started = self.env.reset(seed=seed, options=options)
        self._excess = 0.0
        return started

    def step(self, action: Any) -> tuple[Any, Any, Any, bool, bool, dict[str, Any]]:  # type: ignore[override]
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, info["use"].copy() if self.vector else self._cost(), terminated, truncated, info

    def _cost(self) -> float:
        tally, benchmark = self._base.tally, self._base.problem.benchmark_name
        if benchmark in ("pointwise", "budget"):
            return float(tally.total("cost"))
        if benchmark == "average":
            worst, before = tally.accounts["used"].argmax(), tally.accounts["used"] - tally.use
            return float(tally.use[worst] + (before[worst] - before.max()))
        last, self._excess = self._excess, float(tally.excess.sum())
        return self._excess - last


def make_view(env: Env | str, reward: str = "penalty", weight: float | None = None, **options: Any) -> Env:
    """The three wrappers of the RL view around an env, or around an id with `score_regret=False` and `options`.

    >>> view = make_view("MCCOCO-Turncoat-v0", n_experts=4, horizon=50)
    >>> view.observation_space, view.action_space
    (Box(-5.0, 5.0, (40,), float32), Box(-1.0, 1.0, (4,), float32))
    """
    return ShapedReward(SymmetricAction(RunningStatistics(env_of(env, options))), reward, weight)
