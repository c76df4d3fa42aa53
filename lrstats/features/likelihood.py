"""The (penalised) log-likelihood of outcome ~ controls + feature, for a batch of features at once.

A model's parameters are γ, the feature's weight, and δ, the shift in the controls' weights from the baseline. Its
information has the blocks [[A, b], [b', c]]. `along` = A⁻¹b regresses the feature on the controls, and `spread` =
c − b·along is what is left of it, so Firth's penalty is (log det A + log spread) / 2.

A `Surface` evaluates it, exactly or through an expansion, and says whether it is accurate enough at a point.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np

from lrstats.core.arrays import Array
from lrstats.features.baseline import Baseline, rows_at

# Leverages under this change a standard error through the controls by less than their cube.
SLIGHT_LEVERAGE = 0.01


class Point(NamedTuple):
    """The surface around a point, with the controls' weights maximised out. Arrays have a row per feature."""

    value: Array  # At the point itself.
    gain: Array  # What moving δ by `shift` adds.
    shift: Array
    slope: Array  # In γ, as δ follows by −along.
    along: Array
    curvature: Array  # Firth's pseudo-observations included: 1 / standard error².
    spread: Array
    skew: Array  # The curvature's slope.
    weight: Array  # Each row's curvature, less what the expansion already holds of it.


def combine(weights: Array, z: Array) -> Array:
    """Each feature's weights times the controls. `z` is (columns, rows), or that for each feature."""
    return weights @ z if z.ndim == 2 else (weights[:, None] @ z)[:, 0]


def project(values: Array, z: Array) -> Array:
    """Σ value × z over each feature's rows."""
    return values @ z.T if z.ndim == 2 else (z @ values[:, :, None])[:, :, 0]


def invert(information: Array) -> tuple[Array, Array]:
    """Inverses and log determinants. A matrix that is not positive gives NaN and leaves the others alone."""
    sign, logdet = np.linalg.slogdet(information)
    sound = (sign > 0) & np.isfinite(logdet)
    inverse = np.linalg.inv(np.where(sound[:, None, None], information, np.eye(information.shape[-1])))
    return inverse, np.where(sound, logdet, np.nan)


@dataclass(frozen=True)
class Surface(ABC):
    base: Baseline
    x: Array

    def take(self, chosen: Array) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[chosen] for field in fields(self)[1:]})

    @abstractmethod
    def evaluate(self, delta: Array, gamma: Array) -> Point: ...

    @abstractmethod
    def holds(self, delta: Array, point: Point, chosen: Array, allowed: Array) -> Array:
        """Whether the chosen features' errors in the value, and relative errors in the curvature, are allowed."""


@dataclass(frozen=True)
class Exact(Surface):
    """Every row of the data, at O(rows × controls²) a feature."""

    def evaluate(self, delta: Array, gamma: Array) -> Point:
        base, z, x = self.base, self.base.z, self.x
        loglik, pull, weight, skew = rows_at(base.margin + delta @ z + gamma[:, None] * x)
        value = (loglik - base.rows.loglik).sum(axis=1)
        information = base.grams(weight)
        inverse, logdet = invert(information)
        along = combine(project(weight * x, z), inverse)
        rest = x - along @ z
        square = rest * rest
        curvature = spread = np.vecdot(weight, square)
        if base.firth:
            value += 0.5 * (logdet + np.log(spread))
            reach = base.reaches(inverse) + square / spread[:, None]
            pull = pull + 0.5 * skew * reach
            extra = weight * weight * reach
            levered = np.flatnonzero((weight * reach).max(axis=1) > SLIGHT_LEVERAGE)
            if len(levered):
                inverse[levered] = invert(information[levered] + base.grams(extra[levered]))[0]
            moment = project(extra * rest, z)
            turn = combine(moment, inverse)
            curvature, along = spread + np.vecdot(extra, square) - np.vecdot(moment, turn), along + turn
        score = project(pull, z)
        shift, slope = combine(score, inverse), np.vecdot(pull, x) - np.vecdot(along, score)
        third = np.vecdot(skew * square, rest)
        return Point(value, 0.5 * np.vecdot(score, shift), shift, slope, along, curvature, spread, third, weight)

    def holds(self, delta: Array, point: Point, chosen: Array, allowed: Array) -> Array:
        return np.ones(len(chosen), bool)
