"""Any `function(gold, predicted)` as a metric. It is called once per resample and system, so it is the slow path."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lrstats.core.arrays import Array
from lrstats.core.errors import DataError
from lrstats.evaluation.draws import Plan
from lrstats.evaluation.inputs import Items
from lrstats.evaluation.scorer import Cells, Measure, Scorer
from lrstats.evaluation.swaps import Permutation, sign_test, swap_test


class Function(Measure):
    higher_is_better = None

    def __init__(self, function: Callable[[Any, Any], float]) -> None:
        self.function = function
        name = getattr(getattr(function, "func", function), "__name__", "")
        self.name = name if name.isidentifier() else "score"

    def bind(self, items: Items) -> Scorer:
        items.refuse_positive("A plain function")
        return _Called(self.function, items)


class _Called(Scorer):
    threads = False  # The user's function may not be safe on threads.

    def __init__(self, function: Callable[[Any, Any], float], items: Items) -> None:
        self.function = function
        self.gold = None if items.gold is None else items.gold.array()
        self.outputs = [output.array() for output in items.outputs]
        if len({output.shape for output in self.outputs}) > 1:
            raise DataError("The systems' outputs have different shapes, so they cannot be swapped. Give one shape.")
        self.everything = np.arange(items.n)
        self.unit = self.everything if items.groups is None else items.groups
        self.units = int(self.unit.max()) + 1
        # A narrow batch keeps the progress bar moving.
        self.width = max(items.n, 2000)
        self.scores = np.array([self._call(output, self.everything) for output in self.outputs])

    def _call(self, output: Array, rows: Array) -> float:
        # Indexing copies, so a function that writes to its arguments harms nothing.
        score = self.function(None if self.gold is None else self.gold[rows], output[rows])
        if np.ndim(score) or not hasattr(score, "__float__"):
            raise DataError(f"The metric function must return one number, but it returned a {type(score).__name__}.")
        return float(score)

    def cells(self, systems: Sequence[int]) -> Cells:
        def score(weights: Array) -> Array:
            samples = (np.repeat(self.everything, row.astype(int)[self.unit]) for row in weights)
            return np.array([[self._call(self.outputs[system], rows) for system in systems] for rows in samples])

        return Cells(np.ones(self.units, int), score, self.width)

    def permutation(self, a: int, b: int, side: int, plan: Plan, spread: float) -> Permutation:
        first, second = self.outputs[a], self.outputs[b]
        if first.dtype == object:
            differs = np.array([not np.array_equal(one, other) for one, other in zip(first, second, strict=True)])
        else:
            differs = (first != second).reshape(len(first), -1).any(axis=1)
        moving = np.unique(self.unit[differs])
        if not len(moving):
            return sign_test(np.zeros(1), np.ones(1), side, plan)

        def delta(signs: Array) -> float:
            swapped = np.zeros(self.units, bool)
            swapped[moving] = signs < 0
            swapped = swapped[self.unit].reshape(-1, *[1] * (first.ndim - 1))
            one, other = np.where(swapped, second, first), np.where(swapped, first, second)
            return self._call(one, self.everything) - self._call(other, self.everything)

        def statistic(signs: Array) -> Array:
            return np.nan_to_num([delta(row) for row in signs], posinf=0.0, neginf=0.0)

        counts, scale = np.ones(len(moving), int), float(np.abs(self.scores).max())
        return swap_test(statistic, counts, side, plan, scale=scale, width=self.width, threads=False, spread=spread)
