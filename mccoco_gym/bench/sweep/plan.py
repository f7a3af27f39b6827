"""From requests to the runs that they ask for, each with an identity that covers all it depends on."""

import dataclasses
import json
import os
import re
import sys
import traceback
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from mccoco_gym import checks
from mccoco_gym.bench import metrics as user_metrics
from mccoco_gym.bench.metrics import Metric
from mccoco_gym.bench.store import digests
from mccoco_gym.bench.store.inputs import Inputs, of_folders
from mccoco_gym.bench.store.manifest import Pair, Setting
from mccoco_gym.bench.store.reads import Reads, Seen
from mccoco_gym.bench.sweep import pickling
from mccoco_gym.bench.sweep.installed import Installed
from mccoco_gym.bench.sweep.recipes import Builder, DataFile, Payload, Recipe
from mccoco_gym.bench.sweep.spec import Entry, Request
from mccoco_gym.bench.sweep.user_modules import UserModules
from mccoco_gym.jit.mistakes import is_own
from mccoco_gym.play.agent import Agent
from mccoco_gym.play.agent_registry import agent_class, list_agents
from mccoco_gym.play.env_registry import env_class
from mccoco_gym.play.making import agent_options

_LONGEST_OPTION = 10_000
"""Every row repeats its options, so one with longer JSON is stored as its digest."""
_LONGEST_PATH = 4096
_LONGEST_VALUE = 60
"""A label shows a longer value by its start and its digest."""


@dataclass(frozen=True)
class Plan:
    """The pairs and their seeds, both by the pair's key, and what is needed to play them.

    Attributes:
        custom: The keys of the settings that may run the user's code.
        inputs: What that code has read so far.
        named: The files that are in the key of every such setting, and so need no place in `inputs`.
    """

    pairs: dict[str, Pair]
    seeds: dict[str, frozenset[int]]
    builder: Builder
    custom: set[str]
    inputs: Inputs
    named: set[str]

    def note(self, seen: Seen) -> None:
        """Add what a process has read to `inputs`."""
        self.inputs.add({key: value for key, value in seen.items() if key.removeprefix("file:") not in self.named})

    def with_contents(self) -> Payload:
        """The payload for workers that may not share this disk."""
        payload, modules = self.builder.payload, self.builder.modules
        sources = modules.mentioned(payload.recipes) if self.custom else set()
        contents = {path: path.read_bytes() for path in (*payload.files, *sources)}
        self.builder.check_files()
        return payload._replace(contents=contents, path=list(filter(modules.reads.counts, payload.path)))


def plan(requests: Sequence[Request], out: Path) -> Plan:
    """Resolve ids, options and files. A misspelt id or option is refused."""
    planner = _Planner(list(dict.fromkeys(os.path.abspath(request.envs[0].folder) for request in requests)))
    chosen = [
        (
            [setting for entry in request.envs for setting in planner.settings("env", entry, {})],
            [setting for entry in request.agents for setting in planner.settings("agent", entry, request.metrics)],
            request.seeds,
        )
        for request in requests
    ]
    envs = planner.labelled([env for some, _, _ in chosen for env in some])
    met: dict[str, list[tuple[Setting, frozenset[int]]]] = {key: [] for key in envs}
    for some, agents, wanted in chosen:
        for env in some:
            met[env.key] += [(agent, wanted) for agent in agents]
    pairs: dict[str, Pair] = {}
    seeds: dict[str, frozenset[int]] = {}
    for key, players in met.items():
        labelled = planner.labelled([agent for agent, _ in players])
        for agent, wanted in players:
            pair = Pair(envs[key], labelled[agent.key])
            pairs[pair.key] = pair
            seeds[pair.key] = seeds[pair.key] | wanted if pair.key in seeds else wanted
    settings = (each for pair in pairs.values() for each in pair)
    custom = {each.key: each for each in settings if each.metrics or not planner.recipes[each.key].built_in}
    named = set.intersection(*(set(each.files) for each in custom.values())) if custom else set()
    ids = sorted({each.id for each in custom.values()} | {f"metric {name}" for name in planner.metrics})
    inputs = Inputs(ids, planner.folders, of_folders(sorted(planner.named_folders), str(out)))
    return Plan(pairs, seeds, Builder(planner.payload(), planner.modules), set(custom), inputs, named)


