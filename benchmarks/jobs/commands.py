"""Whole processes, from the shell's point of view: starting Python and importing libraries count."""

import io
import os
import subprocess
import sys
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks import workloads
from benchmarks.harness import Race, best_time, job
from benchmarks.jobs.reading import as_csv, folder, survey

FIT_SCRIPT = """
import sys
import pandas as pd
import statsmodels.formula.api as smf

fit = smf.logit(sys.argv[2], pd.read_csv(sys.argv[1])).fit(disp=0)
print(pd.DataFrame({"estimate": fit.params, "std_error": fit.bse}).rename_axis("term").to_csv())
"""
STUDY_SCRIPT = """
import sys
import pandas as pd
import statsmodels.formula.api as smf
from scipy.stats import chi2

data, controls, rows = pd.read_csv(sys.argv[1]), "1", []
for block in ("1", "x1 + x2", "edu + race"):
    controls += " + " + block
    full, reduced = (smf.logit(f"y ~ {controls}{focus}", data).fit(disp=0) for focus in (" + x0", ""))
    effect = full.get_margeff().summary_frame().loc["x0"]
    rows.append([full.params["x0"], full.bse["x0"], *effect[:2], chi2.sf(2 * (full.llf - reduced.llf), 1)])
print(pd.DataFrame(rows, columns=["estimate", "std_error", "effect", "effect_error", "lr_p"]).to_csv())
"""


def process(*arguments: object) -> Callable[[], str]:
    """A run of Python. As in an installed package, its bytecode is kept from one run to the next."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment["PYTHONPYCACHEPREFIX"] = str(folder() / "bytecode")
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout


def table(printed: str) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(printed))


def same_weights(ours: str, theirs: str) -> None:
    left, right = (table(text).set_index("term")[["estimate", "std_error"]].sort_index() for text in (ours, theirs))
    pd.testing.assert_frame_equal(left, right, atol=1e-6)


def fit_race(rows: int, reach: float) -> Race:
    path, formula = as_csv(survey(rows)[0], f"fit{rows}.csv"), workloads.factors(1)[1]
    ours = process("-m", "lrstats", "fit", path, formula, "--format", "csv")
    return Race(ours, process("-c", FIT_SCRIPT, path, formula), "A pandas and statsmodels script", same_weights, reach)


@job
def fit_command_million_rows() -> Race:
    return fit_race(1_000_000, reach=5)


@job
def fit_command_5000_rows() -> Race:
    return fit_race(5000, reach=1)


@job
def study_command_1000_rows() -> Race:
    path = as_csv(workloads.factors(1000)[0], "study.csv")
    roles = ["--outcome", "y", "--focus", "x0", "--controls", "x1,x2", "--controls", "edu,race"]

    def agree(ours: str, theirs: str) -> None:
        np.testing.assert_allclose(table(ours).query("term == 'x0'")["estimate"], table(theirs)["estimate"], atol=1e-6)

    ours = process("-m", "lrstats", "study", path, *roles, "--format", "csv")
    return Race(ours, process("-c", STUDY_SCRIPT, path), "A statsmodels script", agree, reach=1.5)


@job
def import_after_pandas() -> Race:
    """The goal is to add under 0.15 s, so the ratio that meets it depends on how long pandas takes."""
    peer = process("-c", "import pandas")
    alone, _ = best_time(peer)
    ours = process("-c", "import pandas, lrstats")
    return Race(ours, peer, "`import pandas` alone", np.testing.assert_equal, reach=round(alone / (alone + 0.15), 2))


@job
def help_command() -> Race:
    def agree(ours: str, _: str) -> None:
        assert "study" in ours

    return Race(process("-m", "lrstats", "--help"), process("-c", "import pandas"), "`import pandas` alone", agree)
