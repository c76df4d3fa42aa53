"""Paragraphs and grids as a Word document, with the three rules of a journal's tables."""

import io
import re
from collections.abc import Iterable, Sequence
from html import escape

from lrstats.report.formats.cells import lengths, overhangs, split_number, with_minus_signs
from lrstats.results.grid import Block, Grid, indent
from lrstats.results.plain import visible

# Word measures in twips, 1,440 to the inch. The page is Letter, with margins of an inch.
_UPRIGHT, _SIDEWAYS, _PADDING = 9360, 12960, 200
_TWIPS_A_POINT = 10.5  # The width of an average character, for each point of its size.
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def to_docx(blocks: Iterable[Block]) -> bytes:
    import docx
    from docx.enum.section import WD_ORIENT
    from docx.oxml import parse_xml
    from docx.shared import Inches, Pt

    blocks = list(blocks)
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    normal = document.styles["Normal"]
    normal.font.name, normal.font.size = "Times New Roman", Pt(11)
    normal.paragraph_format.space_after, normal.paragraph_format.line_spacing = Pt(6), 1
    page, room = document.sections[0], _UPRIGHT
    page.left_margin = page.right_margin = Inches(1)
    if any(isinstance(block, Grid) and sum(_widths(block, 8, longest=24)) > _UPRIGHT for block in blocks):
        page.orientation, room = WD_ORIENT.LANDSCAPE, _SIDEWAYS
        page.page_width, page.page_height = page.page_height, page.page_width
    for block in blocks:
        if not isinstance(block, Grid):
            for line in filter(str.strip, block.splitlines()):
                document.add_paragraph(_clean(line.removeprefix("- ")), "List Bullet" if line[:2] == "- " else None)
            continue
        if block.title:
            title = document.add_paragraph()
            title.add_run(_clean(block.title)).bold = True
            title.paragraph_format.keep_with_next = True
        # python-docx's own cells take time that grows with the square of the table.
        page._sectPr.addprevious(parse_xml(_table(block, room)))
        for note in block.footnotes:
            paragraph = document.add_paragraph()
            paragraph.add_run(_clean(note)).font.size = Pt(9)
            paragraph.paragraph_format.space_before, paragraph.paragraph_format.space_after = Pt(3), Pt(0)
        document.add_paragraph()  # Without one, Word joins two tables.
    content = io.BytesIO()
    document.save(content)
    return content.getvalue()


def _clean(text: str) -> str:
    return _NOT_XML.sub("\ufffd", "\n".join(map(visible, text.splitlines())))


def _widths(grid: Grid, points: int, longest: int = 60) -> list[int]:
    return [int((min(length, longest) + 1) * points * _TWIPS_A_POINT) + _PADDING for length in lengths(grid)]


def _table(grid: Grid, room: int) -> str:
    points = next((size for size in (10, 9) if sum(_widths(grid, size, longest=30)) <= room), 8)
    widths = _widths(grid, points)
    widest = widths.index(max(widths))
    widths[widest] = max(widths[widest] - max(sum(widths) - room, 0), min(widths[widest], 2000))
    stretch = room / sum(widths) if grid.footnotes or sum(widths) > room else 1  # Notes run the page's width.
    widths = [int(width * stretch) for width in widths]
    hanging = overhangs(grid)

    def cell(text: str, i: int, borders: str, is_header: bool, stays: bool) -> str:
        shown = text.strip(" ") if i < grid.labels or is_header else with_minus_signs(text.strip(" "))
        tabs, side = "", "center" if hanging[i] else grid.side(i)
        if hanging[i] and not grid.centred and not is_header and split_number(text) and "." in text:
            # A decimal tab lines up a cell's number without any tab character in it.
            middle = (widths[i] - _PADDING) // 2 - int(points * _TWIPS_A_POINT)
            tabs, side = f'<w:tabs><w:tab w:val="decimal" w:pos="{middle}"/></w:tabs>', "left"
        lines = "<w:br/>".join(f'<w:t xml:space="preserve">{escape(line)}</w:t>' for line in _clean(shown).split("\n"))
        size = f'<w:rPr><w:sz w:val="{2 * points}"/></w:rPr>'
        return (
            f'<w:tc><w:tcPr><w:tcW w:w="{widths[i]}" w:type="dxa"/><w:tcBorders>{borders}</w:tcBorders>'
            f'<w:vAlign w:val="{"bottom" if is_header else "top"}"/></w:tcPr>'
            f"<w:p><w:pPr>{'<w:keepNext/>' * stays}{tabs}"
            f'<w:spacing w:before="20" w:after="20"/><w:ind w:left="{100 * indent(text)}"/><w:jc w:val="{side}"/>{size}'
            f"</w:pPr><w:r>{size}{lines}</w:r></w:p></w:tc>"
        )

    def row(cells: Sequence[str], above: int, below: int, is_header: bool = False) -> str:
        rules = (("top", above), ("bottom", below))
        borders = "".join(f'<w:{side} w:val="single" w:sz="{size}" w:color="000000"/>' for side, size in rules if size)
        stays = is_header or len(grid.rows) <= 30
        inner = "".join(cell(text, i, borders, is_header, stays) for i, text in enumerate(cells))
        return f"<w:tr><w:trPr><w:cantSplit/>{'<w:tblHeader/>' * is_header}</w:trPr>{inner}</w:tr>"

    last = len(grid.rows) - 1
    rows = [row(cells, 4 * (i in grid.rules), 8 * (i == last)) for i, cells in enumerate(grid.rows)]
    columns = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    margins = "".join(f'<w:{side} w:w="{_PADDING // 2}" w:type="dxa"/>' for side in ("left", "right"))
    return (
        '<w:tbl xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:tblPr>'
        f'<w:tblW w:w="{sum(widths)}" w:type="dxa"/><w:tblLayout w:type="fixed"/><w:tblCellMar>{margins}</w:tblCellMar>'
        f"</w:tblPr><w:tblGrid>{columns}</w:tblGrid>{row(grid.header, 8, 4, True)}{''.join(rows)}</w:tbl>"
    )
