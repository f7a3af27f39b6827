"""The `mccoco` command. A subcommand is a `NAME_command` function in a file here. Slow imports wait until it runs."""

import gc
import importlib
import io
import os
import pkgutil
import sys

import typer

app = typer.Typer(
    help="Online convex optimisation with many adversarial constraints.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _module in pkgutil.iter_modules(__path__):
    for _name, _function in vars(importlib.import_module(f"{__name__}.{_module.name}")).items():
        if _name.endswith("_command"):
            app.command(_name.removesuffix("_command"))(_function)


def main() -> None:
    """Run the command line. Bad input ends in one message and exit status 2."""
    sys.path.append(os.getcwd())  # For "my_module:MyAgent"; last, so that no local file shadows a library.
    gc.set_threshold(100_000)  # Frequent collections would take a quarter of a sweep of short runs.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # A pipe's own may lack a name's letters.
    try:
        app()
    except (ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
