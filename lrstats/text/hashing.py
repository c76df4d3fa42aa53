"""Each name's column, from a hash or a vocabulary."""

from itertools import repeat
from zlib import crc32

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from lrstats.core.arrays import Array
from lrstats.text.counting import Counts

MOST_BUCKETS = 1 << 30
# 2**64 over the golden ratio. A CRC is linear in its input, so similar names would collide in patterns without it.
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def hashed_columns(names: pa.LargeStringArray, buckets: int) -> Array:
    """The same column for a name in every process, on every machine. Saved models depend on it: never change it."""
    sums = np.fromiter(map(crc32, names.cast(pa.large_binary()).to_pylist()), np.uint64, len(names))
    return ((sums * _SCRAMBLE >> np.uint64(32)) % np.uint64(buckets)).astype(np.int32)


def place(counts: Counts, vocabulary: dict[str, int] | None, buckets: int | None) -> sp.csr_matrix:
    """Move the counts to their columns. A name that the vocabulary lacks is left out."""
    if buckets is not None:
        return counts.moved(hashed_columns(counts.names, buckets), buckets)
    assert vocabulary is not None
    columns = map(vocabulary.get, counts.names.to_pylist(), repeat(-1))
    return counts.moved(np.fromiter(columns, np.int32, len(counts.names)), len(vocabulary))
