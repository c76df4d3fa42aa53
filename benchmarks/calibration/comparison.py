"""False positives of the tests in `compare`, and misses of its intervals and of `evaluate`'s.

Each world is a way to draw (gold, A, B, groups). Its true scores come from one very large draw, or from algebra.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.special import expit, ndtri

import lrstats as lr
from benchmarks.calibration import Rate

TEST_REPLICATES = 5_000
INTERVAL_REPLICATES = 1_000
RESAMPLES = 399  # A multiple of 20, less one, so that a Monte Carlo test at 5% has exactly that level.
VERDICT_LIMIT = 0.065
UNEQUAL = (5, 10, 15, 30, 60, 180)
ZIPF = 1 / np.arange(1, 51)

World = Callable[[np.random.Generator, int, np.ndarray | None], tuple]


def shared_noise(rng, n, groups, common=0.3):
    """Standard normal noise, of which the share `common` is common to a group."""
    own = rng.normal(size=n)
    if groups is None:
        return own
    return np.sqrt(1 - common) * own + np.sqrt(common) * rng.normal(size=groups.max() + 1)[groups]


def happens(rng, chance, n, groups):
    return shared_noise(rng, n, groups) < ndtri(chance)


def labels(rng, n, groups, right=(0.75, 0.75), shares=(0.5, 0.3, 0.2)):
    """Each system is right with its own chance, and otherwise guesses."""
    gold = rng.choice(len(shares), n, p=shares)
    return gold, *(np.where(happens(rng, own, n, groups), gold, rng.choice(len(shares), n, p=shares)) for own in right)


def detectors(rng, n, groups, a, b, prevalence=0.3):
    """Binary systems with the given (precision, recall)."""
    gold = rng.random(n) < prevalence
    chances = (np.where(gold, r, prevalence * r * (1 - p) / p / (1 - prevalence)) for p, r in (a, b))
    return gold.astype(int), *(happens(rng, chance, n, groups).astype(int) for chance in chances)


def rankers(rng, n, groups, separation=(1.2, 1.2), spread=1.0, likeness=0.5):
    """Probabilities. `spread` widens B's scores for positive items and leaves its AUC as it was."""
    gold = (rng.random(n) < 0.35).astype(int)
    gold[:2] = 0, 1
    noise = shared_noise(rng, n, groups)
    other = likeness * noise + np.sqrt(1 - likeness**2) * shared_noise(rng, n, groups)
    a = separation[0] * gold + noise
    b = separation[1] * np.sqrt((1 + spread**2) / 2) * gold + other * np.where(gold, spread, 1)
    return gold, *(expit(own * (x - own / 2) - 0.6) for own, x in zip(separation, (a, b), strict=True))


def forecasters(rng, n, groups, boldness):
    """One system stretches the true log odds and the other shrinks them, by amounts that give equal expected losses."""
    log_odds = rng.normal(0, 2, n)
    return (happens(rng, expit(log_odds), n, groups)).astype(int), *(expit(own * log_odds) for own in boldness)


def ratings(rng, n, groups):
    return None, shared_noise(rng, n, groups, 0.9), 2 * shared_noise(rng, n, groups, 0.9)


def skewed_ratings(rng, n, groups):
    """No test of a mean holds its level for every shape of the tail, so this case is shown without a limit."""
    return None, rng.exponential(size=n), np.ones(n)


