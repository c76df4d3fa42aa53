"""Conditional logistic regression, from a data frame to weights and errors, beside statsmodels' ConditionalLogit."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.discrete.conditional_models import ConditionalLogit

import lrstats as lr
from benchmarks.harness import Race, job

COLUMNS = [f"x{j}" for j in range(5)]
FORMULA = f"y ~ {' + '.join(COLUMNS)}"


def panel(groups: int, least: int, most: int, *, one_event: bool = False) -> pd.DataFrame:
    """Groups whose own level moves both the predictors and the outcome."""
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(groups), rng.integers(least, most + 1, groups))
    level = rng.normal(size=groups)[group]
    data = pd.DataFrame(rng.normal(size=(len(group), len(COLUMNS))) + level[:, None] / 2, columns=COLUMNS)
    eta = data @ np.linspace(-0.5, 0.5, len(COLUMNS)) + level
    if one_event:
        utility = eta + rng.gumbel(size=len(group))
        return data.assign(y=(utility == utility.groupby(group).transform("max")).astype(int), group=group)
    return data.assign(y=(rng.logistic(size=len(group)) < eta).astype(int), group=group)


def _race(data: pd.DataFrame, peer_groups: int) -> Race:
    """The peer's time is proportional to the groups, so it fits only the first so many."""
    sample = data[data["group"] < peer_groups]

    def peer():
        with warnings.catch_warnings(action="ignore"):
            result = ConditionalLogit(sample["y"], sample[COLUMNS], groups=sample["group"]).fit()
        return result.params, result.bse

    def agree(_, theirs):
        fit = lr.clogit(FORMULA, sample, groups="group")
        np.testing.assert_allclose([fit.coef, fit.se], theirs, atol=1e-3)

    def ours():
        return lr.clogit(FORMULA, data, groups="group").tidy()

    return Race(ours, peer, "statsmodels", agree, reach=20, peer_scale=len(data) / len(sample))


@job
def clogit_100_matched_sets() -> Race:
    return _race(panel(100, 3, 3, one_event=True), 100)


@job
def clogit_100k_matched_sets() -> Race:
    return _race(panel(100_000, 4, 4, one_event=True), 500)


@job
def clogit_300_persons() -> Race:
    return _race(panel(300, 4, 12), 300)


@job
def clogit_100k_persons() -> Race:
    return _race(panel(100_000, 4, 12), 300)


@job
def clogit_200_large_groups() -> Race:
    return _race(panel(200, 50, 200), 2)


@job
def clogit_command() -> Race:
    folder = tempfile.TemporaryDirectory()
    panel(2_000, 4, 12).to_csv(Path(folder.name) / "panel.csv", index=False)
    script = (
        "import pandas as pd; from statsmodels.discrete.conditional_models import ConditionalLogit; "
        f"d = pd.read_csv('panel.csv'); print(*ConditionalLogit(d.y, d[{COLUMNS}], groups=d.group).fit().params)"
    )

    def run(*arguments: str) -> str:
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=folder.name, capture_output=True, text=True, check=True).stdout

    def agree(ours: str, theirs: str) -> None:
        estimates = [float(line.split(",")[1]) for line in ours.splitlines()[1:]]
        np.testing.assert_allclose(estimates, list(map(float, theirs.split())), atol=1e-3)

    return Race(
        lambda: run("-m", "lrstats", "fit", "panel.csv", FORMULA, "--groups", "group", "--format", "csv"),
        lambda: run("-c", script),
        "a statsmodels script",
        agree,
        reach=2,
    )
