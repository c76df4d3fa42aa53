"""Estimates with their covariance. Weights, contrasts and effects all get intervals and Wald tests from here."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from lrstats.core.arrays import Array
from lrstats.inference.distributions import chi2_p, critical_value, hotelling_p, joint_f_holds, rao_scott_p, two_sided_p

MOST_UNDERSTATED = 1.25  # A variance this many times too small takes a 5% test to 8%.
_NO_VARIANCE = 1e-12  # A design effect this small is rounding error.


class Wald(NamedTuple):
    """`design_effects` are None where the covariance has too little rank for the test.

    `adjusted_by` names the authors of a p-value that is not the conventional one.
    """

    statistic: float
    p_value: float
    design_effects: Array | None
    adjusted_by: str = ""


@dataclass(frozen=True)
class Estimates:
    """The covariance is root · inflation · rootᵀ.

    root · rootᵀ is the model-based covariance, and `inflation` is a sandwich on that scale, or None. Kept apart, they
    lose no precision when estimates are highly correlated, and the inflation's eigenvalues are design effects.
    An estimate with no error has NaN in its row of `root`. `df` is infinite for z and χ². Unless
    `conventional`, a joint test on few df is adjusted to hold its level, and an estimate that leans on the `blind`
    directions, which are orthonormal on the scale of `root` and informed by one cluster each, gets no test.
    """

    names: list[str]
    values: Array
    root: Array
    inflation: Array | None = None
    df: float = np.inf
    conventional: bool = False
    blind: Array | None = None

    @cached_property
    def se(self) -> Array:
        modelled = np.einsum("kp,kp->k", self.root, self.root)
        if self.inflation is None:
            return np.sqrt(modelled)
        variance = np.einsum("kp,kp->k", self.root @ self.inflation, self.root)
        return np.sqrt(np.where(variance >= _NO_VARIANCE * modelled, variance, np.nan))

    @cached_property
    def lone(self) -> Array:
        """Which estimates rest on a single cluster, and so have too small an error."""
        if self.blind is None:
            return np.zeros(len(self.values), dtype=bool)
        return is_understated(np.square(self.root @ self.blind).sum(axis=1), np.square(self.root).sum(axis=1))

    @property
    def trusted_se(self) -> Array:
        """The errors that tests and intervals may use."""
        return self.se if self.conventional else np.where(self.lone, np.nan, self.se)

    @property
    def covariance(self) -> Array:
        square = (self.root if self.inflation is None else self.root @ self.inflation) @ self.root.T
        return (square + square.T) / 2

    def columns(self, level: float = 0.95) -> dict[str, Array]:
        """The columns of a tidy table, from `estimate` on."""
        se = self.trusted_se
        margin = critical_value(level, self.df) * se
        statistic = self.values / np.where(se > 0, se, np.nan)
        return {
            "estimate": self.values.copy(),
            "std_error": self.se.copy(),
            "statistic": statistic,
            "p_value": two_sided_p(statistic, self.df),
            "conf_low": self.values - margin,
            "conf_high": self.values + margin,
        }

    def combined(self, names: list[str], contrasts: Array) -> "Estimates":
        """Linear combinations. One that takes in an estimate with no value or error has none."""
        values, root = np.empty(len(contrasts)), np.empty((len(contrasts), self.root.shape[1]))
        with np.errstate(invalid="ignore"):
            for row, contrast in enumerate(contrasts):
                used = np.flatnonzero(contrast)
                values[row], root[row] = contrast[used] @ self.values[used], contrast[used] @ self.root[used]
        return replace(self, names=names, values=values, root=root)

    def wald(self, *, given: int = 0) -> Wald:
        """Test that all of these are zero. With `given`, test the rest in the model where the first so many are."""
        normals, triangle = np.linalg.qr(self.root.T)
        z = solve_triangular(triangle, self.values, trans="T")
        count = len(z) - given
        if self.inflation is None:
            statistic = float(z[given:] @ z[given:])
            if self.conventional or joint_f_holds(count, self.df):
                return Wald(statistic, chi2_p(statistic, count, self.df), np.ones(count))
            # A stacked sandwich has no model-based covariance for Rao and Scott's test to start from.
            return Wald(statistic, hotelling_p(statistic, count, self.df), np.ones(count), adjusted_by="Hotelling")
        if self.blind is not None and not self.conventional:
            unseen = normals[:, given:].T @ self.blind
            if is_understated(np.linalg.eigvalsh(unseen @ unseen.T)[-1], 1.0):
                return Wald(np.nan, np.nan, None)
        inflation = normals.T @ self.inflation @ normals
        design_effects = np.linalg.eigvalsh(inflation)
        if len(z) > self.df or design_effects[0] < _NO_VARIANCE * max(1.0, design_effects[-1]):
            return Wald(np.nan, np.nan, None)
        scaled = solve_triangular(np.linalg.cholesky(inflation), z, lower=True)[given:]
        statistic = float(scaled @ scaled)
        if self.conventional or joint_f_holds(count, self.df):
            return Wald(statistic, chi2_p(statistic, count, self.df), design_effects)
        # Inverting a covariance from few clusters magnifies its noise. Rao and Scott's Wald test does not invert it.
        p = rao_scott_p(float(z[given:] @ z[given:]), np.linalg.eigvalsh(inflation[given:, given:]), self.df)
        return Wald(statistic, p, design_effects, adjusted_by="Rao and Scott")


def is_understated(unseen: Array, whole: Array | float) -> Array:
    """Whether a sandwich that misses this much of the whole variance is too small."""
    return whole > MOST_UNDERSTATED * (whole - unseen)
