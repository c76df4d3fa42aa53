"""Items in context: each match of a pattern, with the words around it."""

import re
from itertools import groupby
from typing import Any

import pandas as pd

from lrstats.core.errors import DataError, whole_number
from lrstats.results.notes import announce
from lrstats.text.column import text_column

# Each side is read this far for each word, so that a text with no spaces takes linear time.
_LONGEST_WORD = 100
_WIDEST_WINDOW = 50


def contexts(texts: Any, pattern: str | re.Pattern[str], *, window: int = 1) -> pd.DataFrame:
    """Find each match of a regular expression, with what stands on either side.

    Parameters
    ----------
    texts : list, array, or pandas, polars or Arrow column of str
    pattern : str
        A regular expression, such as `r"\\."` for each period.
    window : int
        The number of words on each side. Here a word is whatever lies between spaces, as it was written.

    Returns
    -------
    DataFrame
        A row per match: `text` (the text's position), `start`, `match`, `before`, `after`, and then `before_2`,
        `after_2` and so on. Past the edge of a text, a word is "".
    """
    window = whole_number("window", window, most=_WIDEST_WINDOW)
    try:
        compiled = re.compile(pattern)
    except (re.error, TypeError) as error:
        raise DataError(f"pattern={pattern!r} is not a regular expression: {error}. re.escape makes one.") from None
    column = text_column(texts)
    reach, blanks = _LONGEST_WORD * window, [""] * window
    rows = []
    for position, text in enumerate(column.strings.to_pylist()):
        for match in () if column.missing[position] else compiled.finditer(text):
            start, end = match.span()
            before = text[max(start - reach, 0) : start].rsplit(maxsplit=window)[::-1] + blanks
            after = text[end : end + reach].split(maxsplit=window) + blanks
            rows.append((position, start, match[0], *before[:window], *after[:window]))
    announce(column.caution_missing("they give no rows"))
    sides = [side if step == 1 else f"{side}_{step}" for side in ("before", "after") for step in range(1, window + 1)]
    return pd.DataFrame(rows, columns=["text", "start", "match", *sides])


def shape(word: str) -> str:
    """A word's pattern of capitals (X), other letters (x) and digits (d), without repeats: "DC10-30" is "Xd-d".

    Parameters
    ----------
    word : str
        Characters that are neither letters nor digits stay as they are.
    """
    kinds = ("X" if char.isupper() else "x" if char.isalpha() else "d" if char.isdigit() else char for char in word)
    return "".join(kind for kind, _ in groupby(kinds))
