"""Hashes of a record's rows, and a test of whether two records hold the same rows.

A row has four hashes. The first two depend neither on the order of the columns nor on a column of zeros.

0. its proportions, which survive a shuffle and a change of the one unit of all columns;
1. its changes over the two rows before, which survive a change of each column's own unit and origin;
2. its proportions in the columns' order, which tell plain rows apart, or a person's label, which survives
   another choice of features;
3. a person's place among the others, which survives a shuffle even if the features are standardised anew.

Equal hashes alone prove nothing, since rows of a few small integers recur in any data. So `shared` weighs the
repeats between two records against the repeats within each.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import betainc, chdtr

from mccoco_gym.checks import Array, Integers
from mccoco_gym.envs.data_center import DataCenter  # type: ignore[import-not-found]
from mccoco_gym.envs.fair_classification import FairClassification  # type: ignore[import-not-found]
from mccoco_gym.envs.portfolio import Portfolio  # type: ignore[import-not-found]
from mccoco_gym.play.adversary import Adversary

HASHES = 4
_MOST_ROWS = 400_000
_KEPT_TOGETHER = 256
_DROPPED_BITS = 38
"""Of a float's 52, so that a trip through text or float32 seldom changes a hash."""
_WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64)
_MOST_LEVELS = 128
_FEW = 10
"""Fewer equal rows than this are a coincidence, unless they are all the rows of one record."""
_CHANCE = 1e-6


def of_env(env: Adversary) -> Integers:
    """The hashes (rows, `HASHES`) of the recorded rows that an env plays, in the record's order."""
    parts, before = [np.zeros((0, HASHES), np.int64)], None
    for rows in _recorded(env):
        joined = np.vstack([rows[[0, 0]] if before is None else before, rows])
        steps, before = np.diff(joined, axis=0), joined[-2:]
        parts.append(part := np.zeros((len(rows), HASHES), np.int64))
        proportions = _hashed_ratios(rows, abs(rows).max(axis=1, keepdims=True))
        part[:, 0] = proportions.sum(axis=1)
        part[:, 1] = _hashed_ratios(steps[1:], abs(steps[1:]) + abs(steps[:-1])).sum(axis=1)
        part[:, 2] = _mixed(proportions + np.arange(rows.shape[1])).sum(axis=1)
    hashes = np.concatenate(parts)
    if isinstance(env, FairClassification):
        hashes[:, 2], hashes[:, 3] = env.records.labels, sum(map(_places, env.records.pooled.T))
    return hashes


