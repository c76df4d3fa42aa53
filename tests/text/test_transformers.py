import pickle
import zlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import lrstats as lr
from lrstats.text import Templates, Vectorizer, contexts, shape

TRAIN = ["good good film", "bad film", "", "so good, so very good", "so bad it is bad", "good plot"]
NEW = ["good new film film", "unseen", ""]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {"use_idf": False, "norm": None}),
        ({"weighting": "presence"}, {"use_idf": False, "norm": None, "binary": True}),
        ({"weighting": "log", "norm": "l1"}, {"use_idf": False, "norm": "l1", "sublinear_tf": True}),
        ({"weighting": "tfidf", "ngrams": 2}, {"sublinear_tf": True, "ngram_range": (1, 2)}),
        ({"weighting": "tfidf", "min_docs": 2}, {"sublinear_tf": True, "min_df": 2}),
        ({"vocabulary": ["SO", "bad", "x"]}, {"use_idf": False, "norm": None, "vocabulary": ["so", "bad", "x"]}),
    ],
)
def test_weights_match_scikit_learn(ours, theirs):
    vectorizer, peer = Vectorizer(**ours), TfidfVectorizer(**theirs)
    assert vectorizer.fit_transform(TRAIN).toarray() == pytest.approx(peer.fit_transform(TRAIN).toarray())
    vectorizer = pickle.loads(pickle.dumps(vectorizer))
    assert vectorizer.transform(NEW).toarray() == pytest.approx(peer.transform(NEW).toarray())
    assert vectorizer.get_feature_names_out().tolist() == peer.get_feature_names_out().tolist()


def test_max_terms_breaks_ties_alphabetically():
    for texts in (TRAIN, TRAIN[::-1]):
        assert Vectorizer(max_terms=3).fit(texts).vocabulary_ == {"bad": 0, "film": 1, "good": 2}


def test_hashing_follows_the_documented_formula_and_needs_no_fit():
    def bucket(term):
        return (zlib.crc32(term.encode()) * 0x9E3779B97F4A7C15 % 2**64 >> 32) % 1000

    row = Vectorizer(buckets=1000).transform(["café good good"])
    assert dict(zip(row.indices, row.data, strict=True)) == {bucket("café"): 1, bucket("good"): 2}
    assert Vectorizer(buckets=1).transform(["a b c"]).toarray().tolist() == [[3]]


def test_similar_names_collide_no_more_than_at_random():
    used = Vectorizer(buckets=4096).transform([" ".join(f"w{i}" for i in range(4096))]).nnz
    assert used > 4096 * (1 - np.exp(-1)) - 80


@pytest.mark.parametrize("estimator", [Vectorizer(), Templates(["a"])], ids=repr)
def test_scikit_learn_checks(estimator):
    # scikit-learn's other checks feed an estimator numbers, and skip its own vectorizers too.
    for check in ("no_attributes_set_in_init", "get_params_invariance", "set_params", "estimator_repr"):
        getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, estimator)
    with pytest.raises(NotFittedError):
        clone(estimator).transform(["a"])


def test_in_a_search():
    pipeline = make_pipeline(Vectorizer(), LogisticRegression())
    search = GridSearchCV(pipeline, {"vectorizer__weighting": ["presence", "tfidf"]}, cv=2)
    assert search.fit(pd.Series(["good film", "bad film"] * 4), [1, 0] * 4).predict(["bad", "good"]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("options", "texts", "message"),
    [
        ({}, ["a", None], "position 1"),
        ({}, ["", "."], "vocabulary is empty"),
        ({"weighting": "tf-idf"}, TRAIN, "'tfidf'"),
        ({"buckets": 8, "min_docs": 2}, TRAIN, "only one"),
        ({"buckets": 0}, TRAIN, "whole number"),
        ({"vocabulary": ["so good"]}, TRAIN, "never counts"),
        ({"vocabulary": "good"}, TRAIN, "list of one or more"),
    ],
)
def test_bad_input(options, texts, message):
    with pytest.raises(lr.DataError, match=message):
        Vectorizer(**options).fit(texts)


