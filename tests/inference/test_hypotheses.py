import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lrstats as lr
from tests.synthetic import assert_close, people

FIT = lr.logit("y ~ x + I(z - 3) + g + `a, b = c`", people().assign(**{"a, b = c": lambda d: d.town}))


@pytest.mark.parametrize(
    ("text", "rows", "constants"),
    [
        ("x", [[0, 1, 0, 0, 0, 0, 0]], [0]),
        ("x = I(z-3), `a, b = c` = 0.1", [[0, 1, -1, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 1]], [0, 0.1]),
        ("g[T.b] = g[T.c] = g[T.d]", [[0, 0, 0, 1, -1, 0, 0], [0, 0, 0, 0, 1, -1, 0]], [0, 0]),
        ("(g[T.b] + g[T.c]) / 2 - 3 * x == -1e-1 + Intercept", [[-1, -3, 0, 0.5, 0.5, 0, 0]], [-0.1]),
        ("x = 1, 2 * x = 2", [[0, 1, 0, 0, 0, 0, 0]], [1]),
    ],
)
def test_matches_the_quadratic_form(text, rows, constants):
    rows = np.array(rows)
    gap, test = rows @ FIT.coef - constants, FIT.wald_test(text)
    assert_close(test.statistic, gap @ np.linalg.solve(rows @ FIT.vcov.to_numpy() @ rows.T, gap))
    assert test.df == len(rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g[T.e] = 0", "Did you mean"),
        ("x * x = 0", "not linear"),
        ("x = 0, x = 1", "contradict"),
        ("1 = 2", "must restrict"),
        ("x / 0 = 1", "finite"),
        ("x = ", "Cannot read"),
        ("(" * 1000, "nest at most 30"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(lr.DataError, match=message):
        FIT.wald_test(text)


def test_multinomial_weights_go_by_outcome_and_term():
    fit = lr.mlogit("choice ~ x", people())
    assert_close(fit.wald_test("1:x = 0, 2:x = 0").statistic, fit.tests().wald["x"])


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"x=,+-*/()01. `", "g[T.b]", "1e308", "1e-320"]) | st.text(max_size=2), max_size=12))
def test_any_text_gives_a_test_or_a_data_error(pieces):
    with contextlib.suppress(lr.DataError):
        assert 0 <= FIT.wald_test("".join(pieces)).p_value <= 1
