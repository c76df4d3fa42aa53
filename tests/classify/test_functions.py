import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn.metrics import log_loss

import lrstats as lr


def test_worked_example():
    p = lr.sigmoid(np.dot([2.5, -5, -1.2, 0.5, 2, 0.7], [3, 2, 1, 3, 0, 4.19]) + 0.1)
    assert (round(p, 2), round(lr.cross_entropy(1, p), 2), round(lr.cross_entropy(0, p), 1)) == (0.70, 0.36, 1.2)


def test_extremes():
    assert lr.sigmoid([-1e4, 1e4]).tolist() == [0, 1]
    assert lr.sigmoid(-700) / np.exp(-700) == pytest.approx(1)
    assert lr.log_odds([0, 1]).tolist() == [-np.inf, np.inf]
    assert lr.softmax([[1e308, -1e308], [np.inf, 0], [-1e4, -1e4]]).tolist() == [[1, 0], [1, 0], [0.5, 0.5]]
    assert (lr.cross_entropy([1, 0], [1, 0]), lr.cross_entropy(1, 0), lr.cross_entropy(0, 1e-300)) == (
        0,
        np.inf,
        1e-300,
    )


@given(st.floats(-700, 10))
def test_inverses(z):
    assert lr.log_odds(lr.sigmoid(z)) == pytest.approx(z, abs=1e-9)
    assert lr.softmax([0, z])[1] == pytest.approx(lr.sigmoid(z), rel=1e-12, abs=0)


def test_every_form_of_cross_entropy_equals_scikit_learn():
    p, y = lr.softmax(np.random.default_rng(0).normal(size=(9, 3))), np.arange(9) % 3
    named = (np.array(list("cab"))[y], pd.DataFrame(p, columns=list("cab")))
    for pair in ((y, p), (np.eye(3)[y], p), named):
        assert lr.cross_entropy(*pair) == pytest.approx(log_loss(y, p))
    assert lr.cross_entropy(y == 1, p[:, 1]) == pytest.approx(log_loss(y == 1, p[:, 1]))
    assert lr.cross_entropy(2, p[0]) == pytest.approx(-np.log(p[0, 2]))


def test_labels_are_kept():
    found = lr.sigmoid(pd.Series([0, None], index=["a", "b"], dtype="Int64", name="z"))
    pd.testing.assert_series_equal(found, pd.Series([0.5, np.nan], index=["a", "b"], name="z"))


@pytest.mark.parametrize(
    ("y", "p", "message"),
    [
        ([1, 2], [0.5, 0.5], "outside 0 to 1"),
        ([1], [1.2], "between 0 and 1"),
        ([1, 0], [0.5], "shape"),
        ([1], [np.nan], "missing"),
        ([0], [[0.2, 0.2]], "sum to 1"),
        ([2], [[0.5, 0.5]], "y holds 2"),
        (["a"], [0.5], "numbers"),
    ],
)
def test_bad_input(y, p, message):
    with pytest.raises(lr.DataError, match=message):
        lr.cross_entropy(y, p)


@pytest.mark.parametrize("shape", [(0, 3), (7,), (4, 5, 6), (3000, 40), (70_000, 3)])
def test_any_shape_equals_scipy(shape):
    z = np.random.default_rng(0).normal(size=shape) * 300
    np.testing.assert_allclose(lr.sigmoid(z.T), special.expit(z.T), rtol=1e-14, atol=1e-300)
    for axis in np.flatnonzero(shape):
        np.testing.assert_allclose(lr.softmax(z, axis), special.softmax(z, axis), rtol=1e-14, atol=1e-300)


def test_columns_are_matched_by_name():
    y, p = pd.DataFrame({"a": [1, 0], "b": [0, 1]}), pd.DataFrame({"b": [0.2, 0.6], "a": [0.8, 0.4]})
    assert lr.cross_entropy(y, p) == pytest.approx(-np.log(0.8 * 0.6) / 2)
