import pickle
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import lrstats as lr
from lrstats.classify.partition import assign_folds

X, Y = make_classification(150, 8, n_informative=4, flip_y=0.1, random_state=0)


def objective(model, X, y, alpha, ratio):
    penalty = ratio * np.abs(model.coef_).sum() + (1 - ratio) * (model.coef_**2).sum()
    return log_loss(y, model.predict_proba(X), normalize=False) + alpha * penalty


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("options", "weights_are_repeats"),
    [
        ({}, True),
        ({"solver": "sgd", "batch_size": None}, True),
        ({"solver": "sgd"}, False),  # Repeated rows take other steps, as in SGDClassifier.
        ({"penalty": None}, False),  # That check's rows are separated, so no weights are best.
    ],
)
def test_scikit_learn_checks(options, weights_are_repeats):
    results = check_estimator(lr.Classifier(**options), on_fail=None)
    failed = [result["check_name"] for result in results if result["status"] == "failed"]
    assert [name for name in failed if weights_are_repeats or "sample_weight_equivalence" not in name] == []


def test_weights_are_repeats_without_a_penalty():
    repeats = np.arange(len(Y)) % 3
    weighted = lr.Classifier(None).fit(X[:, :3], Y, sample_weight=repeats)
    repeated = lr.Classifier(None).fit(X[:, :3].repeat(repeats, axis=0), Y.repeat(repeats))
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, rtol=1e-6)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (pd.DataFrame({"zip": ["02139", "10001"]}), "not numbers: zip"),
        (pd.DataFrame({"region": pd.Categorical([1, 7])}), "not numbers: region"),
        (pd.DataFrame({"a": [1, 2], 0: [1, 2]}), "string names"),
        (pa.table({"zip": ["02139", "10001"]}), "not numbers: zip"),
        (np.array([["02139"], ["10001"]]), "strings"),
        (np.ma.masked_equal([[1.0], [-99.0]], -99), "masked"),
    ],
)
def test_what_only_looks_like_numbers_is_refused(features, message):
    with pytest.raises(lr.DataError, match=message):
        lr.Classifier().fit(features, [0, 1])


def test_a_missing_text_never_passes_for_an_empty_one():
    y = [0, 1] * 4
    terms = lr.text.document_terms([None, *["good", "bad"] * 4][:8])
    for use in (lr.Classifier().fit, lr.SelectFeatures().fit, partial(lr.cross_validate, lr.Classifier(), folds=2)):
        with pytest.raises(lr.DataError, match="1 missing text"):
            use(terms, y)
    with pytest.warns(lr.StatisticalWarning, match="Dropped 1 item with no text"):
        assert lr.audit(lr.Classifier().fit(terms.matrix, y), terms, by=list("aaaabbbb")).n == 7


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine, load_iris])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_l2_on_unscaled_data_equals_scikit_learn(load, form):
    X, y = load(return_X_y=True)
    ours = lr.Classifier(alpha=2.0).fit(form(X), y)
    peer = LogisticRegression(C=1 / (2 * 2.0), solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert objective(ours, X, y, 2, 0) == pytest.approx(objective(peer, X, y, 2, 0), rel=1e-8)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-3)
    assert ours.loss_curve_[-1] * len(y) == pytest.approx(objective(ours, X, y, 2, 0))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("penalty", "ratio"), [("l1", 1.0), ("elasticnet", 0.5)])
