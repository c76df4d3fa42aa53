"""Statistics of one expression over all the rows used, for the transforms that need them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from lrstats.core.arrays import Array
from lrstats.core.errors import DataError, counted
from lrstats.core.source import Span
from lrstats.design.expressions import Learned, numbers
from lrstats.design.sample import Part, Sample
from lrstats.design.syntax import Node

T = TypeVar("T")

MOST_DISTINCT = 50_000_000


@dataclass(frozen=True)
class Spread:
    """Frequency weights count as repeated rows here. Sampling weights do not count, as in R."""

    sample: Sample
    node: Node
    learned: Learned
    term: str

    @property
    def size(self) -> float:
        return self.sample.size

    def span(self) -> tuple[float, float]:
        """The least and greatest values. Call it first: it refuses undefined ones."""
        span, undefined = self._sum(
            lambda x, _: (Span(x.min(initial=np.inf), x.max(initial=-np.inf)), np.count_nonzero(~np.isfinite(x)))
        )
        if undefined:
            raise undefined_values(self.term, int(undefined))
        return float(span.low), float(span.high)

    def total(self, function: Callable[[Array], Array]) -> Array:
        """The sum over rows of a function that gives (..., rows)."""
        return self._sum(lambda x, weights: (function(x) if weights is None else function(x) * weights).sum(axis=-1))

    def quantiles(self, shares: Array, *, of_distinct: bool = False) -> Array:
        """R's default quantiles. They are not sums, so the distinct values are gathered."""
        most_share = 1.0 if self.sample.places else MOST_DISTINCT / self.sample.count

        def distinct(x: Array, weights: Array | None) -> list[tuple[Array, Array] | None]:
            values, counts = _tally(x, weights)
            return [(values, counts) if len(values) <= most_share * len(x) + 1000 else None]

        tallies = self._sum(distinct)
        found = [tally for tally in tallies if tally is not None]
        if len(found) < len(tallies):
            raise DataError(f"{self.term} has too many distinct values to find its quantiles. Give it knots=[...].")
        values, counts = found[0] if len(found) == 1 else _tally(*map(np.concatenate, zip(*found, strict=True)))
        ends = np.cumsum(np.ones(len(values)) if of_distinct else counts)
        ranks = (ends[-1] - 1) * shares
        below, above = (values[np.searchsorted(ends, edge(ranks), side="right")] for edge in (np.floor, np.ceil))
        return below + (above - below) * (ranks - np.floor(ranks))

    def _sum(self, function: Callable[[Array, Array | None], T]) -> T:
        node, learned, repeats = self.node, self.learned, self.sample.selection.are_frequencies

        def on_part(part: Part) -> T:
            return function(numbers(node, part.variables, learned), part.weights if repeats else None)

        return self.sample.parts.sum(on_part)


def undefined_values(term: str, rows: int) -> DataError:
    return DataError(
        f"{term} is infinite or undefined in {counted(rows, 'row')}. "
        "Correct those values, leave the rows out with subset=, or use another transform, such as log1p."
    )


def _tally(x: Array, weights: Array | None) -> tuple[Array, Array]:
    if weights is None:
        return np.unique(x, return_counts=True)
    values, positions = np.unique(x, return_inverse=True)
    return values, np.bincount(positions, weights)
