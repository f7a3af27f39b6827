"""What a sweep says while it runs, on standard error."""

import datetime
import math
import sys
import time
from collections.abc import Callable

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

_LINE_SECONDS = 10


class Reporter:
    """A bar on a terminal, and a line every ten seconds in a log; or calls of the user's function, or nothing.

    Attributes:
        bar: Shows while it is entered. Its rate counts from the first runs, so it leaves out compiling.
    """

    def __init__(self, progress: bool | Callable[[int], object], total: int, done: int) -> None:
        self._tell, self._shown = progress if callable(progress) else None, progress is True
        self._total, self._said, self._next_line = total, set[str](), time.monotonic() + 1
        console = Console(stderr=True)
        self._live = self._shown and (console.is_terminal or console.is_jupyter)
        console.quiet = not self._live
        columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
        self.bar = Progress(
            *columns,
            console=console,
            transient=True,
            auto_refresh=False,
            disable=not self._live,
            speed_estimate_period=math.inf,
            get_time=time.monotonic,
        )
        self.bar.add_task("runs", total=total, completed=done)
        if self._tell and done:
            self._tell(done)

    def say(self, text: str) -> None:
        """Print a notice, once."""
        if self._shown and text not in self._said:
            self._said.add(text)
            print(printable(text), file=sys.stderr)

    def advance(self, runs: int) -> None:
        """Count runs that have been stored."""
        if not runs:
            return
        if self._tell:
            self._tell(runs)
        [task] = self.bar.tasks
        self.bar.advance(task.id, runs)
        left = task.time_remaining
        note = f"runs, about {datetime.timedelta(seconds=left)} left" if left else "runs"
        if self._live:
            self.bar.update(task.id, description=note, refresh=True)
        elif self._shown and not task.finished and time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _LINE_SECONDS
            print(f"{task.completed:,} of {self._total:,} {note}", file=sys.stderr)


def printable(text: str) -> str:
    """Text that cannot steer a terminal.

    >>> print(printable("a\\x1b[2Jb"))
    a\\x1b[2Jb
    """
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)
