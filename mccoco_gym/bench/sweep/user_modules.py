"""The user's modules, imported afresh for a sweep, so that no old code or cached data in memory reaches a run."""

import contextlib
import importlib.util
import os
import re
import sys
import threading
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from mccoco_gym.bench.store.reads import Reads
from mccoco_gym.play import agent_registry

_turn = threading.RLock()


class UserModules:
    """One sweep's own copy of each Python module that belongs to no library.

    Attributes:
        path: The sweep's `sys.path`.
        files: The source of each such module, by name. It serves those that are not on the path.
    """

    def __init__(self, path: list[str], files: dict[str, str], reads: Reads) -> None:
        importlib.invalidate_caches()
        self.path, self.files, self.reads = path, files, reads
        self._modules: dict[str, Any] = {}

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Inside, imports get these modules and all reads are noted. Threads take turns."""
        with _turn:
            if any(isinstance(finder, UserModules) for finder in sys.meta_path):
                raise ValueError('an imported module starts a sweep; put that under `if __name__ == "__main__":`')
            hidden, path, agents = self._take(), sys.path, agent_registry._registry
            agent_registry._registry = {
                id: f"{cls.__module__}:{cls.__qualname__}" if getattr(cls, "__module__", "") in hidden else cls
                for id, cls in agents.items()
            }
            sys.modules.update(self._modules)
            sys.path, sys.meta_path = self.path, [*sys.meta_path, self]
            try:
                with self.reads.noting():
                    yield
            finally:
                sys.meta_path.remove(self)
                self._modules, self.path = self._take(), sys.path
                sys.modules.update(hidden)
                sys.path, agent_registry._registry = path, agents
                for name in self._modules.keys() & self.files.keys():
                    self.reads.module(name, self.files[name])

    def _take(self) -> dict[str, Any]:
        """Remove the user's modules from `sys.modules`. A compiled one cannot be loaded twice, so it stays."""
        taken = {}
        for name, module in sys.modules.copy().items():
            about = vars(module) if type(module) is type(sys) and name not in ("__main__", "__mp_main__") else {}
            file = about.get("__file__")
            if file and self.reads.counts(file) and file.endswith(".py"):
                self.files[name], taken[name] = file, sys.modules.pop(name)
            elif not file and about.get("__spec__") and any(map(self.reads.counts, _folders(about))):
                taken[name] = module
        return {name: sys.modules.pop(name, module) for name, module in taken.items()}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        file = self.files.get(name, "")
        return importlib.util.spec_from_file_location(name, file) if os.path.isfile(file) else None

    def mentioned(self, text: bytes) -> set[Path]:
        """For a worker on another disk, every module or package that `text` names, and so on from those."""
        places = [place for folder in self.path if self.reads.counts(folder) for place in Path(folder).glob("*")]
        tops = [(name, Path(file)) for name, file in self.files.items() if "." not in name]
        named = [(place.stem, place) for place in places if self.reads.counts(str(place))]
        named += [(name, file.parent if file.stem == "__init__" else file) for name, file in tops]
        found: set[Path] = set()
        while text:
            words = set(re.findall(rb"\w+", text))
            chosen = [place for name, place in named if os.fsencode(name) in words]
            new = {file for place in chosen for file in (place, *place.rglob("*.py")) if file.suffix == ".py"} - found
            found, text = found | new, b" ".join(file.read_bytes() for file in new)
        return found


def _folders(about: dict[str, Any]) -> list[str]:
    """Those of a package with no `__init__.py`. Iterating over its path would look for its parent again."""
    return list(getattr(about.get("__path__"), "_path", ()))
