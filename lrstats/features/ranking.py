"""Ranking features by how much their presence says about the class."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lrstats.core.arrays import Array
from lrstats.core.errors import DataError, check_choice, counted, listing
from lrstats.core.labels import choose_event, find_level, label
from lrstats.design.outcome import one_spelling
from lrstats.features.columns import Features, as_features, check_count, check_min_docs, frequent, rare_note
from lrstats.features.counts import Counts, count
from lrstats.features.exact import exact_p, too_rare
from lrstats.features.measures import associations, log_odds_z, tables_of
from lrstats.results.grid import Block, Grid
from lrstats.results.notes import Caution, announce
from lrstats.results.numbers import number, p_value
from lrstats.results.result import Result, present, record

MEASURES = ("info_gain", "chi2", "chi2_p", "g2", "pmi", "npmi", "gini", "log_odds_z")
MOST_CLASSES = 1000


@record
class Ranking(Result):
    """Features' measures of association with an outcome. `shown` and `by` choose the rows of the printout."""

    outcome: str
    classes: tuple[object, ...]
    event: object
    strata: str | None
    n: int
    min_docs: int
    shown: int = 20
    by: str = "info_gain"
    _columns: dict[str, Array]
    _positions: Array

    def tidy(self) -> pd.DataFrame:
        """A row per feature, the most informative first."""
        order = self._order(self.by)
        return pd.DataFrame({name: values[order] for name, values in self._columns.items()}, copy=False)

    def top(self, k: int = 20, by: str = "info_gain") -> list[Any]:
        """The names of the `k` features with the largest measure, or the smallest `chi2_p`. Ties keep their order."""
        return self._columns["feature"][self._order(by, k)].tolist()

    def positions(self, k: int = 20, by: str = "info_gain") -> Array:
        """As `top`, but the features' column numbers in the input."""
        return self._positions[self._order(by, k)]

    def best(self, k: int, by: str = "info_gain") -> "Ranking":
        """The ranking of the top `k` features alone, sorted by that measure."""
        kept = np.sort(self._order(by, k))
        columns = {name: values[kept] for name, values in self._columns.items()}
        return replace(self, shown=k, by=by, _columns=columns, _positions=self._positions[kept])

    def plot(self) -> Any:
        """A matplotlib figure of the top features."""
        return present("plot", self)

    def blocks(self) -> list[Block]:
        about = f"event: {label(self.event)}" if self.event is not None else f"{len(self.classes)} classes"
        within = f", within {self.strata}" if self.strata else ""
        title = (
            f"{counted(len(self._positions), 'feature')} ranked by {self.by} for {self.outcome} ({about}){within}, "
            f"in {counted(self.n, 'document')}"
        )
        measures = dict.fromkeys(["info_gain", "chi2", "chi2_p", "pmi", "log_odds_z", self.by])
        cells = {"feature": str, "favours": lambda value: "" if value is None else label(value), "docs": "{:,}".format}
        formats: dict[str, Any] = cells | dict.fromkeys(measures, number)
        formats |= {"chi2_p": p_value, "info_gain": partial(number, digits=4)}
        order = self._order(self.by, self.shown)
        rows = [[write(self._columns[name][row]) for name, write in formats.items()] for row in order]
        return [Grid(list(formats), rows, title, labels=2)]

    def _order(self, by: str, k: int | None = None) -> Array:
        check_choice("by", by, (*MEASURES, "docs"))
        check_count(0 if k is None else k)
        return np.argsort(self._columns[by] if by == "chi2_p" else -self._columns[by], kind="stable")[:k]


