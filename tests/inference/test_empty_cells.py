"""The ratio test of a small level that has no events."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, chi2

import lrstats as lr


def table(rows, events=0):
    """A level of so many rows, beside 20,000 in which one in ten is an event."""
    frame = pd.DataFrame({"x": [0, 0, 1, 1], "y": [1, 0, 1, 0], "n": [2000, 18_000, events, rows - events]})
    return frame.loc[frame.index.repeat(frame.n)].reset_index(drop=True)


@pytest.mark.parametrize("rows", [12, 20, 30, 45])
def test_the_p_value_is_the_exact_mid_p(rows):
    with pytest.warns(lr.StatisticalWarning, match="empty-cell correction for x"):
        found = lr.logit("y ~ x", table(rows)).tests().loc["x"]
    assert found.lr_p == pytest.approx(binom.pmf(0, rows, 0.1), rel=0.01) and found.df == 1


def test_glance_names_the_correction():
    fit = lr.logit("y ~ x", table(20))
    with pytest.warns(lr.StatisticalWarning, match="empty-cell correction for all terms"):
        fit.glance()


def test_the_command_names_the_correction(cli, tmp_path):
    table(20).to_csv(path := tmp_path / "rows.csv", index=False)
    assert "empty-cell correction for x" in cli("fit", str(path), "y ~ x", "--tests").err


@pytest.mark.parametrize(("rows", "vcov"), [(5, None), (80, None), (20, "classical")])
def test_elsewhere_and_by_name_the_test_is_the_usual_one(rows, vcov):
    found = lr.logit("y ~ x", table(rows), vcov=vcov).tests().loc["x"]
    assert found.lr_p == pytest.approx(chi2.sf(found.lr, 1))


def test_the_level_holds_by_enumeration():
    rejected = [lr.logit("y ~ x", table(20, k)).tests().lr_p["x"] < 0.05 for k in range(12)]
    assert binom.pmf(range(12), 20, 0.1) @ rejected < 0.05 < binom.pmf(0, 20, 0.1)


@pytest.mark.parametrize("options", [{"vcov": "robust"}, {"cluster": "town"}, {"sampling_weights": "w"}])
def test_a_sandwich_does_not_make_a_few_rows_without_events_significant(options):
    frame = table(5).assign(town=lambda d: d.index % 700, w=lambda d: np.where(d.x, 6.0, 1.0))
    found = lr.logit("y ~ x", frame, **options).tests().loc["x"]
    assert found.lr_p == pytest.approx(chi2.sf(-2 * 5 * np.log(0.9), 1 + ("sampling_weights" in options)), rel=0.02)
