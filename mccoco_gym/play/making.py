"""Agents from their ids and options."""

from collections.abc import Mapping
from typing import Any

from mccoco_gym import checks
from mccoco_gym.game.problem import Problem, problem_of
from mccoco_gym.play import agent_registry
from mccoco_gym.play.agent import Agent
from mccoco_gym.play.shield import SHIELD, shield


def make_agent(id: str, problem: Any, /, **options: Any) -> Agent:
    """Build an agent for a `Problem`, or for an env's problem. Every agent also takes `shield=True`.

    >>> import mccoco_gym as mc
    >>> mc.make_agent("mc1", mc.make_env("MCCOCO-Experts-v0"), beta=1)
    mc1(beta=1)
    """
    cls = agent_registry.agent_class(id)
    checks.options(id, options, agent_options(cls))
    agent = construct(cls, problem_of(problem), options)
    if hasattr(problem, "unwrapped"):
        agent.check_unseen(problem.unwrapped)
    return agent


def agent_options(cls: type) -> dict[str, Any]:
    """The options that `construct` takes, with their defaults."""
    return checks.option_defaults(cls) | {SHIELD: False}


def construct(cls: Any, problem: Problem, options: Mapping[str, Any]) -> Agent:
    """An agent of this class, inside a shield if the options ask for one. A class may keep that name for itself."""
    own = dict(options)
    is_shielded = SHIELD not in checks.option_defaults(cls) and checks.flag(SHIELD, own.pop(SHIELD, False))
    agent: Agent = cls(problem, **own)
    return shield(agent) if is_shielded else agent
