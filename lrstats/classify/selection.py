"""Keeping the best-ranked features, as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from lrstats.classify import inputs
from lrstats.core.arrays import Array
from lrstats.core.errors import DataError, check_choice
from lrstats.features.ranking import MEASURES, rank_features
from lrstats.results.notes import Caution, announce

_FOR_AN_EVENT = ("pmi", "npmi", "log_odds_z")


class SelectFeatures(SelectorMixin, BaseEstimator):
    """Keep the `k` features whose presence says most about the class, by a measure of `rank_features`.

    Parameters
    ----------
    by : str
        "info_gain", "chi2", "chi2_p", "g2", "gini", "pmi", "npmi", "log_odds_z" or "docs".
    k : int
        How many to keep. If there are fewer, all are kept. Ties go to the earlier column.
    event : optional
        The class that "pmi", "npmi" and "log_odds_z" are for, as in `rank_features`.

    Attributes
    ----------
    columns_ : array
        The positions of the features kept, best first. `transform` keeps them in their original order.
    """

    def __init__(self, by: str = "info_gain", k: int = 1000, *, event: Any = None) -> None:
        self.by = by
        self.k = k
        self.event = event

    def fit(self, X: Any, y: Any) -> Self:
        """Rank the columns of `X`, where any value above zero is presence, against the classes `y`."""
        check_choice("by", self.by, (*MEASURES, "docs"))
        inputs.check_count("k", self.k)
        inputs.check_aligned(X=X, y=y)
        matrix = inputs.as_features(self, X, reset=True, dtype="numeric")
        rows, width = matrix.shape
        classes, codes = inputs.as_labels(y, rows)
        inputs.check_several(classes)
        values = matrix if isinstance(matrix, np.ndarray) else matrix.data
        if values.min(initial=0) < 0:
            raise DataError("Negative values in data: SelectFeatures ranks by presence. Give counts or indicators.")
        if self.by in _FOR_AN_EVENT:
            ranking = rank_features(matrix, classes[codes], event=self.event)
        elif self.event is None:
            ranking = rank_features(matrix, codes, event=1)
        else:
            raise DataError(f"by={self.by!r} treats all classes alike, so it takes no event. Leave that out.")
        best = ranking.positions(self.k, self.by)
        unseen = np.setdiff1d(np.arange(width), best) if len(best) < self.k else best[:0]
        self.columns_: Array = np.concatenate([best, unseen])[: self.k]
        if self.k < width and values.size == rows * width and values.all():
            announce([Caution("Every feature is present in every row, so all rank alike and the first k are kept.")])
        return self

    def transform(self, X: Any) -> Any:
        """The columns that were kept."""
        return super().transform(inputs.matrix_of_terms(self, X, reset=False))

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "columns_")
        mask = np.zeros(self.n_features_in_, bool)
        mask[self.columns_] = True
        return mask

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
