"""Audits and model cards. The peers are the scripts that people write by hand."""

import re

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import classification_report
from sklearn.pipeline import make_pipeline

import lrstats as lr
from benchmarks.harness import Race, job
from benchmarks.jobs.text import WORD, short_texts

NAMES = {"a": ["Emily", "Anne", "Jill", "Laurie"], "b": ["Aisha", "Keisha", "Tamika", "Ebony"]}


def _setting(n: int):
    """Labelled texts, a tenth with a name, and one model as our pipeline and as scikit-learn's."""
    rng = np.random.default_rng(0)
    names = rng.choice([*NAMES["a"], *NAMES["b"]], n)
    texts = [f"{i} {names[i]} {text}" if i % 10 == 0 else text for i, text in enumerate(short_texts(n))]
    data = pd.DataFrame({"text": texts, "gold": rng.integers(2, size=n), "by": rng.integers(8, size=n)})
    train = data[:5000]
    theirs = make_pipeline(TfidfVectorizer(token_pattern=WORD, sublinear_tf=True), LogisticRegression())
    theirs.fit(train.text, train.gold)
    return data, make_pipeline(lr.text.Vectorizer("tfidf").fit(train.text), theirs[-1]), theirs


def _audit(n: int, reach: float) -> Race:
    data, ours, theirs = _setting(n)
    terms = [name.lower() for names in NAMES.values() for name in names]

    def test(wrong: pd.Series, inside: pd.Series) -> float:
        sides = [stats.binomtest(int(wrong[side].sum()), int(side.sum())) for side in (inside, ~inside)]
        sides[0].proportion_ci()
        return stats.fisher_exact([[side.k, side.n - side.k] for side in sides]).pvalue

    def by_hand():
        frame = data.assign(wrong=theirs.predict(data.text) != data.gold)
        parts = [frame, frame[frame.gold == 0], frame[frame.gold == 1]]
        p = [test(part.wrong, part.by == group) for part in parts for group in range(8)]
        p += [test(parts[1].wrong, parts[1].text.str.contains(rf"\b{term}\b", case=False)) for term in terms]
        pattern = re.compile(rf"\b(?:{'|'.join(terms).title()})\b")
        named = [text for text in data.text if pattern.search(text)]
        a, b = (
            np.mean([theirs.predict_proba([pattern.sub(name, text) for text in named])[:, 1] for name in names], axis=0)
            for names in NAMES.values()
        )
        return p, (a - b).mean(), stats.ttest_rel(a, b)

    def agree(result, peer) -> None:
        np.testing.assert_allclose(result.tidy().p_value[:-1], peer[0], rtol=1e-6)
        np.testing.assert_allclose(result.swaps.difference, peer[1], rtol=1e-6)

    return Race(
        lambda: lr.audit(ours, data.text, data.gold, by=data.by, terms=terms, swaps=NAMES),
        by_hand,
        "a scikit-learn and SciPy script",
        agree,
        reach,
    )


@job
def audit() -> Race:
    return _audit(100_000, 2)


@job
def audit_small() -> Race:
    return _audit(2000, 2)


def _card(n: int) -> Race:
    data, ours, theirs = _setting(n)
    predicted = ours.predict(data.text)

    def agree(card: str, report: str) -> None:
        accuracy = f"{np.mean(predicted == data.gold):.4f}"
        assert accuracy in card and accuracy in report

    return Race(
        lambda: lr.model_card(ours, evaluation=lr.evaluate(data.gold, predicted)).to_markdown(),
        lambda: f"{theirs.get_params()}\n{classification_report(data.gold, predicted, digits=4)}",
        "get_params and classification_report",
        agree,
    )


@job
def model_card() -> Race:
    return _card(100_000)


@job
def model_card_small() -> Race:
    return _card(1000)