def test_l1_and_elastic_net_equal_scikit_learn(classes, penalty, ratio):
    X, y = make_classification(150, 12, n_informative=4, n_redundant=0, n_classes=classes, random_state=1)
    ours = lr.Classifier(penalty, 4.0).fit(X, y)
    peer = LogisticRegression(C=1 / (4 * (2 - ratio)), l1_ratio=ratio / (2 - ratio), solver="saga", tol=1e-10)
    if peer.get_params().get("penalty") == "l2":  # Before scikit-learn 1.8, l1_ratio alone does nothing.
        peer.set_params(penalty="elasticnet")
    peer.set_params(max_iter=9999, random_state=0).fit(X, y)
    assert objective(ours, X, y, 4, ratio) == pytest.approx(objective(peer, X, y, 4, ratio), rel=1e-8)
    np.testing.assert_array_equal(ours.coef_ == 0, peer.coef_ == 0)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_no_penalty_equals_statsmodels_whatever_the_units(form):
    data = sm.datasets.anes96.load_pandas().data
    plain = data[["age", "educ", "income"]].to_numpy()
    for y, fit in ((data.vote, sm.Logit), (data.PID, sm.MNLogit)):
        wanted = fit(y, sm.add_constant(plain)).fit(disp=0).predict()
        odd = form(plain * [1e-6, 1e7, 60] + [0, 0, 1.7e9])
        model = lr.Classifier(None).fit(odd, y)
        found = model.predict_proba(odd)
        np.testing.assert_allclose(found[:, 1] if fit is sm.Logit else found, wanted, atol=1e-6)
        assert model.notes == []


@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_separation_does_not_depend_on_the_size_of_the_row_weights(size):
    assert lr.Classifier(None).fit(X, Y, np.full(150, size)).notes == []
    assert "separate" in lr.Classifier(None).fit([[0], [0], [0], [1]], [0, 1, 0, 1], np.full(4, size)).notes[0]


def test_worked_example_and_ties():
    model = lr.Classifier().fit(np.eye(6), ["no", "yes"] * 3)
    model.coef_, model.intercept_ = np.array([[2.5, -5, -1.2, 0.5, 2, 0.7]]), np.array([0.1])
    assert model.predict_proba([[3, 2, 1, 3, 0, 4.19]])[0, 1] == pytest.approx(0.70, abs=0.005)
    model.intercept_ = np.array([1e-18])
    assert model.predict_proba(np.zeros((1, 6))).tolist() == [[0.5, 0.5]]
    assert model.predict(np.zeros((1, 6))).tolist() == ["no"]
    assert model.predict_log_proba([[1000, 0, 0, 0, 0, 0]]).tolist() == [[-2500, 0]]


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3.0}])
def test_class_weights_equal_scikit_learn(class_weight):
    X, y = load_iris(return_X_y=True)
    peer = LogisticRegression(C=0.5, class_weight=class_weight, solver="newton-cholesky", tol=1e-12)
    ours = lr.Classifier(class_weight=class_weight).fit(X[30:], y[30:])
    np.testing.assert_allclose(ours.coef_, peer.fit(X[30:], y[30:]).coef_, atol=1e-5)


def test_path_equals_cold_fits_in_each_fold():
    alphas = [0.1, 3.0, 100.0]
    model = lr.Classifier(alpha=alphas, folds=3).fit(X, Y)
    folds = assign_folds(3, np.arange(2), Y, None, np.random.default_rng(0))
    for alpha, found in model.alpha_path_.itertuples(index=False):
        chances = np.empty((len(Y), 2))
        for inside in (folds == fold for fold in range(3)):
            peer = LogisticRegression(C=1 / (2 * alpha * (~inside).mean()), tol=1e-9).fit(X[~inside], Y[~inside])
            chances[inside] = peer.predict_proba(X[inside])
        assert found == pytest.approx(log_loss(Y, chances), rel=1e-4)
    assert model.alpha_ == model.alpha_path_.sort_values("log_loss").alpha.iloc[0]
    np.testing.assert_allclose(model.coef_, lr.Classifier(alpha=model.alpha_).fit(X, Y).coef_, atol=1e-6)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_search_goes_on_until_a_feature_in_small_units_can_act(penalty):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = 3 * X[:, 2] + rng.logistic(size=400) > 0
    X *= [1e4, 1e4, 1e-3]
    assert lr.Classifier(penalty, "cv").fit(X, y).score(X, y) > 0.78


def test_groups_keep_copies_of_a_row_from_choosing_alpha():
    rng = np.random.default_rng(0)
    X, y, groups = np.tile(rng.normal(size=(40, 40)), (4, 1)), np.arange(160) % 2, np.arange(160) % 40
    assert lr.Classifier(alpha="cv").fit(X, y, groups=groups).alpha_ > 100 * lr.Classifier(alpha="cv").fit(X, y).alpha_