class _Planner:
    def __init__(self, folders: list[str]) -> None:
        installed = Installed()
        self.folders, self.versions = folders, installed.versions
        self.installed = digests.of_text(sorted(self.versions.items()))
        self.modules = UserModules([*folders, *map(os.path.abspath, [*sys.path, ""])], {}, Reads(installed.places, ()))
        self.recipes: dict[str, Recipe] = {}
        self.files: dict[Path, str] = {}
        self.named_folders: set[str] = set()
        self.names: set[str] = set()
        """The labels that the user chose."""
        self.objects: dict[int, str] = {}
        self.agents = set(list_agents())
        self.metrics: dict[str, tuple[Metric, Metric, str]] = {}
        """By name: a metric as it was given, as a worker gets it, and its digest."""
        self._codes: dict[tuple[str, str | type], tuple[Any, Any, str]] = {}

    def settings(self, kind: str, entry: Entry, metrics: dict[str, Metric]) -> list[Setting]:
        """One for each point of the entry's grid."""
        id = entry.id if isinstance(entry.id, str) else f"{entry.id.__module__}:{entry.id.__qualname__}"
        if (kind, entry.id) not in self._codes:
            self._codes[kind, entry.id] = self._code(kind, entry.id)
        target, cls, code = self._codes[kind, entry.id]
        known = agent_options(cls) if kind == "agent" else checks.option_defaults(cls)
        checks.options(id, [*entry.options, *entry.grid], known)
        built_in = cls.__module__.startswith("mccoco_gym.")
        for name, metric in metrics.items():
            self._add_metric(name, metric)
        sent, identities = (
            {name: self.metrics[name][1] for name in metrics},
            {name: self.metrics[name][2] for name in metrics},
        )
        settings = []
        for point in entry.points():
            reading = _Reading(self, entry.folder, built_in)
            read = {name: reading.value(name, value) for name, value in point.items()}
            shown = {name: _brief(text) for name, (text, _) in read.items()}
            options = json.dumps(shown, sort_keys=True, ensure_ascii=False)
            key = digests.of_text(kind, id, options, code, sorted(reading.digests), sorted(identities.items()))
            label = _label(entry.name or id, {name: shown[name] for name in (entry.grid if entry.name else shown)})
            if entry.name:
                self.names.add(label)
            values = {name: value for name, (_, value) in read.items()}
            self.recipes[key] = Recipe(target, values, reading.built_in, sent)
            settings.append(Setting(key, id, label, options, code, reading.files, identities))
        return settings

    def _add_metric(self, name: str, metric: Metric) -> None:
        """A name stands for one function in a whole sweep, since it is one column."""
        if name in self.metrics and self.metrics[name][0] == metric:
            return
        module = metric.partition(":")[0] if isinstance(metric, str) else "__main__"
        if module == "__main__":
            sent: Metric = user_metrics.load(metric)
            identity = pickling.digest(sent)
        else:
            self._check_unique(module.partition(".")[0])
            with self.modules.active():
                sent, identity = metric, pickling.digest(user_metrics.load(metric))
        digest = digests.of_text(identity, digests.of_file(self.modules.files.get(module, "")))
        if self.metrics.setdefault(name, (metric, sent, digest))[2] != digest:
            raise ValueError(f"two different metrics are named {name!r}; give each a name of its own")

    def _code(self, kind: str, id: str | type) -> tuple[Any, Any, str]:
        """What a worker builds an entry from, its class, and the digest of its definition and all that is installed."""
        load, base = (env_class, gym.Env) if kind == "env" else (agent_class, Agent)
        module = id.rpartition(":")[0] if isinstance(id, str) else ""
        target: Any = id
        cls: Any
        if isinstance(id, str) and module not in ("", "__main__"):
            self._claim(module.partition(".")[0])
            with self.modules.active():
                cls = _loaded(load, id)
                identity = pickling.digest(cls)
        else:
            # Registered in this process, or defined in a script or a notebook: a worker knows neither.
            if isinstance(id, type) and not issubclass(id, base):
                raise ValueError(f"the {kind} {id!r} must be a subclass of {base.__name__}")
            target = cls = _loaded(load, id) if isinstance(id, str) else id
            if kind == "env" and isinstance(id, str) and not module:
                target = dataclasses.replace(
                    gym.spec(id), entry_point=cls, order_enforce=False, disable_env_checker=True
                )
            identity = pickling.digest(target)
            if cls.__module__ != "__main__":
                self._claim(cls.__module__.partition(".")[0])
        file = self.modules.files.get(module, "")
        return target, cls, digests.of_text(identity, digests.of_file(file), self.installed)

    def _check_unique(self, package: str) -> None:
        beside = [
            os.path.join(folder, file)
            for folder in self.folders
            for file in (f"{package}.py", f"{package}/__init__.py")
        ]
        if len(beside := [path for path in beside if os.path.isfile(path)]) > 1:
            raise ValueError(f"two modules are named {package}: {beside[0]} and {beside[1]}; rename one")

    def _claim(self, package: str) -> None:
        """Count the package that defines an entry by its files, even where it is installed."""
        self._check_unique(package)
        known = getattr(sys.modules[package], "__spec__", None) if package in sys.modules else find_spec(package)
        if known and known.origin and package != "mccoco_gym" and not self.modules.reads.counts(known.origin):
            self.modules.reads.packages += (os.path.join(known.origin.removesuffix("__init__.py"), ""),)
            self.modules.reads.counts.cache_clear()

    def labelled(self, settings: list[Setting]) -> dict[str, Setting]:
        """Each setting once, by key, with a label of its own. A name that the user chose wins."""
        found: dict[str, Setting] = {}
        for setting in settings:
            first = found.setdefault(setting.key, setting)
            if setting.label != first.label and setting.label in self.names:
                if first.label in self.names:
                    raise ValueError(f"{first.label!r} and {setting.label!r} name the same id and options; keep one")
                found[setting.key] = setting
        owners: dict[str, Setting] = {}
        for setting in found.values():
            if (first := owners.setdefault(setting.label, setting)) is not setting:
                if first.metrics != setting.metrics:
                    raise ValueError(f"{setting.label!r} plays one env with two sets of metrics; give both the same")
                raise ValueError(
                    f"{setting.label!r} would label both {first.id} with {first.options:.200} and {setting.id} with "
                    f"{setting.options:.200}; give each a name of its own"
                )
        return found

    def payload(self) -> Payload:
        recipes = pickling.dumps(self.recipes)
        path, files, packages = self.modules.path, self.modules.files, self.modules.reads.packages
        return Payload(uuid.uuid4().hex, recipes, self.versions, path, files, packages, self.files)


