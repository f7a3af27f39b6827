"""The base of every agent."""

import copy
import json
import os
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from mccoco_gym import agent_registry, checks
from mccoco_gym.checks import Array
from mccoco_gym.problem import Problem


class Agent:
    """A player that sees only a `Problem` and the rounds already played.

    A subclass defines `reset`, `act` and `observe`. Its constructor takes the problem and then options,
    and ends with `super().__init__(problem)`, which refuses an unfit problem and calls `reset()`.

    Attributes:
        options: The options that the constructor was given.
        benchmarks: The benchmarks that the rule takes into account. Tables mark it on any other.
        seed_dependent: Set it to False where the agent draws no random numbers, so that it plays a fixed episode once.
    """

    benchmarks: ClassVar[tuple[str, ...]] = ("pointwise", "budget", "average")
    seed_dependent = True
    options: dict[str, Any]

    def __new__(cls, problem: Any = None, *values: Any, **options: Any) -> Self:
        self = super().__new__(cls)
        self.options = dict(zip(checks.option_defaults(cls), values, strict=False)) | options
        return self

    def __init__(self, problem: Problem) -> None:
        self.problem = self.admitted(problem)
        self.reset()

    @classmethod
    def admitted(cls, problem: Any) -> Problem:
        """The problem (of an env), or an `UnfitError` that names the agents which would serve it."""
        known = agent_registry.problem_of(problem)
        if reason := cls.refusal(known):
            others = ", ".join(agent_registry.list_agents(known))
            raise checks.UnfitError(f"the agent {agent_registry.agent_id(cls)} {reason}. These fit: {others}")
        return known

    @classmethod
    def refusal(cls, problem: Problem) -> str | None:
        """Why this agent cannot serve the problem, as words that follow its name; None where it can."""
        return None

    def check_unseen(self, env: Any) -> None:
        """Raise `UnfitError` if the agent was trained on this adversary's data. It must not change play."""

    def reset(self, seed: int | None = None) -> None:
        """Forget all rounds. `seed` fixes the agent's own randomness."""

    def act(self) -> Array:
        """The point of the domain to play in the coming round."""
        raise NotImplementedError(f"{type(self).__name__} must define act")

    def observe(self, obs: Mapping[str, Any]) -> None:
        """Learn from the round just played: `obs["f"]` is (p,) and `obs["g"]` is (K, p)."""
        raise NotImplementedError(f"{type(self).__name__} must define observe")

    def bounds(self) -> dict[str, Any]:
        """Guarantees at the horizon in the user's units, where the problem meets their assumptions.

        Keys are "regret", "ccv" (K,) and "dynamic_regret"; one without a guarantee is left out.
        """
        return {}

    def diagnostics(self) -> dict[str, Any]:
        """Queues, rates and the like, in the agent's scaled units. They are never scores."""
        return {}

    def state(self) -> dict[str, Any]:
        """All that the rounds have changed, as named arrays: by default, numbers, arrays and NumPy generators."""
        numeric = np.ndarray | np.number | int | float
        state = {name: np.array(value) for name, value in vars(self).items() if isinstance(value, numeric)}
        for name, value in vars(self).items():
            if isinstance(value, np.random.Generator) and isinstance(value.bit_generator, np.random.PCG64):
                state[name] = np.array(json.dumps(value.bit_generator.state))
        return state

    def restore(self, state: Mapping[str, Any]) -> None:
        """Continue from the `state()` of an agent with the same problem and options."""
        for name, value in state.items():
            if isinstance(getattr(self, name, None), np.random.Generator):
                getattr(self, name).bit_generator.state = json.loads(value.item())
            else:
                setattr(self, name, copy.copy(value) if value.ndim else value.item())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent for `mc.load_agent`, atomically and without pickle."""
        from mccoco_gym.agent_file import save

        save(self, path)

    @property
    def id(self) -> str:
        """The name that `make_agent` knows this class by."""
        return agent_registry.agent_id(type(self))

    @property
    def ignores_benchmark(self) -> bool:
        """Whether the rule takes no account of the problem's benchmark, say by treating a budget as 0."""
        return self.problem.benchmark not in self.benchmarks

    def __repr__(self) -> str:
        return f"{self.id}({', '.join(f'{key}={value!r}' for key, value in self.options.items())})"
