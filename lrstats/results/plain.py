"""Paragraphs and grids as plain text."""

import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

from lrstats.results.grid import Block, Grid

WIDTH = 100


def to_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_grid(block) if isinstance(block, Grid) else _paragraph(block) for block in blocks)


def _paragraph(text: str) -> str:
    lines = (visible(line) for line in text.split("\n"))
    return "\n".join(
        textwrap.fill(line, WIDTH, subsequent_indent="  " * line.startswith("- "), break_on_hyphens=False)
        for line in lines
    )


def _grid(grid: Grid) -> str:
    header, *rows = [[visible(cell) for cell in row] for row in (grid.header, *grid.rows)]
    widths = [max(map(_width, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        return "  ".join(_padded(cell, widths[i], grid.side(i)) for i, cell in enumerate(cells)).rstrip()

    rule = "-" * (sum(widths) + 2 * (len(widths) - 1))
    lines = [_paragraph(grid.title)] if grid.title else []
    lines += [line(header), rule]
    for position, row in enumerate(rows):
        lines += [rule, line(row)] if position in grid.rules else [line(row)]
    if grid.footnotes:
        lines += [rule, *map(_paragraph, grid.footnotes)]
    return "\n".join(lines)


def _padded(cell: str, width: int, side: str) -> str:
    gap = width - _width(cell)
    hanging = len(cell) - len(cell.rstrip("*†‡"))  # Stars do not move a number off the centre.
    before = {"left": 0, "right": gap, "center": min((gap + hanging) // 2, gap)}[side]
    return " " * before + cell + " " * (gap - before)


def visible(text: str) -> str:
    """Spell out control characters, which would break a row or drive the terminal."""
    if text.isprintable():
        return text
    return "".join(repr(char)[1:-1] if unicodedata.category(char) == "Cc" else char for char in text)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
