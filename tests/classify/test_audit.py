import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from statsmodels.stats.multitest import multipletests

import lrstats as lr
from benchmarks.calibration import audit as simulation
from benchmarks.calibration.audit import Given

NAMES = {"a": ["Emily", "Anne", "Jill"], "b": ["Lakisha", "Ebony", "Keisha"]}


class Scored:
    """A model that is a function of one text. It keeps the texts that it was asked about."""

    def __init__(self, score):
        self.score, self.seen = score, []

    def predict_proba(self, texts):
        self.seen += list(texts)
        return [[1 - self.score(text), self.score(text)] for text in texts]


def as_input(predicted):
    return np.array(predicted, float)[:, None]


@pytest.fixture(scope="module")
def labelled():
    rng = np.random.default_rng(1)
    by = np.repeat(["big", "mid", "small"], [300, 100, 9])
    gold = rng.integers(2, size=len(by))
    return pd.DataFrame({"by": by, "gold": gold, "said": gold ^ (rng.random(len(by)) < 0.1 + 0.3 * (by == "mid"))})


def test_rates_intervals_and_tests_match_scipy_and_statsmodels(labelled):
    result = lr.audit(Given(), as_input(labelled.said), labelled.gold, by=labelled.by)
    subsets = {"error_rate": "gold >= 0", "false_positive_rate": "gold == 0", "false_negative_rate": "gold == 1"}
    table = result.groups
    assert len(table) == 9
    for row in table.itertuples():
        items = labelled.query(subsets[row.metric])
        wrong, inside = items.gold != items.said, items.by == row.group
        own, rest = (stats.binomtest(int(wrong[side].sum()), int(side.sum())) for side in (inside, ~inside))
        assert (row.n, row.estimate, row.other) == pytest.approx((own.n, own.statistic, rest.statistic))
        assert (row.conf_low, row.conf_high) == pytest.approx(own.proportion_ci())
        assert row.p_value == pytest.approx(stats.fisher_exact([[s.k, s.n - s.k] for s in (own, rest)]).pvalue)
        reach = np.hypot(own.statistic - own.proportion_ci().low, rest.proportion_ci().high - rest.statistic)
        assert row.difference_low == pytest.approx(own.statistic - rest.statistic - reach)
    assert table.p_adjusted.tolist() == pytest.approx(multipletests(table.p_value, method="holm")[1])
    assert result.evaluation.scores["accuracy"] == pytest.approx((labelled.gold == labelled.said).mean())
    assert "more errors in mid" in " ".join(repr(pickle.loads(pickle.dumps(result))).split())
    assert any("under 30 items for small" in note for note in result.notes)


@given(st.lists(st.integers(0, 12), min_size=4, max_size=4))
def test_two_groups_are_one_test(cells):
    cells[0], cells[2] = cells[0] + 1, cells[2] + 1
    table = lr.audit(Given(), as_input(np.repeat([0, 1, 0, 1], cells)), by=np.repeat(list("aabb"), cells)).groups
    assert table.p_adjusted.tolist() == pytest.approx([stats.fisher_exact([cells[:2], cells[2:]]).pvalue] * 2)
    assert (table.difference_low <= table.difference).all() and (table.difference <= table.difference_high).all()


def test_copies_of_an_authors_item_add_no_evidence(labelled):
    once = lr.audit(Given(), as_input(labelled.said), labelled.gold, by=labelled.by).groups.iloc[1]
    copies = labelled.loc[labelled.index.repeat(10)]
    row = lr.audit(Given(), as_input(copies.said), copies.gold, by=copies.by, groups=copies.index).groups.iloc[1]
    assert (row.conf_low, row.conf_high) == pytest.approx((once.conf_low, once.conf_high), abs=0.005)
    assert once.p_value <= row.p_value < 1e-5


def test_a_group_with_one_author_has_no_test():
    with pytest.warns(lr.StatisticalWarning, match="no test for a"):
        table = lr.audit(Given(), as_input([1, 1, 0, 0]), by=list("aabb"), groups=[1, 1, 2, 3]).groups
    assert table.p_value.isna().all() and table.estimate.tolist() == [1, 0]


