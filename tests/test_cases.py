"""Small inputs that trip other tools. cases/cases.json has the right result for each."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lrstats as lr

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text())
PREPARATIONS = {
    "unused_east": lambda data: data.assign(g=pd.Categorical(data.g, ["east", "north", "south", "west"])),
    "int8_age": lambda data: data.astype({"age": "int8"}),
    "dup_index": lambda data: data.set_axis(data.wave_row.to_numpy()),
    "factor_y": lambda data: data.astype({"y": "category"}),
    None: lambda data: data,
}


def load(case):
    path, prepare = FOLDER / case.get("file", case["name"] + ".csv"), case.get("prepare")
    if prepare == "read":
        return lr.read(path)
    if prepare == "numpy_nullable":
        return pd.read_csv(path, dtype_backend=prepare)
    return PREPARATIONS[prepare](pd.read_csv(path))


def spelled(name):
    return (":".join(name) if isinstance(name, tuple) else name).replace(" ", "").replace("^", "**")


def assert_has(series, wanted, rtol=1e-6):
    found = {spelled(name): value for name, value in series.items()}
    for name, value in wanted.items():
        assert found[spelled(name)] == pytest.approx(value, rel=rtol, abs=0 if value else 1e-9, nan_ok=True), name


def assert_mentions(text, words):
    assert [word for word in words if not re.search(rf"\b{re.escape(word)}\b", str(text), re.IGNORECASE)] == []


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    data, expect = load(case), case["expect"]
    untouched = data.copy(deep=True)
    if "ranking" in expect:
        table = lr.rank_features(data[case["formula"][4:].split(" + ")], data.y).tidy().set_index("feature")
        for measure, wanted in expect["ranking"].items():
            assert_has(table[measure], wanted)
        return

    def fit_with(formula=case["formula"], **options):
        return getattr(lr, case.get("model", "logit"))(formula, data, **case.get("options", {}), **options)

    if "firth_coef" in expect:
        assert_has(fit_with(firth=True).coef, expect["firth_coef"], rtol=1e-5)
    if "refuses" in expect:
        with pytest.raises(getattr(lr, expect.get("error", "DataError"))) as refusal:
            fit_with()
        assert_mentions(refusal.value, expect["refuses"])
        return
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", lr.StatisticalWarning)
        fit = fit_with()
    pd.testing.assert_frame_equal(data, untouched)
    assert raised or not expect.get("warns")
    assert all(warning.filename == __file__ for warning in raised)
    assert_has(fit.coef, expect.get("coef", {}))
    assert_has(fit.coef, {name: sign * np.inf for name, sign in expect.get("infinite", {}).items()})
    assert_has(fit.coef, dict.fromkeys(expect.get("aliased", ()), np.nan))
    assert_has(fit.se, expect.get("se", {}))
    assert_has(fit.glance(), {name: expect[name] for name in ("n", "loglik") if name in expect}, rtol=1e-7)
    assert_has(fit.tidy().set_index("term").p_value, expect.get("p_value", {}))
    assert_mentions(" ".join(fit.notes), expect.get("notes", ()))
    for term, wanted in expect.get("tests", {}).items():
        assert_has(fit.tests().loc[term], wanted)
    if "lr_test_refuses" in expect:
        with pytest.raises(lr.DataError, match="different rows"):
            lr.lr_test(fit_with(expect["lr_test_refuses"]), fit)
    if "predict_refuses" in expect:
        with pytest.raises(lr.DataError, match=expect["predict_refuses"]["g"]):
            fit.predict(pd.DataFrame([expect["predict_refuses"]]))
    if "no_joint_test" in expect:
        assert np.isnan(fit.wald_test(expect["no_joint_test"]).p_value)
