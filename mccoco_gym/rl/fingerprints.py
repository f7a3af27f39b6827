"""Hashes of the rows of recorded data, and a test of whether two sets of data hold the same rows.

A row has two hashes:

0. of its values;
1. of its changes over the two rows before, which depend neither on the columns' order nor on their units.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy.special import betainc

from mccoco_gym.checks import Array, Integers
from mccoco_gym.jit import Kernel
from mccoco_gym.jit.draws import split
from mccoco_gym.play.adversary import Adversary
from mccoco_gym.play.reactive_adversary import ReactiveAdversary

HASHES = 2
_STRETCH = 31
"""This many consecutive equal rows are never a coincidence, and nor are half as many at the start of both sides."""
_FEW = 10
"""Fewer equal rows than this are a coincidence, unless they are all the rows of one side."""
_CHANCE = 1e-6
_MOST_ROWS = 10**6
_KEPT_TOGETHER = 256
_DROPPED_BITS = 38
"""Of a float's 52, so that a trip through text or float32 seldom changes a hash."""


def of_env(env: Adversary) -> Integers:
    """The hashes (rows, `HASHES`) of an env's `data_rows`, else of its rounds. Drawn or reactive rounds have none."""
    parts, before = [np.zeros((0, HASHES), np.int64)], None
    for rows in [env.data_rows] if hasattr(env, "data_rows") else _fixed_rounds(env):
        joined = np.vstack([rows[[0, 0]] if before is None else before, rows])
        steps, before = np.diff(joined, axis=0), joined[-2:]
        sizes = abs(steps[1:]) + abs(steps[:-1])
        changes = np.sort(_rounded(steps[1:] / np.where(sizes > 0, sizes, 1.0)), axis=1)
        parts.append(np.column_stack([_hashed(_rounded(rows)), _hashed(changes)]))
    return np.concatenate(parts)


def to_keep(env: Adversary) -> Integers:
    """`of_env`, or evenly spaced parts of it where a file could not hold all."""
    hashes = of_env(env)
    stride = max(1, -(-len(hashes) // _MOST_ROWS))
    kept: Integers = hashes[np.arange(len(hashes)) // _KEPT_TOGETHER % stride == 0]
    return kept


def found_in(ours: Integers, env: Adversary) -> bool:
    """Whether an env plays rows of which a policy kept these hashes."""
    if ours.ndim == 1:  # A file of version 1 holds only stretches, of rounds that are equal bit for bit.
        return bool(np.isin(_stretches(_hashed(rows.view(np.int64)) for rows in _fixed_rounds(env)), ours).any())
    theirs = of_env(env)
    own, other = (_stretches([hashes[:, 0]])[_STRETCH // 2 :] for hashes in (ours, theirs))
    if np.isin(other, own).any() or _too_many_pairs(ours[:, 0], theirs[:, 0]):
        return True
    return _too_many_pairs(ours[2:, 1], theirs[2:, 1])  # The first two rows lack two rows before them.


def _too_many_pairs(ours: Integers, theirs: Integers) -> bool:
    """Whether the hashes that occur just twice lie once on each side too often for chance, in any order.

    Equal rows alone prove nothing, since plain ones recur in any data. But if n and m rows are separate draws from
    one source, a pair is split between them with probability 2nm / (n + m)^2.
    """
    _, kinds, counts = np.unique(np.concatenate([ours, theirs]), return_inverse=True, return_counts=True)
    in_ours = np.bincount(kinds[: len(ours)], minlength=len(counts))
    pairs, parted = np.sum(counts == 2), np.sum((counts == 2) & (in_ours == 1))
    if parted < max(min(_FEW, len(ours), len(theirs)), 1):
        return False
    probability = 2 * len(ours) * len(theirs) / len(kinds) ** 2
    return bool(parted == pairs or betainc(parted, pairs - parted + 1, probability) < _CHANCE)


def _fixed_rounds(env: Adversary) -> Iterator[Array]:
    for block in () if env.seed_dependent or isinstance(env, ReactiveAdversary) else env.episode(0).blocks():
        yield np.hstack([block.f, block.g.reshape(len(block.f), -1)])


def _rounded(values: Array) -> Any:
    return ((values + 0.0).view(np.int64) + 2 ** (_DROPPED_BITS - 1)) >> _DROPPED_BITS  # Adding 0 turns -0 into 0.


def _hashed(rows: Integers) -> Integers:
    hashes = np.zeros(len(rows), np.int64)
    _hash_rows(hashes, np.ascontiguousarray(rows))
    return hashes


def _stretches(parts: Iterable[Integers]) -> Integers:
    """For each row, a hash of the `_STRETCH` rows that end there: each row shifts 62 bits by two."""
    rows = np.concatenate([np.zeros(0, np.int64), *parts]) >> 1
    stretches: Integers = rows.copy()
    for age in range(1, min(_STRETCH, len(rows))):
        stretches[age:] ^= (rows[:-age] << 2 * age) & (2**62 - 1)
    return stretches


@Kernel
def _hash_rows(out: Integers, rows: Integers) -> None:
    for t in range(len(rows)):
        for value in rows[t]:
            out[t] = split(out[t], value)
