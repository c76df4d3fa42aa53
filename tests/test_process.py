"""lrstats as a guest in someone's process: threads, forks, a read-only install, and what a start loads."""

import hashlib
import multiprocessing
import os
import pickle
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import lrstats as lr
from lrstats.core.threads import single_blas_thread

ROOT = Path(__file__).parent.parent


def rows(n):
    """Made without lrstats or scipy, so that a new process first imports them inside a job."""
    rng = np.random.default_rng(0)
    x, z, g = rng.normal(size=n), rng.normal(size=n), rng.choice(list("abc"), n)
    return pd.DataFrame({"x": x, "z": z, "g": g, "set": np.arange(n) // 6, "y": (x > rng.logistic(size=n)) * 1})


DATA = rows(300)
WORDS = ["good", "bad", "not", "film", "plot", "dull", "fine", "très", "long", "cast"]
DATA["text"] = [" ".join(np.random.default_rng(i).choice(WORDS[y:], 5)) for i, y in enumerate(DATA.y)]


def fits():
    binary = lr.logit("y ~ x + ns(z, df=3) + g", DATA, cluster="set")
    others = [lr.mlogit("g ~ x", DATA), lr.ologit("g ~ x", DATA, order=list("abc"))]
    return [binary.tests(), binary.effects(), binary.diagnostics(), *others, lr.clogit("y ~ x", DATA, groups="set")]


def study():
    return lr.study(DATA, outcome="y", focus="x", controls=["z", "g"])


def compare():
    return [lr.compare(DATA.y, {"a": DATA.x, "b": DATA.z}, metric="auc"), lr.evaluate(DATA.y, (DATA.x > 0) * 1)]


def scan():
    return lr.scan(DATA, outcome="y", text="text", controls=["x"])


def text():
    features = lr.text.features(DATA.text, lexicons={"negation": lr.text.NEGATION})
    return [features, lr.rank_features(lr.text.document_terms(DATA.text, ngrams=2), DATA.y)]


def classifier():
    counts = lr.text.Vectorizer().fit_transform(DATA.text)
    models = [lr.Classifier(), lr.Classifier(penalty="l1")]
    return [model.fit(counts, DATA.y).predict_proba(counts[:5]) for model in models]


def plot():
    return hashlib.sha256(lr.logit("y ~ x + g", DATA).plot().png(dpi=50)).hexdigest()


def report():
    with tempfile.TemporaryDirectory() as folder:
        page, table = Path(folder, "report.html"), Path(folder, "data.csv")
        DATA.to_csv(table, index=False)
        lr.logit("y ~ x", lr.read(table)).report(page)
        return hashlib.sha256(page.read_bytes()).hexdigest()


def large():
    data = rows(200_000)
    few = data.head(10_000)
    return [lr.logit("y ~ x + g", data), lr.paired_bootstrap(few.y, few.x, few.z, metric="auc", resamples=50)]


SMALL = (fits, study, compare, scan, text, classifier, plot, report)


def printed(job):
    return str(job())


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def settings():
    import matplotlib

    legacy_state = np.random.get_state()  # noqa: NPY002
    return {
        "BLAS threads": blas_threads(),
        "warning filters": list(warnings.filters),
        "numpy errors": np.geterr(),
        "random state": pickle.dumps((legacy_state, random.getstate())),
        "matplotlib": dict.copy(matplotlib.rcParams),  # Asking for the backend would choose one.
    }


def in_new_process(code, folder=ROOT, **environment):
    """`code` is Python, or a function of this module."""
    code = code if isinstance(code, str) else f"from tests.test_process import {code.__name__} as run; run()"
    environment = os.environ | {"PYTHONPATH": str(ROOT), "LRSTATS_THREADS": "2"} | environment
    ran = subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, timeout=200)
    assert ran.returncode == 0, ran.stderr.decode()
    return ran.stdout.decode()


def test_jobs_leave_the_settings_as_they_were():
    wanted = [printed(job) for job in SMALL]  # Libraries add filters for their own warnings as they are imported.
    with threadpool_limits(2, "blas"):
        before = settings()
        assert [printed(job) for job in SMALL] == wanted
        with pytest.raises(lr.SeparationError):
            lr.logit("I(x > 0) ~ w", DATA.assign(w=DATA.x))
        assert settings() == before


def test_blas_is_restored_by_whichever_thread_leaves_last():
    def hold():
        with single_blas_thread():
            entered.set()
            may_leave.wait()
            return blas_threads()

    entered, may_leave = threading.Event(), threading.Event()
    before = blas_threads()
    with ThreadPoolExecutor(1) as other:
        with single_blas_thread():
            held = other.submit(hold)
            entered.wait()
        may_leave.set()
        assert held.result() == {1}
        assert blas_threads() == before


def first_calls_from_many_threads():
    before = blas_threads()
    with ThreadPoolExecutor(2 * len(SMALL)) as pool:
        found = list(pool.map(printed, 2 * SMALL))
    assert found == 2 * [printed(job) for job in SMALL]
    assert blas_threads() == before
    assert not {"numba", "matplotlib.pyplot"} & set(sys.modules)


def test_first_calls_work_from_many_threads_and_compile_nothing():
    in_new_process(first_calls_from_many_threads)


def children_after_a_large_job():
    assert Path(lr.__file__).is_relative_to(Path.cwd())
    jobs = (large, *SMALL)
    wanted = [printed(job) for job in jobs]
    assert "numba" in sys.modules and any(thread.name.startswith("lrstats") for thread in threading.enumerate())
    for method in {"fork", "spawn"} if sys.platform == "linux" else {"spawn"}:
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            assert list(pool.map(printed, jobs)) == wanted


def test_a_read_only_install_with_no_home_serves_forked_and_spawned_children(tmp_path):
    """Nobody can write below a plain file, whereas root ignores permissions."""
    package = shutil.copytree(ROOT / "lrstats", tmp_path / "lrstats", ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    nowhere = str(package / "__init__.py" / "home")
    homes = ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR", "NUMBA_CACHE_DIR")
    before = sorted(tmp_path.rglob("*"))
    in_new_process(children_after_a_large_job, tmp_path, **dict.fromkeys(homes, nowhere))
    assert sorted(tmp_path.rglob("*")) == before


def test_importing_and_help_load_no_numeric_library():
    code = """
import sys
from lrstats.cli.app import COMMANDS, main

for command in [[], *([name] for name in COMMANDS)]:
    assert main([*command, "--help"]) == 0
loaded = {"numpy", "pandas", "scipy", "pyarrow", "numba", "sklearn", "matplotlib", "formulaic"} & set(sys.modules)
assert not loaded, loaded
"""
    assert "--cluster" in in_new_process(code)
