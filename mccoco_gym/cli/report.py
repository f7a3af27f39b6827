"""`mccoco report`."""

from pathlib import Path
from typing import Annotated

import typer


def report_command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of a sweep.")],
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
    from mccoco_gym.bench.report.writing import report
    from mccoco_gym.cli.terminal import progress_bar

    with progress_bar() as bar:
        task = bar.add_task("figures", total=None)

        def drawn(count: int, total: int) -> None:
            bar.update(task, completed=count, total=total)

        page = report(folder, out, baseline=baseline, envs=env, agents=agent, progress=drawn)
    print(page)