def test_contexts_and_shapes():
    found = contexts(["See Dr. Li now.", None, "No match"], r"\.", window=2)
    assert found.to_numpy().tolist() == [[0, 6, ".", "Dr", "See", "Li", "now."], [0, 14, ".", "now", "Li", "", ""]]
    assert list(found)[3:] == ["before", "before_2", "after", "after_2"]
    assert [shape(word) for word in ("DC10-30", "Émile", "U.S", "")] == ["Xd-d", "Xx", "X.X", ""]
    with pytest.raises(lr.DataError, match="re.escape"):
        contexts(["a"], "(")


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_templates_match_dict_vectorizer(table):
    columns = {"w": ["Dr", "it", None, "Dr"], "n": [1, 2, 2, None]}
    templates = Templates({"w": "w", "n": "n", "big": lambda item: item["n"] == 2}, crosses=[("w", "n")])
    names = [
        ["w='Dr'", "n=1", "big=False", "n=1 & w='Dr'"],
        ["w='it'", "n=2", "big=True", "n=2 & w='it'"],
        ["n=2", "big=True"],
        ["w='Dr'", "big=False"],
    ]
    peer = DictVectorizer(sparse=False)
    expected = peer.fit_transform(dict.fromkeys(row, 1) for row in names)
    assert np.array_equal(templates.fit_transform(table(columns)).toarray(), expected)
    assert templates.get_feature_names_out().tolist() == peer.feature_names_
    new = templates.transform(table({"w": ["new"], "n": [1]}))
    assert templates.get_feature_names_out()[new.indices].tolist() == ["big=False", "n=1"]
    assert len(templates.set_params(min_items=2).fit(table(columns)).vocabulary_) == 4


@pytest.mark.parametrize("buckets", [None, 2**12])
def test_a_cross_learns_what_its_parts_cannot(buckets):
    items = [(a, b) for a in (0, 1) for b in (0, 1)] * 5
    y = [a ^ b for a, b in items]
    parts = {"a": lambda item: item[0], "b": lambda item: item[1]}
    for crosses, accuracy in (((), 0.5), ([("a", "b")], 1)):
        model = make_pipeline(Templates(parts, crosses=crosses, buckets=buckets), LogisticRegression())
        assert model.fit(items, y).score(items, y) == accuracy


@pytest.mark.parametrize(
    ("templates", "options", "message"),
    [
        (["wrd"], {}, "Did you mean 'word'"),
        ("word", {}, "templates must be"),
        (["word"], {"crosses": ("word", "word")}, "two or more"),
        (["word"], {"crosses": [("word", "next")]}, "no template 'next'"),
        (["word"], {"min_items": 5}, "No feature"),
        (["word"], {"min_items": 2, "buckets": 8}, "only one"),
        ({"x": lambda item: [1]}, {}, "one value"),
        ({"x": lambda item: object()}, {}, "gave a object"),
    ],
)
def test_bad_templates(templates, options, message):
    with pytest.raises(lr.DataError, match=message):
        Templates(templates, **options).fit(pd.DataFrame({"word": ["a"]}))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_check_estimator():
    estimator_checks.check_estimator(Vectorizer())
    estimator_checks.check_parameters_default_constructible("Vectorizer", Vectorizer())
    estimator_checks.check_do_not_raise_errors_in_init_or_set_params("Vectorizer", Vectorizer())


def test_a_vocabulary_dict_gives_the_columns():
    peer = CountVectorizer().fit(TRAIN)
    ours = Vectorizer(vocabulary=peer.vocabulary_).fit_transform(TRAIN)
    np.testing.assert_array_equal(ours.toarray(), peer.transform(TRAIN).toarray())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocabulary": {"good": 1, "bad": 5}}, "columns 0, 1, 2"),
        ({"vocabulary": {"good": 0, "Good": 1}}, "distinct terms"),
        ({"vocabulary": ["absent"]}, "No text holds"),
        ({"lowercase": "no"}, "lowercase"),
    ],
)
def test_options_that_would_mislead_are_refused(options, message):
    with pytest.raises(lr.DataError, match=message):
        Vectorizer(**options).fit(TRAIN)
