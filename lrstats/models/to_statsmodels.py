"""Hand a model to statsmodels."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lrstats.core.errors import DataError
from lrstats.core.imports import importing
from lrstats.core.matrix import join
from lrstats.models.solution import Solution


def model_frames(solution: Solution) -> tuple[pd.Series, pd.DataFrame, Any, Any]:
    """The outcome, the columns that have weights, the rows' weights and the offset."""
    design, family = solution.design, solution.design.options.family
    if solution.optimum.firth or solution.optimum.cone is not None:
        raise DataError("statsmodels has no Firth fit and no infinite weights. Merge the sparse levels and fit again.")
    if design.places is None:
        raise DataError("statsmodels needs the rows in memory. Load the data with lr.read and fit again.")
    if family != "binary" and design.options.sampling_weights is not None:
        raise DataError(f"statsmodels has no {family} model with sampling weights.")
    encoder = replace(design.encoder, origins={})
    chunks = design.rows.collect(
        lambda rows: (encoder.matrix(rows.variables).to_array().T, rows.y, rows.weights, rows.offset)
    )
    matrix, y, weights, offset = (join(parts) for parts in zip(*chunks, strict=True))
    index, kept = design.places
    index = index if kept is None else index[kept]
    exog = pd.DataFrame(matrix, index, design.names).iloc[:, solution.basis.kept]
    return pd.Series(y, index, dtype=int, name=design.outcome.name), exog, weights, offset


def to_statsmodels(solution: Solution) -> Any:
    """statsmodels builds its result at these weights, without the collinear columns, and takes this covariance."""
    estimates, family = solution.estimates, solution.design.options.family
    endog, exog, weights, offset = model_frames(solution)
    estimated = solution.weights.estimated
    values, covariance = estimates.values[estimated], estimates.covariance[np.ix_(estimated, estimated)]
    if family != "binary" and weights is not None:
        repeated = np.repeat(np.arange(len(endog)), weights.astype(int))
        endog, exog, offset = endog.iloc[repeated], exog.iloc[repeated], None if offset is None else offset[repeated]
        weights = None
    model = _model(family, endog, exog, weights, offset)
    if family == "ordinal":  # Its parameters are the first cut point and the logs of the gaps.
        later = np.arange(exog.shape[1], len(values))
        gaps, jacobian = values[later] - values[later - 1], np.eye(len(values))
        jacobian[later, later], jacobian[later, later - 1], values[later] = 1 / gaps, -1 / gaps, np.log(gaps)
        covariance = jacobian @ covariance @ jacobian.T
    result = model.fit(
        start_params=values, method="bfgs", maxiter=0, disp=False, skip_hessian=True, warn_convergence=False
    )
    result._results.mle_retvals["converged"] = True
    adopt_covariance(result._results, solution, covariance)
    return result


def adopt_covariance(inner: Any, solution: Solution, covariance: Any) -> None:
    """Give an unwrapped statsmodels result this covariance and its reference distribution."""
    inner.normalized_cov_params = inner.cov_params_default = covariance
    if solution.covariance.is_sandwich:
        inner.cov_type, inner.cov_kwds = solution.covariance.method, {"description": "The covariance is from lrstats."}
    if solution.estimates.df != np.inf:
        inner.use_t, inner.df_resid_inference = True, solution.estimates.df


def _model(family: str, endog: pd.Series, exog: pd.DataFrame, weights: Any, offset: Any) -> Any:
    with importing():
        import statsmodels.api as sm
        from statsmodels.miscmodels.ordinal_model import OrderedModel

    if family == "multinomial":
        return sm.MNLogit(endog, exog)
    if family == "ordinal":
        return OrderedModel(endog, exog.iloc[:, 1:], offset=offset, distr="logit", hasconst=False)
    if weights is None:
        return sm.Logit(endog, exog, offset=offset)
    return sm.GLM(endog, exog, family=sm.families.Binomial(), offset=offset, freq_weights=weights)
