"""`mccoco reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

import mccoco_gym as mc
from mccoco_gym.cli import arguments, terminal


def reproduce_command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the runs, the page and its figures.")],
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="table-2 to table-4, figure-1 to figure-4, decoy or recoo; repeatable."),
    ] = None,
    jobs: arguments.Jobs = -1,
) -> None:
    """Rebuild the papers' tables and figures, with a verdict on each claim. Running it again resumes.

    A claim that does not hold is a finding, not an error: the exit status is still 0.
    """
    terminal.announce_compiling()
    done = mc.reproduce(out, only=only, jobs=jobs)
    print(f"{done}\n\n{done.page}")
