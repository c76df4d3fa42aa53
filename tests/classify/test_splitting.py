import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lrstats as lr


def table(n=400, groups=40):
    rng = np.random.default_rng(0)
    return pd.DataFrame({"id": range(n), "y": np.sort(rng.random(n) < 0.15), "author": rng.integers(groups, size=n)})


@given(st.integers(100, 500), st.floats(0.05, 0.4), st.sampled_from([0, 0.1, 0.25]), st.integers(0, 99))
def test_parts_cover_the_rows_in_proportion(n, test, dev, seed):
    data = table(n)
    parts = lr.split(data, test=test, dev=dev, stratify="y", rng=seed)
    assert sorted(pd.concat([parts.train, parts.dev, parts.test]).id) == list(range(n))
    assert abs(len(parts.test) - test * n) <= 1
    assert abs(parts.test.y.sum() - test * data.y.sum()) < 2


@pytest.mark.parametrize("groups", [60, 2000])
def test_groups_stay_whole_and_classes_in_proportion(groups):
    data = table(6000, groups)
    parts = lr.split(data, dev=0.1, stratify="y", groups="author")
    assert parts.parts.groupby(data.author).nunique().max() == 1
    np.testing.assert_allclose(parts.tidy().share, [0.7, 0.1, 0.2], atol=0.02)
    assert parts.test.y.mean() == pytest.approx(data.y.mean(), abs=0.02)


def test_large_groups_reach_the_test_set_as_often_as_small_ones():
    sizes = np.resize([2, 20], 100)
    data = pd.DataFrame({"author": np.repeat(np.arange(100), sizes), "size": np.repeat(sizes, sizes)})
    large = [(lr.split(data, groups="author", rng=seed).test["size"] == 20).mean() for seed in range(20)]
    assert np.mean(large) == pytest.approx(20 / 22, abs=0.03)


def test_result_is_seeded_immutable_and_of_the_kind_given():
    data = table().set_index(np.zeros(400, int))
    parts = lr.split(data)
    wanted = parts.test.id.tolist()
    assert lr.split(data, rng=1).test.id.tolist() != wanted
    assert lr.split(pl.from_pandas(data)).test["id"].to_list() == wanted
    assert lr.split(pa.table(data)).test["id"].to_pylist() == wanted
    data.iloc[:, 0] = 0
    assert pickle.loads(pickle.dumps(parts)).test.id.tolist() == wanted
    assert "20.0%" in repr(parts)


def test_a_class_missing_from_a_part_is_named():
    with pytest.warns(lr.StatisticalWarning, match="test has no row where y is rare"):
        lr.split(pd.DataFrame({"y": ["rare"] + ["usual"] * 30}), stratify="y", test=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": 0.6, "dev": 0.4}, "less than 1"),
        ({"test": 20}, "from 0 to 1"),
        ({"test": 0.0001}, "test would be empty"),
        ({"stratify": "id"}, "too many"),
        ({"groups": "autor"}, "Did you mean"),
        ({"groups": "y", "dev": 0.1}, "With 2 groups"),
        ({"stratify": table().y}, "names of columns"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(lr.DataError, match=message):
        lr.split(table(), **options)
