import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk

import lrstats as lr
from benchmarks.workloads import systems

GOLD, SAID, OTHER = systems(400, 3)


def test_the_matrix_and_classes_match_scikit_learn():
    names = np.array(["neg", "neu", "pos"])
    result = lr.evaluate(names[GOLD], names[SAID], beta=2, positive="neu")
    assert (result.confusion.to_numpy() == sk.confusion_matrix(GOLD, SAID)).all()
    assert (result.confusion.index.name, result.confusion.columns.name) == ("gold", "predicted")
    assert list(result.confusion.index) == list(names)
    wanted = np.transpose(sk.precision_recall_fscore_support(GOLD, SAID, beta=2))
    assert result.per_class[["precision", "recall", "f2", "support"]].to_numpy() == pytest.approx(wanted)
    assert result.scores["f2"] == pytest.approx(wanted[1, 2])
    assert result.scores["macro_f2"] == pytest.approx(wanted[:, 2].mean())


def test_categories_keep_their_order():
    gold = pd.Categorical(["low", "high"], ["low", "unused", "high"])
    assert lr.evaluate(gold, ["low", "low"]).classes == ("low", "high")


@pytest.mark.parametrize(("right", "n"), [(0, 5), (17, 20), (20, 20), (900, 1000)])
def test_proportions_get_clopper_pearson_intervals(right, n):
    result = lr.evaluate([1] * n, [1] * right + [0] * (n - right), level=0.9)
    wanted = stats.binomtest(right, n).proportion_ci(0.9)
    for metric in ("accuracy", "recall"):
        assert result.intervals.loc[metric, ["conf_low", "conf_high"]].tolist() == pytest.approx(wanted)


@pytest.mark.parametrize("grouped", [False, True])
def test_large_samples_get_the_bootstraps_interval(grouped):
    gold, said, _ = systems(12_000, 3)
    found = lr.evaluate(*np.tile([gold, said], 4), groups=np.tile(range(12_000), 4), positive=2) if grouped else None
    found = (found or lr.evaluate(gold, said, positive=2)).intervals
    for metric in ("f1", "precision", "macro_f1", "weighted_precision", "mcc", "kappa"):
        positive = 2 if metric in ("f1", "precision") else None
        samples = lr.paired_bootstrap(gold, said, gold, metric=metric, positive=positive).samples + 1
        ends = found.loc[metric, ["conf_low", "conf_high"]].tolist()
        assert ends == pytest.approx(np.quantile(samples, [0.025, 0.975]), abs=0.001), metric


def test_a_class_that_is_never_found_is_not_hidden_by_accuracy():
    gold = np.arange(1_000_000) < 100
    with pytest.warns(lr.StatisticalWarning, match="Accuracy misleads here"):
        result = lr.evaluate(gold, np.zeros_like(gold))
    assert result.scores[["accuracy", "recall", "precision"]].tolist() == pytest.approx([0.9999, 0, 0])
    assert "0.9999" in repr(result)
    assert lr.evaluate(GOLD, SAID).notes == []


def test_a_subgroup_scores_as_it_would_alone():
    by = pd.DataFrame({"site": np.where(OTHER == 0, "x", "y"), "easy": GOLD == 0})
    result = lr.evaluate(GOLD, SAID, by=by)
    assert list(result.subgroups) == [("x", False), ("x", True), ("y", False), ("y", True)]
    for (site, easy), part in result.subgroups.items():
        rows = (by.site == site) & (by.easy == easy)
        alone = lr.evaluate(GOLD[rows], SAID[rows]).intervals.loc[part.intervals.index]
        pd.testing.assert_frame_equal(part.intervals, alone)
    table = pickle.loads(pickle.dumps(result)).tidy()
    assert list(table) == ["subgroup", "metric", "class", "n", "estimate", "conf_low", "conf_high"]
    assert table.query("metric == 'accuracy'").n.sum() == 800
    assert "Gold lacks a class in 4 subgroups" in result.notes[0]


