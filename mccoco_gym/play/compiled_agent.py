"""The base of agents whose rule is compiled. `observe` runs the rule on one round and `run` on a block."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game import labels
from mccoco_gym.game.functions import Game
from mccoco_gym.game.problem import Problem
from mccoco_gym.game.rounds import Block, read_action, read_obs
from mccoco_gym.game.scales import Scales
from mccoco_gym.game.validity import Validity, fault
from mccoco_gym.jit import Kernel, record
from mccoco_gym.jit.kernels import check_record
from mccoco_gym.jit.mistakes import is_own
from mccoco_gym.jit.records import read_only, state_of
from mccoco_gym.jit.vectors import copy, is_finite
from mccoco_gym.play.agent import CHECKSUMS, Agent, checksums, inherits
from mccoco_gym.play.opponent import OBLIVIOUS, Checked, Pointed

FIRST_EPOCH = 256
"""With no horizon, a rule that needs one restarts with horizons 256, 512, 1,024 and so on."""
_PATIENCE = 0.05
"""Seconds of compiled work after which Python should have a turn, so that Ctrl-C is seen."""
_NO_ACTIONS = np.empty((0, 0))
_NO_ROUNDS = read_only(np.empty(0)), read_only(np.empty((0, 0)))
_FLOAT = np.dtype(np.float64)


class Rule(Protocol):
    """A `@record` that holds all of an agent's changing state in arrays.

    It may also define `rescale(f_ratio, g_ratios)`. It then plays under running `Scales` where the problem has none,
    and that method multiplies what it remembers of the scaled cost, and of each scaled constraint, by these ratios.
    """

    @property
    def x(self) -> Array:
        """The point to play next."""

    def update(self, game: Game, f: Array, g: Array, t: int) -> None:
        """Learn from round `t`, counting from 1, and move `x`. `f` is (1, p) and `g` is (K, p)."""


@record
class _Rescaled(NamedTuple):
    """A rule under running scales."""

    x: Array
    rule: Any
    scales: Scales

    def update(self, game: Game, f: Array, g: Array, t: int) -> Any:
        if self.scales.measure(game, f, g, game.played):
            self.rule.rescale(self.scales.ratios[0], self.scales.ratios[1:])
        return self.rule.update(self.scales.applied(game), f, g, t)


class _Setup(NamedTuple):
    """What every round of an agent needs. `played` is `game.played`, which the rule itself cannot write to."""

    game: Game
    validity: Validity
    rule: Any
    played: Array
    scratch: Array
    opponent: Any


@Kernel
def _play(setup: _Setup, costs: Array, rows: Array, past: int, actions: Array, overridden: bool) -> int:
    """Play the rounds that follow `past` others, recording `actions`. Returns how many, stopping at an invalid one.

    With `overridden`, the points played are given: they are `actions`, or else `played`.
    A reactive opponent writes each round in reply to the action. Its rounds are checked, as are those that come without
    `actions`. The rounds come end to end, in the ranks of a single one, since reshaping is slow in Python.
    """
    game, validity, rule, played, scratch, opponent = setup
    f, g = costs.reshape(-1, game.f.form.n_params), rows.reshape(-1, len(scratch), rows.shape[1])
    for i in range(len(f)):
        if not overridden:
            copy(played, rule.x)
        elif len(actions):
            copy(played, actions[i])
        if len(actions):
            copy(actions[i], played)
        if opponent.reacts():
            if not is_finite(played):
                return i
            opponent.respond(f[i], g[i], game.played, past + i)
        if (opponent.reacts() or not len(actions)) and not validity.accepts(game, scratch, f[i : i + 1], g[i], played):
            return i
        if rule.update(game, f[i : i + 1], g[i], past + i + 1) is not None:
            raise ValueError("update must return nothing: write the next point into self.x, as in self.x[:] = y")
        if game.domain.diameter == 0:  # A mean of many copies of the one point is rounded.
            game.domain.project(rule.x, rule.x)
    return len(f)


class CompiledAgent(Agent, ABC):
    """A subclass defines `build`. Invalid data raises an error and leaves the agent as it was.

    Attributes:
        rule: The current `Rule`.
        rounds: The number of rounds observed.
        seed: The seed of the last `reset`; 0 where none was given.
        rounds_before_rule: Those observed before the current rule was built, which its `t` does not count.
        needs_horizon: Whether `build` uses the horizon.
    """

    needs_horizon = False
    rule: Any
    _running_scales: Scales | None
    _REBUILT = (
        "rule",
        "_turn_lock",
        "_label_order",
        "_running_scales",
        "_setup",
        "_entry",
        "_own_rule",
        "_shapes",
        "rounds_before_rule",
        "_end",
        "_chunk",
    )

    @abstractmethod
    def build(self, problem: Problem, horizon: int) -> Rule:
        """The rule before its first round."""

    def reset(self, seed: int | None = None) -> None:
        with self._turn_lock:
            self.seed = 0 if seed is None else checks.integer("seed", seed, 0)
            self.rounds, self._running_scales = 0, None
            self._label_order: labels.Seen = {}
            self._begin()

    def _begin(self) -> None:
        """Build the rule of the epoch that holds the coming round."""
        problem = self.problem
        horizon, self.rounds_before_rule, self._end = problem.horizon or FIRST_EPOCH, 0, checks.MAX_SEED
        if problem.horizon is None and self.needs_horizon:
            while self.rounds_before_rule + horizon <= self.rounds:
                self.rounds_before_rule, horizon = self.rounds_before_rule + horizon, 2 * horizon
            self._end = self.rounds_before_rule + horizon
        self.rule = rule = self.build(problem, horizon)
        self._own_rule, self._shapes, self._chunk = is_own(type(rule)), (problem.f_shape, problem.g_shape), 8
        if not self._own_rule:
            _check_rule(rule, problem)
        scaled: Any = rule
        if hasattr(rule, "rescale") and problem.unscaled:
            self._running_scales = self._running_scales or Scales.start(problem)
            scaled = _Rescaled(rule.x, rule, self._running_scales)
        played, scratch = np.zeros(problem.dim), np.zeros(problem.n_constraints)
        self._setup = _Setup(
            problem.game._replace(played=read_only(played)), problem.validity, scaled, played, scratch, OBLIVIOUS
        )
        self._entry = _play.bind(self._setup, *_NO_ROUNDS, 0, _NO_ACTIONS, False, guarded=not self._own_rule)

    def act(self) -> Array:
        action: Array = self.rule.x.copy()
        return action

    def observe(self, obs: Mapping[str, Any]) -> None:
        with self._turn_lock:
            f, g = (obs.get("f"), obs.get("g")) if type(obs) is dict and len(obs) == 2 else (None, None)
            # These tests are written out, since calls would cost as much as the rule.
            if (
                type(f) is type(g) is np.ndarray
                and f.dtype is g.dtype is _FLOAT
                and (f.shape, g.shape) == self._shapes
                and f.flags.c_contiguous
                and g.flags.c_contiguous
            ):
                if not self._entry(self._setup, f, g, self.rounds - self.rounds_before_rule, _NO_ACTIONS, False):
                    raise fault(self.problem, self.rounds, f, g, self._setup.played)
            else:
                self._observe_any(obs)
            self.rounds += 1
            if self.rounds == self._end:
                self._begin()

    def _observe_any(self, obs: Any) -> None:
        order, setup, own_point = dict(self._label_order), self._setup, self.act()
        f, g, action = read_obs(self.problem, self.rounds, obs, order)
        setup.played[:] = own_point if action is None else action
        if not self._own_rule:  # A user's rule books the round against `x`.
            self.rule.x[:] = setup.played
        if not self._entry(setup, f, g, self.rounds - self.rounds_before_rule, _NO_ACTIONS, True):
            self.rule.x[:] = own_point
            raise fault(self.problem, self.rounds, f, g, setup.played)
        self._label_order = order

    @property
    def plays_blocks(self) -> bool:
        return inherits(self, CompiledAgent, "act", "observe")

    def play(
        self, block: Block, actions: Array, opponent: Pointed | Checked = OBLIVIOUS, overridden: bool = False
    ) -> None:
        """`act` into each row of `actions` and `observe`, over a checked block or one that `opponent` fills.

        With `overridden`, a built-in rule only observes, and `actions` are the points that were played.
        """
        done, (_, f, g) = 0, block
        while done < len(actions):
            count = min(self._chunk, len(actions) - done, self._end - self.rounds)
            rows, (setup, entry), began = slice(done, done + count), self._facing(opponent), time.perf_counter()
            flat = f[rows].reshape(-1), g[rows].reshape(-1, g.shape[-1])
            if (stop := entry(setup, *flat, self.rounds - self.rounds_before_rule, actions[rows], overridden)) < count:
                x = read_action(self.problem, self.rounds + stop, setup.played, {})
                raise fault(self.problem, self.rounds + stop, f[done + stop], g[done + stop], x)
            self._chunk = max(1, min(int(count * _PATIENCE / (time.perf_counter() - began + 1e-9)), 4096))
            self.rounds += count
            done += count
            if self.rounds == self._end:
                self._begin()

    def _facing(self, opponent: Pointed | Checked) -> tuple[_Setup, Any]:
        """The set-up and the entry of the loop against an opponent. Only a user's script needs an entry of its own."""
        if opponent is OBLIVIOUS:
            return self._setup, self._entry
        setup = self._setup._replace(opponent=opponent._replace(past=self.rounds_before_rule))
        if isinstance(opponent, Pointed):
            return setup, self._entry
        # The script writes the rounds. `_begin` has refused a compiled rule that would write to them too.
        return setup, _play.bind(setup, np.empty(0), np.empty((0, 0)), 0, _NO_ACTIONS, False, guarded=True)

    def in_problem_scale(self, values: Array) -> Array:
        """Per-constraint values under the running scales, as they are under the problem's. For `diagnostics`."""
        scales = self._running_scales
        inverse = scales.inverse[1:] if scales and scales.of_g else 1.0
        return values / np.where(inverse > 0, inverse, 1.0)

    def _arrays(self) -> dict[str, Any]:
        return dict([*state_of("rule", self.rule), *state_of("scales", self._running_scales)])

    def state(self) -> dict[str, Any]:
        with self._turn_lock:
            arrays = {name: array.copy() for name, array in self._arrays().items()}
            counts = {"rounds": np.array(self.rounds), "seed": np.array(self.seed)}
            return arrays | counts | labels.as_state(self._label_order) | {CHECKSUMS: checksums(self.problem)}

    def restore(self, state: Mapping[str, Any]) -> None:
        """As `Agent.restore`. A built-in rule remembers its use and not its room, so the budgets may have changed."""
        with self._turn_lock:
            before = dict(vars(self))
            try:
                self.rounds, self.seed = int(state["rounds"]), int(state["seed"])
                self._running_scales, self._label_order = None, labels.from_state(state)
                self._begin()
                self._require_same_problem(state, ["budgets"] if self._own_rule else [])
                for name, array in self._arrays().items():
                    if np.shape(state[name]) != array.shape:
                        raise ValueError(f"{name} must have shape {array.shape}, not {np.shape(state[name])}")
                    array[...] = state[name]
            except BaseException as error:
                vars(self).update(before)
                if isinstance(error, KeyError):
                    raise ValueError(f"state lacks {error}; take it from an agent like this one") from None
                raise

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        with self._turn_lock:
            kept = {key: value for key, value in vars(self).items() if key not in self._REBUILT}
            return kept, CompiledAgent.state(self)

    def __setstate__(self, stored: tuple[dict[str, Any], dict[str, Any]]) -> None:
        vars(self).update(stored[0])
        CompiledAgent.restore(self, stored[1])


def _check_rule(rule: Any, problem: Problem) -> None:
    """Refuse what a user's `build` returned, if it could not be played at compiled speed."""
    check_record(rule, "build", "update")
    x = getattr(rule, "x", None)
    if not (isinstance(x, np.ndarray) and x.dtype == _FLOAT and x.shape == (problem.dim,) and x.flags.writeable):
        found = f"{'' if x.flags.writeable else 'read-only '}{x.dtype} {x.shape}" if isinstance(x, np.ndarray) else x
        raise ValueError(
            f"{type(rule).__name__}.x must be a writable float64 array of shape ({problem.dim},), not {found}; "
            "start from problem.domain.centre.copy()"
        )
