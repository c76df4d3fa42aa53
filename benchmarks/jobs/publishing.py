"""Tables, plots and reports, from the data to the file. The peers are statsmodels, pandas and matplotlib by hand."""

import io
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from statsmodels.iolib.summary2 import summary_col

import lrstats as lr
from benchmarks.harness import Race, job

FORMULAS = ["y ~ x", "y ~ x + age + region"]


def _people(n: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=n), "age": rng.normal(45, 12, n), "region": rng.choice([*"abcdef"], n)})
    return data.assign(y=(0.4 * data.x + 0.02 * (data.age - 45) + rng.logistic(size=n) > 0).astype(int))


def _study(data: pd.DataFrame):
    return lr.study(data, outcome="y", focus="x", controls=["age", "region"])


def _forest(fit) -> bytes:
    odds, bounds = np.exp(fit.params[1:]), np.exp(fit.conf_int()[1:])
    figure, image = Figure((6.5, 3.1), layout="constrained"), io.BytesIO()
    axes = figure.subplots()
    axes.errorbar(odds, odds.index, xerr=[odds - bounds[0], bounds[1] - odds], fmt="o")
    axes.set(xscale="log", xlabel="Odds ratio")
    figure.savefig(image, dpi=200)
    return image.getvalue()


def _has_the_weight(ours: str, theirs) -> None:
    assert f"{np.exp(theirs.params['x']):.3f}" in re.sub(r"base64,[^\"]*", "", ours)


def _table(n: int) -> Race:
    data = _people(n)

    def by_hand():
        fits = [smf.logit(formula, data).fit(disp=0) for formula in FORMULAS]
        summary_col(fits).as_latex()
        return fits[-1]

    return Race(lambda: _study(data).table().to_latex(), by_hand, "statsmodels summary_col", _has_the_weight)


def _plot(n: int) -> Race:
    data = _people(n)

    def ours():
        fit = lr.logit(FORMULAS[-1], data)
        fit.plot().png()
        return fit.coef["x"]

    def by_hand():
        fit = smf.logit(FORMULAS[-1], data).fit(disp=0)
        _forest(fit)
        return fit.params["x"]

    return Race(ours, by_hand, "statsmodels, matplotlib", lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-6))


def _report(n: int) -> Race:
    """The peer does less: it has no effects, predictions or diagnostics, and draws one figure three times."""
    data = _people(n)

    def ours():
        with tempfile.TemporaryDirectory() as folder:
            _study(data).report(Path(folder) / "report.html")
            return (Path(folder) / "report.html").read_text("utf-8")

    def by_hand():
        fits = [smf.logit(formula, data).fit(disp=0) for formula in FORMULAS]
        summary_col(fits).as_html()
        data.groupby("y")[["x", "age"]].agg(["mean", "std"]).to_html()
        pd.crosstab(data.region, data.y).to_html()
        for _ in range(3):
            _forest(fits[-1])
        return fits[-1]

    return Race(ours, by_hand, "statsmodels, pandas, matplotlib", _has_the_weight)


@job
def publish_table_small() -> Race:
    return _table(2_000)


@job
def publish_table_large() -> Race:
    return _table(300_000)


@job
def publish_plot_small() -> Race:
    return _plot(2_000)


@job
def publish_plot_large() -> Race:
    return _plot(300_000)


@job
def publish_report_small() -> Race:
    return _report(2_000)


@job
def publish_report_large() -> Race:
    return _report(300_000)
