"""`mccoco reproduce`."""

from pathlib import Path
from typing import Annotated

import typer


def reproduce_command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the runs, the page and its figures.")],
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="table-2 to table-4, figure-1 to figure-4, decoy or recoo; repeatable."),
    ] = None,
    jobs: Annotated[int, typer.Option(metavar="N", help="Local processes; -1 for one on each core.")] = -1,
) -> None:
    """Rebuild the papers' tables and figures, with a verdict on each claim. Running it again resumes.

    A claim that does not hold is a finding, not an error: the exit status is still 0.
    """
    from mccoco_gym.bench.paper.reproduction import reproduce
    from mccoco_gym.cli.terminal import announce_compiling

    announce_compiling()
    done = reproduce(out, only=only, jobs=jobs)
    print(f"{done}\n\n{done.page}")
