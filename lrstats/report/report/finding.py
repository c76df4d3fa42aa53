"""What a study or a fit found, in plain words. Every claim rests on a likelihood-ratio test."""

from collections.abc import Iterator, Sequence

import numpy as np

from lrstats.core.errors import listing
from lrstats.core.labels import label
from lrstats.design.formula import term_name
from lrstats.models.effects.plan import SLOPE
from lrstats.models.fit import Fit
from lrstats.models.term_tests import TermTest
from lrstats.report import wording
from lrstats.report.naming import Names
from lrstats.results.numbers import number
from lrstats.studies.printout import ALPHA, Step, _has_one_size

NO_CAUSE = "These are associations. On their own they do not show what would happen if a variable were changed."
_MOST_TOLD = 4


def of_study(steps: Sequence[Step], names: Names) -> list[str]:
    first, last = steps[0], steps[-1]
    solution = last.fit.solution
    controls = listing(names.term(term) for step in steps[1:] for term in step.added)
    claim = f"{listing(map(names.term, first.added))} {'are' if len(first.added) > 1 else 'is'} associated with "
    claim += names.outcome(solution.design) + f" after controlling for {controls}" * bool(controls)
    if np.isnan(last.test.lr_p):
        return [f"Whether {claim} cannot be tested: the clusters hold too little information."]
    is_clear = last.test.lr_p < ALPHA
    doubt = "" if is_clear else "There is no clear evidence that "
    verdict = [f"{doubt}{claim} ({wording.ratio_test(solution)}, {_evidence(last.test)})."]
    if not is_clear:
        verdict += [f"Without controls there is ({_p(first.test.lr_p)})."] * (first.test.lr_p < ALPHA)
    elif controls and first.test.lr_p >= ALPHA:
        verdict.append(f"Without controls there is no clear evidence of it ({_p(first.test.lr_p)}).")
    elif controls and _has_one_size(last) and (first.odds_ratios()[0][1] > 1) != (last.odds_ratios()[0][1] > 1):
        verdict.append("Without controls the association runs the other way.")
    sizes = list(_effects(steps, names))
    if _has_one_size(last):
        sizes.append(f"The odds ratio is {_odds(*last.odds_ratios()[0][1:])}.")
    closing = NO_CAUSE if is_clear else "That is no proof of no association: the intervals show what remains plausible."
    return [paragraph for paragraph in (" ".join(verdict), " ".join(sizes), closing) if paragraph]


def _effects(steps: Sequence[Step], names: Names) -> Iterator[str]:
    design, table = steps[-1].fit.solution.design, steps[-1].effects.tidy()
    if len(table) > _MOST_TOLD:
        return
    for effect, alone in zip(table.itertuples(), steps[0].effects.estimates.values, strict=True):
        if np.isnan(effect.estimate):
            continue
        event = f"{names.outcome(design)} = {label(getattr(effect, 'outcome', design.outcome.classes[1]))}"
        sign, term = -1 if effect.estimate < 0 else 1, names(effect.term)
        low, high = sorted([sign * effect.conf_low, sign * effect.conf_high])
        where = f"per unit of {term}" if effect.contrast == SLOPE else f"for {term}: {effect.contrast}"
        if effect.contrast.count(" - ") == 1:
            where = f"when {term} is {effect.contrast.replace(' - ', ' than when it is ')}"
        asides = [f"95% interval {_points(low)} to {_points(high)}"] * bool(np.isfinite(low))
        if len(steps) > 1 and np.isfinite(alone):
            asides.append(f"{_points(abs(alone))} {'lower' if alone < 0 else 'higher'} without controls")
        size = f"{_points(abs(effect.estimate))} percentage points {'lower' if sign < 0 else 'higher'}"
        yield (
            f"On average, the probability of {event} is {size} {where}" + f" ({'; '.join(asides)})" * bool(asides) + "."
        )


def of_fit(fit: Fit, names: Names) -> list[str]:
    solution, tests = fit.solution, fit._term_tests
    design, outcome = solution.design, names.outcome(solution.design)
    terms = {term_name(term): (position, term) for position, term in enumerate(design.formula.terms) if term}
    if not terms:
        return [f"The model has no predictors, so it describes only how common each value of {outcome} is."]
    clear = sorted((name for name, test in tests.items() if test.lr_p < ALPHA), key=lambda name: tests[name].lr_p)
    unclear = [name for name, test in tests.items() if test.lr_p >= ALPHA]
    untested = [name for name, test in tests.items() if np.isnan(test.lr_p)]

    def listed(which: list[str], last: str = "and") -> str:
        return listing((names.term(terms[name][1]) for name in which), most=12, last=last)

    given = ", given the other terms" * (len(terms) > 1)
    given += f", within groups of {names(design.options.groups)}" if design.options.groups else ""
    verdict = []
    if clear:
        basis = f"{wording.ratio_test(solution)}, {_evidence(tests[clear[0]]) if len(clear) == 1 else 'each p < 0.05'}"
        verdict.append(
            f"{listed(clear)} {'are' if len(clear) > 1 else 'is'} associated with {outcome}{given} ({basis})."
        )
    if unclear:
        subject = f"of that for {listed(unclear, 'or')}"
        subject = subject if clear else f"that {listed(unclear, 'or')} is associated with {outcome}{given}"
        verdict.append(f"There is no clear evidence {subject}.")
    verdict += [f"{listed(untested)} could not be tested."] * bool(untested)
    # One odds ratio tells a term's whole story only if no other term shares its variables.
    reads = {name: {column for factor in term for column in factor.node.columns} for name, (_, term) in terms.items()}
    table, sizes = fit.tidy(odds=True), []
    for name in clear:
        own = np.flatnonzero(np.isin(solution.weights.columns, solution.term_columns[terms[name][0]]))
        if len(own) == 1 and not any(reads[name] & read for other, read in reads.items() if other != name):
            row, column = table.iloc[own[0]], solution.weights.columns[own[0]]
            is_slope = design.encoder.recipes[column].numbers and (
                name not in design.summaries or design.summaries[name].values != (0.0, 1.0)
            )
            what = f"{'per unit of' if is_slope else 'for'} {names.weight(design, column, versus=True)}"
            if np.isfinite(row["conf_low"]) and design.has_intercept:
                sizes.append(f"{_odds(row['estimate'], row['conf_low'], row['conf_high'])} {what}")
    of = f"a higher {outcome}" if design.options.family == "ordinal" else names.event(design)
    told = f"The odds ratio of {of} is {listing(sizes[:_MOST_TOLD])}." * bool(sizes)
    return [paragraph for paragraph in (" ".join(verdict), told, NO_CAUSE * bool(clear)) if paragraph]


def _evidence(test: TermTest) -> str:
    return f"χ²({test.df}) = {test.lr:,.2f}, {_p(test.lr_p)}"


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _points(change: float) -> str:
    return number(100 * change, 1 if abs(change) >= 0.01 else 2).replace("-", "−")


def _odds(odds: float, low: float, high: float) -> str:
    if np.isnan(low):
        return "not finite, because some rows are predicted perfectly"
    return f"{number(odds)} (95% interval {number(low)} to {number(high)})"
