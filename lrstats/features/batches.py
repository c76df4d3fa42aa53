"""The terms of a corpus that is streamed, a batch of texts at a time."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from lrstats.core.arrays import Array
from lrstats.core.errors import counted
from lrstats.core.labels import merged_order
from lrstats.core.source import Gathered
from lrstats.io.frames import Loaded
from lrstats.results.notes import Caution


class Terms(NamedTuple):
    """A batch's own vocabulary, and which texts hold each term."""

    names: pa.LargeStringArray
    presence: sp.csr_array
    lengths: Array
    missing: Array
    is_unspaced: bool


class Vocabulary(NamedTuple):
    """What adds up over batches: the texts that hold each term, and the counts behind the notes."""

    docs: Gathered[pa.Table]
    missing: int
    unspaced: int

    @classmethod
    def of(cls, terms: Terms) -> "Vocabulary":
        docs = np.bincount(terms.presence.indices, minlength=len(terms.names))
        table = pa.table({"term": terms.names, "docs": docs})
        return cls(Gathered(table, len, add_up), int(terms.missing.sum()), int(terms.is_unspaced))

    def sorted(self) -> tuple[pa.LargeStringArray, Array]:
        table = self.docs.whole().sort_by("term")
        return table["term"].combine_chunks(), table["docs"].to_numpy()

    def notes(self) -> list[str]:
        missing = counted(self.missing, "text is", "texts are")
        unspaced = Caution(
            "Some texts hold a script that is written without spaces, such as Chinese, Japanese or Thai. "
            "Each such character counts as a word. For real words, pass a tokenizer for the language."
        )
        notes = [f"{missing} missing: such rows are empty here, and analyses drop them."] if self.missing else []
        return [*notes, unspaced] if self.unspaced else notes


@dataclass(frozen=True)
class Reader:
    """Finds the terms in a batch's `column` of texts."""

    column: str
    ngrams: Any
    tokenizer: Any

    def __call__(self, batch: Loaded) -> Terms:
        from lrstats.text.column import text_column
        from lrstats.text.counting import count_terms

        texts = text_column(batch.columns[self.column])
        counts, tokens = count_terms(texts, self.ngrams, "word", self.tokenizer, True)
        matrix = counts.matrix
        presence = sp.csr_array((np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr), shape=matrix.shape)
        return Terms(counts.names, presence, tokens.lengths, texts.missing, bool(tokens.notes))


def add_up(tables: list[pa.Table]) -> pa.Table:
    """Sum `docs` over the rows that agree in every other column."""
    table = pa.concat_tables(tables, promote_options="permissive")
    keys = [name for name in table.column_names if name != "docs"]
    sums = table.group_by(keys, use_threads=False).aggregate([("docs", "sum")])
    return sums.select([*keys, "docs_sum"]).rename_columns([*keys, "docs"])


def joined(pieces: list[pd.Series]) -> pd.Series:
    """One column from its batches, each of which may have its own categories."""
    filled = [piece for piece in pieces if piece.notna().any()] or pieces
    kind = filled[0].dtype
    if isinstance(kind, pd.CategoricalDtype):
        levels = merged_order(piece.cat.categories.tolist() for piece in filled)
        pieces = [piece.cat.set_categories(levels, ordered=kind.ordered) for piece in pieces]
    return pd.concat(pieces, ignore_index=True)
