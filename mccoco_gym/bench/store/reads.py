"""Noting the files, folders and environment variables that code reads, with Python's audit hook."""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Iterator
from typing import Any, TypeAlias

from mccoco_gym.bench.store import digests

Seen: TypeAlias = dict[str, str]
"""What was found, by "kind:name". The value is a digest unless this says otherwise.

- file, variable: A file that was read, or an environment variable.
- module: A module, by its path from the folder that it was found in.
- listing, member: The names in a folder; and a file in one that an option names.
- output: A path that was written: "once", as a default to edit may be; again and again as "scratch"; or "extended".
- reread: A file that was read after it was written whole.
"""
CHANGED = "changed"
"""The value of something that was found in two states."""
_PATH_ARGUMENT = {"import": 1, "os.rename": 1} | dict.fromkeys(
    ["open", "os.listdir", "os.scandir", "os.mkdir", "sqlite3.connect", "ctypes.dlopen"], 0
)
_NO_INPUT = re.compile(r"^/(proc|sys|dev)/|\.nb[ic]\b|\.pyc\.\d+$")
_NO_READER = re.compile(r"tokenize|numba|importlib\.metadata|threadpoolctl|" + re.escape(digests.__name__))
"""Modules that read for tracebacks, the compiler and their own upkeep."""
_noting: list["Reads | None"] = [None]


class Reads:
    """All that a sweep's code has read in one process. A cache may carry any of it into any later run.

    Args:
        libraries: Paths that count by a version, apart from the `packages` in them.
        mirror: The folder in which a worker keeps its copy of the user's files.
    """

    def __init__(self, libraries: tuple[str, ...], packages: tuple[str, ...], mirror: str = "") -> None:
        self.libraries, self.packages, self.mirror = libraries, packages, mirror
        self.seen: Seen = {}
        self.counts = functools.cache(self._counts)
        _install()

    def _counts(self, path: str) -> bool:
        path = os.path.abspath(path) + os.sep
        return path.startswith(self.packages) or not (path.startswith(self.libraries) or _NO_INPUT.search(path[:-1]))

    @contextlib.contextmanager
    def noting(self, on: bool = True) -> Iterator[None]:
        before, _noting[0] = _noting[0], self if on else None
        try:
            yield
        finally:
            _noting[0] = before

    def note(self, kind: str, name: str, value: str) -> None:
        key = f"{kind}:{name.removeprefix(self.mirror)}"
        if self.seen.setdefault(key, value) != value and kind != "listing":
            self.seen[key] = CHANGED

    def module(self, name: str, file: str) -> None:
        """Note which text a module's name led to."""
        if digest := self.seen.get(f"file:{file.removeprefix(self.mirror)}"):
            self.note("module", name.replace(".", "/") + "/__init__" * file.endswith("__init__.py") + ".py", digest)

    def event(self, event: str, path: str, flags: int) -> None:
        output = f"output:{path.removeprefix(self.mirror)}"
        if event in ("os.listdir", "os.scandir"):
            self.note("listing", path, "/".join(sorted(digests.names(path))))
        elif event in ("os.rename", "os.mkdir") or flags & (os.O_TRUNC | os.O_EXCL):
            self.seen[output] = "scratch" if output in self.seen else "once"
        elif path.endswith(".pyc") and "__pycache__" in path:
            raise FileNotFoundError(path)  # Python then reads the source, which may be newer than it can tell.
        elif self.seen.get(output) in ("once", "scratch"):
            self.seen[output.replace("output", "reread", 1)] = digests.of_file(path)
        else:
            if not flags & os.O_WRONLY:
                self.note("file", path, digests.of_file(path))
            if flags & (os.O_WRONLY | os.O_RDWR) or event == "sqlite3.connect":
                self.seen[output] = "extended"


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _PATH_ARGUMENT and (reads := _noting[0]):
        path, frame = arguments[_PATH_ARGUMENT[event]], sys._getframe().f_back
        caller = str(frame and frame.f_globals.get("__name__"))
        if event in ("os.listdir", "os.scandir"):
            path = None if "importlib" in caller else path or "."
        named = isinstance(path, str | bytes | os.PathLike) and not _NO_READER.match(caller)
        if named and reads.counts(path := os.fsdecode(path)):
            reads.event(event, path, arguments[2] if event == "open" else 0)


@functools.cache
def _install() -> None:
    """An audit hook cannot be removed, so there is one for the process. No event reports a variable."""
    usual = type(os.environ).__getitem__

    def get(environ: Any, name: Any) -> Any:
        if reads := _noting[0]:
            frame: Any = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc", "posixpath"):
                frame = frame.f_back
            if frame.f_globals is not vars(digests) and reads.counts(frame.f_code.co_filename):
                reads.note("variable", os.fsdecode(name), digests.of_variable(os.fsdecode(name)))
        return usual(environ, name)

    sys.addaudithook(_audit)
    type(os.environ).__getitem__ = get  # type: ignore[method-assign]
