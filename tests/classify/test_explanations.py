import pickle

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lrstats as lr

TEXTS, LABELS = ["a good film", "good <b>fun", "a bad film", "bad and dull"], ["pos", "pos", "neg", "neg"]
X, Y = load_iris(return_X_y=True, as_frame=True)


@pytest.mark.parametrize("middle", [[], [lr.SelectFeatures(k=4)]])
def test_text_pipeline(middle):
    model = make_pipeline(lr.text.Vectorizer(), *middle, lr.Classifier()).fit(TEXTS, LABELS)
    top = lr.top_features(model, 1)
    assert top.tidy()[["class", "feature"]].to_numpy().tolist() == [["neg", "bad"], ["pos", "good"]]
    text = "bad bad good unheard"
    why = pickle.loads(pickle.dumps(lr.explain(model, text)))
    table = why.tidy().set_index("feature")
    assert (why.predicted, why.against, list(table.index)) == ("neg", "pos", ["bad", "good", "(bias)"])
    assert table.contribution["bad"] == pytest.approx(2 * top.tidy().weight[0])
    assert table.contribution.sum() == pytest.approx(-model.decision_function([text])[0])
    assert why.probability == pytest.approx(lr.sigmoid(why.log_odds))
    assert table.share.sum() == pytest.approx(1)
    assert "Predicted neg" in repr(why)
    assert "bias alone" in lr.explain(model, "unheard").notes[0]


@pytest.mark.parametrize("model", [lr.Classifier(), make_pipeline(StandardScaler(), lr.Classifier())])
def test_softmax_contributions_sum_to_the_log_odds(model):
    chances = model.fit(X, Y).predict_proba(X)[140]
    for item in (X.iloc[140], X.iloc[[140]], X.iloc[140].to_dict()):
        why = lr.explain(model, item)
        assert (why.predicted, why.against) == (2, 1)
        assert why.log_odds == pytest.approx(np.log(chances[2] / chances[1]))
        assert set(why.tidy().feature) == {*X.columns, "(bias)"}
    assert lr.explain(model, X.iloc[140], against=0).log_odds == pytest.approx(np.log(chances[2] / chances[0]))


@pytest.mark.parametrize("model", [lr.Classifier(), make_pipeline(lr.SelectFeatures(k=2), lr.Classifier())])
def test_document_terms_keep_their_names(model):
    model.fit(lr.text.document_terms(TEXTS), LABELS)
    assert lr.top_features(model, 1).tidy().feature.tolist() == ["bad", "good"]
    with pytest.raises(lr.DataError, match="other terms"):
        model.predict(lr.text.document_terms([text.replace("bad", "worse") for text in TEXTS]))


def test_names_and_bad_input():
    model = lr.Classifier().fit(X.to_numpy(), Y)
    assert lr.top_features(model, 1, names=list("abcd")).tidy().feature.tolist() == [
        "abcd"[j] for j in model.coef_.argmax(axis=1)
    ]
    with pytest.raises(lr.DataError, match="2 names"):
        lr.explain(model, [1, 2, 3, 4], names=["a", "b"])
    with pytest.raises(lr.DataError, match="150 rows"):
        lr.explain(model, X.to_numpy())
    with pytest.raises(lr.DataError, match="StandardScaler"):
        lr.top_features(StandardScaler())
