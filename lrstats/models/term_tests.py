"""Wald and likelihood-ratio tests of terms, and of any other linear restriction on a model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lrstats.core.arrays import Array
from lrstats.core.errors import listing
from lrstats.inference.conditional_scores import scores_at
from lrstats.inference.distributions import chi2_p, rao_scott_p
from lrstats.inference.estimates import Estimates, Wald
from lrstats.models.lone_clusters import blind_directions
from lrstats.models.small_samples import bartlett_factor
from lrstats.models.solution import Solution
from lrstats.results.notes import Caution
from lrstats.solve.inverse import orthonormal, product
from lrstats.solve.optimum import Optimum

_NO_WALD = Wald(np.nan, np.nan, None)


class TermTest(NamedTuple):
    """`lr_p` is for `lr` divided by `bartlett`."""

    df: int
    wald: float
    wald_p: float
    lr: float
    lr_p: float
    bartlett: float = 1.0


class Restriction(NamedTuple):
    """That `constraints`·θ = 0, tested within the model in which the first `given` of them already hold."""

    constraints: Array
    given: int = 0

    @property
    def tested(self) -> Array:
        return self.constraints[self.given :]


def dropping(solution: Solution, terms: Collection[int]) -> Restriction:
    """The type II hypothesis for some terms: they are tested after all terms that do not contain one of them."""
    factors = [set(term) for term in solution.design.formula.terms]
    above = [t for t, own in enumerate(factors) if t not in terms and any(factors[tested] < own for tested in terms)]
    dropped, given = ([column for t in group for column in solution.term_columns[t]] for group in (terms, above))
    constraints, count = solution.weights.without(dropped, given)
    return Restriction(orthonormal(constraints), count)


def run_tests(solution: Solution, restrictions: Sequence[Restriction]) -> list[TermTest]:
    results = [TermTest(0, np.nan, np.nan, np.nan, np.nan)] * len(restrictions)
    by_model: dict[bytes, list[int]] = {}
    for position, restriction in enumerate(restrictions):
        if len(restriction.tested):
            by_model.setdefault(restriction.constraints[: restriction.given].tobytes(), []).append(position)
    for positions in by_model.values():
        constraints, given = restrictions[positions[0]]
        larger, theta = solution.optimum, whole_theta(solution)
        if given:
            larger = larger.within(constraints[:given])
            theta = _theta_at(solution, larger, larger.inverse.root)
        heights = larger.heights_within([restrictions[position].tested for position in positions])
        for position, height in zip(positions, heights, strict=True):
            results[position] = finish_test(solution, restrictions[position], larger, theta, height)
    return results


def whole_theta(solution: Solution) -> Estimates:
    """θ with its covariance."""
    return replace(solution.estimates, names=[], values=solution.optimum.theta, root=solution.optimum.inverse.root)


def finish_test(
    solution: Solution, restriction: Restriction, larger: Optimum, theta: Estimates, height: float
) -> TermTest:
    """Both tests, once the `height` of the restricted model is known. `theta` is that of the `larger` one."""
    count, df, ratio = len(restriction.tested), solution.covariance.df, max(0.0, 2 * (larger.height - height))
    wald = wald_of(solution, restriction)
    if theta.inflation is None:
        factor = bartlett_factor(solution, larger, restriction.tested)
        return TermTest(count, wald.statistic, wald.p_value, ratio, chi2_p(ratio / factor, count), factor)
    if _diverges(larger, restriction.tested):
        design_effects = _design_effects_under_null(solution, larger, restriction.tested)
    else:
        design_effects = _wald(theta, restriction.tested).design_effects
    p = np.nan if design_effects is None else rao_scott_p(ratio, design_effects, df)
    return TermTest(count, wald.statistic, wald.p_value, ratio, p)


def correction_notes(tests: Mapping[str, TermTest]) -> list[Caution]:
    names = listing(name for name, test in tests.items() if test.bartlett > 1)
    note = (
        f"The likelihood-ratio p-value has Bartlett's correction for {names}, since with so few rows per weight the "
        'usual one is too small. vcov="classical" gives the usual one.'
    )
    return [Caution(note)] if names else []


def wald_of(solution: Solution, restriction: Restriction) -> Wald:
    if not len(restriction.tested) or _diverges(solution.optimum, restriction.constraints):
        return _NO_WALD
    return _wald(whole_theta(solution), *restriction)


def _wald(theta: Estimates, constraints: Array, given: int = 0) -> Wald:
    return replace(theta, values=constraints @ theta.values, root=constraints @ theta.root).wald(given=given)


def _theta_at(solution: Solution, optimum: Optimum, root: Array) -> Estimates:
    """θ at a restricted optimum, with the solution's kind of covariance."""
    scores = scores_at(optimum.likelihood, optimum.theta)
    inflation = solution.covariance.inflation(scores, root)
    blind = blind_directions(solution.design, optimum, scores, root, inflation.lone)
    return replace(whole_theta(solution), values=optimum.theta, root=root, inflation=inflation.matrix, blind=blind)


def _diverges(optimum: Optimum, constraints: Array) -> bool:
    return optimum.cone is not None and bool(product(constraints, optimum.cone.null).any())


def _design_effects_under_null(solution: Solution, larger: Optimum, tested: Array) -> Array | None:
    """A diverging weight has no sandwich at the estimate. Under the null, the restricted fit gives the same one."""
    smaller = larger.within(tested)
    root = smaller.released(tested, larger.constraints)
    return None if root is None else _wald(_theta_at(solution, smaller, root), tested).design_effects
