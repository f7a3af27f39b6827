"""`mccoco sweep` and `mccoco csv`."""

import gc
import sys
from pathlib import Path
from typing import Annotated

import typer

import mccoco_gym as mc
from mccoco_gym.cli import arguments, terminal

_LISTED = 10


def sweep_command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE.toml...", help="What to run; see docs/sweeps.md.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The results folder. Runs that it holds are not repeated.")],
    jobs: arguments.Jobs = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Play on the workers of this Dask scheduler.")
    ] = None,
) -> None:
    """Play every agent on every environment and seed of a sweep file. Running it again resumes.

    The exit status is 1 if a run or a metric failed, and 2 if the sweep was refused or could not go on.
    """
    from mccoco_gym.bench.store.folder import current, lacks_metric
    from mccoco_gym.bench.sweep.progress import printable
    from mccoco_gym.bench.sweep.runner import fill
    from mccoco_gym.bench.sweep.workers import prepare_to_fork

    terminal.announce_compiling()
    try:
        plan, played = fill(files, out, jobs, scheduler, True, prepare_to_fork())
    except KeyboardInterrupt:
        print(f"Interrupted. The runs stored in {out} are safe; the same command resumes.", file=sys.stderr)
        raise
    frame = current(out, ["status", "env_label", "agent_label", "seed", "message"], plan.seeds).to_pandas()
    counts = frame["status"].value_counts()
    troubles = {status: frame["status"] == status for status in ("skipped", "failed")}
    troubles["without a metric"] = lacks_metric(frame)
    for status, chosen in troubles.items():
        groups = frame[chosen].groupby(["agent_label", "env_label"], sort=False)
        for row, size in zip(groups.head(1).head(_LISTED).itertuples(), groups.size(), strict=False):
            seed = ": " if status == "skipped" else f", first with seed {row.seed}:\n"
            text = f"{row.agent_label} on {row.env_label}: {size:,} {status}{seed}{row.message.rstrip()}"
            print(printable(text), file=sys.stderr)
        if groups.ngroups > _LISTED:
            print(f"... and {groups.ngroups - _LISTED:,} more pairs with such runs.", file=sys.stderr)
    tally = ", ".join(f"{counts[status]:,} {status}" for status in ("ok", "skipped", "failed") if status in counts)
    print(f"{len(frame):,} runs in {out}: {tally} ({played:,} new, {len(frame) - played:,} already stored).")
    # Skip the collection at exit, a quarter of a short sweep, unless the user's own code may hold open files.
    if not plan.custom:
        gc.freeze()
    if "failed" in counts or troubles["without a metric"].any():
        raise typer.Exit(1)


def csv_command(
    folder: arguments.Results,
    file: Annotated[Path, typer.Argument(metavar="FILE.csv", help="The file to write.")],
    overwrite: arguments.Overwrite = False,
) -> None:
    """Write a sweep's results as CSV, one row a run. Text stays text in a spreadsheet."""
    mc.export_csv(folder, file, overwrite=overwrite)
