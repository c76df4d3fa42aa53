"""Columns for names without a vocabulary."""

from zlib import crc32

import numpy as np
import pyarrow as pa

from lrstats.core.arrays import Array

MOST_BUCKETS = 1 << 30
# 2**64 over the golden ratio. A CRC is linear in its input, so similar names would collide in patterns without it.
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def hashed_columns(names: pa.LargeStringArray, buckets: int) -> Array:
    """The same column for a name in every process, on every machine. Saved models depend on it: never change it."""
    sums = np.fromiter(map(crc32, names.cast(pa.large_binary()).to_pylist()), np.uint64, len(names))
    return ((sums * _SCRAMBLE >> np.uint64(32)) % np.uint64(buckets)).astype(np.int32)
