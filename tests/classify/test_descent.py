import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit, softmax
from sklearn.datasets import make_classification

import lrstats as lr

X, Y = make_classification(60, 5, n_informative=3, n_redundant=0, flip_y=0.2, random_state=0)


def sgd(**options):
    return lr.Classifier(**{"solver": "sgd"} | options)


@pytest.mark.parametrize("penalty", [None, "l2"])
def test_worked_example(penalty):
    model = sgd(penalty=penalty, learning_rate=0.1).partial_fit([[3, 2]], [1], classes=[0, 1])
    np.testing.assert_allclose(model.coef_, [[0.15, 0.1]])
    np.testing.assert_allclose(model.intercept_, [0.05])


@pytest.mark.parametrize(
    ("batch", "schedule", "power"), [(1, "inverse_sqrt", 0.5), (7, "inverse", 1), (None, "constant", 0)]
)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sp.csr_matrix])
def test_equals_the_textbook_loop(batch, schedule, power, classes, form):
    features, y = np.where(X > -0.3, X, 0), Y + (classes > 2) * (X[:, 0] > 1)
    truth = y[:, None] if classes == 2 else np.eye(3)[y]
    w, b, updates, rng = np.zeros((5, truth.shape[1])), np.zeros(truth.shape[1]), 0, np.random.default_rng(0)
    for _ in range(3):
        for rows in np.split(rng.permutation(60), range(batch or 60, 60, batch or 60)):
            scores = features[rows] @ w + b
            excess = (expit(scores) if classes == 2 else softmax(scores, axis=1)) - truth[rows]
            rate = 0.1 / (1 + updates / 100) ** power
            w = w - rate * (features[rows].T @ excess / len(rows) + 2 * 3 * w / 60)
            b, updates = b - rate * excess.mean(axis=0), updates + 1
    model = sgd(alpha=3, learning_rate=0.1, schedule=schedule, batch_size=batch, epochs=3).fit(form(features), y)
    np.testing.assert_allclose(model.coef_, w.T, atol=1e-12)
    np.testing.assert_allclose(model.intercept_, b, atol=1e-12)
    assert len(model.loss_curve_) == 3


@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_full_batch_stops_at_the_optimum(penalty, form):
    model = sgd(penalty=penalty, alpha=4, batch_size=None, learning_rate=1, schedule="constant", epochs=900, tol=1e-6)
    best = lr.Classifier(penalty, 4).fit(X, Y)
    np.testing.assert_allclose(model.fit(form(X), Y).coef_, best.coef_, atol=1e-4)
    np.testing.assert_array_equal(model.coef_ == 0, best.coef_ == 0)
    assert model.converged_
    assert model.n_iter_ < 900


def test_defaults_come_near_the_optimum_and_say_that_they_stop_short():
    with pytest.warns(lr.StatisticalWarning, match="stopped after 100 epochs with a gradient norm"):
        model = sgd().fit(X, Y)
    assert model.loss_curve_[-1] == pytest.approx(lr.Classifier().fit(X, Y).loss_curve_[-1], rel=0.02)


def test_a_rising_held_out_loss_restores_the_best_epoch():
    noise = np.random.default_rng(0).normal(size=(60, 40))
    model = sgd(penalty=None, dev=0.3).fit(noise, Y)
    best = np.argmin(model.dev_loss_curve_) + 1
    assert model.n_iter_ == best + 3
    np.testing.assert_array_equal(model.coef_, sgd(penalty=None, dev=0.3, epochs=best).fit(noise, Y).coef_)


def test_partial_fit_continues_as_epochs_do():
    options = {"penalty": None, "batch_size": None, "learning_rate": 0.3}
    model = sgd(**options)
    for _ in range(4):
        model.partial_fit(X, Y)
    np.testing.assert_allclose(model.coef_, sgd(epochs=4, **options).fit(X, Y).coef_)
    optimum = lr.Classifier(None, batch_size=None).fit(X, Y)
    np.testing.assert_allclose(optimum.coef_.copy(), optimum.partial_fit(X, Y).coef_, atol=1e-7)


@pytest.mark.parametrize(
    "options", [{"learning_rate": 50}, {"learning_rate": 1e308, "penalty": None}, {"learning_rate": 9, "penalty": None}]
)
def test_divergence(options):
    with pytest.raises(lr.DataError, match="diverges at a learning rate"):
        sgd(schedule="constant", epochs=5, **options).fit(X, Y)


@pytest.mark.parametrize("size", [1, 4])
def test_a_stream_of_tiny_batches_is_not_taken_for_divergence(size):
    model = sgd(learning_rate=0.5)
    for start in range(0, 60, size):
        model.partial_fit(X[start : start + size], Y[start : start + size], classes=[0, 1])
    assert model.score(X, Y) > 0.6


def test_a_refused_batch_loses_nothing():
    with pytest.raises(lr.DataError, match="classes="):
        sgd().partial_fit([[1.0]], [1])
    model, twin = (sgd(learning_rate=0.1).partial_fit(X, Y) for _ in range(2))
    with pytest.raises(lr.DataError, match="diverges"):
        model.set_params(learning_rate=20).partial_fit(X, Y)
    with pytest.raises(lr.DataError, match="known classes are 0 and 1"):
        model.partial_fit(X, Y + 1)
    model.set_params(learning_rate=0.1)
    np.testing.assert_array_equal(model.partial_fit(X, Y).coef_, twin.partial_fit(X, Y).coef_)
