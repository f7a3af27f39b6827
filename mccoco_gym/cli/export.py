"""`mccoco export`."""

from pathlib import Path
from typing import Annotated

import typer

from mccoco_gym.cli import arguments


def export_command(
    env: arguments.EnvId,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The trace: .csv, .csv.gz, .parquet or .npz.")],
    seed: Annotated[int, typer.Option(min=0, help="The episode.")] = 0,
    settings: arguments.Settings = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")] = False,
) -> None:
    """Write one episode of a linear environment as a trace, which MCCOCO-Trace-v0 reads as `data`."""
    import mccoco_gym as mc
    from mccoco_gym.cli.terminal import announce_compiling
    from mccoco_gym.data.trace_export import export_trace

    announce_compiling()
    export_trace(mc.make_env(env, **arguments.settings(settings)), out, seed, overwrite=overwrite)
    print(f"Wrote {out}")
