"""What a sweep says while it runs, on standard error."""

import contextlib
import datetime
import sys
import time
from collections.abc import Callable
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

_LINE_SECONDS = 10


class Reporter:
    """A bar on a terminal, and a line every ten seconds in a log; or calls of the user's function, or nothing."""

    def __init__(self, progress: bool | Callable[[int], object], total: int, done: int) -> None:
        self._tell, self._shown = progress if callable(progress) else None, progress is True
        self._total, self._done, self._said = total, done, set[str]()
        self._first: tuple[float, int] | None = None
        self._printed = time.monotonic()
        console = Console(stderr=True)
        columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
        self._live = self._shown and (console.is_terminal or console.is_jupyter) and done < total
        self._bar = Progress(*columns, console=console, transient=True, auto_refresh=False)
        self._task = self._bar.add_task("runs", total=total, completed=done)
        self._exit = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if self._live:
            self._exit.enter_context(self._bar)
        if self._tell and self._done:
            self._tell(self._done)
        return self

    def __exit__(self, *error: object) -> None:
        self._exit.close()

    def say(self, text: str) -> None:
        """Print a notice, once."""
        if self._shown and text not in self._said:
            self._said.add(text)
            print(printable(text), file=sys.stderr)

    def advance(self, runs: int) -> None:
        """Count runs that have been stored."""
        now, self._done = time.monotonic(), self._done + runs
        if self._tell and runs:
            self._tell(runs)
        if runs and self._first is None:
            self._first = now, self._done  # The rate leaves out starting up and compiling.
            self._printed -= _LINE_SECONDS - 1
        note = "runs"
        if self._first and self._done > self._first[1]:
            seconds = (self._total - self._done) * (now - self._first[0]) / (self._done - self._first[1])
            note = f"runs, about {datetime.timedelta(seconds=round(seconds))} left"
        if self._live:
            self._bar.update(self._task, completed=self._done, description=note, refresh=True)
        elif self._shown and runs and now >= self._printed + _LINE_SECONDS and self._done < self._total:
            self._printed = now
            print(f"{self._done:,} of {self._total:,} {note}", file=sys.stderr)


def printable(text: str) -> str:
    """Text that cannot steer a terminal.

    >>> print(printable("a\\x1b[2Jb"))
    a\\x1b[2Jb
    """
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)
