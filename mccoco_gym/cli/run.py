"""`mccoco run`."""

import gc
import json
import sys
import warnings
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
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=MODULE:FUNCTION", help="Your own score, a function of a run; repeatable."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every run as JSON, in place of the table.")] = False,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the curves: .png, .pdf or .svg.")] = None,
) -> None:
    """Compare agents on the same episodes of one environment. Without --agent, all that fit it.

    ENV may also be the .json file of `mccoco attack`, whose episodes start at its own seed.
    The exit status is 1 if a metric failed.
    """
    from mccoco_gym.bench.display.limits import limit_facts
    from mccoco_gym.bench.display.numbers import json_value

    if plot is not None:
        checks.choice("--plot format", plot.suffix.lower(), [".png", ".pdf", ".svg"])
        if not plot.parent.is_dir():
            raise ValueError(f"the folder of --plot {plot} does not exist")
    terminal.announce_compiling()
    options, metrics = arguments.settings(settings), arguments.settings(metric)
    first = 0
    if env.lower().endswith(".json"):
        from mccoco_gym.bench.attack.instance import Instance

        instance, horizon, first = Instance.load(env)
        env, options = instance.id, instance.at(options.get("horizon", horizon)) | options
    made = mc.make_env(env, **options)
    specs = {text: arguments.agent_spec(text) for text in agent or mc.list_agents(made)}
    agents = {text: mc.make_agent(id, made, **given) for text, (id, given) in specs.items()}
    with terminal.progress_bar(env, seeds * len(agents)) as update, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* has no value for ")  # They are listed below.
        comparison = mc.compare(
            made, agents, range(first, first + seeds), metrics=metrics, progress=lambda runs: update(advance=runs)
        )
    if as_json:
        about = json_value({"env": env, "options": options, "limits": limit_facts(comparison.problem)})
        print(json.dumps(about | {"runs": comparison.records()}, allow_nan=False))
    else:
        print(comparison.table())
    if plot is not None:
        comparison.plot(plot)
    if errors := comparison.metric_errors():
        print("\n".join(errors), file=sys.stderr)
        raise typer.Exit(1)
    # Skip the collection at exit, a fifth of a short run, unless the user's own code may hold open files.
    modules = [type(each).__module__ for each in (made.unwrapped, *agents.values())]
    if not metrics and all(module.startswith("mccoco_gym.") for module in modules):
        gc.freeze()
