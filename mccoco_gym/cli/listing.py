"""`mccoco list`."""

import inspect
from typing import Annotated, Any

import typer

from mccoco_gym import checks


def signature(factory: Any, hidden: tuple[str, ...] = ()) -> str:
    """The options of an agent or an environment, with their defaults."""
    defaults = {key: value for key, value in checks.option_defaults(factory).items() if key not in hidden}
    return ", ".join(key if value is checks.REQUIRED else f"{key}={value!r}" for key, value in defaults.items())


def list_command(
    id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Describe this environment or agent in full.")
    ] = None,
) -> None:
    """List the environments and agents, or describe one with its options."""
    from rich.console import Console
    from rich.table import Table

    from mccoco_gym.play import agent_registry, env_registry

    groups = {
        "Environments": (env_registry.list_envs(), env_registry.env_class),
        "Agents": (agent_registry.list_agents(), agent_registry.agent_class),
    }
    loaders: dict[str, Any] = {each: load for ids, load in groups.values() for each in ids}
    if id is not None:
        found = loaders[checks.choice("id", id, loaders)](id)
        print(f"{id}({signature(found)})\n\n{inspect.getdoc(found)}")
        return
    console = Console(markup=False, highlight=False)
    for title, (ids, load) in groups.items():
        table = Table(title, "", box=None, pad_edge=False)
        table.columns[0].no_wrap = True
        for each in ids:
            table.add_row(each, (inspect.getdoc(load(each)) or "").partition("\n")[0])
        console.print(table, "")
    console.print("`mccoco list ID` gives the options of one.")
