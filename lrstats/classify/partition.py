"""Dealing rows into parts, with each class in proportion and each group kept whole."""

import numpy as np

from lrstats.core.arrays import Array
from lrstats.core.errors import DataError, counted, listing
from lrstats.core.labels import label

# This many groups are placed one by one, to even out what dealing the others has left.
PLACED_GROUPS = 500


def partition(shares: Array, strata: Array, groups: Array | None, generator: np.random.Generator) -> Array:
    """Each row's part. `strata` and `groups` are codes from 0, and `shares` sum to 1."""
    if groups is None:
        return _deal(shares, strata, generator)
    count, levels = groups.max() + 1, strata.max() + 1
    sizes = np.bincount(groups)
    order = generator.permutation(count)
    # Equal parts even out best from the largest group down. Unequal ones would send all large groups to one part.
    if np.ptp(shares) == 0:
        order = order[np.argsort(-sizes[order], kind="stable")]
    placed, dealt = order[:PLACED_GROUPS], order[PLACED_GROUPS:]
    parts = np.full(count, -1)
    stratum = np.empty(count, np.intp)
    stratum[groups] = strata
    parts[dealt] = _deal(shares, stratum[dealt] * (sizes.max() + 1) + sizes[dealt], generator)

    # A table of rows by stratum: a line for each part so far, then one for each group still to place.
    lines = parts.copy()
    lines[placed] = len(shares) + np.arange(len(placed))
    tally = np.bincount(lines[groups] * levels + strata, minlength=(len(shares) + len(placed)) * levels)
    table = tally.reshape(-1, levels) / np.maximum(np.bincount(strata), 1)
    # Judging by a usual group's size, not its own, keeps a group's part independent of its size.
    held, usual = table[: len(shares)], table[len(shares) :].mean(axis=0)
    for position, (group, rows) in enumerate(zip(placed, table[len(shares) :], strict=True)):
        fullness = (held + usual / 2) @ rows / shares + 1e-9 * held.sum(axis=1) / shares
        empty = ~held.any(axis=1)
        if empty.sum() >= len(placed) - position:
            fullness[~empty] = np.inf
        parts[group] = fullness.argmin()
        held[parts[group]] += rows
    return parts[groups]


def _deal(shares: Array, strata: Array, generator: np.random.Generator) -> Array:
    """Shuffle within strata, then give out turns so that any run of rows is shared in proportion."""
    count = len(strata)
    if not count:
        return np.zeros(0, np.intp)
    sizes = np.diff(np.round(np.cumsum([0, *shares]) * count).astype(np.intp))
    times = np.concatenate([(np.arange(size) + 0.5) / max(size, 1) for size in sizes])
    turns = np.repeat(np.arange(len(shares)), sizes)[np.argsort(times, kind="stable")]
    if np.ptp(shares) == 0:
        turns = np.arange(count) % len(shares)
    order = generator.permutation(count)
    if top := strata.max():
        order = order[np.argsort(strata.astype(np.min_scalar_type(top))[order], kind="stable")]
    parts = np.empty(count, np.intp)
    parts[order] = turns
    return parts


def assign_folds(
    folds: int, classes: Array, codes: Array, groups: Array | None, generator: np.random.Generator, fix: str = ""
) -> Array:
    """Each row's fold, such that the rows outside any fold hold every class."""
    sizes = np.bincount(codes, minlength=len(classes))
    if sizes.min() < folds:
        small = listing(f"{label(classes[k])} ({counted(sizes[k], 'row')})" for k in np.flatnonzero(sizes < folds))
        fewer = f"Use folds={sizes.min()}, or merge" if sizes.min() > 1 else "Merge"
        raise DataError(f"A class is too small for {folds} folds: {small}. {fewer} or drop the rare classes{fix}.")
    if groups is not None and groups.max() + 1 < folds:
        raise DataError(f"{folds} folds need {folds} groups, but groups has {groups.max() + 1}. Use fewer folds.")
    assigned = partition(np.full(folds, 1 / folds), codes, groups, generator)
    if groups is not None:
        alone = np.bincount(np.unique(codes * folds + assigned) // folds) == 1
        if alone.any():
            raise DataError(
                f"All rows of class {listing(map(label, classes[alone]))} fall in one fold, which leaves none to "
                "train on. Each class must occur in several groups: merge or drop it, or use finer groups."
            )
    return assigned
