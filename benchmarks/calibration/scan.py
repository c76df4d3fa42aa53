"""How often the scan finds a word that has no association of its own, with confounds and with clustered authors."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.optimize import brentq
from scipy.special import expit

import lrstats as lr
from benchmarks.calibration import Rate

DOCUMENTS, WORDS = 5_000, 2_000
LIMITS = {0.05: 0.075, 0.001: 0.002}


def outcome(rng, score, base_rate):
    shift = brentq(lambda shift: expit(score + shift).mean() - base_rate, -30, 30)
    return rng.random(len(score)) < expit(score + shift)


def words(rng, group, tastes):
    """Presence of words that are in about 10 to 500 documents, each used as much as the document's group likes it."""
    uses = np.geomspace(10, 500, WORDS)[:, None] * tastes.T
    rows, columns = [], []
    for level in range(len(tastes)):
        members = np.flatnonzero(group == level)
        column = np.repeat(np.arange(WORDS), rng.poisson(uses[:, level] * len(members) / DOCUMENTS))
        rows.append(rng.choice(members, len(column)))
        columns.append(column)
    rows, columns = np.concatenate(rows), np.concatenate(columns)
    return sp.csr_array((np.ones(len(rows)), (rows, columns)), shape=(DOCUMENTS, WORDS)) > 0


def genres(rng, base_rate, real=0):
    """Genre drives both the words and the outcome. `real` words, spread over all frequencies, also have an effect."""
    genre = rng.integers(4, size=DOCUMENTS)
    X = words(rng, genre, rng.gamma(2, 0.5, (4, WORDS)))
    effects = np.zeros(WORDS)
    effects[rng.choice(WORDS, real, replace=False)] = rng.choice([-1.2, 1.2], real)
    data = pd.DataFrame(
        {"y": outcome(rng, np.array([0, 0.7, -0.7, 1.4])[genre] + X @ effects, base_rate), "genre": genre}
    )
    options = {"features": X, "names": range(WORDS), "controls": ["genre"], "factors": ["genre"]}
    return data, options, effects


def lengths(rng, base_rate):
    """Texts whose length drives the outcome along a curve that levels off."""
    length = np.maximum(rng.lognormal(np.log(35), 0.7, DOCUMENTS).astype(int), 1)
    shares = np.geomspace(1, 50, WORDS)
    tokens = np.array([f"w{word}" for word in range(WORDS)], dtype=object)[
        rng.choice(WORDS, length.sum(), p=shares / shares.sum())
    ]
    texts = [" ".join(own) for own in np.split(tokens, np.cumsum(length)[:-1])]
    return pd.DataFrame({"y": outcome(rng, 1.5 * np.tanh(np.log(length / 35)), base_rate), "text": texts}), {
        "text": "text"
    }


def authors(rng, base_rate, count):
    """Authors of unequal output differ in the outcome. Half the words are the habits of a few of them."""
    output = rng.lognormal(0, 0.7, count)
    author = rng.choice(count, DOCUMENTS, p=output / output.sum())
    shape = np.where(np.arange(WORDS) % 2, 0.1, 3.0)
    X = words(rng, author, rng.gamma(shape, 1 / shape, (count, WORDS)))
    data = pd.DataFrame({"y": outcome(rng, rng.normal(size=count)[author], base_rate), "author": author})
    return data, {"features": X, "cluster": "author"}


def false_positives(name, setting, corpora, limited=True, **changes) -> Iterator[Rate]:
    tables = [lr.scan(data, outcome="y", **options | changes).tidy() for data, options, *_ in corpora]
    p = pd.concat(tables).p_value.dropna()
    for level, limit in LIMITS.items() if limited else [(0.05, None)]:
        yield Rate(name, setting, int((p < level).sum()), len(p), level, limit)


def false_discoveries(setting, corpora) -> Rate:
    false = found = 0
    for data, options, effects in corpora:
        table = lr.scan(data, outcome="y", **options).tidy()
        chosen = table.feature[table.q_value < 0.05].to_numpy(dtype=int)
        false, found = false + int((effects[chosen] == 0).sum()), found + len(chosen)
    return Rate("scan: false share of q < .05", setting, false, max(found, 1), 0.05, 0.05)


def rankings(setting, corpora) -> Iterator[Rate]:
    """Within genres no word matters, and in shuffled rows none does at all."""
    rng, found = np.random.default_rng(0), {"rank_features": [], "rank_features, strata": []}
    for data, options, _ in corpora:
        found["rank_features"].append(lr.rank_features(options["features"], rng.permutation(data.y)))
        found["rank_features, strata"].append(lr.rank_features(options["features"], data.y, strata=data.genre))
    for name, results in found.items():
        p = pd.concat(result.tidy() for result in results).chi2_p.dropna()
        yield Rate(name, setting, int((p < 0.05).sum()), len(p))


def rates_at(base_rate: float, effort: float) -> Iterator[Rate]:
    rng, repeats = np.random.default_rng(round(100 * base_rate)), range(max(round(8 * effort), 1))
    events = f"{base_rate:.0%} events"
    settings = [
        ("genre", lambda rate: genres(rng, rate), "no controls", {"controls": [], "factors": []}),
        ("length", lambda rate: lengths(rng, rate), "control_length=False", {"control_length": False}),
        ("30 authors", lambda rate: authors(rng, rate, 30), "no cluster", {"cluster": None}),
        ("300 authors", lambda rate: authors(rng, rate, 300), "no cluster", {"cluster": None}),
    ]
    for confound, make, naive, changes in settings:
        corpora = [make(base_rate) for _ in repeats]
        yield from false_positives("scan", f"{confound}, {events}", corpora)
        yield from false_positives(f"scan, {naive}", f"{confound}, {events}", corpora[:2], False, **changes)
    yield false_discoveries(f"genre, 100 real words, {events}", [genres(rng, base_rate, 100) for _ in repeats])
    yield from rankings(f"genre, {events}", [genres(rng, base_rate) for _ in repeats])


def rates(effort: float) -> Iterator[Rate]:
    for base_rate in (0.02, 0.1, 0.5):
        yield from rates_at(base_rate, effort)
