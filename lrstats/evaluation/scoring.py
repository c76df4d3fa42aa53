"""One classifier's scores on one set of items, each with its interval."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lrstats.core.arrays import Array
from lrstats.evaluation.intervals import (
    effective_size,
    effective_units,
    group_penalty,
    loss_interval,
    share_interval,
)
from lrstats.evaluation.label_metrics import Agreement, FScore, LabelMetric, outcomes, parts
from lrstats.evaluation.probability_metrics import Brier, LogLoss, Ranked
from lrstats.evaluation.scorer import divide
from lrstats.evaluation.tables import distinct


class Score(NamedTuple):
    """Numbers, or an array of them with an entry per class."""

    estimate: Any
    low: Any
    high: Any


class Grouping:
    """Items in groups. Variances come from leaving out one group at a time, to first order."""

    def __init__(self, groups: Array, level: float) -> None:
        present = np.bincount(groups) > 0
        self.codes = (np.cumsum(present) - 1)[groups]
        self.sizes = np.bincount(self.codes)
        self.penalty = float(group_penalty(effective_units(self.sizes), level))

    def variance(self, influence: Array, independent: float) -> float:
        """From each group's influence. It is never below the variance that independent items would give."""
        if len(self.sizes) < 2:
            return np.inf
        shifts = influence / (1 - self.sizes / self.sizes.sum())
        return max(float(shifts @ shifts) * (1 - 1 / len(shifts)), independent)


class LabelScores:
    """From the confusion matrix's occupied cells. Classes that do not occur are left out of `present`."""

    def __init__(self, gold: Array, predicted: Array, classes: int, grouping: Grouping | None, level: float) -> None:
        codes, example = distinct([(gold, classes), (predicted, classes)])
        self.gold, self.predicted, self.counts = gold[example], predicted[example], np.bincount(codes)
        self.present, own = np.unique([self.gold, self.predicted], return_inverse=True)
        own = own.reshape(2, -1)
        self.rows = outcomes(own[0], own[1], len(self.present))
        self.sums = self.counts @ self.rows
        self.classes, self.grouping, self.level = classes, grouping, level
        if grouping is not None:
            self.group_rows = sp.csr_array((np.ones(len(codes)), (grouping.codes, codes))) @ sp.csr_array(self.rows)

    def accuracy(self) -> Score:
        n, hits = self.counts.sum(), np.repeat([1.0, 0.0, 0.0], len(self.present))
        share, items = self.sums @ hits / n, np.repeat([1.0, 0.0, 1.0], len(self.present))
        return self._overall(share, (hits - share * items) / n, n)

    def overall(self, metric: LabelMetric) -> Score:
        sums = self.sums[None]
        estimate, gradient, support = metric.finish(sums)[0], metric.gradient(sums)[0], metric.support(self.sums)
        if not isinstance(metric, Agreement):
            return self._overall(estimate, gradient, support)
        _, low, high = self._overall((estimate + 1) / 2, gradient / 2, 2 * support)
        return Score(float(estimate), 2 * low - 1, 2 * high - 1)

    def _overall(self, share: float, gradient: Array, support: float) -> Score:
        variance, penalty = float(self.counts @ (self.rows @ gradient) ** 2), 1.0
        if self.grouping is not None:
            variance, penalty = self.grouping.variance(self.group_rows @ gradient, variance), self.grouping.penalty
        low, high = share_interval(share, effective_size(share, variance, support) / penalty, self.level)
        return Score(float(share), float(low), float(high))

    def per_class(self, metric: FScore) -> Score:
        """For all the classes. One that does not occur scores 0, with an interval from 0 to 1."""
        hits, false, missed = parts(self.sums)
        share, support, r = metric.per_class(self.sums), metric.denominators(self.sums), metric.recall_share
        variance = divide(hits * (1 - share) ** 2 + share**2 * ((1 - r) ** 2 * false + r**2 * missed), support**2)
        penalty = 1.0
        if self.grouping is not None:
            between, units = self._between_groups(r, share, support)
            variance, penalty = np.maximum(variance, between), group_penalty(units, self.level)
        size = effective_size(share, variance, support) / penalty * (support > 0)
        full = np.zeros((3, self.classes))
        full[2] = 1
        full[:, self.present] = share, *share_interval(share, size, self.level)
        return Score(*full)

    def _between_groups(self, r: float, share: Array, support: Array) -> tuple[Array, Array]:
        """Each class's jackknife variance and effective number of groups, among the groups that bear on it."""
        k = len(self.present)
        hits, false, missed = (self.group_rows[:, at : at + k] for at in (0, k, 2 * k))
        bases = sp.coo_array(hits + (1 - r) * false + r * missed)
        bases.eliminate_zeros()
        if not bases.nnz:
            return np.zeros(k), np.ones(k)
        own, base = bases.col, bases.data
        shifts = divide(hits[bases.row, own] - share[own] * base, support[own] - base)
        groups = np.bincount(own, minlength=k)
        variance = np.where(groups > 1, np.bincount(own, shifts**2, k) * (1 - divide(1, groups)), np.inf)
        return variance, divide(support**2, np.bincount(own, base**2, k))


def probability_scores(
    gold: Array, values: Array, grouping: Grouping | None, level: float
) -> Iterator[tuple[str, Score]]:
    """`gold` is the column of each item's class, or −1 where `values` is the positive class's column alone."""

    def variance_of(influence: Array) -> float:
        variance = float(influence @ influence)
        if grouping is None:
            return variance
        return grouping.variance(np.bincount(grouping.codes, influence), variance) * grouping.penalty

    ranked = Ranked([(gold, values)], None)
    if rankings := ranked.rankings[0]:
        auc, influence = float(ranked.scores[0]), sum(one.influence() for one in rankings) / len(rankings)
        support = ranked.support() / (1 if grouping is None else grouping.penalty)
        low, high = share_interval(auc, effective_size(auc, variance_of(np.asarray(influence)), support), level)
        yield "auc", Score(auc, float(low), float(high))
    else:
        yield "auc", Score(np.nan, np.nan, np.nan)
    n = len(gold)
    for loss in (LogLoss(), Brier()):
        losses = loss.losses(gold, values)
        mean, surprise = float(losses.mean()), loss.surprise(losses, values.shape[1])
        variance = variance_of((losses - mean) / np.sqrt(n * max(n - 1, 1)))
        low, high = loss_interval(mean, variance, surprise / n, level) if variance < np.inf else (0.0, np.inf)
        yield loss.name, Score(mean, low, min(high, surprise) if isinstance(loss, Brier) else high)
