"""Refitting a batch of features, each on the cheapest surface that is accurate enough for it.

A feature's steps, and when they stop, depend on that feature alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Literal

import numpy as np

from lrstats.core.arrays import Array
from lrstats.features.baseline import Baseline
from lrstats.features.expansions import Expanded, Linearised
from lrstats.features.likelihood import Exact, Point, Surface

# The error allowed in an estimate or a log-likelihood, and in the end of an interval.
TOLERANCE = 2e-5
BOUND_TOLERANCE = 1e-4
BATCH_VALUES = 100_000
# Up to this many rows, going through them all costs less than trying the expansions first.
FEW_ROWS = 300

Goal = Literal["peak", "held", "bound"]
"""Maximise over γ and δ, or over δ with γ held, or find where the maximum over δ falls to a level."""


@dataclass(frozen=True)
class Solution:
    """A row per feature. `sound` says that the search converged, on a surface that was accurate there."""

    delta: Array
    gamma: Array
    value: Array
    curvature: Array
    spread: Array
    skew: Array
    slope: Array
    along: Array
    sound: Array

    @classmethod
    def blank(cls, delta: Array, gamma: Array) -> "Solution":
        value, curvature, spread, skew, slope = np.full((5, len(gamma)), np.nan)
        sound = np.zeros(len(gamma), bool)
        return cls(delta.copy(), gamma.copy(), value, curvature, spread, skew, slope, np.zeros_like(delta), sound)

    def put(self, where: Array, other: "Solution") -> None:
        for field in fields(self):
            getattr(self, field.name)[where] = getattr(other, field.name)

    def follow(self, step: Array) -> tuple[Array, Array]:
        """δ and γ after a step in γ."""
        return self.delta - self.along * step[:, None], self.gamma + step


class Batch:
    """Features as (features, docs) row numbers and values. With no row numbers, the values cover every row."""

    def __init__(self, base: Baseline, rows: Array | None, x: Array) -> None:
        self.base, self.rows, self.x = base, rows, x

    @cached_property
    def z(self) -> Array:
        """(features, columns, docs) controls."""
        return self.base.z if self.rows is None else self.base.z.take(self.rows, axis=1).swapaxes(0, 1)

    @cached_property
    def linearised(self) -> Linearised | None:
        if self.rows is None or self.base.n <= FEW_ROWS:
            return None
        return Linearised.gather(self.base, self.rows, self.x, self.z)

    def take(self, chosen: Array) -> "Batch":
        return (
            self if chosen.all() else Batch(self.base, None if self.rows is None else self.rows[chosen], self.x[chosen])
        )

    def spread_out(self, chosen: Array) -> Array:
        """Some features' values in every row."""
        values = self.x[chosen]
        if self.rows is None:
            return values
        x = np.zeros((len(values), self.base.n + 1))
        np.put_along_axis(x, self.rows[chosen], values, axis=1)
        return x

    def solve(
        self, goal: Goal, delta: Array, gamma: Array, wanted: Array, level: Array | None = None, side: int = 0
    ) -> Solution:
        """Search from δ and γ for the features that a mask wants. A bound has a `level`, and a `side` of ±1."""
        found = Solution.blank(delta, gamma)
        level = np.full(len(gamma), np.inf) if level is None else level
        for kind in (Exact,) if self.linearised is None else (Linearised, Expanded, Exact):
            for part, surface in self._surfaces(kind, np.flatnonzero(wanted & ~found.sound)):
                found.put(part, _search(surface, goal, found.delta[part], found.gamma[part], level[part], side))
        return found

    def _surfaces(self, kind: type[Surface], chosen: Array) -> Iterator[tuple[Array, Surface]]:
        if not len(chosen):
            return
        if kind is not Exact and self.linearised is not None:
            own = self.linearised if len(chosen) == len(self.x) else self.linearised.take(chosen)
            yield chosen, kind(**vars(own))
            return
        most = max(BATCH_VALUES // self.base.n, 1)
        for part in np.split(chosen, range(most, len(chosen), most)):
            yield part, Exact(self.base, self.spread_out(part))


def peak_step(gamma: Array, slope: Array, curvature: Array, skew: Array) -> Array:
    """Halley's step in γ."""
    step = slope / curvature
    return _capped(step / np.clip(1.0 + 0.5 * step * skew / curvature, 0.5, 4.0), gamma)


def bound_step(gamma: Array, height: Array, slope: Array, curvature: Array, skew: Array, side: int) -> Array:
    """The step in γ to where the profile, now `height` above a level, meets it on one side."""
    step = (slope + side * np.sqrt(np.maximum(slope * slope + 2 * curvature * height, 0.0))) / curvature
    bent = curvature * np.exp(np.clip(step * skew / curvature / 3, -1.0, 1.0))
    return _capped((slope + side * np.sqrt(np.maximum(slope * slope + 2 * bent * height, 0.0))) / bent, gamma)


def _capped(step: Array, gamma: Array) -> Array:
    """A step too short to leap far onto a flat tail."""
    most = np.maximum(np.abs(gamma), 3.0)
    return np.clip(step, -most, most)


def _search(surface: Surface, goal: Goal, delta: Array, gamma: Array, level: Array, side: int) -> Solution:
    """Newton's method, halving a step that loses ground. Features that do not converge keep their start."""
    found = Solution.blank(delta, gamma)
    own, going = np.arange(len(gamma)), np.ones(len(gamma), bool)
    last_delta, last_gamma, floor = np.zeros_like(delta), gamma * (goal == "held"), np.full(len(gamma), -np.inf)
    for _ in range((400 if surface.base.firth else 25) if isinstance(surface, Exact) else 12):
        point = surface.evaluate(delta, gamma)
        step = _step(goal, gamma, point, level, side)
        size = np.sqrt(2 * point.gain + (0.0 if goal == "held" else point.curvature * step * step))
        fine = (point.value >= floor) & np.isfinite(size)
        shift = point.shift - point.along * step[:, None]
        done = np.flatnonzero(going & fine & _converged(surface.base, goal, point, step, size))
        if len(done):
            value = point.value + point.gain + 0.5 * point.slope * step
            curvature = point.curvature * (1.0 + step * point.skew / point.spread)
            holds = surface.holds(delta, point, done, _allowed(goal, gamma, point)[done])
            ends = (delta + shift, gamma + step, value, curvature, point.spread, point.skew, point.slope, point.along)
            found.put(own[done], Solution(*[*(values[done] for values in ends), holds]))
            going[done] = False
            if not going.any():
                break
        slack = 1.0 if goal == "bound" else 1e-9 * (1.0 + np.abs(point.value))
        floor = np.where(fine, np.minimum(point.value, level) - slack, floor)
        last_delta, last_gamma = np.where(fine[:, None], delta, last_delta), np.where(fine, gamma, last_gamma)
        delta = np.where(fine[:, None], delta + shift, (delta + last_delta) / 2)
        gamma = np.where(fine, gamma + step, (gamma + last_gamma) / 2)
        if going.mean() < 0.75:
            surface, state = surface.take(going), (own, delta, gamma, last_delta, last_gamma, floor, level, going)
            own, delta, gamma, last_delta, last_gamma, floor, level, going = (values[going] for values in state)
    return found


def _step(goal: Goal, gamma: Array, point: Point, level: Array, side: int) -> Array:
    if goal == "held":
        return np.zeros_like(point.value)
    if goal == "peak":
        return peak_step(gamma, point.slope, point.curvature, point.skew)
    return bound_step(gamma, point.value + point.gain - level, point.slope, point.curvature, point.skew, side)


def _converged(base: Baseline, goal: Goal, point: Point, step: Array, size: Array) -> Array:
    """Whether this step, of `size` standard errors, will leave too little error to need checking.

    Firth's pseudo-observations only approximate the penalty's curvature, so the error shrinks at a rate set by their
    share of the information.
    """
    rate = 0.01 + np.sqrt(base.leverage) + size + np.abs(step)
    if base.firth:
        rate += np.abs(point.curvature / point.spread - 1.0)
    left = size * np.minimum(rate + (3 * rate) ** 3, 3.0)
    if goal == "held":
        return left * size < TOLERANCE / 10
    return left / np.sqrt(np.minimum(point.curvature, 1.0)) < (TOLERANCE if goal == "peak" else BOUND_TOLERANCE)


def _allowed(goal: Goal, gamma: Array, point: Point) -> Array:
    """The error allowed in the value. It moves a bound by itself over the slope, and the peak by its own slope over
    the curvature."""
    if goal == "held":
        return np.full(len(gamma), TOLERANCE / 2)
    if goal == "bound":
        return BOUND_TOLERANCE / 2 * np.minimum(np.abs(point.slope), 4.0)
    return TOLERANCE * np.minimum(np.maximum(np.abs(gamma) * point.curvature, 0.02 * np.sqrt(point.curvature)), 1.0)
