"""Digests of texts, files and environment variables, which are the same in every process."""

import functools
import hashlib
import os
import time

_LENGTH = 20


def of_text(*parts: object) -> str:
    """The digest of values whose `repr` says all about them."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:_LENGTH]


def of_file(path: str | os.PathLike[str]) -> str:
    """The digest of a file's content; "" where there is no file to read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    status = os.stat(path)
    # The clock of a file system is coarse, so the times of a file that has just changed may hide another change.
    recent = time.time_ns() if time.time() < status.st_ctime + 2 else 0
    return _of_content(str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, recent)


@functools.lru_cache(maxsize=2**14)
def _of_content(path: str, *_stamp: int) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]


def of_variable(name: str) -> str:
    """The digest of an environment variable, set or not."""
    return of_text(os.environ.get(name))


def names(folder: str) -> set[str]:
    """What a folder holds, apart from hidden files and Python's caches."""
    found = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
    return {name for name in found if not name.startswith((".", "__pycache__"))}
