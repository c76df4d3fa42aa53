"""Paragraphs and grids as LaTeX to \\input: booktabs tables, with longtable for those that outrun a page."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from lrstats.report.formats.cells import lengths, overhangs, split_number, with_minus_signs
from lrstats.results.grid import Block, Grid, indent
from lrstats.results.plain import visible

PAGE_ROWS = 38
# About how many characters fit across a page at each size.
_SIZES = {r"\normalsize": 72, r"\small": 80, r"\footnotesize": 88, r"\scriptsize": 96}
_SURELY_FITS = 66
_PACKAGES = {"longtable": r"\begin{longtable}", "graphicx": r"\resizebox"}
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma sigma tau upsilon "
    "varphi chi psi omega"
)
_MATH = {
    **{chr(0x3B1 + i): "o" if name == "-" else f"\\{name}" for i, name in enumerate(_GREEK.split())},
    **{
        letter: f"\\{name}"
        for letter, name in zip(
            "ΓΔΘΛΞΠΣΥΦΨΩ≥≤≠≈±×→←∞√∑·′∈",
            "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega geq leq neq approx pm times rightarrow "  # noqa: SIM905
            "leftarrow infty surd Sigma cdot prime in".split(),
            strict=True,
        )
    },
    **{letter: f"^{{{digit}}}" for digit, letter in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{letter: f"_{{{digit}}}" for digit, letter in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    "−": "-",
    "⁻": "^{-}",
    "✓": r"\surd",
}
_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "#$%&_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},  # After \\ they would be taken for its arguments.
        **{letter: f"${name}$" for letter, name in _MATH.items()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "\u00a0": "~",
        "\u2009": r"\,",
        "\u202f": r"\,",
    }
)
_BEYOND_LATIN = re.compile("[^\0-\u017f–—‘’“”†‡•…‰€™]")


def to_latex(blocks: Iterable[Block]) -> str:
    """Its first line is a comment that names the packages that it needs."""
    body = "\n\n".join(_grid(block) if isinstance(block, Grid) else _paragraph(block) for block in blocks)
    packages = [name for name, sign in _PACKAGES.items() if sign in body]
    needs = rf"\usepackage{{{','.join(['booktabs', *packages])}}}"
    if _BEYOND_LATIN.search(body):
        needs += r", \usepackage{fontspec} with a font that has its letters, and LuaLaTeX or XeLaTeX"
    elif not body.isascii():
        needs += r" and \usepackage[T1]{fontenc}"
    return f"% Needs {needs}.\n{body}"


def escape(text: str) -> str:
    """Text that LaTeX prints as it is, on one line."""
    text = unicodedata.normalize("NFC", " ".join(map(visible, text.splitlines())))
    return re.sub(r"([-,'])(?=\1)", r"\1{}", text.translate(_ESCAPES))  # Pairs of these would make ligatures.


def _paragraph(text: str) -> str:
    lines = [line for line in text.splitlines() if line.strip()]
    written = "\n\n".join(rf"\item {escape(line[2:])}" if line[:2] == "- " else escape(line) for line in lines)
    return re.sub(r"(?m)^\\item .*(?:\n\n\\item .*)*", r"\\begin{itemize}\n\g<0>\n\\end{itemize}", written)


def _grid(grid: Grid) -> str:
    widths, hanging = lengths(grid), overhangs(grid)
    needed = sum(widths) + 2 * len(widths)
    size = next((size for size, fits in _SIZES.items() if needed <= fits), r"\scriptsize")
    kinds = [grid.side(i)[0] for i in range(len(widths))]
    tight = r"\setlength{\tabcolsep}{3pt}" * (needed > _SIZES[r"\normalsize"])
    widest = widths.index(max(widths))
    if needed > _SIZES[size] and widths[widest] > 30:  # Wrap the longest column.
        others = needed - widths[widest]
        size = next((size for size, fits in _SIZES.items() if others + 30 <= fits), size)
        kinds[widest] = rf"p{{{max(1 - others / _SIZES[size], 0.2):.2f}\linewidth}}"
    room = [rf"@{{\hphantom{{{_hang(marks)}}}\hspace{{\tabcolsep}}}}" if marks else "" for marks in hanging]
    layout = "".join(kind + space for kind, space in zip(kinds, room, strict=True))

    def row(cells: Sequence[str]) -> str:
        return " & ".join(_cell(cell, kinds[i], i >= grid.labels) for i, cell in enumerate(cells)) + r" \\"

    head = [r"\toprule", " & ".join(map(_text, grid.header, kinds)) + r" \\", r"\midrule"]
    body = [rf"\midrule{chr(10)}" * (i in grid.rules and i > 0) + row(cells) for i, cells in enumerate(grid.rows)]
    notes = r" \par ".join(map(escape, grid.footnotes))
    caption = rf"\caption{{{escape(grid.title)}}}" if grid.title else ""
    if len(grid.rows) > PAGE_ROWS:
        first = [caption + r" \\", *head, r"\endfirsthead"] if caption else []
        lines = [
            f"{{{size}{tight}",
            rf"\begin{{longtable}}{{{layout}}}",
            *first,
            *head,
            r"\endhead",
            *body,
            r"\bottomrule",
        ]
        lines += [r"\end{longtable}}", rf"{{\noindent\footnotesize {notes}\par}}" if notes else ""]
    else:
        # The table is measured, so that it stays within the margins and its notes are as wide as it is.
        table = [r"\sbox0{%", rf"\begin{{tabular}}{{{layout}}}", *head, *body, r"\bottomrule", r"\end{tabular}}"]
        table += [r"\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi"] * (needed > _SURELY_FITS)
        table.append(r"\usebox0\par\smallskip")
        if notes:
            table += [rf"\parbox{{\ifdim\wd0<0.5\linewidth 0.5\linewidth\else\wd0\fi}}{{\footnotesize {notes}}}"]
        lines = [r"\begin{table}[htbp]", r"\centering", caption and caption + r"\smallskip", size + tight, *table]
        lines.append(r"\end{table}")
    return "\n".join(line for line in lines if line and line != r"\normalsize")


def _cell(cell: str, kind: str, is_numeric: bool) -> str:
    if not is_numeric:
        return _text(cell, kind)
    number, marks = split_number(cell) or (cell, "")
    if kind == "c" and marks.startswith(")"):
        number, marks = number + ")", marks[1:]
    return _text(with_minus_signs(number), kind) + (rf"\rlap{{{_hang(marks)}}}" if marks else "")


def _hang(marks: str) -> str:
    stars = marks.lstrip(")").replace("†", r"\dagger").replace("‡", r"\ddagger")
    return ")" * marks.startswith(")") + (f"$^{{{stars}}}$" if stars else "")


def _text(cell: str, kind: str) -> str:
    lines = [escape(line.strip(" ")) for line in cell.splitlines()]
    if len(lines) > 1 and kind in "lcr":
        return rf"\begin{{tabular}}[b]{{@{{}}{kind}@{{}}}}" + r" \\ ".join(lines) + r"\end{tabular}"
    return (rf"\hspace*{{{indent(cell) / 2:g}em}}" if indent(cell) else "") + " ".join(lines)
