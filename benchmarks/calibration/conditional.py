"""Conditional fits, where each group's own level confounds the predictors."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

import lrstats as lr
from benchmarks.calibration import Rate


def _panel(rng: np.random.Generator, groups: int, size: int, clusters: int | None) -> pd.DataFrame:
    """x has a weight of 1. z has none, or with `clusters` one that varies among them around zero."""
    group = np.repeat(np.arange(groups), size)
    cluster, level = group % (clusters or 1), rng.normal(size=groups)[group]
    x, z = rng.normal(size=(2, len(group))) + level
    slope = rng.normal(0, 0.5, clusters)[cluster] if clusters else 0.0
    y = rng.logistic(size=len(group)) < x + slope * z + level
    return pd.DataFrame({"y": y, "x": x, "z": z, "group": group, "cluster": cluster})


def rates(effort: float) -> Iterator[Rate]:
    rng, trials = np.random.default_rng(0), max(20, round(400 * effort))

    def fit(data: pd.DataFrame, **options: str) -> lr.Fit:
        with warnings.catch_warnings(action="ignore", category=lr.StatisticalWarning):
            return lr.clogit("y ~ x + z", data, groups="group", **options)

    for groups, size in ((400, 2), (60, 8)):
        fits = [fit(_panel(rng, groups, size, None)) for _ in range(trials)]
        setting = f"{groups} groups of {size}"
        rejected = sum(one.tests().loc["z", "lr_p"] < 0.05 for one in fits)
        yield Rate("clogit, likelihood ratio", setting, rejected, trials)
        missed = sum(abs(one.coef["x"] - 1) > 1.96 * one.se["x"] for one in fits)
        yield Rate("clogit, interval misses the weight", setting, missed, trials)
    for groups, clusters, method, options, limit in (
        (240, 12, "classical", {}, None),
        (240, 12, "CR1", {"cluster": "cluster", "vcov": "CR1"}, None),
        (240, 12, "jackknife", {"cluster": "cluster"}, 0.08),
        (100, 100, "robust", {"vcov": "robust"}, 0.08),
    ):
        p = np.array([fit(_panel(rng, groups, 5, clusters), **options).tidy()["p_value"][1] for _ in range(trials)])
        setting = f"{groups} groups of 5; the weight varies among {clusters} clusters"
        yield Rate(f"clogit, {method} Wald", setting, int((p < 0.05).sum()), trials, limit=limit)
