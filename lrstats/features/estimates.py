"""From refits to each feature's estimate, interval and likelihood ratio."""

from typing import NamedTuple

import numpy as np

from lrstats.core.arrays import Array
from lrstats.features.refit import Batch, Solution, bound_step, peak_step

Z_95 = 1.959963984540054
# Wald's interval stands in for the profile's where they should differ by less than this share of its width.
WALD_SERVES = 0.008
# At these log odds a row's likelihood is 1 to rounding.
CERTAIN = 60.0


class Estimates(NamedTuple):
    """An array each, NaN where a search did not converge."""

    estimate: Array
    std_error: Array
    conf_low: Array
    conf_high: Array
    lr: Array


def estimate(batch: Batch) -> Estimates:
    count = len(batch.x)
    null = batch.solve("held", np.zeros((count, batch.base.width)), np.zeros(count), np.ones(count, bool))
    start = null.follow(peak_step(null.gamma, null.slope, null.curvature, null.skew))
    peak = batch.solve("peak", *start, null.sound)
    # With next to no curvature, the weight may be on its way to infinity.
    sound = peak.sound & (batch.base.firth | (peak.curvature > 1e-7))
    gamma, error = np.where(sound, peak.gamma, np.nan), np.where(sound, peak.curvature, np.nan) ** -0.5
    low, high = gamma - Z_95 * error, gamma + Z_95 * error
    if batch.base.firth:
        lopsided = sound & ~(_wald_gap(peak, np.abs(batch.x).max(axis=1)) < WALD_SERVES)
        low, high = (
            np.where(lopsided, _bound(batch, peak, lopsided, side), end) for side, end in ((-1, low), (1, high))
        )
    return Estimates(gamma, error, low, high, np.where(sound, np.maximum(2 * (peak.value - null.value), 0.0), np.nan))


def limit(batch: Batch, direction: Array) -> Estimates:
    """Maximum likelihood for features that predict all their rows perfectly: those rows drop out."""
    count = len(batch.x)
    gamma = direction * CERTAIN / np.abs(batch.x).min(axis=1, where=batch.x != 0, initial=np.inf)
    rest = batch.solve("held", np.zeros((count, batch.base.width)), gamma, np.ones(count, bool))
    nothing = np.full(count, np.nan)
    return Estimates(direction * np.inf, nothing, nothing, nothing, np.where(rest.sound, 2 * rest.value, np.nan))


def _wald_gap(peak: Solution, largest: Array) -> Array:
    """From the profile's third derivative, a bound on its fourth, and the penalty's share of its second."""
    skewness, kurtosis = np.abs(peak.skew) / peak.spread**1.5, largest**2 / peak.spread
    return Z_95 * skewness / 12 + kurtosis / 8 + skewness**2 / 7 + (peak.curvature / peak.spread - 1) / 4


def _bound(batch: Batch, peak: Solution, wanted: Array, side: int) -> Array:
    drop = np.full(len(wanted), Z_95**2 / 2)
    start = peak.follow(bound_step(peak.gamma, drop, np.zeros_like(drop), peak.curvature, peak.skew, side))
    found = batch.solve("bound", *start, wanted, peak.value - drop, side)
    return np.where(found.sound, found.gamma, np.nan)
