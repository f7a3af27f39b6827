"""Which pairs of env and agent a folder currently holds. A stored row of any other pair is stale."""

import contextlib
import functools
import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from mccoco_gym.bench.store import digests
from mccoco_gym.bench.store.inputs import Inputs

FORMAT = 2
READABLE = (1, 2)
NAME = "sweep.json"


class Setting(NamedTuple):
    """An env or an agent with its options.

    Attributes:
        key: The digest of the id, the options, the code and the files' contents.
        options: JSON text.
        code: The digest of the class's definition, this package and the libraries' versions.
        files: The digest of each file that an option names, by its path. A manifest also lists it by its path
            from the results folder, which stays the same when a project is copied or moved with that folder.
        metrics: The digest of each metric that is taken of an agent's runs, by its name. The key covers them too.
    """

    key: str
    id: str
    label: str
    options: str
    code: str
    files: dict[str, str]
    metrics: dict[str, str]

    @property
    def digest(self) -> str:
        """Of the code and the files' contents: what can differ under the same id and options."""
        return _digest(self.code, *sorted(set(self.files.values())))


class Pair(NamedTuple):
    env: Setting
    agent: Setting

    @property
    def key(self) -> str:
        return _pair_key(self.env.key, self.agent.key)

    def columns(self) -> dict[str, str]:
        """What every row of this pair says about it."""
        env, agent = self
        return {
            "env": env.id,
            "env_label": env.label,
            "env_options": env.options,
            "env_digest": env.digest,
            "agent": agent.id,
            "agent_label": agent.label,
            "options": agent.options,
        }


@functools.lru_cache(maxsize=2**17)
def _pair_key(env: str, agent: str) -> str:
    return "r" + digests.of_text(env, agent)  # With a letter first, no spreadsheet takes a key for a number.


@functools.lru_cache(maxsize=2**10)
def _digest(*parts: str) -> str:
    return "d" + digests.of_text(*parts)


def read(folder: Path) -> tuple[list[Pair], dict[str, Inputs]]:
    """The pairs of a results folder, and the inputs of its sweeps by the token that their rows hold."""
    path = folder / NAME
    if not path.is_file():
        raise ValueError(f"{folder} holds no sweep (it has no {NAME}); give the --out folder of `mccoco sweep`")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] in READABLE:
            settings = [Setting(**{"metrics": {}} | setting) for setting in stored["settings"]]
            inputs = {token: Inputs(**record) for token, record in stored.get("inputs", {}).items()}
            return [Pair(settings[env], settings[agent]) for env, agent in stored["pairs"]], inputs
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{path} is not the manifest of a sweep ({error!r}); use another folder") from None
    raise ValueError(f"{folder} has format {stored['format']!r}, but this version reads {FORMAT}; upgrade mccoco-gym")


def text(pairs: list[Pair], inputs: dict[str, Inputs]) -> str:
    """The content of the file."""
    settings = {(setting.key, setting.label): setting for pair in pairs for setting in pair}
    places = {name: i for i, name in enumerate(settings)}
    numbered = [[places[setting.key, setting.label] for setting in pair] for pair in pairs]
    content = {"format": FORMAT, "settings": [each._asdict() for each in settings.values()], "pairs": numbered}
    return json.dumps(content | {"inputs": {token: record._asdict() for token, record in inputs.items()}})


def updated(stored: list[Pair], planned: Iterable[Pair], folder: Path) -> list[Pair]:
    """The planned pairs, after those stored ones that they neither repeat nor show to be stale.

    A stored setting is stale once its id has other code, a file of its has other content, a metric of its has
    another definition, or its label has gone to another setting (for an agent: on the same env).
    """
    stored, fresh = _located(stored, folder), {pair.key: pair for pair in _located(planned, folder)}
    replaced = _replaced(stored, fresh.values(), folder)
    envs = {pair.env.key: pair.env for pair in fresh.values()}
    env_labels = {env.label for env in envs.values()}
    agent_labels = {(pair.env.key, pair.agent.label) for pair in fresh.values()}
    code = {setting.id: setting.code for pair in fresh.values() for setting in pair}
    files = {path: digest for pair in fresh.values() for setting in pair for path, digest in setting.files.items()}
    metrics = {name: digest for pair in fresh.values() for name, digest in pair.agent.metrics.items()}

    def outdated(setting: Setting) -> bool:
        changed = any(files.get(path, digest) != digest for path, digest in setting.files.items())
        changed |= any(metrics.get(name, digest) != digest for name, digest in setting.metrics.items())
        return changed or replaced(setting) or code.get(setting.id, setting.code) != setting.code

    kept = {}
    for env, agent in stored:
        pair = Pair(envs.get(env.key, env), agent)
        relabelled = (env.key, agent.label) in agent_labels if env.key in envs else env.label in env_labels
        if pair.key not in fresh and not (relabelled or outdated(env) or outdated(agent)):
            kept[pair.key] = pair
    return [*kept.values(), *fresh.values()]


def _located(pairs: Iterable[Pair], folder: Path) -> list[Pair]:
    """The pairs, with each file also under its path from the folder."""

    @functools.cache
    def relative(path: str) -> str:
        with contextlib.suppress(ValueError):  # No such path leads to another Windows drive.
            return os.path.relpath(os.path.join(folder, path), folder)
        return path

    def located(setting: Setting) -> Setting:
        more = {relative(path): digest for path, digest in setting.files.items()}
        return setting._replace(files=setting.files | more) if more else setting

    return [Pair(located(env), located(agent)) for env, agent in pairs]


def _replaced(stored: list[Pair], planned: Iterable[Pair], folder: Path) -> Callable[[Setting], bool]:
    """A test for a project that moved without the folder: a file is gone, and new data has taken both its names."""

    def names(setting: Setting, path: str) -> tuple[str, str]:
        return re.split(r"\(\w+=", setting.label)[0], os.path.basename(path)

    known = {digest for pair in stored for setting in pair for digest in setting.files.values()}
    current = [(setting, *file) for pair in planned for setting in pair for file in setting.files.items()]
    new = {names(setting, path) for setting, path, digest in current if digest not in known}
    in_use = {digest for _, _, digest in current}

    def replaced(setting: Setting) -> bool:
        suspects = {digest for path, digest in setting.files.items() if new and names(setting, path) in new} - in_use
        return any(
            not any((folder / path).exists() for path, digest in setting.files.items() if digest == suspect)
            for suspect in suspects
        )

    return replaced
