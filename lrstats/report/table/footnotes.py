"""What a regression table must say to be read on its own."""

from collections.abc import Callable, Sequence

from lrstats.core.errors import counted, listing
from lrstats.models.solution import Solution
from lrstats.report import wording
from lrstats.report.table.cells import DIVERGES, NO_ESTIMATE, REFERENCE
from lrstats.report.table.plan import Plan


def footnotes(plan: Plan, cells: Sequence[str], spread: bool) -> list[str]:
    """`cells` are those of the weights, so that only the marks in use are explained."""
    style, names = plan.style, plan.names

    def said(sentence: Callable[[Solution], str]) -> list[str]:
        """Once if it holds for all the models, and otherwise with those that it holds for."""
        models: dict[str, list[str]] = {}
        for name, fit in plan.models.items():
            models.setdefault(sentence(fit.solution), []).append(name)
        prefix = len(models) > 1
        return [f"{listing(which, most=50)}: " * prefix + text for text, which in models.items() if text]

    def estimates(solution: Solution) -> str:
        if style.has_intervals:
            kind = f"{100 * style.level:g}% {wording.interval_kind(solution, style.interval)} intervals in brackets"
        else:
            kind = f"{'delta-method ' * style.odds}standard errors in parentheses"
        return f"{'Odds ratios' if style.odds else 'Weights (log odds)'}, with {kind}."

    def inference(solution: Solution) -> str:
        sentence = f"Standard errors are {wording.errors(solution, names)}."
        if solution.optimum.firth:
            return f"{sentence} Tests are penalised likelihood-ratio (LR) tests."
        if spread or style.stars:
            sentence += " The weights' p-values are Wald's."
        adjusted = ", with a Rao–Scott p-value" * solution.covariance.is_sandwich
        return sentence + f" LR: likelihood ratio{adjusted}." * style.tests

    first = said(lambda s: f"{wording.capitalised(wording.model(s))} of {wording.outcome(s, names)}.")
    first += [*said(estimates), *said(inference), *said(lambda solution: _rows(solution, plan))]
    tests = zip(plan.models, plan.tests if style.tests else (), strict=False)
    if corrected := [name for name, test in tests if test.bartlett > 1]:
        where = f" in {listing(corrected, most=50)}" * (len(plan.models) > 1)
        first.append(f"The LR p-value has Bartlett's correction{where}.")
    blocks = [
        f"{name}: {listing((names.term(plan.terms[key]) for key in keys), most=40)}."
        for name, keys in plan.blocks.items()
    ]
    if plan.moderators:
        blocks.append("The controls involve the focus, so its own estimates hold only where those terms are zero.")
    marks = {
        f"{REFERENCE}: reference level.": REFERENCE in cells,
        f"{NO_ESTIMATE} Not estimable: empty, or collinear with other terms.": NO_ESTIMATE in cells,
        f"{DIVERGES} No finite estimate: the term predicts some rows perfectly.": any(DIVERGES in c for c in cells),
        "* p < 0.05, ** p < 0.01, *** p < 0.001.": style.stars,
    }
    return [" ".join(line) for line in (first, blocks, [text for text, used in marks.items() if used]) if line]


def _rows(solution: Solution, plan: Plan) -> str:
    options, lost = solution.design.options, solution.design.lost
    sentences = [f"Rows with {options.subset}."] if options.subset else []
    sentences += [f"Offset: {plan.names(options.offset)}."] if options.offset else []
    sentences += [f"Frequency weights: {plan.names(options.freq_weights)}."] if options.freq_weights else []
    sentences += [f"{counted(lost.to_missing, 'row')} with missing values left out."] if lost.to_missing else []
    return " ".join(sentences)
