"""Paragraphs and grids as Markdown, with GitHub's pipe tables."""

import re
from collections.abc import Iterable, Sequence

from lrstats.results.grid import Block, Grid, indent
from lrstats.results.plain import visible

# An underscore inside a word, as in log_length, is never emphasis. Pandoc reads @, ^ and ~ as markup.
_MARKUP = re.compile(r"[\\`*\[\]<>|$~^@]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_RULES = {"left": ":{}-", "center": ":{}:", "right": "-{}:"}
_BLOCK_MARKER = re.compile(r"^(\d*)([#=+-]|(?<=\d)[.)](?= |$))")


def to_markdown(blocks: Iterable[Block]) -> str:
    """In a paragraph, a line that starts with "- " is an item of a list. Everything else stays text."""
    return "\n\n".join(_grid(block) if isinstance(block, Grid) else _paragraph(block) for block in blocks)


def escape(text: str) -> str:
    """Text that Markdown shows as it is, on one line: for a cell, or after the # of a heading."""
    return "<br>".join(_MARKUP.sub(r"\\\g<0>", visible(line)) for line in text.splitlines())


def _paragraph(text: str) -> str:
    written, was_item = "", False
    for line in filter(str.strip, text.splitlines()):
        is_item = line.startswith("- ")
        if written:
            written += "\n\n" if is_item != was_item else "\n" if is_item else "  \n"
        written += "- " * is_item + _BLOCK_MARKER.sub(r"\1\\\2", escape(line.removeprefix("- ").strip()))
        was_item = is_item
    return written


def _cell(text: str) -> str:
    depth = indent(text) // 2  # Markdown drops leading spaces, but not an em space.
    return "&emsp;" * depth + escape(text[2 * depth :])


def _grid(grid: Grid) -> str:
    header, *rows = [[_cell(cell) for cell in row] for row in (grid.header, *grid.rows)]
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        padded = (cell.ljust(widths[i]) if i < grid.labels else cell.rjust(widths[i]) for i, cell in enumerate(cells))
        return f"| {' | '.join(padded)} |"

    rule = [_RULES[grid.side(i)].format("-" * (width - 2)) for i, width in enumerate(widths)]
    title = [f"**{escape(grid.title.strip())}**"] if grid.title.strip() else []
    return "\n\n".join([*title, "\n".join(map(line, [header, rule, *rows])), *map(_paragraph, grid.footnotes)])
