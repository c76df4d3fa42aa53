"""Phrases about a model that footnotes, captions and methods paragraphs share."""

from lrstats.core.errors import counted, listing
from lrstats.core.labels import label
from lrstats.inference.distributions import joint_f_holds
from lrstats.models.solution import Solution
from lrstats.models.term_tests import TermTest
from lrstats.report.naming import Names

_MODELS = {
    "binary": "logistic regression",
    "multinomial": "multinomial logistic regression",
    "ordinal": "ordinal (proportional-odds) logistic regression",
}


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def matched_on(solution: Solution) -> str | None:
    """The column of a conditional model's groups."""
    return solution.design.options.groups


def model(solution: Solution) -> str:
    if solution.optimum.firth:
        return "Firth's penalised logistic regression"
    return "conditional logistic regression" if matched_on(solution) else _MODELS[solution.design.options.family]


def outcome(solution: Solution, names: Names) -> str:
    """What is modelled, to follow "regression of"."""
    design = solution.design
    classes = [label(level) for level in design.outcome.classes]
    if design.options.family == "multinomial":
        return f"{names.outcome(design)}, each class against {classes[0]}"
    if design.options.family == "ordinal":
        return f"{names.outcome(design)} ({' < '.join(classes)})"
    within = f", within groups of {names(groups)}" if (groups := matched_on(solution)) else ""
    return f"{names.event(design)} (against {classes[0]}){within}"


def odds_of(solution: Solution, names: Names) -> str:
    """To follow "the odds ratio of"."""
    design, outcome = solution.design, names.outcome(solution.design)
    of = {"binary": names.event(design), "ordinal": f"a higher value of {outcome}", "multinomial": outcome}
    return of[design.options.family]


def contrast(solution: Solution, weight: int) -> str:
    """The two classes that a multinomial weight compares. Other weights have none."""
    classes, base = solution.weights.classes, solution.design.outcome.classes[0]
    return "" if classes is None else f"{label(classes[weight])} vs {label(base)}"


def errors(solution: Solution, names: Names) -> str:
    """The covariance, to follow "standard errors are"."""
    covariance, options = solution.covariance, solution.design.options
    method, survey = covariance.method, covariance.groups.survey
    if not covariance.is_sandwich:
        return "classical (model-based)"
    if survey is not None:
        parts = [f"sampling weights {names(options.sampling_weights)}"] if options.sampling_weights else []
        if options.strata:
            parts.append(f"{counted(len(survey.units), 'stratum', 'strata')} of {names(options.strata)}")
        if options.cluster:
            parts.append(f"{counted(survey.units_used, 'sampling unit')} of {names(options.cluster[0])}")
        how = "linearised jackknife" if method == "jackknife" else "Taylor linearisation"
        return f"design-based ({how}), with {listing(parts)}"
    if not options.cluster:
        units = f", with each group of {names(options.groups)} as a unit" if options.groups else ""
        return f"robust ({'HC0 × n/(n − 1)' if method == 'robust' else method}){units}"
    counts = zip(options.cluster, covariance.groups.counts, strict=False)
    by = listing(f"{names(name)} ({counted(count, 'cluster')})" for name, count in counts)
    return f"clustered by {by}, using the {'linearised jackknife' if method == 'jackknife' else 'CR1 sandwich'}"


def ratio_test(solution: Solution) -> str:
    kind = "penalised " if solution.optimum.firth else "Rao–Scott " if solution.covariance.is_sandwich else ""
    return f"{kind}likelihood-ratio test"


def has_working_wald(solution: Solution, test: TermTest) -> bool:
    """Whether few clusters gave this joint Wald test Rao and Scott's p-value."""
    tested = test.wald_p == test.wald_p
    return tested and not solution.is_conventional and not joint_f_holds(test.df, solution.covariance.df)


def interactions(solution: Solution) -> str:
    """What a reader must know of the weights of variables that also enter an interaction."""
    terms = [set(term) for term in solution.design.formula.terms if term]
    if not any(part < whole for whole in terms if len(whole) > 1 for part in terms):
        return ""
    return "The estimate for a term within an interaction holds where its partners are zero or at their reference."


def interval_kind(solution: Solution, interval: str | None = None) -> str:
    if interval == "wald" or not (interval or solution.optimum.firth):
        return "Wald"
    return "profile penalised-likelihood" if solution.optimum.firth else "profile-likelihood"


def journal_p(p: float) -> str:
    return "—" if p != p else "<0.001" if p < 0.001 else f"{p:.3f}"
