"""Instances that are one step simpler than a given one: fewer phases, constraints, coordinates or digits."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mccoco_gym.bench.attack.instance import PHASES, Instance
from mccoco_gym.bench.attack.space import Space
from mccoco_gym.checks import Array


def simpler(instance: Instance, space: Space) -> Iterator[Instance]:
    """The largest steps come first. What the user fixed in `space` stays. An instance may turn out infeasible."""
    changes = _of_phases if instance.id == PHASES else _of_reactive
    for change in changes(instance.options, space):
        options = instance.options | {name: np.asarray(value).tolist() for name, value in change.items()}
        if options != instance.options:
            yield Instance(instance.id, options)


def _of_reactive(options: dict[str, Any], space: Space) -> Iterator[dict[str, Any]]:
    if options.get("n_constraints", 1) > 1 and space.count is None:
        yield {"n_constraints": 1} | {name: options[name][:1] for name in options.keys() & {"paces"}}
    for name in options.keys() & {"dim", "n_experts"} if space.dim is None else ():
        yield from ({name: size} for size in (2, 3, 4, 8) if size < options[name])


def _of_phases(options: dict[str, Any], space: Space) -> Iterator[dict[str, Any]]:
    f, g, lengths = (np.array(options[name]) for name in ("f", "g", "lengths"))
    yield {"drift": False}
    for i in range(len(f)) if len(f) > 1 else ():
        merged = lengths + lengths[i] * (np.arange(len(f)) == (i - 1) % len(f))
        yield {"f": np.delete(f, i, 0), "g": np.delete(g, i, 0), "lengths": np.delete(merged, i)}
    for k in range(g.shape[1]) if g.shape[1] > 1 and space.count is None else ():
        yield {"g": np.delete(g, k, 1)} | {name: np.delete(options[name], k) for name in options.keys() & {"paces"}}
    dim = f.shape[1] - (options["f_family"] != "Linear")
    for i in range(dim) if dim > 1 and space.dim is None else ():
        [kind] = options["domain"]
        smaller = {"low": 0, "high": 1} if kind == "Box" else {}
        yield {"f": np.delete(f, i, 1), "g": np.delete(g, i, 2), "domain": {kind: smaller}}
    if lengths.sum() % len(f) == 0:
        yield {"lengths": np.full(len(f), lengths.sum() // len(f))}
    if "paces" not in options:  # A function's units change no score, and a largest entry of 1 often saves digits.
        sizes = abs(f).max(), abs(g).max(axis=(0, 2), keepdims=True)
        yield from (
            {name: (values / np.where(size, size, 1)).round(3)}
            for name, values, size in zip("fg", (f, g), sizes, strict=True)
        )
    for name in ("f", "g", *options.keys() & {"paces"}):
        yield from ({name: rounded} for rounded in _rounder(np.array(options[name], float)))


def _rounder(values: Array) -> Iterator[Array]:
    """With fewer digits in all entries, and then in one entry at a time."""
    for digits in range(3):
        yield values.round(digits) + 0.0
    for place in zip(*values.nonzero(), strict=True):
        for number in dict.fromkeys([0.0, *(round(values[place], digits) for digits in range(3))]):
            changed = values.copy()
            changed[place] = number + 0.0
            yield changed
