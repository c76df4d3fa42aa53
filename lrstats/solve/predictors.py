"""How one parameter vector, θ, gives each family's linear predictors.

θ belongs to the working columns, each scaled so that its values lie within ±1. One unit of θ therefore moves a row's
log odds by at most one, whatever the units of the data.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrstats.core.arrays import Array
from lrstats.core.families import Family, Ordinal
from lrstats.core.matrix import BlockMatrix, Gram, Layout, Slot
from lrstats.solve.basis import Basis, Residuals


@dataclass(frozen=True)
class Predictors:
    """Predictor a's coefficient on column j is `factor[a, j] * θ[index[a, j]]`. An index of -1 has a factor of 0.

    With `by_class`, the matrix gains an indicator for each class of the outcome, which picks a row's cut points.
    """

    size: int
    residuals: Residuals
    layout: Layout
    index: Array
    factor: Array
    offset_sign: float = 1.0
    by_class: bool = False

    def widen(self, matrix: BlockMatrix, y: Array | None = None) -> BlockMatrix:
        """The model matrix with the further columns that the coefficients refer to."""
        matrix = self.residuals.append_to(matrix)
        if self.by_class and y is not None:
            return BlockMatrix(self.layout, matrix.dense, (*matrix.slots, Slot(y)))
        return matrix

    def coefficients(self, theta: Array) -> Array:
        """(..., predictors, width), for (..., size) parameters."""
        return self.factor * theta[..., self.index]

    def eta(self, matrix: BlockMatrix, coefficients: Array, offset: Array | None = None) -> Array:
        """(..., predictors, rows) linear predictors for a widened matrix."""
        eta = matrix.dot(coefficients.reshape(-1, self.layout.width)).reshape(*coefficients.shape[:-1], len(matrix))
        if offset is not None:
            eta += self.offset_sign * offset
        return eta

    def gradient(self, by_column: Array) -> Array:
        """(..., size), from (..., predictors, width) derivatives with respect to the coefficients."""
        if self._is_diagonal:
            return by_column[..., 0, :] * self.factor[0]
        out = np.zeros((*by_column.shape[:-2], self.size + 1))
        for a, index in enumerate(self.index):
            out[..., index] += by_column[..., a, :] * self.factor[a]
        return out[..., :-1]

    def square(self, pairs: Sequence[tuple[int, int]], grams: Sequence[Gram]) -> Array:
        """(size, size), from a summed Gram matrix for each pair of predictors."""
        if self._is_diagonal:
            return self.layout.square(grams[0]) * self.factor * self.factor.T
        out = np.zeros((self.size + 1, self.size + 1))
        for (a, b), gram in zip(pairs, grams, strict=True):
            block = self.layout.square(gram) * self.factor[b] * self.factor[a][:, None]
            out[np.ix_(self.index[a], self.index[b])] += block
            if a != b:
                out[np.ix_(self.index[b], self.index[a])] += block.T
        return out[:-1, :-1]

    def forms(self, pairs: Sequence[tuple[int, int]], covariance: Array) -> list[Gram]:
        """For each pair of predictors, the form whose `quadratic` is their covariance in each row."""
        blocks = (
            covariance[np.ix_(self.index[a], self.index[b])] * self.factor[b] * self.factor[a][:, None]
            for a, b in pairs
        )
        return [self.layout.form((block + block.T) / 2) for block in blocks]

    @cached_property
    def _is_diagonal(self) -> bool:
        return self.index.shape == (1, self.size) and self.index[0].tolist() == list(range(self.size))


@dataclass(frozen=True)
class Parameters:
    """A family's θ over a basis.

    `fitted` gives the predictors that the likelihood takes. `forecast` gives the classes − 1 predictors that fix all
    of a row's probabilities without its outcome. `columns` has the model column that each parameter belongs to, and
    `spread` how far one unit of it can move two rows apart.
    """

    family: Family
    fitted: Predictors
    forecast: Predictors
    columns: Array
    spread: Array

    @property
    def size(self) -> int:
        return self.fitted.size

    def start(self, class_totals: Array, has_intercept: bool, mean_offset: float = 0.0) -> Array:
        """The model with intercepts or cut points alone."""
        theta = np.zeros(self.size)
        if isinstance(self.family, Ordinal):
            below = np.cumsum(class_totals)[:-1]
            theta[self.columns == 0] = np.log(below / (class_totals.sum() - below)) + mean_offset
        elif has_intercept:
            theta[self.columns == 0] = np.log(class_totals[1:] / class_totals[0]) - mean_offset
        return theta

    def loadings(self, transform: Array) -> Array:
        """(classes − 1, model width, size): the forecast's coefficients on the model's own columns, as linear in θ.

        `transform` (model width, widened width) writes each widened column in the model's columns.
        """
        out = np.zeros((len(self.forecast.index), len(transform), self.size + 1))
        for a, (index, factor) in enumerate(zip(self.forecast.index, self.forecast.factor, strict=True)):
            out[a][:, index] = transform * factor
        return out[:, :, :-1]


def parameterise(family: Family, basis: Basis) -> Parameters:
    layout, count, equations = basis.residuals.layout, len(basis.kept), family.classes - 1
    reach = np.maximum(-basis.span.low, basis.span.high)
    spread = (basis.span.high - basis.span.low) / reach
    index, factor = np.full((equations, layout.width), -1), np.zeros((equations, layout.width))
    if not isinstance(family, Ordinal):
        index[:, basis.positions] = np.arange(equations * count).reshape(equations, count)
        factor[:, basis.positions] = 1 / reach
        both = Predictors(equations * count, basis.residuals, layout, index, factor)
        return Parameters(
            family, both, both, np.concatenate([basis.kept] * equations), np.concatenate([spread] * equations)
        )

    # θ is the slopes, then the cut points. The first column is the intercept, which in the forecast carries the cuts.
    slopes, size = count - 1, count - 1 + equations
    cuts = np.arange(slopes, size)
    index[:, basis.positions[1:]], factor[:, basis.positions[1:]] = np.arange(slopes), -1 / reach[1:]
    by_class = np.array([[*cuts, -1], [-1, *cuts]])
    fitted = Predictors(
        size,
        basis.residuals,
        layout.with_indicators(family.classes),
        np.hstack([index[[0, 0]], by_class]),
        np.hstack([factor[[0, 0]], by_class >= 0]),
        offset_sign=-1.0,
        by_class=True,
    )
    index[:, 0], factor[:, 0] = cuts, 1.0
    forecast = Predictors(size, basis.residuals, layout, index, factor, offset_sign=-1.0)
    no_column = np.zeros(equations, dtype=int)
    return Parameters(family, fitted, forecast, np.append(basis.kept[1:], no_column), np.append(spread[1:], no_column))
