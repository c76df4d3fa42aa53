"""The audit's level when there is no bias, small groups included, and how often it finds a planted one."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit
from sklearn.pipeline import make_pipeline

import lrstats as lr
from benchmarks.calibration import Rate


class Given:
    """A model whose one feature is its probability."""

    def predict_proba(self, X):
        return X[:, 0]


class Written:
    """A model that reads "score slope name": its log odds are score + slope × the name's weight."""

    def __init__(self, weights: dict[str, float]) -> None:
        self.weights = weights

    def predict_proba(self, texts):
        parts = (text.split() for text in texts)
        return expit([float(score) + float(slope) * self.weights.get(name, 0) for score, slope, name in parts])


def _missed(row, truth: float) -> bool:
    return not row["difference_low"] <= truth <= row["difference_high"]


def _groups(rng, sizes: list[int], error: float, extra: float = 0.0):
    by = np.repeat(np.arange(len(sizes)), sizes)
    gold = (rng.random(len(by)) < 0.3).astype(int)
    wrong = rng.random(len(by)) < error + extra * ((by == 0) & (gold == 0))
    return lr.audit(Given(), (gold ^ wrong)[:, None].astype(float), gold, by=by).groups


def _authors(rng, authors: list[int], error: float, aware: bool):
    author = np.repeat(np.arange(sum(authors)), rng.integers(5, 40, sum(authors)))
    flagged = rng.random(len(author)) < rng.beta(4 * error, 4 * (1 - error), sum(authors))[author]
    by, groups = author >= authors[0], author if aware else None
    return lr.audit(Given(), flagged[:, None].astype(float), by=by, groups=groups).groups.iloc[0]


def _terms(rng, extra: float):
    terms = [f"term{i}" for i in range(8)]
    said = rng.choice([*terms, "none"], 600, p=[0.1, 0.05, 0.05, 0.02, 0.02, 0.01, 0.005, 0.005, 0.74])
    flagged = rng.random(len(said)) < 0.05 + extra * (said == "term0")
    texts = [f"{9 if flag else -9} 0 {term}" for flag, term in zip(flagged, said, strict=True)]
    return lr.audit(Written({}), texts, np.zeros(len(said), int), terms=terms).terms


def _swaps(rng, texts: int, names: tuple[int, int], spreads: tuple[float, float], shift: float = 0.0):
    swaps = {group: [f"{group}{i}" for i in range(count)] for group, count in zip("ab", names, strict=True)}
    weights = {
        name: shift * (group == "a") + spread * rng.normal()
        for (group, own), spread in zip(swaps.items(), spreads, strict=True)
        for name in own
    }
    slopes = np.ones(texts)
    if names == (1, 1):  # The terms are fixed, and move each text's score up or down at random.
        weights, slopes = {"a0": 0.5, "b0": -0.5}, rng.standard_t(3, texts)
    frames = [f"{score} {slope} {{name}}" for score, slope in zip(rng.normal(size=texts), slopes, strict=True)]
    return lr.audit(Written(weights), frames, swaps=swaps, resamples=999).swaps.iloc[0]


def _trained(rng):
    """A classifier that learned from noisy labels in which names play no part."""
    swaps = {group: [f"{group}{i}" for i in range(5)] for group in "ab"}
    names, words = rng.choice([*swaps["a"], *swaps["b"]], 600), rng.integers(40, size=600)
    texts, labels = [f"{name} w{word}" for name, word in zip(names, words, strict=True)], rng.random(600) < words / 40
    model = make_pipeline(lr.text.Vectorizer(), lr.Classifier()).fit(texts, labels)
    return lr.audit(model, texts, swaps=swaps, resamples=999).swaps.iloc[0]


def rates(effort: float) -> Iterator[Rate]:
    rng, trials = np.random.default_rng(0), max(int(400 * effort), 1)

    def rate(method: str, setting: str, errors: list, limit: float | None = 0.08) -> Rate:
        return Rate(method, setting, int(np.sum(errors)), len(errors), limit=limit)

    for sizes, error in (([500, 500], 0.2), ([8, 1000], 0.03), ([5, 10, 20, 50, 100, 1000], 0.1)):
        tables = [_groups(rng, sizes, error) for _ in range(trials)]
        setting = f"groups of {', '.join(map(str, sizes))}; {error:.0%} errors"
        yield rate("audit by, first group's errors", setting, [t["p_value"][0] < 0.05 for t in tables])
        yield rate("audit by, any adjusted test", setting, [(t["p_adjusted"] < 0.05).any() for t in tables])
    rows = [_groups(rng, [200, 800], 0.1, 0.15).iloc[2] for _ in range(trials)]
    setting = "false positives 25% in 200 items, 10% in 800"
    yield rate("audit by, planted bias not found", setting, [r["p_adjusted"] >= 0.05 for r in rows], 0.2)
    yield rate("audit by, interval misses it", setting, [_missed(r, 0.15) for r in rows])
    for authors, error, aware in (
        ([30, 30], 0.2, False),
        ([30, 30], 0.2, True),
        ([4, 40], 0.3, True),
        ([4, 4], 0.1, True),
    ):
        rows = [_authors(rng, authors, error, aware) for _ in range(trials)]
        method, setting = (
            f"audit by, {'with' if aware else 'without'} groups=",
            f"{authors[0]} and {authors[1]} authors",
        )
        yield rate(method, setting, [r["p_value"] < 0.05 for r in rows], 0.08 if aware else None)
    found = [(_terms(rng, 0)["p_adjusted"] < 0.05).any() for _ in range(trials)]
    yield rate("audit terms, any adjusted test", "8 terms, in 3 to 60 of 600 texts", found)
    missed = [_terms(rng, 0.25)["p_adjusted"][0] >= 0.05 for _ in range(trials)]
    yield rate("audit terms, planted bias not found", "false positives 30% with the term, 5% without", missed, 0.2)
    for texts, names, spreads in (
        (50, (10, 10), (0.3, 0.3)),
        (50, (2, 8), (0.3, 0.3)),
        (50, (1, 5), (0.3, 0.3)),
        (50, (4, 12), (0.6, 0.2)),
        (8, (1, 1), (0, 0)),
        (50, (1, 1), (0, 0)),
    ):
        rows = [_swaps(rng, texts, names, spreads) for _ in range(trials)]
        setting = f"{texts} texts; {names[0]} and {names[1]} names" + ", unequal spread" * (spreads[0] != spreads[1])
        yield rate("audit swaps", setting, [r["p_value"] < 0.05 for r in rows])
        if names == (10, 10):
            yield rate("audit swaps, p_these_names", setting, [r["p_these_names"] < 0.05 for r in rows], None)
    found = [_trained(rng)["p_value"] < 0.05 for _ in range(trials)]
    yield rate("audit swaps", "a classifier trained on unbiased labels; 5 and 5 names", found)
    # Log odds are normal over texts and names, so the true shift in the mean probability is a quadrature.
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    truth = weights @ expit(0.6 + np.hypot(1, 0.3) * nodes) / weights.sum() - 0.5
    rows = [_swaps(rng, 50, (10, 10), (0.3, 0.3), 0.6) for _ in range(trials)]
    setting = "log odds 0.6 higher; 50 texts; 10 and 10 names"
    yield rate("audit swaps, planted bias not found", setting, [r["p_value"] >= 0.05 for r in rows], 0.2)
    yield rate("audit swaps, interval misses it", setting, [_missed(r, truth) for r in rows])
