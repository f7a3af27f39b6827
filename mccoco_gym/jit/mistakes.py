"""Errors in a user's compiled code, told in a few lines: where, what, and the way out."""

import linecache
import re
import traceback
from typing import Any

_PACKAGE = "mccoco_gym"
_READ_ONLY = "That array is read-only. f, g, game and the problem's arrays are shared: write to a copy in a field."
_ADVICE = {
    "Cannot modify|read-only|writable.*readonly": _READ_ONLY,
    "can't set attribute|Cannot assign": "A field cannot be assigned: write into an array, as in self.x[:] = y.",
    "Untyped global name": "Compiled code can use numbers, arrays, records and functions marked @compiled.",
    "out of bounds": "Indices count from 0. Check the index, and the size that the array was given.",
    "must be a .*float64": "Check the order of the arguments, and each array's size and dtype. Pass f and g whole.",
    "": "To step through the code as plain Python, set NUMBA_DISABLE_JIT=1.",
}
_CAUSES = (
    r"\w+ of [\w. ]+ must be .*",
    r"Cannot modify readonly array.*",
    r"(?:Untyped global name|Unknown attribute|Cannot unify|Use of unsupported) .*",
    r"(?s)No implementation of function.*?>>> [^\n]*",
    r"(?m)^(?!Failed in).+",
)
"""The lines of Numba's messages that say most, best first."""


class CodeError(ValueError):
    """A mistake in a user's compiled code."""


def is_own(value: Any) -> bool:
    """Whether a function or a class belongs to this package."""
    return str(value.__module__).partition(".")[0] == _PACKAGE


def _told(file: str, line: int, cause: str) -> CodeError:
    advice = next(advice for pattern, advice in _ADVICE.items() if re.search(pattern, cause))
    source = linecache.getline(file, line).strip()
    return CodeError(f"{file}, line {line}:\n    {source}\n{cause.rstrip('.')}.\n{advice}")


def from_compiler(function: Any, error: Exception) -> CodeError:
    """The error for a function that Numba refuses."""
    text, code, place = re.sub(r"\x1b\[[\d;]*m", "", str(error)), function.__code__, getattr(error, "loc", None)
    cause = next((found[0] for pattern in _CAUSES if (found := re.search(pattern, text))), repr(error))
    cause = re.sub(r"(?s)No implementation of function.*>>> ", "Numba cannot compile ", cause)
    cause = re.sub(r"No definition for lowering (\w+)\(.*\)(\.\w+) = .*", r"Cannot assign \1\2", cause)
    line = place.line if place and place.filename == code.co_filename else code.co_firstlineno
    return _told(code.co_filename, line, re.sub(r"(Game|Functions|Geometry)\(.*", r"\1", cause)[:200])


def from_traceback(error: Exception) -> Exception:
    """The error for the innermost line of a user's code that an exception passed through."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in (_PACKAGE, "numpy", "numba")
    ]
    return _told(*places[-1], str(error)[:200]) if places else CodeError(f"compiled code failed: {error}")
