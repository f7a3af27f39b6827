"""`mccoco run`."""

import gc
import json
from pathlib import Path
from typing import Annotated

import typer

import mccoco_gym as mc
from mccoco_gym import checks
from mccoco_gym.cli import arguments, terminal


def run_command(
    env: arguments.EnvId,
    agent: arguments.AgentSpecs = None,
    seeds: Annotated[int, typer.Option(min=1, help="Play episodes 0 to SEEDS - 1.")] = 5,
    settings: arguments.Settings = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every run as JSON, in place of the table.")] = False,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the curves: .png, .pdf or .svg.")] = None,
) -> None:
    """Compare agents on the same episodes of one environment. Without --agent, all that fit it."""
    if plot is not None:
        checks.choice("--plot format", plot.suffix.lower(), [".png", ".pdf", ".svg"])
        if not plot.parent.is_dir():
            raise ValueError(f"the folder of --plot {plot} does not exist")
    terminal.announce_compiling()
    options = arguments.settings(settings)
    made = mc.make_env(env, **options)
    specs = {text: arguments.agent_spec(text) for text in agent or mc.list_agents(made)}
    agents = {text: mc.make_agent(id, made, **given) for text, (id, given) in specs.items()}
    with terminal.progress_bar(env, seeds * len(agents)) as update:
        comparison = mc.compare(made, agents, seeds, progress=lambda runs: update(advance=runs))
    if as_json:
        print(json.dumps({"env": env, "options": options, "runs": comparison.records()}, allow_nan=False))
    else:
        print(comparison.table())
    if plot is not None:
        comparison.plot(plot)
    # Skip the collection at exit, a fifth of a short run, unless the user's own code may hold open files.
    if all(type(each).__module__.startswith("mccoco_gym.") for each in (made.unwrapped, *agents.values())):
        gc.freeze()
