"""Paragraphs and grids as an HTML fragment."""

from collections.abc import Iterable, Sequence
from html import escape

from lrstats.results.grid import Block, Grid, indent


def to_html(blocks: Iterable[Block]) -> str:
    parts = (_grid(block) if isinstance(block, Grid) else f"<p>{_lines(block)}</p>" for block in blocks)
    # The two classes stop notebooks from reading a label such as $x$ as mathematics.
    return '<div class="lrstats tex2jax_ignore mathjax_ignore">\n' + "\n".join(parts) + "\n</div>"


def _lines(text: str) -> str:
    return escape(text).replace("\n", "<br>")


def _grid(grid: Grid) -> str:
    def row(cells: Sequence[str], tag: str, ruled: bool = False) -> str:
        rule = ";border-top:1px solid" if ruled else ""
        styles = [f"text-align:{grid.side(i)}{rule}" for i in range(len(cells))]
        if depth := indent(cells[0]):
            styles[0] += f";padding-left:{0.7 + depth / 2:g}em"
            cells = [cells[0][depth:], *cells[1:]]
        inner = "".join(
            f'<{tag} style="{style}">{_lines(cell)}</{tag}>' for cell, style in zip(cells, styles, strict=True)
        )
        return f"<tr>{inner}</tr>"

    lines = ["<table>"]
    if grid.title:
        lines.append(f"<caption>{_lines(grid.title)}</caption>")
    lines += [f"<thead>{row(grid.header, 'th')}</thead>", "<tbody>"]
    lines += [row(cells, "td", position in grid.rules) for position, cells in enumerate(grid.rows)]
    lines += ["</tbody>", "</table>"]
    lines += [f"<p><small>{_lines(note)}</small></p>" for note in grid.footnotes]
    return "\n".join(lines)
