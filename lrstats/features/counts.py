"""How many documents of each stratum and class hold each feature: a sum over chunks of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np
import scipy.sparse as sp

from lrstats.core.arrays import Array
from lrstats.core.threads import parallel_map

CHUNK_VALUES = 750_000
# Up to this many groups, counts are dense and each group costs one product with the matrix.
FEW_GROUPS = 16


@dataclass(frozen=True)
class Counts:
    """`sizes` is (strata, classes). `holding` is (strata × classes, features), and sparse if there are many strata."""

    sizes: Array
    holding: Any

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.sizes + other.sizes, self.holding + other.holding)

    def by_class(self) -> Array:
        """(classes, features), over all strata."""
        classes = self.sizes.shape[1]
        if not sp.issparse(self.holding):
            return self.holding.reshape(len(self.sizes), classes, -1).sum(axis=0)
        return np.array([self.holding[position::classes].sum(axis=0) for position in range(classes)])


def count_chunk(matrix: Any, groups: Array, shape: tuple[int, int]) -> Counts:
    """Count some rows. A row's group is stratum × classes + class, or −1 to leave it out."""
    total, used = shape[0] * shape[1], np.flatnonzero(groups >= 0)
    sizes = np.bincount(groups[used], minlength=total).reshape(shape)
    present = _presence(matrix)
    if total > FEW_GROUPS:
        members = sp.csr_array((np.ones(len(used), np.int64), (groups[used], used)), shape=(total, len(groups)))
        return Counts(sizes, members @ sp.csr_array(present))
    # Two groups share a number, one in each half of its bits, which halves the passes over the matrix.
    packed = np.zeros((len(groups), (total + 1) // 2), np.int64)
    packed[used, groups[used] // 2] = 1 << 32 * (groups[used].astype(np.int64) % 2)
    high, low = np.divmod((present.T @ packed).T, 1 << 32)
    return Counts(sizes, np.stack([low, high], axis=1).reshape(-1, matrix.shape[1])[:total])


def count(matrix: Any, groups: Array, shape: tuple[int, int], check: Callable[[Any], None]) -> Counts:
    """Count a matrix in memory on the thread pool. `check` sees the rows in use, a chunk at a time."""

    def count_rows(rows: tuple[int, int]) -> Counts:
        chunk, own = _rows(matrix, *rows), groups[slice(*rows)]
        if own.min(initial=0) < 0:
            chunk, own = chunk[np.flatnonzero(own >= 0)], own[own >= 0]
        check(chunk)
        return count_chunk(chunk, own, shape)

    rows = matrix.shape[0]
    # Cutting the rows out of a CSC matrix costs more than it saves.
    pieces = 1 if getattr(matrix, "format", "") == "csc" else min(matrix.size // CHUNK_VALUES + 1, max(rows, 1))
    return reduce(add, parallel_map(count_rows, pairwise(rows * piece // pieces for piece in range(pieces + 1))))


def _rows(matrix: Any, start: int, stop: int) -> Any:
    """Some rows that share the matrix's memory. Slicing a sparse matrix, or building one from views, copies."""
    if not sp.issparse(matrix):
        return matrix[start:stop]
    if stop - start == matrix.shape[0]:
        return matrix
    chunk, span = sp.csr_array((stop - start, matrix.shape[1])), slice(matrix.indptr[start], matrix.indptr[stop])
    chunk.data, chunk.indices = matrix.data[span], matrix.indices[span]
    chunk.indptr = matrix.indptr[start : stop + 1] - span.start
    return chunk


def _presence(matrix: Any) -> Any:
    if not sp.issparse(matrix):
        return (matrix != 0).astype(np.int64)
    # A cell may be stored twice. Changing format sorts in linear time, into a copy that is ours to merge.
    if not matrix.has_canonical_format:
        matrix = matrix.tocsc() if matrix.format == "csr" else matrix.tocsr()
        matrix.sum_duplicates()
    present = type(matrix)(matrix.shape)
    present.data, present.indices, present.indptr = (matrix.data != 0).astype(np.int64), matrix.indices, matrix.indptr
    return present