def test_probabilities_give_labels_unless_labels_are_given():
    gold, p = ["ham", "spam", "spam", "ham"], [0.1, 0.9, 0.4, 0.5]
    assert lr.evaluate(gold, p, positive="spam").confusion.to_numpy().tolist() == [[2, 0], [1, 1]]
    assert lr.evaluate(gold, p, positive="ham").confusion.to_numpy().tolist() == [[0, 2], [1, 1]]
    result = lr.evaluate(gold, gold, probabilities=p, positive="spam")
    assert result.scores[["accuracy", "auc"]].tolist() == [1, 0.75]


def test_tiny_subgroups_have_intervals_that_hold_their_scores():
    p = np.random.default_rng(0).random(12).round(1)
    for groups in (None, np.arange(12) // 2):
        table = lr.evaluate(GOLD[:12] == 1, p, by=[0, 1, 1, 2, 2, 2, 3, 3, 3, 3, 3, 3], groups=groups).tidy()
        table = table[table.estimate.notna() | (table.metric != "auc")]
        assert table.estimate.between(table.conf_low, table.conf_high).all()


def test_a_class_that_gold_lacks_could_have_any_recall():
    found = lr.evaluate([0, 1] * 500, [0, 1] * 499 + [0, 2]).intervals.loc["macro_recall"]
    assert (found.estimate, found.conf_high) == pytest.approx((1.998 / 3, 1))


def test_a_label_that_gold_lacks_is_noted():
    with pytest.warns(lr.StatisticalWarning, match="predicted uses 2, which gold never does"):
        lr.evaluate([0, 1, 1], [1, 2, 2])


def test_the_result_cannot_be_changed_through_its_frames():
    result = lr.evaluate(GOLD, SAID)
    before = repr(result)
    for frame in (result.per_class, result.confusion, result.intervals):
        frame.iloc[0, 0] = 0
    assert repr(result) == before


@pytest.mark.parametrize(
    ("gold", "predicted", "options", "message"),
    [
        (["a", "b"], [0.2, 0.7], {}, "needs a positive class"),
        ([0, 1], [-1.5, 0.7], {}, "does not hold probabilities"),
        ([0, 1, 2], [0.1, 0.2, 0.3], {"positive": 1}, "needs two classes"),
        ([0, 1], [[0.5, 0.2], [0.5, 0.5]], {}, "do not sum to 1"),
        (["a", "b"], pd.DataFrame({"a": [0.5, 0.5], "c": [0.5, 0.5]}), {}, "no column for 'b'"),
        ([0, 1], [0, 1], {"by": ["x"]}, "different lengths"),
        ([0, 1], [0, 1], {"by": ["x", None]}, "no value"),
        ([0, 1] * 3000, [0, 1] * 3000, {"by": range(6000)}, "6,000 subgroups"),
        ([0, 1], [0, 1], {"beta": 0}, "beta=0"),
        (np.linspace(0, 1, 99), np.linspace(0, 1, 99), {}, "not class labels"),
    ],
)
def test_bad_input_is_refused_with_its_cause(gold, predicted, options, message):
    with pytest.raises(lr.DataError, match=message):
        lr.evaluate(gold, predicted, **options)


YES = np.linspace(0.05, 0.95, 20)
ANSWERS, LABELS = np.resize(["no", "yes", "yes"], 20), np.where(YES > 0.5, "yes", "no")


@pytest.mark.parametrize(
    "given", [pd.DataFrame({"p_yes": YES, "p_no": 1 - YES}), pd.Series(YES, dtype=object), pd.Series(YES, name="yes")]
)
def test_probabilities_as_they_come(given):
    assert lr.evaluate(ANSWERS, given).scores["auc"] == pytest.approx(sk.roc_auc_score(ANSWERS, YES))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pd.DataFrame({"p_no": 1 - YES}), "named 'p_no'"),
        (1 - YES, "the other class"),
        (np.maximum(YES, 1 - YES), "whichever class was predicted"),
    ],
)
def test_the_probability_of_another_class_is_refused(given, message):
    with pytest.raises(lr.DataError, match=message):
        lr.evaluate(ANSWERS, LABELS, probabilities=given)
