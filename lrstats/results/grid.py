"""The one table model. Cells are plain text, and each renderer escapes them for its format."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Grid:
    """Rows of text under a header.

    The first `labels` columns hold names and align left; the rest hold numbers and align right, or are `centred`.
    `rules` are the positions of the rows that have a line above them.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    labels: int = 1
    rules: Sequence[int] = ()
    footnotes: Sequence[str] = ()
    centred: bool = False

    def side(self, column: int) -> str:
        return "left" if column < self.labels else "center" if self.centred else "right"


def indent(cell: str) -> int:
    """The spaces that set a level under its factor."""
    return len(cell) - len(cell.lstrip(" ")) if cell.strip() else 0


Block = str | Grid
"""A printout is a sequence of paragraphs and grids."""
