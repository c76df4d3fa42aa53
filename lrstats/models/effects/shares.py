"""The derivatives of probabilities in the linear predictors, for every family.

A *share* is the probability that goes with one predictor: that of its class or, in an ordinal model, of all the classes
up to its cut point. Arrays are (..., shares, rows). Classes' probabilities are linear in the shares.
"""

from dataclasses import dataclass

import numpy as np

from lrstats.core.arrays import Array
from lrstats.core.families import Binary, Family, Multinomial, Ordinal


@dataclass(frozen=True)
class Shares:
    family: Family

    @property
    def count(self) -> int:
        return self.family.classes - 1

    @property
    def compete(self) -> bool:
        """Whether a share depends on the other shares' predictors too."""
        return isinstance(self.family, Multinomial)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The (share, predictor) derivatives that are not zero, on and above the diagonal. They are symmetric."""
        return self.family.pairs if self.compete else [(a, a) for a in range(self.count)]

    def to_classes(self) -> tuple[Array, Array]:
        """The (classes, shares) matrix and the constant that give probabilities. A binary model has the event's."""
        unit, classes = np.eye(self.count), np.eye(self.family.classes)
        if isinstance(self.family, Binary):
            return unit, np.zeros(1)
        if isinstance(self.family, Ordinal):
            return np.diff(unit, axis=0, prepend=0.0, append=0.0), classes[-1]
        return np.vstack([-np.ones(self.count), unit]), classes[0]

    def of(self, eta: Array) -> Array:
        if self.compete:
            top = np.maximum(eta.max(axis=-2, keepdims=True), 0.0)
            odds = np.exp(eta - top)
            return odds / (odds.sum(axis=-2, keepdims=True) + np.exp(-top))
        shares = np.negative(eta)
        with np.errstate(over="ignore"):
            np.exp(shares, out=shares)
        shares += 1.0
        return np.reciprocal(shares, out=shares)

    def of_probabilities(self, probabilities: Array) -> Array:
        if not isinstance(self.family, Ordinal):
            return probabilities[1:]
        cumulative = probabilities.cumsum(axis=0)
        return cumulative[:-1] / cumulative[-1]

    def slopes(self, shares: Array, moves: Array) -> Array:
        """How fast the shares change, as the predictors change at the rates in `moves`."""
        if self.compete:
            return shares * (moves - (shares * moves).sum(axis=-2, keepdims=True))
        return shares * (1.0 - shares) * moves

    @staticmethod
    def steepness(shares: Array, q: int, a: int) -> Array:
        """The derivative of share q in predictor a."""
        return shares[..., q, :] * ((q == a) - shares[..., a, :])

    @staticmethod
    def bend(shares: Array, slopes: Array, q: int, a: int) -> Array:
        """The derivative of share q's slope in predictor a."""
        if q == a:
            return slopes[..., q, :] * (1.0 - 2.0 * shares[q])
        return -slopes[..., q, :] * shares[a] - slopes[..., a, :] * shares[q]
