"""What must not change a result."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import example, given
from hypothesis import strategies as st

import lrstats as lr
from benchmarks import workloads
from lrstats.design import design
from tests.synthetic import FITS, assert_close, assert_same_fit, people

FRAME = people()
OPTIONS = [
    {},
    {"vcov": "HC3"},
    {"cluster": "school"},
    {"cluster": ["school", "town"]},
    {"sampling_weights": "weight", "strata": "h"},
]
families, options = st.sampled_from(list(FITS)), st.sampled_from(OPTIONS)


@given(families, options, st.integers(0, 1000))
def test_row_order(outcome, options, seed):
    fits = [
        FITS[outcome](f"{outcome} ~ x * g + bs(z, df=4)", f, **options)
        for f in (FRAME, FRAME.sample(frac=1, random_state=seed))
    ]
    assert_same_fit(*fits)


@given(families, options, st.integers(-30, 30), st.integers(-(2**40), 2**40))
@example("y", {}, 0, 2**40)
def test_units_and_origin(outcome, options, exponent, origin):
    unit = 2.0**exponent
    moved = FRAME.assign(count=(FRAME["count"] + FRAME.town + origin) * unit)
    plain = FRAME.assign(count=FRAME["count"] + FRAME.town)
    fit, wanted = (FITS[outcome](f"{outcome} ~ x + count", frame, **options) for frame in (moved, plain))
    slopes = fit.tidy().term.to_numpy() == "count"
    assert_close(fit.coef[slopes] * unit, wanted.coef[slopes], rtol=1e-6)
    assert_close(fit.se[slopes] * unit, wanted.se[slopes], rtol=1e-6)
    assert_close(fit.tests(), wanted.tests(), rtol=1e-6)


@pytest.mark.parametrize("outcome", FITS)
@pytest.mark.parametrize("origin", [2010, 1.7e9])
@pytest.mark.parametrize(
    ("terms", "last"),
    [
        ("t + I(t^2) + I(t^3) + I(t^4)", "I(t ** 4)"),
        ("poly(t, 3, raw=True)", "poly(t, 3, raw=True)"),
        ("g * (t + I(t * t))", "g:I(t * t)"),
        ("x * t", "x:t"),
        ("g / t", "g:t"),
        ("ns(t, df=3)", "ns(t, df=3)"),
    ],
)
def test_powers_and_products_of_a_year_or_a_timestamp(outcome, origin, terms, last):
    fit, wanted = (FITS[outcome](f"{outcome} ~ {terms}", FRAME.assign(t=FRAME.school + start)) for start in (origin, 0))
    assert_close(fit.loglik, wanted.loglik)
    assert_close(fit.tests().loc[last], wanted.tests().loc[last], rtol=1e-6)
    assert_close(fit.predict(interval=True), wanted.predict(interval=True), rtol=1e-6)
    assert_close(fit.glance(), wanted.glance(), rtol=1e-6)


def test_powers_of_a_year_made_by_hand():
    frame = FRAME.assign(**{f"t{k}": (FRAME.school + 2010.0) ** k for k in (1, 2, 3)})
    fit, wanted = lr.logit("y ~ t1 + t2 + t3", frame), lr.logit("y ~ school + I(school^2) + I(school^3)", frame)
    assert_close([fit.coef.iloc[-1], fit.se.iloc[-1]], [wanted.coef.iloc[-1], wanted.se.iloc[-1]], rtol=1e-6)
    assert_close(
        fit.wald_test("t1, t2, t3").statistic, wanted.wald_test("school, I(school^2), I(school^3)").statistic, 1e-5
    )


@pytest.mark.parametrize("outcome", FITS)
@pytest.mark.parametrize("options", OPTIONS)
def test_factors_as_codes_or_as_dummies(outcome, options, monkeypatch):
    formula = f"{outcome} ~ g * x + C(count) * h"
    dummies = FITS[outcome](formula, FRAME, **options)
    monkeypatch.setattr(design, "_SMALL_CELLS", 0)
    codes = FITS[outcome](formula, FRAME, **options)
    assert_same_fit(codes, dummies)
    assert_close(codes.predict(interval=True), dummies.predict(interval=True))


@pytest.mark.parametrize("outcome", FITS)
def test_the_number_of_threads(outcome, monkeypatch):
    frame, found = people(70_000), []
    for threads in ("1", "3"):
        monkeypatch.setenv("LRSTATS_THREADS", threads)
        found.append(FITS[outcome](f"{outcome} ~ x + g", frame, cluster="school").tidy())
    pd.testing.assert_frame_equal(*found, check_exact=True)


@pytest.mark.parametrize("order", ["y", "g", "x"])
def test_a_large_sorted_table_with_a_rare_level_matches_statsmodels(order):
    frame = people(70_000).sort_values(order, ignore_index=True)
    frame.loc[[100, 30_020, 69_990, 69_995], ["h", "y"]] = [["rare", 0], ["rare", 1], ["rare", 1], ["rare", 0]]
    for formula in ("y ~ x + g", "y ~ x + g + h"):
        fit, wanted = lr.logit(formula, frame), sm.Logit.from_formula(formula, frame).fit(disp=0)
        assert_close(fit.coef[wanted.params.index], wanted.params, rtol=1e-8)
        assert_close(fit.se[wanted.params.index], wanted.bse, rtol=1e-7)


@pytest.mark.parametrize("workload", [workloads.dense, workloads.factors])
def test_a_fit_adds_one_copy_of_the_numbers_and_some_vectors(workload):
    frame, formula = workload(400_000)
    frame.loc[::50, "x0"] = np.nan
    lr.logit(formula, frame[:5000])
    tracemalloc.start()
    lr.logit(formula, frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(frame) * (frame.select_dtypes("float").shape[1] + 8)
