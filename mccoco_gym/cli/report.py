"""`mccoco report`."""

from pathlib import Path
from typing import Annotated

import typer

import mccoco_gym as mc
from mccoco_gym.cli import arguments, terminal


def report_command(
    folder: arguments.Results,
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Where to write; by default DIR/report.")] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The agent that the others are compared with.")
    ] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Only this environment, by label or id; repeatable.")
    ] = None,
    agent: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Only this agent, by label or id; repeatable.")
    ] = None,
) -> None:
    """Write a sweep's report: an offline HTML page, PDF and PNG figures, and LaTeX and Markdown tables."""
    with terminal.progress_bar("figures") as update:

        def drawn(count: int, total: int) -> None:
            update(completed=count, total=total)

        page = mc.report(folder, out, baseline=baseline, envs=env, agents=agent, progress=drawn)
    print(page)
