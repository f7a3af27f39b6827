"""How a policy recognises recorded data that it was trained on.

The rows are recognised by their `fingerprints`. In the very file that was trained on, the periods are compared
too, which finds an overlap of even one row.
"""

import hashlib
import os
from pathlib import Path
from typing import Any

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array, Integers
from mccoco_gym.jit import Kernel
from mccoco_gym.jit.draws import split
from mccoco_gym.play.adversary import Adversary
from mccoco_gym.rl import fingerprints

_SHIPPED = "de07c85f8a8ed1357e31"
"""In place of a file's digest, for the data that comes with an env. Stored policies hold this text."""


def record_of(env: Adversary) -> dict[str, Any] | None:
    """Which part of which file or arrays an env plays, if it was made from an id and has the option `period`."""
    options = checks.option_defaults(type(env))
    if "period" not in options or env.spec is None:
        return None
    options |= env.spec.kwargs
    data, digest = options.get("data"), None
    if isinstance(data, str | os.PathLike) and Path(data).is_file():
        with open(data, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:20]
    elif options.get("f") is not None:
        digest = hashlib.sha256(b"".join(checks.floats(name, options[name]).data for name in "fg")).hexdigest()[:20]
    elif data is None:
        digest = _SHIPPED
    return {"env": type(env).__name__, "data": digest, "period": checks.finite("period", options["period"]).tolist()}


def overlap(known: Integers, record: dict[str, Any] | None, env: Adversary) -> str | None:
    """What an env shares with training that left these fingerprints and this `record_of`; None for nothing."""
    other = record_of(env) if record and record["data"] else None
    if record and other and (other["env"], other["data"]) == (record["env"], record["data"]):
        (start, stop), (other_start, other_stop) = record["period"], other["period"]
        if start < other_stop and other_start < stop:
            return f"the period {record['period']} of this record, which overlaps the env's {other['period']}"
    if not len(known):
        return None
    found = _plays_version_1(known, env) if known.ndim == 1 else fingerprints.shared(known, fingerprints.of_env(env))
    return "recorded rows that this env plays too" if found else None


def _plays_version_1(known: Integers, env: Adversary) -> bool:
    """A file of version 1 holds sorted hashes of 31 consecutive rounds each, from an env that no seed changes."""
    rolling = 0
    for block in () if env.seed_dependent else env.episode(0).blocks():
        numbers: Array = np.hstack([block.f, block.g.reshape(len(block.f), -1)])
        hashes = np.empty(len(numbers), np.int64)
        _roll(hashes, rolling, numbers.view(np.int64))
        rolling = int(hashes[-1])
        if (known[np.searchsorted(known, hashes).clip(max=len(known) - 1)] == hashes).any():
            return True
    return False


@Kernel
def _roll(out: Integers, rolling: int, bits: Integers) -> None:
    """Each round shifts the 62-bit hash by two bits, so it forgets a round after 31 more."""
    for t in range(len(bits)):
        key = 0
        for j in range(bits.shape[1]):
            key = split(key, bits[t, j])
        out[t] = rolling = ((rolling & (2**60 - 1)) << 2) ^ (key >> 1)
