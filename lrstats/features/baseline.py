"""The controls-only fit, in the form that every feature's refit starts from.

Two changes of coordinates keep the refits simple. Each row is multiplied by its outcome's sign, so that every row is
an event and its linear predictor is its *margin*. And the controls are whitened, so that their information at the
controls-only fit is the identity and a shift in their weights is measured in standard errors.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from lrstats.core.arrays import Array
from lrstats.core.threads import parallel_map

SLAB_VALUES = 65_536
MOST_PAIR_VALUES = 4_000_000


class Rows(NamedTuple):
    """Per row: the chance of the other outcome, the curvature of the log-likelihood, and that curvature's slope."""

    loglik: Array
    miss: Array
    weight: Array
    skew: Array


def rows_at(margin: Array) -> Rows:
    """From each row's log odds of its own outcome. It works in place where it can, to stay in cache."""
    miss = np.negative(margin)
    np.exp(miss, out=miss)
    loglik, hit = np.log1p(miss), miss + 1.0
    np.negative(loglik, out=loglik)
    np.reciprocal(hit, out=hit)
    miss *= hit
    weight = miss * hit
    skew = np.subtract(miss, hit, out=hit)
    skew *= weight
    return Rows(loglik, miss, weight, skew)


def bend(weight: Array, reach: Array, firth: bool) -> Array:
    """Rows' shares of the expansion's quadratic term, given their |z|². Firth's penalty has a part in it."""
    return weight * (1.0 - (0.5 - 3.0 * weight) * reach) if firth else weight


@dataclass(frozen=True)
class Baseline:
    """Arrays put rows last, and end in one row of no weight that pads short columns.

    Shifting the controls' weights by δ changes the log-likelihood by about score·δ − δ'Qδ/2 − T(δ, δ, δ)/6 and their
    information by Tδ, where Q is `quadratic` and T is `cubic`.
    """

    firth: bool
    z: Array
    sign: Array
    margin: Array
    rows: Rows
    score: Array
    quadratic: Array
    cubic: Array
    fourth: Array  # The size of each row's fourth derivative, kept from vanishing so that it covers the fifth.
    quartic: Array  # Σ fourth |z|² z z', which bounds what the expansion leaves out.
    augment: Array  # What Firth's pseudo-observations add to the information.
    damping: Array  # (I + augment)^(−1/2)
    leverage: float  # The largest eigenvalue of `augment`.

    @property
    def n(self) -> int:
        return self.z.shape[1] - 1

    @property
    def width(self) -> int:
        return len(self.z)

    def grams(self, weights: Array) -> Array:
        """Σ weight z z' for each of the (features, rows) weights."""
        if self._pairs is None:
            return gram(self.z, weights)
        first, second = np.triu_indices(self.width)
        out = np.empty((len(weights), self.width, self.width))
        out[:, first, second] = out[:, second, first] = weights @ self._pairs.T
        return out

    def reaches(self, inverses: Array) -> Array:
        """z' A⁻¹ z for each feature's A⁻¹ and each row."""
        if self._pairs is None:
            return reach_of(inverses, self.z)
        first, second = np.triu_indices(self.width)
        return (inverses[:, first, second] * (2 - (first == second))) @ self._pairs

    @cached_property
    def _pairs(self) -> Array | None:
        """The products of each pair of controls, if they are few. One matrix product then serves a whole batch."""
        first, second = np.triu_indices(self.width)
        return self.z[first] * self.z[second] if len(first) * self.n <= MOST_PAIR_VALUES else None


def expand(chunks: list[Array], y: Array, eta: Array, firth: bool) -> Baseline:
    """Prepare from (columns, rows) chunks of controls, of full rank with an intercept, and the fit's log odds."""
    sign = np.append(2.0 * y - 1.0, 0.0)
    margin = np.append(eta * sign[:-1], 60.0)
    rows = rows_at(margin)
    z = np.concatenate([*chunks, np.zeros((len(chunks[0]), 1))], axis=1)
    z *= sign
    for _ in range(2):  # The second round removes what rounding left of the first.
        root = cholesky(gram(z, rows.weight), lower=True)
        inverse = solve_triangular(root, np.eye(len(z)), lower=True)
        for part in slabs(z):
            z[:, part] = inverse @ z[:, part]
    reach = np.einsum("kn,kn->n", z, z)
    fourth = rows.weight * np.maximum(np.abs(1.0 - 6.0 * rows.weight), 0.3)
    augment = gram(z, rows.weight**2 * reach)
    sizes, axes = np.linalg.eigh(augment)
    return Baseline(
        firth=firth,
        z=z,
        sign=sign,
        margin=margin,
        rows=rows,
        score=z @ rows.miss,
        quadratic=gram(z, bend(rows.weight, reach, firth)),
        cubic=_third_moments(z, rows.skew),
        fourth=fourth,
        quartic=gram(z, fourth * reach),
        augment=augment,
        damping=(axes / np.sqrt(1.0 + firth * sizes)) @ axes.T,
        leverage=max(float(sizes[-1]), 0.0),
    )


def slabs(z: Array) -> list[slice]:
    """Runs of rows whose controls fit in the processor's cache."""
    step = max(SLAB_VALUES // z.shape[-2], 512)
    return [slice(start, start + step) for start in range(0, z.shape[-1], step)]


def gram(z: Array, weight: Array) -> Array:
    """Σ weight z z' over the last axis. Either may have a leading axis of features."""
    return reduce(np.add, ((z[..., part] * weight[..., None, part]) @ z[..., part].mT for part in slabs(z)))


def reach_of(inverse: Array, z: Array) -> Array:
    """z' A⁻¹ z for each feature and row."""
    parts = [np.einsum("...kn,...kn->...n", inverse @ z[..., part], z[..., part]) for part in slabs(z)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def _third_moments(z: Array, skew: Array) -> Array:
    def corner(first: int) -> Array:
        return gram(z[first:], skew * z[first])

    cubic = np.empty((len(z),) * 3)
    for first, face in enumerate(parallel_map(corner, range(len(z)))):
        cubic[first, first:, first:] = cubic[first:, first, first:] = cubic[first:, first:, first] = face
    return cubic
