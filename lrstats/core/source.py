"""A Source sums a function over chunks of rows. Solvers and covariances see the data in no other way."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from lrstats.core.arrays import Array
from lrstats.core.threads import parallel_map

T = TypeVar("T")
U = TypeVar("U")


class Source(ABC, Generic[T]):
    """Chunks in a fixed order. The functions given to it must not change a chunk, and may run in another process."""

    resident = True
    """Whether the chunks stay in memory, so that a pass costs only its arithmetic."""

    @abstractmethod
    def sum(self, function: Callable[[T], U]) -> U:
        """One pass: the function's results for all chunks, merged in order by `total`."""

    @abstractmethod
    def expand(self, function: Callable[[T], Sequence[U]]) -> "Source[U]":
        """The source whose chunks are those that the function makes from each of these."""

    def collect(self, function: Callable[[T], U]) -> list[U]:
        """One pass: the function's result for each chunk."""
        return self.sum(lambda chunk: [function(chunk)])

    def thinned(self, thin: Callable[[T], T], join: Callable[[list[T]], list[T]]) -> "Source[T]":
        """A small resident source: `thin` takes a few rows of a chunk, and `join` packs those into fewer chunks."""
        return Chunks(join(self.collect(thin)))


@dataclass(frozen=True)
class Chunks(Source[T]):
    """Chunks in this process's memory, shared among threads."""

    chunks: Sequence[T]

    def sum(self, function: Callable[[T], U]) -> U:
        return function(self.chunks[0]) if len(self.chunks) == 1 else total(parallel_map(function, self.chunks))

    def expand(self, function: Callable[[T], Sequence[U]]) -> "Chunks[U]":
        return Chunks([made for group in parallel_map(function, self.chunks) for made in group])


def total(parts: Iterable[U]) -> U:
    """Merge results without changing them: tuples by position, dicts by key, and the rest by `+=`. None is nothing."""
    merged: Any = None
    for part in parts:
        merged = _merge(merged, part)
    return merged


def _merge(merged: Any, part: Any) -> Any:
    if part is None:
        return merged
    if isinstance(part, tuple):
        items = [_merge(*pair) for pair in zip(merged or [None] * len(part), part, strict=True)]
        return type(part)(*items) if hasattr(part, "_fields") else tuple(items)
    if isinstance(part, dict):
        merged = {} if merged is None else merged
        for key, value in part.items():
            merged[key] = _merge(merged.get(key), value)
        return merged
    if merged is None:
        return list(part) if isinstance(part, list) else deepcopy(part)
    merged += part
    return merged


@dataclass
class Span:
    """The least and greatest values, elementwise."""

    low: Any
    high: Any

    def __iadd__(self, other: "Span") -> "Span":
        return Span(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


class Gathered(Generic[T]):
    """Things found in chunks, which repeat each other. `compact` joins several into one without the repeats.

    That is done whenever they have doubled, so memory follows the distinct things, and time the things found.
    """

    def __init__(self, found: T, size: Callable[[T], int], compact: Callable[[list[T]], T]) -> None:
        self._parts, self._size, self._compact = [found], size, compact
        self._held = self._settled = size(found)

    def __iadd__(self, other: "Gathered[T]") -> "Gathered[T]":
        self._parts += other._parts
        self._held += other._held
        if self._held > 2 * self._settled + 10_000:
            self._parts = [self.whole()]
            self._held = self._settled = self._size(self._parts[0])
        return self

    def whole(self) -> T:
        return self._compact(self._parts)


@dataclass
class Keyed:
    """Sums for some of `count` groups. Groups span chunks, so these are merged before any outer product is taken."""

    count: int
    keys: Array | None
    sums: Array

    def full(self) -> Array:
        """A row for every group."""
        if self.keys is None:
            return self.sums
        sums = np.zeros((self.count, self.sums.shape[1]))
        sums[self.keys] = self.sums
        return sums

    def __iadd__(self, other: "Keyed") -> "Keyed":
        sums = self.full()
        sums[slice(None) if other.keys is None else other.keys] += other.sums
        return Keyed(self.count, None, sums)