def rank_features(
    X: Any,
    y: Any,
    *,
    names: Iterable[object] | None = None,
    event: object = None,
    strata: Any = None,
    min_docs: int = 1,
    text: str | None = None,
    ngrams: int | tuple[int, int] = 1,
    tokenizer: Any = None,
) -> Ranking:
    """Measure how much each feature's presence in a document says about the document's class.

    Parameters
    ----------
    X
        Document terms, a sparse matrix, an array or a DataFrame, with a row per document. Any value above zero is
        presence.
    y
        Each document's class, of two or more. Rows where it is missing are dropped.
    names
        The features' names, if `X` has none.
    event
        The class that `pmi`, `npmi` and `log_odds_z` are for. Two classes other than 0/1, false/true and no/yes need
        it. With more classes, the default is the one that each feature favours.
    strata
        Each document's stratum, such as its genre, or a DataFrame of several such columns. Features are then compared
        within strata.
    min_docs
        Leave out features in fewer documents than this.
    text
        A column of texts. `X` is then a table, a path or a Dask DataFrame of any size, and `y` and `strata` name its
        columns.
    ngrams, tokenizer
        With `text`, as in `lrstats.text.document_terms`.

    Returns
    -------
    Ranking
        `tidy()` has every measure, and `top(k, by=...)` the best features' names.
    """
    check_min_docs(min_docs)
    if text is not None:
        from lrstats.features.batches import Reader
        from lrstats.features.corpus_ranking import rank_corpus

        if names is not None:
            raise DataError("With text=, the words are the names. Leave names= out.")
        return rank_corpus(X, y, Reader(text, ngrams, tokenizer), event, strata, min_docs)
    if ngrams != 1 or tokenizer is not None:
        raise DataError("ngrams= and tokenizer= are for text=. Leave them out.")
    if isinstance(y, str):
        raise DataError(f"y is {y!r}. Give a value for each document, or name a column of X's texts in text=.")
    features = as_features(X, names)
    outcome = _column(y, "y", features)
    layers = _strata(strata, features)
    used, notes = _complete_rows(features, [outcome, *layers])
    groups, classes = classes_of(outcome[used] if notes else outcome, int(used.sum()))
    stratum = combinations([layer[used] for layer in layers], len(groups))
    every = np.full(len(used), -1)
    every[used] = stratum * len(classes) + groups
    shape = (int(stratum.max()) + 1, len(classes))
    counts = count(features.matrix, every, shape, partial(features.check_values, signed=False))
    within = listing(layer.name for layer in layers) or None
    return rank_counts(counts, features.names, str(outcome.name), classes, event, within, min_docs, notes)


def rank_counts(
    counts: Counts,
    names: Array,
    outcome: str,
    classes: Sequence[object],
    event: object,
    strata: str | None,
    min_docs: int,
    notes: Sequence[str] = (),
) -> Ranking:
    """Finish a ranking from counts, wherever they were summed."""
    if len(classes) == 2:
        target: int | None = choose_event(classes, event, outcome)
    else:
        target = None if event is None else find_level(classes, event, "event", outcome)
    by_class, n = counts.by_class(), int(counts.sizes.sum())
    kept = frequent(by_class.sum(axis=0), min_docs)
    notes = [*notes, *rare_note(len(names), len(kept), min_docs)]
    found, bounded = measure(counts, kept, target)
    found["log_odds_z"] = log_odds_z(by_class, kept, found["target"])
    found["favours"] = np.fromiter([*classes, None], dtype=object)[found["favours"]]
    if bounded:
        notes.append(
            f"For {counted(bounded, 'rare feature')}, chi2_p is the smallest exact p-value of one class against the "
            f"rest, times {len(classes)}. It errs on the large side."
        )
    if strata:
        notes.append(f"log_odds_z pools the strata. Every other measure compares documents within {strata}.")
        uniform = int(counts.sizes[(counts.sizes > 0).sum(axis=1) < 2].sum())
        if 2 * uniform > n:
            notes.append(
                Caution(f"{uniform:,} of {n:,} documents add nothing: their strata hold one class. Use wider strata.")
            )
    return Ranking(
        outcome=outcome,
        classes=tuple(classes),
        event=None if target is None else classes[target],
        strata=strata,
        n=n,
        min_docs=min_docs,
        _columns={"feature": names[kept]} | {name: found[name] for name in ("docs", "favours", *MEASURES)},
        _positions=kept,
        _notes=announce(notes),
    )