def test_pipelines_searches_and_pickles():
    search = GridSearchCV(make_pipeline(StandardScaler(), lr.Classifier("l1")), {"classifier__alpha": [1, 1e6]}, cv=3)
    assert search.fit(X, Y).best_params_ == {"classifier__alpha": 1}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict_proba(X), search.predict_proba(X))


@pytest.mark.parametrize("features", [np.zeros((4, 2)), sp.csr_matrix((4, 2))])
@pytest.mark.parametrize("penalty", ["l1", "l2", None])
def test_empty_features_give_the_base_rate(features, penalty):
    assert lr.Classifier(penalty).fit(features, [0, 1, 1, 1]).predict_proba(features)[0, 1] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (lr.Classifier(max_iter=1), (X, Y), "stopped after 1 iteration, short of tol"),
        (lr.Classifier(None), ([[0], [1], [2], [3]], [0, 0, 1, 1]), "separate"),
        (lr.Classifier(None), ([[0], [0], [0], [1]], [0, 1, 0, 1]), "separate"),
        (lr.Classifier(epochs=3, l1_ratio=0.1), (X, Y), "epochs and l1_ratio had no effect"),
        (lr.Classifier(alpha=[1e4, 1e5]), (X, Y), "at an end"),
    ],
)
def test_cautions(model, data, message):
    with pytest.warns(lr.StatisticalWarning, match=message):
        model.fit(*data)


@pytest.mark.parametrize(
    ("options", "features", "y", "message"),
    [
        ({}, X, np.ones(150), "only one class, 1"),
        ({}, pd.DataFrame({"a": [1, 2], "age": [3, None]}), [0, 1], "1 NaN value, in column age"),
        ({}, sp.csr_matrix([[0, np.inf], [1, 0]]), [0, 1], "1 inf value, in column 1"),
        ({}, [[1e200], [1]], [0, 1], "huge"),
        ({}, pd.DataFrame({"city": ["a", "b"]}), [0, 1], "not numbers: city"),
        ({}, ["a text", "another"], [0, 1], "Vectorizer"),
        ({}, X[:3], ["a", np.nan, "b"], "missing"),
        ({}, X[:3], ["a", 1, "b"], "mixes"),
        ({}, X, X[:, 0], "continuous"),
        ({}, X, Y[1:], "150 rows, but y has 149"),
        ({}, pd.DataFrame(X), pd.Series(Y)[::-1], "different orders"),
        ({"alpha": "cv"}, X, np.arange(150) < 3, r"too small for 5 folds: True \(3 rows\)"),
        ({"alpha": -1}, X, Y, "alpha=-1"),
        ({"alpha": []}, X, Y, "alpha="),
        ({"alpha": "cv", "solver": "sgd"}, X, Y, "cross-validation needs"),
        ({"penalty": "ridge"}, X, Y, "penalty='ridge'"),
        ({"class_weight": {"1": 2}}, X, Y, "class_weight names '1'"),
    ],
)
def test_bad_input(options, features, y, message):
    with pytest.raises(lr.DataError, match=message):
        lr.Classifier(**options).fit(features, y)


def test_a_failed_fit_keeps_the_earlier_model_and_columns_must_match():
    frame = pd.DataFrame(X).add_prefix("x")
    model = lr.Classifier().fit(frame, Y)
    before = model.predict_proba(frame)
    with pytest.raises(lr.DataError):
        model.fit(X[:, :2], np.ones(150))
    np.testing.assert_array_equal(model.predict_proba(frame), before)
    with pytest.raises(lr.DataError, match="same order"):
        model.predict(frame.iloc[:, ::-1])


def test_the_path_stops_once_separable_classes_are_told_apart():
    y = np.arange(60) % 2
    features = np.column_stack([y + np.random.default_rng(0).normal(0, 0.1, 60), 1e-6 * np.arange(60)])
    totals = 60 * lr.Classifier(alpha="cv").fit(features, y).alpha_path_.log_loss
    assert totals.iloc[-1] < 2 <= totals.iloc[-2]
