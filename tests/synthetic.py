"""Seeded data for the models' tests."""

import numpy as np
import pandas as pd
from scipy.special import expit

import lrstats as lr

FITS = {"y": lr.logit, "choice": lr.mlogit, "grade": lr.ologit}


def people(n=400, seed=0):
    """An outcome for each family, numbers x and z, factors g and h, clusters, and weights."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 5, n),
            "g": rng.choice(list("abcd"), n),
            "h": rng.choice(["u", "v", "w"], n),
            "school": rng.integers(12, size=n),
            "town": rng.integers(9, size=n),
            "count": rng.integers(1, 4, n),
            "weight": rng.lognormal(0, 0.5, n),
        }
    )
    score = 0.7 * frame.x - 0.2 * (frame.z - 3) + 0.5 * (frame.g == "b") + rng.normal(0, 0.4, 12)[frame.school]
    frame["y"] = (rng.random(n) < expit(score)).astype(int)
    frame["choice"] = (np.outer(score, [0, 1, -0.5]) + rng.gumbel(size=(n, 3))).argmax(axis=1)
    frame["grade"] = np.digitize(score + rng.logistic(size=n), [-1, 0, 1.2])
    return frame


def assert_close(found, wanted, rtol=1e-7, atol=1e-10):
    np.testing.assert_allclose(np.asarray(found, dtype=float), np.asarray(wanted, dtype=float), rtol=rtol, atol=atol)


def assert_same_fit(found, wanted, rtol=1e-7):
    assert_close(found.coef, wanted.coef, rtol, atol=rtol / 100)
    assert_close(found.se, wanted.se, rtol)
    assert_close(found.loglik, wanted.loglik, rtol)
