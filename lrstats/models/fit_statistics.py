"""Statistics of a whole fit."""

import numpy as np

from lrstats.core.arrays import Array
from lrstats.core.matrix import join
from lrstats.models.discrimination import discrimination_in_passes
from lrstats.models.prediction import Forecaster
from lrstats.models.solution import Solution
from lrstats.models.term_tests import TermTest


def likelihood_statistics(solution: Solution, overall: TermTest) -> dict[str, float]:
    design, loglik = solution.design, solution.loglik
    null = solution.null_loglik() if solution.optimum.firth else loglik - overall.lr / 2
    # A survey's weighted likelihood is not the sample's, so the information criteria do not apply to it.
    deviance = -2 * loglik if design.options.sampling_weights is None else np.nan
    return {
        "n": design.size,
        "n_dropped": design.lost.to_missing,
        "loglik": loglik,
        "null_loglik": null,
        "lr": overall.lr,
        "lr_p": overall.lr_p,
        "aic": deviance + 2 * solution.parameters.size,
        "bic": deviance + np.log(design.size) * solution.parameters.size,
        "mcfadden_r2": 1 - loglik / null,
    }


def fit_statistics(solution: Solution, overall: TermTest) -> dict[str, float]:
    """With more than two classes, Tjur's R² and the AUC are means over each class against the rest."""
    forecaster, classes = Forecaster.of(solution), solution.parameters.family.classes
    first = int(classes == 2)
    if not solution.design.rows.resident:
        tjur, auc = discrimination_in_passes(solution.design, forecaster, range(first, classes))
        return {**likelihood_statistics(solution, overall), "tjur_r2": tjur, "auc": auc}
    pieces = solution.design.rows.collect(
        lambda rows: (forecaster.probabilities(rows.matrix, rows.offset)[0][first:], rows.y, rows.weights)
    )
    probabilities, y = (np.concatenate([piece[i] for piece in pieces], axis=-1) for i in range(2))
    weights = join([piece[2] for piece in pieces])
    found = [_discrimination(row, y == k, weights) for k, row in enumerate(probabilities, start=first)]
    tjur, auc = np.mean(found, axis=0)
    return {**likelihood_statistics(solution, overall), "tjur_r2": tjur, "auc": auc}


def _discrimination(probability: Array, is_event: Array, weights: Array | None) -> tuple[float, float]:
    """The gap in mean probability between events and the rest, and the share of pairs that are in the right order."""
    # Rows with the same predictors must tie, though BLAS may round them differently.
    values, cell = np.unique(np.round(probability, 13), return_inverse=True)
    events, others = (np.bincount(cell, side if weights is None else side * weights) for side in (is_event, ~is_event))
    events, others = events / events.sum(), others / others.sum()
    return float(values @ (events - others)), float(events @ (np.cumsum(others) - others / 2))
