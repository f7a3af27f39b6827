"""Progress and notices, on standard error so that results can be piped."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator

_COMPILING = "Compiling with Numba. Built-in code is cached for later runs; your own is compiled each time."


@contextlib.contextmanager
def progress_bar(name: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """A bar with the time left, which shows only on a terminal and vanishes when done. It yields Rich's `update`."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        yield functools.partial(bar.update, bar.add_task(name, total=total))


def announce_compiling() -> None:
    """Say, once, why a run is slow to start."""
    from mccoco_gym.jit.internals import when_compiling

    when_compiling(lambda: print(_COMPILING, file=sys.stderr))