SIZES = [(20, None), (50, None), (200, None), (2000, None), (2000, (100,) * 20), (300, UNEQUAL)]
SOME_SIZES = [SIZES[0], SIZES[2], SIZES[5]]
NULLS = [
    ("accuracy", "alike systems", labels, SIZES),
    ("macro_f1", "alike systems", labels, SIZES),
    ("f1", "precision and recall .9, .5 against .5, .9", partial(detectors, a=(0.9, 0.5), b=(0.5, 0.9)), SIZES),
    ("precision", "recall .3 against .9", partial(detectors, a=(0.7, 0.3), b=(0.7, 0.9)), SIZES),
    ("auc", "ROC curves that cross", partial(rankers, spread=4.0, likeness=0.9), SOME_SIZES),
    ("log_loss", "a bold and a timid system", partial(forecasters, boldness=(1.5, 0.60849)), SIZES),
    ("brier", "a bold and a timid system", partial(forecasters, boldness=(1.5, 0.67917)), SOME_SIZES),
    ("mean", "unequal spread, very alike in a group", ratings, SOME_SIZES),
    ("mean", "skewed differences", skewed_ratings, SIZES[:3]),
]
GAPS = [
    (("accuracy",), "near the ceiling", partial(labels, right=(0.99, 0.85))),
    (("accuracy", "macro_f1", "mcc"), "three classes", partial(labels, right=(0.85, 0.65))),
    (("macro_f1",), "five classes, two rare", partial(labels, right=(0.85, 0.65), shares=(0.6, 0.2, 0.1, 0.05, 0.05))),
    (("macro_f1",), "a long tail of 50 classes", partial(labels, right=(0.85, 0.65), shares=ZIPF / ZIPF.sum())),
    (("precision", "f1"), "a rare positive class", partial(detectors, a=(0.9, 0.6), b=(0.5, 0.8), prevalence=0.15)),
    (("auc", "log_loss", "brier"), "probabilities", partial(rankers, separation=(2.5, 1.5))),
]
EVALUATED = {
    "three classes": ("accuracy", "macro_f1", "weighted_f1", "mcc", "kappa"),
    "five classes, two rare": ("macro_precision", "macro_recall", "macro_f1"),
    "a long tail of 50 classes": ("macro_precision", "macro_recall", "macro_f1"),
    "a rare positive class": ("precision", "recall", "f1", "mcc", "kappa"),
    "near the ceiling": ("accuracy", "macro_f1"),
    "probabilities": ("auc", "log_loss", "brier"),
}


def draws(world: World, size: tuple, replicates: int) -> Iterator[tuple]:
    """Test sets that the metrics can score. Each has its own seed for resampling."""
    n, sizes = size
    groups = None if sizes is None else np.repeat(np.arange(len(sizes)), sizes)
    rng = np.random.default_rng(n)
    for seed in range(replicates):
        gold, a, b = world(rng, n, groups)
        while gold is not None and len(set(gold)) < 2:
            gold, a, b = world(rng, n, groups)
        yield gold, {"A": a, "B": b}, groups, seed


def describe(size: tuple) -> str:
    n, sizes = size
    return f"{n:,} items" + (f" in {len(sizes)} {'un' * (len(set(sizes)) > 1)}equal groups" if sizes else "")


def false_positives(replicates: int) -> Iterator[Rate]:
    for metric, name, world, sizes in NULLS:
        for size in sizes:
            errors = Counter()
            for gold, systems, groups, seed in draws(world, size, replicates):
                result = lr.compare(gold, systems, metric=metric, groups=groups, resamples=RESAMPLES, rng=seed)
                (pair,), (samples,) = result.pairs, result.samples
                errors["verdict"] += pair.p_adjusted <= 0.05
                errors["bootstrap, two-sided"] += pair.p_bootstrap <= 0.05
                # `paired_bootstrap` draws these same samples.
                errors["paired_bootstrap"] += ((samples >= 2 * pair.delta - 1e-12).sum() + 1) / (RESAMPLES + 1) <= 0.05
                errors["compare's interval"] += not pair.conf_low <= 0 <= pair.conf_high
            limits = {} if world is skewed_ratings else {"verdict": VERDICT_LIMIT, "compare's interval": 0.08}
            for method, count in errors.items():
                yield Rate(method, f"{metric}, {name}, {describe(size)}", count, replicates, limit=limits.get(method))


def misses(replicates: int) -> Iterator[Rate]:
    for metrics, name, world in GAPS:
        gold, a, b = world(np.random.default_rng(1), 2_000_000, None)
        truth, rival = lr.evaluate(gold, a).scores, lr.evaluate(gold, b).scores
        for size in [SIZES[0], SIZES[1], SIZES[2], SIZES[4], SIZES[5]]:
            errors = Counter()
            for gold, systems, groups, seed in draws(world, size, replicates):
                for metric in metrics:
                    result = lr.compare(gold, systems, metric=metric, groups=groups, resamples=RESAMPLES, rng=seed)
                    low, high = result.pairs[0].conf_low, result.pairs[0].conf_high
                    errors["compare's interval", metric] += not low <= truth[metric] - rival[metric] <= high
                found = lr.evaluate(gold, systems["A"], groups=groups).intervals
                outside = ~truth.between(found.conf_low.reindex(truth.index), found.conf_high.reindex(truth.index))
                errors.update({("evaluate's interval", metric): int(outside[metric]) for metric in EVALUATED[name]})
            for (method, metric), count in errors.items():
                yield Rate(method, f"{metric}, {name}, {describe(size)}", count, replicates)


def rates(effort: float) -> Iterator[Rate]:
    yield from false_positives(round(TEST_REPLICATES * effort))
    yield from misses(round(INTERVAL_REPLICATES * effort))