def to_keep(env: Adversary) -> Integers:
    """`of_env`, or evenly spaced stretches of it where a file could not hold all."""
    hashes = of_env(env)
    stride = max(1, -(-len(hashes) // _MOST_ROWS))
    kept: Integers = hashes[np.arange(len(hashes)) // _KEPT_TOGETHER % stride == 0]
    return kept


def _recorded(env: Adversary) -> Iterator[Array]:
    """Blocks of rows, before options and seeds make rounds of them. A generated env has none."""
    if isinstance(env, Portfolio):
        yield env.returns
    elif isinstance(env, DataCenter):
        yield env.prices
    elif isinstance(env, FairClassification):
        yield env.records.pooled
    elif not env.seed_dependent:
        for block in env.episode(0).blocks():
            yield np.hstack([block.f, block.g.reshape(len(block.f), -1)])


def _places(column: Array) -> Integers:
    """A hash of each value's rank among few levels, or of where it lies between its neighbours among many."""
    levels, ranks = np.unique(column, return_inverse=True)
    if len(levels) <= _MOST_LEVELS:
        return _mixed(ranks.astype(np.int64))
    gaps = np.diff(np.pad(levels, 1, "edge"))
    return _hashed_ratios(gaps[1:], gaps[1:] + gaps[:-1])[ranks]


def _hashed_ratios(above: Array, below: Array) -> Integers:
    """A hash of each rounded entry of `above / below`; 0 stays 0."""
    ratios = above / np.where(below > 0, below, 1.0) + 0.0  # The sum turns -0.0 into 0.0.
    return _mixed((ratios.view(np.int64) + 2 ** (_DROPPED_BITS - 1)) >> _DROPPED_BITS)


def _mixed(keys: Integers) -> Integers:
    """Scrambled bits; 0 stays 0."""
    for _ in range(2):
        keys = keys * 0x5851F42D4C957F2D
        keys ^= (keys >> 32) & 0xFFFFFFFF
    return keys


def shared(ours: Integers, theirs: Integers) -> bool:
    """Whether two records, given as their hashes, hold rows of one origin. `ours` is the one trained on."""
    fewer = min(len(ours), len(theirs))
    return fewer > 0 and (
        _contained(ours, theirs)
        or _too_many_pairs(ours[:, 0], theirs[:, 0], 1, min(_FEW, fewer))
        or any(_too_alike(a, b) or _share_stretches(_runs(a), _runs(b)) for a, b in zip(ours.T, theirs.T, strict=True))
    )


def _contained(ours: Integers, theirs: Integers) -> bool:
    """Whether one record is nearly all of the other, or all of ours lies at just one place in theirs.

    This finds even rows too plain for the other tests. The first two rows' changes depend on where a record starts.
    """
    short, long = ((_mixed(each[2:, :2] + 1)).tobytes() for each in sorted([ours, theirs], key=len))
    place = long.find(short) if short else -1
    once = 2 * _FEW <= len(ours) <= len(theirs) and long.find(short, place + 1) < 0
    return place >= 0 and (once or len(short) >= 0.9 * len(long))


def _too_alike(ours: Integers, theirs: Integers) -> bool:
    """Whether each row is as frequent in both, up to a few rows, and more exactly so than separate draws would be.

    This finds a shuffle of rows that all recur. It is the lower tail of the chi-squared test, corrected for continuity.
    """
    _, kinds, counts = np.unique(np.concatenate([ours, theirs]), return_inverse=True, return_counts=True)
    gaps = abs(2 * np.bincount(kinds[: len(ours)], minlength=len(counts)) - counts)
    statistic = ((gaps + 0.5) ** 2 / counts).sum()
    return bool(len(counts) > 1 and gaps.sum() < _FEW and chdtr(len(counts) - 1, statistic) < _CHANCE)


def _runs(hashes: Integers) -> Integers:
    """One hash for each run of equal rows, since a long quiet spell is no more telling than one row."""
    starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
    return _mixed(hashes[starts]) + np.diff(starts, append=len(hashes))


def _share_stretches(ours: Integers, theirs: Integers) -> bool:
    """Compare ever longer stretches of consecutive rows: the plainer the rows, the longer one must be to tell."""
    a, b = ours, theirs
    for width in range(1, min(len(ours), len(theirs), _WIDTHS[-1]) + 1):
        if width > 1:
            a, b = _mixed(a[:-1]) + ours[width - 1 :], _mixed(b[:-1]) + theirs[width - 1 :]
        if width in _WIDTHS:
            distinct = _distinct(a), _distinct(b)
            common = sum(map(len, distinct)) - len(_distinct(np.concatenate(distinct)))
            if common < _FEW:
                return False
            if _too_many_pairs(a, b, width, max(_FEW, 3 * width)):
                return True
    # A record that repeats itself has no pairs, but it has nearly the same long stretches as its copy.
    return min(len(ours), len(theirs)) >= _WIDTHS[-1] and common >= 0.9 * max(map(len, distinct))


def _distinct(hashes: Integers) -> Integers:
    return np.unique(hashes, return_counts=True)[0]  # With counts NumPy sorts, which is faster than its hash table.


def _too_many_pairs(ours: Integers, theirs: Integers, width: int, least: int) -> bool:
    """Whether the hashes that occur just twice lie once in each record too often for chance.

    If n and m rows are separate draws from one source, a pair is split between them with probability
    2nm / (n + m)^2. Stretches of `width` rows overlap, so that many of them count as one.
    """
    both = np.concatenate([ours, theirs])
    values, counts = np.unique(both, return_counts=True)
    pairs, (own, own_counts) = values[counts == 2], np.unique(ours, return_counts=True)
    split = len(np.intersect1d(pairs, own[own_counts == 1], assume_unique=True))
    if split < least:
        return False
    probability = 2 * len(ours) * len(theirs) / len(both) ** 2
    binomial_tail = betainc(split / width, (len(pairs) - split) / width + 1, probability)
    return split == len(pairs) or bool(binomial_tail < _CHANCE)