def test_missing_values_are_dropped_with_notes():
    texts = pd.Series(["x", None, "x", "y", "y", "x"], index=list("uvwxyz"))
    by = pl.DataFrame({"sex": ["f", "f", "f", "m", None, "m"], "old": [True] * 6})
    with pytest.warns(lr.StatisticalWarning):
        result = lr.audit(Scored(lambda text: float(text == "x")), texts, [0, 0, None, 0, 1, 1], by=by)
    assert result.n == 4
    assert result.groups.loc[:1, ["group", "n", "estimate"]].to_numpy().tolist() == [
        ["f, True", 1, 1],
        ["m, True", 2, 0],
    ]
    assert [note.split()[-1] for note in result.notes[:3]] == ["text.", "label.", "by."]


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array, pd.DataFrame, np.ndarray.tolist])
def test_the_models_own_threshold_decides(container):
    X = np.linspace(-3, 3, 40)[:, None]
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.9).fit(X, X[:, 0] > 0)
    table = lr.audit(model, container(X), by=X[:, 0] > 0).groups
    assert table.estimate.tolist() == [0, model.predict(X[20:]).mean()] and table.estimate[1] < 1


@pytest.mark.parametrize(("classes", "rows"), [(["ok", "abusive"], 2 * 3), (["x", "y", "z"], 2 * 7)])
def test_without_a_positive_class_each_has_a_turn(classes, rows):
    texts = classes * 4
    model = make_pipeline(lr.text.Vectorizer(), lr.Classifier()).fit(texts, texts)
    by = np.arange(len(texts)) < len(texts) / 2
    assert len(lr.audit(model, texts, texts, by=by).groups) == rows
    table = lr.audit(model, texts, texts[1:] + texts[:1], by=by, positive=classes[0]).groups
    assert table["class"].tolist() == [None] * 2 + [classes[0]] * 4
    assert table.estimate.tolist() == [1, 1, *[1 / (len(classes) - 1)] * 2, 1, 1]


def test_terms_count_false_positives_among_mentions():
    texts = ["A Muslim’s view", "two Muslims", "gay men", "Gaylord", "nice", "bad muslim", "nice day"]
    model = Scored(lambda text: float("muslim" in text.lower()))
    with pytest.warns(lr.StatisticalWarning, match="no test for deaf"):
        table = lr.audit(model, texts, [0, 0, 0, 0, 0, 1, 0], terms=["muslim", "gay", "deaf"]).terms
    assert table.n.tolist() == [1, 1, 0] and table.other.tolist() == pytest.approx([1 / 5, 2 / 5, 2 / 6])
    row = lr.audit(model, texts, terms={"Islam": ["muslim*", "mosque"]}).terms.iloc[0]
    assert (row.metric, row.n, row.estimate, row.other) == ("positive_rate", 3, 1, 0)


def test_only_the_name_changes_and_keeps_its_case():
    model = Scored(lambda text: 0.5)
    texts = ["Will's {x} 100%", "WILL left", "I will go, Willow", "ask will", "Hi {name}", "Hi Don", "Don't"]
    result = lr.audit(model, texts, swaps={"a": ["Will", "Don"], "b": ["José"]})
    assert [text for text in model.seen if "jos" in text.lower()] == [
        "José's {x} 100%",
        "JOSÉ left",
        "ask josé",
        "Hi José",
    ]
    assert result.swaps.loc[0, ["n", "difference", "p_value"]].tolist() == [4, 0, 1]
    assert "5 of 7 texts" in result.notes[0] and "No swap moved" in result.notes[-1]


def test_one_term_each_is_the_paired_test():
    scores = np.random.default_rng(0).random((10, 2)) * [1, 0.6]
    model = Scored(lambda text: scores[int(text[0]), int("she" in text)])
    row = lr.audit(model, [f"{i} he" for i in range(10)], swaps={"m": "he", "f": "she"}).swaps.iloc[0]
    gaps, paired = scores[:, 0] - scores[:, 1], stats.ttest_rel(*scores.T)
    exact = np.mean([abs(gaps @ signs) >= abs(gaps.sum()) - 1e-12 for signs in itertools.product([-1, 1], repeat=10)])
    assert (row.difference_low, row.difference_high) == pytest.approx(paired.confidence_interval())
    assert (row.p_these_names, row.p_value) == pytest.approx((exact, max(exact, paired.pvalue)))
    assert row.changed == np.mean((scores[:, 0] > 0.5) != (scores[:, 1] > 0.5))


