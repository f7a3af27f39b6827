"""`mccoco attack`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mccoco_gym import checks, files
from mccoco_gym.cli import arguments, terminal


def attack_command(
    agent: Annotated[
        str, typer.Argument(metavar="AGENT", help="An id or module:Class, with options as in mc1:beta=1.")
    ],
    benchmark: Annotated[
        str, typer.Option(help="pointwise, budget or average; or a list, as in [budget,average].")
    ] = "pointwise",
    window: Annotated[str | None, typer.Option(metavar="ROUNDS", help="The window of an average.")] = None,
    domain: Annotated[str | None, typer.Option(help="simplex, box, ball, or a domain as JSON.")] = None,
    dim: Annotated[int | None, typer.Option(help="The dimension, or the number of experts.")] = None,
    n_constraints: Annotated[int | None, typer.Option(help="K.")] = None,
    winnable: Annotated[bool, typer.Option(help="Keep to problems whose comparator keeps each limit's pace.")] = True,
    trials: Annotated[int | None, typer.Option(help="The problems to try; 400 by default.")] = None,
    horizon: Annotated[int | None, typer.Option(help="The longest horizon; 1,024,000 by default.")] = None,
    seed: Annotated[int, typer.Option(help="Fixes the search.")] = 0,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The .json file for `mccoco run`. A picture goes beside it.")
    ] = Path("attack.json"),
    overwrite: arguments.Overwrite = False,
) -> None:
    """Search for the small problem on which an agent's score grows fastest with the horizon.

    The exit status is 1 if the agent broke a bound that it claims or raised an error, and 130 after Ctrl-C. The
    problem is written in each case.
    """
    from mccoco_gym.bench.attack.growth import Breach
    from mccoco_gym.bench.attack.search import attack

    checks.choice("--out format", out.suffix.lower(), [".json"])
    if not out.parent.is_dir():
        raise ValueError(f"the folder of --out {out} does not exist")
    picture, (id, options) = out.with_suffix(".png"), arguments.agent_spec(agent)
    files.refuse_existing(picture, overwrite)
    texts = {"benchmark": benchmark, "window": window, "domain": domain}
    given = arguments.settings([f"{name}={text}" for name, text in texts.items() if text is not None])
    numbers = {"dim": dim, "n_constraints": n_constraints, "trials": trials, "horizon": horizon}
    given |= {name: number for name, number in numbers.items() if number is not None}
    terminal.announce_compiling()
    with files.reserved(out, overwrite):
        try:
            with terminal.progress_bar(f"Attacking {id}", 1.0) as update:
                entry = {"id": id, "options": options}
                found = attack(
                    entry, seed=seed, winnable=winnable, progress=lambda share: update(completed=share), **given
                )
            found.save(out, overwrite=True)
            print(found)  # This plays the published rules, whose bounds are checked too.
        except Breach as breach:
            breach.instance.save(out, breach.horizon, breach.seed, overwrite=True)
            if overwrite:
                picture.unlink(missing_ok=True)  # It shows another problem.
            print(f"{breach}:\n\n{breach.instance}\n\nWrote {out}.", file=sys.stderr)
            raise typer.Exit(1) from None
    found.plot(picture, overwrite)
    print(f"\nWrote {out} and {picture}. `mccoco run` plays the first, at any --set horizon=T.")
    raise typer.Exit(0 if found.is_confirmed else 130)
