"""The adversaries of a batch of reactive envs: one for each copy, since each meets other actions."""

import copy
from typing import Any

import numpy as np

from mccoco_gym.checks import Array, Integers
from mccoco_gym.game.functions import Game
from mccoco_gym.game.rounds import Block
from mccoco_gym.game.validity import Validity, fault
from mccoco_gym.jit import Kernel
from mccoco_gym.jit.records import mapped
from mccoco_gym.play.agent import inherits
from mccoco_gym.play.compiled_reactive_adversary import CompiledReactiveAdversary
from mccoco_gym.play.opponent import Pointed
from mccoco_gym.play.reactive_adversary import ReactiveAdversary
from mccoco_gym.scoring.tally import Tally


@Kernel
def _respond(
    game: Game, validity: Validity, scratch: Array, scripts: Integers, f: Array, g: Array, x: Array, t: int
) -> int:
    """Write round `t` of each copy, whose row of `scripts` is a `Pointed`. Returns the first invalid copy, or -1."""
    for i in range(len(x)):
        Pointed(scripts[i, 0], scripts[i, 1], scripts[i, 2], scripts[i, 3]).respond(f[i], g[i], x[i], t)
        if not validity.accepts(game, scratch, f[i : i + 1], g[i], x[i]):
            return i
    return -1


class Replies:
    """Copies of an adversary, which is itself left as it is. Built-in scripts all reply in one compiled call."""

    def __init__(self, env: ReactiveAdversary, count: int) -> None:
        self.problem = env.problem
        first = _copy_of(env)
        first.begin_rounds(0)  # This drops any rounds that the env has logged, which the others would copy.
        self.envs = [first, *(_copy_of(first) for _ in range(count - 1))]
        self._scripts: Integers | None = None
        self._scratch = np.empty(self.problem.n_constraints)

    def start(self, seeds: list[int], tallies: Tally) -> None:
        """Open an episode in each copy, whose scores the batch keeps in its row of `tallies`."""
        for i, (env, seed) in enumerate(zip(self.envs, seeds, strict=True)):
            env.reset(seed=seed)
            env.resume_from(mapped(lambda rows, i=i: rows[i], tallies))  # type: ignore[misc]
        scripts = [env.opponent if _is_scripted(env) else None for env in self.envs]  # type: ignore[attr-defined]
        self._scripts = np.array(scripts, np.int64) if all(isinstance(each, Pointed) for each in scripts) else None

    def write(self, t: int, points: Array, f: Array, g: Array) -> None:
        """Write each copy's reply to its point into its row of `f` and `g`."""
        problem = self.problem
        if self._scripts is None:
            for i, env in enumerate(self.envs):
                _, f[i : i + 1], g[i : i + 1] = env.reveal(t, points[i])
        elif (i := problem.call(_respond, problem.validity, self._scratch, self._scripts, f, g, points, t)) >= 0:
            raise fault(problem, t, f[i], g[i], points[i])

    def keep(self, start: int, f: Array, g: Array) -> None:
        """Log (rounds, copies, ...) replies from round `start`, unless `reveal` has done so."""
        for i, env in enumerate(self.envs if self._scripts is not None else ()):
            env.log_rounds(Block(start, f[:, i], g[:, i]))

    def settle(self) -> list[bool | None]:
        """Write each copy's regret into its tally. Returns whether its rounds were feasible."""
        for env in self.envs:
            env.resume_from(env.tally)
            env.settle_regret()
        return [env.feasible for env in self.envs]


def _is_scripted(env: ReactiveAdversary) -> bool:
    return inherits(env, CompiledReactiveAdversary, "respond", "reveal")


def _copy_of(env: ReactiveAdversary) -> ReactiveAdversary:
    shared: list[Any] = [env.problem, env.action_space, env.observation_space]
    try:
        return copy.deepcopy(env, {id(each): each for each in shared})
    except TypeError as error:
        raise ValueError(
            f"a batch needs a copy of {env} for each episode, but deepcopy failed: {error}. Use gym.make_vec"
        ) from None