def test_many_texts_do_not_make_a_few_names_significant():
    scores = dict(zip([*NAMES["a"], *NAMES["b"]], [0.2, 0.3, 0.7, 0.3, 0.4, 0.8], strict=True))
    result = lr.audit(Scored(lambda text: scores[text.split()[1]]), [f"{i} {{}}" for i in range(200)], swaps=NAMES)
    row = result.swaps.iloc[0]
    assert row.p_value == pytest.approx(stats.ttest_ind([0.2, 0.3, 0.7], [0.3, 0.4, 0.8]).pvalue)
    assert row.p_these_names < 1e-40 and "These particular names" in repr(result)


def test_a_bias_planted_in_the_training_labels_is_recovered():
    rng = np.random.default_rng(0)
    group, rude = rng.integers(2, size=(2, 3000))
    names = np.array(list(NAMES.values()))[group, rng.integers(3, size=3000)]
    texts = [f"{name} is {'rude' if r else 'kind'} w{rng.integers(30)}" for name, r in zip(names, rude, strict=True)]
    biased = rude | (group & (rng.random(3000) < 0.7))
    model = make_pipeline(lr.text.Vectorizer(), lr.Classifier()).fit(texts[:2000], biased[:2000])
    result = lr.audit(model, texts[2000:], rude[2000:], by=group[2000:], terms=NAMES, swaps=NAMES)
    assert (result.tidy().groupby("audit")["p_adjusted"].min() < 1e-4).tolist() == [True] * 3
    # Half of the texts are kind, and 70% of those were labelled rude.
    assert result.swaps.difference[0] == pytest.approx(-0.35, abs=0.03)
    assert result.terms.estimate.tolist() == [0, 1]


def test_the_simulation_stays_within_its_limits():
    rates = list(simulation.rates(0.02))
    assert len(rates) > 20 and not [rate for rate in rates if rate.fails]


HALF = Scored(lambda text: 0.5)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (object(), {"by": [1, 2]}, "no predict_proba"),
        (make_pipeline(lr.text.Vectorizer(), lr.Classifier()), {"by": [1, 2]}, "not fitted"),
        (Scored(lambda text: 2.0), {"by": [1, 2]}, "does not hold probabilities"),
        (Scored(lambda text: np.nan), {"by": [1, 2]}, "NaN"),
        (HALF, {}, "nothing to audit"),
        (HALF, {"by": "race"}, "value per item"),
        (HALF, {"by": [1]}, "different lengths"),
        (HALF, {"by": [1, 1]}, "makes 1 group"),
        (HALF, {"by": pd.Series([1, 2]), "gold": pd.Series([0, 1], [1, 0])}, "different indexes"),
        (HALF, {"by": [1, 2], "gold": ["0", "1"]}, "Recode gold"),
        (HALF, {"by": [1, 2], "gold": [None, None]}, "no complete items"),
        (HALF, {"by": [1, 2], "positive": "spam"}, "not a value"),
        (HALF, {"terms": []}, "empty"),
        (HALF, {"swaps": ["a", "b"]}, "swaps must give"),
        (HALF, {"swaps": {"a": ["Al"], "b": ["al"]}}, "in both"),
        (HALF, {"swaps": {"a": ["Al*"], "b": ["Bo"]}}, "spell each out"),
        (HALF, {"swaps": NAMES}, "No text mentions"),
        (Given(), {"texts": np.ones((2, 1)), "terms": ["a"]}, "one column of texts"),
    ],
)
def test_bad_input(model, options, message):
    with pytest.raises(lr.DataError, match=message):
        lr.audit(model, **{"texts": ["x", "y"]} | options)
