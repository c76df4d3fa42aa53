"""Families turn rows' linear predictors into log-likelihood, score and curvature.

Arrays put rows last: `eta` and `score` are (predictors, rows), and `y` holds class codes from 0.

A *margin* is a combination of a row's predictors that makes its own class more likely as it grows. The data are
separated when some direction raises a margin and lowers none. `gone` marks the margins that have gone to infinity,
so that the same code evaluates the limiting model.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logsumexp

from lrstats.core.arrays import Array


class RowTerms(NamedTuple):
    """Per row: the log-likelihood, its gradient, and minus its second derivatives, in the order of `Family.pairs`."""

    loglik: Array
    score: Array
    curvature: Iterator[Array]


@dataclass(frozen=True)
class Family(ABC):
    classes: int

    @property
    @abstractmethod
    def predictors(self) -> int:
        """How many linear predictors a row has."""

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The upper triangle of a row's curvature."""
        return [(a, b) for a in range(self.predictors) for b in range(a, self.predictors)]

    @abstractmethod
    def evaluate(self, eta: Array, y: Array, gone: Array | None = None) -> RowTerms:
        """The curvature is computed only as it is read, so a gradient alone costs nothing for it."""

    @abstractmethod
    def margins(self, eta: Array, y: Array) -> Array:
        """(margins, rows), linear in `eta`. A margin that a row does not have is zero."""

    def probabilities(self, scores: Array) -> Array:
        """(classes, rows), from each class's score. A class whose score is −inf has none."""
        odds = np.exp(scores - scores.max(axis=0))
        return odds / odds.sum(axis=0)

    def class_log_odds(self, eta: Array) -> tuple[Array, Callable[[int], Array]]:
        """Each class's log odds against all the others, and its derivative in each of the classes − 1 predictors."""
        scores = with_base_class(eta)
        others = np.stack([logsumexp(np.delete(scores, k, axis=0), axis=0) for k in range(self.classes)])

        def slopes(a: int) -> Array:
            change = -np.exp(np.minimum(eta[a] - others, 0.0))
            change[a + 1] = 1.0
            return change

        return scores - others, slopes


@dataclass(frozen=True)
class Binary(Family):
    """One predictor: the log odds of class 1."""

    classes: int = 2

    @property
    def predictors(self) -> int:
        return 1

    def margins(self, eta: Array, y: Array) -> Array:
        return eta * (2.0 * y - 1.0)

    def evaluate(self, eta: Array, y: Array, gone: Array | None = None) -> RowTerms:
        sign = y * 2.0
        sign -= 1.0
        margin = eta[0] * sign
        if gone is not None:
            margin[gone[0]] = np.inf
        loglik, miss = _log_sigmoid(margin)
        return RowTerms(loglik, np.multiply(miss, sign, out=sign)[None], (miss * (1.0 - miss) for _ in range(1)))


@dataclass(frozen=True)
class Multinomial(Family):
    """A predictor for each class after the first: its log odds against class 0."""

    @property
    def predictors(self) -> int:
        return self.classes - 1

    def margins(self, eta: Array, y: Array) -> Array:
        scores = with_base_class(eta)
        return scores[y, np.arange(len(y))] - scores

    def evaluate(self, eta: Array, y: Array, gone: Array | None = None) -> RowTerms:
        scores = with_base_class(eta)
        if gone is not None:
            scores[gone] = -np.inf
        loglik, probability = softmax_loglik(scores, y)
        score = -probability
        score[y, np.arange(len(y))] += 1.0
        p = probability[1:]
        return RowTerms(loglik, score[1:], (p[a] * ((a == b) - p[b]) for a, b in self.pairs))


@dataclass(frozen=True)
class Ordinal(Family):
    """Two predictors: the cut points above and below the row's class, each less xβ."""

    @property
    def predictors(self) -> int:
        return 2

    def margins(self, eta: Array, y: Array) -> Array:
        return np.stack([eta[0] * (y < self.classes - 1), -eta[1] * (y > 0)])

    def probabilities(self, scores: Array) -> Array:
        """(classes, rows), from each cut point less xβ."""
        upper, lower = _edges(scores)
        return np.where(lower > 0, expit(-lower) - expit(-upper), expit(upper) - expit(lower))

    def class_log_odds(self, eta: Array) -> tuple[Array, Callable[[int], Array]]:
        upper, lower = _edges(eta)
        inside = log_expit(upper) + log_expit(-lower) + np.log(-np.expm1(np.minimum(lower - upper, -1e-300)))
        outside = np.logaddexp(log_expit(-upper), log_expit(lower))

        def slopes(a: int) -> Array:
            change, beside = np.zeros_like(inside), slice(a, a + 2)
            density = log_expit(eta[a]) + log_expit(-eta[a])
            change[beside] = np.exp(np.minimum(density - inside[beside] - outside[beside], 300.0)) * [[1.0], [-1.0]]
            return change

        return inside - outside, slopes

    def evaluate(self, eta: Array, y: Array, gone: Array | None = None) -> RowTerms:
        margins = np.stack([np.where(y < self.classes - 1, eta[0], np.inf), np.where(y > 0, -eta[1], np.inf)])
        if gone is not None:
            margins[gone] = np.inf
        # σ(u) − σ(l) = σ(u) σ(−l) (1 − exp(l − u)), which loses nothing in either tail.
        log_inside, outside = _log_sigmoid(margins)
        width = np.clip(margins[0] + margins[1], 0.0, 700.0)
        with np.errstate(divide="ignore", over="ignore"):  # Cut points out of order give −inf, and a shorter step.
            loglik = log_inside[0] + log_inside[1] + np.log(-np.expm1(-width))
        pull = np.where(width < 700.0, 1.0 / np.expm1(np.maximum(width, 1e-100)), 0.0)

        def curvature() -> Iterator[Array]:
            shared = pull * (1.0 + pull)
            yield outside[0] * (1.0 - outside[0]) + shared
            yield -shared
            yield outside[1] * (1.0 - outside[1]) + shared

        return RowTerms(loglik, np.stack([outside[0] + pull, -outside[1] - pull]), curvature())


def with_base_class(eta: Array) -> Array:
    """Multinomial predictors with the base class's row of zeros on top."""
    return np.concatenate([np.zeros((1, *eta.shape[1:])), eta])


def softmax_loglik(scores: Array, y: Array) -> tuple[Array, Array]:
    """Each row's log P(y), and all probabilities, from (classes, rows) scores. Overwrites `scores`."""
    scores -= scores.max(axis=0)
    own = scores[y, np.arange(len(y))]
    np.exp(scores, out=scores)
    total = scores.sum(axis=0)
    scores /= total
    return own - np.log(total), scores


def _edges(cuts: Array) -> tuple[Array, Array]:
    """The cut above and the cut below each class."""
    beyond = np.full((1, cuts.shape[1]), np.inf)
    return np.concatenate([cuts, beyond]), np.concatenate([-beyond, cuts])


def _log_sigmoid(margin: Array) -> tuple[Array, Array]:
    """log σ(m) and σ(−m), each to full relative precision, from one exponential."""
    overflows = margin.min(initial=0.0) < -700.0
    odds_against = np.negative(np.maximum(margin, -700.0) if overflows else margin)
    np.exp(odds_against, out=odds_against)
    total = odds_against + 1.0
    # −log1p(odds), from the quicker log and the rounding error of that sum.
    loglik = total - 1.0
    loglik -= odds_against
    loglik /= total
    odds_against /= total
    loglik -= np.log(total, out=total)
    return np.minimum(loglik, margin) if overflows else loglik, odds_against
