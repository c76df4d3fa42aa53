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
        larger, inflation = solution.optimum, solution.inflation.matrix
        if given:
            larger = larger.within(constraints[:given])
            inflation = solution.covariance.inflation(
                scores_at(larger.likelihood, larger.theta), larger.inverse.root
            ).matrix
        heights = larger.heights_within([restrictions[position].tested for position in positions])
        for position, height in zip(positions, heights, strict=True):
            results[position] = finish_test(solution, restrictions[position], larger, inflation, height)
    return results


def finish_test(
    solution: Solution, restriction: Restriction, larger: Optimum, inflation: Array | None, height: float
) -> TermTest:
    """Both tests, once the `height` of the restricted model is known."""
    count, df, ratio = len(restriction.tested), solution.covariance.df, max(0.0, 2 * (larger.height - height))
    wald = wald_of(solution, restriction)
    if inflation is None:
        factor = bartlett_factor(solution, larger, restriction.tested)
        return TermTest(count, wald.statistic, wald.p_value, ratio, chi2_p(ratio / factor, count), factor)
    if _rests_on_one_cluster(solution, restriction):
        design_effects = None
    elif _diverges(larger, restriction.tested):
        design_effects = _design_effects_under_null(solution, larger, restriction.tested)
    else:
        design_effects = _wald(solution, larger, inflation, Restriction(restriction.tested)).design_effects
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
    if _rests_on_one_cluster(solution, restriction):
        return _NO_WALD
    return _wald(solution, solution.optimum, solution.inflation.matrix, restriction)


def _wald(solution: Solution, optimum: Optimum, inflation: Array | None, restriction: Restriction) -> Wald:
    rows = restriction.constraints
    tested = replace(
        solution.estimates, values=rows @ optimum.theta, root=rows @ optimum.inverse.root, inflation=inflation
    )
    return tested.wald(given=restriction.given)


def _rests_on_one_cluster(solution: Solution, restriction: Restriction) -> bool:
    return not solution.is_conventional and bool((np.abs(restriction.tested[:, solution.lone]) > 1e-9).any())


def _diverges(optimum: Optimum, constraints: Array) -> bool:
    return optimum.cone is not None and bool(product(constraints, optimum.cone.null).any())


def _design_effects_under_null(solution: Solution, larger: Optimum, tested: Array) -> Array | None:
    """A diverging weight has no sandwich at the estimate. Under the null, the restricted fit gives the same one."""
    smaller = larger.within(tested)
    root = smaller.released(tested, larger.constraints)
    if root is None:
        return None
    inflation = solution.covariance.inflation(scores_at(smaller.likelihood, smaller.theta), root).matrix
    return Estimates([], np.zeros(len(tested)), tested @ root, inflation, solution.covariance.df).wald().design_effects
