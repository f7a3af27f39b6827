"""`mccoco export`."""

from pathlib import Path
from typing import Annotated

import typer

import mccoco_gym as mc
from mccoco_gym.cli import arguments, terminal


def export_command(
    env: arguments.EnvId,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The trace: .csv, .csv.gz, .parquet or .npz.")],
    seed: Annotated[int, typer.Option(min=0, help="The episode.")] = 0,
    agent: Annotated[
        str | None,
        typer.Option(metavar="ID[:KEY=VALUE,...]", help="Who plays the episode; a reactive environment needs one."),
    ] = None,
    settings: arguments.Settings = None,
    overwrite: arguments.Overwrite = False,
) -> None:
    """Write one episode as a trace, which MCCOCO-Trace-v0 reads as `data`."""
    terminal.announce_compiling()
    made, player = mc.make_env(env, **arguments.settings(settings)), None
    if agent is not None:
        id, options = arguments.agent_spec(agent)
        player = mc.make_agent(id, made, **options)
    mc.export_trace(made, out, seed, agent=player, overwrite=overwrite)
    print(f"Wrote {out}")
