"""What the typeset formats need to know of a grid's cells."""

import re

from lrstats.results.grid import Grid

_ESTIMATE = re.compile(r"(\(?[-−+<]?(?:[\d,]*\.?\d+(?:e[-+]?\d+)?|inf)%?)(\)?[*†‡]*)")


def split_number(cell: str) -> tuple[str, str] | None:
    """A lone number, and the bracket or stars that hang to its right; None for any other cell."""
    match = _ESTIMATE.fullmatch(cell)
    return (match[1], match[2]) if match else None


def overhangs(grid: Grid) -> list[str]:
    """For each column, the longest run of brackets and stars after a number."""
    parts = [[split_number(cell) if i >= grid.labels else None for i, cell in enumerate(row)] for row in grid.rows]
    return [max((row[i][1] for row in parts if row[i]), key=len, default="") for i in range(len(grid.header))]  # type: ignore[index]


def with_minus_signs(cell: str) -> str:
    """A cell of numbers, with true minus signs for the hyphens that stand for them."""
    return re.sub(r"(?:(?<![\w.)-])|(?<=\de))-(?=\.?\d|inf|∞)", "−", cell)


def lengths(grid: Grid) -> list[int]:
    """The characters in each column's longest line."""
    columns = zip(grid.header, *grid.rows, strict=True)
    return [max(len(line) for cell in column for line in cell.split("\n")) for column in columns]
