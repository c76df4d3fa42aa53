"""CSV that is safe to open in a spreadsheet: text stays text, and numbers stay numbers."""

import csv
import io
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from lrstats.results.grid import Block, Grid

if TYPE_CHECKING:
    import pandas as pd

_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?%?|inf)[*†‡]*")
_GROUPED = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?")
# A spreadsheet runs the first as a formula, and takes the second, a standard error, for a negative number.
_MISREAD = re.compile(r"\s*[-=+@]|[\t\n]|\([\d.,]+(?:e[-+]?\d+)?\)$")


def keep_as_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run or misread. Anything else is left alone."""
    if not isinstance(value, str):
        return value
    value = re.sub(r"\r(?!\n)", "\n", value) if "\r" in value else value  # The csv module may not quote a lone one.
    return f"'{value}" if _MISREAD.match(value) and not _NUMBER.fullmatch(value) else value


def to_csv(blocks: Iterable[Block]) -> str:
    """Each grid's header and rows, with its title and footnotes below so that the header is the first line."""
    rows: list[list[str]] = []
    for block in blocks:
        rows += [[]] * bool(rows)
        if isinstance(block, Grid):
            rows.append(list(block.header))
            rows += [[*row[: block.labels], *map(_plain, row[block.labels :])] for row in block.rows]
            rows += [[note, *[""] * (len(block.header) - 1)] for note in (block.title, *block.footnotes) if note]
        else:
            rows += [[line] for line in block.splitlines()]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([keep_as_text(cell) for cell in row] for row in rows)
    return text.getvalue()


def frame_to_csv(frame: "pd.DataFrame") -> str:
    """A frame at full precision, without its index."""
    import pandas as pd

    safe = frame.copy(deep=False)
    for position, kind in enumerate(frame.dtypes):
        if kind.kind in "OU":
            cells = frame.iloc[:, position].astype(object)
            safe.isetitem(position, pd.Series([*map(keep_as_text, cells)], cells.index, dtype=object))
    return safe.rename(columns=keep_as_text).to_csv(index=False, lineterminator="\n")


def _plain(cell: str) -> str:
    plain = cell.replace("−", "-")
    return plain.replace(",", "") if _GROUPED.fullmatch(plain) else plain if _NUMBER.fullmatch(plain) else cell
