"""Paragraphs and grids as a whole HTML page."""

from collections.abc import Iterable
from html import escape

from lrstats.results.grid import Block, Grid
from lrstats.results.html import to_html

_STYLE = """\
body { font: 16px/1.45 Georgia, "Times New Roman", serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; border-block: 2px solid; margin: 1.5rem 0 0.5rem }
caption { text-align: left; font-weight: bold; padding-bottom: 0.4rem }
th { font-weight: normal; border-bottom: 1px solid; vertical-align: bottom }
th, td { padding: 0.15rem 0.7rem; white-space: pre-wrap; font-variant-numeric: lining-nums tabular-nums }
p:has(small) { margin: 0.2rem 0 }"""


def to_page(blocks: Iterable[Block]) -> str:
    blocks = list(blocks)
    title = next((block.title for block in blocks if isinstance(block, Grid) and block.title), "lrstats")
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>\n{_STYLE}\n</style>\n</head>\n<body>\n{to_html(blocks)}\n</body>\n</html>"
    )
