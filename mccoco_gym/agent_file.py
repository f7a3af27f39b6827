"""Saved agents. A file is a NumPy .npz: `header`, a JSON text, and the arrays of `state()` under `state/`.

The header holds the format, the agent's id and options, the problem, and the order of any labels. Nothing is pickled,
and loading imports no module from outside this package on the file's say.
"""

import json
import os
import pickle
import pkgutil
import sys
import zipfile
from typing import Any

import numpy as np

from mccoco_gym import agent_registry, checks, migrations
from mccoco_gym.agent import CHECKSUMS, Agent
from mccoco_gym.compiled_agent import CompiledAgent
from mccoco_gym.domains import Domain
from mccoco_gym.family import Family, PythonFamily
from mccoco_gym.files import atomic
from mccoco_gym.jit.mistakes import is_own
from mccoco_gym.problem import Problem

FORMAT = 2
_KIND = "mccoco-gym agent"
_STATE = "state/"
_HOMES = dict.fromkeys(("Simplex", "Ball", "Box", "Linear", "Affine", "Quadratic", "SquaredHinge"), "mccoco_gym") | {
    "Simplices": "mccoco_gym.envs.simplices",
    "Delay": "mccoco_gym.envs.delay",
    "Logistic": "mccoco_gym.envs.fair_classification",
    "NegativeLogReturn": "mccoco_gym.envs.portfolio",
}
"""Where this package's domains and families are. A file holds only their names, so that they can move."""


def _to_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Domain | Family):
        arguments = None if isinstance(value, PythonFamily) else value.arguments()
        home = "" if is_own(type(value)) else f"{type(value).__module__}:"
        return {"class": home + type(value).__qualname__, "arguments": arguments}
    raise ValueError(f"the option value {value!r} cannot be saved: options must be JSON values or arrays")


def _at_hand(name: str) -> str:
    """A name, unless it is a "module:Class" that could not be resolved without running foreign code."""
    module, colon, _ = name.partition(":")
    if colon and module not in sys.modules:
        raise ValueError(f"the file needs {name}: import {module} before loading it")
    return name


def _part(stored: dict[str, Any]) -> Any:
    if stored["arguments"] is None:
        raise ValueError("the file's problem has a family written in Python: pass it again as problem=")
    name = _at_hand(stored["class"])
    cls = pkgutil.resolve_name(name if ":" in name else f"{_HOMES[checks.choice('class', name, _HOMES)]}:{name}")
    if not (isinstance(cls, type) and issubclass(cls, Domain | Family)):
        raise ValueError(f"{stored['class']} is neither a domain nor a family")
    return cls(**stored["arguments"])


def save(agent: Agent, path: str | os.PathLike[str]) -> None:
    """See `Agent.save`."""
    about = {"id": agent.id, "options": agent.options, "problem": agent.problem.arguments()}
    about["labels"] = getattr(agent, "_labels", {}) if isinstance(agent, CompiledAgent) else {}
    header = json.dumps({"kind": _KIND, "format": FORMAT} | about, default=_to_json)
    state = agent.state()
    if type(agent).state in (Agent.state, CompiledAgent.state):
        _require_whole(agent, state)
    arrays: dict[str, Any] = {_STATE + name: array for name, array in state.items() if name != CHECKSUMS}
    with atomic(path) as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(header.encode(), np.uint8), **arrays)


def _require_whole(agent: Agent, state: dict[str, Any]) -> None:
    """Refuse to save an agent whose rounds changed more than the default `state()` holds."""
    fresh = vars(type(agent)(agent.problem, **agent.options))
    rebuilt = (
        "problem",
        "options",
        "_lock",
        "_labels",
        *(CompiledAgent.REBUILT if isinstance(agent, CompiledAgent) else ()),
    )
    for name, value in vars(agent).items():
        if name in state or name in rebuilt or callable(value):
            continue
        if name not in fresh or pickle.dumps(value) != pickle.dumps(fresh[name]):
            raise ValueError(
                f"the attribute {name!r} of {agent.id} would be lost: define state() and restore() that hold it"
            )


def load_agent(path: str | os.PathLike[str], problem: Any = None) -> Agent:
    """The agent that `agent.save(path)` wrote, ready to continue bit for bit.

    Args:
        problem: The saved agent's problem, or its env. Needed only with a `PythonFamily`, which is not stored.
    """
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = {name: archive[name] for name in archive.files}
            header = json.loads(arrays.pop("header").tobytes())
            kind, version, id, options, stored = (header[key] for key in ("kind", "format", "id", "options", "problem"))
        except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError, OSError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged, or is not a saved agent ({error})") from error
    if kind != _KIND or version not in (1, FORMAT):
        raise ValueError(f"{path} is a {kind!r} file of format {version}; this release reads up to {FORMAT}: upgrade")
    if version == 1:
        stored = migrations.problem_from_1(stored)

    if problem is None:
        problem = Problem(**{name: _part(part) if isinstance(part, dict) else part for name, part in stored.items()})
    problem = agent_registry.problem_of(problem)
    given = json.loads(json.dumps(problem.arguments(), default=_to_json))
    if differing := [name for name in stored if given[name] != stored[name]]:
        raise ValueError(f"{path} was saved for a problem that differs in {', '.join(differing)}")
    agent = agent_registry.make_agent(_at_hand(id), problem, **options)
    state = {name.removeprefix(_STATE): array for name, array in arrays.items()}
    try:
        if version == 1:
            agent, state = migrations.agent_from_1(agent, state)
        agent.restore(state)
    except (KeyError, IndexError, ValueError, TypeError) as error:
        raise ValueError(f"{path} does not hold the state that {id} needs ({error})") from error
    if isinstance(agent, CompiledAgent):
        agent._labels = header.get("labels", {})
    return agent