@dataclass
class _Reading:
    """The files that one set of options names. It stays `built_in` while no option can bring code."""

    planner: _Planner
    folder: Path
    built_in: bool
    files: dict[str, str] = field(default_factory=dict)
    digests: list[tuple[str, str]] = field(default_factory=list)

    def value(self, option: str, value: Any) -> tuple[Any, Any]:
        """A value as JSON shows it, and as a recipe holds it."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, str) and re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.-]*", value):
            self.built_in = False  # Perhaps the "module:Class" of an agent that this one wraps.
        if isinstance(value, str) and value in self.planner.agents:  # Or its registered id.
            self.built_in &= is_own(agent_class(value))
            self.digests.append((value, pickling.digest(value)))
        if isinstance(value, str | os.PathLike):
            return os.fspath(value), self._file(option, value) or value
        if value is None or isinstance(value, int | float):
            return value, value
        if type(value) in (list, tuple):
            items = [self.value(option, item) for item in value]
            return [shown for shown, _ in items], type(value)(held for _, held in items)
        if type(value) is dict and all(isinstance(key, str) for key in value):
            read = {key: self.value(option, item) for key, item in value.items()}
            return {key: both[0] for key, both in read.items()}, {key: both[1] for key, both in read.items()}
        if id(value) not in self.planner.objects:
            self.planner.objects[id(value)] = pickling.digest(value)
        self.built_in &= isinstance(value, np.ndarray)
        return f"<{type(value).__name__} {self.planner.objects[id(value)]}>", value

    def _file(self, option: str, value: Any) -> DataFile | None:
        text = os.fspath(value)
        if self.built_in and option not in ("data", "path") and not Path(text).suffix:
            return None  # learner="hedge" is a word, even beside a file of that name.
        path = self.folder / os.path.expanduser(text)
        if not os.path.isfile(path):
            if os.path.isfile(text):
                raise ValueError(f"{option}={text!r} is relative to the sweep file, but there is no file {path}")
            if not self.built_in and text.strip("/") and "\0" not in text and len(text) < _LONGEST_PATH:
                self.planner.named_folders.add(os.path.abspath(path))
                if os.path.abspath(text) != os.path.abspath(path):
                    self.planner.named_folders.add(text)  # A folder is passed as it is written.
            return None
        path = Path(os.path.abspath(path))
        if path not in self.planner.files:
            self.planner.files[path] = digests.of_file(path)
        self.files[str(path)] = self.planner.files[path]
        self.digests.append((text, self.planner.files[path]))
        return DataFile(path, isinstance(value, str))


def _loaded(load: Any, id: str) -> Any:
    try:
        return load(id)
    except ValueError:
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = "" if isinstance(error, ImportError | SyntaxError) else f" ({place.filename}, line {place.lineno})"
        raise ValueError(f"cannot load {id!r}: {type(error).__name__}: {error}{where}") from error


def _brief(shown: Any) -> Any:
    text = "" if isinstance(shown, int | float) else json.dumps(shown, sort_keys=True)
    return shown if len(text) <= _LONGEST_OPTION else f"<{type(shown).__name__} {digests.of_text(text)}>"


def _label(name: str, options: dict[str, Any]) -> str:
    """A name with its options.

    >>> _label("mc1", {"beta": 0.5, "learner": "adahedge"})
    'mc1(beta=0.5, learner=adahedge)'
    """
    shown = []
    for key, value in options.items():
        text = str(value) if type(value) in (str, int, float) else json.dumps(value, ensure_ascii=False)
        if len(text) > _LONGEST_VALUE:
            text = f"{text[:20]}...{text[-20:]} #{digests.of_text(text)[:8]}"
        shown.append(f"{key}={text}")
    return f"{name}({', '.join(shown)})" if shown else name
