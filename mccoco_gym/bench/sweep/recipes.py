"""All that a worker needs to build a sweep's envs and agents, and the building of them."""

import copy
import operator
import os
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from mccoco_gym.bench.metrics import Metric
from mccoco_gym.bench.store import digests
from mccoco_gym.bench.store.reads import Reads
from mccoco_gym.bench.sweep.installed import Installed
from mccoco_gym.bench.sweep.user_modules import UserModules
from mccoco_gym.game.problem import Problem, problem_of
from mccoco_gym.play.agent import Agent
from mccoco_gym.play.agent_registry import agent_class
from mccoco_gym.play.env_registry import make_env
from mccoco_gym.play.making import construct
from mccoco_gym.play.reactive_adversary import ReactiveAdversary


class DataFile(NamedTuple):
    """A file that an option names. `as_text` says whether the option was a `str` or a `Path`."""

    path: Path
    as_text: bool


class Recipe(NamedTuple):
    """An id that can be imported, a class or an `EnvSpec`; and options, in which a file is a `DataFile`."""

    target: Any
    options: dict[str, Any]
    built_in: bool
    metrics: dict[str, Metric]


class Payload(NamedTuple):
    """What travels to a worker, once.

    Attributes:
        token: Names this sweep.
        recipes: A pickled dict from the key of a setting to its `Recipe`.
        versions: As in `Installed`; the worker's must match.
        path, modules: The `path` and `files` of `UserModules`.
        packages: The installed packages that define an env or an agent.
        files: The digests of the files that options name.
        contents: Those files and the user's modules, for a worker that may not share this disk.
    """

    token: str
    recipes: bytes
    versions: dict[str, str]
    path: list[str]
    modules: dict[str, str]
    packages: tuple[str, ...]
    files: dict[Path, str]
    contents: dict[Path, bytes] | None = None


def may_remember(env: gym.Env[Any, Any]) -> bool:
    """Whether one run may leave a trace in the next, as it can in a wrapper or a reactive adversary."""
    return env is not env.unwrapped or isinstance(env, ReactiveAdversary)


class Builder:
    """Builds a payload's envs and agents in one process. Call its methods inside `modules.active()`."""

    def __init__(self, payload: Payload, modules: UserModules | None = None) -> None:
        self.payload, self._mirror = payload, ""
        self.modules = modules or self._open()
        with self.modules.active():
            self._recipes: dict[str, Recipe] = pickle.loads(payload.recipes)
        self._env: dict[str, gym.Env[Any, Any]] = {}

    def _open(self) -> UserModules:
        """Set up a worker. Where its disk lacks the user's files as they were sent, it plays among copies."""
        payload, installed, contents = self.payload, Installed(), self.payload.contents or {}
        for name, version in installed.versions.items():
            if payload.versions.get(name, version) != version and (name in installed.loaded or self._names(name)):
                raise ValueError(f"a worker has another version of {name}; install the same on every machine")
        if not all(path.is_file() and path.read_bytes() == content for path, content in contents.items()):
            self._folder = tempfile.TemporaryDirectory(prefix="mccoco-")
            self._mirror = self._folder.name
            for path, content in contents.items():
                Path(self._here(path)).parent.mkdir(parents=True, exist_ok=True)
                Path(self._here(path)).write_bytes(content)
        reads = Reads(installed.places, payload.packages, self._mirror)
        folders = [*map(self._here, payload.path), *sys.path]
        return UserModules(folders, {name: self._here(file) for name, file in payload.modules.items()}, reads)

    def _names(self, library: str) -> bool:
        return any(library.encode() in text for text in (self.payload.recipes, *(self.payload.contents or {}).values()))

    def _here(self, path: str | Path) -> str:
        return self._mirror + os.path.splitdrive(path)[1] if self._mirror else str(path)

    def env(self, key: str) -> gym.Env[Any, Any]:
        """The latest env is kept, with its comparators, unless it `may_remember` a run."""
        if key in self._env:
            return self._env[key]
        self._env.clear()
        target, options, built_in, _ = self._recipes[key]
        make: Any = make_env if isinstance(target, str) else gym.make if isinstance(target, EnvSpec) else operator.call
        with self.modules.reads.noting(not built_in):
            env: gym.Env[Any, Any] = make(target, **self._opened(options))
        problem_of(env)
        if not may_remember(env):
            self._env[key] = env
        return env

    def agent(self, key: str, problem: Problem) -> Agent:
        """A new agent, so that no run depends on those before it."""
        target, options, built_in, _ = self._recipes[key]
        cls: Any = agent_class(target) if isinstance(target, str) else target
        with self.modules.reads.noting(not built_in):
            return construct(cls, problem, copy.deepcopy(self._opened(options)))

    def metrics(self, key: str) -> dict[str, Metric]:
        """Those to take of an agent's runs."""
        return self._recipes[key].metrics

    def check_files(self) -> None:
        """Refuse a file that is no longer the one in the runs' identity."""
        for path, digest in self.payload.files.items():
            if digests.of_file(self._here(path)) != digest:
                raise ValueError(
                    f"{path} changed during the sweep; run it again. A file that an option names is an input: "
                    "for output, name a folder"
                )

    def _opened(self, value: Any) -> Any:
        if isinstance(value, DataFile):
            return (str if value.as_text else Path)(self._here(value.path))
        if type(value) is dict:
            return {key: self._opened(item) for key, item in value.items()}
        return type(value)(map(self._opened, value)) if type(value) in (list, tuple) else value
