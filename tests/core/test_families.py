import numpy as np
import pytest

from lrstats.core.families import Binary, Multinomial, Ordinal, with_base_class
from tests.synthetic import assert_close

FAMILIES = [Binary(), Multinomial(4), Ordinal(4)]
STEP = 1e-6


def rows(family, scale=2.0):
    rng = np.random.default_rng(0)
    eta = rng.normal(0, scale, (family.predictors, 60))
    return np.sort(eta, axis=0)[::-1].copy() if isinstance(family, Ordinal) else eta, rng.integers(
        family.classes, size=60
    )


def nudged(eta, a, by):
    return eta + by * (np.arange(len(eta)) == a)[:, None]


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_score_and_curvature_match_finite_differences(family):
    eta, y = rows(family)
    terms = family.evaluate(eta, y)
    curvature = dict(zip(family.pairs, terms.curvature, strict=True))
    for a in range(family.predictors):
        up, down = (family.evaluate(nudged(eta, a, by), y) for by in (STEP, -STEP))
        assert_close(terms.score[a], (up.loglik - down.loglik) / (2 * STEP), rtol=1e-6, atol=1e-8)
        for b in range(a, family.predictors):
            assert_close(curvature[a, b], (down.score[b] - up.score[b]) / (2 * STEP), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_class_log_odds_match_the_probabilities_and_finite_differences(family):
    eta = np.sort(np.random.default_rng(1).normal(0, 2, (family.classes - 1, 40)), axis=0)
    probability = family.probabilities(eta if isinstance(family, Ordinal) else with_base_class(eta))
    log_odds, slopes = family.class_log_odds(eta)
    assert_close(log_odds, np.log(probability / (1 - probability)))
    for a in range(len(eta)):
        up, down = (family.class_log_odds(nudged(eta, a, by))[0] for by in (STEP, -STEP))
        assert_close(slopes(a), (up - down) / (2 * STEP), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_extreme_scores_do_not_overflow(family):
    terms = family.evaluate(*rows(family, scale=1e4))
    assert all(np.isfinite(values).all() for values in (terms.loglik, terms.score, *terms.curvature))


def test_a_far_wrong_row_costs_its_margin():
    assert_close(Binary().evaluate(np.array([[-5000.0, 40.0]]), np.array([1, 1])).loglik, [-5000, -np.exp(-40)], atol=0)
