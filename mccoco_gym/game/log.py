"""Rounds that cannot be drawn again, kept for the comparator."""

import math
import tempfile
import weakref
from typing import Any

import numpy as np

from mccoco_gym.checks import Array
from mccoco_gym.game.problem import Problem

_IN_MEMORY = 2**22
"""Bytes, beyond which the log moves to an unnamed temporary file."""


class Log:
    """The rounds so far, as an adversary that `Episode` can read. Its `horizon` is their number."""

    def __init__(self, problem: Problem, written: bytes = b"") -> None:
        self.problem, self._length = problem, problem.f_shape[0] + math.prod(problem.g_shape)
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.write(written)
        self.horizon = len(written) // (8 * self._length)

    def write(self, t: int, f: Array, g: Array) -> None:
        """Keep (n, p) and (n, K, p) rounds from round `t` on, in place of any later ones."""
        if self._file.tell() != 8 * self._length * t:
            self._file.seek(8 * self._length * t)
        self._file.write(np.concatenate([f, g.reshape(len(f), -1)], axis=1).data)
        self.horizon = t + len(f)

    def _read(self, start: int, stop: int) -> bytes:
        self._file.seek(8 * self._length * start)
        return self._file.read(8 * self._length * (stop - start))

    def rounds(self, seed: int, start: int, stop: int) -> tuple[Array, Array]:
        rows, [split] = np.frombuffer(self._read(start, stop)).reshape(-1, self._length), self.problem.f_shape
        return rows[:, :split], rows[:, split:].reshape(-1, *self.problem.g_shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return Log, (self.problem, self._read(0, self.horizon))
