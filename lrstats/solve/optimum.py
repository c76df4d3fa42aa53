"""From a likelihood to its maximum: a finite one, a limit under separation, or an error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lrstats.core.arrays import Array
from lrstats.core.errors import DataError
from lrstats.core.rows import Rows
from lrstats.core.source import Source
from lrstats.solve.firth import Firth
from lrstats.solve.inverse import Inverse, null_space, product, stack
from lrstats.solve.likelihood import Likelihood
from lrstats.solve.newton import Climb, Objective, Peak, Request, climb
from lrstats.solve.separation import Cone, find_cone


@dataclass(frozen=True)
class Optimum:
    """Under separation there is a `cone`, `likelihood` is the limiting one, and θ's place in the cone's null space
    means nothing. With `firth`, `height` includes the penalty."""

    likelihood: Likelihood
    constraints: Array | None
    theta: Array
    height: float
    inverse: Inverse
    cone: Cone | None = None
    firth: bool = False

    @property
    def objective(self) -> Objective:
        return Firth(self.likelihood) if self.firth else self.likelihood

    def loglik(self) -> float:
        return self.likelihood.evaluate([Request(self.theta, False)])[0].loglik if self.firth else self.height

    def within(self, constraints: Array) -> "Optimum":
        """The maximum among the θ that also have constraints·θ = 0."""
        if self.cone is None and not self.firth:
            plan = replace(self.climb_within(constraints), height=None, watch=True)
            (peak,) = climb(self.likelihood, [plan])
            if peak.converged:
                return _optimum(self.likelihood, plan, peak)
        return self.afresh_within(constraints)

    def afresh_within(self, constraints: Array, values: Array | None = None) -> "Optimum":
        """The same, with constraints·θ = values if they are given, and found with no help from this optimum."""
        whole, fixed = self.likelihood.without(()), stack(self.constraints, constraints)
        start = whole.neutral
        if values is not None or (constraints @ start).any():
            nearest = Inverse(whole.information(start), self.constraints).root
            missing = (0.0 if values is None else values) - constraints @ start
            start = start + nearest @ np.linalg.lstsq(constraints @ nearest, missing, rcond=0)[0]
        return maximise(whole, Climb(start, fixed), firth=self.firth)

    def released(self, tested: Array, remaining: Array | None) -> Array | None:
        """A root of the inverse information here, once the `tested` constraints are lifted and only the `remaining`
        hold. None if the rows that are not separated say nothing about them."""
        if self.cone is not None:
            flat = null_space(self.likelihood.information(self.likelihood.neutral), remaining).vectors
            if product(tested, flat).any():
                return None
            remaining = stack(remaining, flat.T)
        return Inverse(self.likelihood.information(self.theta), remaining).root

    def heights_within(self, restrictions: Sequence[Array]) -> list[float]:
        """The height of `within` for each set of constraints, with the climbs sharing their passes over the data."""
        if self.cone is not None:
            return [self.within(constraints).height for constraints in restrictions]
        peaks = climb(self.objective, [self.climb_within(constraints) for constraints in restrictions])
        return [
            peak.loglik if peak.converged else self.afresh_within(constraints).height
            for peak, constraints in zip(peaks, restrictions, strict=True)
        ]

    def climb_within(self, constraints: Array, values: Array | float = 0.0) -> Climb:
        """A climb to the height at constraints·θ = values. It starts from this optimum's quadratic approximation,
        and borrows its information."""
        root = self.inverse.root
        normals, triangle = np.linalg.qr((constraints @ root).T)

        def borrowed(gradient: Array) -> Array:
            whitened = gradient @ root
            return root @ (whitened - normals @ (whitened @ normals))

        start = self.theta - root @ (normals @ np.linalg.solve(triangle.T, constraints @ self.theta - values))
        fixed = stack(self.constraints, constraints, None if self.cone is None else self.cone.null.T)
        return Climb(start, fixed, borrowed, height=self.height)


def maximise(likelihood: Likelihood, plan: Climb, *, firth: bool = False) -> Optimum:
    if firth:
        (peak,) = climb(Firth(likelihood), [plan])
        return _optimum(likelihood, plan, peak, firth=True)
    (peak,) = climb(likelihood, [replace(plan, watch=True)])
    if peak.converged:
        return _optimum(likelihood, plan, peak)
    cone = find_cone(likelihood, peak, plan.constraints)
    if cone is not None:
        likelihood = likelihood.without([cone.divergence])
    (peak,) = climb(likelihood, [Climb(peak.theta, stack(plan.constraints, None if cone is None else cone.null.T))])
    return _optimum(likelihood, plan, peak, cone)


def head_start(likelihood: Likelihood, plan: Climb, sample: Source[Rows], step: int) -> Climb:
    """The same climb, from the fit to a sample with one row in every `step`."""
    thinned = replace(likelihood, source=sample)
    (peak,) = climb(thinned, [replace(plan, watch=True, tolerance=0.1, most_steps=12)])
    inverse = peak.inverse
    if inverse is None:
        return plan
    if peak.converged:
        return replace(
            plan, start=peak.theta, borrowed=(lambda gradient: inverse(gradient / step)) if plan.thrifty else None
        )
    # The sample misses or separates a rare level. The weights that were still moving start afresh.
    return replace(plan, start=np.where(np.abs(peak.step) * likelihood.spread > 0.1, plan.start, peak.theta))


def _optimum(likelihood: Likelihood, plan: Climb, peak: Peak, cone: Cone | None = None, firth: bool = False) -> Optimum:
    if not peak.converged or peak.inverse is None:
        raise DataError(
            "The fit did not converge. Check the predictors, the weights and the offset for far-out values, "
            "or simplify the model."
        )
    return Optimum(likelihood, plan.constraints, peak.theta, peak.loglik, peak.inverse, cone, firth)
