import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import mutual_info_score
from sklearn.utils.estimator_checks import check_estimator

import lrstats as lr

X = np.random.default_rng(0).poisson(0.4, size=(90, 20))


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks():
    results = check_estimator(lr.SelectFeatures(k=2), on_fail=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


@pytest.mark.parametrize("classes", [["ham", "spam"], [1, 2, 3]])
def test_keeps_the_most_informative_in_their_order(classes):
    y = np.resize(classes, 90)
    best = np.argsort([-mutual_info_score(column > 0, y) for column in X.T])[:5]
    selector = lr.SelectFeatures(k=5).fit(sp.csr_matrix(X), y)
    np.testing.assert_array_equal(selector.transform(X), X[:, np.sort(best)])


def test_large_k_keeps_even_empty_columns():
    assert lr.SelectFeatures().fit_transform(np.column_stack([X, 0 * X]), np.arange(90) % 2).shape == (90, 40)


def test_one_sided_measures_follow_the_event():
    features, y = np.array([[1, 0], [1, 0], [0, 1], [0, 1]]), ["ham", "ham", "spam", "spam"]
    assert lr.SelectFeatures("pmi", 1, event="spam").fit(features, y).columns_.tolist() == [1]
    with pytest.raises(lr.DataError, match="event"):
        lr.SelectFeatures("pmi", 1).fit(features, y)


def test_features_that_are_always_present_get_a_caution():
    with pytest.warns(lr.StatisticalWarning, match="rank alike"):
        lr.SelectFeatures(k=2).fit(X + 1, np.arange(90) % 2)


@pytest.mark.parametrize("by", ["info_gain", "chi2", "chi2_p", "g2", "gini", "pmi", "npmi", "log_odds_z", "docs"])
@pytest.mark.parametrize("classes", [2, 3, 18])
def test_agrees_with_the_ranking(by, classes):
    y, counts = np.arange(90) % classes, X * (np.arange(20) != 3)
    ranked = lr.rank_features(counts, y).positions(20, by).tolist()
    assert lr.SelectFeatures(by, 20).fit(counts, y).columns_.tolist() == [*ranked, 3]


def test_document_terms_keep_their_names_and_other_columns_are_refused():
    terms = lr.text.document_terms(["a good film", "a bad film", "a good play", "a dull play"])
    selector = lr.SelectFeatures(k=1).fit(terms, [1, 0, 1, 0])
    assert selector.get_feature_names_out().tolist() == ["good"]
    with pytest.raises(lr.DataError, match="expecting 6 features"):
        selector.transform(np.ones((1, 2)))
