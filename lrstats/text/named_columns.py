"""What the transformers share: a column for each name, from a vocabulary or a hash."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from lrstats.core.arrays import Array
from lrstats.text.counting import Counts
from lrstats.text.hashing import place


class NamedColumns(TransformerMixin, BaseEstimator):
    buckets: int | None
    vocabulary_: dict[str, int] | None

    def __init_subclass__(cls) -> None:
        # The output is sparse, so scikit-learn's set_output must not try to make a DataFrame of it.
        super().__init_subclass__(auto_wrap_output_keys=None)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The name of each column, or "bucket 0", "bucket 1" and so on."""
        check_is_fitted(self)
        names = self.vocabulary_ if self.buckets is None else (f"bucket {i}" for i in range(self.buckets))
        return np.array(list(names or ()), dtype=object)

    def _learn(self, counts: Counts, keep: Array) -> sp.csr_matrix:
        counts = counts.sorted(keep)
        self.vocabulary_ = dict(zip(counts.names.to_pylist(), range(len(counts.names)), strict=True))
        return counts.matrix

    def _place(self, counts: Counts) -> sp.csr_matrix:
        return place(counts, getattr(self, "vocabulary_", None), self.buckets)
