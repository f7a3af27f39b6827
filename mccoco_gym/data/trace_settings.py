"""What a trace file says of its problem: one JSON object, whose keys are options of `Trace`."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Ball, Box, Domain, Simplex
from mccoco_gym.game.families import Affine, Linear, Quadratic, SquaredHinge
from mccoco_gym.game.problem import Problem

VERSION = 1
OPTIONS = (
    *("benchmark", "window", "budgets", "domain", "f_family", "g_family"),
    *("f_range", "g_range", "f_scale", "g_scale", "constraint_names", "action_names"),
)
_FACTS = (
    *("has_feasible_point", "f_lipschitz", "g_lipschitz", "f_smoothness", "g_smoothness"),
    *("self_bounding", "strong_convexity", "fixed_constraints", "path_length"),
)
_DOMAINS = {kind.__name__: kind for kind in (Simplex, Box, Ball)}
_FAMILIES = {kind.__name__: kind for kind in (Linear, Affine, Quadratic, SquaredHinge)}


def checksum(settings: dict[str, Any], pieces: Iterable[tuple[Array, Array]]) -> str:
    """Of settings, and of the values of consecutive (f, g) rounds however they are split."""
    stated = _text({name: settings.get(name) for name in (*OPTIONS, "facts") if name != "window" or settings.get(name)})
    hashes = hashlib.sha256(stated.encode()), hashlib.sha256()
    for piece in pieces:
        for digest, rounds in zip(hashes, piece, strict=True):
            digest.update(np.ascontiguousarray(rounds + 0.0, "<f8").data)  # Adding 0 turns -0 into 0.
    return "".join(digest.hexdigest()[:16] for digest in hashes)


def of(problem: Problem) -> dict[str, Any]:
    """The settings of a linear problem."""
    for what, family in (("costs", problem.f), ("constraints", problem.g)):
        if type(family) not in (Linear, Affine):
            raise ValueError(f"only Linear and Affine functions can be exported, but these {what} are {family}")
    if type(problem.domain) not in _DOMAINS.values():
        raise ValueError(f"only a Simplex, a Box or a Ball can be exported, not {problem.domain}")
    domain = {type(problem.domain).__name__: problem.domain.arguments()}
    named = {"domain": domain, "f_family": problem.f.name, "g_family": problem.g.name}
    options = {name: named[name] if name in named else getattr(problem, name) for name in OPTIONS}
    options |= {f"{name}_scale": None for name in problem.unscaled}
    facts = {name: getattr(problem, name) for name in _FACTS}
    return {"version": VERSION} | options | {"facts": facts}


def written(settings: dict[str, Any], pieces: Iterable[tuple[Array, Array]]) -> str:
    """Settings as text, with a checksum that tells whether their facts are still true."""
    return _text(settings | {"checksum": checksum(settings, pieces)})


def _text(settings: dict[str, Any]) -> str:
    return json.dumps(settings, default=np.ndarray.tolist, separators=(",", ":"))


def parsed(text: str) -> dict[str, Any]:
    """Settings from their text, with every key checked."""
    try:
        settings = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"settings must be a JSON object: {error}") from None
    facts = settings.get("facts", {}) if isinstance(settings, dict) else None
    if not isinstance(facts, dict):
        raise ValueError('settings must be a JSON object, such as {"benchmark": "average"}, and so must its facts')
    if (version := settings.pop("version", VERSION)) != VERSION:
        raise ValueError(f"these settings have version {version!r}, but this mccoco-gym reads version {VERSION}")
    for name in settings:
        checks.choice("setting", name, (*OPTIONS, "facts", "checksum"))
    for name in facts:
        checks.choice("fact", name, _FACTS)
    return dict(settings)


def merged(settings: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Every option: as given, else as the file has it. The file's budgets go with its benchmark."""
    options = {name: settings.get(name) if given[name] is None else given[name] for name in OPTIONS}
    if given["benchmark"] is not None and not np.array_equal(given["benchmark"], "budget"):
        options["budgets"] = given["budgets"]
    return options


def reordered(settings: dict[str, Any], option: str, order: list[int]) -> dict[str, Any]:
    """Settings whose lists follow the names in `option` into a new order. Other shapes are left to `Problem`.

    >>> reordered({"budgets": [2, 30], "g_range": [-1, 1]}, "constraint_names", [1, 0])
    {'budgets': [30, 2], 'g_range': [-1, 1]}
    """

    def moved(values: Any) -> Any:
        return [values[i] for i in order] if isinstance(values, list) and len(values) == len(order) else values

    if option == "constraint_names":
        pairs = settings.get("g_range")
        one_each = isinstance(pairs, list) and all(isinstance(pair, list) for pair in pairs)
        lists = ["budgets", "g_scale", *["g_range"] * one_each]
        return settings | {name: moved(settings[name]) for name in lists if name in settings}
    box = settings["domain"].get("Box") if isinstance(settings.get("domain"), dict) else None
    if not isinstance(box, dict):
        return settings
    return settings | {"domain": settings["domain"] | {"Box": {name: moved(corner) for name, corner in box.items()}}}


def domain(given: Any, dim: int) -> Domain:
    """A domain from itself, or from `{kind: arguments}`, where the size may be left out. None is the simplex.

    >>> domain({"Box": {"low": 0, "high": 2}}, 2), domain({"Ball": {"radius": 3}}, 5)
    (Box([0., 0.], [2., 2.]), Ball(5, 3.))
    """
    if given is None or isinstance(given, Domain):
        return given or Simplex(dim)
    if not isinstance(given, dict) or len(given) != 1 or not isinstance(next(iter(given.values())), dict):
        example = '{"Box": {"low": 0, "high": 1}}'
        raise ValueError(f"domain must be a Domain, such as mc.Simplex(3), or JSON, such as {example}, not {given!r}")
    [(name, arguments)] = given.items()
    kind = _DOMAINS[checks.choice("domain", name, _DOMAINS)]
    defaults = checks.option_defaults(kind)
    arguments = {size: dim for size in ("n", "dim") if size in defaults} | arguments
    checks.options(name, arguments, defaults)
    if kind is Box and np.ndim(arguments["low"]) == np.ndim(arguments["high"]) == 0:
        arguments["low"] = [arguments["low"]] * dim
    made: Domain = kind(**arguments)
    return made


def family(option: str, given: Any) -> Any:
    """A family from itself or from its name. None is `Linear`."""
    if given is None or isinstance(given, str):
        return _FAMILIES[checks.choice(option, given or "Linear", _FAMILIES)]()
    return given
