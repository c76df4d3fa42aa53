import numpy as np
import pandas as pd
import pytest

import lrstats as lr


@pytest.fixture(scope="session")
def people():
    rng, n = np.random.default_rng(1), 400
    data = pd.DataFrame(
        {
            "age": rng.normal(45, 12, n).round(1),
            "race": rng.choice(["black", "other", "white"], n),
            "union": rng.integers(2, size=n),
            "town": np.arange(n) % 40,
            "w": rng.integers(1, 4, n),
        }
    )
    score = 0.04 * (data.age - 45) + 1.2 * data.union - 0.5 + rng.logistic(size=n)
    data["voted"] = np.where(score > 0, "yes", "no")
    data["trust"] = np.digitize(score, [-1, 1])
    data["party"] = np.array(["left", "centre", "right"])[data.trust]
    data["rare"] = ((score < 0) & (data.index % 12 == 0)).astype(int)
    data["months"] = 12 * data.age
    data.loc[:6, "age"] = np.nan
    return data


@pytest.fixture(scope="session")
def study(people):
    controls = {"Background": ["age", "race"]}
    return lr.study(people, outcome="voted", focus="union", controls=controls, reference={"race": "white"})


@pytest.fixture(scope="session")
def awkward():
    """Labels that are markup in some format."""
    return ["<b>", "50% & $x_1$", "a|b", "=1+1", "_x $\\bad$"]
