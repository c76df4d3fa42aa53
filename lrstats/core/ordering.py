"""Exact statistics of sorted values, for a source too large to sort. They cost extra passes instead of memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from lrstats.core.arrays import Array
from lrstats.core.source import Source

HELD = 12_000_000
"""The most values that one pass brings into memory."""

MOST_PASSES = 25
_MARKS = 16_384
_SLICES = 16

Tally = tuple[Array, Array]
"""Distinct values in order, and the weight of each."""


def tally(values: Array, weights: Array | None) -> Tally:
    if weights is None:
        return np.unique(values, return_counts=True)
    distinct, positions = np.unique(values, return_inverse=True)
    return distinct, np.bincount(positions, weights, len(distinct))


class TooManyValues(Exception):
    """Going through the values in order would take more than `MOST_PASSES`."""


@dataclass(frozen=True)
class Ordering:
    """The finite values, and their weights if any, that `read` finds in each chunk. There are at most `count`."""

    source: Source[Any]
    read: Callable[[Any], tuple[Array, Array | None]]
    count: int

    def runs(self) -> Iterator[Tally]:
        """All the distinct values, a run at a time, from the least."""
        return self._runs(*self._marks()) if self.count > HELD else _merged(self._gather(lambda _: slice(None)))

    def quantiles(self, shares: Array, of_distinct: bool) -> Array:
        """R's default quantiles. Marks cut the values into cells, and only the cells that hold a quantile are read."""
        marks, held = self._marks()
        read, cells = self.read, len(marks) + 1

        def by_cell(values: Array, weights: Array | None) -> Array:
            return np.bincount(np.searchsorted(marks, values, side="right"), weights, cells).astype(float)

        if of_distinct:
            totals = sum(by_cell(values, None) for values, _ in self._runs(marks, held))
        else:
            totals = self.source.sum(lambda chunk: by_cell(*tally(*read(chunk))))
        ends = np.cumsum(totals)
        ranks = (ends[-1] - 1) * shares
        edges = np.array([np.floor(ranks), np.ceil(ranks)])
        cell, wanted = np.searchsorted(ends, edges, side="right"), np.zeros(cells, dtype=bool)
        wanted[cell] = True
        found = _merged(self._gather(lambda values: wanted[np.searchsorted(marks, values, side="right")]))
        values, weights = map(np.concatenate, zip(*found, strict=True))
        within = edges - np.cumsum(np.where(wanted, 0, totals))[cell]
        reached = np.cumsum(np.ones(len(values)) if of_distinct else weights)
        below, above = values[np.searchsorted(reached, within, side="right")]
        return below + (above - below) * (ranks - edges[0])

    def _marks(self) -> tuple[Array, int]:
        """Values that part the chunks' distinct values evenly, and about how many of those there are."""
        read, step = self.read, self.count // (16 * _MARKS) + 1
        samples = self.source.collect(lambda chunk: np.unique(read(chunk)[0])[::step].copy())
        sample = np.sort(np.concatenate(samples))
        return sample[:: len(sample) // _MARKS + 1], len(sample) * step

    def _runs(self, marks: Array, held: int) -> Iterator[Tally]:
        passes = -(-held // HELD)
        if passes > MOST_PASSES:
            raise TooManyValues
        cuts = np.unique(marks[len(marks) * np.arange(1, passes) // passes])
        for low, high in pairwise([-np.inf, *cuts, np.inf]):
            yield from _merged(self._gather(_between(low, high)))

    def _gather(self, choose: Callable[[Array], Any]) -> list[Tally]:
        read = self.read

        def chosen(chunk: Any) -> Tally:
            values, weights = read(chunk)
            kept = choose(values)
            return tally(values[kept], None if weights is None else weights[kept])

        return self.source.collect(chosen)


def _between(low: float, high: float) -> Callable[[Array], Array]:
    return lambda values: (values >= low) & (values < high)


def _merged(tallies: list[Tally]) -> Iterator[Tally]:
    """Merge in slices, so that sorting needs little memory beyond the tallies' own."""
    sample = np.sort(np.concatenate([values[::64] for values, _ in tallies]))
    cuts = np.unique(sample[:: len(sample) // _SLICES + 1])
    bounds = [np.append(np.searchsorted(values, cuts), len(values)) for values, _ in tallies]
    for position in range(len(cuts)):
        spans = [slice(*own[position : position + 2]) for own in bounds]
        parts = [(values[span], weights[span]) for (values, weights), span in zip(tallies, spans, strict=True)]
        yield tally(*map(np.concatenate, zip(*parts, strict=True)))
