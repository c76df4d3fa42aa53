"""A study in words and tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lrstats.core.arrays import Array
from lrstats.core.errors import listing
from lrstats.core.labels import label
from lrstats.design.formula import Term, term_name
from lrstats.models.fit import Fit
from lrstats.models.printout import TEST_HEADER, cells_of_test, description, model_name
from lrstats.models.term_tests import TermTest
from lrstats.results.grid import Block, Grid
from lrstats.results.numbers import interval, number, p_equals

ALPHA = 0.05


class Step(NamedTuple):
    """One model: the terms that it adds, the positions of the focus among its weights, and the focus's test."""

    name: str
    added: Sequence[Term]
    fit: Fit
    weights: Array
    test: TermTest

    def odds_ratios(self) -> list[tuple[str, float, float, float]]:
        """The name, odds ratio and 95% bounds of each of the focus's weights."""
        table, names = self.fit.coefficients.columns(), self.fit.solution.estimates.names
        with np.errstate(over="ignore"):
            odds, low, high = (np.exp(table[column]) for column in ("estimate", "conf_low", "conf_high"))
        return [(names[j], odds[j], low[j], high[j]) for j in self.weights]


def blocks(steps: Sequence[Step]) -> list[Block]:
    solution = steps[-1].fit.solution
    question = f"{model_name(solution)}: is {_focus(steps)} associated with {solution.design.outcome.name}?"
    added = [f"{step.name}: adds {listing(map(term_name, step.added), most=12)}." for step in steps[1:]]
    return ["\n".join([question, *description(solution)]), _table(steps, added), verdict(steps)]


def verdict(steps: Sequence[Step]) -> str:
    first, last = steps[0], steps[-1]
    focus, outcome = _focus(steps), last.fit.solution.design.outcome.name
    verb = "are" if len(first.added) > 1 else "is"
    controls = listing(term_name(term) for step in steps[1:] for term in step.added)
    given = f" after controlling for {controls}" if controls else ""
    if np.isnan(last.test.lr_p):
        return f"Whether {focus} {verb} associated with {outcome}{given} cannot be tested with so few clusters."
    evidence = f"({_size(last)}likelihood-ratio {p_equals(last.test.lr_p)})"
    if last.test.lr_p >= ALPHA:
        alone = f", though there is without controls ({p_equals(first.test.lr_p)})" if first.test.lr_p < ALPHA else ""
        return f"There is no clear evidence that {focus} {verb} associated with {outcome}{given} {evidence}{alone}."
    signs = [np.sign(step.fit.solution.estimates.values[step.weights[0]]) for step in (first, last)]
    flipped = _has_one_size(last) and first.test.lr_p < ALPHA and signs[0] == -signs[1]
    reversal = "; without controls the association runs the other way" if flipped else ""
    return f"{focus} {verb} associated with {_direction(last)}{given} {evidence}{reversal}."


def _focus(steps: Sequence[Step]) -> str:
    return listing(map(term_name, steps[0].added))


def _is_moderated(step: Step) -> bool:
    """Whether a control shares a variable with the focus, so that the focus's own weights tell only part."""
    design, weights = step.fit.solution.design, step.fit.solution.weights
    own = {design.encoder.recipes[column].term for column in weights.columns[step.weights]}
    reads = [{name for factor in term for name in factor.node.columns} for term in design.formula.terms]
    return any(
        other & reads[t]
        for t in own
        for position, other in enumerate(reads)
        if position not in own and (len(design.formula.terms[t]) == 1)
    )


def _has_one_size(step: Step) -> bool:
    return len(step.weights) == 1 and not np.isnan(step.odds_ratios()[0][1]) and not _is_moderated(step)


def _size(step: Step) -> str:
    if not _has_one_size(step):
        return ""
    name, odds, low, high = step.odds_ratios()[0]
    bounds = "" if np.isnan(low) else f", 95% interval {number(low)} to {number(high)}"
    return f"odds ratio {number(odds)} for {name}{bounds}; "


def _direction(step: Step) -> str:
    design = step.fit.solution.design
    if not _has_one_size(step):
        return design.outcome.name
    way = "higher" if step.odds_ratios()[0][1] > 1 else "lower"
    if design.options.family == "ordinal":
        return f"{way} values of {design.outcome.name}"
    return f"{way} odds of {design.outcome.name} = {label(design.outcome.classes[1])}"


def _table(steps: Sequence[Step], footnotes: list[str]) -> Grid:
    rows, rules = [], []
    for step in steps:
        if rows and len(step.weights) > 1:
            rules.append(len(rows))
        tests = cells_of_test(step.test)
        for position, (name, odds, low, high) in enumerate(step.odds_ratios()):
            model = "" if position else step.name if step is steps[0] else f"+ {step.name}"
            bounds = "" if np.isnan(low) else interval(low, high)
            rows.append([model, name, number(odds), bounds, *([""] * len(tests) if position else tests)])
    if _is_moderated(steps[-1]):
        footnotes = [
            *footnotes,
            "The controls involve the focus, so its odds ratios hold only where those terms are zero.",
        ]
    header = ["Model", "Term", "Odds ratio", "95% interval", *TEST_HEADER]
    return Grid(header, rows, labels=2, rules=rules, footnotes=footnotes)
