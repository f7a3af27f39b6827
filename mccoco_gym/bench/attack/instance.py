"""A problem at any horizon: an env's id and options, as a file and as text that a person can read."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from mccoco_gym import checks
from mccoco_gym.bench.display.numbers import number_text
from mccoco_gym.files import atomic
from mccoco_gym.game.domains import Polytope
from mccoco_gym.play.adversary import Adversary
from mccoco_gym.play.env_registry import list_envs, make_env

PHASES = "MCCOCO-Phases-v0"
_KIND, _FORMAT = "mccoco-gym problem", 1
_SCHEDULES = {
    "cycle": "These phases repeat, each for its number of rounds",
    "switch": "These phases follow each other once, each for its share of the horizon",
    "random": "Each round draws one of these phases",
}


class Instance(NamedTuple):
    """`options` are JSON values. A reactive env's `paces` stand for its budgets over the horizon."""

    id: str
    options: dict[str, Any]

    def at(self, horizon: int) -> dict[str, Any]:
        """The env's options."""
        options: dict[str, Any] = self.options | {"horizon": horizon}
        if self.id != PHASES and "paces" in options:
            options["budgets"] = [pace * horizon for pace in options.pop("paces")]
        return options

    def env(self, horizon: int, **options: Any) -> Adversary:
        made = make_env(self.id, **self.at(horizon) | options).unwrapped
        assert isinstance(made, Adversary)
        return made

    @property
    def key(self) -> str:
        return json.dumps(self, sort_keys=True)

    def save(self, path: str | os.PathLike[str], horizon: int, seed: int, overwrite: bool) -> None:
        about = {"kind": _KIND, "format": _FORMAT, "env": self.id, "options": self.options}
        about |= {"horizon": horizon, "seed": seed}
        with atomic(path, overwrite) as file:
            file.write(json.dumps(about).encode() + b"\n")

    @staticmethod
    def load(path: str | os.PathLike[str]) -> tuple["Instance", int, int]:
        """A saved instance, and the horizon and the first seed that it is played at."""
        try:
            about = json.loads(Path(path).read_bytes())
            kind, version, horizon, seed = (about[key] for key in ("kind", "format", "horizon", "seed"))
            instance = Instance(about["env"], dict(about["options"]))
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged, or is not a file that `mccoco attack` wrote ({error})") from None
        if (kind, version) != (_KIND, _FORMAT):
            raise ValueError(
                f"{path} is a {kind!r} file of format {version!r}; expected a {_KIND!r} of format {_FORMAT}"
            )
        if instance.id not in list_envs():  # Any other name would import code on the file's say.
            raise ValueError(f"{path} names the environment {instance.id!r}, which is not in `mccoco list`")
        return instance, checks.integer("horizon", horizon), checks.integer("seed", seed, 0)

    def __str__(self) -> str:
        env: Any = self.env(1000)
        problem, lines = env.problem, list[str]()
        if self.id != PHASES:
            settings = ", ".join(f"{name}={value}" for name, value in self.options.items())
            return f"{self.id}, with {settings}.\n{env.__doc__.splitlines()[0]}"
        limits = [_limit(kind, *limit) for kind, limit in zip(problem.kinds, problem.limits.tolist(), strict=True)]
        domain = json.dumps(self.options["domain"]) if isinstance(problem.domain, Polytope) else problem.domain
        lines.append(f"On {domain}, with " + "; ".join(f"g{k} {text}" for k, text in enumerate(limits)) + ".")
        if len(env.lengths) == 1:
            lines.append("Every round is the same:")
        else:
            lines.append(_SCHEDULES[env.schedule] + (", turning steadily into the next:" if env.drift else ":"))
        for length, f, g in zip(env.lengths, env.f, env.g, strict=True):
            share = f"{length:,}" if env.schedule == "cycle" else f"{number_text(100 * length / sum(env.lengths), 3)}%"
            constraints = (f"g{k} = {_formula(row, problem.dim, problem.g.ridge)}" for k, row in enumerate(g))
            parts = f"f = {_formula(f, problem.dim, problem.f.ridge)}", *constraints
            lines.append(f"{share if len(env.lengths) > 1 else '':>8}  " + ",  ".join(parts))
        if env.schedule == "cycle" and problem.benchmark != "pointwise" and (period := sum(env.lengths)) > 1:
            lines.append(f"If {period:,} does not divide T, the last rounds count against no budget or average.")
        return "\n".join(lines)


def _limit(kind: str, window: int, budget: float) -> str:
    """For a horizon of 1,000."""
    if kind == "budget":
        return f"violated by at most {number_text(budget / 1000)} T in all"
    if kind == "pointwise":
        return "<= 0 in every round"
    return "<= 0 on average" + (f" over each {window:,} rounds" if window < 10**10 else "")


def _formula(params: Any, dim: int, is_hinged: object) -> str:
    """
    >>> _formula([1, -0.5, 0, 2], 3, False)
    'x0 - 0.5 x1 + 2'
    """
    terms = []
    for i, value in enumerate(params):
        size = f"{abs(value):.10g}"
        if value:
            terms += ["-" if value < 0 else "+", size if i == dim else f"x{i}" if size == "1" else f"{size} x{i}"]
    text = (terms[0].strip("+") + " ".join(terms[1:])) if terms else "0"
    return f"max({text}, 0)^2" if is_hinged else text
