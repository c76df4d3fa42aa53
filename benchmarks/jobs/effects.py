"""Effects, predictions, a study's changes and diagnostics, each from a model that is already fitted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline
from statsmodels.stats.outliers_influence import variance_inflation_factor

import lrstats as lr
from benchmarks import workloads
from benchmarks.harness import Race, job
from lrstats.models.diagnostics.curves import KNOT_SHARES


def _effects(data: pd.DataFrame, formula: str, reach: float, share: int = 1, model: str = "logit") -> Race:
    """The peer has one row in every `share`."""
    fit_model, sample = lr.logit if model == "logit" else lr.mlogit, data[::share]
    fit, theirs = fit_model(formula, data), getattr(smf, model)(formula, sample).fit(disp=0)

    def peer():
        found = theirs.get_margeff()
        return found.margeff, found.margeff_se

    def agree(_, found) -> None:
        table = fit_model(formula, sample).effects().tidy()
        assert_allclose(table[["estimate", "std_error"]].T, [np.ravel(part) for part in found], rtol=1e-4, atol=1e-8)

    return Race(lambda: fit.effects().tidy(), peer, "statsmodels get_margeff", agree, reach, share)


@job
def effects_dense() -> Race:
    return _effects(*workloads.dense(), reach=30, share=5)


@job
def effects_small() -> Race:
    return _effects(*workloads.dense(1_000, 8), reach=1)


@job
def effects_multinomial() -> Race:
    return _effects(*workloads.multinomial(), reach=30, share=200, model="mnlogit")


def _counterfactual(fit, data: pd.DataFrame, name: str, values) -> np.ndarray:
    """What people write by hand. It gives no errors."""
    return np.array([fit.predict(data.assign(**{name: value})).mean() for value in values])


@job
def effects_factors() -> Race:
    data, formula = workloads.factors(200_000)
    sample, levels = data[::20], data["race"].cat.categories
    fit, theirs = lr.logit(formula, data), smf.logit(formula, sample).fit(disp=0)

    def agree(_, found) -> None:
        assert_allclose(lr.logit(formula, sample).effects("race").tidy()["estimate"], found[1:] - found[0], rtol=1e-5)

    # Ours covers all 82 levels and five slopes; the peer, four levels on a twentieth of the rows.
    peer_scale = 20 * 82 / len(levels)
    name = "statsmodels predict for each level, no errors"
    return Race(fit.effects, lambda: _counterfactual(theirs, sample, "race", levels), name, agree, 30, peer_scale)


def _predictions(n: int, reach: float) -> Race:
    data, formula = workloads.dense(n, 10)
    formula, grid = f"{formula} + x0:x1", np.linspace(-2, 2, 10)
    fit, theirs = lr.logit(formula, data), smf.logit(formula, data).fit(disp=0)
    return Race(
        lambda: fit.predictions(at={"x0": grid}).tidy()["estimate"],
        lambda: _counterfactual(theirs, data, "x0", grid),
        "statsmodels predict for each value, no errors",
        assert_allclose,
        reach,
    )


@job
def effects_predictions_large() -> Race:
    return _predictions(200_000, 2)


@job
def effects_predictions_small() -> Race:
    return _predictions(1_000, 2)


def _changes(n: int, resamples: int) -> Race:
    data, _ = workloads.dense(n, 6)
    study = lr.study(data, outcome="y", focus="x0", controls=["x1", "x2", "x3", "x4", "x5"])

    def change(rows: pd.DataFrame) -> float:
        fits = [smf.logit(fit.formula, rows).fit(disp=0) for fit in study.models.values()]
        return np.diff([fit.params["x0"] * fit.model.pdf(fit.fittedvalues).mean() for fit in fits])[0]

    def agree(ours, theirs) -> None:
        assert np.abs(theirs - ours["estimate"][0]).max() < 5 * ours["std_error"][0]

    return Race(
        lambda: replace(study).changes().tidy(),  # A copy, because a study remembers its changes.
        lambda: np.array([change(data.sample(n, replace=True, random_state=seed)) for seed in range(resamples)]),
        "a statsmodels bootstrap of 200 resamples",
        agree,
        100,
        200 / resamples,
    )


@job
def effects_changes_large() -> Race:
    return _changes(200_000, 2)


@job
def effects_changes_small() -> Race:
    return _changes(1_000, 10)


def _diagnostics(n: int) -> Race:
    data, formula = workloads.dense(n, 10)
    fit, theirs = lr.logit(formula, data), smf.logit(formula, data).fit(disp=0)

    def bend(values: np.ndarray) -> float:
        knots = np.quantile(values, KNOT_SHARES, method="inverted_cdf")
        curves = CubicSpline(knots, np.eye(4)[:, 1:3], bc_type="natural")
        inside = values.clip(knots[0], knots[-1])
        return theirs.score_test(exog_extra=curves(inside) + curves(inside, 1) * (values - inside)[:, None])[0].item()

    def peer():
        x = theirs.model.exog
        inflation = [variance_inflation_factor(x, j) for j in range(1, x.shape[1])]
        return theirs.get_influence().hat_matrix_diag, [*map(bend, [*x.T[1:], x @ theirs.params])], inflation

    def agree(ours, found) -> None:
        assert_allclose(ours.influence["leverage"], found[0], rtol=1e-5)
        if n <= 20_000:  # Above that, the knots come from a sample.
            assert_allclose([*ours.linearity["statistic"], ours.calibration_test.statistic], found[1], rtol=1e-4)

    return Race(fit.diagnostics, peer, "statsmodels VIF, leverage and score tests of splines", agree, 2)


@job
def effects_diagnostics_large() -> Race:
    return _diagnostics(200_000)


@job
def effects_diagnostics_small() -> Race:
    return _diagnostics(1_000)


def _proportional_odds(n: int) -> Race:
    data, formula = workloads.multinomial(n, 6, 4)
    fit = lr.ologit(formula, data)

    def peer():
        return [smf.logit(formula, data.assign(y=(data.y > cut) * 1)).fit(disp=0) for cut in range(3)]

    def agree(ours, found) -> None:
        assert ours.df == (len(found) - 1) * (len(found[0].params) - 1)

    return Race(fit.proportional_odds_test, peer, "the statsmodels fits that Brant's test starts from", agree, 2)


@job
def effects_proportional_odds_large() -> Race:
    return _proportional_odds(200_000)


@job
def effects_proportional_odds_small() -> Race:
    return _proportional_odds(1_000)
