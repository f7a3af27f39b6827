"""Locks for objects that are also copied and pickled."""

import threading
from _thread import RLock
from typing import Any


class Lock(RLock):  # type: ignore[misc]
    """A reentrant lock, whose copy is a new and free one."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


class Turns(Lock):  # type: ignore[misc]
    """The lock of an env, which also knows the threads whose episode another thread has replaced."""

    def __init__(self) -> None:
        self._starter, self.displaced = 0, set[int]()

    def start(self, interrupts: bool) -> None:
        """This thread starts an episode, perhaps in the middle of the last one."""
        if interrupts:
            self.displaced.add(self._starter)
        self._starter = threading.get_ident()
        self.displaced.discard(self._starter)

    def check(self) -> None:
        if threading.get_ident() in self.displaced:
            raise ValueError("another thread reset this env during the episode: make one env for each thread")
