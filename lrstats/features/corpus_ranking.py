"""Ranking the terms of a table's column of texts. A streamed table takes one pass, from which only counts return."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from lrstats.core.arrays import Array
from lrstats.core.errors import DataError, listing
from lrstats.core.source import Gathered
from lrstats.design.options import column_list
from lrstats.features.batches import Reader, Vocabulary, add_up, joined
from lrstats.features.counts import FEW_GROUPS, Counts
from lrstats.features.ranking import Ranking, check_classes, dropped_note, rank_counts, rank_features
from lrstats.io.frames import Loaded, load, opened
from lrstats.io.large import Streamed, streamed
from lrstats.results.notes import announce
from lrstats.text.terms import document_terms


def rank_corpus(data: Any, outcome: Any, reader: Reader, event: object, strata: Any, min_docs: int) -> Ranking:
    if not isinstance(outcome, str) or not isinstance(reader.column, str):
        raise DataError('With text=, X is the table, and y and text name columns: (data, "label", text="text").')
    data, layers = opened(data), column_list("strata", () if strata is None else strata)
    names = [outcome, reader.column, *layers]
    if stream := streamed(data, names, has_text=True):
        return _rank_stream(stream, outcome, layers, reader, event, min_docs)
    table = load(data, names)
    terms = document_terms(table.columns[reader.column], ngrams=reader.ngrams, tokenizer=reader.tokenizer)
    ranking = rank_features(
        terms,
        table.columns[outcome],
        event=table.events.get(outcome) if event is None else event,
        strata=pd.DataFrame({name: table.columns[name] for name in layers}) if layers else None,
        min_docs=min_docs,
    )
    return replace(ranking, _notes=(*table.notes, *terms._notes, *ranking._notes))


def _rank_stream(
    stream: Streamed, outcome: str, layers: Sequence[str], reader: Reader, event: object, min_docs: int
) -> Ranking:
    keys = [outcome, *layers]

    def count(batch: Loaded) -> tuple[Any, ...]:
        terms = reader(batch)
        gaps = np.array([*(batch.columns[name].isna() for name in keys), terms.missing])
        used = np.flatnonzero(~gaps.any(axis=0))
        found = Vocabulary.of(terms), gaps.sum(axis=1), len(batch.index) - len(used)
        if not len(used):
            return *found, None, None, None
        columns = [batch.columns[name].iloc[used] for name in keys]
        groups, first = _numbered(columns)
        members = sp.csr_array((np.ones(len(used), np.int64), (groups, used)), shape=(len(first), len(batch.index)))
        holding = (members @ terms.presence).tocoo()
        labels = pa.table({str(place): pa.array(column.iloc[first].tolist()) for place, column in enumerate(columns)})
        held = labels.take(holding.row).append_column("term", terms.names.take(holding.col))
        sizes = Gathered(labels.append_column("docs", [np.bincount(groups)]), len, add_up)
        classes = [columns[0].drop_duplicates().reset_index(drop=True)]
        return *found, classes, sizes, Gathered(held.append_column("docs", [holding.data]), len, add_up)

    found = stream.batches.sum(count)
    if found is None or found[3] is None:
        raise DataError(f"No row has a value in all of {listing([*keys, reader.column])}. Check those columns.")
    vocabulary, gaps, dropped, seen, sizes, held = found
    sizes, held, (terms, _) = sizes.whole(), held.whole(), vocabulary.sorted()
    if not len(terms):
        raise DataError(f"The vocabulary is empty: no text in {reader.column} holds a term. Check that column.")
    classes = pd.factorize(joined(seen), sort=True)[1].tolist()
    check_classes(outcome, classes, int(pc.sum(sizes["docs"]).as_py()))
    both = pa.concat_tables([sizes, held.select(sizes.column_names)], promote_options="permissive")
    stratum = np.zeros(len(both), np.int64)
    if layers:
        stratum = _numbered([both[str(place)].to_pandas() for place in range(1, len(keys))])[0]
    shape = (int(stratum.max()) + 1, len(classes))
    groups = stratum * len(classes) + pc.index_in(both["0"], pa.array(classes, both["0"].type)).to_numpy()
    in_groups = np.zeros(shape[0] * shape[1], np.int64)
    in_groups[groups[: len(sizes)]] = sizes["docs"].to_numpy()
    cells = groups[len(sizes) :], pc.index_in(held["term"], terms).to_numpy()
    holding = sp.csr_array((held["docs"].to_numpy(), cells), shape=(len(in_groups), len(terms)))
    counts = Counts(in_groups.reshape(shape), holding if len(in_groups) > FEW_GROUPS else holding.toarray())
    lost = dropped_note(dropped, list(zip([*keys, "the text"], gaps.tolist(), strict=True)))
    names, within = terms.to_numpy(zero_copy_only=False), listing(layers) or None
    ranking = rank_counts(counts, names, outcome, classes, event, within, min_docs, lost)
    return replace(ranking, _notes=(*stream.notes, *announce(vocabulary.notes()), *ranking._notes))


def _numbered(columns: list[pd.Series]) -> tuple[Array, Array]:
    """A number for each combination of the columns' values, and the first row that has each."""
    groups = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes, levels = pd.factorize(column)
        groups = pd.factorize(groups * len(levels) + codes)[0]
    return groups, np.unique(groups, return_index=True)[1]
