"""The code that every run depends on: this package by its files, and Python and the libraries by their versions."""

import importlib
import os
import platform
import re
import site
import sys
import sysconfig
import time
from pathlib import Path

import mccoco_gym
from mccoco_gym.bench.store import digests

_SITES = [*site.getsitepackages(), site.getusersitepackages()]
_seen_unloaded: set[tuple[str, str]] = set()
"""Versions that were on the disk before this process imported the library."""


class Installed:
    """What this process can import. Code that changed on the disk after it was imported is refused.

    Attributes:
        versions: Of Python and every library, with a digest for this package.
        loaded: The names among them that this process has imported.
        places: The paths that those cover, each with a closing separator.
    """

    def __init__(self) -> None:
        self.versions, self.loaded = {"Python": platform.python_version()}, {"mccoco_gym"}
        # In a clone, `agents` and `envs` lie beside the package.
        own = {part: importlib.import_module(f"mccoco_gym{part}").__path__[0] for part in ("", ".agents", ".envs")}
        places = {sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"), *_SITES, *own.values()}
        for folder in map(os.path.abspath, sys.path):
            # An egg-info outside site-packages describes a working copy, whose version says nothing of its code.
            for info in Path(folder).glob("*-info" if folder in _SITES else "*.dist-info"):
                if not folder.endswith("_vendor"):  # Importing setuptools adds its private copies to the path.
                    places |= {os.path.join(folder, top) for top in self._add(info)}
        self.places = tuple(os.path.join(place, "") for place in places)
        files = {}
        for part, folder in own.items():
            for path in Path(folder).rglob("[!.]*"):
                if path.is_file() and path.parent.name != "__pycache__":
                    name = ".".join([f"mccoco_gym{part}", *path.relative_to(folder).parts])
                    if name.removesuffix(".py").removesuffix(".__init__") in sys.modules:
                        _refuse_if_new(path)
                    files[name] = digests.of_file(path)
        self.versions["mccoco_gym"] = digests.of_text(sorted(files.items()))

    def _add(self, info: Path) -> set[str]:
        """Note a library, and return the names of its top-level files and folders."""
        texts = {path.name: path for path in info.glob("[MPR]*")}
        about, name = texts.get("METADATA") or texts.get("PKG-INFO"), info.stem.partition("-")[0].lower()
        tops = set(re.findall(r"(?m)^\w[^/,\n]*", texts["RECORD"].read_text("utf-8"))) if "RECORD" in texts else {name}
        if about and name not in self.versions:
            version = self.versions[name] = "".join(re.findall(r"(?m)^Version: (.*)", about.read_text("latin-1"))[:1])
            if not any(top.partition(".")[0] in sys.modules for top in tops):
                _seen_unloaded.add((name, version))
            else:
                self.loaded.add(name)
                if (name, version) not in _seen_unloaded:
                    _refuse_if_new(about)
                    _refuse_if_new(info)
        return tops - {"__pycache__"}


def _refuse_if_new(path: Path) -> None:
    status = path.stat()  # A new hard link, as uv makes for each environment, moves the ctime of a shared file.
    if mccoco_gym.IMPORTED_AT < (status.st_ctime if status.st_nlink == 1 else status.st_mtime) <= time.time():
        raise ValueError(f"{path} changed after this process started; restart Python and run the sweep again")
