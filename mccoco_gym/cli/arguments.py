"""Options that several subcommands share, and how their text is read."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

EnvId = Annotated[str, typer.Argument(metavar="ENV", help="An id from `mccoco list`, or module:Class.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="An option of the environment; repeatable. VALUE is JSON or text."),
]
AgentSpecs = Annotated[
    list[str] | None,
    typer.Option(
        "--agent",
        metavar="ID[:KEY=VALUE,...]",
        help="An agent id or module:Class, with its options, as in mc1:beta=1,learner=adahedge; repeatable.",
    ),
]
Jobs = Annotated[int, typer.Option(metavar="N", help="Local processes; -1 for one on each core.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")]
Results = Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of a sweep.")]
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"


def _value(key: str, text: str) -> Any:
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except json.JSONDecodeError:
        pass
    if "." in text and re.fullmatch(_NUMBER, text):
        return float(text)
    if re.fullmatch(r"\[[^\[\]{}]*\]", text) and not re.search("['\"]", text):
        return [_value(key, item.strip()) for item in text[1:-1].split(",")]
    if re.fullmatch(rf"\[.*\]|\(?{_NUMBER}(, *{_NUMBER})+\)?", text):
        examples = f"""'{key}=[1,2]', '{key}=[a,b]' or '{key}=["a","b"]'"""
        raise ValueError(f"{key} cannot be {text!r}: write a list as {examples}, and a decimal with a point")
    return text


def settings(pairs: list[str] | None) -> dict[str, Any]:
    """Options from KEY=VALUE texts.

    >>> settings(["horizon=100", "witness=false", "benchmark=average"])
    {'horizon': 100, 'witness': False, 'benchmark': 'average'}
    """
    options: dict[str, Any] = {}
    for pair in pairs or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not key or not equals:
            raise ValueError(f"an option must look like KEY=VALUE, not {pair!r}")
        if key in options:
            raise ValueError(f"the option {key!r} is given twice")
        options[key] = _value(key, text)
    return options


def agent_spec(text: str) -> tuple[str, dict[str, Any]]:
    """An agent's id and options.

    >>> agent_spec("mc1:priorities=[1,0.5],beta=1"), agent_spec("my_module:MyAgent")
    (('mc1', {'priorities': [1, 0.5], 'beta': 1}), ('my_module:MyAgent', {}))
    """
    match = re.fullmatch(r"([^=]+?)[:,](\s*\w+\s*=.*)", text, re.DOTALL)
    if match is None:
        return text, {}
    return match[1], settings(re.split(r",(?=\s*\w+\s*=)", match[2]))
