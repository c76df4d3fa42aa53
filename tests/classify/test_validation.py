import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

import lrstats as lr

X, CODES = load_iris(return_X_y=True)
Y = pd.Series(np.array(["c", "a", "b"])[CODES], index=np.arange(150)[::-1])


def test_equals_scikit_learn_on_the_same_folds_and_goes_into_compare():
    result = pickle.loads(pickle.dumps(lr.cross_validate(lr.Classifier(alpha=20), X, Y, folds=5)))
    folds = PredefinedSplit(result.folds)
    wanted = cross_val_predict(lr.Classifier(alpha=20), X, Y, cv=folds, method="predict_proba")
    np.testing.assert_allclose(result.probabilities, wanted, atol=1e-9)
    assert result.scores["log_loss"] == pytest.approx(log_loss(Y, wanted))
    assert result.scores["macro_f1"] == pytest.approx(f1_score(Y, result.predictions, average="macro"))
    np.testing.assert_allclose(result.fold_scores.accuracy, cross_val_score(lr.Classifier(alpha=20), X, Y, cv=folds))
    assert (pd.crosstab(result.folds, Y) == 10).all(axis=None)
    other = lr.cross_validate(RidgeClassifier(), X, Y, folds=5)
    comparison = lr.compare(Y, {"ours": result.predictions, "ridge": other.predictions}, resamples=200)
    assert comparison.tidy().delta[0] == pytest.approx(result.scores["accuracy"] - other.scores["accuracy"])
    assert "5 folds" in repr(result)


def test_selection_on_noise_stays_at_chance():
    rng = np.random.default_rng(0)
    texts, y = [" ".join(f"w{i}" for i in rng.integers(2000, size=150)) for _ in range(100)], np.arange(100) % 2
    model = make_pipeline(lr.text.Vectorizer(), lr.SelectFeatures(k=60), lr.Classifier())
    assert lr.cross_validate(model, texts, y, folds=5).scores["accuracy"] < 0.65
    leaked = model[:-1].fit_transform(texts, y)
    assert lr.cross_validate(lr.Classifier(), leaked, y, folds=5).scores["accuracy"] > 0.85


def test_groups_stop_a_model_from_recognising_authors():
    author = np.arange(200) % 40
    result = lr.cross_validate(lr.Classifier(), np.eye(40)[author], author % 2, groups=author)
    assert result.scores["accuracy"] == 0.5
    assert result.folds.groupby(author).nunique().max() == 1
    assert (pd.crosstab(result.folds, author % 2) == 10).all(axis=None)


def test_threads_do_not_change_the_answer(monkeypatch):
    features, y = np.tile(X, (14, 1)), np.tile(CODES, 14)
    found = []
    for threads in "13":
        monkeypatch.setenv("LRSTATS_THREADS", threads)
        found.append(lr.cross_validate(lr.Classifier(), features, y, folds=3).probabilities)
    pd.testing.assert_frame_equal(*found, check_exact=True)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["rare"] * 4 + ["usual"] * 146, {}, r"too small for 10 folds: rare \(4 rows\). Use folds=4"),
        (CODES, {"groups": CODES}, "need 10 groups"),
        (CODES, {"groups": CODES, "folds": 3}, "fall in one fold"),
        (CODES, {"folds": 1}, "2 or more"),
        (CODES, {"groups": "author"}, "not the names"),
        (np.zeros(150), {}, "only one class"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(lr.DataError, match=message):
        lr.cross_validate(lr.Classifier(), X, y, **options)


def test_groups_reach_the_folds_that_choose_alpha():
    # Each author has a word and a class of their own, so only folds that split an author can learn anything.
    authors = np.arange(200) // 5
    texts, y = [f"w{author}" for author in authors], authors % 2
    chosen = []

    class Watched(lr.Classifier):
        def fit(self, X, y, groups=None):
            super().fit(X, y, groups=groups)
            chosen.append(self.alpha_path_.log_loss.min())
            return self

    lr.cross_validate(make_pipeline(lr.text.Vectorizer(), Watched(alpha="cv")), texts, y, folds=2, groups=authors)
    assert chosen == pytest.approx([np.log(2)] * 2, abs=0.01)


def test_groups_reach_a_search_inside_nested_pipelines():
    search = GridSearchCV(lr.Classifier(), {"alpha": [1, 2]}, cv=GroupKFold(2))
    y = np.arange(40) % 2
    result = lr.cross_validate(make_pipeline(make_pipeline(search)), y[:, None], y, groups=np.arange(40) // 4, folds=2)
    assert result.scores["accuracy"] == 1


def test_a_missing_text_is_found_at_its_own_position():
    with pytest.raises(lr.DataError, match="position 19"):
        lr.cross_validate(make_pipeline(lr.text.Vectorizer(), lr.Classifier()), ["a"] * 19 + [None], [0, 1] * 10)