def measure(counts: Counts, kept: Array, event: int | None) -> tuple[dict[str, Array], int]:
    """The measures of some features that occur, and for how many of them `chi2_p` is only a bound."""
    parts, bounded = [], 0
    for tables in tables_of(counts, kept):
        parts.append(associations(tables, int(counts.sizes.sum()), event))
        rare = too_rare(tables)
        if rare.any():
            parts[-1]["chi2_p"][rare], is_bound = exact_p(tables.of(rare), len(counts.sizes) > 1)
            bounded += int(is_bound.sum())
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, bounded


def _column(values: Any, option: str, features: Features) -> pd.Series:
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise DataError(f"{option} is {values!r}. Give a value for each document, such as data[column].")
    if len(getattr(values, "shape", ())) > 1:
        if values.shape[1:] != (1,):
            raise DataError(f"{option} has {values.shape[1]} columns. Give one, with a value for each document.")
        values = values.iloc[:, 0] if isinstance(values, pd.DataFrame) else np.asarray(values)[:, 0]
    features.check_rows(len(values), values.index if isinstance(values, pd.Series) else None, option)
    name = getattr(values, "name", None)
    return pd.Series(values.to_pandas() if hasattr(values, "to_pandas") else values, name=name or option, copy=False)


def _strata(strata: Any, features: Features) -> list[pd.Series]:
    columns = [column for _, column in strata.items()] if isinstance(strata, pd.DataFrame) else [strata]
    return [] if strata is None else [_column(column, "strata", features) for column in columns]


def _complete_rows(features: Features, columns: list[pd.Series]) -> tuple[Array, list[str]]:
    gaps = [(column.name, column.isna().to_numpy()) for column in columns]
    gaps += [] if features.missing is None else [("the text", features.missing)]
    used = ~np.logical_or.reduce([gap for _, gap in gaps])
    return used, dropped_note(int((~used).sum()), [(name, int(gap.sum())) for name, gap in gaps])


def dropped_note(rows: int, gaps: Sequence[tuple[object, int]]) -> list[str]:
    lost = [f"{count:,} for {name}" for name, count in gaps if count]
    return [f"Dropped {counted(rows, 'row')} with missing values: {listing(lost)}."] if lost else []


def combinations(columns: Sequence[pd.Series], rows: int) -> Array:
    """A number for each combination of the columns' values."""
    groups = np.zeros(rows, np.int64)
    for column in columns:
        codes, levels = _factorised(column, sort=False)
        groups = pd.factorize(groups * len(levels) + codes)[0]
    return groups


def _factorised(column: pd.Series, *, sort: bool) -> tuple[Array, pd.Index]:
    try:
        return pd.factorize(column, sort=sort)
    except TypeError:
        raise DataError(f"{column.name} holds lists or other values that are not labels. Give one per row.") from None


def classes_of(outcome: pd.Series, rows: int) -> tuple[Array, list[object]]:
    """Each value's code, and the sorted classes, which are those of so many rows."""
    codes, levels = _factorised(outcome, sort=True)
    spelling = one_spelling(levels.tolist())
    name, classes = outcome.name, list(dict.fromkeys(spelling.values()))
    if len(classes) < len(levels):
        codes = np.array([classes.index(level) for level in spelling.values()])[codes]
    if len(classes) < 2:
        found = f"only the value {label(classes[0])}" if classes else "no values"
        raise DataError(f"{name} has {found} in the rows used. A ranking needs two classes or more.")
    if len(classes) > MOST_CLASSES or len(classes) > max(rows / 2, 20):
        raise DataError(
            f"{name} has {len(classes):,} values in {rows:,} rows, too many to be classes. "
            f"Group them into at most {min(MOST_CLASSES, max(rows // 2, 20)):,}."
        )
    return codes, classes
