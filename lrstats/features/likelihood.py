"""The (penalised) log-likelihood of outcome ~ controls + feature, for a batch of features at once.

A model's parameters are γ, the feature's weight, and δ, the shift in the controls' weights from the baseline. Its
information has the blocks [[A, b], [b', c]]. `along` = A⁻¹b regresses the feature on the controls, and `spread` =
c − b·along is what is left of it, so Firth's penalty is (log det A + log spread) / 2.

There are three ways to evaluate it, from cheapest to dearest. Each says whether it is accurate enough at a point.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np

from lrstats.core.arrays import Array
from lrstats.features.baseline import SLAB_VALUES, Baseline, bend, gram, rows_at, slabs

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


def _inverse(information: Array) -> tuple[Array, Array]:
    """Inverses and log determinants. A matrix that is not positive gives NaN and leaves the others alone."""
    sign, logdet = np.linalg.slogdet(information)
    sound = (sign > 0) & np.isfinite(logdet)
    inverse = np.linalg.inv(np.where(sound[:, None, None], information, np.eye(information.shape[-1])))
    return inverse, np.where(sound, logdet, np.nan)


def _reach(inverse: Array, z: Array) -> Array:
    """z' A⁻¹ z for each feature and row."""
    parts = [np.einsum("...kn,...kn->...n", inverse @ z[..., part], z[..., part]) for part in slabs(z)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def _left_out(base: Baseline, delta: Array, along: Array) -> Array:
    """The size of the fourth-order terms of the log-likelihood, the penalty and the curvature, over all rows."""
    total, step = np.zeros(len(delta)), max(SLAB_VALUES // max(len(delta), 1), 256)
    for start in range(0, base.n if len(delta) else 0, step):
        part = slice(start, start + step)
        moved, fitted = (delta @ base.z[:, part]) ** 2, (along @ base.z[:, part]) ** 2
        total += (moved * (moved / 24 + fitted / 4)) @ base.fourth[part]
        total += base.firth * (fitted * fitted) @ base.rows.weight[part] ** 2 / 2
    return total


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
        information = gram(z, weight)
        inverse, logdet = _inverse(information)
        along = combine(project(weight * x, z), inverse)
        rest = x - along @ z
        square = rest * rest
        curvature = spread = np.vecdot(weight, square)
        if base.firth:
            value += 0.5 * (logdet + np.log(spread))
            reach = _reach(inverse, z) + square / spread[:, None]
            pull = pull + 0.5 * skew * reach
            extra = weight * weight * reach
            levered = np.flatnonzero((weight * reach).max(axis=1) > SLIGHT_LEVERAGE)
            if len(levered):
                inverse[levered] = _inverse(information[levered] + gram(z, extra[levered]))[0]
            moment = project(extra * rest, z)
            turn = combine(moment, inverse)
            curvature, along = spread + np.vecdot(extra, square) - np.vecdot(moment, turn), along + turn
        score = project(pull, z)
        shift, slope = combine(score, inverse), np.vecdot(pull, x) - np.vecdot(along, score)
        third = np.vecdot(skew * square, rest)
        return Point(value, 0.5 * np.vecdot(score, shift), shift, slope, along, curvature, spread, third, weight)

    def holds(self, delta: Array, point: Point, chosen: Array, allowed: Array) -> Array:
        return np.ones(len(chosen), bool)


@dataclass(frozen=True)
class Expanded(Surface):
    """The feature's own rows exactly, and the others through the baseline's expansion: O(docs × controls²).

    The expansion covers all rows, so each sum over the feature's rows takes their share of it back out.
    """

    z: Array
    margin: Array
    loglik: Array
    miss: Array
    weight: Array
    skew: Array
    bend: Array
    reach: Array

    @classmethod
    def gather(cls, base: Baseline, rows: Array, x: Array, z: Array) -> Self:
        """From (features, docs) row numbers and values, and those rows' controls."""
        margin, reach = base.margin.take(rows), np.einsum("fkn,fkn->fn", z, z)
        own = rows_at(margin)  # Quicker than fetching them from all over memory.
        return cls(base, x, z, margin, *own, bend(own.weight, reach, base.firth), reach)

    def _cubic(self, vectors: Array) -> Array:
        """T(v, ·, ·) for each feature's v."""
        width = self.base.width
        return (vectors @ self.base.cubic.reshape(width, -1)).reshape(-1, width, width)

    def _controls(self, drift: Array, weight: Array, b: Array) -> tuple[Array, Array, Array, Array, Array]:
        """A⁻¹b, each row's z'A⁻¹z, log det A, T contracted with A⁻¹, and the inverse that steers δ."""
        base = self.base
        inverse, logdet = _inverse(np.eye(base.width) + drift + gram(self.z, weight))
        lean = inverse.reshape(len(b), -1) @ base.cubic.reshape(base.width, -1).T
        return combine(b, inverse), _reach(inverse, self.z), logdet, lean, base.damping @ inverse @ base.damping

    def evaluate(self, delta: Array, gamma: Array) -> Point:
        base, z, x = self.base, self.z, self.x
        moved, drift = combine(delta, z), self._cubic(delta)
        loglik, miss, weight, skew = rows_at(self.margin + moved + gamma[:, None] * x)
        tilt, bent, twist = self.skew * moved, delta @ base.quadratic, combine(delta, drift)
        taken = self.miss - moved * (self.bend + 0.5 * tilt)
        value = np.vecdot(delta, base.score - bent / 2 - twist / 6) + (loglik - self.loglik).sum(axis=1)
        value -= np.vecdot(moved, self.miss - moved * (0.5 * self.bend + tilt / 6))
        score, pull, slope = base.score - bent - twist / 2, miss - taken, np.vecdot(miss, x)

        net, weighted = weight - self.weight - tilt, weight * x
        b = project(weighted, z)
        along, reach, logdet, lean, steer = self._controls(drift, net, b)
        fitted, swing = combine(along, z), combine(along, self._cubic(along))
        rest, fitted_square = x - fitted, fitted * fitted
        square = rest * rest
        # As a sum of squares, so that an error in `along` counts only at second order.
        spread = np.vecdot(weighted, x) + np.vecdot(along, along - 2 * b)
        curvature = spread = spread + np.vecdot(delta, swing) + np.vecdot(net, fitted_square)
        third = np.vecdot(skew * square, rest) + np.vecdot(self.skew * fitted_square, fitted) - np.vecdot(along, swing)
        if base.firth:
            value += 0.5 * (logdet + np.log(spread))
            share = (1.0 / spread)[:, None]
            own_reach = reach + square * share
            push = skew * own_reach
            pull += 0.5 * (push - self.skew * (reach + fitted_square * share))
            score += 0.5 * (lean + swing * share)
            slope += 0.5 * np.vecdot(push, x)
            extra, held, spent = (
                weight * weight * own_reach,
                self.weight * self.weight * self.reach,
                along @ base.augment,
            )
            moment = project(extra * rest + held * fitted, z) - spent
            turn = combine(moment, steer)
            curvature = spread + np.vecdot(extra, square) - np.vecdot(held, fitted_square)
            curvature += np.vecdot(along, spent) - np.vecdot(moment, turn)
            along = along + turn
        score += project(pull, z)
        shift, slope = combine(score, steer), slope - np.vecdot(along, score)
        return Point(value, 0.5 * np.vecdot(score, shift), shift, slope, along, curvature, spread, third, net)

    def holds(self, delta: Array, point: Point, chosen: Array, allowed: Array) -> Array:
        base, delta, along, spread = self.base, delta[chosen], point.along[chosen], point.spread[chosen]
        drift = self._cubic(delta)
        # The size of A − I: a quick bound, and the real thing where that is too large to be of use.
        change = np.linalg.norm(drift, axis=(1, 2)) + np.vecdot(np.abs(point.weight), self.reach)[chosen]
        unclear = np.flatnonzero(change * change > allowed / 2)
        if len(unclear):
            own = chosen[unclear]
            change[unclear] = np.linalg.norm(drift[unclear] + gram(self.z[own], point.weight[own]), axis=(1, 2))
        tail, overlap = np.vecdot(delta @ base.quartic, delta), np.vecdot(along, along) / spread
        known = base.firth * tail * change / 4 + self._shortcut(change, overlap)
        # What the expansion leaves out: again a quick bound, as (z·δ)² is at most |z|² |δ|², and then the real thing.
        left_out = tail * (np.vecdot(delta, delta) / 24 + overlap / 4)
        left_out += base.firth * overlap * np.vecdot(along @ base.augment, along) / spread / 2
        unclear = np.flatnonzero((known < allowed) & (known + left_out > allowed))
        left_out[unclear] = _left_out(base, delta[unclear], along[unclear] / np.sqrt(spread[unclear, None]))
        return (spread > 0) & (known + left_out <= allowed)

    def _shortcut(self, change: Array, overlap: Array) -> Array:
        """The error that `_controls` adds, given the size of A − I."""
        return np.zeros_like(change)


@dataclass(frozen=True)
class Linearised(Expanded):
    """As `Expanded`, but to first order in A − I, which is tiny in a large corpus: O(docs × controls), no inverses."""

    def _controls(self, drift: Array, weight: Array, b: Array) -> tuple[Array, Array, Array, Array, Array]:
        base = self.base
        logdet = np.einsum("fkk->f", drift) + np.vecdot(weight, self.reach)
        return b, self.reach, logdet, np.einsum("jkk->j", base.cubic), base.damping @ base.damping

    def _shortcut(self, change: Array, overlap: Array) -> Array:
        return change * change * (self.base.firth / 4 + overlap / 2)
