"""Saved agents. A file is a NumPy .npz: `header`, a JSON text, and the arrays of `state()` under `state/`.

The header holds the format, the agent's id and options, and the problem. Nothing is pickled, and loading imports no
module from outside this package on the file's say.
"""

import json
import os
import zipfile
from typing import Any, NamedTuple

import numpy as np

from mccoco_gym.files import atomic
from mccoco_gym.game.domains import Domain, PythonDomain
from mccoco_gym.game.family import Family, PythonFamily
from mccoco_gym.jit.mistakes import is_own

FORMAT = 2
_KIND = "mccoco-gym agent"
_STATE = "state/"


class Saved(NamedTuple):
    """What a file holds. `problem` has the arguments of a `Problem`."""

    id: str
    options: dict[str, Any]
    problem: dict[str, Any]
    state: dict[str, Any]
    format: int = FORMAT


def as_json(value: Any) -> str:
    """A domain or a family becomes its class and arguments. This package's classes go by their bare names."""
    return json.dumps(value, default=_to_json)


def _to_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Domain | Family):
        arguments = None if isinstance(value, PythonDomain | PythonFamily) else value.arguments()
        home = "" if is_own(type(value)) else f"{type(value).__module__}:"
        return {"class": home + type(value).__qualname__, "arguments": arguments}
    raise ValueError(f"the option value {value!r} cannot be saved: options must be JSON values or arrays")


def write(path: str | os.PathLike[str], saved: Saved) -> None:
    about: dict[str, Any] = {"kind": _KIND} | saved._asdict()
    arrays: dict[str, Any] = {_STATE + name: array for name, array in about.pop("state").items()}
    header = np.frombuffer(as_json(about).encode(), np.uint8)
    with atomic(path) as file:
        np.savez(file, allow_pickle=False, header=header, **arrays)


def read(path: str | os.PathLike[str]) -> Saved:
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = {name.removeprefix(_STATE): archive[name] for name in archive.files if name != "header"}
                header = json.loads(archive["header"].tobytes())
            kind, version, *about = (header[key] for key in ("kind", "format", "id", "options", "problem"))
        except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError, OSError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged, or is not a saved agent ({error})") from error
    if kind != _KIND or version not in range(1, FORMAT + 1):
        raise ValueError(f"{path} is a {kind!r} file of format {version}; this release reads up to {FORMAT}: upgrade")
    return Saved._make([*about, arrays, version])
