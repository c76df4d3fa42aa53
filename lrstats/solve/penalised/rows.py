"""A dense or sparse feature matrix, cut into blocks of rows that threads can share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from lrstats.core.arrays import Array
from lrstats.core.threads import parallel_map

# A block's entries, and its scores, are few enough to stay in cache between the two products that use them.
BLOCK_ENTRIES = 350_000
BLOCK_SCORES = 200_000
# Each task sums into an array of its own, so there are few. Their number never depends on the threads.
MOST_TASKS = 4
LARGE_TOTAL = 200_000


class Block:
    """Consecutive rows, with a column of ones implied after the last feature."""

    def __init__(self, matrix: Any, rows: slice, narrow: bool) -> None:
        self.rows = rows
        self.columns: Any = slice(0, -1)
        self.sparse = not isinstance(matrix, np.ndarray)
        if not self.sparse:
            self.matrix, self.transposed = matrix[rows], matrix[rows].T
            return
        starts = matrix.indptr[rows.start : rows.stop + 1]
        data, indices = matrix.data[starts[0] : starts[-1]], matrix.indices[starts[0] : starts[-1]]
        shape = (len(starts) - 1, matrix.shape[1])
        if narrow and len(data) < shape[1] * 2:  # Touch only the weights of the features that occur here.
            self.columns, positions = np.unique(indices, return_inverse=True)
            indices, shape = positions.astype(indices.dtype), (shape[0], len(self.columns))
        self.matrix = _view(sp.csr_array(shape), data, indices, starts - starts[0])
        self.transposed = _view(sp.csc_array(shape[::-1]), data, indices, self.matrix.indptr)

    def scores(self, weights: Array) -> Array:
        if self.sparse:
            scores = (self.matrix @ weights[self.columns]).T
            if len(scores) < 32:  # numpy is slow to reduce over a short last axis.
                scores = np.ascontiguousarray(scores)
        else:
            scores = weights[:-1].T @ self.transposed
        scores += weights[-1][:, None]
        return scores

    def add_pull(self, total: Array, values: Array) -> None:
        """Add Xᵀ values to the total."""
        total[self.columns] += self.transposed @ values.T if self.sparse else (values @ self.matrix).T
        total[-1] += values.sum(axis=1)

    def add_squares(self, total: Array, values: Array) -> None:
        """Add (X²)ᵀ values to the features' rows of the total."""
        squares = self.transposed
        if self.sparse:
            squares = _view(sp.csc_array(squares.shape), squares.data**2, squares.indices, squares.indptr)
        total[self.columns] += (squares if self.sparse else squares**2) @ values.T

    def add_gram(self, total: Array, values: Array) -> None:
        """Add Xᵀ diag(values) X to the total."""
        if self.sparse:
            matrix = self.matrix
            weighted = matrix.data * np.repeat(values, np.diff(matrix.indptr))
            product = self.transposed @ sp.csr_array((weighted, matrix.indices, matrix.indptr), shape=matrix.shape)
            used = np.arange(len(total))[self.columns]
            total[np.ix_(used, used)] += product.toarray()
        elif self.matrix.shape[1] > 40 and values.min() >= 0:  # BLAS does half the work for a symmetric product.
            rooted = self.transposed * np.sqrt(values)
            total[:-1, :-1] += rooted @ rooted.T
        else:
            total[:-1, :-1] += (self.transposed * values) @ self.matrix
        edge = self.transposed @ values
        total[self.columns, -1] += edge
        total[-1, self.columns] += edge
        total[-1, -1] += values.sum()


def _view(empty: Any, data: Array, indices: Array, starts: Array) -> Any:
    """scipy's constructors would copy a slice of a larger array."""
    empty.data, empty.indices, empty.indptr = data, indices, starts
    return empty


class Rows:
    """A float64 array or CSR matrix, for a model with this many outputs."""

    def __init__(self, matrix: Any, outputs: int, cuts: Sequence[slice] | None = None) -> None:
        self.matrix = matrix
        self.count, self.features = matrix.shape
        self.shape = (self.features + 1, outputs)
        self.sparse = not isinstance(matrix, np.ndarray)
        self.entries = matrix.nnz if self.sparse else matrix.size
        if cuts is None:
            pieces = 1 + max(self.entries // BLOCK_ENTRIES, self.count * outputs // BLOCK_SCORES)
            size = -(-self.count // (pieces + pieces % 2 * (pieces > 1)))
            cuts = [slice(start, min(start + size, self.count)) for start in range(0, self.count, size)]
        self.blocks = [Block(matrix, cut, narrow=len(cuts) > 2) for cut in cuts]

    def with_columns(self, columns: Array) -> "Rows":
        """Some of the features, in the same blocks."""
        return Rows(self.matrix[:, columns], self.shape[1], [block.rows for block in self.blocks])

    def sum(self, add: Callable[[Array, int, Block], None], shape: tuple[int, ...]) -> Array:
        """Call `add(total, position, block)` for every block."""
        count = len(self.blocks)
        if count == 1:
            total = np.zeros(shape)
            add(total, 0, self.blocks[0])
            return total

        def task(positions: range) -> Array:
            total = np.zeros(shape)
            for position in positions:
                add(total, position, self.blocks[position])
            return total

        tasks = min(count, MOST_TASKS if np.prod(shape) < LARGE_TOTAL else 2)
        totals: Iterator[Array] = parallel_map(task, [range(first, count, tasks) for first in range(tasks)])
        total = next(totals)
        for other in totals:
            total += other
        return total


@dataclass(frozen=True)
class Recoding:
    """Features as the solver sees them: without empty columns, and with those far from zero moved near it.

    The bias is not penalised, so neither changes the model. Without the move, a timestamp would be all but a copy
    of the bias.
    """

    matrix: Any
    origin: Array
    kept: Any
    features: int

    @classmethod
    def of(cls, matrix: Any, outputs: int) -> "Recoding":
        count, features = matrix.shape
        kept: Any = slice(None)
        sparse = sp.issparse(matrix)
        if sparse and features * outputs > matrix.nnz // 20:
            used = np.bincount(matrix.indices, minlength=features) > 0
            if not used.all():
                kept = np.flatnonzero(used)
                indices = (np.cumsum(used) - 1).astype(matrix.indices.dtype)[matrix.indices]
                matrix = sp.csr_array((matrix.data, indices, matrix.indptr), shape=(count, len(kept)))
        sample = matrix[:: max(1, count // 64)]
        origin = np.zeros(matrix.shape[1])
        columns: Any = slice(None)
        if sparse:
            columns = np.flatnonzero(np.bincount(sample.indices, minlength=len(origin)) >= sample.shape[0])
            sample = sample[:, columns].toarray() if len(columns) else np.zeros((1, 0))
        origin[columns] = np.where(np.ptp(sample, axis=0) < 0.1 * np.abs(sample[0]), sample[0], 0.0)
        if origin.any():
            matrix = matrix - (sp.csr_array(np.ones((count, 1))) @ sp.csr_array(origin[None]) if sparse else origin)
        return cls(matrix, origin, kept, features)

    def restore(self, weights: Array) -> Array:
        """The solver's weights, for the features as they were given."""
        restored = np.zeros((self.features + 1, weights.shape[1]))
        restored[:-1][self.kept] = weights[:-1]
        restored[-1] = weights[-1] - self.origin @ weights[:-1]
        return restored
