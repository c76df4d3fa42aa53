"""Two quick ways to evaluate a feature's model, which go through the feature's own rows alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lrstats.core.arrays import Array
from lrstats.features.baseline import SLAB_VALUES, Baseline, bend, gram, reach_of, rows_at
from lrstats.features.likelihood import Point, Surface, combine, invert, project


@dataclass(frozen=True)
class Expanded(Surface):
    """The feature's own rows exactly, and the others through the baseline's expansion: O(docs × controls²).

    The expansion covers all rows, so each sum over the feature's rows takes their share of it back out.
    """

    z: Array
    margin: Array
    loglik: Array  # Summed over the rows.
    miss: Array
    weight: Array
    skew: Array
    bend: Array
    reach: Array  # |z|²
    extra: Array  # The weight of Firth's pseudo-observation.

    @classmethod
    def gather(cls, base: Baseline, rows: Array, x: Array, z: Array) -> Self:
        """From (features, docs) row numbers and values, and those rows' controls."""
        margin, reach = base.margin.take(rows), np.einsum("fkn,fkn->fn", z, z)
        loglik, miss, weight, skew = rows_at(margin)  # Quicker than fetching them from all over memory.
        quadratic, extra = bend(weight, reach, base.firth), weight * weight * reach
        return cls(base, x, z, margin, loglik.sum(axis=1), miss, weight, skew, quadratic, reach, extra)

    def _cubic(self, vectors: Array) -> Array:
        """T(v, ·, ·) for each feature's v."""
        width = self.base.width
        return (vectors @ self.base.cubic.reshape(width, -1)).reshape(-1, width, width)

    def _controls(self, drift: Array, weight: Array, b: Array) -> tuple[Array, Array, Array, Array, Array]:
        """A⁻¹b, each row's z'A⁻¹z, log det A, T contracted with A⁻¹, and the inverse that steers δ."""
        base = self.base
        inverse, logdet = invert(np.eye(base.width) + drift + gram(self.z, weight))
        lean = inverse.reshape(len(b), -1) @ base.cubic.reshape(base.width, -1).T
        return combine(b, inverse), reach_of(inverse, self.z), logdet, lean, base.damping @ inverse @ base.damping

    def evaluate(self, delta: Array, gamma: Array) -> Point:
        # Per-row arrays are updated in place where that saves making another, as the time goes on memory traffic.
        base, z, x = self.base, self.z, self.x
        moved, drift = combine(delta, z), self._cubic(delta)
        margin = gamma[:, None] * x
        margin += moved
        margin += self.margin
        loglik, pull, weight, skew = rows_at(margin)
        bent, twist, slope = delta @ base.quadratic, combine(delta, drift), np.vecdot(pull, x)
        value = np.vecdot(delta, base.score - bent / 2 - twist / 6) + loglik.sum(axis=1) - self.loglik
        score = base.score - bent - twist / 2

        first, second = np.multiply(self.bend, moved, out=margin), np.multiply(self.skew, moved, out=loglik)
        net = weight - self.weight
        net -= second
        second *= moved
        second *= 0.5
        value -= np.vecdot(moved, self.miss) - np.vecdot(moved, first) / 2 - np.vecdot(moved, second) / 3
        pull -= self.miss
        pull += first
        pull += second

        weighted = np.multiply(weight, x, out=first)
        b, c = project(weighted, z), np.vecdot(weighted, x)
        along, reach, logdet, lean, steer = self._controls(drift, net, b)
        fitted, swing = combine(along, z), combine(along, self._cubic(along))
        rest, fitted_square = np.subtract(x, fitted, out=moved), np.square(fitted, out=first)
        square = np.square(rest, out=second)
        # As a sum of squares, so that an error in `along` counts only at second order.
        spread = c + np.vecdot(along, along - 2 * b) + np.vecdot(delta, swing) + np.vecdot(net, fitted_square)
        third = _triple(skew, square, rest) + _triple(self.skew, fitted_square, fitted) - np.vecdot(along, swing)
        curvature = spread
        if base.firth:
            share, spent = (1.0 / spread)[:, None], along @ base.augment
            own_reach, old_reach = square * share, fitted_square * share
            own_reach += reach
            old_reach += reach
            value += 0.5 * (logdet + np.log(spread))
            score += 0.5 * (lean + swing * share)
            push = np.multiply(skew, own_reach, out=skew)
            slope += 0.5 * np.vecdot(push, x)
            push -= np.multiply(self.skew, old_reach, out=old_reach)
            push *= 0.5
            pull += push

            extra = np.multiply(np.square(weight, out=weight), own_reach, out=weight)
            curvature = spread + np.vecdot(extra, square) - np.vecdot(self.extra, fitted_square)
            rest *= extra
            rest += np.multiply(self.extra, fitted, out=fitted)
            moment = project(rest, z) - spent
            turn = combine(moment, steer)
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


def _left_out(base: Baseline, delta: Array, along: Array) -> Array:
    """The size of the fourth-order terms of the log-likelihood, the penalty and the curvature, over all rows."""
    total, step = np.zeros(len(delta)), max(SLAB_VALUES // max(len(delta), 1), 256)
    for start in range(0, base.n if len(delta) else 0, step):
        part = slice(start, start + step)
        moved, fitted = (delta @ base.z[:, part]) ** 2, (along @ base.z[:, part]) ** 2
        total += (moved * (moved / 24 + fitted / 4)) @ base.fourth[part]
        total += base.firth * (fitted * fitted) @ base.rows.weight[part] ** 2 / 2
    return total


def _triple(a: Array, b: Array, c: Array) -> Array:
    return np.vecdot(a * b, c)
