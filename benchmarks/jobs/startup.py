"""The first call of each main function in a new process, on small data: importing the libraries is most of the time."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import workloads
from benchmarks.harness import Race, job
from benchmarks.jobs.commands import process
from benchmarks.jobs.reading import as_csv

SCRIPT = """
import json, sys, warnings
import numpy as np, pandas as pd
warnings.simplefilter("ignore")
path = sys.argv[1]
data = pd.read_csv(path)
{}
print(json.dumps(np.ravel(answer).tolist()))
"""
STATSMODELS = "import statsmodels.formula.api as smf"
COUNTS = """
from sklearn.feature_extraction.text import CountVectorizer
counts = CountVectorizer(binary=True).fit_transform(data.text)
"""


@cache
def small_file() -> Path:
    rng = np.random.default_rng(0)
    frame = workloads.dense(1000, 3)[0]
    frame["gold"], frame["a"], frame["b"] = workloads.systems(1000)
    frame["text"] = [" ".join(f"w{word:02}" for word in rng.choice(40, 8, replace=False)) for _ in frame.index]
    return as_csv(frame.assign(set=frame.index // 5), "startup.csv")


def first_call(ours: str, peer_name: str, *peer: str, tolerance: float = 1e-4) -> Race:
    """Both sides are lines of Python that set `answer` from `data`."""

    def agree(left: str, right: str) -> None:
        np.testing.assert_allclose(json.loads(left), json.loads(right), atol=tolerance)

    scripts = (f"import lrstats as lr\nanswer = {ours}", "\n".join(peer))
    our_run, peer_run = (process("-c", SCRIPT.format(script), small_file()) for script in scripts)
    return Race(our_run, peer_run, peer_name, agree)


@job
def first_logit() -> Race:
    peer = 'answer = smf.logit("y ~ x0 + x1", data).fit(disp=0).params'
    return first_call('lr.logit("y ~ x0 + x1", data).coef', "statsmodels", STATSMODELS, peer)


@job
def first_mlogit() -> Race:
    peer = 'answer = smf.mnlogit("gold ~ x0 + x1", data).fit(disp=0).llf'
    return first_call('lr.mlogit("gold ~ x0 + x1", data).loglik', "statsmodels", STATSMODELS, peer)


@job
def first_ologit() -> Race:
    return first_call(
        'lr.ologit("gold ~ x0 + x1", data).loglik',
        "statsmodels",
        "from statsmodels.miscmodels.ordinal_model import OrderedModel",
        'answer = OrderedModel(data.gold, data[["x0", "x1"]], distr="logit").fit(method="bfgs", disp=0).llf',
    )


@job
def first_clogit() -> Race:
    return first_call(
        'lr.clogit("y ~ x0 + x1", data, groups="set").loglik',
        "statsmodels",
        "from statsmodels.discrete.conditional_models import ConditionalLogit",
        'answer = ConditionalLogit(data.y, data[["x0", "x1"]], groups=data.set).fit(disp=0).llf',
    )


@job
def first_effects() -> Race:
    peer = 'answer = smf.logit("y ~ x0 + x1", data).fit(disp=0).get_margeff().margeff'
    return first_call('lr.logit("y ~ x0 + x1", data).effects().tidy().estimate', "statsmodels", STATSMODELS, peer)


@job
def first_study() -> Race:
    ours = 'lr.study(data, outcome="y", focus="x0", controls=["x1"]).tests().lr'
    peer = 'fit = lambda terms: smf.logit("y ~ " + terms, data).fit(disp=0).llf'
    tests = 'answer = [2 * (fit(controls + " + x0") - fit(controls)) for controls in ("1", "x1")]'
    return first_call(ours, "statsmodels", STATSMODELS, peer, tests)


@job
def first_evaluate() -> Race:
    return first_call(
        'lr.evaluate(data.gold, data.a).scores["macro_f1"]',
        "scikit-learn",
        "from sklearn.metrics import classification_report",
        'answer = classification_report(data.gold, data.a, output_dict=True)["macro avg"]["f1-score"]',
    )


@job
def first_compare() -> Race:
    return first_call(
        'lr.compare(data.gold, {"a": data.a, "b": data.b}).tidy()[["conf_low", "conf_high"]]',
        "`scipy.stats.bootstrap`",
        "from scipy.stats import bootstrap",
        "gains = (data.a == data.gold) * 1.0 - (data.b == data.gold)",
        "answer = bootstrap([gains], np.mean, rng=0).confidence_interval",
        tolerance=0.005,
    )


@job
def first_document_terms() -> Race:
    return first_call("lr.text.document_terms(data.text).matrix.sum()", "scikit-learn", COUNTS, "answer = counts.sum()")


@job
def first_rank_features() -> Race:
    return first_call(
        "lr.rank_features(lr.text.document_terms(data.text), data.y).tidy().info_gain.max()",
        "scikit-learn",
        COUNTS,
        "from sklearn.feature_selection import mutual_info_classif",
        "answer = mutual_info_classif(counts, data.y).max() / np.log(2)",
    )


@job
def first_scan() -> Race:
    options = 'outcome="y", text="text", controls=["x0"], method="ml", control_length=False'
    return first_call(
        f"lr.scan(data, {options}).tidy().estimate.max()",
        "A statsmodels fit per word",
        "from statsmodels.discrete.discrete_model import Logit",
        'words, controls = data.text.str.get_dummies(" "), data[["x0"]].assign(one=1)',
        "answer = max(Logit(data.y, controls.join(words[word])).fit(disp=0).params[word] for word in words)",
    )


@job
def first_classifier() -> Race:
    return first_call(
        'lr.Classifier(alpha=0.5).fit(data[["x0", "x1"]], data.y).coef_',
        "scikit-learn",
        "from sklearn.linear_model import LogisticRegression",
        'answer = LogisticRegression().fit(data[["x0", "x1"]], data.y).coef_',
        tolerance=1e-3,
    )


@job
def first_read() -> Race:
    return first_call("lr.read(path).x0.sum()", "pandas", "answer = pd.read_csv(path).x0.sum()")
